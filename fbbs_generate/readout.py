"""Turns a pass's logits into the few numbers that each node keeps. No vocabulary-wide row outlives its pass."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .tree import Node

GROUP = 64  # tokens of the vocabulary that are summed up by their maximum


@dataclass
class Shaping:
    """The caller's logits processors and stopping criteria, and the width to which the caller padded prompts."""

    processors: Callable[..., Tensor] | None = None
    criteria: Callable[..., Tensor] | None = None
    prompt_width: int = 0

    def __bool__(self) -> bool:
        return bool(self.processors or self.criteria)

    def apply(self, nodes: list[Node], log_probs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the shaped log-probabilities [nodes, vocabulary], and whether each node ends its belief."""
        shaped = log_probs.clone()
        halts = torch.zeros(len(nodes), dtype=torch.bool, device=log_probs.device)
        for length in {len(node.belief) for node in nodes}:
            rows = [i for i, node in enumerate(nodes) if len(node.belief) == length]
            paths = [nodes[i].path() for i in rows]
            # Padded with the row's own first token, so that a repetition penalty sees no token that is not there.
            ids = to_device([p[:1] * (self.prompt_width + length - len(p)) + p for p in paths], log_probs.device)
            index = to_device(rows, log_probs.device)
            if self.processors:
                shaped[index] = self.processors(ids, shaped[index])
            if self.criteria and length:
                halts[index] = self.criteria(ids, None)
        return shaped, halts


def to_device(values: Any, device: torch.device) -> Tensor:
    """Return a copy that does not wait for the passes that a GPU has queued."""
    tensor = torch.from_numpy(np.asarray(values))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def top_tokens(rows: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return `rows.topk(k)`, sorting only the `k` groups with the highest maxima, which must hold the best."""
    count, size = rows.shape
    if size < 4 * k * GROUP:
        values, tokens = rows.topk(min(k, size))
        return values, tokens
    whole = size // GROUP * GROUP
    groups = rows[:, :whole].unflatten(1, (-1, GROUP)).amax(-1).topk(k, sorted=False).indices  # [count, k]
    inside = (groups[:, :, None] * GROUP + torch.arange(GROUP, device=rows.device)).flatten(1)  # [count, k * GROUP]
    tokens = torch.cat([inside, torch.arange(whole, size, device=rows.device).expand(count, -1)], dim=1)
    values, picks = rows.gather(1, tokens).topk(k)
    return values, tokens.gather(1, picks)


def reading_order(nodes: list[Node]) -> list[Node]:
    """Nodes that want their likeliest next tokens come first, so that the rest skip the sorting."""
    return sorted(nodes, key=lambda node: -node.width)


class Readout:
    """The scores of one pass, on their way to the host. `nodes` are in `reading_order`, one for each row."""

    def __init__(self, nodes: list[Node], logits: Callable[[slice], Tensor], shaping: Shaping, step: int) -> None:
        self.nodes, self.widths, self.shaping = nodes, [node.width for node in nodes], shaping
        self.parts: list[tuple[int, list[Tensor]]] = []
        self.event = None
        trees = {tree: i for i, tree in enumerate(dict.fromkeys(node.tree for node in nodes))}
        most = max((len(tree.watch) for tree in trees), default=0)
        table = np.array([tree.watch + [0] * (most - len(tree.watch)) for tree in trees], dtype=np.int64)
        self.watch = table[[trees[node.tree] for node in nodes]]  # [nodes, most]
        for start in range(0, len(nodes), step):
            rows = logits(slice(start, start + step))
            few = 12 if rows.is_cpu else step  # as many as stay in a CPU's cache
            for i in range(0, len(rows), few):
                self._reduce(start + i, rows[i : i + few].log_softmax(-1, dtype=torch.float32))
            if rows.is_cuda:
                self.event = torch.cuda.current_stream(rows.device).record_event()

    def _reduce(self, start: int, log_probs: Tensor) -> None:
        rows = slice(start, start + len(log_probs))
        part = [log_probs.gather(1, to_device(self.watch[rows], log_probs.device))]
        if asking := [node for node in self.nodes[rows] if node.width]:
            shaped, halts = log_probs[: len(asking)], list[Tensor]()
            if self.shaping:
                shaped, *halts = self.shaping.apply(asking, shaped)
            part += [*top_tokens(shaped, asking[0].width), *halts]
        self.parts.append((start, [tensor.to("cpu", non_blocking=tensor.is_cuda) for tensor in part]))

    def write_scores(self) -> None:
        if self.event is not None:
            self.event.synchronize()  # the pass's only wait for the GPU
        for start, part in self.parts:
            watched, *top = (tensor.tolist() for tensor in part)
            for i, row in enumerate(watched):
                node, width = self.nodes[start + i], self.widths[start + i]
                if math.isnan(row[0]):
                    raise FloatingPointError("The model's logits are not numbers. Try float32 or bfloat16.")
                node.watched = row
                if width:
                    node.top, node.width = (top[1][i][:width], top[0][i][:width]), width
                    node.halts = len(top) > 2 and top[2][i]
