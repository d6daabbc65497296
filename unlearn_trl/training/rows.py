"""What training consumes: token sequences, each with a role and the positions that count."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from transformers import PreTrainedTokenizerBase

from ..answering.prompting import Span

Role = Literal["suppress", "enhance", "retain", "choice", "anchor"]


@dataclass
class Row:
    role: Role
    ids: list[int]
    scored: list[int]  # the loss mask, as the positions in `ids` that count
    right: bool = False  # of a choice
    emphasis: float = 1.0  # multiplies the loss of a row that is enhanced, retained or anchored
    firm: bool = False  # of an anchor: it is held as firmly where the original only guessed
    reference: Any = None  # what the original model makes of it, where the loss needs that


@dataclass
class Example:
    """The rows of one question or pair. They stay in one batch, where their prompt is computed once."""

    name: str
    rows: list[Row]
    turn: float = 0.0  # an epoch takes lower turns first, and equal ones in a random order


def row_of(role: Role, span: Span, right: bool = False) -> Row:
    return Row(role, span.ids, list(range(span.start, len(span.ids))), right)


def mask_suppression(
    rows: list[Row], tokenizer: PreTrainedTokenizerBase, mask_shared: bool, texts: Iterable[str] = ()
) -> list[Row]:
    """Take out of the suppressed rows' loss masks the tokens that must not become less likely.

    Those are the special tokens and, with `mask_shared`, the tokens of the enhanced rows and of `texts`.
    """
    spared = set(tokenizer.all_special_ids)
    if mask_shared:
        spared |= {token for text in texts for spelt in (text, " " + text) for token in tokenizer.encode(spelt)}
        spared |= {row.ids[i] for row in rows if row.role == "enhance" for i in row.scored}
    return sparing(rows, spared)


def sparing(rows: list[Row], spared: set[int]) -> list[Row]:
    return [
        replace(row, scored=[i for i in row.scored if row.ids[i] not in spared]) if row.role == "suppress" else row
        for row in rows
    ]
