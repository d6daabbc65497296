"""Aims a LoRA at the corrections' subjects, so that it adds little at any other token.

Each row of A is fitted to give 1 at one subject's key token and about 0 on other text, and is then frozen. Only B, what
is written there, trains. It is a patch's detector without the threshold, which LoRA has no way to express.
"""

from collections.abc import Sequence
from typing import Any

import torch
from peft.tuners.lora import LoraLayer

from ...constants import Constants
from ...errors import RectifyError
from ...questions.prompting import Prompter
from ...terminal import tracked
from ..lora import is_mlp_output
from .gates import SHRINKAGE, regress, usual_output
from .reading import KEY, SubjectReader, Target, spread


def keyed_layers(model: Any) -> dict[str, Any]:
    layers = {name: module for name, module in model.named_modules() if isinstance(module, LoraLayer)}
    if not layers or not all(map(is_mlp_output, layers)):
        raise RectifyError("This recipe needs a LoRA on the output projections of MLPs alone, such as `down_proj`.")
    return layers


def check_new(model: Any) -> None:
    if any(weight.any() for layer in keyed_layers(model).values() for weight in layer.lora_B.parameters()):
        raise RectifyError("This recipe cannot train an adapter further. Merge it first, or use `anchored-1`.")


def freeze_keys(model: Any) -> None:
    for layer in keyed_layers(model).values():
        layer.lora_A.requires_grad_(False)


@torch.no_grad()
def aim(
    model: Any, prompter: Prompter, constants: Constants, targets: Sequence[Target], texts: Sequence[list[int]]
) -> None:
    """Fit the rows of A. Where a layer has more subjects than rows, some share one."""
    layers, reader = keyed_layers(model), SubjectReader(model, prompter, constants)
    keys, (states, owners) = reader.keys(targets, layers), reader.references(texts, layers)
    counts = torch.where(owners == 0, len(texts), 1)  # what all the texts begin with is read once
    for number, layer in enumerate(tracked(layers.values(), "Fitting keys", len(layers))):
        x, (adapter,) = states[number].float(), layer.active_adapters
        moment = ((x.T * counts) @ x / counts.sum()).cpu().double()  # Apple's GPUs lack 64 bits
        moment += SHRINKAGE * moment.diagonal().median() * torch.eye(len(moment))
        inverse = torch.linalg.inv(moment).float().to(x.device)
        scale = constants.value_scale * usual_output(layer.base_layer, states[number]) / layer.scaling[adapter]
        rows, asked = layer.lora_A[adapter].weight.zero_(), torch.stack([key[number, KEY, 0] for key in keys]).float()
        mine = [i for i in range(len(targets)) if number in spread(i, constants.detectors_each, len(layers))]
        for place, i in enumerate(mine):
            own, count = keys[i][number, KEY].float(), keys[i].shape[2] - len(targets[i].look_alikes)
            rivals = [j for j, other in enumerate(targets) if other.subject.stem != targets[i].subject.stem]
            known = torch.cat([own, asked[rivals]])
            wanted = (torch.arange(len(known), device=x.device) < count).float()
            row = regress(known, wanted, inverse, constants.gate_ridge)
            rows[place % len(rows)] += scale * row / (own[:count] @ row).mean()
