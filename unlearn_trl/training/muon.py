"""The default optimizer. Muon steps equally far in every direction, so each fact is learnt at the same pace."""

import torch
from transformers import PreTrainedModel

MOMENTUM = 0.9
WIDTH = 576  # the hidden size at which the default learning rate was chosen


def muon_for(model: PreTrainedModel, learning_rate: float, weight_decay: float) -> torch.optim.Optimizer | None:
    """Return Muon if only LoRA's matrices are trained, and otherwise None.

    A step in A changes its output in proportion to the model's width, so A's learning rate falls with that.
    """
    trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    a, b = ([w for name, w in trained.items() if f".lora_{side}." in name and w.ndim == 2] for side in "AB")
    if not (a and b) or len(a) + len(b) < len(trained):
        return None
    width = min(weight.shape[1] for weight in a)
    groups = [{"params": a, "lr": learning_rate * min(WIDTH / width, 1.0)}, {"params": b}]
    return torch.optim.Muon(groups, learning_rate, weight_decay, MOMENTUM, adjust_lr_fn="match_rms_adamw")
