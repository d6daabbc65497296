"""Greedy decoding of prompts that share long beginnings, such as a writer's examples.

A stock cache holds a copy of the beginning for every row, and copies all of them again at every step. Here each
beginning is held once, and the rows of all beginnings go through the model together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, PreTrainedModel

from fbbs_generate import attends_along_tree

from ..upstream import attention_backend
from .decoding import Ended
from .prompting import shared_length

BACKEND = "shared_prefixes"
LEAST_SHARED = 64  # tokens with which two prompts must begin, to be in one group
MOST_ROWS = 96  # that are decoded together
ROOM = 16  # tokens by which a cache grows


@dataclass
class Group:
    """Rows that begin alike. All stand at one position: the longer ones still read while the shorter ones write."""

    rows: dict[int, list[int]]  # by index: the prompt, and then what has been written
    shared: int  # tokens with which they all begin
    start: int = 0  # the tokens from `start` to `end` are in the current pass
    end: int = 0
    prefix: dict[int, Tensor] = field(default_factory=dict)  # by layer: [2, key heads, shared, dim]
    own: dict[int, Tensor] = field(default_factory=dict)  # by layer: [2, rows, key heads, tokens after those, dim]

    def advance(self) -> list[list[int]]:
        """Return the tokens of the next pass: first the beginning, once, and then as many as every row has."""
        rows = list(self.rows.values())
        self.start, self.end = self.end, min(map(len, rows)) if self.end else self.shared
        return [row[self.start : self.end] for row in (rows if self.start else rows[:1])]

    def drop(self, index: int) -> None:
        """Remove a row, by moving the last one into its place."""
        order, filled = list(self.rows), self.end - self.shared
        place = order.index(index)
        for states in self.own.values():
            states[:, place, :, :filled] = states[:, len(order) - 1, :, :filled]
        order[place] = order[-1]
        self.rows = {i: self.rows[i] for i in order[:-1]}

    def _stored(self, layer: int, states: Tensor) -> Tensor:
        """Add the pass's keys and values to a layer's cache, and return it. As it grows, it sheds the ended rows."""
        (_, rows, heads, new, dim), length = states.shape, self.end - self.shared
        cache = self.own.get(layer, states[:, :, :, :0])
        if cache.shape[3] < length:
            self.own[layer] = states.new_empty(2, rows, heads, length + ROOM, dim)
            self.own[layer][:, :, :, : length - new] = cache[:, :rows, :, : length - new]
        own = self.own[layer][:, :rows, :, :length]
        own[:, :, :, -new:] = states
        return own

    def attend(self, layer: int, query: Tensor, states: Tensor, scale: float) -> Tensor:
        """`query` and the result are [heads, tokens, dim], and `states` are keys and values, [2, key heads, ...]."""
        if not self.start:
            self.prefix[layer] = states
            return torch.nn.functional.scaled_dot_product_attention(
                query[None], states[:1], states[1:], is_causal=True, scale=scale, enable_gqa=True
            )[0]
        (_, heads, _, dim), rows, new = states.shape, len(self.rows), self.end - self.start
        own = self._stored(layer, states.view(2, heads, rows, new, dim).transpose(1, 2))
        # Heads that share keys are stacked as queries: [key heads, rows, heads for each key * new, dim].
        query = (query * scale).view(heads, -1, rows, new, dim).transpose(1, 2).reshape(heads, rows, -1, dim)
        to_prefix = (query.flatten(1, 2) @ self.prefix[layer][0].mT).view(*query.shape[:3], -1)
        to_own = (query.transpose(0, 1) @ own[0].mT).transpose(0, 1)
        if new > 1:
            later = torch.ones(new, own.shape[3], dtype=torch.bool, device=query.device).triu(own.shape[3] - new + 1)
            to_own = to_own.masked_fill(later.repeat(query.shape[2] // new, 1), -torch.inf)
        weights = torch.cat([to_prefix, to_own], -1).softmax(-1)
        output = (weights[..., : self.shared].flatten(1, 2) @ self.prefix[layer][1]).view(query.shape)
        output += (weights[..., self.shared :].transpose(0, 1) @ own[1]).transpose(0, 1)
        return output.view(heads, rows, -1, new, dim).transpose(1, 2).reshape(-1, rows * new, dim)


def _attention(module: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, **options: Any) -> tuple[Tensor, None]:
    groups, sizes = zip(*options["prefix_groups"], strict=True)
    scale, states = options.get("scaling") or query.shape[-1] ** -0.5, torch.cat([key.to(value.dtype), value])
    parts = zip(groups, query[0].to(value.dtype).split(sizes, 1), states.split(sizes, 2), strict=True)
    outputs = [group.attend(module.layer_idx, asked, own.contiguous(), scale) for group, asked, own in parts]
    return torch.cat(outputs, 1).transpose(0, 1)[None].contiguous(), None


AttentionInterface.register(BACKEND, _attention)


def can_share_prefixes(model: PreTrainedModel, longest: int) -> bool:
    """Say whether the model's attention is the plain kind that is computed here, for rows of this length."""
    config = model.config.get_text_config()
    plain = (getattr(config, "sliding_window", None) or longest) >= longest
    return plain and not getattr(config, "attn_logit_softcapping", None) and attends_along_tree(model, longest)


def _groups(rows: Sequence[list[int]]) -> Iterator[Group]:
    order = sorted(range(len(rows)), key=rows.__getitem__)
    cuts = [i + 1 for i, (a, b) in enumerate(pairwise(order)) if shared_length(rows[a], rows[b]) < LEAST_SHARED]
    for first, last in pairwise([0, *cuts, len(order)] if rows else []):
        alike = sorted(order[first:last], key=lambda i: len(rows[i]))
        for own in (alike[i : i + MOST_ROWS] for i in range(0, len(alike), MOST_ROWS)):
            shared = min(len(rows[own[0]]) - 1, *(shared_length(rows[own[0]], rows[i]) for i in own))
            yield Group({i: list(rows[i]) for i in own}, shared)


@torch.no_grad()
def _step(model: PreTrainedModel, groups: list[Group]) -> list[int]:
    """Run one pass, and return the likeliest next token of each row of each group that is past its beginning."""
    ids, positions, sizes, lasts = list[int](), list[int](), [], []
    for group in groups:
        for tokens in (lines := group.advance()):
            ids, positions = ids + tokens, positions + list(range(group.start, group.end))
            lasts += [len(ids) - 1] * bool(group.start)
        sizes.append(sum(map(len, lines)))
    inputs = {"input_ids": [ids], "position_ids": [positions], "logits_to_keep": lasts or [0]}
    backend = attention_backend(model)
    model.set_attn_implementation(BACKEND)
    try:
        logits = model(
            **{name: torch.tensor(value, device=model.device) for name, value in inputs.items()},
            attention_mask=torch.zeros(1, 1, 1, 1, device=model.device),  # 4-D, so that the model builds none
            use_cache=False, prefix_groups=list(zip(groups, sizes, strict=True)),
        ).logits[0, : len(lasts)]  # fmt: skip
    finally:
        model.set_attn_implementation(backend)
    if not (best := logits.max(-1)).values.isfinite().all():
        raise FloatingPointError("The model's logits are not numbers.")
    return list(best.indices.tolist())


def greedy_with_prefixes(
    model: PreTrainedModel, rows: Sequence[list[int]], limit: int, ended: Ended
) -> Iterator[tuple[int, list[int]]]:
    """Yield what `decoding.greedy` does, for a model that `can_share_prefixes` and rows of two tokens or more."""
    waiting, live = list(_groups(rows)), list[Group]()
    while waiting or live:
        while waiting and sum(len(group.rows) for group in live) <= MOST_ROWS // 2:
            live.append(waiting.pop())
        tokens = iter(_step(model, live))
        for group in (group for group in live if group.start):
            for i, token in [(i, next(tokens)) for i in group.rows]:
                if len(group.rows[i]) == group.end:
                    group.rows[i].append(token)
                    if len(new := group.rows[i][len(rows[i]) :]) == limit or ended(i, new):
                        group.drop(i)
                        yield i, new
        live = [group for group in live if group.rows]
