"""The default optimizer. Muon steps equally far in every direction, so each fact is learnt at the same pace."""

import math
from statistics import mean

import torch
from peft.tuners.lora import LoraLayer, ParamWrapper
from peft.utils.integrations import dequantize_module_weight
from transformers import PreTrainedModel

MOMENTUM = 0.9
WIDTH, GAIN = 576, 5.0  # the hidden size and `gain` of the model on which the default learning rate was chosen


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
    return torch.optim.Muon(groups, learning_rate, weight_decay, MOMENTUM, adjust_lr_fn="match_rms_adamw")
