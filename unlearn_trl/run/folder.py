"""Opens a run folder: it refuses one that is not ours, migrates an older one, and locks it for writing."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from ..data.records import Json
from ..errors import RectifyError
from .files import FORMAT_VERSION, Files
from .migration import migrate


class Folder(Files):
    kind = "run"  # what it holds, and the name of its record
    version = FORMAT_VERSION

    def record(self) -> Json:
        """Return `run.json`, or nothing if the folder is new. A folder that is not ours is refused."""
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
        if version not in range(1, self.version + 1):
            raise RectifyError(f"{self.path} has format {version}, from a newer belief-rectify. Upgrade to open it.")
        if version < self.version:
            self.migrated = migrate(self, record)
        return dict(self.migrated.get("run.json", record))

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
            migrated, self.migrated = self.migrated, {}
            for name, content in sorted(migrated.items(), key=lambda item: item[0] == "run.json"):  # that one last
                (self.write_rows if isinstance(content, list) else self.write)(name, content)
            yield
