"""The loss of a batch: each term is a mean over its own rows in the whole step, however the step is split."""

import math
from collections import Counter

import torch
from torch import Tensor
from transformers import PreTrainedModel

from ..settings import UnlearningSettings
from ..terminal import tracked
from . import losses
from .forward import Forward, choice_scores, in_batches
from .paper import equation_9
from .rows import Example, Row

TOP_TOKENS = 32  # of the original's distribution, kept for each anchored position
CONFIDENCE_POWER = 2.0  # an anchored position weighs the original's highest probability there, to this power

# The name of each role's term, in the settings and the logs.
TERMS = {"suppress": "suppress", "enhance": "enhance", "retain": "retain", "choice": "rank", "anchor": "anchor"}


def weight(settings: UnlearningSettings, role: str) -> float:
    return float(getattr(settings, f"{TERMS[role]}_weight"))


def total_loss(
    settings: UnlearningSettings, values: dict[str, Tensor], counts: dict[str, float], zero: Tensor
) -> Tensor:
    """Return Equation 9 plus the terms that protect the rest of the model. `counts` are those of the whole step."""
    loss = equation_9(
        -values.get("suppress", zero), counts["suppress"] or 1, values.get("enhance", zero), counts["enhance"] or 1,
        beta=settings.enhance_weight, suppress_weight=settings.suppress_weight,
    )  # fmt: skip
    for role in ("retain", "choice", "anchor"):
        if role in values:
            loss = loss + weight(settings, role) * values[role].sum() / counts[role]
    return loss


def counts(examples: list[Example]) -> list[int]:
    """Count each term's values. There is one for each row, and for ranking one for each question."""
    found = Counter(row.role for example in examples for row in example.rows)
    found["choice"] = sum(any(row.role == "choice" for row in example.rows) for example in examples)
    return [found[role] for role in TERMS]  # type: ignore[index]


def _suppression(settings: UnlearningSettings, log_probs: Tensor, mask: Tensor, rows: list[Row]) -> Tensor:
    if settings.suppress_loss == "npo":
        return losses.npo(log_probs, mask, log_probs.new_tensor([row.reference for row in rows]))
    return losses.gradient_ascent(log_probs, mask)


def _anchoring(out: Forward, index: Tensor, mask: Tensor, rows: list[Row]) -> Tensor:
    values, tokens = (torch.cat([row.reference[i] for row in rows]).to(out.table.device) for i in (0, 1))
    each = losses.anchor(out.table[index[mask][:, None], tokens], values)  # [scored tokens]
    powers = each.new_tensor([0.0 if row.firm else CONFIDENCE_POWER for row in rows for _ in row.scored])
    each = each * (powers * values[:, 0]).exp()  # what the original only guessed is held less firmly
    means = losses.mean(torch.zeros_like(mask, dtype=each.dtype).masked_scatter(mask, each), mask)
    return means * means.new_tensor([row.emphasis for row in rows])


def term_values(settings: UnlearningSettings, examples: list[Example], out: Forward) -> dict[str, Tensor]:
    """Return the values of each role that is present."""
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


def lacking_reference(settings: UnlearningSettings, examples: list[Example]) -> list[Example]:
    roles = ("anchor", "suppress") if settings.suppress_loss == "npo" else ("anchor",)
    lacking, seen = [], set()
    for example in examples:
        if rows := [row for row in example.rows if row.role in roles and row.reference is None and id(row) not in seen]:
            seen |= set(map(id, rows))
            lacking.append(Example(example.name, rows))
    return lacking


def set_references(model: PreTrainedModel, inner: PreTrainedModel, examples: list[Example], size: int) -> None:
    """Record what `model`, which must be the original, makes of each row."""
    batches = in_batches(model, inner, examples, size)
    for batch, out in tracked(batches, "Recording the original model", math.ceil(len(examples) / size)):
        totals = losses.total(out.log_probs, out.mask).tolist()
        for i, row in enumerate(row for example in batch for row in example.rows):
            if row.role == "anchor":
                top = out.table[out.index[i][out.mask[i]]].topk(min(TOP_TOKENS, out.table.shape[1] - 1))
                row.reference = top.values.cpu(), top.indices.cpu()
            else:
                row.reference = totals[i]
