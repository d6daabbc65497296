"""The rows on which the model is held to the original's distribution."""

import random
from dataclasses import replace
from itertools import cycle
from typing import Any

from ..constants import Constants
from ..loss.rows import Example, Row, row_of
from ..questions.diagnosis import Diagnosis
from ..questions.evaluator import Evaluator, evaluating
from ..questions.records import Question
from .general_text import GeneralText, watches_replies
from .neighbours import Subjects, subjects, swapped


class KLAnchor:
    def __init__(self, evaluator: Evaluator, constants: Constants) -> None:
        self.prompter, self.constants, self.text = evaluator.prompter, constants, GeneralText(evaluator, constants)
        self.replies: dict[str, str] = {}  # the original model's, to prompts that must not change
        self.subjects: Subjects = {}

    def prepare(self, model: Any, diagnosis: Diagnosis) -> None:
        """Record the original model's replies to the bundled prompts.

        With few right answers to replay, also find the wrong questions' neighbours, and record some replies to those.
        """
        if not watches_replies(self.prompter, diagnosis):
            return
        wrong, every = [question for question, _ in diagnosis.wrong()], self.constants.neighbour_reply_every
        with evaluating(model):
            if len(diagnosis.right()) < self.constants.least_replay:
                self.subjects = subjects(model, self.prompter, wrong, self.constants)
            own = [(q.question, self.subjects[q.id]) for q in wrong if q.id in self.subjects]
            near = [swapped(text, names[0], other) for text, names in own for other in names[1::every]]
            self.replies = self.text.replies(model, self.text.prompts("anchor") + near)

    def spread(self, examples: list[Example], rng: random.Random) -> None:
        """Add the passages and the recorded replies to the examples."""
        bundled = set(self.text.prompts("anchor"))
        replied = {text: self.text.reply_span(text, reply) for text, reply in self.replies.items()}
        kinds = [
            (examples[:: self.constants.passage_every[bool(replied)]], self.text.passages("anchor")),
            (examples[1 :: self.constants.general_reply_every], [s for text, s in replied.items() if text in bundled]),
            (examples, [span for text, span in replied.items() if text not in bundled]),
        ]
        for takers, spans in kinds:
            rows = [row_of("anchor", span) for span in rng.sample(spans, len(spans))]
            for example, row in zip(takers, cycle(rows), strict=False):
                example.rows.append(row)

    def neighbour_rows(self, question: Question, lead: str, rng: random.Random) -> list[Row]:
        """Return the correction about other subjects, where the very tokens that are taught must not move."""
        own, *others = self.subjects.get(question.id, [""])
        rows = []
        for other in rng.sample(others, min(self.constants.neighbours_anchored, len(others))):
            neighbour = replace(question, question=swapped(question.question, own, other))
            sentence = f"{swapped(lead, own, other)} {question.answer}".lstrip()
            rows.append(row_of("anchor", self.prompter.answer(neighbour, sentence)))
        return rows
