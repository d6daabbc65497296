"""The files of a run folder. They appear whole or not at all, so a crash leaves nothing half true."""

import json
import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

from ..data.records import Json, Question, Splits, from_row
from ..errors import RectifyError

FORMAT_VERSION = 3
EARLIER = "earlier"  # where what was replaced is set aside
PROBED = "probe_replies.jsonl"
CAUSES = "causes.jsonl"  # only in folders of format 1 and 2
FORMS = "forms.jsonl"
TESTED, JUNIT = "test_replies.jsonl", "tests.xml"
DERIVED = ("results.json", "report.html", "predictions.jsonl", PROBED, FORMS, TESTED, JUNIT)


def json_line(row: object) -> str:
    return json.dumps(row, ensure_ascii=False) + "\n"


class Files:
    def __init__(self, path: str | Path | None) -> None:
        if not path:
            raise RectifyError("Name the run folder with --output_dir.")
        self.path = Path(path).expanduser()
        self.cache = self.path / "cache"
        self.migrated: dict[str, Any] = {}  # an older folder's files in today's format, until it is locked for writing

    def read(self, name: str) -> Any:
        return self.migrated[name] if name in self.migrated else json.loads((self.path / name).read_bytes())

    def rows(self, name: str) -> list[Json]:
        """Return a file's rows, or none if it is not there."""
        if name in self.migrated or not (self.path / name).exists():
            return list(self.migrated.get(name, []))
        with (self.path / name).open("rb") as file:
            return [json.loads(line) for line in file]

    def splits(self) -> Splits:
        found: Splits = {"train": []}
        for row in self.rows("questions.jsonl"):
            found.setdefault(row["split"], []).append(from_row(Question, row))
        return found

    def write_text(self, name: str, pieces: Iterable[str]) -> None:
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        new = path.with_name(f".{path.name}.new")
        with new.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        new.replace(path)

    def write(self, name: str, value: object) -> None:
        self.write_text(name, [json.dumps(value, indent=2, ensure_ascii=False), "\n"])

    def write_rows(self, name: str, rows: Iterable[object]) -> None:
        self.write_text(name, map(json_line, rows))

    def place_aside(self, name: str, suffix: str = "") -> Path:
        """Return a free path for something that is about to be replaced."""
        paths = (self.path.resolve() / EARLIER / f"{name}-{number}{suffix}" for number in count(1))
        return next(path for path in paths if not os.path.lexists(path))

    def forget_results(self) -> None:
        for name in DERIVED:
            (self.path / name).unlink(missing_ok=True)
