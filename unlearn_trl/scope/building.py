"""Makes the scope of a trained adapter from its records, for a run and for the trainer alike."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

from ..answering.diagnosis import Diagnosis
from ..beliefs.record import OTHER_SUBJECT, SAME_SUBJECT, WRONG, Exchange, Record, records_of
from ..data.records import Json
from ..data.text import filled
from ..terminal import step
from . import RECORD
from .scope import Scope

STANDING_ALONE = ("rewording", "request", "task", "reverse", "confirm", "deny")  # lessons that need no earlier turn


def _messages(exchanges: Sequence[Exchange], *forms: str) -> list[str]:
    return [own.turns[0] for own in exchanges if own.form in forms and len(own.turns) == 1]


def record_row(record: Record) -> Json:
    """Return what the scope knows of a record, which is never its tests.

    Each denial offers another wrong answer, or the scope would know a yes-or-no question only by the right one.
    """
    wrong, anchors = cycle(record.wrong_answers), record.first_filled(record.anchors)
    lessons = _messages(record.lessons, *STANDING_ALONE)
    lessons = [filled(text, statement=record.statement, wrong=next(wrong) if WRONG in text else "") for text in lessons]
    return vars(record.question) | {
        "statement": record.statement,
        "subject": record.subject,
        "lessons": lessons,
        "other_questions": _messages(anchors, SAME_SUBJECT),
        "other_subjects": _messages(anchors, OTHER_SUBJECT),
    }


def build_scope(
    diagnosis: Diagnosis, beliefs: Mapping[str, Json], outside: Sequence[str] = (), encoder: str | None = None
) -> Scope:
    """Put the corrections inside, and the training and must-keep questions that need none outside.

    Held-out questions, paraphrases and probes are left out, since they test the scope. An adapter that was taught
    without anchors gives its answer to anything about the subject, so its scope is narrow.
    """
    records = records_of((question for question, _ in diagnosis.wrong()), beliefs)
    others = [question for question in diagnosis.questions + diagnosis.retained if question.id not in records]
    shut = [text for question in others for text in (question.question, *question.contrasts)]
    with step("Building the scope"):
        scope = Scope.build(map(record_row, records.values()), [*shut, *outside], model=encoder)
    return scope if any(record.anchors for record in records.values()) else scope.narrowed()


def stored_scope(path: str) -> Scope | None:
    return Scope.from_pretrained(path) if Path(path, RECORD).exists() else None
