"""Revises an earlier patch: only the corrections that changed are trained."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from peft import get_peft_model

from ..errors import NothingToTrain
from ..models import LazyModel
from ..questions.diagnosis import Diagnosis
from ..questions.evaluator import Evaluator
from ..questions.records import Question
from ..terminal import say
from ..updates.patches.config import PatchConfig
from ..updates.patches.reuse import Reused, independent
from .correction import Correction


@dataclass
class EarlierPatch:
    """A patch that was made for the same model, prompt, method and settings."""

    model: LazyModel
    questions: list[Question]
    summary: dict[str, Any]  # its entry in `run.json`


def _still_valid(earlier: EarlierPatch, evaluator: Evaluator, diagnosis: Diagnosis) -> dict[str, str]:
    """Map the earlier id of each correction that can be kept to its id now."""
    prompter, taught, answers = evaluator.prompter, earlier.summary["taught"], diagnosis.answers
    now = {question.training_key: question.id for question in diagnosis.questions}
    held, seen = [q for q in earlier.questions if q.id in taught], {q.training_key for q in earlier.questions}
    ids = {q.id: now.pop(q.training_key) for q in held if q.training_key in now}
    spans = {q.id: prompter.answer(q, taught[q.id]["reply"]) for q in held}
    new = [
        prompter.answer(replace(q, question=text), q.target_reply or answers[q.id].prediction)
        for q in diagnosis.questions + diagnosis.retained
        if q.training_key not in seen
        for text in (q.question, *q.rewordings)
    ]
    kept = independent(earlier.model.model, spans, set(ids), new)
    return {old: name for old, name in ids.items() if old in kept}


def _to_teach(question: Question, diagnosis: Diagnosis) -> bool:
    given = diagnosis.answers[question.id]
    return not given.correct or (not question.choices and question.target_reply not in (None, given.prediction))


def revise(
    earlier: EarlierPatch, original: LazyModel, evaluator: Evaluator, diagnosis: Diagnosis,
    train: Callable[[Diagnosis], Correction],
) -> Correction:  # fmt: skip
    """Return a patch for `diagnosis`. `train` makes one from the original model, for the questions that it is given."""
    ids = _still_valid(earlier, evaluator, diagnosis)
    reused, kept = Reused.of(earlier.model.model, ids), set(ids.values())
    earlier.model.release()
    left = {q.id: q.question for q in diagnosis.questions if q.id not in kept and _to_teach(q, diagnosis)}
    say(f"{len(kept)} corrections are reused from the previous run, and {len(left)} are trained.")
    # As retained questions, the kept ones are not trained, and the new gates are fitted to stay shut on them.
    questions, made = diagnosis.questions, None
    rest = replace(
        diagnosis,
        questions=[q for q in questions if q.id not in kept],
        retained=diagnosis.retained + [q for q in questions if q.id in kept],
    )
    try:
        made = train(rest) if left else None
    except NothingToTrain:
        if not kept:
            raise
    made = made or Correction(get_peft_model(original.load(), PatchConfig()), evaluator.tokenizer, {"unheld": left})
    reused.add_to(made.model)
    for name in ("taught", "corrections"):
        made.summary[name] = {now: earlier.summary[name][old] for old, now in ids.items()} | made.summary.get(name, {})
    neurons = sum(map(len, made.model.active_peft_config.neurons.values()))
    made.summary |= {"neurons": neurons, "growth": made.model.base_model.growth(), "reused": len(kept)}
    return made
