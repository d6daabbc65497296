"""The run that `--previous` names. It is only read, and the new run copies what it needs of it."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path

from ..data.records import Json, Question, Splits
from ..errors import RectifyError
from ..settings import Options, Settings
from . import beliefs_file
from .folder import Folder
from .splits import file_digests
from .withdrawn import Withdrawn

logger = logging.getLogger(__name__)

LABEL = "previous"  # of its model among this run's variants, and that variant's method
OWN_SETTINGS = ("data", "output_dir", "previous")  # which the next run does not inherit
FILES = ("questions.jsonl", beliefs_file.NAME)


def _set_copy_aside(own: Folder) -> None:
    if (own.path / LABEL).exists():
        aside = own.place_aside(LABEL)
        aside.parent.mkdir(exist_ok=True)
        (own.path / LABEL).rename(aside)


class Previous:
    def __init__(self, path: str | Path) -> None:
        self.folder = Folder(path)
        self.record = self.folder.record()
        trained = {name: entry for name, entry in self.record.get("variants", {}).items() if "path" not in entry}
        self.variants = {name: e for name, e in trained.items() if (self.folder.path / "models" / name).is_dir()}
        if not self.variants:
            raise RectifyError(f"--previous names {path}, which holds no trained model. Name last time's run folder.")

    @classmethod
    def named(cls, path: str, own: Folder) -> "Previous":
        if Folder(path).path.resolve() == own.path.resolve():
            raise RectifyError("--previous names this run's own folder. Give the new run another --output_dir.")
        return cls(path)

    @classmethod
    def kept_for(cls, own: Folder, path: str) -> "Previous | None":
        """Return a run's copy of its previous one, or else the one at `path` for as long as that is there."""
        return next((cls(place) for place in (own.path / LABEL, Path(path)) if (place / "run.json").is_file()), None)

    def withdrawn(self, now: Splits) -> Withdrawn:
        before = self.folder.splits()
        own_rows = before["train"] + ([] if self.record["settings"].get("eval_data") else before.get("eval", []))
        return Withdrawn(own_rows, [question for split in now.values() for question in split])

    def copy_into(self, own: Folder, labels: list[str], withdrawn: Withdrawn) -> None:
        """Keep its questions and records, and the variants that `labels` are compared with, in `previous/`.

        Its cached work is copied too. Each entry's key says what it depends on, so only what still holds is used.
        After a withdrawal there is no `previous/`, since the earlier weights know the withdrawn answer.
        """
        kept = {label: self.variants[label] for label in (self.counterpart(labels), *labels) if label in self.variants}
        record, target, copy = self.record | {"variants": kept}, own.path / LABEL, Folder(own.cache / LABEL)
        if withdrawn.texts:
            _set_copy_aside(own)
        elif not target.is_dir() or Folder(target).record() != record:
            shutil.rmtree(copy.path, ignore_errors=True)
            copy.write("run.json", record)
            for name in (name for name in FILES if (self.folder.path / name).exists()):
                shutil.copyfile(self.folder.path / name, copy.path / name)
            if beliefs_file.NAME in self.folder.migrated:
                copy.write_rows(beliefs_file.NAME, self.folder.rows(beliefs_file.NAME))
            for label in kept:
                shutil.copytree(self.path(label), copy.path / "models" / label)
            _set_copy_aside(own)
            copy.path.rename(target)
        for journal in self.folder.cache.glob("*.jsonl"):
            if not (own.cache / journal.name).exists():
                own.write_text(f"{own.cache.name}/{journal.name}", withdrawn.other_lines(journal))

    def marks_with(self, settings: Settings) -> list[str]:
        """Return its sheets of marks, followed by those of the settings. Say which have gone or changed since."""
        earlier = self.record["settings"].get("marks", [])
        then, now = self.record.get("files", {}), file_digests(replace(settings, marks=earlier))
        if lost := [name for name in earlier if name not in now or now[name] != then.get(name, now[name])]:
            logger.warning(f"{', '.join(lost)} changed or went since the previous run. Only today's marks there count.")
        return [name for name in earlier if name in now and name not in settings.marks] + settings.marks

    def settings(self) -> Options:
        return {name: value for name, value in self.record["settings"].items() if name not in OWN_SETTINGS}

    def trained_questions(self) -> list[Question]:
        return self.folder.splits()["train"]

    def path(self, label: str) -> str:
        return str(self.folder.path.resolve() / "models" / label)

    def counterpart(self, labels: list[str]) -> str:
        """Return the variant to compare with: the first of the same name as one of `labels`, or else its first."""
        return next(label for label in (*labels, *self.variants) if label in self.variants)

    def beliefs(self) -> dict[str, Json]:
        """Return its rows of beliefs, with the user's edits, by the key of their search."""
        offered, rows = self.record.get("beliefs", {}), beliefs_file.read_beliefs(self.folder)
        return {offered[name]["key"]: row for name, row in rows.items() if name in offered}
