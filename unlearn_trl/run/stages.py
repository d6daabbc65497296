"""A run's stages: answer, mine, train, evaluate. Each does only what the folder does not hold already."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..errors import RectifyError
from ..models import dtype_name, identity, load_tokenizer, processes
from ..questions.loading import as_row
from ..questions.records import SIDES, Prediction, Question
from ..settings import FitSettings, KnowledgeSettings, Settings, UnlearningSettings, values
from ..targets.curriculum import Curriculum
from ..targets.general import watches_replies
from ..targets.knowledge import KnowledgeFinder
from ..targets.methods import RowMaker, method_named
from ..terminal import say
from . import review
from .folder import FORMAT_VERSION, Folder, digest
from .results import summarise
from .splits import HELD_OUT_RIGHT, Splits, hold_out, rewordings
from .workbench import Subject, Workbench, question_key

LIBRARIES = ("belief-rectify", "torch", "transformers", "trl", "peft")


class Run:
    def __init__(self, settings: Settings, splits: Splits, model: Any = None, tokenizer: Any = None) -> None:
        if model is None and not settings.model:
            raise RectifyError("Name a model with --model.")
        dtype = dtype_name(settings.dtype) if model is None else str(model.dtype).removeprefix("torch.")
        self.settings = settings = replace(settings, dtype=dtype)  # type: ignore[arg-type]
        self.folder, self.splits, self.state = Folder(settings.output_dir), splits, processes()
        self.folder.record()
        self.bench = Workbench(
            self.folder, settings, model, tokenizer or load_tokenizer(settings.model or model.name_or_path)
        )
        self.candidates = {name: identity(name) for name in settings.candidate}  # an unknown one fails before any work
        self.first: dict[str, list[Prediction]] = {}

    def check_methods(self) -> None:
        """A method that cannot be loaded, or that lacks its evidence, fails before any work."""
        for name in self.settings.method:
            if method_named(name).source == "evidence":
                self._knowledge()

    def _knowledge(self) -> KnowledgeFinder:
        maker = RowMaker(self.bench.examiner.prompter, self.settings)
        return KnowledgeFinder(maker, self.settings, self.splits["train"] + self.splits.get("retain", []))

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Hold the folder, with the untouched model's answers in it."""
        with self.folder.locked() if self.state.is_main_process else nullcontext():
            self.state.wait_for_everyone()
            self.record = self.folder.record()
            if not self.record:
                self.record = {"format_version": FORMAT_VERSION, "settings": asdict(self.settings), "variants": {}}
                self._save_record()
            self._answer()
            yield

    def _save_record(self) -> None:
        self.state.wait_for_everyone()
        if self.state.is_main_process:
            self.folder.write("run.json", self.record)
        self.state.wait_for_everyone()

    def _answers(self, subject: Subject) -> dict[str, list[Prediction]]:
        answers = iter(self.bench.answers(subject, [q for questions in self.splits.values() for q in questions]))
        return {name: [next(answers) for _ in questions] for name, questions in self.splits.items()}

    def _answer(self) -> None:
        splits, bench = self.splits, self.bench
        if "eval" not in splits:
            answers = bench.answers(bench.vanilla, splits["train"])
            right = [q for q, p in zip(splits["train"], answers, strict=True) if p.correct]
            hold_out(splits, right, HELD_OUT_RIGHT, self.settings.seed)
        if "transfer" not in splits and (reworded := rewordings(splits["train"])):
            splits["transfer"] = reworded
        self.first = self._answers(bench.vanilla)
        keys = {name: digest([(q.id, question_key(q)) for q in questions]) for name, questions in splits.items()}
        self.basis = digest(bench.vanilla.key, keys["train"], keys.get("retain"))  # what any variant was made from
        fingerprints = {"model": bench.fingerprint, "data": keys, "basis": self.basis}
        if self.state.is_main_process:
            if fingerprints != self.record.get("fingerprints"):
                self.folder.forget_results()
            self.folder.write_rows(
                "questions.jsonl", (as_row(q) | {"split": n} for n, qs in splits.items() for q in qs)
            )
        self.record |= {
            "settings": asdict(self.settings),
            "prompt": splits["train"] and bench.examiner.prompter.before_answer(splits["train"][0]).text,
            "versions": {name: version(name) for name in LIBRARIES},
            "fingerprints": fingerprints,
            "variants": {label: v for label, v in self.record["variants"].items() if v["basis"] == self.basis},
        }
        self._save_record()

    def _wrong(self) -> list[tuple[Question, Prediction]]:
        wrong = [(q, p) for q, p in zip(self.splits["train"], self.first["train"], strict=True) if not p.correct]
        if not wrong:
            raise RectifyError(
                f"The model answers all {len(self.splits['train'])} training questions right, so there is nothing to "
                "fix. Give it questions that it gets wrong, or use a stricter --grader."
            )
        return wrong

    def mine(self) -> None:
        cases = {question.id: (question, prediction) for question, prediction in self._wrong()}
        searches = {name: self.bench.search_of(*case) for name, case in cases.items()}
        rows = self.bench.beliefs([cases[name] for name in review.lacking(self.folder, searches)])
        if self.state.is_main_process:
            review.offer(self.folder, searches, rows)
        self.state.wait_for_everyone()

    def train(self, reviewed: bool = True) -> None:
        """Searched beliefs come from `beliefs.jsonl` if `reviewed`. Any others are shown in `beliefs/<label>.jsonl`."""
        wrong = self._wrong()
        for label, method in self.settings.labels.items():
            source, beliefs, facts = method_named(method).source, None, {}
            if source == "search" and reviewed:
                self.mine()
                beliefs = review.read_beliefs(self.folder)
            elif source == "search":
                beliefs = self._shown(label, self.bench.beliefs(wrong))
            elif source == "evidence":
                beliefs = self._shown(label, self.bench.knowledge(knowledge := self._knowledge(), wrong))
                facts = {"pool": len(knowledge.pool), "knowledge": values(self.settings, KnowledgeSettings)}
            elif method == "control" and not any(
                p.correct for name in ("train", "retain") for p in self.first.get(name, [])
            ):
                say("`control` is left out: it trains on right answers, and there are none.")
                continue
            self._train(label, method, beliefs)
            if facts:
                self.record["variants"][label] |= facts
                self._save_record()
            if self.settings.merge:
                self._merge(label)

    def _shown(self, label: str, rows: list[dict[str, Any]]) -> dict[str, Any]:
        if self.state.is_main_process:
            self.folder.write_rows(f"beliefs/{label}.jsonl", rows)
        return {row["id"]: row for row in rows}

    def _holds(self, label: str, key: str) -> bool:
        """Whether the variant is there already. If not, whatever had its name is forgotten first."""
        if self.record["variants"].get(label, {}).get("key") == key and (self.folder.path / "models" / label).is_dir():
            return True
        for name in (label, f"{label}-merged"):
            self.record["variants"].pop(name, None)
        if self.state.is_main_process:
            self.folder.forget_results()
        self._save_record()
        return False

    def _copied(self, label: str, key: str) -> bool:
        """Whether the same training was there under another name."""
        models, variants = self.folder.path / "models", self.record["variants"]
        # A merged model has its adapter's key, and no log.
        twin = next(
            (n for n, v in variants.items() if v["key"] == key and v.get("log") and (models / n).is_dir()), None
        )
        if twin:
            if self.state.is_main_process:
                with self.folder.new_model(label) as path:
                    shutil.copytree(models / twin, path, dirs_exist_ok=True)
            variants[label] = dict(variants[twin])
            self._save_record()
        return bool(twin)

    def _train(self, label: str, method: str, beliefs: dict[str, Any] | None) -> None:
        from .fitting import fit  # trl is slow to import

        settings = self.settings
        used = values(settings, UnlearningSettings, FitSettings) | {"seed": settings.seed}
        texts = beliefs and {n: [[b["text"] for b in row[s]] for s in SIDES] for n, row in beliefs.items()}
        key = digest(
            self.basis, method + (method_named(method).code or ""), used, texts, texts and settings.belief_template
        )
        if self._holds(label, key) or self._copied(label, key):
            return
        retained = [replace(q, id=f"retain/{q.id}") for q in self.splits.get("retain", [])]
        answered = zip(self.splits["train"] + retained, self.first["train"] + self.first.get("retain", []), strict=True)
        first = {q.id: replace(p, id=q.id) for q, p in answered}
        curriculum = Curriculum(self.bench.examiner, settings, self.splits["train"], retained, method, first, beliefs)
        self.bench.vanilla.release()
        scratch = self.folder.path / "cache" / f"training-{key}"
        trainer = fit(self.bench.fresh(settings.adapter), curriculum, settings, label, scratch)
        if self.state.is_main_process:
            with self.folder.new_model(label) as path:
                trainer.model.save_pretrained(path)
                if trainer.inner is trainer.model:
                    curriculum.examiner.tokenizer.save_pretrained(path)
        curves = [
            {k: v for k, v in log.items() if k in ("step", "round") or k.endswith("loss")}
            for log in trainer.state.log_history
            if "loss" in log
        ]
        self.record["variants"][label] = {
            "method": method, "key": key, "basis": self.basis, "settings": used, "guard": trainer.guard.verdict,
            "too_long": trainer.too_long, "without_beliefs": curriculum.without_beliefs(), "log": curves,
        }  # fmt: skip
        self._save_record()
        if self.state.is_main_process:
            shutil.rmtree(scratch, ignore_errors=True)

    def _merge(self, label: str) -> None:
        variant, name, adapter = self.record["variants"][label], f"{label}-merged", self.folder.path / "models" / label
        if not (adapter / "adapter_config.json").exists() or self._holds(name, variant["key"]):
            return
        if self.state.is_main_process:
            with self.folder.new_model(name) as path:
                self.bench.fresh(str(adapter), load_in_4bit=False).merge_and_unload().save_pretrained(path)
                self.bench.examiner.tokenizer.save_pretrained(path)
        self.record["variants"][name] = variant | {"log": []}
        self._save_record()

    def _add_candidates(self) -> None:
        variants = self.record["variants"]
        for path, key in self.candidates.items():
            label = re.sub(r"[^\w.-]", "-", Path(path).name)
            while label == "vanilla" or (label in variants and variants[label].get("path") != path):
                label += "-candidate"
            variants[label] = {"method": "candidate", "key": key, "basis": self.basis, "path": path}
        self._save_record()

    def evaluate(self) -> None:
        self._add_candidates()
        trained_on = self.first["train"] + self.first.get("retain", [])
        writes = watches_replies(self.bench.examiner.prompter, self.splits["train"], any(p.correct for p in trained_on))
        answers, extras = {"vanilla": self.first}, {"vanilla": self.bench.side_effects(self.bench.vanilla, writes)}
        self.bench.vanilla.release()
        for label, variant in self.record["variants"].items():
            path = variant.get("path") or str(self.folder.path.resolve() / "models" / label)
            if Path(path).is_absolute() and not Path(path).exists():
                say(f"{label} is left out, because {path} is gone.")
                continue
            subject = self.bench.subject(label, path)
            answers[label], extras[label] = self._answers(subject), self.bench.side_effects(subject, writes)
            subject.release()
        if self.state.is_main_process:
            rows = (
                {"variant": label, "split": name, "id": q.id, "question": q.question, "answer": q.answer} | vars(p)
                for label, by_split in answers.items()
                for name, predictions in by_split.items()
                for q, p in zip(self.splits[name], predictions, strict=True)
            )
            self.folder.forget_results()
            self.folder.write_rows("predictions.jsonl", rows)
            self.folder.write("results.json", summarise(answers, extras))
        self.state.wait_for_everyone()
