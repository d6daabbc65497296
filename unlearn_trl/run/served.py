"""Judges a model as an OpenAI-compatible server serves it, against the original served the same way."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from ..errors import RectifyError
from ..models import LazyModel
from ..questions.grading import graded
from ..questions.prompting import Prompter
from ..questions.records import Prediction, Question
from ..questions.thoughts import after_thoughts
from ..settings import Settings
from ..sharding import sharded
from ..writing.writers import Server, is_url
from .evaluation import Answers, Evaluation
from .probes.kinds import Probe
from .probes.prober import REPLY_TOKENS
from .splits import Splits


def named_servers(settings: Settings) -> list[Server]:
    """Return the original's server and then the candidates', or none if the settings name no URL."""
    addresses = [settings.served_original or "", *settings.candidate]
    if not settings.served_original and not any(map(is_url, addresses)):
        return []
    if len(addresses) == 1 or not all(map(is_url, addresses)):
        raise RectifyError(
            "A served model is judged against the original served the same way. Give URLs, and only URLs, as "
            "--candidate and --served_original."
        )
    return list(map(Server, addresses))


class ServedEvaluation(Evaluation):
    """No reply is stored for reuse, since another model may stand behind the same address tomorrow."""

    def _asked(
        self, model: LazyModel, prompter: Prompter, questions: list[Question], limit: int, label: str
    ) -> list[Prediction]:
        if not all(prompter.uses_chat(q) and not prompter.ranks(q) for q in questions):
            raise RectifyError("A server can only be asked in chat. Add --answer_mode generate --chat yes.")
        template = prompter.settings.chat_template_kwargs
        options = {"chat_template_kwargs": json.loads(template)} if template else {}

        def work(todo: dict[str, Question]) -> Iterator[tuple[str, Any]]:
            for key, question in todo.items():
                text, cut_off = model.model.reply(prompter.messages(question), limit, **options)
                yield key, asdict(Prediction(question.id, after_thoughts("", text), False, cut_off))

        found = sharded({str(i): question for i, question in enumerate(questions)}, work, f"{label} ({model.label})")
        return [Prediction(**found[str(i)]) for i in range(len(questions))]

    def _answers(self, model: LazyModel, splits: Splits) -> Answers:
        evaluator, found = self.evaluator, {}
        for name, split in splits.items():
            questions = [replace(question, prediction=None, correct=None) for question in split]
            given = self._asked(model, evaluator.prompter, questions, evaluator.settings.max_answer_tokens, "Answering")
            given = [graded(evaluator.grader, *pair) for pair in zip(questions, given, strict=True)]
            found[name] = [evaluator.decided(*pair) for pair in zip(questions, given, strict=True)]
        return found

    def _replies(self, model: LazyModel, probes: list[Probe]) -> dict[Probe, str]:
        questions = [self.prober.question(probe) for probe in probes]
        given = self._asked(model, self.prober.prompter, questions, REPLY_TOKENS, "Probing")
        return {probe: reply.prediction for probe, reply in zip(probes, given, strict=True)}

    def _perplexity(self, model: LazyModel) -> None:
        return None

    def add_noise_floor(self) -> None:
        """A server's numbers cannot be rounded from here."""
