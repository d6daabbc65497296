"""A run that is open: its settings, its folder, its models, and what the original answers."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from datetime import date
from importlib.metadata import version

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..answering.diagnosis import Diagnosis, diagnose
from ..answering.evaluator import Evaluator
from ..answering.judge import Judge
from ..answering.prompting import tells_date
from ..answering.served import Server, is_url
from ..beliefs.record import Record, records_of
from ..beliefs.search import belief_room
from ..data.loading import as_row
from ..data.own_tests import OwnTest
from ..data.records import Json, Splits, digest
from ..data.text import shortened
from ..errors import RectifyError
from ..evaluation.responders import LocalResponder, Responder, ServedEvaluator, ServedResponder
from ..models.cache import processes
from ..models.loading import check_changes_something, dtype_name, is_adapter, load_tokenizer
from ..scope.building import build_scope
from ..scope.scope import Scope
from ..settings import Settings
from ..terminal import is_main
from . import notes, provenance
from .files import FORMAT_VERSION
from .folder import Folder
from .mining import Mining
from .model_loader import ModelLoader
from .previous import Previous
from .provenance import BeliefRows
from .splits import HELD_OUT_RIGHT, file_digests, hold_out, outside_messages, protect_sources, reworded
from .variants import Variants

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
        served = None if local is settings else ServedResponder(Server(str(settings.model)), "vanilla")
        self.evaluator = (
            ServedEvaluator(tokenizer, settings, served)
            if served
            else Evaluator(tokenizer, settings, belief_room(settings))
        )
        self.grader_code = self.evaluator.grading.source  # a misspelt grader fails here
        self.loader = ModelLoader(self.folder, local, self.evaluator, model)
        self.vanilla, self.starting_adapter = self.loader.vanilla, self.loader.starting_adapter()
        self.original: Responder = served or LocalResponder(self.vanilla)
        if served:
            self.loader.fingerprint = digest(settings.model, served.server.model)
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
        splits, settings, evaluator = self.splits, self.settings, self.evaluator
        if settings.answer_server:  # its replies are stored, so that it need not run while the same GPUs train
            journal = self.vanilla.journal(f"served-{digest(self.vanilla.key, settings.answer_server)}")
            served = ServedResponder(Server(settings.answer_server), "vanilla", journal)
            evaluator = ServedEvaluator(evaluator.tokenizer, settings, served)
        diagnosis = diagnose(evaluator, self.vanilla, splits["train"], splits.get("retain", []))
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

    def check_has_work(self) -> None:
        if not self.previous:  # with which no correction means that all have been withdrawn
            self.diagnosis.check_has_work()

    def mine(self) -> BeliefRows:
        """Add to `beliefs.jsonl` what it lacks, and return it as it then stands, with the user's edits."""
        self.check_has_work()
        earlier = self.previous.beliefs() if self.previous else {}
        rows, self.record["beliefs"] = self.mining.complete(self.diagnosis, self.record.get("beliefs", {}), earlier)
        self.variants.save_record()
        return rows

    def records(self, rows: BeliefRows) -> list[Record]:
        written = (question for question, _ in self.diagnosis.wrong() if question.id in rows)
        return list(records_of(written, rows).values())

    def save_scopes(self) -> None:
        """Store the scope beside each adapter that holds today's corrections. Changing it needs no training."""
        for label in self.variants.current(self.basis) if self.uses_scope and is_main() else ():
            entry = self.variants.entries[label]
            if entry["method"] == "notes" or (is_adapter(self.variants.path(label)) and entry["method"] != "control"):
                if (key := digest(rows := self.variants.lessons_of(label))) not in self.scopes:
                    self.scopes[key] = build_scope(self.diagnosis, rows, self.outside, self.settings.scope_model)
                self.variants.add_scope(label, self.scopes[key])
        processes().wait_for_everyone()

    def origin(self, key: str) -> Json:
        return {"key": key, "basis": self.basis, "model": self.loader.fingerprint}
