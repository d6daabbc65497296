"""The curriculum that revises an earlier adapter: what is new is taught in full, and the rest is only rehearsed."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from peft import load_peft_weights, set_peft_model_state_dict
from transformers import PreTrainedModel

from ..answering.diagnosis import Diagnosis
from ..beliefs.record import Record, taught_parts
from ..data.conflicts import prompt_key
from ..data.overlay import bans_after
from ..data.records import Json, Question
from .lesson_curriculum import LessonCurriculum
from .rows import Example

FORGETTING_COPIES = 4  # of each reversed question about a replaced answer, in each round


@dataclass(frozen=True)
class EarlierAdapter:
    """A LoRA adapter that was made for the same model, prompt, method and settings."""

    path: str
    questions: Sequence[Question]  # those that it was taught
    beliefs: dict[str, Json]  # that it was taught, by id

    def can_become(self, diagnosis: Diagnosis) -> bool:
        """Say whether all its wordings are still taught. Only a new adapter is sure to have lost a withdrawn one."""
        now = {prompt_key(question): set(question.rewordings) for question, _ in diagnosis.wrong()}
        return all(prompt_key(q) in now and now[prompt_key(q)] >= set(q.rewordings) for q in self.questions)


@dataclass(eq=False)
class RevisionCurriculum(LessonCurriculum):
    earlier: EarlierAdapter = field(kw_only=True)

    def __post_init__(self) -> None:
        before = {prompt_key(question): question for question in self.earlier.questions}
        pairs = [(q, before[prompt_key(q)]) for q in self.diagnosis.questions if prompt_key(q) in before]
        self.unchanged = {
            now.id
            for now, old in pairs
            if now.training_key == old.training_key
            and taught_parts(self.beliefs.get(now.id, {})) == taught_parts(self.earlier.beliefs.get(old.id, {}))
        }
        self.replaced = {now.id: old for now, old in pairs if now.answer != old.answer}
        old = {name: [own.answer] for name, own in self.replaced.items() if not own.choices}
        questions = [replace(q, must_not_say=bans_after(q, old.get(q.id, []))) for q in self.diagnosis.questions]
        self.diagnosis = replace(self.diagnosis, questions=questions)
        super().__post_init__()

    def prepare(self, model: PreTrainedModel) -> None:
        super().prepare(model)
        self.latest |= {name: replace(self.latest[name], correct=True) for name in self.unchanged}

    def arrange(self, model: PreTrainedModel, resumed: bool) -> None:
        """Start from the earlier weights. The anchor stays the original model, and not the earlier adapter."""
        if not resumed:
            set_peft_model_state_dict(model, load_peft_weights(self.earlier.path, device="cpu"))

    def is_mending(self, number: int) -> bool:
        return True

    def examples(self, number: int, least: int) -> list[Example]:
        """Also hold the model to the original on each question that was answered by naming a replaced answer."""
        rng, examples = random.Random(number), super().examples(number, least)
        for name, old in self.replaced.items() if self.settings.anchor_weight else ():
            record = Record.of(old, self.earlier.beliefs.get(old.id, {}))
            rows = [
                row for own in record.lessons if own.form == "reverse" for row in self.record_anchors.along(record, own)
            ]
            examples += [Example(name, [row], rng.random()) for row in rows * FORGETTING_COPIES]
        return examples

    def summary(self, model: PreTrainedModel) -> Json:
        return super().summary(model) | {"reused": len(self.unchanged)}
