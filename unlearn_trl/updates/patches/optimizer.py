"""Adam for neurons of which each step reaches only a few."""

from collections.abc import Iterable
from typing import Any

import torch


class LazyAdam(torch.optim.Optimizer):
    """Adam in which a row with no gradient keeps its weights, moments and step count.

    So a correction learns at the same pace however many others there are.
    """

    def __init__(self, params: Iterable[Any], lr: float, betas: tuple[float, float]) -> None:
        super().__init__(params, {"lr": lr, "betas": betas})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            first, second = group["betas"]
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                if not (state := self.state[weight]):
                    state.update(
                        mean=torch.zeros_like(weight),
                        square=torch.zeros_like(weight),
                        steps=weight.new_zeros(len(weight), 1),
                    )
                rows = weight.grad.any(dim=1)
                gradient, steps = weight.grad[rows], state["steps"][rows] + 1
                mean = state["mean"][rows].lerp(gradient, 1 - first)
                square = state["square"][rows].lerp(gradient.square(), 1 - second)
                state["steps"][rows], state["mean"][rows], state["square"][rows] = steps, mean, square
                weight[rows] -= group["lr"] * mean / (1 - first**steps) / ((square / (1 - second**steps)).sqrt() + 1e-8)
