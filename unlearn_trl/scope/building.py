"""Makes the scope of a trained adapter from its records, for a run and for the trainer alike."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..answering.diagnosis import Diagnosis
from ..beliefs.record import OTHER_SUBJECT, Record, records_of
from ..data.records import Json
from ..terminal import step
from . import RECORD
from .scope import Scope

STANDING_ALONE = ("rewording", "request", "task", "reverse", "confirm")  # the lessons that need no earlier turn


def scope_row(record: Record) -> Json:
    """Return what the scope knows of a record, which is never its tests."""
    lessons = [own for own in record.first_filled(record.lessons) if own.form in STANDING_ALONE]
    anchors = [own for own in record.first_filled(record.anchors) if own.form == OTHER_SUBJECT]
    return vars(record.question) | {
        "statement": record.statement,
        "subject": record.subject,
        "lessons": [own.turns[0] for own in lessons if len(own.turns) == 1],
        "other_subjects": [own.turns[0] for own in anchors if len(own.turns) == 1],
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
        scope = Scope.build(map(scope_row, records.values()), [*shut, *outside], model=encoder)
    return scope if any(record.anchors for record in records.values()) else scope.narrowed()


def stored_scope(path: str) -> Scope | None:
    return Scope.from_pretrained(path) if Path(path, RECORD).exists() else None
