"""Which corrections a text opens, by running the patched model on it."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...questions.prompting import Span
from .states import Probe, mlp_inputs

GROUP = 8  # texts that share one computation of their common beginning


def opened_corrections(model: Any, spans: Sequence[Span]) -> Iterator[tuple[set[str], set[str]]]:
    """Yield for each span the ids of the corrections with an open gate before its completion, and inside it."""
    owners = model.active_peft_config.neurons
    layers = {name: layer for name, layer in model.base_model.patch_layers().items() if name in owners}
    probes = [Probe(span.ids, range(len(span.ids))) for span in spans]
    groups = [probes[i : i + GROUP] for i in range(0, len(probes), GROUP)]
    for span, states in zip(spans, mlp_inputs(model.get_base_model(), list(layers.values()), groups), strict=True):
        before, inside = set[str](), set[str]()
        for (name, layer), x in zip(layers.items(), states, strict=True):
            (neurons,) = layer.neurons()
            for position, neuron in neurons.is_open(x).nonzero().tolist():
                (before if position < span.start else inside).add(owners[name][neuron])
        yield before, inside
