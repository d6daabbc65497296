"""`BeliefUnlearningTrainer`: it answers the questions, has their records written, and trains on those in rounds.

A record is in `beliefs/record.py`. What a round teaches is in `training/lesson_curriculum.py`. The loss is in
`training/objective.py`, and its core, the paper's Equation 9, in `training/paper.py`.
"""

import json
import logging
import math
import random
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, PeftConfig, PeftModel
from torch.utils.data import DataLoader
from transformers import PreTrainedModel, PreTrainedTokenizerBase, TrainingArguments
from transformers.trainer import OPTIMIZER_NAME
from transformers.trainer_utils import TrainOutput
from trl import SFTConfig

from .answering.diagnosis import Diagnosis, as_retained, diagnose
from .answering.writers import StoredWriter
from .beliefs.finding import record_rows
from .beliefs.search import BeliefFinder
from .config import MUON, as_config, for_whole_weights
from .data.loading import usable_questions
from .data.records import Json, Question
from .errors import NothingToTrain, RectifyError
from .models import eight_bits
from .models.cache import LazyModel
from .models.loading import as_peft_model
from .patch.config import PatchConfig
from .patch.curriculum import PatchCurriculum
from .patch.optimizer import NormalisedSGD
from .scope.building import build_scope
from .training import rounds, whitening
from .training.anchor import GeneralText, KLAnchor
from .training.curriculum import Curriculum
from .training.evaluating_trainer import EvaluatingTrainer
from .training.guard import WATCHED_ANSWERS, Guard, Snapshot
from .training.lesson_curriculum import LessonCurriculum
from .training.methods import method_named
from .training.muon import COMMON, muon_for
from .training.pairs import KEPT, PAIR, DataSource, has_layout, rereadable
from .training.row_maker import retained_rows
from .training.rows import Example, row_of
from .training.setup import SkipFrozenLayers, check_arguments, check_head, load_for_training
from .upstream import use_one_gpu

logger = logging.getLogger(__name__)


def curriculum_class(peft_config: PeftConfig | None, recipe: str) -> type[Curriculum]:
    if isinstance(peft_config, PatchConfig):
        return PatchCurriculum
    return Curriculum if recipe == "paper" else LessonCurriculum


@contextmanager
def _overriding(args: TrainingArguments, **values: object) -> Iterator[None]:
    before = {name: getattr(args, name) for name in values}
    vars(args).update(values)
    try:
        yield
    finally:
        vars(args).update(before)


class BeliefUnlearningTrainer(EvaluatingTrainer):
    """Corrects a model by suppressing spurious beliefs and enhancing true ones.

    Args:
        model: A causal language model, or its Hub id or folder. An adapter that it holds is trained further.
        args: A `BeliefUnlearningConfig`. An `SFTConfig` or `TrainingArguments` is converted to one.
        data_collator: Must be None, since the trainer builds its own rows.
        train_dataset: Questions, which `train` answers and searches itself, or pairs with `prompt`, `rejected` and
            `chosen`.
        eval_dataset: Pairs or questions, or a dict of several such sets.
        processing_class: The tokenizer. By default, the model's.
        retain_dataset: What must not change, as questions or as `prompt` and `completion`.
        curriculum: What each round teaches, where the questions are already answered. By default, `train` makes it.
        **kwargs: `SFTTrainer`'s other arguments, such as `peft_config`, `callbacks` and `optimizers`.
    """

    optimizer: Any  # accelerate wraps it, and each round makes a new one
    lr_scheduler: Any

    def __init__(
        self, model: str | PreTrainedModel, args: TrainingArguments | None = None, data_collator: None = None,
        train_dataset: DataSource = None, eval_dataset: DataSource = None,
        processing_class: PreTrainedTokenizerBase | None = None, *, retain_dataset: DataSource = None,
        curriculum: Curriculum | None = None, **kwargs: Any,
    ) -> None:  # fmt: skip
        check_arguments(data_collator=data_collator, **kwargs)
        if train_dataset is None:
            raise RectifyError(
                "`train_dataset` is required: pairs with `prompt`, `rejected` and `chosen`, or questions."
            )
        args, self.update_config = as_config(args), kwargs.get("peft_config")
        if isinstance(getattr(model, "active_peft_config", None), PatchConfig):
            raise RectifyError(
                "A patch cannot be trained further. Start from its base model, with all the corrections."
            )
        if isinstance(self.update_config, PatchConfig):
            kwargs["peft_config"] = replace(self.update_config, neurons={})
            args = args.with_default_recipe("patch-1")
        use_one_gpu(args)
        args.dataset_kwargs = {"skip_prepare_dataset": True}
        if isinstance(model, str):
            model, processing_class = load_for_training(
                model, processing_class, args, kwargs.pop("quantization_config", None)
            )
        self.uses_cache = getattr(model.config, "use_cache", True)
        model, stand_in = as_peft_model(model), Dataset.from_dict({"input_ids": [[0]]})
        self.switches_off = isinstance(self.update_config, LoraConfig) and not isinstance(model, PeftModel)
        if not (self.update_config or isinstance(model, PeftModel) or curriculum):
            args = for_whole_weights(args)
        check_head(getattr(model, "active_peft_config", self.update_config))
        datasets = stand_in, rereadable(eval_dataset)
        with _overriding(args, model_init_kwargs=None):  # or TRL would say that they are ignored
            super().__init__(model, args, rounds.collate, *datasets, processing_class, **kwargs)
        self.train_dataset, self.curriculum = rereadable(train_dataset), curriculum
        self._take(self.train_dataset, rereadable(retain_dataset))
        self.round, self.examples = 0, list[Example]()
        self.own_optimizer = self.optimizer is None and self.lr_scheduler is None
        self.moments: dict[torch.Tensor, Any] = {}  # the optimizer's state, on its way from one round to the next
        self.resumes_optimizer = False  # from a checkpoint, whose state has the common directions
        self.carry_best, self.checkpoint_limit = rounds.CarryBest(), args.save_total_limit
        self.guard = Guard(self.model, self.inner, args, args.per_device_eval_batch_size)
        for callback in (SkipFrozenLayers(), self.carry_best, *([self.guard] if args.guard != "off" else [])):
            self.add_callback(callback)

    def _take(self, train: DataSource, retain: DataSource) -> None:
        self.kept: list[Example] = self._pairs(retain, KEPT) if retain is not None and has_layout(retain, KEPT) else []
        self.retained = [] if retain is None or self.kept else usable_questions(retain)
        self.pairs: list[Example] = []
        self.questions: list[Question] = []
        if self.curriculum:
            return
        if has_layout(train, PAIR):
            if isinstance(self.update_config, PatchConfig):
                raise RectifyError("A patch is keyed on each question's subject, so it trains on questions, not pairs.")
            self.pairs = self._pairs(train, PAIR)
            self.kept += [Example(q.id, retained_rows(self.maker, q, None)) for q in as_retained(self.retained)]
        else:
            self.questions = usable_questions(train)

    def _make_curriculum(self, stored: Json | None) -> None:
        """Answer and search the questions with the original model, unless a checkpoint has `stored` the results."""
        if self.questions and not self.curriculum:
            kind = curriculum_class(self.update_config, self.args.recipe_name)
            diagnosis, beliefs = Diagnosis(self.questions, as_retained(self.retained), {}), {}
            if not stored:
                model = LazyModel(lambda: self.model)
                finder = BeliefFinder(self.evaluator, self.args)
                writer = StoredWriter(self.args.writer, None, model, self.evaluator.tokenizer)
                wanted = self.evaluator.prompter.answers_in_sentences if kind is LessonCurriculum else lambda _: False
                with self.original.in_place():
                    diagnosis = diagnose(self.evaluator, model, self.questions, self.retained)
                    beliefs = record_rows(finder, writer, model, diagnosis.wrong(), wanted)
            self.curriculum = kind(self.evaluator, self.args, method_named("belief"), diagnosis, beliefs)

    def _prepare(self, stored: Json | None, resumed: bool) -> None:
        """Record what the curriculum and the guard need of the original model."""
        with self.original.in_place():
            if self.curriculum and stored:
                self.curriculum.restore(stored)
            elif self.curriculum:
                self.curriculum.prepare(self.model)
            if self.args.guard != "off":
                self._start_guard()
        if self.curriculum:
            self.curriculum.arrange(self.model, resumed=resumed)
        if isinstance(self.curriculum, PatchCurriculum):
            self.original = Snapshot(self.model)

    def _start_guard(self) -> None:
        probes = (self.curriculum.probes() if self.curriculum else []) + self.kept[:WATCHED_ANSWERS]
        passages = GeneralText(self.evaluator).passages("measure")
        text = [Example("text", [row_of("anchor", span)]) for span in passages]
        self.guard.watch(self._usable(probes, weighted=False), self._usable(text, weighted=False))

    @property
    def _step_size(self) -> int:
        return int(self.args.train_batch_size * self.args.gradient_accumulation_steps * self.args.world_size)

    def _round_examples(self) -> list[Example]:
        args, rng = self.args, random.Random(f"{self.args.seed} {self.round}")
        if self.curriculum:
            examples = self.curriculum.examples(
                self.round, math.ceil(args.min_steps * self._step_size / args.num_train_epochs)
            )
        else:
            examples = [Example(pair.name, list(pair.rows)) for pair in self.pairs]
            if args.anchor_weight:
                KLAnchor(self.evaluator).spread(examples, rng)
        if not (examples := self._usable(examples)):
            raise NothingToTrain("Nothing is left to train on: every row is empty, cut off, too long or weighted 0.")
        return self._with_references(examples + self._usable(self.kept))

    def train(self, resume_from_checkpoint: str | Path | bool | None = None, **kwargs: Any) -> TrainOutput:
        """Answer, search and train, then repeat for what is still wrong. The model is left in eval mode.

        `max_steps`, `save_total_limit` and `load_best_model_at_end` apply to all rounds together.

        Args:
            resume_from_checkpoint: A checkpoint's folder, or True for the latest one in `output_dir`.
            **kwargs: The other arguments of `Trainer.train`.
        """
        checkpoint, state = rounds.resume_point(self.args.output_dir, resume_from_checkpoint)
        self.round, self.history = state["round"], state["history"]
        self._make_curriculum(state["curriculum"])
        self.carry_best.best, self.checkpoint_limit = (None, None), self.args.save_total_limit
        with eight_bits.frozen_layers(self.model) if isinstance(self.curriculum, LessonCurriculum) else nullcontext():
            self._prepare(state["curriculum"], resumed=bool(checkpoint))
            output = self._train_rounds(checkpoint, kwargs)
        self.state.log_history, self.state.global_step = self.history, output.global_step
        best = self.state.best_model_checkpoint
        if best and self.args.load_best_model_at_end:
            self.load_best_checkpoint()
        if best and self.args.should_save:
            rounds.prune(self.args.output_dir, self.checkpoint_limit, best, keep_latest=False)
        if not all(weight.isfinite().all() for weight in self.model.parameters() if weight.requires_grad):
            raise RectifyError("Training diverged: some weights are no longer numbers. Lower `learning_rate`.")
        return output

    def _train_rounds(self, checkpoint: Path | None, options: dict[str, Any]) -> TrainOutput:
        """Train until nothing is wrong or the rounds are used up. With `max_steps`, until exactly those are taken."""
        curriculum, budget = self.curriculum, self.args.max_steps
        count = self.args.rounds + curriculum.warm_up_rounds if curriculum else 1
        while True:
            taken = self.history[-1]["step"] if self.history else 0
            last = self.round + 1 >= count or not self.own_optimizer
            output = self._train_round(checkpoint, budget - taken if budget > 0 else -1, last, options)
            self.history += [
                log | {"round": self.round + 1, "step": taken + log["step"]} for log in self.state.log_history
            ]
            output = output._replace(global_step=taken + output.global_step)
            stopped = self.state.global_step < self.state.max_steps or self.guard.stopped
            if not curriculum or stopped or self.round + 1 >= count or 0 < budget <= output.global_step:
                return output
            if not curriculum.review(self.model):
                if budget <= 0:
                    return output
                curriculum.latest = dict(curriculum.diagnosis.answers)  # the steps that are left teach it all again
            if not self.own_optimizer:
                logger.warning(
                    "Some answers are still wrong, but only one round runs with your own `optimizers`, since each "
                    "round needs a new schedule. Use `optimizer_cls_and_kwargs`, or raise `num_train_epochs`."
                )
                return output
            self.round, checkpoint = self.round + 1, None

    def _train_round(
        self, checkpoint: Path | None, steps_left: int, last: bool, options: dict[str, Any]
    ) -> TrainOutput:
        """Train one round of at most `steps_left` steps, if that is positive. The `last` round takes them all."""
        self.examples, args = self._round_examples(), self.args
        if self.own_optimizer:
            carried = self.round and not checkpoint and self.curriculum and self.curriculum.keeps_optimizer
            self.moments = dict(self.optimizer.state) if carried else {}
            self.resumes_optimizer = bool(checkpoint and (checkpoint / OPTIMIZER_NAME).exists())
            self.optimizer = self.lr_scheduler = None
        usual_steps = math.ceil(args.num_train_epochs * math.ceil(len(self.examples) / self._step_size))
        with _overriding(
            args,
            learning_rate=args.learning_rate
            * (self.curriculum.plan(self.round).learning_rate if self.curriculum else 1),
            max_steps=steps_left if last or steps_left < usual_steps else -1,
            load_best_model_at_end=False,
            save_total_limit=None,
        ):
            output = super().train(checkpoint and str(checkpoint), **options)
        self.model.eval()
        self.inner.config.use_cache = self.uses_cache
        return output

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        if self.optimizer is None and isinstance(self.update_config, PatchConfig):
            values = [weight for weight in self.model.parameters() if weight.requires_grad]
            self.optimizer = NormalisedSGD(values, self.args.learning_rate)
        with_muon = self.args.optim == MUON
        if self.optimizer is None and with_muon and self.optimizer_cls_and_kwargs is None:
            self.optimizer = muon_for(self.model, self.args.learning_rate, self.args.weight_decay)
            if self.optimizer and self.examples and not (self.moments or self.resumes_optimizer):
                self._whiten()
        with _overriding(self.args, optim=SFTConfig.optim if with_muon else self.args.optim):
            optimizer: torch.optim.Optimizer = super().create_optimizer(*args, **kwargs)
        optimizer.state.update(self.moments)
        self.moments = {}
        return optimizer

    def _whiten(self) -> None:
        is_original = self.original.is_current()
        found = whitening.measure(self.model, self.inner, self.examples)
        self.moments = {weight: {COMMON: directions} for weight, directions in found.items()}
        if is_original:  # a new adapter still changes nothing, but has other weights
            self.original = Snapshot(self.model)

    def checkpoint_parent(self) -> Path:
        return rounds.round_folder(self.args.output_dir, self.round)

    def save_checkpoint(self) -> None:
        if self.guard.stopped:
            return  # the weights are an earlier step's, and the optimizer's state is not
        if self.args.should_save:
            folder = self.checkpoint_parent() / f"checkpoint-{self.state.global_step}"
            folder.mkdir(parents=True, exist_ok=True)
            curriculum = self.curriculum and self.curriculum.state()
            state = {"round": self.round, "history": self.history, "curriculum": curriculum}
            (folder / rounds.STATE).write_text(json.dumps(state), encoding="utf-8")
        self.save_stock_checkpoint()
        if self.args.should_save:
            rounds.prune(self.args.output_dir, self.checkpoint_limit, self.state.best_model_checkpoint)

    def save_scope(self, folder: str) -> None:
        """A new LoRA that was trained on questions gets the scope that a run would give it."""
        if self.switches_off and self.questions and isinstance(self.curriculum, LessonCurriculum):
            build_scope(self.curriculum.diagnosis, self.curriculum.beliefs).save_pretrained(folder)

    def get_train_dataloader(self) -> DataLoader[Example]:
        """Return the batches of the round that is under way."""
        return self.accelerator.prepare(rounds.loader(self.examples, self, self.round))

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        logs |= self.guard.readings
        self.guard.readings = {}
        super().log(logs, start_time)

    def card_results(self) -> dict[str, str]:
        titles = {
            "eval_accuracy": "Accuracy on the evaluation questions",
            "eval_loss": "Loss on the evaluation set",
            "guard/perplexity_ratio": "Perplexity on general text, as a multiple of the original's",
        }
        if self.guard.probes:
            titles["guard/kept"] = "Share kept, of a sample of right answers"
        last = {key: value for log in self.state.log_history for key, value in log.items()}
        if self.guard.stopped:  # the last figures are of discarded weights
            return {}
        return {title: f"{last[key]:.3f}" for key, title in titles.items() if key in last}
