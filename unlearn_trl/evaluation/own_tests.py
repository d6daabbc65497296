"""Grades the replies to the user's own tests."""

from collections.abc import Sequence
from dataclasses import replace

from ..data.own_tests import OwnTest
from ..data.records import Json, Prediction
from ..data.text import loops, place_of
from ..grading.grade import affirms, states_any
from ..grading.graders import Grading
from .forms import trial_row

REPLY_TOKENS = 256  # as the server allows by default, since a banned answer may come late


def own_test_rows(tests: Sequence[OwnTest], replies: Sequence[Prediction], grading: Grading) -> list[Json]:
    """The grader decides whether a reply gives the `answer`. The phrases are compared by rules alone."""
    with_answer = [i for i, test in enumerate(tests) if test.asked.answer]
    graded = grading.grade([(replace(tests[i].asked, must_not_say=[]), replies[i]) for i in with_answer])
    wrong, rows = {i for i, own in zip(with_answer, graded, strict=True) if not own.correct}, []
    for i, ((asked, must_say), reply) in enumerate(zip(tests, replies, strict=True)):
        text, wanted = reply.prediction, replace(asked, aliases=[*asked.aliases, *must_say])
        problems = ["It is empty."] * (not text) + [f"It does not give the answer “{asked.answer}”."] * (i in wrong)
        lacking = (phrase for phrase in must_say if not states_any(text, [phrase]))
        problems += [f"It does not {'assert' if place_of(p, text) else 'say'} “{p}”." for p in lacking]
        problems += [f"It says “{p}”." for p in asked.must_not_say if affirms(wanted, text, [p])]
        rows.append(trial_row(asked, reply, problems, any(map(loops, wanted.accepted))))
    return rows
