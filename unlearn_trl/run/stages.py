"""A run's stages: answer, find beliefs, train, evaluate. Each does only what the folder does not hold already."""

import gc
import logging
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import asdict, replace
from datetime import UTC, date, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..answering.diagnosis import Diagnosis, diagnose
from ..answering.evaluator import Evaluator
from ..answering.judge import Judge
from ..answering.prompting import tells_date
from ..answering.served import Server, is_url
from ..beliefs.case import premise_of
from ..beliefs.causes import shared_causes
from ..beliefs.finding import find_beliefs
from ..beliefs.premise_tests import Experiments
from ..beliefs.record import Record
from ..beliefs.search import belief_room
from ..data.conflicts import prompt_key
from ..data.loading import as_row
from ..data.own_tests import OwnTest
from ..data.records import Json, Splits, digest
from ..data.text import shortened
from ..errors import RectifyError, not_numbers
from ..evaluation.evaluation import Evaluation
from ..evaluation.held_out import bundled_questions
from ..evaluation.outcome import ONLY_COMPARED, Outcome
from ..evaluation.responders import LocalResponder, Responder, ServedResponder
from ..evaluation.routed import RoutedResponder
from ..evaluation.testing import Testing
from ..evaluation.verdict import held_out_needed
from ..grading.graders import Grading
from ..models.cache import processes
from ..models.loading import check_changes_something, dtype_name, identity, is_adapter, load_tokenizer
from ..patch.mlps import layout_of
from ..scope.building import build_scope, stored_scope
from ..scope.learnt import Learnt
from ..scope.routing import Router
from ..scope.scope import Scope
from ..settings import FitSettings, KnowledgeSettings, Options, Settings, UnlearningSettings, only, values
from ..terminal import enter_stage, is_main
from ..training.knowledge import KnowledgeFinder
from ..training.methods import Method, method_named
from . import beliefs_file, notes, provenance
from .folder import FORMAT_VERSION, Folder
from .mining import Mining
from .model_loader import ModelLoader
from .previous import LABEL, Previous
from .provenance import BeliefRows
from .results import in_context, write_outcome
from .splits import HELD_OUT_RIGHT, file_digests, hold_out, outside_messages, protect_sources, reworded
from .variants import Variants

if TYPE_CHECKING:
    from .training import Correction

logger = logging.getLogger(__name__)

LIBRARIES = ("belief-rectify", "torch", "transformers", "trl", "peft")


class Run:
    """Every process of a run calls each method. Only the main one writes."""

    def __init__(
        self, settings: Settings, splits: Splits, model: PreTrainedModel | None = None,
        tokenizer: PreTrainedTokenizerBase | None = None, previous: Previous | None = None,
        tests: Sequence[OwnTest] = (),
    ) -> None:  # fmt: skip
        if model is None and not settings.model:
            raise RectifyError("Name a model with --model.")
        dtype = dtype_name(settings.dtype) if model is None else str(model.dtype).removeprefix("torch.")
        self.settings = settings = replace(settings, dtype=dtype)  # type: ignore[arg-type]
        local = settings  # which name the model that is loaded
        if is_url(settings.model or ""):
            self.settings = settings = notes.for_a_url(settings)
            local = replace(settings, model=notes.PROBE_WRITER)
        self.folder, self.splits, self.previous = Folder(settings.output_dir), splits, previous
        earlier = self.folder.record() or (previous.record if previous else {})
        tokenizer = tokenizer or load_tokenizer(local.model or getattr(model, "name_or_path", ""), settings.adapter)
        if not settings.template_date and tells_date(tokenizer):
            settings.template_date = earlier.get("settings", {}).get("template_date") or date.today().isoformat()
        served = None if local is settings else notes.ServedEvaluator(tokenizer, settings)
        self.evaluator = served or Evaluator(tokenizer, settings, belief_room(settings))
        self.grader_code = self.evaluator.grading.source  # a misspelt grader fails here
        self.loader = ModelLoader(self.folder, local, self.evaluator, model)
        self.vanilla, self.starting_adapter = self.loader.vanilla, self.loader.starting_adapter()
        self.original: Responder = served.responder if served else LocalResponder(self.vanilla)
        if served:
            self.loader.fingerprint = digest(settings.model, served.responder.server.model)
        self.mining = Mining(self.folder, settings, self.evaluator, self.vanilla, self.loader.fingerprint)
        settings.lora_rank = getattr(self.starting_adapter, "r", settings.lora_rank)
        if self.starting_adapter and settings.scope == "on":
            raise RectifyError("A scope switches the adapter off, so the model must start without one. Merge it first.")
        self.uses_scope = settings.uses_scope and not self.starting_adapter
        self.outside = outside_messages(settings, splits["train"]) if self.uses_scope else []
        self.scopes: dict[str, Scope] = {}  # by a digest of the records that each is made from
        self.servers = {address: Server(address) for address in settings.candidate if is_url(address)}
        if settings.served_original and not (self.servers and is_url(settings.served_original)):
            raise RectifyError("--served_original is the URL of the original model, beside a URL as --candidate.")
        for name in settings.candidate:
            if name not in self.servers:
                check_changes_something(name)
        self._skip_long(list(splits))
        self.tests, self.judge = tests, Judge(settings.judge, settings) if settings.judge else None
        self.config = None if served else self.loader.config()
        if self.config:
            Evaluator(tokenizer, settings).check_lengths(self.config, [test.asked for test in tests])

    def _skip_long(self, names: list[str]) -> None:
        """With `skip_bad_rows`, leave out of these splits the questions that do not fit the model's context."""
        for name in names if self.settings.skip_bad_rows else ():
            if skipped := {q.id: q for q in self.evaluator.too_long(self.loader.config(), self.splits[name])}:
                self.splits[name] = [question for question in self.splits[name] if question.id not in skipped]
                named = "".join(f"\n  {shortened(q.question, 100)} (id {q.id})" for q in list(skipped.values())[:10])
                logger.warning(
                    f"{len(skipped)} questions of `{name}` are skipped, as too long for the model's context:{named}"
                )
                if not self.splits["train"]:
                    raise RectifyError("Every question is too long for the model's context. Shorten them.")

    def check_methods(self) -> None:
        """Fail before any work if a method cannot be loaded, or lacks its evidence, or if the update cannot work."""
        if self.settings.update == "notes":
            if not self.evaluator.tokenizer.chat_template or self.settings.chat == "no" or self.starting_adapter:
                raise RectifyError("Notes join a chat's system prompt, so they need a chat model without an adapter.")
            return
        if is_patch := self.settings.update == "patch":
            layout_of(self.loader.config())
        if self.starting_adapter and (is_patch or self.starting_adapter.peft_type == "PATCH"):
            raise RectifyError(
                "A patch cannot be trained on top of an adapter, or be trained further. Start from a whole model: "
                "the base one with all the corrections, or one that --merge wrote."
            )
        for name in self.settings.method:
            if method_named(name).beliefs == "evidence":
                self._knowledge_finder()

    def _knowledge_finder(self) -> KnowledgeFinder:
        questions = self.splits["train"] + self.splits.get("retain", [])
        return KnowledgeFinder(self.evaluator.prompter, self.settings, questions)

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Hold the folder, with the original model's answers in it."""
        with self.folder.locked() if is_main() else nullcontext():
            processes().wait_for_everyone()
            new = {"format_version": FORMAT_VERSION, "settings": asdict(self.settings), "variants": {}}
            self.record: Json = self.folder.record() or new
            self.variants = Variants(self.folder, self.record, self.settings)
            self.variants.save_record()
            if self.previous and is_main():
                self.previous.copy_into(self.folder, list(self.settings.labels), self.previous.withdrawn(self.splits))
            processes().wait_for_everyone()
            self.previous = Previous.kept_for(self.folder, self.settings.previous) if self.settings.previous else None
            protect_sources(self.folder, self.settings)
            self.diagnosis = self._answer()
            self._record_questions()
            yield

    def _answer(self) -> Diagnosis:
        """Have the original answer the training questions, complete the splits, and say what needs teaching."""
        splits, settings = self.splits, self.settings
        diagnosis = diagnose(self.evaluator, self.vanilla, splits["train"], splits.get("retain", []))
        if "eval" not in splits:
            right = [question for question in splits["train"] if diagnosis.answers[question.id].correct]
            hold_out(splits, right, HELD_OUT_RIGHT, settings.seed)
        if "transfer" not in splits and (paraphrased := reworded(splits["train"], "paraphrases")):
            splits["transfer"] = paraphrased
            self._skip_long(["transfer"])
        self.evaluator.check_lengths(self.loader.config(), [q for split in splits.values() for q in split])
        diagnosis.questions = splits["train"]
        return diagnosis

    def _record_questions(self) -> None:
        splits, options = self.splits, asdict(self.settings)
        self.basis = provenance.basis(self.loader.fingerprint, options, self.splits)
        keys = {name: provenance.questions_key(questions) for name, questions in self.splits.items()}
        fingerprints = {"model": self.loader.fingerprint, "data": keys, "basis": self.basis}
        if is_main():
            if (
                fingerprints != self.record.get("fingerprints")
                or options["adapter"] != self.record["settings"]["adapter"]
            ):
                self.folder.forget_results()
            rows = (as_row(question) | {"split": name} for name, split in splits.items() for question in split)
            self.folder.write_rows("questions.jsonl", rows)
        self.record |= {
            "settings": options,
            "prompt": self.evaluator.prompter.before_answer(splits["train"][0]).text if splits["train"] else "",
            "template_variables": self.evaluator.prompter.variables,
            "versions": {name: version(name) for name in LIBRARIES},
            "fingerprints": fingerprints,
            "from_adapter": self.starting_adapter is not None,
            "files": file_digests(self.settings),
        }
        self.variants.save_record()

    def _check_has_work(self) -> None:
        if not self.previous:  # with which no correction means that all have been withdrawn
            self.diagnosis.check_has_work()

    def mine(self) -> BeliefRows:
        """Add to `beliefs.jsonl` what it lacks, and return it as it then stands, with the user's edits."""
        self._check_has_work()
        earlier = self.previous.beliefs() if self.previous else {}
        rows, self.record["beliefs"] = self.mining.complete(self.diagnosis, self.record.get("beliefs", {}), earlier)
        self.variants.save_record()
        return rows

    def _unreviewed(self, label: str, method: Method, entry: Json) -> BeliefRows:
        """Return the beliefs of a method that does not train on `beliefs.jsonl`."""
        if not method.beliefs:
            return self.mining.statements(self.diagnosis) if method.rows else {}
        if method.beliefs == "search":
            beliefs = self.mining.rows(self.diagnosis.wrong())
        else:
            finder = self._knowledge_finder()
            beliefs = find_beliefs(finder, self.vanilla, self.diagnosis.wrong())
            entry |= {"pool": len(finder.pool), "knowledge": values(self.settings, KnowledgeSettings)}
        if is_main():
            self.folder.write_rows(f"beliefs/{label}.jsonl", beliefs.values())
        stated = self.mining.statements(self.diagnosis) if method.beliefs == "evidence" else {}
        return beliefs | {n: beliefs[n] | {"true": beliefs[n]["true"] + row["true"]} for n, row in stated.items()}

    def train(self, reviewed: bool = True) -> BeliefRows:
        """Train each method, and return the beliefs that came from `beliefs.jsonl`. Unless `reviewed`, none do."""
        self._check_has_work()
        if self.settings.update == "notes":
            return self._add_notes()
        mined: BeliefRows = {}
        for label, name in self.settings.labels.items():
            method, entry = method_named(name), Json(method=name)
            is_patch = self.settings.update == "patch"
            if method.rows is None and (is_patch or not self.diagnosis.right()):
                reason = "a patch holds only corrections" if is_patch else "there are none"
                logger.warning(f"`{name}` is left out: it trains on right answers, and {reason}.")
                continue
            if from_file := method.beliefs == "search" and reviewed:
                mined = beliefs = self.mine()
            else:
                beliefs = self._unreviewed(label, method, entry)
            questions = self.diagnosis.questions + self.diagnosis.retained
            entry["trained_on"] = provenance.trained_on(questions, beliefs, from_file)
            entry["corrected"] = [question.id for question, _ in self.diagnosis.wrong()]
            self._train(label, method, beliefs, entry)
            gc.collect()  # the trainer's parts refer to each other, and would hold its model beside the next
            if self.settings.merge:
                self._merge(label)
        self._save_scopes()
        return mined

    def _add_notes(self) -> BeliefRows:
        """Store the variant of notes, which has the records' statements."""
        settings, (label,), beliefs = self.settings, self.settings.labels, self.mine()
        key = digest(self.basis, "notes", provenance.belief_texts(beliefs))
        if not self.variants.holds(label, key):
            entry = {"method": "notes", "lessons": True, "corrected": [q.id for q, _ in self.diagnosis.wrong()]}
            trained_on = provenance.trained_on(self.diagnosis.questions, beliefs, reviewed=True)
            self.variants.add(
                label, entry | {"trained_on": trained_on} | self._origin(key), partial(notes.save_notes, settings.model)
            )
        self._save_scopes()
        return beliefs

    def _train(self, label: str, method: Method, beliefs: BeliefRows, entry: Json) -> None:
        enter_stage("training")
        settings, variants = self.settings, self.variants
        used = values(settings, UnlearningSettings, FitSettings) | only(vars(settings), ["recipe", "seed"])
        teaching = entry["method"], method.code, provenance.belief_texts(beliefs), settings.belief_template
        key = digest(self.vanilla.key, self.grader_code, self.basis, used, teaching)
        if variants.holds(label, key):
            variants.entries[label] |= entry
            variants.save_record()
        elif same := variants.trained_as(key):
            save = partial(shutil.copytree, variants.path(same), dirs_exist_ok=True)
            variants.add(label, variants.entries[same] | entry, save)
        else:
            scratch = self.folder.cache / f"training-{key}"
            made = self._correct(label, method, beliefs, entry | {"settings": used}, scratch)
            variants.add(label, entry | self._origin(key) | {"settings": used} | made.summary, made.save)
            if is_main():
                shutil.rmtree(scratch, ignore_errors=True)

    def _correct(self, label: str, method: Method, beliefs: BeliefRows, entry: Json, scratch: Path) -> "Correction":
        from ..training.revision import EarlierAdapter
        from .patch_revision import EarlierPatch, revise
        from .training import correct, unchanged  # trl is slow to import

        def train(model: PreTrainedModel, diagnosis: Diagnosis, earlier: EarlierAdapter | None = None) -> "Correction":
            return correct(model, self.evaluator, diagnosis, method, beliefs, self.settings, label, scratch, earlier)

        if self.starting_adapter:
            logger.warning(
                "Training continues the adapter as it is shaped, so `update`, `lora_rank` and `lora_layers` are unused."
            )
        self.vanilla.release()
        if not self.diagnosis.wrong():
            return unchanged(self.vanilla.load(), self.evaluator, self.settings)
        previous, update = self.previous, self.settings.update
        revises_lora = update == "lora" and self.settings.recipe != "paper" and not self.starting_adapter
        if previous and revises_lora and self._can_reuse(previous, label, entry):
            taught = previous.variants[label].get("corrected", [])
            questions = [question for question in previous.trained_questions() if question.id in taught]
            earlier = EarlierAdapter(previous.path(label), questions, previous.variants[label]["trained_on"]["beliefs"])
            if taught and earlier.can_become(self.diagnosis):
                return train(self.vanilla.load(), self.diagnosis, earlier)
        elif previous and update == "patch" and self._can_reuse(previous, label, entry):
            questions = previous.trained_questions() + previous.folder.splits().get("retain", [])
            patch = EarlierPatch(self.loader.saved(label, previous.path(label)), questions, previous.variants[label])
            return revise(patch, self.vanilla, self.evaluator, self.diagnosis, train)
        return train(self.vanilla.load(), self.diagnosis)

    def _can_reuse(self, previous: Previous, label: str, entry: Options) -> bool:
        """Say whether the previous run's variant differs from the one wanted only in its training questions."""
        earlier = previous.variants.get(label, {})
        splits = previous.folder.splits() | {"train": previous.trained_questions()}
        same_model = earlier.get("basis") == provenance.basis(self.loader.fingerprint, vars(self.settings), splits)
        if same_model and all(earlier[name] == entry[name] for name in ("method", "settings")):
            return True
        logger.warning("The previous run had another model, prompt or settings, so everything is trained anew.")
        return False

    def _origin(self, key: str) -> Json:
        return {"key": key, "basis": self.basis, "model": self.loader.fingerprint}

    def _merge(self, label: str) -> None:
        entry, adapter = self.variants.entries[label], self.variants.path(label)
        if is_adapter(adapter) and not self.variants.holds(f"{label}-merged", entry["key"]):
            self.variants.add(f"{label}-merged", entry | {"log": []}, partial(self.loader.save_merged, adapter))

    def _lessons_of(self, label: str) -> BeliefRows:
        """Return the records whose lessons a variant was taught."""
        entry = self.variants.entries[label]
        return entry["trained_on"]["beliefs"] if entry.get("lessons") else {}

    def _records(self, rows: BeliefRows) -> list[Record]:
        return [Record.of(question, rows[question.id]) for question, _ in self.diagnosis.wrong() if question.id in rows]

    def _records_to_test(self) -> list[Record]:
        """Return the records whose tests every variant gets. Another tool's edit has them written for the purpose."""
        settings, wrong = self.settings, self.diagnosis.wrong()
        if settings.candidate and settings.belief_search == "own" and wrong:
            return self._records(self.mine())
        taught = {name: row for label in self._current_variants() for name, row in self._lessons_of(label).items()}
        stored = beliefs_file.read_beliefs(self.folder)
        current = [q.id for q, _ in wrong if stored.get(q.id, {}).get("answer", q.answer) == q.answer]
        return self._records(taught | only(stored, current))

    def _router(self, label: str, adapter: Literal["scoped", "none"]) -> Router | None:
        """Return the route by which `rectify serve` would serve a variant with its scope."""
        scope = stored_scope(self.variants.path(label)) if self.uses_scope or adapter == "none" else None
        rows = [] if "path" in self.variants.entries[label] else self.splits["train"]  # another run's had its own
        return Router(Learnt.of(scope, rows), adapter, self.settings.system_prompt) if scope else None

    def _current_variants(self) -> list[str]:
        """Return the folder's own variants that were trained on today's questions and prompt."""
        own = (label for label, e in self.variants.entries.items() if "path" not in e and e["basis"] == self.basis)
        return [label for label in own if (self.variants.models / label).is_dir()]

    def _save_scopes(self) -> None:
        """Store the scope beside each adapter that holds today's corrections. Changing it needs no training."""
        for label in self._current_variants() if self.uses_scope and is_main() else ():
            entry = self.variants.entries[label]
            if entry["method"] == "notes" or (is_adapter(self.variants.path(label)) and entry["method"] != "control"):
                if (key := digest(rows := self._lessons_of(label))) not in self.scopes:
                    self.scopes[key] = build_scope(self.diagnosis, rows, self.outside, self.settings.scope_model)
                self.variants.add_scope(label, self.scopes[key])
        processes().wait_for_everyone()

    def _register_candidates(self) -> None:
        """Enter the candidates and the previous run's model among the variants. A server stays for one command."""
        variants = self.variants
        for label, entry in list(variants.entries.items()):
            if is_url(entry.get("path", "")) or (self.previous and entry["method"] == LABEL):
                del variants.entries[label]
        for path in self.settings.candidate:
            if path in self.servers:
                number = list(self.servers).index(path) + 1
                name, key = "served" if len(self.servers) == 1 else f"served-{number}", digest(path)
            else:
                name, key = re.sub(r"[^\w.-]", "-", Path(path).name), identity(path)
            variants.add_candidate(name, path, {"method": "candidate", **self._origin(key)})
        if previous := self.previous:
            label = previous.counterpart(list(self.settings.labels))
            asked = set(map(prompt_key, self.splits["train"] + self.splits["eval"]))
            entry = {"method": LABEL, **self._origin(identity(previous.path(label)))}
            entry["model"] = previous.variants[label]["model"]
            entry["withdrawn"] = [q.question for q in previous.trained_questions() if prompt_key(q) not in asked]
            variants.add_candidate(LABEL, previous.path(label), entry)
        variants.save_record()
        for unknown in variants.unrecorded():
            logger.warning(f"{unknown} is not one of the run's variants. To evaluate it, name it with --candidate.")

    def _local_variants(self) -> Iterator[str]:
        for label, entry in self.variants.entries.items():
            path = self.variants.path(label)
            if Path(path).is_absolute() and not Path(path).exists():
                logger.warning(f"{label} is left out, because {path} is gone.")
            elif entry["model"] != self.loader.fingerprint:
                logger.warning(f"{label} is left out, because it was made for another model. It stays in {path}.")
            elif path not in self.servers:
                yield label

    def _splits_to_ask(self) -> Splits:
        """Return the run's splits with the rewordings, and with bundled questions if too few are held out."""
        more = {"rewordings": reworded(self.splits["train"], "rewordings")}
        if self.settings.probes:  # without which nothing ships
            needed, config = held_out_needed(self.settings.min_kept), self.loader.config()
            more["bundled"] = bundled_questions(self.evaluator, self.vanilla, config, self.splits, needed)
        return self.splits | {name: split for name, split in more.items() if split}

    def _ask_models(self, evaluation: Evaluation) -> None:
        local, original = list(self._local_variants()), self.settings.served_original
        # A served original is `vanilla` itself, unless there are local variants, which need the local one.
        baseline = "served-original" if original and local else "vanilla"
        if local or not original:
            evaluation.add_original(self.original)
        for label in local:
            path, tested = self.variants.path(label), self.variants.entries[label]["method"] not in ONLY_COMPARED
            if notes.holds_notes(path) and (router := self._router(label, "none")):
                evaluation.add_variant(RoutedResponder(self.original, router, label), tested=tested)
                continue
            try:
                model = LocalResponder(self.loader.saved(label, path))
                evaluation.add_variant(model, self._router(label, "scoped"), tested=tested)
            except (FloatingPointError, RectifyError) as error:
                if "path" in self.variants.entries[label]:  # or it would stop every later evaluation
                    del self.variants.entries[label]
                    self.variants.save_record()
                raise (error if isinstance(error, RectifyError) else not_numbers(label)) from None
        if original:
            evaluation.add_original(ServedResponder(Server(original), baseline))
        for label, entry in self.variants.entries.items():
            if entry.get("path") in self.servers:
                evaluation.add_variant(ServedResponder(self.servers[entry["path"]], label), baseline=baseline)

    def _evaluation(self) -> Evaluation:
        """A judge grades only here, so that naming one changes nothing of what is trained."""
        evaluator, cache, judge = copy(self.evaluator), self.folder.cache, self.judge
        if judge and self.settings.grader == "contains":
            evaluator.grading = Grading(f"judge:{self.settings.judge}", lambda _: judge)
        decide = partial(judge.decide, cache=cache) if judge else None
        testing = Testing(evaluator, self.config, self._records_to_test(), self.tests, cache, decide)
        taught = [question for question, _ in self.diagnosis.wrong()] or self.splits["train"]
        records = (record for label in self._current_variants() for record in self._records(self._lessons_of(label)))
        trained_on = self.outside + [own.turns[-1] for record in records for own in record.lessons + record.anchors]
        splits = self._splits_to_ask()
        return Evaluation(evaluator, self.settings, self.vanilla, splits, taught, trained_on, testing, decide)

    def evaluate(self, only_trained: bool = False) -> Outcome:
        """Measure every variant, and store the results and the report.

        The verdict is about the candidates, if any are named, and with `only_trained` about this run's methods.
        """
        enter_stage("evaluating")
        settings, entries = self.settings, self.variants.entries
        evaluation = self._evaluation()
        self._save_scopes()
        self._register_candidates()
        self._ask_models(evaluation)
        measured = evaluation.finish()
        if self.previous and is_main():
            self.previous.withdrawn(self.splits).remove_from(self.folder, measured.predictions + measured.probed)
        self.record["evaluated"] = datetime.now(UTC).isoformat(timespec="seconds")
        self.variants.save_record()
        outcome = Outcome(self.record, measured.variants, measured.predictions, measured.probed)
        outcome = in_context(outcome, self.folder, self.splits, settings)
        outcome.forms, outcome.tests = evaluation.testing.forms, evaluation.testing.tests
        outcome.causes = self._causes(outcome.beliefs, evaluation)
        if only_trained or settings.candidate:
            own = [f"{v}-merged" if settings.merge and f"{v}-merged" in entries else v for v in settings.labels]
            named = [label for label, entry in entries.items() if entry.get("path") in settings.candidate]
            outcome.about = named + (own if only_trained else [])
        if is_main():
            write_outcome(self.folder, outcome)
            for label in set(self._current_variants()) & set(outcome.edited):
                self.variants.write_card(label, outcome)
        processes().wait_for_everyone()
        return outcome

    def _causes(self, beliefs: BeliefRows, evaluation: Evaluation) -> list[Json]:
        rows = [row for row in beliefs.values() if premise_of(row["spurious"])]
        if not rows:
            return []
        answers = evaluation.answers["vanilla"]
        answered = [pair for name, split in self.splits.items() for pair in zip(split, answers[name], strict=True)]
        return shared_causes(Experiments(self.vanilla.model, self.evaluator.prompter, self.settings), rows, answered)
