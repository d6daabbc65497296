"""Reads rows from files and data sets, each with the place where a person would look for it."""

import csv
import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import RectifyError
from .cells import MAX_CELL, Unreadable, unescaped

MAX_FILE_BYTES = 512 * 2**20
MAX_NESTING = 16
TITLE_ROWS = 30  # rows searched for the header
_OF_ONE_ROW = {"question", "messages", "requested_rewrite"}
_LFS_POINTER = b"version https://git-lfs"

IsHeader = Callable[[list[str]], bool]


class Row(NamedTuple):
    place: str
    cells: dict[str, Any]
    problem: str = ""


def read_rows(source: Any, is_header: IsHeader, sheet: str | None, split: str) -> Iterator[Row]:
    if not isinstance(source, str | Path):
        if isinstance(source, dict) or not isinstance(source, Iterable):
            raise RectifyError("Pass a file, a Hub id, a list of dicts or one `Dataset`, such as `data['train']`.")
        return _objects(source, "row")
    path = Path(source).expanduser()
    texts: dict[str, Callable[[], Iterator[Row]]] = {
        **dict.fromkeys((".csv", ".tsv", ".txt"), lambda: _delimited(read_text(path), is_header)),
        **dict.fromkeys((".json", ".jsonl", ".ndjson"), lambda: _json(read_text(path), is_header)),
    }
    readers = texts | {".xlsx": lambda: _workbook(path, is_header, sheet), ".parquet": lambda: _parquet(path)}
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if not path.exists():
        if suffix in readers or not re.fullmatch(r"\w[\w.-]*/[\w.-]+(:[\w.-]+){0,2}", str(source)):
            raise RectifyError("There is no such file. Check the path, or name a Hub data set as OWNER/NAME.")
        return _hub(str(source), split)
    if path.is_dir():
        return _saved_dataset(path, split)
    if suffix not in (texts if _is_gzipped(path) else readers) or not path.is_file():
        raise RectifyError(f"This is not a file that can be read. Save it as one of {', '.join(readers)}.")
    _check_size(path, MAX_FILE_BYTES)
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise RectifyError("This is a Git LFS pointer, not the data. Run `git lfs pull` in its repository.")
    return readers[suffix]()


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _unpacked(path: Path, most: int) -> bytes:
    try:
        with gzip.open(path) as file:
            data = file.read(most + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise RectifyError(f"This is not a whole gzip file: {error}.") from None
    if len(data) > most:
        raise RectifyError(f"The file unpacks to more than {most >> 20} MiB. Split it.")
    return data


def _check_size(path: Path, most: int) -> None:
    if path.stat().st_size > most:
        raise RectifyError(f"The file is larger than {most >> 20} MiB. Split it.")


def read_text(path: Path, most: int = MAX_FILE_BYTES) -> str:
    _check_size(path, most)
    data = _unpacked(path, most) if _is_gzipped(path) else path.read_bytes()
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise RectifyError(f'Line {line} is not UTF-8. Save the file as UTF-8 (in Excel, "CSV UTF-8").') from None


def _too_deep(value: Any, room: int = MAX_NESTING) -> bool:
    if not isinstance(value, dict | list):
        return False
    return not room or any(_too_deep(item, room - 1) for item in (value.values() if isinstance(value, dict) else value))


def _object(place: str, value: Any) -> Row:
    if not isinstance(value, dict):
        return Row(place, {}, "it is not an object with named fields")
    return Row(place, {}, f"it nests deeper than {MAX_NESTING} levels") if _too_deep(value) else Row(place, value)


def _objects(values: Iterable[Any], unit: str) -> Iterator[Row]:
    return (_object(f"{unit} {number}", value) for number, value in enumerate(values, 1))


def _parse(text: str) -> Any:
    try:
        return json.loads(text, parse_int=str, parse_float=str, parse_constant=lambda _: None)  # 1.10 stays 1.10
    except RecursionError:
        raise RectifyError(f"The JSON nests deeper than {MAX_NESTING} levels.") from None


def _json(text: str, is_header: IsHeader) -> Iterator[Row]:
    try:
        whole = _parse(text)
    except json.JSONDecodeError as error:
        first_line = text.lstrip().partition("\n")[0].strip()
        if error.msg != "Extra data" and (first_line.startswith("[") or first_line.endswith(("[", "{"))):
            raise RectifyError(f"Line {error.lineno} is not valid JSON: {error.msg}.") from None
        return _json_lines(text)
    if isinstance(whole, dict) and not is_header(list(whole)) and not _OF_ONE_ROW & set(map(str.lower, whole)):
        lists = [value for value in whole.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
        whole = lists[0] if len(lists) == 1 else whole  # such as {"data": [...]}
    return _objects(whole if isinstance(whole, list) else [whole], "item")


def _json_lines(text: str) -> Iterator[Row]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield _object(f"line {number}", _parse(line))
            except json.JSONDecodeError as error:
                yield Row(f"line {number}", {}, f"it is not one whole JSON object ({error.msg})")


def _lines(text: str, delimiter: str) -> Iterator[tuple[int, list[Any]]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            yield number, [unescaped(cell, delimiter == "\t") for cell in cells]
            number = reader.line_num + 1
    except csv.Error as error:
        raise RectifyError(
            f"The row at line {number} cannot be read: {error}. Put a cell that holds quotes inside quotes, "
            'and double those within it ("").'
        ) from None


def _implied_header(text: str, delimiter: str, is_header: IsHeader) -> list[str]:
    """Return a header for rows that have none and hold a question, its choices and a letter, as MMLU's do."""
    try:
        rows = [cells for _, cells in islice(_lines(text, delimiter), TITLE_ROWS) if any(cells)]
    except RectifyError:
        return []
    letters = list("ABCDEFGHIJ"[: max(len(rows[0]) - 2, 0)]) if rows else []
    fits = len(letters) > 1 and all(len(cells) == len(letters) + 2 and cells[-1].strip() in letters for cells in rows)
    return ["question", *letters, "answer"] if fits and not is_header([rows[0][0], rows[0][-1]]) else []


def _delimited(text: str, is_header: IsHeader) -> Iterator[Row]:
    """The separator is the one under which some early line is a header."""
    top = [line[:10_000] for line in text.split("\n", TITLE_ROWS)[:TITLE_ROWS]]
    for delimiter in ",;\t|":
        if header := _implied_header(text, delimiter, is_header):
            return _table(chain([(0, header)], _lines(text, delimiter)), is_header, "line")
    for line in top:
        for delimiter in ",;\t|":
            if is_header(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])):
                return _table(_lines(text, delimiter), is_header, "line")
    first = next((line for line in top if line.strip()), "")
    return _table(_lines(text, max(",;\t|", key=first.count)), is_header, "line")


def _table(lines: Iterator[tuple[int, list[Any]]], is_header: IsHeader, unit: str) -> Iterator[Row]:
    filled = ((number, cells) for number, cells in lines if any(str(cell).strip() for cell in cells))
    top = list(islice(filled, TITLE_ROWS))
    if not top:
        return
    at = next((i for i, (_, cells) in enumerate(top) if is_header([str(cell) for cell in cells])), 0)
    names = [str(cell).strip() for cell in top[at][1]]
    if len(top) == 1 and not is_header(names):  # so that a lone row is not taken for a header with no rows
        yield Row(f"{unit} {top[0][0]}", dict.fromkeys(names, ""))
    twice = {name for name in names if name and names.count(name) > 1}
    repeated = dict.fromkeys(twice, Unreadable("two columns have this name"))
    for number, cells in chain(top[at + 1 :], filled):
        if [str(cell).strip() for cell in cells] == names:
            continue  # the header again, where exports were joined
        if unit == "line" and any(cell.strip() for cell in cells[len(names) :]):
            yield Row(
                f"{unit} {number}", {}, "it has more cells than the header: quote a cell that holds the separator"
            )
        else:
            named = {name: cell for name, cell in zip(names, chain(cells, [""] * len(names)), strict=False) if name}
            yield Row(f"{unit} {number}", named | repeated)


def _workbook(path: Path, is_header: IsHeader, wanted: str | None) -> Iterator[Row]:
    import openpyxl  # slow to import

    from .workbooks import sheet_lines, unmerged_lines

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(item.file_size for item in archive.infolist()) > MAX_FILE_BYTES:
                raise RectifyError(f"The workbook unpacks to more than {MAX_FILE_BYTES >> 20} MiB. Split it.")
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError):
        raise RectifyError("This is not an xlsx workbook, or it has a password. Save it again as xlsx.") from None

    def has_header(sheet: Any) -> bool:
        return any(is_header([str(cell) for cell in cells]) for _, cells in islice(sheet_lines(sheet), TITLE_ROWS))

    try:
        sheets = [sheet for sheet in book.worksheets if (sheet.title == wanted if wanted else has_header(sheet))]
        if len(sheets) > 1 or (wanted and not sheets):
            raise RectifyError(f"Choose a sheet with --sheet. The workbook has: {', '.join(book.sheetnames)}.")
        yield from _table(unmerged_lines((sheets or book.worksheets)[0], is_header), is_header, "row")
    finally:
        book.close()


def _parquet(path: Path) -> Iterator[Row]:
    import pyarrow.parquet  # slow to import

    try:
        file = pyarrow.parquet.ParquetFile(path)
    except pyarrow.ArrowException as error:
        raise RectifyError(f"This is not a Parquet file: {error}") from None
    if sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)) > MAX_FILE_BYTES:
        raise RectifyError(f"The file unpacks to more than {MAX_FILE_BYTES >> 20} MiB. Split it.")
    return _objects((row for batch in file.iter_batches(1024) for row in batch.to_pylist()), "row")


def _saved_dataset(path: Path, split: str) -> Iterator[Row]:
    from datasets import DatasetDict, load_from_disk  # slow to import

    try:
        saved = load_from_disk(str(path.resolve()))
    except FileNotFoundError:
        raise RectifyError("This folder is not a whole data set from `save_to_disk`. Name a file in it.") from None
    except (ValueError, KeyError, IndexError) as error:
        raise RectifyError(f"This saved data set is damaged or empty: {error}") from None
    if isinstance(saved, DatasetDict):
        if split not in saved and len(saved) != 1:
            raise RectifyError(f"It has no split {split!r}. Name one of its folders: {', '.join(map(str, saved))}.")
        saved = saved[split if split in saved else next(iter(saved))]
    return _objects(saved.with_format(None), "row")


def _hub(source: str, split: str) -> Iterator[Row]:
    from datasets import load_dataset  # slow to import

    name, *rest = source.split(":")
    if len(rest) == 2 or (rest and rest[0] in ("train", "validation", "dev", "test")):
        split = rest.pop()
    try:
        dataset = load_dataset(name, *rest, split=split)
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise RectifyError(f"This is neither a file nor a Hub data set that can be loaded. ({reason})") from None
    return _objects(dataset, "row")
