"""`BeliefUnlearningTrainer`: suppresses spurious beliefs and enhances true ones, in rounds."""

import copy
import json
import logging
import math
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from peft import LoraConfig, PeftConfig, PeftModel
from peft.helpers import disable_input_dtype_casting
from transformers import AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase, Trainer, TrainingArguments
from transformers.trainer_utils import PredictionOutput, TrainOutput
from trl import SFTConfig
from trl.trainer.utils import create_model_from_path

from fbbs_generate import context_length

from .answering.decoding import end_tokens
from .answering.diagnosis import Diagnosis, as_retained, diagnose
from .answering.evaluator import Evaluator, evaluating
from .answering.writers import StoredWriter
from .beliefs.finding import record_rows
from .beliefs.search import BeliefFinder
from .config import MUON, BeliefUnlearningConfig
from .data.loading import usable_questions
from .data.records import Json, Prediction, Question
from .errors import NothingToTrain, RectifyError
from .models.cache import LazyModel
from .models.loading import (
    HUB_ARGUMENTS,
    WITH_CHAT_TEMPLATE,
    as_peft_model,
    base_model,
    checked_from_pretrained,
    without_cudnn_attention,
)
from .patch.config import PatchConfig
from .patch.curriculum import PatchCurriculum
from .patch.optimizer import NormalisedSGD
from .scope.building import build_scope
from .settings import FULL_LEARNING_RATE, FitSettings, only
from .training import objective, rounds
from .training.anchor import GeneralText, KLAnchor
from .training.curriculum import Curriculum
from .training.forward import forward, in_batches
from .training.guard import WATCHED_ANSWERS, Guard, Snapshot
from .training.lesson_curriculum import LessonCurriculum
from .training.losses import total
from .training.methods import method_named
from .training.muon import muon_for
from .training.pairs import KEPT, PAIR, has_layout, pair_examples, rereadable
from .training.publishing import PublishingTrainer
from .training.row_maker import RowMaker, retained_rows
from .training.rows import Example, Role, Row, row_of, sparing
from .upstream import attention_backend, keep_4bit_gradients, use_one_gpu

logger = logging.getLogger(__name__)


DataSource = Any  # a `Dataset`, an iterable of dicts, or a file of questions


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


def _config(args: TrainingArguments | None) -> BeliefUnlearningConfig:
    if args is None or isinstance(args, BeliefUnlearningConfig):
        return args or BeliefUnlearningConfig("belief-rectified")
    if not isinstance(args, TrainingArguments):
        raise RectifyError("`args` must be a BeliefUnlearningConfig.")
    return BeliefUnlearningConfig(**{f.name: getattr(args, f.name) for f in fields(args) if f.init})


def _for_whole_weights(args: BeliefUnlearningConfig) -> BeliefUnlearningConfig:
    """The default learning rate is LoRA's, which would wreck a model's own weights."""
    if args.learning_rate == FitSettings.learning_rate:
        logger.warning(f"All weights are trained, so the learning rate is {FULL_LEARNING_RATE} and not LoRA's.")
        (args := copy.copy(args)).learning_rate = FULL_LEARNING_RATE
    return args


def _loaded(
    name: str, tokenizer: PreTrainedTokenizerBase | None, args: BeliefUnlearningConfig, quantization: object
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """Load a model as `SFTTrainer` does, but refuse weights that are missing or damaged."""
    options = {"trust_remote_code": args.trust_remote_code, **(args.model_init_kwargs or {})}
    options |= {"quantization_config": quantization} if quantization else {}
    options |= {"device_map": None} if args.world_size > 1 else {}
    model = checked_from_pretrained(SimpleNamespace(from_pretrained=create_model_from_path), name, **options)
    source = only(options, ["trust_remote_code", *HUB_ARGUMENTS]) | WITH_CHAT_TEMPLATE
    return model, tokenizer or AutoTokenizer.from_pretrained(name, **source)  # a processor would need torchvision


def _check_head(peft_config: PeftConfig | None) -> None:
    if "lm_head" in (getattr(peft_config, "target_modules", None) or ()):
        raise RectifyError("TRL cannot train an adapter on `lm_head`. Leave that layer out, or merge the adapter.")


class BeliefUnlearningTrainer(PublishingTrainer):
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
        **kwargs: `SFTTrainer`'s other arguments, such as `peft_config`, `callbacks` and `optimizers`.
    """

    optimizer: Any  # accelerate wraps it, and each round makes a new one
    lr_scheduler: Any
    loss_is_scaled_for_ga = True  # each term is divided by its count in the whole step

    def __init__(
        self, model: str | PreTrainedModel, args: TrainingArguments | None = None, data_collator: None = None,
        train_dataset: DataSource = None, eval_dataset: DataSource = None,
        processing_class: PreTrainedTokenizerBase | None = None, *, retain_dataset: DataSource = None, **kwargs: Any,
    ) -> None:  # fmt: skip
        unusable = {"data_collator": data_collator, **kwargs}
        for name in ("data_collator", "compute_loss_func", "compute_metrics", "formatting_func"):
            if unusable.get(name) is not None:
                raise RectifyError(f"BeliefUnlearningTrainer builds its own rows and loss, so it cannot use `{name}`.")
        if train_dataset is None:
            raise RectifyError(
                "`train_dataset` is required: pairs with `prompt`, `rejected` and `chosen`, or questions."
            )
        args, self.update_config = _config(args), kwargs.get("peft_config")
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
            model, processing_class = _loaded(model, processing_class, args, kwargs.pop("quantization_config", None))
        self.uses_cache = getattr(model.config, "use_cache", True)
        model, stand_in = as_peft_model(model), Dataset.from_dict({"input_ids": [[0]]})
        self.switches_off = isinstance(self.update_config, LoraConfig) and not isinstance(model, PeftModel)
        if not (self.update_config or isinstance(model, PeftModel) or isinstance(train_dataset, Curriculum)):
            args = _for_whole_weights(args)
        _check_head(getattr(model, "active_peft_config", self.update_config))
        datasets = stand_in, rereadable(eval_dataset)
        with _overriding(args, model_init_kwargs=None):  # or TRL would say that they are ignored
            super().__init__(model, args, rounds.collate, *datasets, processing_class, **kwargs)
        if getattr(model, "is_quantized", False):  # TRL has put the adapter in bfloat16, where small steps round away
            for weight in (weight for weight in self.model.parameters() if weight.requires_grad):
                weight.data = weight.data.float()
        self.inner, self.original = base_model(self.model), Snapshot(self.model)
        keep_4bit_gradients(self.model)
        self.evaluator = Evaluator(self.text_tokenizer(), args)
        self.maker = RowMaker(self.evaluator.prompter, args)
        self.own_optimizer = self.optimizer is None and self.lr_scheduler is None
        self.moments: dict[torch.Tensor, Any] = {}  # the optimizer's state, on its way from one round to the next
        self.round, self.too_long = 0, list[str]()
        self.evaluation_sets: dict[int, tuple[DataSource, DataSource, list[Example], list[Question]]] = {}
        self.accuracy: dict[str, float] = {}  # of the evaluation in progress, until it is logged
        self.carry_best = rounds.CarryBest()
        self.add_callback(self.carry_best)
        self.checkpoint_limit = args.save_total_limit
        self._take(rereadable(train_dataset), rereadable(retain_dataset))
        self.guard = Guard(self.model, self.inner, args, args.per_device_eval_batch_size)
        if args.guard != "off":
            self.add_callback(self.guard)

    def _pairs(self, dataset: DataSource, sides: dict[str, Role]) -> list[Example]:
        return pair_examples(dataset, sides, self.evaluator.prompter, self.args.mask_shared)

    def _take(self, train: DataSource, retain: DataSource) -> None:
        self.kept: list[Example] = self._pairs(retain, KEPT) if retain is not None and has_layout(retain, KEPT) else []
        self.retained = [] if retain is None or self.kept else usable_questions(retain)
        self.pairs: list[Example] = []
        self.questions: list[Question] = []
        self.curriculum: Curriculum | None = None
        if isinstance(train, Curriculum):
            self.curriculum = train
        elif has_layout(train, PAIR):
            if isinstance(self.update_config, PatchConfig):
                raise RectifyError("A patch is keyed on each question's subject, so it trains on questions, not pairs.")
            self.pairs = self._pairs(train, PAIR)
            self.kept += [Example(q.id, retained_rows(self.maker, q, None)) for q in as_retained(self.retained)]
        else:
            self.questions = usable_questions(train)

    def _prepare_curriculum(self, stored: Json | None) -> None:
        """Answer and search the questions with the original model, unless a checkpoint has `stored` the results."""
        if self.questions and not self.curriculum:
            kind = curriculum_class(self.update_config, self.args.recipe_name)
            diagnosis, beliefs = Diagnosis(self.questions, as_retained(self.retained), {}), {}
            if not stored:
                model = LazyModel(lambda: self.model)
                diagnosis = diagnose(self.evaluator, model, self.questions, self.retained)
                finder = BeliefFinder(self.evaluator, self.args)
                writer = StoredWriter(self.args.writer, None, model, self.evaluator.tokenizer)
                wanted = self.evaluator.prompter.answers_in_sentences if kind is LessonCurriculum else lambda _: False
                beliefs = record_rows(finder, writer, model, diagnosis.wrong(), wanted)
            self.curriculum = kind(self.evaluator, self.args, method_named("belief"), diagnosis, beliefs)
        if self.curriculum and stored:
            self.curriculum.restore(stored)
        elif self.curriculum:
            self.curriculum.prepare(self.model)

    def _start_guard(self) -> None:
        probes = (self.curriculum.probes() if self.curriculum else []) + self.kept[:WATCHED_ANSWERS]
        passages = GeneralText(self.evaluator).passages("measure")
        text = [Example("text", [row_of("anchor", span)]) for span in passages]
        self.guard.watch(self._usable(probes, weighted=False), self._usable(text, weighted=False))

    def _usable(self, examples: list[Example], weighted: bool = True) -> list[Example]:
        """Drop the rows that count for nothing or are too long. A row is never cut, since its end is what matters.

        `weighted` rows are for the loss, which suppresses no token that ends a reply.
        """
        ends = end_tokens(self.inner, self.evaluator.tokenizer) if weighted else set()
        limit = min(filter(None, (self.args.max_length, context_length(self.inner))), default=math.inf)
        usable, too_long = [], []
        for example in examples:
            rows = sparing(example.rows, ends)
            rows = [row for row in rows if row.scored and (not weighted or objective.weight(self.args, row.role))]
            if any(len(row.ids) > limit for row in rows if row.role != "anchor"):
                too_long.append(example.name)
            elif rows := [row for row in rows if len(row.ids) <= limit]:
                usable.append(replace(example, rows=rows))
        if new := [name for name in dict.fromkeys(too_long) if name not in self.too_long]:
            self.too_long += new
            logger.warning(
                f"{len(new)} left out for being longer than {limit} tokens (`max_length`): {', '.join(new[:20])}"
            )
        return usable

    def _with_references(self, examples: list[Example]) -> list[Example]:
        if lacking := objective.lacking_reference(self.args, examples):
            with self.original.in_place():
                objective.set_references(self.model, self.inner, lacking, self.args.per_device_eval_batch_size)
        return examples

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
        with self.original.in_place():
            self._prepare_curriculum(state["curriculum"])
            if self.args.guard != "off":
                self._start_guard()
        if self.curriculum:
            self.curriculum.arrange(self.model, resumed=bool(checkpoint))
        if isinstance(self.curriculum, PatchCurriculum):
            self.original = Snapshot(self.model)
        self.carry_best.best, self.checkpoint_limit = (None, None), self.args.save_total_limit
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
        examples, args = self._round_examples(), self.args
        self.train_dataset = [*examples, Example("padding", [])]
        if self.own_optimizer:
            carried = self.round and not checkpoint and self.curriculum and self.curriculum.keeps_optimizer
            self.moments = dict(self.optimizer.state) if carried else {}
            self.optimizer = self.lr_scheduler = None
        usual_steps = math.ceil(args.num_train_epochs * math.ceil(len(examples) / self._step_size))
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
        with _overriding(self.args, optim=SFTConfig.optim if with_muon else self.args.optim):
            optimizer: torch.optim.Optimizer = super().create_optimizer(*args, **kwargs)
        optimizer.state.update(self.moments)
        self.moments = {}
        return optimizer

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

    def train_sampler(self) -> rounds.PaddedShuffle:
        return rounds.PaddedShuffle(self, self.round)

    def get_batch_samples(
        self, epoch_iterator: Iterator[Json], num_batches: int, device: torch.device
    ) -> tuple[list[Json], None]:
        batches, _ = super().get_batch_samples(epoch_iterator, num_batches, device)
        mine = torch.tensor(
            objective.counts([example for batch in batches for example in batch["examples"]]), device=device
        )
        counts = (self.accelerator.reduce(mine, "sum") / self.args.world_size).tolist()  # gradients get averaged
        return [batch | {"counts": counts} for batch in batches], None

    def training_step(self, *args: Any, **kwargs: Any) -> torch.Tensor:
        with ExitStack() as stack:
            stack.enter_context(without_cudnn_attention())  # also for layers that the backward pass runs again
            if self.inner.device.type == "cpu" and self.inner.dtype == torch.bfloat16:
                # LoRA's weights stay in fp32, but its products need not.
                stack.enter_context(torch.autocast("cpu", torch.bfloat16))
                stack.enter_context(disable_input_dtype_casting(self.model))
                # On lines this short, the fused kernel's backward pass takes a quarter of the step.
                if attention_backend(self.inner) == "sdpa":
                    self.inner.set_attn_implementation("eager")
                    stack.callback(self.inner.set_attn_implementation, "sdpa")
            return super().training_step(*args, **kwargs)

    def compute_loss(
        self, model: PreTrainedModel, inputs: Json, return_outputs: bool = False, num_items_in_batch: object = None
    ) -> torch.Tensor | tuple[torch.Tensor, Json]:
        examples = [example for example in inputs["examples"] if example.rows]
        # A process with only padding must still take part in the backward pass.
        out = forward(model, self.inner, examples or [Example("padding", [Row("retain", [0, 0], [1])])])
        counts = dict(zip(objective.TERMS, inputs.get("counts") or objective.counts(examples), strict=True))
        values = objective.term_values(self.args, examples, out)
        for role, each in values.items():
            self.add_to_log(f"{objective.TERMS[role]}_loss", each.tolist())
        loss = objective.total_loss(self.args, values, counts, zero=out.log_probs.sum() * 0)
        return (loss, {}) if return_outputs else loss

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        logs |= self.accuracy | self.guard.readings
        self.accuracy, self.guard.readings = {}, {}
        super().log(logs, start_time)

    def _evaluation_set(self, given: DataSource) -> tuple[DataSource, list[Example], list[Question]]:
        """Return the set in a form that can be read again, its examples, and its questions if it has any."""
        if id(given) not in self.evaluation_sets:
            dataset = rereadable(given)
            questions = [] if has_layout(dataset, PAIR) else usable_questions(dataset)
            examples = [Example(q.id, [self.maker.right_answer(q)]) for q in questions] or self._pairs(dataset, PAIR)
            self.evaluation_sets[id(given)] = given, dataset, self._with_references(self._usable(examples)), questions
        return self.evaluation_sets[id(given)][1:]

    def _answers(self, questions: list[Question], prefix: str) -> tuple[list[Prediction], dict[str, float]]:
        answers = self.evaluator.answers(LazyModel(lambda: self.model), questions, "Evaluating")
        return answers, {f"{prefix}_accuracy": sum(a.correct for a in answers) / len(answers)} if answers else {}

    def evaluate(
        self, eval_dataset: DataSource = None, ignore_keys: list[str] | None = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """Return the loss and its terms on pairs, or the right answers' loss and the accuracy on questions.

        Args:
            eval_dataset: Pairs or questions, or a dict of several such sets. By default, the trainer's own.
            ignore_keys: As in `Trainer.evaluate`.
            metric_key_prefix: What each metric's name begins with.
        """
        dataset = self.eval_dataset if eval_dataset is None else eval_dataset
        if dataset is None:
            raise RectifyError("There is no `eval_dataset` to evaluate.")
        if isinstance(dataset, dict):
            parts = [self.evaluate(part, ignore_keys, f"{metric_key_prefix}_{name}") for name, part in dataset.items()]
            return {key: value for part in parts for key, value in part.items()}
        _, examples, questions = self._evaluation_set(dataset)
        _, self.accuracy = self._answers(questions, metric_key_prefix)
        return dict(Trainer.evaluate(self, examples, ignore_keys, metric_key_prefix))

    def predict(
        self, test_dataset: DataSource, ignore_keys: list[str] | None = None, metric_key_prefix: str = "test"
    ) -> PredictionOutput:
        """Return a `PredictionOutput`, whose `metrics` hold the loss, and for questions the accuracy.

        For questions, `predictions` holds the model's answers. For pairs, it has a row for each with the summed
        log-probabilities of `rejected` and `chosen`, or NaN for a side that is absent or too long.

        Args:
            test_dataset: Pairs or questions.
            ignore_keys: As in `Trainer.predict`.
            metric_key_prefix: What each metric's name begins with.
        """
        dataset, examples, questions = self._evaluation_set(test_dataset)
        answers, accuracy = self._answers(questions, metric_key_prefix)
        metrics = Trainer.predict(self, examples, ignore_keys, metric_key_prefix).metrics | accuracy
        predictions = np.array([a.prediction for a in answers]) if questions else self._pair_scores(dataset)
        return PredictionOutput(predictions, None, metrics)

    def _pair_scores(self, dataset: DataSource) -> np.ndarray:
        pairs = pair_examples(dataset, PAIR, self.evaluator.prompter, mask_shared=False)
        usable, scores = self._usable(pairs, weighted=False), dict[tuple[str, str], float]()
        with evaluating(self.model):
            for batch, out in in_batches(self.model, self.inner, usable, self.args.per_device_eval_batch_size):
                sides = [(example.name, row.role) for example in batch for row in example.rows]
                scores |= zip(sides, total(out.log_probs, out.mask).tolist(), strict=True)
        return np.array([[scores.get((pair.name, role), np.nan) for role in PAIR.values()] for pair in pairs])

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
