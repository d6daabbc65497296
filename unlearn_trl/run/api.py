"""A whole run or one stage of it, for the command and for Python."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import RectifyError
from ..settings import Settings
from ..terminal import is_main
from . import provenance
from .folder import Folder
from .options import run_settings
from .report import write_report
from .sources import splits_for
from .splits import SOURCES
from .verdict import Outcome


@dataclass
class RunResult:
    """`results` is `results.json`. `passed` is false if a gate was set and no variant of this call met it."""

    path: Path
    results: dict[str, Any]
    verdict: str
    passed: bool


def read_outcome(folder: Folder, settings: Settings | None = None) -> Outcome:
    record = folder.record()
    if not (folder.path / "results.json").exists():
        raise RectifyError(
            f"{folder.path} has no results yet. Run `rectify run`, or `rectify eval` after `rectify train`."
        )
    gates = (settings.min_fixed, settings.min_kept) if settings else ()
    outcome = Outcome(record, folder.read("results.json")["variants"], *gates)
    outcome.notes = provenance.caveats(folder, record, outcome.edited)
    return outcome


def gate_failures(outcome: Outcome, settings: Settings, stage: str) -> list[str]:
    """Return why the gates fail. They hold if one of the variants that the command was about meets them."""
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
    """Do one stage. `run` takes only the settings that it is given, and the others start from the folder's."""
    folder, objects = Folder(given.get("output_dir")), objects or {}
    record = folder.record() if stage != "run" else {}
    settings = run_settings(given, record)
    if stage == "report":
        outcome = read_outcome(folder, settings)
        with folder.locked():
            write_report(folder, outcome)
        return folder, settings
    splits = splits_for(folder, record, settings, given, objects)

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
    return folder, run.settings


def rectify(model: Any, questions: Any, *, output_dir: str | Path, tokenizer: Any = None, **settings: Any) -> RunResult:
    """Answer, search beliefs, train, answer again and report, as `rectify run` does.

    Args:
        model: A Hub id, a folder, or a loaded model, which is left unchanged.
        questions: Anything that `load_questions` takes. So may `eval_data` and `retain_data` be.
        output_dir: The run folder. Work that it already holds is not done again.
        tokenizer: The model's tokenizer. By default it is loaded by the model's name.
        **settings: The other options of `rectify run`.
    """
    given = {"model": model, "data": questions, "output_dir": output_dir, **settings}
    objects = {n: given.pop(n) for n in ("model", *SOURCES) if not isinstance(given.get(n), str | Path | None)}
    folder, resolved = perform("run", given, objects | {"tokenizer": tokenizer})
    outcome = read_outcome(folder, resolved)
    verdict = " ".join([outcome.advice(), *map(outcome.account, outcome.edited), *outcome.notes])
    return RunResult(folder.path, folder.read("results.json"), verdict, not gate_failures(outcome, resolved, "run"))
