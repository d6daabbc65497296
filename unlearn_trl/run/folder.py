"""The run folder. Whole files appear at once, and journals grow by a line, so a crash leaves nothing half true."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..errors import RectifyError

FORMAT_VERSION = 1
DERIVED = ("results.json", "report.html", "predictions.jsonl")


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def json_line(row: Any) -> str:
    return json.dumps(row, ensure_ascii=False) + "\n"


class Folder:
    kind = "run"  # what it holds, and the name of its record

    def __init__(self, path: str | Path | None) -> None:
        if not path:
            raise RectifyError("Name the run folder with --output_dir.")
        self.path = Path(path).expanduser()

    def record(self) -> dict[str, Any]:
        """`run.json`, or nothing if the folder is new. A folder that is not ours is refused."""
        if self.path.exists() and not self.path.is_dir():
            raise RectifyError(f"{self.path} is a file. Name a new or empty folder.")
        try:
            record = self.read(f"{self.kind}.json")
            version = record["format_version"]
        except (OSError, ValueError, KeyError, TypeError):
            if any(path.name not in (".lock", f".{self.kind}.json.new", ".DS_Store") for path in self.path.glob("*")):
                raise RectifyError(
                    f"{self.path} holds files that are not a {self.kind}. Name a new or empty folder."
                ) from None
            return {}
        if version != FORMAT_VERSION:
            raise RectifyError(f"{self.path} has format {version}, from a newer belief-rectify. Upgrade to open it.")
        return dict(record)

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.record()
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / ".lock", timeout=0).acquire()
        except Timeout:
            raise RectifyError(
                f"Another {self.kind} is using {self.path}. Wait for it, or name another folder."
            ) from None
        with held:
            yield

    def read(self, name: str) -> Any:
        return json.loads((self.path / name).read_bytes())

    def rows(self, name: str) -> list[dict[str, Any]]:
        with (self.path / name).open("rb") as file:
            return [json.loads(line) for line in file]

    def write_text(self, name: str, pieces: Iterable[str]) -> None:
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        new = path.with_name(f".{path.name}.new")
        with new.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        new.replace(path)

    def write(self, name: str, value: Any) -> None:
        self.write_text(name, [json.dumps(value, indent=2, ensure_ascii=False), "\n"])

    def write_rows(self, name: str, rows: Iterable[Any]) -> None:
        self.write_text(name, map(json_line, rows))

    @contextmanager
    def new_model(self, label: str) -> Iterator[Path]:
        """A folder to save into, which becomes `models/<label>` only once it is whole."""
        new, final = self.path / "cache" / "saving", self.path / "models" / label
        shutil.rmtree(new, ignore_errors=True)
        new.mkdir(parents=True)
        yield new
        shutil.rmtree(final, ignore_errors=True)
        final.parent.mkdir(exist_ok=True)
        new.rename(final)

    def forget_results(self) -> None:
        for name in DERIVED:
            (self.path / name).unlink(missing_ok=True)


class Journal:
    """Finished pieces of one stage's work, by key. Its name holds all the settings that the work depends on."""

    def __init__(self, folder: Folder, name: str, rank: int) -> None:
        self.folder, self.name = folder.path / "cache", name
        self.own = self.folder / f"{name}.{rank}.jsonl"

    def read(self) -> dict[str, Any]:
        paths = sorted(self.folder.glob(f"{self.name}.*.jsonl"))
        return dict(json.loads(line) for path in paths for line in path.read_bytes().split(b"\n")[:-1])

    def extend(self, entries: Iterable[tuple[str, Any]]) -> None:
        self.folder.mkdir(exist_ok=True)
        with self.own.open("ab") as file:
            file.truncate(self.own.read_bytes().rfind(b"\n") + 1)  # a line that a crash cut short
            for entry in entries:
                file.write(json_line(entry).encode())
                file.flush()
