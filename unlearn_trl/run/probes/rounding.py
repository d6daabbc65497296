"""The noise floor: the untouched model, with nothing changed but how its numbers are rounded."""

from typing import Any

import torch

from ...keys import digest
from ...models import LazyModel

GRID = 1.5  # values are rounded on a stretched grid, so that those of a bfloat16 model move too


def _round(module: Any, inputs: Any, output: Any) -> Any:
    if isinstance(output, torch.Tensor) and output.is_floating_point():
        return ((output.float() * GRID).bfloat16().float() / GRID).to(output.dtype)
    return output


def rounded(original: LazyModel) -> LazyModel:
    """Return a copy of the model with each layer's output rounded to bfloat16's precision.

    It computes in its own type, so this is cheap on any device.
    """

    def load() -> Any:
        model = original.load()
        for module in model.modules():
            if next(module.parameters(recurse=False), None) is not None:
                module.register_forward_hook(_round)
        return model

    return LazyModel(load, "noise floor", digest(original.key, "rounded", GRID), original.cache)
