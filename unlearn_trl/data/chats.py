"""Finds the conversations in a log's rows, and the grades and comments that are kept inside objects and turns."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .cells import BadRow, as_literal
from .columns import NAMES, Column, name_key
from .feedback import has_comment_name, has_grade_name
from .tables import Row

CHAT_NAMES = "messages conversations"
MAX_GRADED_TURNS = 1000  # of one conversation, since each becomes a row that holds all the turns before it
_OF_EVERY_TURN = f"{NAMES['context']} {NAMES['withdrawn']}".split()


def is_chat(column: Column, value: Any) -> bool:
    written = isinstance(value, str) and column.key in CHAT_NAMES.split() and re.match(r"\s*\[\s*\{", value)
    return isinstance(value, list) or bool(written)


def _turns(name: str, cell: Any) -> list[dict[str, Any]]:
    """Return a cell's turns with all their keys, or nothing if it holds no conversation."""
    if isinstance(cell, str) and name_key(name) in CHAT_NAMES.split():
        with suppress(BadRow):  # named when the row is read
            cell = as_literal(cell)
    is_turns = isinstance(cell, list) and all(isinstance(t, dict) and t.keys() & {"role", "from"} for t in cell)
    return cell if is_turns else []


def with_chat_on_top(cells: dict[str, Any]) -> dict[str, Any]:
    """Give a row that has no question the conversation that one of its objects holds, as in {"chat": {"messages"}}."""
    inner = [
        {key: value}
        for cell in cells.values()
        if isinstance(cell, dict)
        for key, value in cell.items()
        if name_key(str(key)) in CHAT_NAMES.split() and _turns(str(key), value)
    ]
    if len(inner) == 1 and {name_key(str(name)) for name in cells}.isdisjoint(NAMES["question"].split()):
        return cells | inner[0]
    return cells


def _feedback(name: str, holder: dict[str, Any], depth: int) -> dict[str, Any]:
    """Return an object's grades and comments by dotted names, looking `depth` objects further in."""
    found: dict[str, Any] = {}
    for key, value in holder.items():
        column = Column(f"{name}.{key}")
        if isinstance(value, dict) and depth:
            found |= _feedback(column.name, value, depth - 1)
        elif isinstance(value, str | int | float) and (has_grade_name(column) or has_comment_name(column)):
            found[column.name] = value
    return found


def nested_feedback(cells: dict[str, Any]) -> dict[str, Any]:
    """Return the grades and comments that a log keeps inside an object, or on the last turn of a conversation."""
    found: dict[str, Any] = {}
    for name, cell in cells.items():
        if isinstance(cell, dict):
            found |= _feedback(name, cell, depth=0)
        elif turns := _turns(str(name), cell):
            found |= _feedback(name, turns[-1], depth=1)
    return found


def _is_graded_reply(turn: dict[str, Any]) -> bool:
    is_reply = str(turn.get("role", turn.get("from"))).lower() in ("assistant", "gpt")
    return is_reply and any(value != "" and has_grade_name(Column(n)) for n, value in _feedback("", turn, 1).items())


def by_graded_reply(row: Row) -> Iterator[Row]:
    """Yield a row for each earlier reply that has a grade of its own, and then the row itself."""
    cells = with_chat_on_top(row.cells)
    for name in (name for name in cells if name_key(str(name)) in CHAT_NAMES.split()):
        turns = _turns(name, cells[name])
        ends = [end for end, turn in enumerate(turns[:-1], 1) if _is_graded_reply(turn)]
        if len(ends) > MAX_GRADED_TURNS:
            yield Row(row.place, {}, f"it has more than {MAX_GRADED_TURNS} graded replies: split the conversation")
            return
        # The row's other cells, such as its `correct_answer`, are about its last reply.
        shared = {key: cell for key, cell in cells.items() if name_key(str(key)) in _OF_EVERY_TURN}
        yield from (Row(f"{row.place}, turn {end}", shared | {name: turns[:end]}) for end in ends)
    yield row
