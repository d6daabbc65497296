"""Reads the user's own tests: conversations, each with what its reply must and must not say."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from ..errors import RectifyError
from ..settings import ReadSettings
from .loading import read_questions
from .records import Question

logger = logging.getLogger(__name__)


class OwnTest(NamedTuple):
    asked: Question  # with its `answer`, if it has one, and `must_not_say`
    must_say: list[str]


def _read(source: str, settings: ReadSettings) -> list[OwnTest]:
    intake = read_questions(source, settings, "test", answers=False, tests=True)
    tests = [OwnTest(q, intake.must_say[place]) for q, place in zip(intake.questions, intake.places, strict=True)]
    intake.unusable += [
        f"{place}: it has no `answer`, `must_say` or `must_not_say`, so no reply could fail it"
        for place, (asked, must_say) in zip(intake.places, tests, strict=True)
        if not (asked.answer or must_say or asked.must_not_say)
    ]
    if intake.unusable:  # a test that is skipped would let through what it was written to stop
        raise RectifyError(f"{intake.name} has tests that cannot be used.\n  " + "\n  ".join(intake.unusable[:10]))
    intake.usable(skip_bad_rows=False)
    if intake.ignored:
        logger.warning(f"{intake.name}: the tests do not read the columns {', '.join(map(repr, intake.ignored))}.")
    return tests


def read_tests(sources: Iterable[str], list_separator: str) -> list[OwnTest]:
    """The columns have their usual names, since those that the options give are of `--data`."""
    found: dict[str, OwnTest] = {}
    for number, source in enumerate(sources, 1):
        for asked, must_say in _read(source, ReadSettings(list_separator=list_separator)):
            name = f"{asked.id} (file {number})" if asked.id in found else asked.id
            found[name] = OwnTest(replace(asked, id=name, prediction=None, correct=None), must_say)
    return list(found.values())
