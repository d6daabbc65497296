"""Measures the untouched model and each variant in the same way, and writes what was found."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..models import LazyModel
from ..questions.evaluator import Evaluator
from ..questions.records import Prediction, Question
from ..settings import Settings
from .folder import CAUSES, PROBED, Folder
from .probes import damage
from .probes.kinds import Probe
from .probes.prober import Prober, general_perplexity
from .probes.rounding import rounded
from .results import summarise
from .splits import Splits

Answers = dict[str, list[Prediction]]  # by split
NOISE_EVERY = 3  # one probe in so many is asked again, for the noise floor
SHOWN_REPLIES = 12  # to general probes, in `results.json`


class Evaluation:
    """The first model that is added is the untouched one."""

    def __init__(
        self, evaluator: Evaluator, settings: Settings, original: LazyModel, splits: Splits, taught: list[Question]
    ) -> None:
        self.evaluator, self.original, self.splits, self.taught = evaluator, original, splits, taught
        self.prober = Prober(evaluator, settings, original, splits, taught)
        self.answers: dict[str, Answers] = {}
        self.extras: dict[str, dict[str, Any]] = {}
        self.replies: dict[Probe, str] = {}  # the untouched model's
        self.probed: list[dict[str, Any]] = []
        self.logged: dict[str, Prediction] = {}  # the user's logs, graded, by the question's key

    def _answers(self, model: LazyModel, splits: Splits) -> Answers:
        """Return the model's own answers, whatever the user's logs say."""
        questions = [replace(q, prediction=None, correct=None) for split in splits.values() for q in split]
        answers = iter(self.evaluator.answers(model, questions, f"Answering ({model.label})"))
        return {name: [next(answers) for _ in split] for name, split in splits.items()}

    def _perplexity(self, model: LazyModel) -> float | None:
        if not math.isfinite(perplexity := general_perplexity(model, self.evaluator.prompter)):
            raise FloatingPointError
        return perplexity

    def _replies(self, model: LazyModel, probes: list[Probe]) -> dict[Probe, str]:
        return self.prober.replies(model, probes)

    def add(self, model: LazyModel) -> None:
        self.extras[model.label] = extras = dict[str, Any](perplexity=self._perplexity(model))
        self.answers[model.label] = self._answers(model, self.splits)
        if model.label == self.original.label:
            logged = [q for split in self.splits.values() for q in split if q.prediction is not None]
            graded = self.evaluator.answers(self.original, logged, "Grading the logs", original=True)
            self.logged = {question.key: answer for question, answer in zip(logged, graded, strict=True)}
            self.replies = replies = self._replies(model, self.prober.probes)
        elif replies := self._replies(model, list(self.replies)):
            before = [self.replies[probe] for probe in replies]
            rows = damage.compared(list(replies), before, list(replies.values()), self.taught)
            self.probed += [{"variant": model.label} | row for row in rows]
            extras["probes"] = damage.counts(rows)
        if general := [(probe.text, reply) for probe, reply in replies.items() if probe.kind == "general"]:
            extras["replies"] = dict(general[:SHOWN_REPLIES])
        model.release()

    def add_noise_floor(self) -> None:
        """Ask the rounded model some of the probes, and the right answers of each split where any broke."""
        if not self.replies or len(self.answers) == 1:
            return
        right = {}
        for name, questions in self.splits.items():
            marks = list(zip(*(answers[name] for answers in self.answers.values()), strict=True))
            if any(before.correct and not all(p.correct for p in after) for before, *after in marks):
                right[name] = [
                    question for question, (before, *_) in zip(questions, marks, strict=True) if before.correct
                ]
        model = rounded(self.original)
        answers, replies = self._answers(model, right), self.prober.replies(model, list(self.replies)[::NOISE_EVERY])
        self.extras["vanilla"]["noise"] = {
            "broken": {name: sum(not answer.correct for answer in split) for name, split in answers.items()},
            "probes": {"n": len(replies), "changed": sum(self.replies[probe] != r for probe, r in replies.items())},
        }
        model.release()

    def _rows(self) -> Iterator[dict[str, Any]]:
        for label, by_split in self.answers.items():
            for name, predictions in by_split.items():
                for q, p in zip(self.splits[name], predictions, strict=True):
                    row = dict[str, Any](variant=label, split=name, id=q.id, question=q.question, answer=q.answer)
                    if label == "vanilla" and q.prediction is not None:
                        row |= {"logged": q.prediction, "logged_correct": self.logged[q.key].correct}
                    yield row | vars(p)

    def write(self, folder: Folder, causes: list[dict[str, Any]]) -> None:
        folder.forget_results()
        folder.write_rows("predictions.jsonl", self._rows())
        if self.probed:
            folder.write_rows(PROBED, self.probed)
        if causes:
            folder.write_rows(CAUSES, causes)
        folder.write("results.json", summarise(self.answers, self.extras))
