"""The user's contrasts: questions that are like a corrected one, and whose replies must not change."""

from dataclasses import replace
from typing import Any

from ..questions.evaluator import Evaluator, evaluating
from ..questions.records import Question


def contrast_replies(
    model: Any, evaluator: Evaluator, questions: list[Question], limit: int
) -> dict[str, list[tuple[str, str]]]:
    """Return each question's contrasts, by its id, with the first `limit` tokens of the model's replies."""
    asked = [replace(question, question=text) for question in questions for text in question.contrasts]
    found: dict[str, list[tuple[str, str]]] = {}
    with evaluating(model):
        replies = sorted(evaluator.replies(model, [evaluator.prompter.before_answer(q) for q in asked], limit))
    for i, reply, _ in replies:
        found.setdefault(asked[i].id, []).append((asked[i].question, reply))
    return found
