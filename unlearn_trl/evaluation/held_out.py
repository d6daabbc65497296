"""Bundled, model-written questions that stand in where a user has too few held-out right answers for a verdict."""

import json

from transformers import PretrainedConfig

from ..answering.evaluator import Evaluator
from ..data.loading import sameness
from ..data.records import Question, Splits
from ..models.cache import LazyModel
from ..resources import read_resource
from .outcome import TRAINED_ON

SPARE = 1.2  # questions that are asked for each right answer that is lacking
LEAST_BATCH = 16


def bundled_pool() -> list[Question]:
    return [Question(**json.loads(line)) for line in read_resource("held_out.jsonl").splitlines()]


def bundled_questions(
    evaluator: Evaluator, model: LazyModel, config: PretrainedConfig, splits: Splits, needed: int
) -> list[Question]:
    """Return `needed` questions that the model gets right, or none if the user's held-out sets have as many."""
    own = [question for name, split in splits.items() if name not in TRAINED_ON for question in split]
    if sum(answer.correct for answer in evaluator.answers(model, own, "Answering")) >= needed:
        return []
    asked = {sameness(question) for split in splits.values() for question in split}
    pool = [question for question in bundled_pool() if sameness(question) not in asked]
    too_long = evaluator.too_long(config, pool)
    pool, right = [question for question in pool if question not in too_long], list[Question]()
    while pool and len(right) < needed:
        count = max(round(SPARE * (needed - len(right))), LEAST_BATCH)
        batch, pool = pool[:count], pool[count:]
        answers = evaluator.answers(model, batch, "Answering bundled questions")
        right += [q for q, answer in zip(batch, answers, strict=True) if answer.correct and not answer.unsure]
    return right[:needed]
