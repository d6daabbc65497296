"""Opens the run folders of earlier releases. Their cached work is done again, and everything else is kept.

Format 1 stored digests that are computed differently today, so they are computed again from what the folder holds.
"""

from datetime import UTC, datetime
from pathlib import Path

from ..data.records import Json, digest
from ..settings import RECIPES, FitSettings, Options, Settings, UnlearningSettings, only, option_names
from . import beliefs_file, drafts, provenance
from .folder import FORMAT_VERSION, Folder
from .splits import file_digests


def migrate(folder: Folder, record: Json) -> dict[str, Json | list[Json]]:
    """Return the files that format 2 has in place of format 1's, by name. Nothing is written here."""
    record = record | {"format_version": FORMAT_VERSION}
    stored, record["settings"] = record["settings"], _settings(record["settings"])
    files: dict[str, Json | list[Json]] = {"run.json": record}
    if "fingerprints" not in record:  # it stopped before the first answers
        return files
    splits, fingerprints, settings = folder.splits(), record["fingerprints"], record["settings"]
    beliefs, model = beliefs_file.read_beliefs(folder), fingerprints["model"]
    taught = splits | {"train": drafts.applied(folder, splits)} if settings["writer"] else splits
    old_basis, fingerprints["basis"] = fingerprints["basis"], provenance.basis(model, settings, taught)
    fingerprints["data"] = {name: provenance.questions_key(taught.get(name, [])) for name in fingerprints["data"]}
    for label, entry in record["variants"].items():
        entry.setdefault("model", model)
        if "path" not in entry:
            questions = splits["train"] + splits.get("retain", [])
            entry["trained_on"] = _trained_on(
                folder, label, entry, stored, provenance.trained_on(questions, beliefs, True)
            )
        if entry["basis"] == old_basis:
            entry["basis"] = fingerprints["basis"]
    if (folder.path / beliefs_file.NAME).exists():  # every row, and every row that was struck, stays in force
        keys = provenance.search_keys(model, settings, splits["train"])
        record["beliefs"] = {
            name: {"key": key} | only(beliefs.get(name, {}), ["prediction"]) for name, key in keys.items()
        }
    if "files" not in record:  # the first release kept no digests, so a file that is newer counts as changed
        read_at, digests = (folder.path / "questions.jsonl").stat().st_mtime, file_digests(Settings(**settings))
        record["files"] = {name: "" if Path(name).stat().st_mtime > read_at else own for name, own in digests.items()}
    if (results := folder.path / "results.json").exists():
        record.setdefault("evaluated", datetime.fromtimestamp(results.stat().st_mtime, UTC).isoformat())
    if results.exists() and not (folder.path / "probe_replies.jsonl").exists():
        files["probe_replies.jsonl"] = _general_replies(folder.read("results.json")["variants"])
    return files


def _settings(stored: Options) -> Options:
    """Return today's options. A recipe that is gone gives way to the default's way of training."""
    options = only(stored, option_names(Settings))
    if options.get("lora_rank") == 0:
        options |= {"update": "full", "lora_rank": FitSettings.lora_rank}
    if options.get("suppress_loss") in ("simnpo", "unlikelihood"):
        del options["suppress_loss"]
    if options.get("recipe") not in RECIPES:
        training = {"recipe", *option_names(UnlearningSettings, FitSettings)} - {"update"}
        options = {name: value for name, value in options.items() if name not in training}
    return vars(Settings()) | RECIPES[options.get("recipe", "default")] | options


def _trained_on(folder: Folder, label: str, entry: Json, stored: Options, current: Json) -> Json:
    """Return what a variant was trained on. `current` has the folder's questions and beliefs as they are now."""
    if (folder.path / (name := f"trained/{entry['key']}.json")).exists():
        found: Json = folder.read(name)
        return found | {"beliefs": found["beliefs"] or {}}
    if entry["method"] != "belief" or (folder.path / f"beliefs/{label}.jsonl").exists():
        return current | {"beliefs": {}, "reviewed": False}
    # The first release recorded only a digest, which tells whether the beliefs have been edited since.
    texts = provenance.belief_texts(current["beliefs"])
    key = digest(entry["basis"], entry["method"], entry["settings"], texts, stored["belief_template"])
    return current if key == entry["key"] else current | {"beliefs": {}}


def _general_replies(variants: Json) -> list[Json]:
    """Return the few replies that the first release kept in place of probes, as rows of `probe_replies.jsonl`."""
    before = variants["vanilla"].get("replies", {})
    return [
        {"variant": label, "kind": "general", "near": None, "question": text, "before": before[text], "after": reply}
        | {"harms": [], "mended": False}
        for label, variant in variants.items()
        for text, reply in variant.get("replies", {}).items()
        if label != "vanilla"
    ]
