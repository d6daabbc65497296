"""The stage that puts a run's variants and candidates to the evaluation, and stores the results."""

import logging
import re
from collections.abc import Iterator
from copy import copy
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Literal

from ..answering.served import Server, is_url
from ..beliefs.record import Record
from ..data.conflicts import prompt_key
from ..data.records import Splits, digest
from ..errors import RectifyError, not_numbers
from ..evaluation.evaluation import Evaluation
from ..evaluation.held_out import bundled_questions
from ..evaluation.outcome import ONLY_COMPARED, Outcome
from ..evaluation.responders import LocalResponder, ServedResponder
from ..evaluation.routed import RoutedResponder
from ..evaluation.testing import Testing
from ..evaluation.verdict import held_out_needed
from ..grading.graders import Grading
from ..models.cache import processes
from ..models.loading import identity
from ..scope.building import stored_scope
from ..scope.learnt import Learnt
from ..scope.routing import Router
from ..settings import only
from ..terminal import enter_stage, is_main
from . import beliefs_file, notes
from .previous import LABEL
from .results import in_context, write_outcome
from .splits import reworded
from .state import Run

logger = logging.getLogger(__name__)


def _records_to_test(run: Run) -> list[Record]:
    """Return the records whose tests every variant gets. Another tool's edit has them written for the purpose."""
    settings, wrong = run.settings, run.diagnosis.wrong()
    if settings.candidate and settings.belief_search == "own" and wrong:
        return run.records(run.mine())
    labels = run.variants.current(run.basis)
    taught = {name: row for label in labels for name, row in run.variants.lessons_of(label).items()}
    stored = beliefs_file.read_beliefs(run.folder)
    current = [q.id for q, _ in wrong if stored.get(q.id, {}).get("answer", q.answer) == q.answer]
    return run.records(taught | only(stored, current))


def _router(run: Run, label: str, adapter: Literal["scoped", "none"]) -> Router | None:
    """Return the route by which `rectify serve` would serve a variant with its scope."""
    scope = stored_scope(run.variants.path(label)) if run.uses_scope or adapter == "none" else None
    rows = [] if "path" in run.variants.entries[label] else run.splits["train"]  # another run's had its own
    return Router(Learnt.of(scope, rows), adapter, run.settings.system_prompt) if scope else None


def _register_candidates(run: Run) -> None:
    """Enter the candidates and the previous run's model among the variants. A server stays for one command."""
    variants = run.variants
    for label, entry in list(variants.entries.items()):
        if is_url(entry.get("path", "")) or (run.previous and entry["method"] == LABEL):
            del variants.entries[label]
    for path in run.settings.candidate:
        if path in run.servers:
            number = list(run.servers).index(path) + 1
            name, key = "served" if len(run.servers) == 1 else f"served-{number}", digest(path)
        else:
            name, key = re.sub(r"[^\w.-]", "-", Path(path).name), identity(path)
        variants.add_candidate(name, path, {"method": "candidate", **run.origin(key)})
    if previous := run.previous:
        label = previous.counterpart(list(run.settings.labels))
        asked = set(map(prompt_key, run.splits["train"] + run.splits["eval"]))
        entry = {"method": LABEL, **run.origin(identity(previous.path(label)))}
        entry["model"] = previous.variants[label]["model"]
        entry["withdrawn"] = [q.question for q in previous.trained_questions() if prompt_key(q) not in asked]
        variants.add_candidate(LABEL, previous.path(label), entry)
    variants.save_record()
    for unknown in variants.unrecorded():
        logger.warning(f"{unknown} is not one of the run's variants. To evaluate it, name it with --candidate.")


def _local_variants(run: Run) -> Iterator[str]:
    for label, entry in run.variants.entries.items():
        path = run.variants.path(label)
        if Path(path).is_absolute() and not Path(path).exists():
            logger.warning(f"{label} is left out, because {path} is gone.")
        elif entry["model"] != run.loader.fingerprint:
            logger.warning(f"{label} is left out, because it was made for another model. It stays in {path}.")
        elif path not in run.servers:
            yield label


def _splits_to_ask(run: Run) -> Splits:
    """Return the run's splits with the rewordings, and with bundled questions if too few are held out."""
    more = {"rewordings": reworded(run.splits["train"], "rewordings")}
    if run.settings.probes:  # without which nothing ships
        needed, config = held_out_needed(run.settings.min_kept), run.loader.config()
        more["bundled"] = bundled_questions(run.evaluator, run.vanilla, config, run.splits, needed)
    return run.splits | {name: split for name, split in more.items() if split}


def _ask_models(run: Run, evaluation: Evaluation) -> None:
    local, original = list(_local_variants(run)), run.settings.served_original
    # A served original is `vanilla` itself, unless there are local variants, which need the local one.
    baseline = "served-original" if original and local else "vanilla"
    if local or not original:
        evaluation.add_original(run.original)
    for label in local:
        path, tested = run.variants.path(label), run.variants.entries[label]["method"] not in ONLY_COMPARED
        if notes.holds_notes(path) and (router := _router(run, label, "none")):
            evaluation.add_variant(RoutedResponder(run.original, router, label), tested=tested)
            continue
        try:
            model = LocalResponder(run.loader.saved(label, path))
            evaluation.add_variant(model, _router(run, label, "scoped"), tested=tested)
        except (FloatingPointError, RectifyError) as error:
            if "path" in run.variants.entries[label]:  # or it would stop every later evaluation
                del run.variants.entries[label]
                run.variants.save_record()
            raise (error if isinstance(error, RectifyError) else not_numbers(label)) from None
    if original:
        evaluation.add_original(ServedResponder(Server(original), baseline))
    for label, entry in run.variants.entries.items():
        if entry.get("path") in run.servers:
            evaluation.add_variant(ServedResponder(run.servers[entry["path"]], label), baseline=baseline)


def _evaluation(run: Run) -> Evaluation:
    """A judge grades only here, so that naming one changes nothing of what is trained."""
    evaluator, cache, judge = copy(run.evaluator), run.folder.cache, run.judge
    if judge and run.settings.grader == "contains":
        evaluator.grading = Grading(f"judge:{run.settings.judge}", lambda _: judge)
    decide = partial(judge.decide, cache=cache) if judge else None
    testing = Testing(evaluator, run.config, _records_to_test(run), run.tests, cache, decide)
    taught = [question for question, _ in run.diagnosis.wrong()] or run.splits["train"]
    records = (
        record for label in run.variants.current(run.basis) for record in run.records(run.variants.lessons_of(label))
    )
    trained_on = run.outside + [own.turns[-1] for record in records for own in record.lessons + record.anchors]
    splits = _splits_to_ask(run)
    return Evaluation(evaluator, run.settings, run.vanilla, splits, taught, trained_on, testing, decide)


def evaluate(run: Run, only_trained: bool = False) -> Outcome:
    """Measure every variant, and store the results and the report.

    The verdict is about the candidates, if any are named, and with `only_trained` about this run's methods.
    """
    enter_stage("evaluating")
    settings, entries = run.settings, run.variants.entries
    evaluation = _evaluation(run)
    run.save_scopes()
    _register_candidates(run)
    _ask_models(run, evaluation)
    measured = evaluation.finish()
    if run.previous and is_main():
        run.previous.withdrawn(run.splits).remove_from(run.folder, measured.predictions + measured.probed)
    run.record["evaluated"] = datetime.now(UTC).isoformat(timespec="seconds")
    run.variants.save_record()
    outcome = Outcome(run.record, measured.variants, measured.predictions, measured.probed)
    outcome = in_context(outcome, run.folder, run.splits, settings)
    outcome.forms, outcome.tests = evaluation.testing.forms, evaluation.testing.tests
    if only_trained or settings.candidate:
        own = [f"{v}-merged" if settings.merge and f"{v}-merged" in entries else v for v in settings.labels]
        named = [label for label, entry in entries.items() if entry.get("path") in settings.candidate]
        outcome.about = named + (own if only_trained else [])
    if is_main():
        write_outcome(run.folder, outcome)
        for label in set(run.variants.current(run.basis)) & set(outcome.edited):
            run.variants.write_card(label, outcome)
    processes().wait_for_everyone()
    return outcome
