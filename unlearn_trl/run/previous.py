"""The run that `--previous` names. It is only read."""

import shutil
from pathlib import Path
from typing import Any

from ..errors import RectifyError
from ..questions.loading import sameness
from ..questions.records import Question
from . import drafts, review
from .folder import Folder

LABEL = "previous"  # of its model among this run's variants, and that variant's method
OWN_SETTINGS = ("data", "output_dir", "previous")  # which the next run does not inherit


class Previous:
    def __init__(self, path: str, output_dir: Any) -> None:
        self.folder = Folder(path)
        if self.folder.path.resolve() == Path(output_dir).expanduser().resolve():
            raise RectifyError("--previous names this run's own folder. Give the new run another --output_dir.")
        self.record = self.folder.record()
        trained = {name: entry for name, entry in self.record.get("variants", {}).items() if "path" not in entry}
        self.variants = {name: e for name, e in trained.items() if (self.folder.path / "models" / name).is_dir()}
        if not self.variants:
            raise RectifyError(f"--previous names {path}, which holds no trained model. Name last time's run folder.")

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in self.record["settings"].items() if name not in OWN_SETTINGS}

    def trained_questions(self) -> list[Question]:
        """Return its training questions, with their drafts."""
        splits = self.folder.splits()
        return drafts.applied(self.folder, splits) if self.record["settings"].get("writer") else splits["train"]

    def path(self, label: str) -> str:
        return str(self.folder.path.resolve() / "models" / label)

    def counterpart(self, labels: list[str]) -> str:
        """Return the variant to compare with: the first of the same name as one of `labels`, or else its first."""
        return next(label for label in (*labels, *self.variants) if label in self.variants)

    def withdrawn(self, questions: list[Question]) -> list[str]:
        asked = set(map(sameness, questions))
        return [question.question for question in self.folder.splits()["train"] if sameness(question) not in asked]

    def beliefs(self) -> dict[str, dict[str, Any]]:
        """Return its rows of beliefs, with the user's edits, by the key of their search."""
        return {row["search"]: row for row in review.read_beliefs(self.folder).values() if "search" in row}

    def lend_finished_work(self, folder: Folder) -> None:
        """Copy its journals. Their names and keys say what the work depends on, so only what still holds is used."""
        folder.cache.mkdir(exist_ok=True)
        for journal in self.folder.cache.glob("*.jsonl"):
            if not (folder.cache / journal.name).exists():
                shutil.copyfile(journal, folder.cache / journal.name)
