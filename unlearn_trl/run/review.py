"""`beliefs.jsonl`, which belongs to the user once it is written."""

import json
from typing import Any

from ..errors import RectifyError
from ..keys import digest
from ..questions.records import SIDES
from ..terminal import say
from .folder import Folder, json_line

NAME = "beliefs.jsonl"
OFFERED = "cache/offered.json"  # the searches that the file has held, to tell a struck row from a new one


def _lines(folder: Folder) -> list[tuple[str, dict[str, Any]]]:
    path, found, seen = folder.path / NAME, [], set()
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n") if path.exists() else []
    except UnicodeDecodeError:
        raise RectifyError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            row["id"] = str(row["id"])
            for side in SIDES:
                if not isinstance(listed := row.get(side) or [], list):
                    raise TypeError(f"`{side}` is not a list")
                beliefs = [{"text": belief} if isinstance(belief, str) else belief for belief in listed]
                row[side] = [belief for belief in beliefs if belief["text"].strip()]
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise RectifyError(
                f"{path}, line {number}, cannot be read ({error}). Each line is one JSON object with an `id`, and the "
                'lists `spurious` and `true` of {"text": "..."}.'
            ) from None
        if row["id"] in seen:
            raise RectifyError(f"{path}, line {number}, repeats the id {row['id']!r}. Keep one line for each question.")
        seen.add(row["id"])
        found.append((line + "\n", row))
    return found


def read_beliefs(folder: Folder) -> dict[str, dict[str, Any]]:
    return {row["id"]: row for _, row in _lines(folder)}


def lacking(folder: Folder, searches: dict[str, str]) -> list[str]:
    """Return the ids that need a row. `searches` has each wrong question's id and the key of its search."""
    rows = read_beliefs(folder)
    if unknown := [name for name, row in rows.items() if name not in searches and "search" not in row]:
        raise RectifyError(
            f"{folder.path / NAME} has the id {unknown[0]!r}, which is not a wrong question. Mend or remove it."
        )
    offered = set(folder.read(OFFERED)) if (folder.path / OFFERED).exists() and (folder.path / NAME).exists() else set()
    return [
        n for n, key in searches.items() if (rows[n].get("search", key) != key if n in rows else key not in offered)
    ]


def check_unedited(folder: Folder, searches: dict[str, str], stated: dict[str, dict[str, Any]]) -> None:
    """Refuse an edit to a row's question, answer or prediction, which training would ignore."""
    for name, row in read_beliefs(folder).items():
        if name in searches and row.get("search", searches[name]) == searches[name]:
            for key, value in stated[name].items():
                if row.get(key, value) != value:
                    raise RectifyError(
                        f"{folder.path / NAME} gives {name!r} the {key} {row[key]!r:.200}, but the run has "
                        f"{value!r:.200}. Only `spurious` and `true` are read from that file. Put the {key} back, or "
                        "change it in your questions."
                    )


def offer(folder: Folder, searches: dict[str, str], new_rows: list[dict[str, Any]]) -> None:
    """Add rows, and leave the user's lines as they are. Rows that other settings made are set aside, never lost."""
    lines = _lines(folder)
    current = [
        line
        for line, row in lines
        if row["id"] in searches and row.get("search", searches[row["id"]]) == searches[row["id"]]
    ]
    if len(current) < len(lines):
        everything = [line for line, _ in lines]
        folder.write_text(aside := f"beliefs/earlier-{digest(everything)}.jsonl", everything)
        say(
            f"{len(lines) - len(current)} rows of {NAME} came from other settings or answers. "
            f"The old file is now {aside}."
        )
    if new_rows or len(current) < len(lines):
        folder.write_text(NAME, [*current, *map(json_line, new_rows)])
    folder.write(OFFERED, list(searches.values()))
