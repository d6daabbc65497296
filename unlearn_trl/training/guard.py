"""Watches right answers and perplexity during training, and stops a run that is destroying the model."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from accelerate.utils import broadcast_object_list
from transformers import PreTrainedModel, TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..models.loading import evaluating
from ..settings import UnlearningSettings
from .forward import choice_scores, in_batches
from .losses import mean
from .rows import Example

logger = logging.getLogger(__name__)

LEAST_KEPT = 0.5  # the share of right answers below which the guard trips
MOST_PERPLEXITY = 2.0  # and the multiple of the original's perplexity above which it does
WATCHED_ANSWERS = 48
LEAST_WATCHED = 8  # the share kept of fewer answers says nothing
CHECKS = 3  # in a round, the last at its end
LEAST_GAP = 10  # steps between two checks


class Snapshot:
    """A copy of the trainable weights, in the host's memory."""

    def __init__(self, model: PreTrainedModel) -> None:
        self.model = model
        self.weights = {  # a patch's weights are empty until its neurons are placed
            name: p.detach().to("cpu", copy=True)
            for name, p in model.named_parameters()
            if p.requires_grad and p.numel()
        }

    @torch.no_grad()
    def restore(self) -> None:
        for name, weight in self.weights.items():
            self.model.get_parameter(name).copy_(weight)

    def is_current(self) -> bool:
        return all(torch.equal(self.model.get_parameter(name).cpu(), weight) for name, weight in self.weights.items())

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """Put the copied weights in the model, in eval mode, for the length of the block."""
        now = Snapshot(self.model)
        self.restore()
        try:
            with evaluating(self.model):
                yield
        finally:
            now.restore()


class Guard(TrainerCallback):
    def __init__(
        self, model: PreTrainedModel, inner: PreTrainedModel, settings: UnlearningSettings, batch_size: int
    ) -> None:
        self.model, self.inner, self.settings, self.batch_size = model, inner, settings, batch_size
        self.probes: list[Example] = []
        self.text: list[Example] = []
        self.start = 1.0, 0.0  # what `measure` gave for the original model
        self.verdict: str | None = None
        self.readings: dict[str, float] = {}  # the latest, until they are logged

    @property
    def stopped(self) -> bool:
        """Say whether it has stopped training and put earlier weights back."""
        return self.verdict is not None and self.settings.guard == "stop"

    def watch(self, probes: list[Example], text: list[Example]) -> None:
        """Take the first measurement. The model must have its original weights."""
        self.probes, self.text, self.verdict = probes, text, None
        self.start = self.measure()

    def measure(self) -> tuple[float, float]:
        """Return the share of probes answered right, and the mean token loss on the text.

        A written answer counts by the share of its tokens that are still the model's first choice.
        """
        right, text_loss, size = [], [], self.batch_size
        ranked = [Example(p.name, rows) for p in self.probes if (rows := [r for r in p.rows if r.role == "choice"])]
        written = [p for p in self.probes if all(row.role != "choice" for row in p.rows)]
        with evaluating(self.model):
            for batch, out in in_batches(self.model, self.inner, ranked, size):
                right += [float(is_right[scores.argmax()]) for scores, is_right in choice_scores(batch, out)]
            for _, out in in_batches(self.model, self.inner, written, size):
                right += mean((out.log_probs >= out.table.amax(-1)[out.index]).float(), out.mask).tolist()
            for _, out in in_batches(self.model, self.inner, self.text, size):
                text_loss += (-out.log_probs[out.mask]).tolist()
        return sum(right) / len(right) if right else 0.0, sum(text_loss) / max(len(text_loss), 1)

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        self.good, self.good_step = (Snapshot(self.model) if self.settings.guard == "stop" else None), state.global_step

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        gap = max(LEAST_GAP, math.ceil(state.max_steps / CHECKS))
        # Also before each checkpoint, so that none holds a destroyed model.
        if state.global_step % gap and state.global_step < state.max_steps and not control.should_save:
            return
        right, text_loss = broadcast_object_list(list(self.measure()))
        kept, rise = right / self.start[0] if self.start[0] else 1.0, math.exp(min(text_loss - self.start[1], 50))
        self.readings, control.should_log = {"guard/kept": kept, "guard/perplexity_ratio": rise}, True
        if (kept >= LEAST_KEPT or len(self.probes) < LEAST_WATCHED) and rise <= MOST_PERPLEXITY:  # false for NaN too
            self.on_train_begin(args, state, control)
            return
        damage = f"At step {state.global_step} the model keeps {kept:.0%} of its right answers, "
        damage += f"at {rise:.2f} times the perplexity."
        if self.good is not None:
            self.good.restore()
            control.should_training_stop, control.should_save = True, False
            self.verdict = (
                f"{damage} Training stopped, and kept the weights of step {self.good_step}. Lower `learning_rate`."
            )
            logger.warning(self.verdict)
        elif self.verdict is None:
            self.verdict = f"{damage} Training is destroying the model, and goes on because `guard` is 'warn'."
            logger.warning(self.verdict)
