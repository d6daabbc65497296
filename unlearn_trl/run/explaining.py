"""One question: the model's answer, and the beliefs behind it and behind the right one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..beliefs.search import BeliefFinder, belief_room
from ..errors import RectifyError
from ..models import copied, load_model, load_tokenizer, with_adapter
from ..questions.evaluator import Evaluator
from ..questions.records import Prediction, Question
from ..settings import ExplainSettings, build


@dataclass
class Explanation:
    """Each belief is a dict with `text` and `effect`, best first. `discarded` ones have a `reason` instead."""

    prediction: str
    correct: bool | None  # None if no answer was given
    cut_off: bool
    behind_prediction: list[dict[str, Any]]
    behind_answer: list[dict[str, Any]] = field(default_factory=list)  # if the prediction is wrong
    discarded: list[dict[str, Any]] = field(default_factory=list)
    after: "Explanation | None" = None  # the same, with the adapter


def _explain(model: Any, evaluator: Evaluator, finder: BeliefFinder, question: Question, graded: bool) -> Explanation:
    evaluator.check_lengths(model, [question])
    (given,) = evaluator.answer(model, [question])
    if graded and not given.correct:
        (row,) = finder.find(model, [(question, given)])
        return Explanation(given.prediction, False, given.cut_off, row["spurious"], row["true"], row["discarded"])
    own = replace(question, answer=question.answer if graded else given.prediction)
    rows = (
        list(finder.find(model, [(own, Prediction("", "", False))])) if own.answer else [{"true": [], "discarded": []}]
    )
    return Explanation(given.prediction, graded or None, given.cut_off, rows[0]["true"], [], rows[0]["discarded"])


def explain(
    model: Any,
    question: str,
    answer: str | None = None,
    *,
    choices: Sequence[str] = (),
    tokenizer: Any = None,
    **options: Any,
) -> Explanation:
    """Return the model's answer to one question and the beliefs behind it, as `rectify explain` does.

    Args:
        model: A Hub id, a folder, or a loaded model, which is left unchanged.
        question: The question.
        answer: The right answer. If the model's differs, the beliefs behind both are searched.
        choices: Choices to rank, instead of writing a reply.
        tokenizer: The model's tokenizer. By default it is loaded by the model's name.
        **options: The model, answering and searching options of `rectify explain`.
    """
    named = model is None or isinstance(model, str | Path)
    settings = build(
        ExplainSettings,
        {**options, "question": question, "answer": answer, "choices": choices, "model": model if named else None},
    )
    if not (question or "").strip():
        raise RectifyError("Give the question with --question.")
    if answer and choices and answer not in choices:
        raise RectifyError(f"The answer {answer!r} is not among the choices. Add it, or leave the choices out.")
    loaded = load_model(replace(settings, adapter=None)) if named else model
    evaluator = Evaluator(tokenizer or load_tokenizer(loaded.name_or_path), settings, belief_room(settings))
    if not answer:
        evaluator.grader = lambda question, reply: False  # there is nothing to grade against
    finder = BeliefFinder(evaluator.prompter, settings)
    asked = Question("1", question, answer or "", choices=list(choices))
    explanation = _explain(loaded, evaluator, finder, asked, bool(answer))
    if settings.adapter:
        adapted = with_adapter(loaded if named else copied(loaded), settings.adapter)
        explanation.after = _explain(adapted, evaluator, finder, asked, bool(answer))
    return explanation
