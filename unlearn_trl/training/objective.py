"""The loss of a batch: each term is a mean over its own rows in the whole step, however the step is split."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ..targets.forward import Forward, forward
from ..targets.rows import Example, Row
from . import losses

TERMS = {
    "suppress": "suppress",
    "enhance": "enhance",
    "retain": "retain",
    "choice": "rank",
    "anchor": "anchor",
}  # by role
ANCHOR_TOKENS = 32  # of the reference's distribution, kept for each position


def weight(settings: Any, role: str) -> float:
    return float(getattr(settings, f"{TERMS[role]}_weight"))


def counts(examples: list[Example]) -> list[int]:
    """How many values each term has: one for each row, and for ranking one for each question."""
    found = Counter(row.role for example in examples for row in example.rows)
    found["choice"] = sum(any(row.role == "choice" for row in example.rows) for example in examples)
    return [found[role] for role in TERMS]  # type: ignore[index]


def choice_scores(examples: list[Example], out: Forward) -> Iterator[tuple[Tensor, Tensor]]:
    """For each question with choices: their summed log-probabilities, and which are right."""
    totals, start = losses.total(out.log_probs, out.mask), 0
    for example in examples:
        if choices := {start + i: row.right for i, row in enumerate(example.rows) if row.role == "choice"}:
            yield totals[list(choices)], torch.tensor(list(choices.values()), device=totals.device)
        start += len(example.rows)


def _suppression(settings: Any, log_probs: Tensor, mask: Tensor, rows: list[Row]) -> Tensor:
    if settings.suppress_loss == "npo":
        return losses.npo(log_probs, mask, log_probs.new_tensor([row.reference for row in rows]), settings.npo_beta)
    if settings.suppress_loss == "simnpo":
        return losses.simnpo(log_probs, mask, settings.simnpo_beta)
    return (losses.unlikelihood if settings.suppress_loss == "unlikelihood" else losses.gradient_ascent)(
        log_probs, mask
    )


def _anchoring(out: Forward, index: Tensor, mask: Tensor, rows: list[Row]) -> Tensor:
    values, tokens = (torch.cat([row.reference[i] for row in rows]).to(out.table.device) for i in (0, 1))
    each = losses.anchor(out.table[index[mask][:, None], tokens], values)  # [scored tokens]
    return losses.mean(torch.zeros_like(mask, dtype=each.dtype).masked_scatter(mask, each), mask)


def term_values(settings: Any, examples: list[Example], out: Forward) -> dict[str, Tensor]:
    """The values of each role that is present."""
    rows = [row for example in examples for row in example.rows]
    found: dict[str, Tensor] = {}
    for role in dict.fromkeys(row.role for row in rows):
        places = [i for i, row in enumerate(rows) if row.role == role]
        own, log_probs, mask = [rows[i] for i in places], out.log_probs[places], out.mask[places]
        if role == "choice":
            found[role] = torch.stack([losses.ranking(*question) for question in choice_scores(examples, out)])
        elif role == "suppress":
            found[role] = _suppression(settings, log_probs, mask, own)
        elif role == "anchor":
            found[role] = _anchoring(out, out.index[places], mask, own)
        else:
            found[role] = -losses.mean(log_probs, mask) * log_probs.new_tensor([row.emphasis for row in own])
    return found


@torch.no_grad()
def in_batches(model: Any, inner: Any, examples: list[Example], size: int) -> Iterator[tuple[list[Example], Forward]]:
    for i in range(0, len(examples), size):
        yield examples[i : i + size], forward(model, inner, examples[i : i + size])


def lacking_reference(settings: Any, examples: list[Example]) -> list[Example]:
    roles = ("anchor", "suppress") if settings.suppress_loss == "npo" else ("anchor",)
    lacking, seen = [], set()
    for example in examples:
        if rows := [row for row in example.rows if row.role in roles and row.reference is None and id(row) not in seen]:
            seen |= set(map(id, rows))
            lacking.append(Example(example.name, rows))
    return lacking


def set_references(model: Any, inner: Any, examples: list[Example], size: int) -> None:
    """Record what `model`, which must be the original, makes of each row."""
    for batch, out in in_batches(model, inner, examples, size):
        totals = losses.total(out.log_probs, out.mask).tolist()
        for i, row in enumerate(row for example in batch for row in example.rows):
            if row.role == "anchor":
                top = out.table[out.index[i][out.mask[i]]].topk(min(ANCHOR_TOKENS, out.table.shape[1] - 1))
                row.reference = top.values.cpu(), top.indices.cpu()
            else:
                row.reference = totals[i]
