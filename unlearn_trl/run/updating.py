"""The stage that makes a run's variants. It trains only those that the folder does not hold already."""

import gc
import logging
import shutil
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from transformers import PreTrainedModel

from ..answering.diagnosis import Diagnosis
from ..beliefs.finding import find_beliefs
from ..data.records import Json, digest
from ..errors import RectifyError
from ..models.loading import is_adapter
from ..patch.mlps import layout_of
from ..settings import FitSettings, KnowledgeSettings, Options, UnlearningSettings, only, values
from ..terminal import enter_stage, is_main
from ..training.knowledge import KnowledgeFinder
from ..training.methods import Method, method_named
from . import notes, provenance
from .previous import Previous
from .provenance import BeliefRows
from .state import Run

if TYPE_CHECKING:
    from .training import Correction

logger = logging.getLogger(__name__)


def check_methods(run: Run) -> None:
    """Fail before any work if a method cannot be loaded, or lacks its evidence, or if the update cannot work."""
    if run.settings.update == "notes":
        if not run.evaluator.tokenizer.chat_template or run.settings.chat == "no" or run.starting_adapter:
            raise RectifyError("Notes join a chat's system prompt, so they need a chat model without an adapter.")
        return
    if is_patch := run.settings.update == "patch":
        layout_of(run.loader.config())
    if run.starting_adapter and (is_patch or run.starting_adapter.peft_type == "PATCH"):
        raise RectifyError(
            "A patch cannot be trained on top of an adapter, or be trained further. Start from a whole model: "
            "the base one with all the corrections, or one that --merge wrote."
        )
    for name in run.settings.method:
        if method_named(name).beliefs == "evidence":
            _knowledge_finder(run)


def _knowledge_finder(run: Run) -> KnowledgeFinder:
    questions = run.splits["train"] + run.splits.get("retain", [])
    return KnowledgeFinder(run.evaluator.prompter, run.settings, questions)


def _unreviewed(run: Run, label: str, method: Method, entry: Json) -> BeliefRows:
    """Return the beliefs of a method that does not train on `beliefs.jsonl`."""
    if not method.beliefs:
        return run.mining.statements(run.diagnosis) if method.rows else {}
    if method.beliefs == "search":
        beliefs = run.mining.rows(run.diagnosis.wrong())
    else:
        finder = _knowledge_finder(run)
        beliefs = find_beliefs(finder, run.vanilla, run.diagnosis.wrong())
        entry |= {"pool": len(finder.pool), "knowledge": values(run.settings, KnowledgeSettings)}
    if is_main():
        run.folder.write_rows(f"beliefs/{label}.jsonl", beliefs.values())
    stated = run.mining.statements(run.diagnosis) if method.beliefs == "evidence" else {}
    return beliefs | {n: beliefs[n] | {"true": beliefs[n]["true"] + row["true"]} for n, row in stated.items()}


def train(run: Run, reviewed: bool = True) -> BeliefRows:
    """Train each method, and return the beliefs that came from `beliefs.jsonl`. Unless `reviewed`, none do."""
    run.check_has_work()
    if run.settings.update == "notes":
        return _add_notes(run)
    mined: BeliefRows = {}
    for label, name in run.settings.labels.items():
        method, entry = method_named(name), Json(method=name)
        is_patch = run.settings.update == "patch"
        if method.rows is None and (is_patch or not run.diagnosis.right()):
            reason = "a patch holds only corrections" if is_patch else "there are none"
            logger.warning(f"`{name}` is left out: it trains on right answers, and {reason}.")
            continue
        if from_file := method.beliefs == "search" and reviewed:
            mined = beliefs = run.mine()
        else:
            beliefs = _unreviewed(run, label, method, entry)
        questions = run.diagnosis.questions + run.diagnosis.retained
        entry["trained_on"] = provenance.trained_on(questions, beliefs, from_file)
        entry["corrected"] = [question.id for question, _ in run.diagnosis.wrong()]
        _train(run, label, method, beliefs, entry)
        gc.collect()  # the trainer's parts refer to each other, and would hold its model beside the next
        if run.settings.merge:
            _merge(run, label)
    run.save_scopes()
    return mined


def _add_notes(run: Run) -> BeliefRows:
    """Store the variant of notes, which has the records' statements."""
    settings, (label,), beliefs = run.settings, run.settings.labels, run.mine()
    key = digest(run.basis, "notes", provenance.belief_texts(beliefs))
    if not run.variants.holds(label, key):
        entry = {"method": "notes", "lessons": True, "corrected": [q.id for q, _ in run.diagnosis.wrong()]}
        trained_on = provenance.trained_on(run.diagnosis.questions, beliefs, reviewed=True)
        run.variants.add(
            label, entry | {"trained_on": trained_on} | run.origin(key), partial(notes.save_notes, settings.model)
        )
    run.save_scopes()
    return beliefs


def _train(run: Run, label: str, method: Method, beliefs: BeliefRows, entry: Json) -> None:
    enter_stage("training")
    settings, variants = run.settings, run.variants
    used = values(settings, UnlearningSettings, FitSettings) | only(vars(settings), ["recipe", "seed"])
    teaching = entry["method"], method.code, provenance.belief_texts(beliefs), settings.belief_template
    key = digest(run.vanilla.key, run.grader_code, run.basis, used, teaching)
    if variants.holds(label, key):
        variants.entries[label] |= entry
        variants.save_record()
    elif same := variants.trained_as(key):
        save = partial(shutil.copytree, variants.path(same), dirs_exist_ok=True)
        variants.add(label, variants.entries[same] | entry, save)
    else:
        scratch = run.folder.cache / f"training-{key}"
        made = _correct(run, label, method, beliefs, entry | {"settings": used}, scratch)
        variants.add(label, entry | run.origin(key) | {"settings": used} | made.summary, made.save)
        if is_main():
            shutil.rmtree(scratch, ignore_errors=True)


def _correct(run: Run, label: str, method: Method, beliefs: BeliefRows, entry: Json, scratch: Path) -> "Correction":
    from ..training.revision import EarlierAdapter
    from .patch_revision import EarlierPatch, revise
    from .training import correct, unchanged  # trl is slow to import

    def train(model: PreTrainedModel, diagnosis: Diagnosis, earlier: EarlierAdapter | None = None) -> "Correction":
        return correct(model, run.evaluator, diagnosis, method, beliefs, run.settings, label, scratch, earlier)

    if run.starting_adapter:
        logger.warning(
            "Training continues the adapter as it is shaped, so `update`, `lora_rank` and `lora_layers` are unused."
        )
    run.vanilla.release()
    if not run.diagnosis.wrong():
        return unchanged(run.vanilla.load(), run.evaluator, run.settings)
    previous, update = run.previous, run.settings.update
    revises_lora = update == "lora" and not run.settings.is_paper and not run.starting_adapter
    if previous and revises_lora and _can_reuse(run, previous, label, entry):
        taught = previous.variants[label].get("corrected", [])
        questions = [question for question in previous.trained_questions() if question.id in taught]
        earlier = EarlierAdapter(previous.path(label), questions, previous.variants[label]["trained_on"]["beliefs"])
        if taught and earlier.can_become(run.diagnosis):
            return train(run.vanilla.load(), run.diagnosis, earlier)
    elif previous and update == "patch" and _can_reuse(run, previous, label, entry):
        questions = previous.trained_questions() + previous.folder.splits().get("retain", [])
        patch = EarlierPatch(run.loader.saved(label, previous.path(label)), questions, previous.variants[label])
        return revise(patch, run.vanilla, run.evaluator, run.diagnosis, train)
    return train(run.vanilla.load(), run.diagnosis)


def _can_reuse(run: Run, previous: Previous, label: str, entry: Options) -> bool:
    """Say whether the previous run's variant differs from the one wanted only in its training questions."""
    earlier = previous.variants.get(label, {})
    splits = previous.folder.splits() | {"train": previous.trained_questions()}
    same_model = earlier.get("basis") == provenance.basis(run.loader.fingerprint, vars(run.settings), splits)
    if same_model and all(earlier[name] == entry[name] for name in ("method", "settings")):
        return True
    logger.warning("The previous run had another model, prompt or settings, so everything is trained anew.")
    return False


def _merge(run: Run, label: str) -> None:
    entry, adapter = run.variants.entries[label], run.variants.path(label)
    if is_adapter(adapter) and not run.variants.holds(f"{label}-merged", entry["key"]):
        run.variants.add(f"{label}-merged", entry | {"log": []}, partial(run.loader.save_merged, adapter))
