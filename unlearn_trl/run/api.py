"""A whole run or one stage of it, for the command and for Python."""

from collections import defaultdict
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ..errors import RectifyError
from ..questions.records import Question, from_row
from ..settings import ReadSettings, Settings, resolve
from ..terminal import is_main
from .folder import Folder
from .report import write_report
from .splits import SOURCES, Splits, read_splits
from .verdict import Outcome

# Giving one of these to a later stage has it read the sources again.
DATA = {
    *SOURCES,
    "eval_share",
    "more_eval_data",
    "max_questions",
    "max_eval_questions",
    *(f.name for f in fields(ReadSettings)),
}
# These belong to one command, and a later stage does not inherit them.
MOMENTARY = ("candidate", "min_fixed", "min_kept")


@dataclass
class RunResult:
    """`results` is `results.json`. `passed` is false if a gate was set and no variant of this call met it."""

    path: Path
    results: dict[str, Any]
    verdict: str
    passed: bool


def _anchored(name: Any) -> Any:
    """A local path made absolute, so that later stages find it from any folder."""
    if isinstance(name, list):
        return [_anchored(item) for item in name]
    path = Path(name).expanduser() if isinstance(name, str | Path) and name else None
    return str(path.resolve()) if path and path.exists() else name


def settled(given: dict[str, Any], record: dict[str, Any]) -> Settings:
    stored = {name: value for name, value in record.get("settings", {}).items() if name not in MOMENTARY}
    if "method" in given:
        stored.pop("label", None)
    settings = resolve(given, stored)
    for name in ("model", "adapter", "candidate", "facts", *SOURCES):
        setattr(settings, name, _anchored(getattr(settings, name)))
    named = [item.partition("=") for item in settings.more_eval_data]
    settings.more_eval_data = [name + sign + _anchored(source) for name, sign, source in named]
    return settings


def _stored_splits(folder: Folder, record: dict[str, Any]) -> Splits:
    splits: Splits = defaultdict(list, {name: [] for name in record["fingerprints"]["data"]})
    for row in folder.rows("questions.jsonl"):
        splits[row["split"]].append(from_row(Question, row))
    return dict(splits)


def read_outcome(folder: Folder, settings: Settings | None = None) -> Outcome:
    record = folder.record()
    if not (folder.path / "results.json").exists():
        raise RectifyError(
            f"{folder.path} has no results yet. Run `rectify run`, or `rectify eval` after `rectify train`."
        )
    gates = (settings.min_fixed, settings.min_kept) if settings else ()
    return Outcome(record, folder.read("results.json")["variants"], *gates)


def gate_failures(outcome: Outcome, settings: Settings, stage: str) -> list[str]:
    """Nothing, if one of the variants that the command was about meets the gates."""
    variants, labels = outcome.record["variants"], outcome.shippable()
    if stage == "run" or settings.candidate:
        own = list(settings.labels) if stage == "run" else []
        own = [f"{v}-merged" if settings.merge and f"{v}-merged" in variants else v for v in own]
        labels = [v for v in labels if v in own or variants[v].get("path") in settings.candidate]
    failures = [[f"{label} {reason}" for reason in outcome.gate_failures(label)] for label in labels]
    if not labels and (settings.min_fixed or settings.min_kept):
        return ["there is no corrected model to judge"]
    return [reason for reasons in failures for reason in reasons] if all(failures) else []


def perform(stage: str, given: dict[str, Any], objects: dict[str, Any] | None = None) -> tuple[Folder, Settings]:
    """`run` takes only what it is given. The other stages start from the settings that the folder holds."""
    folder, objects = Folder(given.get("output_dir")), objects or {}
    record = folder.record() if stage != "run" else {}
    settings = settled(given, record)
    if stage == "report":
        outcome = read_outcome(folder, settings)
        with folder.locked():
            write_report(folder, outcome)
        return folder, settings
    stored = "fingerprints" in record and not DATA & set(given)
    splits = _stored_splits(folder, record) if stored else read_splits(settings, objects)

    from .stages import Run  # loads torch, which a mistake in the data should not wait for

    run = Run(settings, splits, objects.get("model"), objects.get("tokenizer"))
    if stage in ("train", "run"):
        run.check_methods()
    with run.opened():
        if stage == "mine":
            run.mine()
        if stage in ("train", "run"):
            run.train()
        if stage in ("eval", "run"):
            run.evaluate()
            if is_main():
                write_report(folder, read_outcome(folder, settings))
    return folder, settings


def rectify(model: Any, questions: Any, *, output_dir: str | Path, tokenizer: Any = None, **settings: Any) -> RunResult:
    """The whole job, as `rectify run` does it, with that command's options as keywords.

    `model` is a name or a loaded model, which is left unchanged. `questions`, `eval_data` and `retain_data` are
    anything that `load_questions` takes.
    """
    given = {"model": model, "data": questions, "output_dir": output_dir, **settings}
    objects = {n: given.pop(n) for n in ("model", *SOURCES) if not isinstance(given.get(n), str | Path | None)}
    folder, resolved = perform("run", given, objects | {"tokenizer": tokenizer})
    outcome = read_outcome(folder, resolved)
    verdict = " ".join([outcome.advice(), *map(outcome.account, outcome.edited)])
    return RunResult(folder.path, folder.read("results.json"), verdict, not gate_failures(outcome, resolved, "run"))
