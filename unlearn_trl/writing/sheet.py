"""`rectify sheet`: a file of corrections to review, from a FAQ, a changelog, a page of docs or logs."""

import json
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..answering.writers import writer_named
from ..data.conflicts import Prompt, prompt_key
from ..data.loading import Intake, read_questions
from ..data.records import Json, Question
from ..data.tables import read_text
from ..data.text import shortened
from ..errors import RectifyError, naming
from ..settings import DEFAULT_WRITER, SheetSettings
from .extraction import drafted_rows
from .faq import Passage, first_fact, passages

if TYPE_CHECKING:
    from openpyxl.worksheet.worksheet import Worksheet

logger = logging.getLogger(__name__)

PAGE_COLUMNS = ("question", "answer", "must_not_say", "target_reply", "note", "source", "question_source")
FAQ_SUFFIXES, MAX_FAQ_BYTES = (".md", ".markdown", ".txt"), 4 * 2**20
NARROWEST, WIDEST = 12, 70  # a column's width, in characters
MOST_COMMENTS, LONGEST_COMMENT = 30, 1000  # so that they fit in a workbook's cell of 32,767 characters
_TO_MARK = "To list messages for marking instead, name the run with --output_dir."


def page_rows(text: str, writer: str | None) -> list[Json]:
    """Return a page's rows in its own order. A passage that has no question is the work of the named writer."""
    found = list(dict.fromkeys(passages(text)))
    drafted = _drafted([passage for passage in found if not passage.asks], writer)
    rows = [row for passage in found for row in drafted.get(passage, [_as_written(passage)])]
    return [dict.fromkeys(PAGE_COLUMNS, "") | row for row in rows]


def _as_written(passage: Passage) -> Json:
    """Return the row that needs no writer: the passage's first fact is graded, and all of it is taught."""
    answer = first_fact(passage.text)
    reply = "" if answer == passage.text else passage.text
    return {"question": passage.title if passage.asks else "", "answer": answer, "target_reply": reply}


def _drafted(bare: list[Passage], writer: str | None) -> dict[Passage, list[Json]]:
    if not bare:
        return {}
    if writer:
        return drafted_rows(writer_named(writer), bare)
    logger.warning(f"{len(bare)} passages have no question, so {DEFAULT_WRITER} reads them. --writer names another.")
    try:
        return drafted_rows(writer_named(DEFAULT_WRITER), bare)
    except RectifyError as error:  # such as offline, where the page's own questions still make a sheet
        logger.warning(f"{error} So those passages' questions are left empty.")
        return {}


def log_rows(log: Intake) -> list[Json]:
    """Return the distinct questions whose replies were rejected, the most frequent first, with the comments on them."""
    groups: dict[Prompt, list[tuple[str, Question]]] = {}
    for place, question in zip(log.places, log.questions, strict=True):
        if question.correct is False:
            groups.setdefault(prompt_key(question), []).append((place, question))
    rows = []
    for group in sorted(groups.values(), key=len, reverse=True):
        first, answers = group[0][1], {q.answer for _, q in group} - {"", *(q.prediction for _, q in group)}
        comments = list(dict.fromkeys(text for place, _ in group for text in log.comments[place]))
        rows.append(
            {"question": first.question, "answer": answers.pop() if len(answers) == 1 else ""}
            | {"prediction": first.prediction, "comments": _in_one_cell(comments), "times": len(group)}
            | {"context": first.context, "history": first.history and json.dumps(first.history, ensure_ascii=False)}
        )
    return rows


def _in_one_cell(comments: list[str]) -> str:
    shown = [shortened(text, LONGEST_COMMENT) for text in comments[:MOST_COMMENTS]]
    return "\n".join(shown + [f"and {len(comments) - len(shown)} more"] * (len(comments) > len(shown)))


def _as_cell(value: object) -> object:
    """Write a list as a person would type it, or as JSON where that could be read back as other items."""
    if not isinstance(value, list):
        return value
    is_plain = not any(re.search(r"[|,;\[{]| or ", item) for item in value)
    return " | ".join(value) if is_plain else json.dumps(value, ensure_ascii=False)


def _fill(sheet: "Worksheet", lines: Iterable[Iterable[object]]) -> None:
    from openpyxl.utils.exceptions import IllegalCharacterError

    try:
        for number, values in enumerate(lines, 1):
            for column, value in enumerate(values, 1):
                cell = sheet.cell(number, column, value)
                if isinstance(value, str):  # so that neither "=A1" nor a typed "007" is converted
                    cell.data_type, cell.number_format = "s", "@"
                    if cell.value != value:
                        raise IllegalCharacterError
    except IllegalCharacterError:
        raise RectifyError("A text is too long for a cell, or holds control characters. Name a .jsonl file.") from None
    for cells in sheet.columns:
        longest = max(len(str(cell.value)) for cell in cells)
        sheet.column_dimensions[cells[0].column_letter].width = min(max(longest, NARROWEST), WIDEST)


def _save_workbook(path: Path, rows: list[Json], offered: Mapping[str, Sequence[str]]) -> None:
    from openpyxl import Workbook  # slow to import
    from openpyxl.worksheet.datavalidation import DataValidation

    book, names = Workbook(), list(rows[0])
    sheet = book.worksheets[0]
    _fill(sheet, [names, *(map(_as_cell, row.values()) for row in rows)])
    sheet.freeze_panes = "A2"
    for name, values in offered.items():
        _fill(listing := book.create_sheet(f"{name}s"), ([value] for value in values))
        menu = DataValidation(type="list", formula1=f"{listing.title}!$A$1:$A${len(values)}", allow_blank=True)
        letter = sheet.cell(1, names.index(name) + 1).column_letter
        menu.add(f"{letter}2:{letter}{len(rows) + 1}")
        sheet.add_data_validation(menu)
        sheet.column_dimensions[letter].width = listing.column_dimensions["A"].width
    book.save(path)


def new_file(name: str | None) -> Path:
    output = Path(name or "").expanduser()
    if output.suffix not in (".xlsx", ".jsonl"):
        raise RectifyError("Name the new file with --output, ending in .xlsx or .jsonl.")
    if output.exists():
        raise RectifyError(f"{output} exists, and may hold your edits. Name a new file.")
    return output


def save_sheet(output: Path, rows: list[Json], offered: Mapping[str, Sequence[str]] | None = None) -> None:
    """Write the rows. In a workbook, each column of `offered` gets a drop-down list of those values."""
    output.parent.mkdir(parents=True, exist_ok=True)
    if output.suffix == ".xlsx":
        _save_workbook(output, rows, offered or {})
    else:
        output.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")


def make_sheet(source: str, settings: SheetSettings) -> int:
    """Write the sheet, and return its number of rows."""
    output, path = new_file(settings.output), Path(source).expanduser()
    if path.suffix.lower() in FAQ_SUFFIXES:
        with naming(source):
            text = read_text(path, MAX_FAQ_BYTES)
        if not (rows := page_rows(text, settings.writer)):
            raise RectifyError(f"{source} has no questions and no passages.")
    elif not (rows := log_rows(_logged(source, settings))):
        raise RectifyError(f"{source} has no replies that a column such as `feedback` rejects. {_TO_MARK}")
    columns = [name for name in rows[0] if name in ("question", "answer") or any(row[name] for row in rows)]
    save_sheet(output, [{name: row[name] or "" for name in columns} for row in rows])
    return len(rows)


def _logged(source: str, settings: SheetSettings) -> Intake:
    try:
        intake = read_questions(source, settings, answers=False, grades=True)
    except RectifyError as error:
        raise RectifyError(f"{error} {_TO_MARK}" if "--question_column" in str(error) else str(error)) from None
    intake.doubts.clear()  # they are about teaching the rows, and a log repeats its questions
    intake.usable(settings.skip_bad_rows)
    return intake
