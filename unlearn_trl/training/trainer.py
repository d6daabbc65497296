"""`BeliefUnlearningTrainer`: suppresses spurious beliefs and enhances true ones, in rounds."""

import json
import math
import random
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft.helpers import disable_input_dtype_casting
from torch.utils.data import Sampler
from transformers import Trainer, TrainingArguments
from transformers.trainer_utils import TrainOutput
from trl import SFTTrainer

from fbbs_generate.runner import context_length

from ..errors import NothingToTrain, RectifyError
from ..questions.answering import Examiner
from ..questions.loading import read_questions
from ..questions.records import Question
from ..settings import ReadSettings
from ..targets import general
from ..targets.curriculum import Curriculum, shared_out
from ..targets.forward import forward
from ..targets.methods import RowMaker
from ..targets.pairs import KEPT, PAIR, has_layout, pair_examples
from ..targets.rows import Example, Row, row_of
from ..terminal import say
from . import checkpoints, objective
from .config import BeliefUnlearningConfig
from .guard import Guard, Snapshot
from .publishing import Publishing


class PaddedShuffle(Sampler[int]):
    """A seeded order for each epoch, filled up to whole batches with the empty example that ends the data set.

    Otherwise several processes would fill their last batch with repeats, and differ from one.
    """

    def __init__(self, trainer: Any) -> None:
        self.trainer, self.count = trainer, len(trainer.train_dataset) - 1
        self.padding = -self.count % (trainer.args.train_batch_size * trainer.args.world_size)

    def __len__(self) -> int:
        return int(self.count + self.padding)

    def __iter__(self) -> Iterator[int]:
        args, order = self.trainer.args, list(range(self.count))
        seed = args.seed if args.data_seed is None else args.data_seed
        random.Random(f"{seed} {self.trainer.round} {int(self.trainer.state.epoch or 0)}").shuffle(order)
        return iter(order + [self.count] * self.padding)


def collate(examples: list[Example]) -> dict[str, Any]:
    return {"examples": examples, "batch": torch.zeros(len(examples))}  # the tensor tells Trainer the batch's size


def _config(args: Any) -> BeliefUnlearningConfig:
    if args is None or isinstance(args, BeliefUnlearningConfig):
        return args or BeliefUnlearningConfig("belief-rectified")
    if not isinstance(args, TrainingArguments):
        raise RectifyError("`args` must be a BeliefUnlearningConfig.")
    return BeliefUnlearningConfig(**{f.name: getattr(args, f.name) for f in fields(args) if f.init})


class BeliefUnlearningTrainer(Publishing, SFTTrainer):
    """Trains on pairs (`prompt`, `rejected`, `chosen`) or on questions, and takes `SFTTrainer`'s arguments.

    `retain_dataset` holds what must not change, as questions or as `prompt` and `completion`.
    """

    optimizer: Any
    lr_scheduler: Any
    _name = "BeliefUnlearning"
    _tag_names = ["trl", "belief-rectify"]  # noqa: RUF012
    loss_is_scaled_for_ga = True  # each term is divided by its count in the whole step

    def __init__(
        self, model: Any, args: Any = None, data_collator: Any = None, train_dataset: Any = None,
        eval_dataset: Any = None, processing_class: Any = None, *, retain_dataset: Any = None, **kwargs: Any,
    ) -> None:  # fmt: skip
        unusable = {"data_collator": data_collator, **kwargs}
        for name in ("data_collator", "compute_loss_func", "compute_metrics", "formatting_func"):
            if unusable.get(name) is not None:
                raise RectifyError(f"BeliefUnlearningTrainer builds its own rows and loss, so it cannot use `{name}`.")
        if train_dataset is None:
            raise RectifyError(
                "`train_dataset` is required: pairs with `prompt`, `rejected` and `chosen`, or questions."
            )
        args = _config(args)
        args.dataset_kwargs = {"skip_prepare_dataset": True}
        self.uses_cache = isinstance(model, str) or getattr(model.config, "use_cache", True)
        stand_in = Dataset.from_dict({"input_ids": [[0]]})
        super().__init__(model, args, collate, stand_in, eval_dataset, processing_class, **kwargs)
        self.inner = self.model.get_base_model() if hasattr(self.model, "get_base_model") else self.model
        self.original = Snapshot(self.model)
        self.examiner = Examiner(self._tokenizer, args)
        self.own_optimizer = self.optimizer is None and self.lr_scheduler is None
        self.round, self.too_long = 0, list[str]()
        self.evaluation_sets: dict[int, tuple[Any, list[Example], list[Question]]] = {}
        self.accuracy: dict[str, float] = {}  # of the evaluation in progress, until it is logged
        self.maker = RowMaker(self.examiner.prompter, args)
        self._take(train_dataset, retain_dataset)
        self.guard = Guard(self.model, self.inner, args)
        if args.guard != "off":
            self.add_callback(self.guard)

    def _send_telemetry(self) -> None:
        """Nothing leaves the machine unless the user asks."""

    def _pairs(self, dataset: Any, sides: Any) -> list[Example]:
        return pair_examples(dataset, sides, self.examiner.prompter, self.args.mask_shared)

    def _take(self, train: Any, retain: Any) -> None:
        self.kept: list[Example] = self._pairs(retain, KEPT) if retain is not None and has_layout(retain, KEPT) else []
        retained = [] if retain is None or self.kept else [replace(q, id=f"retain/{q.id}") for q in _questions(retain)]
        self.pairs: list[Example] = []
        self.curriculum: Curriculum | None = None
        if isinstance(train, Curriculum):
            self.curriculum = train
        elif has_layout(train, PAIR):
            self.pairs = self._pairs(train, PAIR)
            self.kept += [
                Example(q.id, [replace(self.maker.right_answer(q), role="retain"), *self.maker.ranking(q)])
                for q in retained
            ]
        else:
            self.curriculum = Curriculum(self.examiner, self.args, _questions(train), retained)

    def _usable(self, examples: list[Example], weighted: bool = True) -> list[Example]:
        """Without rows that count for nothing or are too long. A row is never cut, since its end is what matters."""
        limit = min(filter(None, (self.args.max_length, context_length(self.inner))), default=math.inf)
        usable, too_long = [], []
        for example in examples:
            rows = [
                row for row in example.rows if row.scored and (not weighted or objective.weight(self.args, row.role))
            ]
            if any(len(row.ids) > limit for row in rows if row.role != "anchor"):
                too_long.append(example.name)
            elif rows := [row for row in rows if len(row.ids) <= limit]:
                usable.append(Example(example.name, rows))
        if new := [name for name in dict.fromkeys(too_long) if name not in self.too_long]:
            self.too_long += new
            say(f"{len(new)} left out for being longer than {limit} tokens (`max_length`): {', '.join(new[:20])}")
        return usable

    def _with_references(self, examples: list[Example]) -> list[Example]:
        if lacking := objective.lacking_reference(self.args, examples):
            with self.original.in_place():
                objective.set_references(self.model, self.inner, lacking, self.args.per_device_eval_batch_size)
        return examples

    def _round_examples(self) -> list[Example]:
        args, rng = self.args, random.Random(f"{self.args.seed} {self.round}")
        if self.curriculum:
            step = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
            examples = self.curriculum.examples(self.round, math.ceil(args.min_steps * step / args.num_train_epochs))
        else:
            examples = [Example(pair.name, list(pair.rows)) for pair in self.pairs]
            if args.anchor_weight:
                general.anchor(examples, self.examiner.prompter, {}, rng)
        if not (examples := self._usable(examples)):
            raise NothingToTrain("Nothing is left to train on: every row is empty, cut off, too long or weighted 0.")
        return self._with_references(examples + self._usable(self.kept))

    def train(self, resume_from_checkpoint: Any = None, **kwargs: Any) -> TrainOutput:
        """Answer, search and train, then repeat for what is still wrong. The model is left in eval mode."""
        checkpoint, history = self._resume_point(resume_from_checkpoint)
        with self.original.in_place():
            if self.curriculum:
                self.curriculum.prepare(self.model)
            if self.args.guard != "off":
                probes = (self.curriculum.probes() if self.curriculum else []) + self.kept[:48]
                text = [
                    Example("text", [row_of("anchor", s)]) for s in general.passages(self.examiner.prompter, "measure")
                ]
                self.guard.watch(self._usable(probes, weighted=False), self._usable(text, weighted=False))
        while True:
            self.history, self.train_dataset = history, [*self._round_examples(), Example("padding", [])]
            if self.own_optimizer:
                self.optimizer = self.lr_scheduler = None
            peak = self.args.learning_rate
            self.args.learning_rate *= self.curriculum.pace(self.round) if self.curriculum else 1
            try:
                output = super().train(checkpoint and str(checkpoint), **kwargs)
            finally:
                self.args.learning_rate = peak
            before = history[-1]["step"] if history else 0
            history = history + [
                log | {"round": self.round + 1, "step": before + log["step"]} for log in self.state.log_history
            ]
            self.model.eval()
            self.inner.config.use_cache = self.uses_cache
            stopped = self.state.global_step < self.state.max_steps or (
                self.guard.verdict and self.args.guard == "stop"
            )
            last = stopped or not self.own_optimizer or self.round + 1 >= self.args.rounds
            if last or not self.curriculum or not self.curriculum.review(self.model):
                break
            self.round, checkpoint = self.round + 1, None
        self.state.log_history = history
        return TrainOutput(before + output.global_step, output.training_loss, output.metrics)

    def _resume_point(self, wanted: Any) -> tuple[Path | None, list[dict[str, Any]]]:
        self.round = 0
        if not wanted:
            if self.curriculum:
                self.curriculum.latest = {}
            return None, []
        checkpoint = checkpoints.latest(self.args.output_dir) if wanted is True else Path(wanted)
        if checkpoint is None or not (checkpoint / checkpoints.STATE).exists():
            raise RectifyError(f"There is no checkpoint of this trainer in {checkpoint or self.args.output_dir}.")
        state = json.loads((checkpoint / checkpoints.STATE).read_bytes())
        self.round = state["round"]
        if self.curriculum:
            self.curriculum.restore(state["curriculum"])
        return checkpoint, state["history"]

    def _get_output_dir(self, trial: Any) -> str:
        return str(checkpoints.round_folder(self.args.output_dir, self.round))

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        if self.guard.verdict and self.args.guard == "stop":
            return  # the weights are an earlier step's, and the optimizer's state is not
        if self.args.should_save:
            folder = Path(self._get_output_dir(trial), f"checkpoint-{self.state.global_step}")
            folder.mkdir(parents=True, exist_ok=True)
            state = {
                "round": self.round,
                "history": self.history,
                "curriculum": self.curriculum and self.curriculum.state(),
            }
            (folder / checkpoints.STATE).write_text(json.dumps(state), encoding="utf-8")
        Trainer._save_checkpoint(self, model, trial)

    def _get_train_sampler(self, train_dataset: Any = None) -> Sampler[int]:
        return PaddedShuffle(self)

    def get_batch_samples(self, epoch_iterator: Any, num_batches: int, device: Any) -> tuple[list[Any], None]:
        batches, _ = super().get_batch_samples(epoch_iterator, num_batches, device)
        mine = torch.tensor(
            objective.counts([example for batch in batches for example in batch["examples"]]), device=device
        )
        counts = (self.accelerator.reduce(mine, "sum") / self.args.world_size).tolist()  # gradients get averaged
        return [batch | {"counts": counts} for batch in batches], None

    def training_step(self, *args: Any, **kwargs: Any) -> Any:
        with ExitStack() as stack:
            if self.inner.device.type == "cpu" and self.inner.dtype == torch.bfloat16:
                # LoRA's weights stay in fp32, but its products need not.
                stack.enter_context(torch.autocast("cpu", torch.bfloat16))
                stack.enter_context(disable_input_dtype_casting(self.model))
            return super().training_step(*args, **kwargs)

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        examples = [example for example in inputs["examples"] if example.rows]
        # A process with only padding must still take part in the backward pass.
        out = forward(model, self.inner, examples or [Example("padding", [Row("retain", [0, 0], [1])])])
        counts = dict(zip(objective.TERMS, inputs.get("counts") or objective.counts(examples), strict=True))
        loss = out.log_probs.sum() * 0
        for role, values in objective.term_values(self.args, examples, out).items():
            loss = loss + objective.weight(self.args, role) * values.sum() / counts[role]
            self._metrics["train" if self.model.training else "eval"][f"{objective.TERMS[role]}_loss"] += (
                values.tolist()
            )
        return (loss, {}) if return_outputs else loss

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        logs |= self.accuracy | self.guard.readings
        self.accuracy, self.guard.readings = {}, {}
        super().log(logs, start_time)

    def evaluate(self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval") -> Any:
        """The loss and its terms on pairs. On questions, the right answers' loss and the accuracy."""
        dataset = self.eval_dataset if eval_dataset is None else eval_dataset
        if dataset is None:
            raise RectifyError("There is no `eval_dataset` to evaluate.")
        if isinstance(dataset, dict):
            parts = [self.evaluate(part, ignore_keys, f"{metric_key_prefix}_{name}") for name, part in dataset.items()]
            return {key: value for part in parts for key, value in part.items()}
        if id(dataset) not in self.evaluation_sets:
            questions = [] if has_layout(dataset, PAIR) else _questions(dataset)
            examples = [Example(q.id, [self.maker.right_answer(q)]) for q in questions] or self._pairs(dataset, PAIR)
            self.evaluation_sets[id(dataset)] = dataset, self._with_references(self._usable(examples)), questions
        _, examples, questions = self.evaluation_sets[id(dataset)]
        if questions:
            answers = shared_out(questions, lambda some: self.examiner.answer(self.model, some), "Evaluating")
            self.accuracy = {f"{metric_key_prefix}_accuracy": sum(a.correct for a in answers) / len(answers)}
        return Trainer.evaluate(self, examples, ignore_keys, metric_key_prefix)


def _questions(source: Any) -> list[Question]:
    return read_questions(source, ReadSettings()).usable(skip_bad_rows=False)
