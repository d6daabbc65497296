"""The part of the trainer that turns examples into a loss, whatever they were made from."""

import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import torch
from peft.helpers import disable_input_dtype_casting
from transformers import PreTrainedModel

from fbbs_generate import context_length

from ..answering.decoding import end_tokens
from ..answering.evaluator import Evaluator
from ..data.records import Json
from ..models.loading import (
    base_model,
    without_cudnn_attention,
)
from ..upstream import attention_backend
from . import objective
from .forward import forward
from .guard import Snapshot
from .pairs import DataSource, pair_examples
from .publishing import PublishingTrainer
from .row_maker import RowMaker
from .rows import Example, Role, Row, sparing
from .setup import prepare_weights

logger = logging.getLogger(__name__)


class LossTrainer(PublishingTrainer):
    """A batch is a list of `Example`s. Their rows share one forward pass, and `objective` makes the loss of them."""

    loss_is_scaled_for_ga = True  # each term is divided by its count in the whole step

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        prepare_weights(self.model)
        self.inner, self.original = base_model(self.model), Snapshot(self.model)
        self.evaluator = Evaluator(self.text_tokenizer(), self.args)
        self.maker = RowMaker(self.evaluator.prompter, self.args)
        self.too_long: list[str] = []  # the names of the examples that were left out

    def _pairs(self, dataset: DataSource, sides: dict[str, Role]) -> list[Example]:
        return pair_examples(dataset, sides, self.evaluator.prompter, not self.args.is_paper)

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
