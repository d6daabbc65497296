"""`beliefs.jsonl`, which belongs to the user once it is written.

`run.json` records for each question the `key` of the search that filled its row, and the `prediction` that the row
states. That tells a struck row from a new question, and an edited row from an outdated one.
"""

import json
import logging
from collections.abc import Callable, Iterable
from pathlib import Path

import pydantic

from ..beliefs.record import KEYS, Written
from ..data.records import SIDES, Json, Question, digest
from ..data.tables import read_text
from ..errors import RectifyError, naming
from ..settings import only
from .files import Files, json_line

logger = logging.getLogger(__name__)

NAME = "beliefs.jsonl"


def _read(path: Path, key: Callable[[Json], str]) -> list[tuple[str, Json]]:
    """Return each line with its row. No two may have the same `key`."""
    found, seen = [], set()
    with naming(str(path)):
        lines = read_text(path).split("\n")
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            name = key(row)
            for side in SIDES:
                if not isinstance(listed := row.get(side) or [], list):
                    raise TypeError(f"`{side}` is not a list")
                beliefs = [{"text": belief} if isinstance(belief, str) else belief for belief in listed]
                row[side] = [belief for belief in beliefs if belief["text"].strip()]
            Written.model_validate(row)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise RectifyError(f"{path}, line {number}, has a mistake in `{place}`. {first['msg']}.") from None
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise RectifyError(
                f"{path}, line {number}, cannot be read ({error}). Each line is one JSON object with an `id`, the "
                '`question` and its `answer`, and the lists `spurious` and `true` of {"text": "..."}.'
            ) from None
        if name in seen:
            raise RectifyError(f"{path}, line {number}, repeats {name!r}. Keep one line for each question.")
        seen.add(name)
        found.append((line + "\n", row))
    return found


def _lines(folder: Files) -> list[tuple[str, Json]]:
    lines = _read(folder.path / NAME, lambda row: str(row["id"])) if (folder.path / NAME).exists() else []
    return [(line, row | {"id": str(row["id"])}) for line, row in lines]


def _said(row: Json) -> str:
    return " ".join(f"{row['question']} {row['answer']}".casefold().split())


def read_records(path: str, questions: Iterable[Question]) -> dict[str, Json]:
    """Return by id what a file of records holds for these questions, without what another model said to them."""
    rows = {_said(row): row for _, row in _read(Path(path), _said)}
    found = {question.id: rows.get(_said(vars(question))) for question in questions}
    return {name: only(row, (key for key in KEYS if key != "spurious")) for name, row in found.items() if row}


def read_beliefs(folder: Files) -> dict[str, Json]:
    if NAME in folder.migrated:
        return {row["id"]: row for row in folder.rows(NAME)}
    return {row["id"]: row for _, row in _lines(folder)}


def lacking(folder: Files, offered: dict[str, Json], keys: dict[str, str]) -> list[str]:
    """Return the ids that need a new row. `keys` has each wrong question's id and the key of its search."""
    rows, exists = read_beliefs(folder), (folder.path / NAME).exists()
    if unknown := [
        name for name, row in rows.items() if name not in keys and name not in offered and "question" not in row
    ]:
        raise RectifyError(
            f"{folder.path / NAME} has the id {unknown[0]!r}, which is not a wrong question. Mend or remove it."
        )
    return [
        name
        for name, key in keys.items()
        if not exists or (offered[name]["key"] != key if name in offered else name not in rows)
    ]


def check_unedited(folder: Files, stated: dict[str, Json]) -> None:
    """Refuse an edit to a row's question, answer or prediction, which training would ignore."""
    for name, row in read_beliefs(folder).items():
        for key, value in stated.get(name, {}).items():
            if row.get(key, value) != value:
                raise RectifyError(
                    f"{folder.path / NAME} gives {name!r} the {key} {row[key]!r:.200}, but the run has "
                    f"{value!r:.200}. The {key} is not read from that file. Put it back, or change it in your "
                    "questions."
                )


def update(folder: Files, current: set[str], new_rows: list[Json]) -> None:
    """Add rows, and keep the user's lines for the `current` ids. Other lines are set aside.

    A new row with one of those ids completes its line, and takes its place.
    """
    lines, new = _lines(folder), {row["id"]: json_line(row) for row in new_rows}
    kept = [new.pop(row["id"], line) for line, row in lines if row["id"] in current]
    if len(kept) < len(lines):
        everything = [line for line, _ in lines]
        folder.write_text(aside := f"beliefs/earlier-{digest(everything)}.jsonl", everything)
        logger.warning(
            f"{len(lines) - len(kept)} rows of {NAME} came from other settings or answers. The old file is now {aside}."
        )
    if new_rows or len(kept) < len(lines):
        folder.write_text(NAME, [*kept, *new.values()])
