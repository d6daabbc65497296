"""Reads messages that need no answers: a serving log, an export from a help desk, or lines of text."""

from pathlib import Path

from ..errors import RectifyError, naming
from ..settings import ReadSettings
from .cells import BadRow, as_text, as_turns
from .chats import is_chat
from .columns import NAMES, Column, called, holder, name_key, preferred
from .loading import by_column, log_lines
from .tables import read_rows, read_text

_NAMES = f"message customermessage {NAMES['question']} text utterance content body"
_SPEAKER_NAMES = "role speaker sender author from"
_OUR_SIDE = {"assistant", "bot", "agent", "system", "gpt", "ai", "tool"}


def read_messages(source: str, settings: ReadSettings) -> list[str]:
    """Return the users' messages in order. A row that cannot be read, such as an unfinished line, is skipped."""
    path = Path(source).expanduser()
    with naming(source):
        if path.suffix.lower() == ".txt" and path.is_file():
            return [line.strip() for line in read_text(path).splitlines() if line.strip()]
        keys = name_key(settings.question_column) if settings.question_column else _NAMES
        table = read_rows(source, lambda names: bool(called(list(map(Column, names)), keys)), settings.sheet, "train")
        columns, rows = by_column(table, settings)
        if not (texts := preferred([column for column in called(columns, keys) if column.filled])) and columns:
            names = ", ".join(repr(column.name[:40]) for column in columns[:30])
            raise RectifyError(f"No column holds messages. The columns are: {names}. Name one with --question_column.")
    speakers, messages, skipped = called(columns, _SPEAKER_NAMES), [], []
    for number, row in enumerate(rows):
        try:
            if row.problem:
                raise BadRow(row.problem)
            if not any(name_key(str(column.cells.get(number))) in _OUR_SIDE for column in speakers):
                messages += _messages_in(holder(texts, number), number)
        except BadRow as problem:
            skipped.append(f"{row.place}: {problem}")
    log_lines(f"{source}, skipped", skipped)
    return [message for message in messages if message]


def _messages_in(column: Column, row: int) -> list[str]:
    cell = column.at(row)
    if is_chat(column, cell):
        return [turn["content"] for turn in as_turns(cell) if turn["role"] == "user"]
    return [as_text(cell.get("stem", cell.get("text")) if isinstance(cell, dict) else cell)]
