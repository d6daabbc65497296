"""Stores a run's results and its report, and reads them back for the commands that load no model."""

from pathlib import Path

from ..data.records import Json, Splits
from ..errors import RectifyError
from ..evaluation.junit import junit
from ..evaluation.outcome import WITH_SCOPE, Outcome
from ..evaluation.report import render_report
from ..evaluation.verdict import REFUSE, decide, variant_decision
from ..settings import Settings
from . import provenance
from .beliefs_file import read_beliefs
from .files import CAUSES, FORMAT_VERSION, FORMS, JUNIT, PROBED, TESTED
from .folder import Folder


def in_context(outcome: Outcome, folder: Folder, splits: Splits, settings: Settings | None) -> Outcome:
    """Add the gates, the folder's beliefs, and what has changed since each variant was trained."""
    labels = [label for label in outcome.edited if not label.endswith(WITH_SCOPE)]
    gates = vars(settings) if settings else outcome.record["settings"]
    outcome.folder, outcome.beliefs = str(folder.path), read_beliefs(folder)
    outcome.causes = folder.rows(CAUSES)
    outcome.min_fixed, outcome.min_held, outcome.min_kept = map(gates.get, ("min_fixed", "min_held", "min_kept"))
    outcome.seen = provenance.held_out_seen(outcome.record, splits, labels)
    outcome.notes = provenance.caveats(outcome.record, outcome.beliefs, labels, outcome.seen)
    return outcome


def read_outcome(folder: Folder, settings: Settings | None = None) -> Outcome:
    """Return the folder's results, under the gates of `settings` or else its own."""
    record = folder.record()
    if not (folder.path / "results.json").exists():
        raise RectifyError(
            f"{folder.path} has no results yet. Run `rectify run`, or `rectify eval` after `rectify train`."
        )
    predictions, probed = (folder.rows(name) for name in ("predictions.jsonl", PROBED))
    outcome = Outcome(record, folder.read("results.json")["variants"], predictions, probed)
    outcome.forms, outcome.tests = folder.rows(FORMS), folder.rows(TESTED)
    return in_context(outcome, folder, folder.splits(), settings)


def variant_to_release(outcome: Outcome, wanted: str | None, force: bool, verb: str) -> str:
    """Return the trained variant to upload or export. One that the verdict refuses needs `force`."""
    own = [label for label in outcome.edited if "path" not in outcome.entry(label) and not label.endswith(WITH_SCOPE)]
    label = wanted or (own[0] if len(own) == 1 else "belief")
    if label not in own:
        raise RectifyError(
            f"Choose what to {verb} with --variant. This run has: {', '.join(own) or 'nothing trained'}."
        )
    if outcome.entry(label)["method"] == "notes":
        raise RectifyError(f"Notes have no weights to {verb}. Share the sheet, which `rectify serve --data` serves.")
    if variant_decision(outcome, label) == REFUSE and not force:
        raise RectifyError(
            f"The verdict on {label} is “{REFUSE}”, so nothing was {verb}ed. {Path(outcome.folder, 'report.html')} "
            f"says why. To {verb} it all the same, add --force."
        )
    return label


def results_of(outcome: Outcome) -> Json:
    return {"format_version": FORMAT_VERSION, "variants": outcome.variants}


def write_report(folder: Folder, outcome: Outcome) -> None:
    folder.write_text("report.html", [render_report(outcome)])
    if outcome.tests and (label := decide(outcome).label):
        folder.write_text(JUNIT, [junit(label, outcome.tests_of(label))])


def write_outcome(folder: Folder, outcome: Outcome) -> None:
    folder.forget_results()
    files = {
        "predictions.jsonl": outcome.predictions,
        PROBED: outcome.probed,
        FORMS: outcome.forms,
        TESTED: outcome.tests,
    }
    for name, rows in files.items():
        if rows:
            folder.write_rows(name, rows)
    folder.write("results.json", results_of(outcome))  # last, since it says that the others are whole
    write_report(folder, outcome)
