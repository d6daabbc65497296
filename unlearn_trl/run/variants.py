"""The trained models of a run folder. One that is replaced is set aside, and none is ever deleted or forgotten."""

import json
import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from ..data.records import Json
from ..evaluation.outcome import Outcome
from ..evaluation.verdict import variant_decision
from ..models import hub
from ..models.cache import processes
from ..models.card import model_card, notes_card
from ..models.loading import holds_multimodal, kind_of
from ..models.saving import keep_original_files
from ..scope import NOTES, RECORD, storage
from ..scope.scope import Scope
from ..settings import Settings
from ..terminal import is_main
from .folder import Folder

logger = logging.getLogger(__name__)


class Variants:
    """Every process calls these methods, and the main one does the writing."""

    def __init__(self, folder: Folder, record: Json, settings: Settings) -> None:
        self.folder, self.record, self.settings = folder, record, settings
        self.entries: dict[str, Json] = record["variants"]
        self.models = folder.path.resolve() / "models"
        self.staging = folder.cache / "saving"  # where a new model lies until it is whole

    def save_record(self) -> None:
        processes().wait_for_everyone()
        if is_main():
            self.folder.write("run.json", self.record)
        processes().wait_for_everyone()

    def path(self, label: str) -> str:
        return self.entries[label].get("path") or str(self.models / label)

    def holds(self, label: str, key: str) -> bool:
        return self.entries.get(label, {}).get("key") == key and (self.models / label).is_dir()

    def trained_as(self, key: str) -> str | None:
        """Return a variant that came from the same training. A merged model has its adapter's key, but no log."""
        return next((name for name, entry in self.entries.items() if self.holds(name, key) and entry.get("log")), None)

    def current(self, basis: str) -> list[str]:
        """Return the folder's own variants that were trained on the questions and the prompt of this `basis`."""
        own = (label for label, entry in self.entries.items() if "path" not in entry and entry["basis"] == basis)
        return [label for label in own if (self.models / label).is_dir()]

    def lessons_of(self, label: str) -> dict[str, Json]:
        """Return the records whose lessons a variant was taught."""
        entry = self.entries[label]
        return entry["trained_on"]["beliefs"] if entry.get("lessons") else {}

    def add(self, label: str, entry: Json, save: Callable[[Path], object]) -> None:
        """Store a model as `models/<label>`. What had that name stays until the new one is saved whole."""
        new = self.staging
        if is_main():
            shutil.rmtree(new, ignore_errors=True)
            new.mkdir(parents=True)
            save(new)
            self._make_presentable(new)
        self.set_aside(label)
        if is_main():
            self.models.mkdir(exist_ok=True)
            new.rename(self.models / label)
        if candidate := self.entries.get(label):
            self.entries[self._free_label(label, candidate["path"], taken=True)] = candidate
        self.entries[label] = entry
        self.save_record()
        if is_main():
            self.write_card(label)

    def add_scope(self, label: str, scope: Scope) -> None:
        """Store the scope. The card keeps its verdict only if that was given on this very scope."""
        record = self.models / label / RECORD
        before = record.read_bytes() if record.exists() else None
        if before and storage.is_narrow(before):  # the adapter is an earlier release's, and has not been trained again
            scope = scope.narrowed()
        scope.save_pretrained(record.parent)
        if record.read_bytes() != before:
            self.write_card(label)

    def _make_presentable(self, folder: Path) -> None:
        """Tie the variant to its original, and let the weights be read by whoever may read the folder."""
        configs = [folder / name for name in ("adapter_config.json", NOTES) if (folder / name).exists()]
        if configs and hub.is_commit(commit := self.record.get("fingerprints", {}).get("model", "")):
            Folder(folder).write(configs[0].name, json.loads(configs[0].read_bytes()) | {"revision": commit})
        elif not configs and self.settings.model:
            keep_original_files(self.settings.model, folder)
        (folder / "README.md").touch()
        for path in folder.glob("*.safetensors"):
            shutil.copymode(folder / "README.md", path)

    def write_card(self, label: str, outcome: Outcome | None = None) -> None:
        """Replace the libraries' blank card, or our earlier one."""
        folder, base = self.models / label, hub.public_name(self.settings.model)
        if (folder / NOTES).exists():
            card = notes_card(label, variant_decision(outcome, label) if outcome else None)
            (folder / "README.md").write_text(card, encoding="utf-8")
            return
        card = model_card(
            f"models/{label}", base, kind_of(folder), self.entries[label]["method"],
            "The figures are in the run's `report.html`.", self.settings.system_prompt, holds_multimodal(folder),
            (folder / RECORD).exists(), variant_decision(outcome, label) if outcome else None,
        )  # fmt: skip
        (folder / "README.md").write_text(card, encoding="utf-8")

    def add_candidate(self, name: str, path: str, entry: Json) -> str:
        self.entries[label := self._free_label(name, path)] = entry | {"path": path}
        return label

    def _free_label(self, label: str, path: str, taken: bool = False) -> str:
        while taken or label == "vanilla" or (label in self.entries and self.entries[label].get("path") != path):
            label, taken = f"{label}-candidate", False
        return label

    def set_aside(self, label: str) -> None:
        """Move a variant and its merged copy to `earlier/`, if they are there."""
        if is_main():
            self.folder.forget_results()
        merged = f"{label}-merged"
        if not self.entries.get(merged, {}).get("log"):  # or else the user gave a variant that name
            self._move_aside(merged)
        self._move_aside(label)

    def _move_aside(self, label: str) -> None:
        old = self.models / label
        entry = {} if "path" in self.entries.get(label, {}) else self.entries.pop(label, {})
        if not os.path.lexists(old):
            return
        aside = self.folder.place_aside(label)
        self.record.setdefault("earlier", {})[aside.name] = entry
        self._follow(str(old), str(aside))
        self.save_record()
        if is_main():
            aside.parent.mkdir(exist_ok=True)
            old.rename(aside)
            for config in (self.staging / "adapter_config.json", *self.models.glob("*/adapter_config.json")):
                _follow_base_model(config, str(old), str(aside))
        logger.warning(f"The earlier {label} is set aside as {aside}.")
        processes().wait_for_everyone()

    def _follow(self, old: str, new: str) -> None:
        """Keep a starting point or a candidate that lay in a replaced folder pointing at the same weights."""

        def followed(path: str) -> str:
            return str(Path(new, Path(path).relative_to(old))) if Path(path).is_relative_to(old) else path

        for settings in (vars(self.settings), self.record["settings"]):
            settings.update({name: followed(settings[name]) for name in ("model", "adapter") if settings[name]})
            settings["candidate"] = [followed(path) for path in settings["candidate"]]
        for entry in self.entries.values():
            if "path" in entry:
                entry["path"] = followed(entry["path"])

    def unrecorded(self) -> list[Path]:
        return [path for path in sorted(self.models.glob("*")) if path.is_dir() and path.name not in self.entries]


def _follow_base_model(path: Path, old: str, new: str) -> None:
    if path.exists() and (config := json.loads(path.read_bytes())).get("base_model_name_or_path") == old:
        Folder(path.parent).write(path.name, config | {"base_model_name_or_path": new})
