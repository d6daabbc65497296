"""The graders, which decide whether a reply gives the answer."""

import unicodedata
from collections.abc import Callable
from dataclasses import replace

import regex

from ..errors import RectifyError
from ..user_code import OwnFunction
from .records import Prediction, Question
from .rules import Grade
from .rules.grade import affirms, grade
from .words import words

Grader = Callable[[Question, str], Grade | bool]

_THEN = "contains+"  # the grader that follows it settles what the rules are unsure of


def exact(question: Question, reply: str) -> bool:
    """Say whether the reply equals the answer or an alias, apart from case, articles and punctuation."""
    return _essence(reply) in map(_essence, question.accepted)


def _essence(text: str) -> tuple[list[str] | str, list[str]]:
    """Return the words, and the combining marks and comparison signs that `words` leaves out."""
    return words(text) or text.strip(), regex.findall(r"[\p{M}<>≤≥≠]", unicodedata.normalize("NFKC", text))


RULES: dict[str, Grader] = {"contains": grade, "exact": exact}  # quick enough to grade stored replies again


class OwnGrader:
    """The user's function. Its module's `source` is part of what answers depend on."""

    def __init__(self, name: str) -> None:
        self.function = OwnFunction(name, "grader", ("question", "answer", "prediction"))
        self.name, self.source = name, self.function.source

    def __call__(self, question: Question, reply: str) -> bool:
        verdict = self.function(question=question.question, answer=question.answer, prediction=reply)
        if verdict not in (True, False):
            raise RectifyError(f"The grader {self.name!r} must return True or False, but returned {verdict!r}.")
        return bool(verdict)


def graded(grader: Grader, question: Question, given: Prediction) -> Prediction:
    """Return the prediction with its grade. An empty reply is wrong, and so is one that affirms a banned answer."""
    reply = given.prediction
    banned = bool(question.must_not_say) and affirms(question, reply, question.must_not_say)
    verdict = False if banned or not reply else grader(question, reply)
    return replace(given, correct=bool(verdict), unsure=isinstance(verdict, Grade) and verdict.unsure)


def grader_names(option: str) -> tuple[str, str | None]:
    """Split the value of `--grader` into the grader of every reply, and the one of unsure replies if there is one."""
    return ("contains", option.removeprefix(_THEN)) if option.startswith(_THEN) else (option, None)


def grader_named(name: str) -> Grader:
    if name in RULES:
        return RULES[name]
    if name.startswith("judge:"):
        from .judge import Judge  # loads torch

        return Judge(name.removeprefix("judge:"))
    if ":" in name:
        return OwnGrader(name)
    raise RectifyError(
        f"There is no grader {name!r}. Use contains, exact, judge:MODEL, module:function or contains+judge:MODEL."
    )
