"""The graders, which decide whether a reply gives the answer."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol, runtime_checkable

import regex

from ..data.records import Answered, Prediction, Question, digest
from ..data.text import words
from ..data.user_code import OwnFunction
from ..errors import RectifyError
from .doubts import Grade
from .grade import affirms, grade, grade_all

Grader = Callable[[Question, str], Grade | bool]


@runtime_checkable
class ModelGrader(Protocol):
    def grades(self, replies: Sequence[tuple[Question, str]], cache: Path | None) -> list[Grade]: ...


_THEN = "contains+"  # the grader that follows it settles what `contains` is unsure of
_MARKS = r"[\p{M}<>≤≥≠]|(?<=\b\p{L}{1,2})-(?!\w)"


def exact(question: Question, reply: str) -> bool:
    """Say whether the reply equals the answer or an alias, apart from case, articles and punctuation."""
    return _essence(reply) in map(_essence, question.accepted)


def _essence(text: str) -> tuple[list[str] | str, list[str]]:
    """Return the words, and the combining marks and the signs that `words` leaves out."""
    return words(text) or text.strip(), regex.findall(_MARKS, unicodedata.normalize("NFKC", text).replace("−", "-"))


BUILT_IN: dict[str, Grader] = {"contains": grade, "exact": exact}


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


class Grading:
    """Grades replies as the option `grader` says. `ask_model` makes the grader that `judge:MODEL` names."""

    def __init__(self, option: str, ask_model: Callable[[str], ModelGrader]) -> None:
        names = ["contains", option.removeprefix(_THEN)] if option.startswith(_THEN) else [option]
        self.graders = {name: _grader_named(name, ask_model) for name in names}

    @property
    def source(self) -> list[str]:
        """Return the code of the user's own graders, on which the grades depend."""
        return [grader.source for grader in self.graders.values() if isinstance(grader, OwnGrader)]

    def grade(self, answered: Sequence[Answered], cache: Path | None = None) -> list[Prediction]:
        """Return the replies with their grades. Each grader after the first sees only those that are still unsure."""
        grades = [Grade(False)] * len(answered)  # an empty reply is wrong, and so is one that affirms a banned answer
        replies = [(question, given.prediction) for question, given in answered]
        pending = [i for i, (q, reply) in enumerate(replies) if reply and not affirms(q, reply, q.must_not_say)]
        for name in self.graders:
            for i, found in zip(pending, self._grades(name, [replies[i] for i in pending], cache), strict=True):
                grades[i] = found
            pending = [i for i in pending if grades[i].unsure]
        return [
            replace(given, correct=found.correct, unsure=found.unsure)
            for (_, given), found in zip(answered, grades, strict=True)
        ]

    def _grades(self, name: str, replies: list[tuple[Question, str]], cache: Path | None) -> list[Grade]:
        """Grade with one grader. What a model or the user's code decides is kept in the cache."""
        if name == "contains":
            return grade_all(replies, cache)
        if name == "exact":
            return [Grade(exact(*each)) for each in replies]
        if isinstance(grader := self.graders[name], ModelGrader):
            return grader.grades(replies, cache)
        from ..models.cache import Journal, sharded  # loads torch

        def work(todo: dict[str, tuple[Question, str]]) -> Iterator[tuple[str, bool]]:
            return ((key, bool(grader(*each))) for key, each in todo.items())

        keys = [digest(question.key, reply) for question, reply in replies]
        journal = Journal(cache, f"grades-{digest(name, self.source)}") if cache else None
        found = sharded(dict(zip(keys, replies, strict=True)), work, "Grading", journal)
        return [Grade(found[key]) for key in keys]


def _grader_named(name: str, ask_model: Callable[[str], ModelGrader]) -> Grader | ModelGrader:
    if name in BUILT_IN:
        return BUILT_IN[name]
    if name.startswith("judge:"):
        return ask_model(name.removeprefix("judge:"))
    if ":" in name:
        return OwnGrader(name)
    raise RectifyError(
        f"There is no grader {name!r}. Use contains, exact, judge:MODEL, module:function or contains+judge:MODEL."
    )
