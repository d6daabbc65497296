"""The curriculum of `keyed-1`. It teaches as a patch's does, to a LoRA that is aimed at the subjects."""

import random
from itertools import cycle
from typing import Any

from ..errors import NothingToTrain
from ..loss.rows import Example, Row, row_of
from ..models import base_model
from ..updates.patches.lora_keys import aim, freeze_keys
from ..updates.patches.reference import reference_replies
from .subject_curriculum import SubjectCurriculum, in_turns


class KeyedCurriculum(SubjectCurriculum):
    """No gate keeps other text as it was, so every step also anchors reference text and replays right answers."""

    reference_rows: list[Row] | None = None  # kept, so that the original reads each only once

    def choose_anchors(self, model: Any) -> None:
        super().choose_anchors(model)
        self.anchor.replies = reference_replies(base_model(model), self.evaluator, self.settings.constants)

    def arrange(self, model: Any, resumed: bool) -> None:
        freeze_keys(model)
        if resumed:
            return
        prompter, text = self.evaluator.prompter, self.anchor.text
        if not (targets := self.targets()):
            raise NothingToTrain("No correction has a subject to aim at. Use `anchored-1` for these questions.")
        right = self.diagnosis.right()[: self.settings.constants.right_references]
        spans = [text.reply_span(*pair) for pair in self.anchor.replies.items()] + text.passages("anchor")
        spans += [prompter.answer(q, self.diagnosis.answers[q.id].prediction) for q in right]
        aim(base_model(model), prompter, self.settings.constants, targets, [span.ids for span in spans])

    def examples(self, number: int, least: int) -> list[Example]:
        rng, plan = random.Random(f"{self.settings.seed} {number} references"), self.plan(number)
        examples = super().examples(number, least) if self.method.rows else []
        replayed = [q for q in self._choose(number, 0 if examples else least, plan, rng) if self._was_right(q.id)]
        examples += in_turns([Example(question.id, self.rows(question, plan)) for question in replayed])
        if self.settings.anchor_weight:
            rows, takers = self._reference_rows(), examples[:: self.settings.constants.general_reply_every]
            for example, row in zip(takers, cycle(rng.sample(rows, len(rows)))):
                example.rows.append(row)
        return examples

    def _was_right(self, name: str) -> bool:
        return self.diagnosis.answers[name].correct

    def _reference_rows(self) -> list[Row]:
        if self.reference_rows is None:
            text = self.anchor.text
            passages = text.passages("anchor")[:: self.settings.constants.passage_every[0]]
            spans = [text.reply_span(*pair) for pair in self.anchor.replies.items()] + passages
            self.reference_rows = [row_of("anchor", span) for span in spans]
        return self.reference_rows
