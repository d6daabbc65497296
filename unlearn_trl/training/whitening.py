"""Finds the directions that nearly all inputs of an adapted layer share, so that steps along them can be shortened.

One such direction holds a third of an input. A step along it changes the reply to every message, which limits the
learning rate, while what tells one message from another lies in the weak directions.
"""

import random
from collections.abc import Iterator

import torch
from accelerate.utils import broadcast
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn
from transformers import PreTrainedModel

from ..models.loading import evaluating, seeded
from .forward import forward
from .rows import Example

SAMPLE_TOKENS = 6000  # in the rows that are measured, of which about a third are not shared with another row
MOST_DIRECTIONS = 128
TOKENS_EACH, INPUTS_EACH = 12, 4  # for each direction, or shortening them would leave nothing to learn with


def whitened(rows: Tensor, common: Tensor | None) -> Tensor:
    """Shorten each row along the `common` directions."""
    return rows if common is None else rows - rows @ common.T @ common


def common_directions(inputs: Tensor) -> Tensor:
    """Return the strongest directions, each as long as `whitened` needs to make it as weak as the next one."""
    count = min(MOST_DIRECTIONS, len(inputs) // TOKENS_EACH, inputs.shape[1] // INPUTS_EACH) + 1
    with seeded(inputs.device):
        _, sizes, directions = torch.svd_lowrank(inputs.float().nan_to_num(), count, niter=1)
    return (directions * (1 - sizes[-1] / sizes).nan_to_num().sqrt()).T.contiguous()


def _sample(examples: list[Example]) -> Iterator[Example]:
    tokens, seen = 0, set[tuple[int, ...]]()
    for example in random.Random(0).sample(examples, len(examples)):
        if tokens < SAMPLE_TOKENS and (texts := {tuple(row.ids) for row in example.rows} - seen):
            tokens, seen = tokens + sum(map(len, texts)), seen | texts
            yield example


@torch.no_grad()
def measure(model: PreTrainedModel, inner: PreTrainedModel, examples: list[Example]) -> dict[Tensor, Tensor]:
    """Return the common directions for each of LoRA's A that is trained. An A whose B is still zero is whitened."""
    layers = [own for own in model.modules() if isinstance(own, LoraLayer)]
    pairs = [(a, own.lora_B[name]) for own in layers for name, a in own.lora_A.items() if a.weight.requires_grad]
    found: dict[Tensor, Tensor] = {}

    def note(a: nn.Linear, args: tuple[Tensor]) -> None:
        with torch.autocast(a.weight.device.type, enabled=False):
            found[a.weight] = broadcast(common_directions(args[0].flatten(0, -2))).to(a.weight)  # from one process

    hooks = [a.register_forward_pre_hook(note) for a, _ in pairs]
    try:
        with evaluating(model):
            forward(model, inner, list(_sample(examples)))
    finally:
        for hook in hooks:
            hook.remove()
    for a, b in pairs:
        if not b.weight.any():
            a.weight.copy_(whitened(a.weight, found.get(a.weight)))
    return found
