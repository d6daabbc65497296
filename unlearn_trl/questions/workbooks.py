"""Reads the lines of an xlsx sheet as it shows them."""

import datetime
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from openpyxl.utils import range_boundaries

from .cells import Unreadable
from .number_formats import formatted
from .upstream import merged_ranges


def _shown(cell: Any) -> Any:
    value, style = cell.value, (cell.number_format or "General")
    if value is None or isinstance(value, str):
        return Unreadable(f"it holds the error {value}") if cell.data_type == "e" else value or ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and style.lower().replace("\\", "").removesuffix(";@") == "yyyy-mm-dd":
        return value.date().isoformat()
    if not isinstance(value, int | float):
        return Unreadable(f"the sheet made it a date or time ({value}): format the column as text and retype it")
    if (text := formatted(value, style)) is None:
        return Unreadable(f"it is the number {value} shown as {style}: format the column as text and retype it")
    return text


def sheet_lines(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    sheet.reset_dimensions()  # some programs record them wrongly
    return ((number, [_shown(cell) for cell in cells]) for number, cells in enumerate(sheet.iter_rows(), 1))


def unmerged_lines(sheet: Any, is_header: Callable[[list[str]], bool]) -> Iterator[tuple[int, list[Any]]]:
    """Return the lines, with a merged cell below the header repeated in each row that it spans."""
    starting = defaultdict(list)
    for left, top, _, bottom in map(range_boundaries, merged_ranges(sheet)):
        starting[top].append((left - 1, bottom))
    spans: dict[int, tuple[int, Any]] = {}  # by column: the last row, and the cell
    below_header = False
    for number, cells in sheet_lines(sheet):
        spans = {column: span for column, span in spans.items() if number <= span[0]}
        if any(str(cell).strip() for cell in cells):  # a line with nothing of its own only makes the last one taller
            for column, (_, cell) in spans.items():
                cells += [""] * (column + 1 - len(cells))
                cells[column] = cell
        if below_header:
            spans |= {column: (last, cells[column]) for column, last in starting.get(number, []) if column < len(cells)}
        below_header = below_header or is_header([str(cell) for cell in cells])
        yield number, cells
