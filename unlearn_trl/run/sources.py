"""The user's files of questions: whether they have changed, and that the run never writes over one."""

import hashlib
import shutil
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..read_settings import ReadSettings
from ..settings import Settings
from ..terminal import is_main, say
from .folder import DERIVED, Folder
from .splits import SOURCES, Splits, read_splits

# Giving one of these to a later stage has it read the sources again.
DATA = {*SOURCES, "eval_share", "more_eval_data", "max_questions", "max_eval_questions"}
DATA |= {setting.name for setting in fields(ReadSettings)}


def _files(settings: Settings) -> list[Path]:
    names = [*(settings.data if isinstance(settings.data, list) else [settings.data]), settings.eval_data]
    names += [settings.retain_data, *(item.partition("=")[2] for item in settings.more_eval_data)]
    paths = [Path(name) for name in names if name]
    saved = [part for path in paths if path.is_dir() for part in sorted(path.rglob("*.arrow"))]  # by `save_to_disk`
    return [path for path in paths if path.is_file()] + saved


def file_digests(settings: Settings) -> dict[str, str]:
    digests = {}
    for path in _files(settings):
        with path.open("rb") as file:
            digests[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return digests


def _changed(folder: Folder, record: dict[str, Any], settings: Settings) -> list[str]:
    if "files" in record:
        return [name for name, digest in file_digests(settings).items() if record["files"].get(name, digest) != digest]
    read_at = (folder.path / "questions.jsonl").stat().st_mtime  # the first release kept no digests
    return [str(path) for path in _files(settings) if path.stat().st_mtime > read_at]


def splits_for(
    folder: Folder, record: dict[str, Any], settings: Settings, given: dict[str, Any], objects: dict[str, Any]
) -> Splits:
    """Return the folder's questions, unless a source or the way to read it has changed."""
    if "fingerprints" not in record:
        return read_splits(settings, objects)
    stored: Splits = {name: [] for name in record["fingerprints"]["data"]} | folder.splits()
    if changed := _changed(folder, record, settings):
        say(f"{', '.join(changed)} changed since the last stage, so the questions are read again.")
    elif not DATA & set(given):
        return stored
    # Questions that were passed from Python are nowhere but in the folder.
    unnamed = {split: name for split, name in (("train", "data"), ("retain", "retain_data")) if stored.get(split)}
    return read_splits(settings, objects, {s: stored[s] for s, name in unnamed.items() if not getattr(settings, name)})


def protect(folder: Folder, settings: Settings) -> None:
    """Copy aside a source that is one of the files that a run writes, and name the copy in the settings."""
    for path in dict.fromkeys(_files(settings)):
        if path.parent == folder.path.resolve() and path.name in (
            "questions.jsonl",
            "beliefs.jsonl",
            "drafts.jsonl",
            *DERIVED,
        ):
            aside = folder.place_aside(path.stem, path.suffix)
            if is_main():
                aside.parent.mkdir(exist_ok=True)
                shutil.copy2(path, aside)
            vars(settings).update({name: str(aside) for name in SOURCES if getattr(settings, name) == str(path)})
            if isinstance(settings.data, list):
                settings.data = [str(aside) if name == str(path) else name for name in settings.data]
            settings.more_eval_data = [item.replace(f"={path}", f"={aside}") for item in settings.more_eval_data]
            say(f"The run writes its own {path.name}, so yours is set aside as {aside}.")
