"""Multiplies by frozen weights in 8-bit integers, which an x86 CPU does two or three times as fast as in float32.

A few inputs of a layer are far larger than the others, and would use up the 8 bits. So inputs and weights are first
turned by one Hadamard matrix, as in QuaRot (Ashkboos et al., 2024). That spreads them out, and keeps their product.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property, reduce
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel

BLOCK = 64  # inputs that are turned together
LEAST_WIDTH = 512  # of a model, below which rounding the inputs costs as much as it saves
AT_ONCE = 64  # rows of a weight that are rounded together, which stay in the processor's cache
MOST, ZERO = 127, 128  # the largest step, and the unsigned byte that stands for none


def is_available() -> bool:
    return torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx2"))


def suits(config: PreTrainedConfig) -> bool:
    """Say whether a model gains by 8 bits on this machine."""
    return is_available() and getattr(config.get_text_config(), "hidden_size", 0) >= LEAST_WIDTH


def _largest_weight() -> int:
    """Without VNNI, two products are added in 16 bits and silently clipped, so a weight gets one bit less."""
    has = torch.cpu.get_capabilities()
    return MOST if has.get("avx512_vnni") or has.get("avx_vnni") else MOST // 2


@cache
def _hadamard() -> Tensor:
    with torch.inference_mode(False):
        return reduce(torch.kron, [torch.tensor([[1.0, 1.0], [1.0, -1.0]])] * (BLOCK.bit_length() - 1)) / BLOCK**0.5


def _in_steps(rows: Tensor, most: int = MOST) -> tuple[Tensor, Tensor]:
    """Return the turned rows in steps from -`most` to `most`, not yet rounded, and the size of each row's step."""
    turned = (rows.float().reshape(-1, BLOCK) @ _hadamard()).view(-1, rows.shape[-1])
    step = torch.maximum(turned.amax(-1, keepdim=True), -turned.amin(-1, keepdim=True)).clamp_(min=1e-30) / most
    return turned.div_(step), step


class Matrix:
    """A weight of shape [outputs, inputs]. Calling it is `torch.nn.functional.linear`, to about one part in 50."""

    def __init__(self, weight: Tensor) -> None:
        rounded, self.step = torch.empty(weight.shape, dtype=torch.int8), torch.empty(len(weight), 1)
        for rows, own, step in zip(*(t.split(AT_ONCE) for t in (weight.detach(), rounded, self.step)), strict=True):
            steps, step[:] = _in_steps(rows, _largest_weight())
            own.copy_(steps.round_())
        self.packed = torch.ops.onednn.qlinear_prepack(rounded, None)
        self.step, self.zeros = self.step.flatten(), torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, x: Tensor) -> Tensor:
        steps, step = _in_steps(x)
        unsigned = steps.add_(ZERO + 0.5).to(torch.uint8)
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, ZERO, self.packed, self.step, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return product.mul_(step).view(*x.shape[:-1], -1)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, layer: "_Forward") -> Tensor:
        context.layer = layer
        return layer.matrix(x)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.layer.transposed(gradients[0]), None


class _Forward:
    """What stands in for a linear layer's `forward`. Each matrix is made when it is first needed."""

    def __init__(self, layer: nn.Linear) -> None:
        self.layer = layer

    @cached_property
    def matrix(self) -> Matrix:
        return Matrix(self.layer.weight)

    @cached_property
    def transposed(self) -> Matrix:
        return Matrix(self.layer.weight.T)

    def __call__(self, x: Tensor) -> Tensor:
        product: Tensor = _Product.apply(x, self) if x.requires_grad else self.matrix(x)
        return product if self.layer.bias is None else product + self.layer.bias


def _wide_layers(model: PreTrainedModel) -> list[nn.Linear]:
    """Return the plain linear layers of a model that gains by 8 bits on this machine."""
    return [
        layer
        for layer in (model.modules() if suits(model.config) else ())
        if type(layer) is nn.Linear and "forward" not in vars(layer) and layer.weight.device.type == "cpu"
        if not any(size % BLOCK for size in layer.weight.shape)
    ]


def converted(model: PreTrainedModel) -> PreTrainedModel:
    """Keep only the 8-bit weights of a model that is never trained or saved, with the rest of it in float32."""
    for layer in _wide_layers(model):
        vars(layer)["forward"] = forward = _Forward(layer)
        forward.matrix = Matrix(layer.weight)
        layer.weight = nn.Parameter(torch.empty(0), requires_grad=False)
    return model.float()


@contextmanager
def frozen_layers(model: PreTrainedModel) -> Iterator[None]:
    """Use 8 bits for the float32 layers that are not trained, forwards and backwards. Their weights are kept.

    The head stays exact. The gradients of all unlikely tokens would round to zero there, and the model would drift
    into writing them.
    """
    frozen = (own for own in _wide_layers(model) if own.weight.dtype == torch.float32 and not own.weight.requires_grad)
    layers = [own for own in frozen if own is not model.get_output_embeddings()]
    for layer in layers:
        vars(layer)["forward"] = _Forward(layer)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["forward"]
