"""CSV in which text stays text when a spreadsheet opens it."""

import csv
import io
from collections.abc import Iterable
from typing import Any


def _inert(cell: Any) -> Any:
    return "'" + cell if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def sheet_text(rows: Iterable[Iterable[Any]]) -> str:
    """For people to fill in. Without the byte-order mark, Excel misreads UTF-8."""
    return "\ufeff" + csv_text(rows)
