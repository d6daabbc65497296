"""Attention along the tree: each new node reads its ancestors, whose keys and values stay in their slots.

A pass is cut into blocks of neighbouring nodes of one tree, and a block reads only the union of its nodes'
ancestors. So attention does not grow with the number of questions in the pass, or with the size of a tree.
"""

from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from .readout import to_device
from .tree import Node

BACKEND = "fbbs_tree"


class Block(NamedTuple):
    queries: list[int]  # its nodes' places in the pass
    keys: list[Node]  # those nodes and all their ancestors
    sees: list[int]  # for each query, a bit for each key


def _block(nodes: list[Node], queries: list[int]) -> Block:
    keys: list[Node] = []
    sees: dict[Node | None, int] = {None: 0}
    for query in queries:
        chain = []
        node: Node | None = nodes[query]
        while node not in sees:
            assert node is not None
            chain.append(node)
            node = node.parent
        bits = sees[node]
        for link in reversed(chain):
            sees[link] = bits = bits | 1 << len(keys)
            keys.append(link)
    return Block(queries, keys, [sees[nodes[query]] for query in queries])


def _buckets(nodes: list[Node], size: int, overhead: int) -> list[list[Block]]:
    """Group the blocks so that padding each to its group's longest wastes less than `overhead` keys a group."""
    blocks = []
    for _, places in groupby(range(len(nodes)), key=lambda i: nodes[i].tree):
        queries = list(places)
        count = -(-len(queries) // max(size, nodes[queries[-1]].position // 8))  # long ancestries: larger blocks
        step = -(-len(queries) // count)
        blocks += [_block(nodes, queries[i : i + step]) for i in range(0, len(queries), step)]
    blocks.sort(key=lambda block: -len(block.keys))
    buckets = [[blocks[0]]]
    for i, block in enumerate(blocks[1:], 1):
        if (len(buckets[-1][0].keys) - len(block.keys)) * (len(blocks) - i) > overhead:
            buckets.append([])
        buckets[-1].append(block)
    return buckets


class Plan:
    """One pass's attention. Its indices and masks are made by the first layer that needs them, and then shared."""

    def __init__(self, nodes: list[Node], pools: dict[tuple[int, int], Tensor], capacity: int, on_cpu: bool) -> None:
        self.pools, self.capacity = pools, capacity  # by layer and kind: [slots * key heads, dim]
        self.slots = np.array([node.slot for node in nodes])
        self.positions = np.array([node.position for node in nodes])
        self.buckets = [_arrays(blocks) for blocks in _buckets(nodes, *((8, 200) if on_cpu else (32, 4000)))]
        self.made: dict[tuple[Any, ...], Any] = {}

    def _indices(self, heads: int, groups: int, device: torch.device) -> Any:
        """Return row numbers in tensors of shape [tokens * heads, dim], so that each move copies whole rows."""
        head, group = np.arange(heads)[:, None], np.arange(groups)
        back = np.empty((len(self.slots), heads, groups), dtype=np.int64)
        asks, reads, offset = [], [], 0
        for queries, slots, _, _ in self.buckets:
            ask = (queries[:, None] * heads + head)[..., None] * groups + group  # [blocks, heads, size, groups]
            back.reshape(-1)[ask.ravel()] = offset + np.arange(ask.size)  # padding repeats a query: either will do
            offset += ask.size
            asks.append(to_device(ask.ravel(), device))
            reads.append(to_device((slots[:, None] * heads + head).ravel(), device))  # [blocks * heads * keys]
        write = (self.slots * heads + head).ravel()  # [heads * tokens]
        return to_device(write, device), asks, reads, to_device(back.ravel(), device)

    def _masks(self, window: int | None, groups: int, like: Tensor) -> list[Tensor]:
        masks = []
        for queries, _, positions, visible in self.buckets:
            if window:
                visible = visible & (self.positions[queries][:, :, None] - positions[:, None] < window)
            seen = to_device(visible, like.device).repeat_interleave(groups, dim=1)[:, None]
            masks.append(like.new_zeros(seen.shape).masked_fill_(~seen, -torch.inf))  # [blocks, 1, size * groups, keys]
        return masks

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Tensor:
        """`query` is [1, heads, tokens, dim], and the result [1, tokens, heads, dim]."""
        _, heads, tokens, dim = key.shape
        groups, device, window = query.shape[1] // heads, query.device, options.get("sliding_window")
        if (name := (heads, groups, device)) not in self.made:
            self.made[name] = self._indices(*name)
        if (kind := (window, groups, device, value.dtype)) not in self.made:
            self.made[kind] = self._masks(window, groups, value)
        write, asks, reads, back = self.made[name]
        for i, states in enumerate((key.to(value.dtype), value)):
            if (layer, i) not in self.pools:
                self.pools.setdefault((layer, i), states.new_empty(self.capacity * heads, dim))  # passes may race
            _wide(self.pools[layer, i]).index_copy_(0, write, _wide(states.reshape(-1, dim).contiguous()))
        rows, outputs = query.transpose(1, 2).reshape(-1, dim).to(value.dtype), []
        for ask, read, mask in zip(asks, reads, self.made[kind], strict=True):
            shape = len(mask), heads, -1, dim  # heads that share keys are stacked as queries
            keys, values = (self.pools[layer, i].index_select(0, read).view(shape) for i in (0, 1))
            output = _attention(rows.index_select(0, ask).view(shape), keys, values, mask, options)
            outputs.append(output.reshape(-1, dim))
        joined = outputs[0] if len(outputs) == 1 else torch.cat(outputs)
        return joined.index_select(0, back).view(1, tokens, -1, dim)


def _wide(rows: Tensor) -> Tensor:
    """Return the same bytes as fewer elements, because `index_copy_` moves one element at a time."""
    return rows if rows.shape[1] * rows.itemsize % 8 else rows.view(torch.int64)


def _arrays(blocks: list[Block]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return queries [blocks, size], key slots and positions [blocks, keys], and visibility [blocks, size, keys]."""
    size, width = -(-max(len(block.queries) for block in blocks) // 4) * 4, -(-len(blocks[0].keys) // 16) * 16

    def padded(items: list[Any], length: int) -> list[Any]:  # with a real item: a masked NaN would still spread
        return items + items[:1] * (length - len(items))

    keys = [padded(block.keys, width) for block in blocks]
    bits = b"".join(sees.to_bytes(width // 8, "little") for block in blocks for sees in padded(block.sees, size))
    return (
        np.array([padded(block.queries, size) for block in blocks]),
        np.array([[node.slot for node in row] for row in keys]),
        np.array([[node.position for node in row] for row in keys]),
        np.unpackbits(np.frombuffer(bits, dtype=np.uint8), bitorder="little").view(bool).reshape(-1, size, width),
    )


def _attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, options: dict[str, Any]) -> Tensor:
    scale, cap = options.get("scaling") or query.shape[-1] ** -0.5, options.get("softcap")
    if cap:
        return (torch.tanh(query @ key.mT * (scale / cap)) * cap + mask).softmax(-1) @ value
    if query.is_cpu and query.dtype == torch.bfloat16:  # on blocks this small, a third of the fused kernel's time
        scores = query @ key.mT
        return torch.add(mask, scores, alpha=scale, out=scores).softmax(-1) @ value
    return nn.functional.scaled_dot_product_attention(query, key, value, mask, scale=scale)


def _tree_attention(module: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, **options: Any) -> Any:
    if module.config.backend == "sdpa":
        options["softcap"] = None  # where transformers lets such a model run on SDPA, it runs uncapped
    return module.config.plan.attend(module.layer_idx, query, key, value, **options), None


AttentionInterface.register(BACKEND, _tree_attention)
