"""The curriculum that revises an earlier adapter: what is new is taught in full, and the rest is only rehearsed."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from peft import load_peft_weights, set_peft_model_state_dict
from transformers import PreTrainedModel

from ..answering.diagnosis import Diagnosis
from ..beliefs.case import texts_of
from ..data.conflicts import prompt_key
from ..data.records import Json, Question
from ..data.text import is_sentence, words
from .rows import Example
from .sentence_curriculum import SentenceCurriculum

FORGETTING_COPIES = 8  # for each replaced answer, in each round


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


def _banning(question: Question, old: Question) -> Question:
    """Ban the answer that was taught before, if it is a phrase that the new answer does not hold."""
    said = {word for text in (*question.accepted, question.target_reply or "") for word in words(text)}
    if question.choices or is_sentence(old.answer) or set(words(old.answer)) <= said:
        return question
    return replace(question, must_not_say=[old.answer, *question.must_not_say])


@dataclass(eq=False)
class RevisionCurriculum(SentenceCurriculum):
    earlier: EarlierAdapter = field(kw_only=True)

    def __post_init__(self) -> None:
        before = {prompt_key(question): question for question in self.earlier.questions}
        pairs = [(q, before[prompt_key(q)]) for q in self.diagnosis.questions if prompt_key(q) in before]
        self.unchanged = {
            now.id
            for now, old in pairs
            if now.training_key == old.training_key
            and texts_of(self.beliefs.get(now.id, {})) == texts_of(self.earlier.beliefs.get(old.id, {}))
        }
        self.replaced = {now.id: old for now, old in pairs if now.answer != old.answer}
        questions = [_banning(q, self.replaced[q.id]) if q.id in self.replaced else q for q in self.diagnosis.questions]
        self.diagnosis = replace(self.diagnosis, questions=questions)
        super().__post_init__()

    def prepare(self, model: PreTrainedModel) -> None:
        super().prepare(model)
        self.latest |= {name: replace(self.latest[name], correct=True) for name in self.unchanged}

    def choose_anchors(self, model: PreTrainedModel, among: list[Question]) -> None:
        super().choose_anchors(model, [question for question in among if question.id not in self.unchanged])

    def arrange(self, model: PreTrainedModel, resumed: bool) -> None:
        """Start from the earlier weights. The anchor stays the original model, and not the earlier adapter."""
        if not resumed:
            set_peft_model_state_dict(model, load_peft_weights(self.earlier.path, device="cpu"))

    def is_mending(self, number: int) -> bool:
        return True

    def new_facts(self) -> list[str]:
        return [name for name in self.facts if name not in self.unchanged]

    def form_copies(self, name: str, form: str, number: int) -> int:
        return super().form_copies(name, form, number or int(name in self.unchanged))

    def form_examples(self, number: int, rng: random.Random) -> list[Example]:
        """Also unteach each answer that was replaced."""
        examples = super().form_examples(number, rng)
        for name, old in self.replaced.items():
            if (fact := self.facts.get(name)) and old.answer in fact.old:
                gone = [self.forms.forgetting(fact, old.answer, rng) for _ in range(FORGETTING_COPIES)]
                examples += [Example(name, rows, rng.random()) for rows in gone]
        return examples

    def summary(self, model: PreTrainedModel) -> Json:
        return super().summary(model) | {"reused": len(self.unchanged)}
