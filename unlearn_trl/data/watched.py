"""Files of corrections that are read again whenever they are saved."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path

from ..errors import RectifyError
from ..settings import ReadSettings
from .loading import log_lines, read_questions
from .overlay import Corrections
from .records import Question

logger = logging.getLogger(__name__)

SETTLE_SECONDS = 0.25  # for which a file must stand still before it is read
TEXT_SUFFIXES = (".csv", ".tsv")  # the formats that still parse when they are cut short


class WatchedRows:
    """`rows` are the last good ones. A source that is no file, such as a list of dicts, is read once."""

    def __init__(self, sources: Sequence[object], settings: ReadSettings) -> None:
        self.sources, self.settings = sources, settings
        self.paths = [Path(source).expanduser() for source in sources if isinstance(source, str | Path)]
        self._stamp, self._texts = self._stamp_now(), self._texts_now()
        self.rows = self._read()

    def _stamp_now(self) -> list[tuple[int, int, int] | None]:
        def stamp(path: Path) -> tuple[int, int, int] | None:
            try:
                return (status := path.stat()).st_ino, status.st_mtime_ns, status.st_size
            except OSError:
                return None

        return list(map(stamp, self.paths))

    def _texts_now(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in self.paths if path.suffix in TEXT_SUFFIXES and path.is_file()}

    def _read(self) -> list[Question]:
        corrections = Corrections()
        for source in self.sources:
            intake = read_questions(source, self.settings)
            intake.usable(self.settings.skip_bad_rows, may_be_empty=True)
            log_lines(f"{intake.name}, over the earlier files", corrections.add(intake))
        return corrections.questions

    def refresh(self) -> bool:
        """Read the files again if they have been saved, and say whether the rows have changed."""
        if (stamp := self._stamp_now()) == self._stamp:
            return False
        time.sleep(SETTLE_SECONDS)
        if self._stamp_now() != stamp:
            return False
        try:
            self._check_whole(stamp, texts := self._texts_now())
            rows = self._read()
        except (RectifyError, OSError) as error:
            if self._stamp_now() == stamp:
                self._stamp = stamp
                logger.warning(f"The last good corrections stay in force. {error}")
            return False
        if self._stamp_now() != stamp:  # it was saved again while it was read
            return False
        changed, self.rows, self._stamp, self._texts = rows != self.rows, rows, stamp, texts
        return changed

    def _check_whole(self, stamps: list[tuple[int, int, int] | None], texts: dict[Path, bytes]) -> None:
        for path, stamp in zip(self.paths, stamps, strict=True):
            if stamp is None and path in self._texts:
                raise RectifyError(f"{path} is gone.")
            if stamp and not stamp[2]:
                raise RectifyError(f"{path} is empty. To withdraw all its rows, keep its header or mark them.")
        for path, text in texts.items():
            before, last = self._texts.get(path, b""), text.rpartition(b"\n")[2]
            lines = before.splitlines() if last and before.endswith(b"\n") else []
            if last.rstrip() not in lines and any(line.startswith(last) for line in lines):
                raise RectifyError(f"{path} stops in the middle of a row. If that is meant, end it with a line break.")
