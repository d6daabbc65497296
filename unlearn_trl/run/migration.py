"""Opens the run folders of earlier releases. Their cached work may be done again, and everything else is kept.

They stored digests that are computed differently today, so those are computed again from what the folder holds.
"""

import json
from datetime import UTC, datetime
from pathlib import Path

from ..beliefs.case import texts_of
from ..beliefs.record import KEYS, OTHER_SUBJECT
from ..data.records import Json, Question, digest
from ..data.tables import read_text
from ..errors import RectifyError
from ..settings import RECIPES, FitSettings, Options, Settings, UnlearningSettings, only, option_names
from . import beliefs_file, provenance
from .files import FORMAT_VERSION, PROBED, Files
from .splits import file_digests


def migrate(folder: Files, record: Json) -> dict[str, Json | list[Json]]:
    """Return the files that today's format has in place of an earlier one's, by name. Nothing is written here."""
    is_first, stored = record["format_version"] == 1, record["settings"]
    record = record | {"format_version": FORMAT_VERSION, "settings": _settings(stored)}
    files: dict[str, Json | list[Json]] = {"run.json": record}
    if "fingerprints" not in record:  # it stopped before the first answers
        return files
    splits, fingerprints, settings = folder.splits(), record["fingerprints"], record["settings"]
    beliefs, model = beliefs_file.read_beliefs(folder), fingerprints["model"]
    if is_first:
        files |= _from_format_1(folder, record, stored, beliefs)
    if drafted := _taking_in_drafts(folder, splits["train"], beliefs):
        files[beliefs_file.NAME] = list((beliefs | drafted).values())
    old_basis, fingerprints["basis"] = fingerprints["basis"], provenance.basis(model, settings, splits)
    fingerprints["data"] = {name: provenance.questions_key(splits.get(name, [])) for name in fingerprints["data"]}
    for entry in record["variants"].values():
        entry["basis"] = fingerprints["basis"] if entry["basis"] == old_basis else entry["basis"]
        if entry.get("trained_on", {}).get("reviewed") and drafted:
            entry["trained_on"]["beliefs"] |= {name: only(row, KEYS) for name, row in drafted.items()}
    keys, offered = provenance.search_keys(model, settings, splits["train"], {}), record.get("beliefs", {})
    # Every row stays in force, and so does every row that was struck.
    in_force = [name for name in keys if name in offered or (is_first and (folder.path / beliefs_file.NAME).exists())]
    rows = beliefs | drafted
    record["beliefs"] = offered | {
        name: {"key": keys[name]} | only(offered.get(name) or rows.get(name, {}), ["prediction"])
        for name in [*in_force, *drafted]
    }
    return files


def _from_format_1(folder: Files, record: Json, stored: Options, beliefs: dict[str, Json]) -> dict[str, list[Json]]:
    """Add to the record what format 1 lacked, and return the files that it lacked."""
    splits = folder.splits()
    for label, entry in record["variants"].items():
        entry.setdefault("model", record["fingerprints"]["model"])
        if "path" not in entry:
            current = provenance.trained_on(splits["train"] + splits.get("retain", []), beliefs, True)
            entry["trained_on"] = _trained_on(folder, label, entry, stored, current)
    if "files" not in record:  # the first release kept no digests, so a file that is newer counts as changed
        read_at = (folder.path / "questions.jsonl").stat().st_mtime
        digests = file_digests(Settings(**record["settings"]))
        record["files"] = {name: "" if Path(name).stat().st_mtime > read_at else own for name, own in digests.items()}
    if not (results := folder.path / "results.json").exists():
        return {}
    record.setdefault("evaluated", datetime.fromtimestamp(results.stat().st_mtime, UTC).isoformat())
    if (folder.path / PROBED).exists():
        return {}
    return {PROBED: _general_replies(folder.read("results.json")["variants"])}


def _taking_in_drafts(folder: Files, questions: list[Question], beliefs: dict[str, Json]) -> dict[str, Json]:
    """Return the rows of `beliefs.jsonl` that gain a reply, rewordings or contrasts from `drafts.jsonl`."""
    if not (path := folder.path / "drafts.jsonl").exists():
        return {}
    try:
        rows = [json.loads(line) for line in read_text(path).split("\n") if line.strip()]
        drafts, found = {(str(row["question"]), str(row["answer"])): row for row in rows}, {}
        for question in questions:
            if draft := drafts.get((question.question, question.answer)):
                row: Json = only(vars(question), ["id", "question", "answer"]) | {"spurious": [], "true": []}
                row |= beliefs.get(question.id, {})
                reply = [{"text": draft["target_reply"], "source": "drafts"}] if draft.get("target_reply") else []
                found[question.id] = row | {
                    "true": reply + row["true"],
                    "lessons": [{"form": "rewording", "turns": [text]} for text in draft.get("rewordings") or []],
                    "anchors": [{"form": OTHER_SUBJECT, "turns": [text]} for text in draft.get("contrasts") or []],
                }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise RectifyError(f"{path} cannot be read ({error}). Each line must be one JSON object.") from None
    return found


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


def _trained_on(folder: Files, label: str, entry: Json, stored: Options, current: Json) -> Json:
    """Return what a variant was trained on. `current` has the folder's questions and beliefs as they are now."""
    if (folder.path / (name := f"trained/{entry['key']}.json")).exists():
        found: Json = folder.read(name)
        return found | {"beliefs": found["beliefs"] or {}}
    if entry["method"] != "belief" or (folder.path / f"beliefs/{label}.jsonl").exists():
        return current | {"beliefs": {}, "reviewed": False}
    # The first release recorded only a digest, which tells whether the beliefs have been edited since.
    texts = {name: texts_of(row) for name, row in current["beliefs"].items()}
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
