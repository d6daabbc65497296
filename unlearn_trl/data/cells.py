"""Turns one cell into text, a list or chat turns."""

import ast
import json
import math
import re
import unicodedata
import warnings
from typing import Any, NamedTuple

MAX_CELL = 1_000_000
# An apostrophe that keeps a spreadsheet from running a cell. One that is closed later, as in '-v', is a quotation mark.
_FORMULA_GUARD = r"(?s)'[=+\-@](?!.*'(?!\w))"
# Tab-separated exports write a line break as \n. It is told from a path's or a formula's by ending a sentence, or by
# being doubled, in a cell that has no real line break, no quoted code and no other backslash.
_WRITTEN_BREAK = r"\w\w[.:!?] *(\\r)?\\n|\\n(\\r)?\\n"
_CODE = r"""[\n"`]|\\(?!n|r\\n)"""
_SPEAKERS = {"human": "user", "gpt": "assistant"}


class BadRow(Exception):
    pass


class Unreadable(NamedTuple):
    """A cell whose typed text cannot be recovered. That matters only if its column is used."""

    reason: str


def fold(text: str) -> str:
    return " ".join(text.casefold().split())


def wording(text: str) -> str:
    """Return a question without what people vary when they retype it: case, spacing, apostrophes and the last mark."""
    plain = fold(unicodedata.normalize("NFKC", text).replace("’", "'"))
    return plain if re.search(r"\d!$", plain) else plain.rstrip("?.!。؟ ")  # "5!" is a factorial


def as_text(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, dict | list | bytes):
        raise BadRow(f"it holds a {type(value).__name__} where text belongs")
    text = str(value).lower() if isinstance(value, bool) else str(value).strip()
    if len(text) > MAX_CELL:
        raise BadRow(f"a cell is longer than {MAX_CELL} characters")
    if re.search("[\0\ud800-\udfff]", text):
        raise BadRow("it holds a NUL or half a Unicode character: save the file as UTF-8")
    return unicodedata.normalize("NFC", text)  # an accent saved apart from its letter would give other tokens


def as_literal(text: str) -> Any:
    """Return a list or dict as JSON or pandas writes it in a cell, or None."""
    try:
        return json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        if re.search(r"""['"]\s+['"]|: array\(\[""", text):
            raise BadRow(
                "a list in it has no commas between its items, as NumPy prints one: export it as JSON"
            ) from None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def as_items(value: Any, separator: str) -> list[Any]:
    if not isinstance(value, str):
        return list(value) if isinstance(value, list | tuple) else [value]
    if value.lstrip().startswith("[") and isinstance(listed := as_literal(value), list):
        return listed
    separator = separator.replace("\\n", "\n")
    return list(value.split(separator if separator and separator in value else "\n"))


def as_texts(value: Any, separator: str | None = None) -> list[str]:
    """Return a cell's texts. Without a separator, a string stays whole."""
    items = [value] if separator is None and isinstance(value, str) else as_items(value, separator or "")
    return [text for item in items if (text := as_text(item))]


def as_turns(messages: Any) -> list[dict[str, str]]:
    if isinstance(messages, str):
        messages = as_literal(messages)
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise BadRow("its messages are not a list of {role, content}")
    turns = []
    for message in messages:
        role = as_text(message.get("role", message.get("from"))).lower()
        content = message.get("content", message.get("value"))
        if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
            content = "\n".join(as_text(part["text"]) for part in content)
        turns.append({"role": _SPEAKERS.get(role, role), "content": as_text(content)})
    # Some tools export an empty system turn where there was none. It must not stand in for the user's system prompt.
    return [turn for turn in turns if turn["content"] or turn["role"] != "system"]


def unescaped(cell: str, tab_separated: bool) -> str:
    """Return a cell of a delimited file without what an export has added to protect it."""
    if re.match(_FORMULA_GUARD, cell):
        cell = cell[1:]
    if tab_separated and re.search(_WRITTEN_BREAK, cell) and not re.search(_CODE, cell):
        cell = cell.replace("\\r\\n", "\n").replace("\\n", "\n")
    return cell
