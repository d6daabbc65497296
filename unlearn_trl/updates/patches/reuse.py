"""Carries corrections over from an earlier patch, without training them again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ...questions.prompting import Span
from .opened import opened_corrections
from .tuner import Neurons


def independent(model: Any, spans: dict[str, Span], unchanged: set[str], new: Sequence[Span]) -> set[str]:
    """Return those of the `unchanged` corrections whose neurons still do what they were trained to do.

    `model` has the earlier patch, `spans` each of its corrections with the taught reply, and `new` the questions that
    it never saw. Corrections that open each other's gates were trained together, so they stay or go together.
    """
    opened = [before | inside for before, inside in opened_corrections(model, [*spans.values(), *new])]
    groups = [{name} | gates for name, gates in zip(spans, opened, strict=False)]
    leaving = (set(spans) - unchanged).union(*opened[len(spans) :])
    while more := set().union(*(group for group in groups if group & leaving)) - leaving:
        leaving |= more
    return unchanged - leaving


@dataclass
class Reused:
    """Some corrections' neurons, by MLP."""

    owners: dict[str, list[str]]
    neurons: dict[str, Neurons]

    @classmethod
    def of(cls, model: Any, ids: dict[str, str]) -> "Reused":
        """Copy the corrections that `ids` maps from their earlier id to their new one."""
        found, layers = cls({}, {}), model.base_model.patch_layers()
        for name, owners in model.active_peft_config.neurons.items():
            if places := [i for i, owner in enumerate(owners) if owner in ids]:
                (own,) = layers[name].neurons()
                found.owners[name] = [ids[owners[i]] for i in places]
                found.neurons[name] = Neurons(own.gates[:, places], own.scales[places], own.values.data[places])
        return found

    def add_to(self, model: Any) -> None:
        """Put them beside the neurons that a patched model has."""
        owners, neurons = dict(model.active_peft_config.neurons), {}
        for name, layer in model.base_model.patch_layers().items():
            (neurons[name],) = layer.neurons()
            if name in self.owners:
                owners[name], both = owners.get(name, []) + self.owners[name], (neurons[name], self.neurons[name])
                neurons[name] = Neurons(
                    torch.cat([part.gates for part in both], dim=1),
                    torch.cat([part.scales for part in both]),
                    torch.cat([part.values.data for part in both]),
                )
        model.base_model.place(owners, neurons)
