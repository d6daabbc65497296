"""Decides which questions need teaching and which are to be kept, from the original model's answers."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..data.records import Answered, Prediction, Question
from ..errors import RectifyError
from ..grading.grade import states_answer
from ..models.cache import LazyModel
from .evaluator import Evaluator

logger = logging.getLogger(__name__)


@dataclass
class Diagnosis:
    """A retained question is never corrected. If it was answered right, it is kept like any other right one."""

    questions: list[Question]
    retained: list[Question]
    answers: dict[str, Prediction]  # the original's, by id. For a training question, wrong means that it is taught.

    def wrong(self) -> list[Answered]:
        """Return the questions to teach, each with the original's answer."""
        return [(q, self.answers[q.id]) for q in self.questions if not self.answers[q.id].correct]

    def right(self) -> list[Question]:
        return [q for q in self.questions + self.retained if self.answers[q.id].correct]

    def check_has_work(self) -> None:
        if not self.wrong():
            raise RectifyError(
                f"The model answers all {len(self.questions)} training questions right, so there is nothing to fix. "
                "Give it questions that it gets wrong, or use a stricter grader."
            )


def says(reply: Prediction, target: str) -> bool:
    """Say whether a reply is the target word for word, as far as it got before it was cut off."""
    return reply.prediction == (target[: len(reply.prediction)] if reply.cut_off and reply.prediction else target)


def misses_target(question: Question, reply: Prediction) -> bool:
    return bool(question.target_reply) and not question.choices and not says(reply, str(question.target_reply))


def is_inferred(question: Question, reply: Prediction, grader: str) -> bool:
    """Say whether a reply is right only by the entailment model's reading, which passes some wrong ones."""
    by_default = grader == "contains" and question.correct is None and not question.choices
    return reply.correct and by_default and not states_answer(question, reply.prediction)


def needs_teaching(question: Question, reply: Prediction) -> bool:
    """Say whether the reply is wrong, is only guessed to be right, or is not the question's `target_reply`."""
    return not reply.correct or reply.unsure or misses_target(question, reply)


def as_retained(questions: Sequence[Question]) -> list[Question]:
    """Give retained questions ids that no training question has."""
    return [replace(question, id=f"retain/{question.id}") for question in questions]


def logged_answers(evaluator: Evaluator, questions: Sequence[Question]) -> dict[str, Prediction]:
    """Return the replies in the user's logs by id, each with the log's grade or else the grader's."""
    logged = [(q, Prediction(q.id, q.prediction, bool(q.correct))) for q in questions if q.prediction is not None]
    graded = evaluator.grading.grade([(q, reply) for q, reply in logged if q.correct is None])
    return {reply.id: reply for reply in [*(reply for _, reply in logged), *graded]}


def diagnose(evaluator: Evaluator, model: LazyModel, questions: list[Question], retained: list[Question]) -> Diagnosis:
    """Answer the questions, except those with a logged reply, and mark as wrong each that needs teaching."""
    retained = as_retained(retained)
    answers = logged_answers(evaluator, questions + retained)
    unlogged = [question for question in questions + retained if question.id not in answers]
    answers |= {reply.id: reply for reply in evaluator.answers(model, unlogged, "Answering (vanilla)")}
    inferred = (q.id for q in questions if is_inferred(q, answers[q.id], evaluator.settings.grader))
    answers |= {name: replace(answers[name], unsure=True) for name in inferred}
    if guessed := [q for q in questions if answers[q.id].unsure and answers[q.id].correct]:
        logger.warning(
            f"{len(guessed)} replies are only guessed to be right, so their answers are taught too. The first answers "
            f"{guessed[0].question!r:.100}."
        )
    for question in questions:
        reply = answers[question.id]
        if reply.correct and needs_teaching(question, reply):
            answers[question.id] = replace(reply, correct=False, unsure=True)  # an unsure reply is never suppressed
    return Diagnosis(questions, retained, answers)
