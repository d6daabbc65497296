"""The default optimizer. Muon steps equally far in every direction, so each fact is learnt at the same pace."""

import math
from statistics import mean
from typing import Any

import torch
from peft.tuners.lora import LoraLayer, ParamWrapper
from peft.utils.integrations import dequantize_module_weight
from torch import Tensor
from transformers import PreTrainedModel

from .whitening import whitened

MOMENTUM = 0.5  # with more, lessons and anchors overshoot each other in turn
STEP_SIZE = 0.4  # of each entry, as a share of the learning rate. torch's Muon takes 0.2, but is not whitened.
COMMON = "common_directions"  # in the state of one of LoRA's A
WIDTH, GAIN = 576, 5.0  # the hidden size and `gain` of the model on which the default learning rate was chosen


def orthogonalised(update: Tensor, group: dict[str, Any]) -> Tensor:
    """Take Newton-Schulz steps on the Gram matrix of the short side, and multiply the long side only once."""
    is_tall = update.shape[0] > update.shape[1]
    wide = (update.T if is_tall else update).float()
    wide = wide / wide.norm().clamp(min=group["eps"])
    (a, b, c), gram = group["ns_coefficients"], wide @ wide.T
    product = identity = torch.eye(len(gram), device=gram.device)
    for _ in range(group["ns_steps"]):
        step = a * identity + b * gram + c * gram @ gram
        product, gram = step @ product, step @ gram @ step
    return (product @ wide).T if is_tall else product @ wide


class LowRankMuon(torch.optim.Muon):
    """Muon for LoRA's narrow matrices, on whitened inputs. torch's works in bfloat16, which most CPUs only emulate."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in (own for own in group["params"] if own.grad is not None):
                momentum = self.state[weight].setdefault("momentum_buffer", torch.zeros_like(weight))
                update = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - group["momentum"]), group["momentum"])
                common = self.state[weight].get(COMMON)
                update = whitened(orthogonalised(whitened(update, common), group).to(weight), common)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update, alpha=group["lr"] * STEP_SIZE * math.sqrt(max(weight.shape)))


def gain(model: PreTrainedModel) -> float:
    """Return how much the adapted matrices scale a random input, on average. Models differ fivefold in this."""
    gains = []
    for layer in (module for module in model.modules() if isinstance(module, LoraLayer) and module.lora_A):
        is_fused = isinstance(layer, ParamWrapper)
        weight = layer.get_param() if is_fused else dequantize_module_weight(layer.get_base_layer())
        norm = torch.linalg.vector_norm(weight.detach(), dtype=torch.float32)
        gains.append(float(norm) * math.sqrt(layer.in_features / weight.numel()))
    return mean(gains)


def muon_for(model: PreTrainedModel, learning_rate: float, weight_decay: float) -> torch.optim.Optimizer | None:
    """Return Muon if only LoRA's matrices are trained, and otherwise None.

    A step in A changes its output in proportion to the model's width, so A's learning rate falls with that. A step in
    B counts for more beside smaller weights, so B's falls with their gain.
    """
    trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    a, b = ([w for name, w in trained.items() if f".lora_{side}." in name and w.ndim == 2] for side in "AB")
    if not (a and b) or len(a) + len(b) < len(trained):
        return None
    shares = WIDTH / min(weight.shape[1] for weight in a), gain(model) / GAIN
    groups = [{"params": own, "lr": learning_rate * min(share, 1.0)} for own, share in zip((a, b), shares, strict=True)]
    return LowRankMuon(groups, learning_rate, weight_decay, MOMENTUM)
