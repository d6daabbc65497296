"""The beliefs behind the model's answer and behind the right one, for one question or a file, with no run folder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..answering.evaluator import Evaluator
from ..answering.writers import StoredWriter
from ..beliefs.case import PREMISE, Case, said
from ..beliefs.causes import shared_causes
from ..beliefs.finding import record_rows
from ..beliefs.premise_tests import Experiments
from ..beliefs.premises import PremiseFinder, Reason
from ..beliefs.search import BeliefFinder, belief_room
from ..data.loading import usable_questions
from ..data.records import Json, Prediction, Question
from ..errors import RectifyError
from ..models.cache import LazyModel
from ..models.loading import copied, load_model, load_tokenizer, with_adapter
from ..settings import ExplainSettings, build
from ..terminal import tracked

CHUNK = 4  # wrong answers searched together: few, since nothing is stored and each is shown as it comes


@dataclass
class Explanation:
    """Each belief is a dict with `text` and `effect`, best first. `discarded` ones have a `reason` instead."""

    prediction: str
    correct: bool | None  # None if no answer was given
    cut_off: bool
    behind_prediction: list[Json]
    behind_answer: list[Json] = field(default_factory=list)  # if the prediction is wrong
    discarded: list[Json] = field(default_factory=list)
    after: "Explanation | None" = None  # the same, with the adapter
    no_reason: str | None = None  # what to say where premises were searched for and none was found

    @property
    def premise(self) -> Json | None:
        return next((belief for belief in self.behind_prediction if belief.get("kind") == PREMISE), None)


def _explain(
    model: PreTrainedModel, evaluator: Evaluator, settings: ExplainSettings, question: Question, graded: bool
) -> Explanation:
    loaded, finder = LazyModel(lambda: model), BeliefFinder(evaluator, settings)
    writer = StoredWriter(settings.writer, settings, loaded, evaluator.tokenizer)
    (given,) = (evaluator.answers if graded else evaluator.ungraded)(loaded, [question], None)
    if graded and not given.correct:
        case = Case(question, given)
        (row,) = record_rows(finder, writer, loaded, [(question, given)], lambda _: False).values()
        found = Explanation(given.prediction, False, given.cut_off, row["spurious"], row["true"], row["discarded"])
    else:
        own = replace(question, answer=question.answer if graded else said(question, given))
        case = Case(own, Prediction(question.id, "", True))
        (row,) = (
            record_rows(finder, writer, loaded, [(own, case.prediction)], lambda _: False).values()
            if own.answer
            else [{"true": [], "discarded": []}]
        )
        found = Explanation(given.prediction, graded or None, given.cut_off, row["true"], [], row["discarded"])
    if settings.premises:
        (reason,) = PremiseFinder(model, evaluator.prompter, settings, finder.searcher).reasons([case])
        found.no_reason = reason.no_premise
        if reason.premise:
            found.behind_prediction.insert(0, reason.premise)
    return found


def _as_found(finder: PremiseFinder, cases: list[Case]) -> Iterator[tuple[Case, Reason]]:
    for some in (cases[i : i + CHUNK] for i in range(0, len(cases), CHUNK)):
        yield from zip(some, finder.reasons(some), strict=True)


def explain_file(settings: ExplainSettings, show: Callable[[Case, Reason], None]) -> list[Json]:
    """Return the shared causes of a file's wrong answers. `show` gets each one's reason once it is found."""
    if settings.question or settings.answer or settings.choices or not settings.premises:
        raise RectifyError("`data` takes the place of `question`, `answer` and `choices`, and needs `premises`.")
    questions, model = usable_questions(settings.data), load_model(settings)
    evaluator = Evaluator(load_tokenizer(str(settings.model), settings.adapter), settings, belief_room(settings))
    loaded, prompter = LazyModel(lambda: model), evaluator.prompter
    answered = list(zip(questions, evaluator.answers(loaded, questions, "Answering"), strict=True))
    wrong = [(question, reply) for question, reply in answered if not reply.correct]
    finder, premises = PremiseFinder(model, prompter, settings, BeliefFinder(evaluator, settings).searcher), {}
    cases = [Case(*pair) for pair in wrong]
    for case, reason in tracked(_as_found(finder, cases), "Searching premises", len(cases)):
        show(case, reason)
        if reason.premise:
            premises[case.question.question] = reason.premise
    return shared_causes(Experiments(model, prompter, settings), premises, answered)


def explain(
    model: str | Path | PreTrainedModel,
    question: str,
    answer: str | None = None,
    *,
    choices: Sequence[str] = (),
    tokenizer: PreTrainedTokenizerBase | None = None,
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
    return explain_one(model, tokenizer, {**options, "question": question, "answer": answer, "choices": choices})


def explain_one(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, options: Json) -> Explanation:
    named = model is None or isinstance(model, str | Path)
    settings = build(ExplainSettings, options | {"model": model if named else None})
    question, answer, choices = settings.question or "", settings.answer, settings.choices
    if settings.data:
        raise RectifyError("`explain` takes one question. For a file, use `rectify explain --data`, or a run.")
    if not question.strip():
        raise RectifyError("Give the question with --question, or a file of them with --data.")
    if answer and choices and answer not in choices:
        raise RectifyError(f"The answer {answer!r} is not among the choices. Add it, or leave the choices out.")
    loaded = load_model(replace(settings, adapter=None)) if named else model
    evaluator = Evaluator(tokenizer or load_tokenizer(loaded.name_or_path), settings, belief_room(settings))
    asked = Question("1", question, answer or "", choices=list(choices))
    explanation = _explain(loaded, evaluator, settings, asked, bool(answer))
    if settings.adapter:
        adapted = with_adapter(loaded if named else copied(loaded), settings.adapter)
        explanation.after = _explain(adapted, evaluator, settings, asked, bool(answer))
    return explanation
