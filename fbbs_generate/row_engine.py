"""Computes new nodes with one row per branch, which is right for any causal model.

Rows of one call have one length, so no model ever sees padding or a mask.
"""

import inspect
from collections import defaultdict
from concurrent.futures import Future
from typing import Any

import torch

from .engine import BaseEngine, done
from .readout import Readout, Shaping, reading_order, to_device
from .tree import Node

# Tested to continue from a reordered cache. A model that is not listed runs without any.
CACHED_MODELS = {
    "bloom", "falcon", "gemma4", "gemma4_text", "gpt_neo", "gpt_oss", "lfm2", "mpt", "qwen2_moe", "qwen3_5",
    "qwen3_5_moe", "qwen3_5_moe_text", "qwen3_5_text", "qwen3_next",
}  # fmt: skip


class Written:
    def write_scores(self) -> None:
        """Each call's scores were written as it ended."""


class RowEngine(BaseEngine):
    def __init__(self, model: Any, shaping: Shaping, longest: int, most_nodes: int, budget: int | None) -> None:
        super().__init__(model, shaping, longest, most_nodes, budget)
        self.arguments = set(inspect.signature(type(model).forward).parameters)
        self.cache_name = "cache" if "cache" in self.arguments else "past_key_values"  # renamed in transformers 5.24
        self.caches = model.config.model_type in CACHED_MODELS
        self.rows: dict[Node, tuple[Any, int]] = {}  # the last pass's branches: their cache, and their row in it

    def shrink(self) -> bool:
        self.rows = {}
        return super().shrink()

    def launch(self, nodes: list[Node], read: list[Node], alone: bool) -> Future[Written]:
        earlier, self.rows = self.rows, {}
        continuing: dict[int, list[list[Node]]] = defaultdict(list)
        starting: dict[tuple[int, bool], list[list[Node]]] = defaultdict(list)
        for branch in _branches(read):
            tip = branch[-1]
            if len(branch) == 1 and tip.width and tip.parent in earlier:
                continuing[id(earlier[tip.parent][0])].append(branch)
            else:
                starting[tip.position + 1, tip.width > 0].append(branch)
        for branches in continuing.values():
            sources = [earlier[parent] for branch in branches if (parent := branch[0].parent)]
            self._run(branches, [[branch[0].token] for branch in branches], sources)
        for (length, _), branches in starting.items():
            count = max(1, 4 * self.pass_size // length)
            for i in range(0, len(branches), count):
                some = branches[i : i + count]
                self._run(some, [branch[-1].path() for branch in some], [])
        return done(Written())

    def _run(self, branches: list[list[Node]], rows: list[list[int]], sources: list[tuple[Any, int]]) -> None:
        tips = [branch[-1] for branch in branches]
        held = sum(node.position + 1 for node in (*self.rows, *tips))
        keep_cache = self.caches and tips[0].width > 0 and held <= self.capacity
        options: dict[str, Any] = {"use_cache": keep_cache or bool(sources)}
        if "logits_to_keep" in self.arguments:
            options["logits_to_keep"] = max(map(len, branches))
        place = {node: (row, i - len(branch)) for row, branch in enumerate(branches) for i, node in enumerate(branch)}
        read = reading_order(list(place))
        with self.inference() as model:
            if sources:
                options[self.cache_name] = sources[0][0]
                sources[0][0].reorder_cache(to_device([row for _, row in sources], self.device))
            output = model(input_ids=to_device(rows, self.device), **options)
            row_index, column = torch.tensor([place[node] for node in read], device=output.logits.device).T
            Readout(
                read, lambda i: output.logits[row_index[i], column[i]], self.shaping, self.rows_at_once
            ).write_scores()
        if keep_cache:
            self.rows |= {tip: (output[self.cache_name], row) for row, tip in enumerate(tips)}


def _branches(read: list[Node]) -> list[list[Node]]:
    """Split the nodes into unbroken chains, so that one row scores a whole suffix."""
    chains: dict[Node | None, list[Node]] = {}  # by last node
    for node in sorted(read, key=lambda node: node.position):
        chains[node] = [*chains.pop(node.parent, []), node]
    return list(chains.values())
