"""What training consumes: token sequences, each with a role and the positions that count."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from ..questions.prompting import Span

Role = Literal["suppress", "enhance", "retain", "choice", "anchor"]


@dataclass
class Row:
    role: Role
    ids: list[int]
    scored: list[int]  # positions in `ids`
    right: bool = False  # of a choice
    emphasis: float = 1.0  # multiplies the loss of a row that is enhanced or retained
    reference: Any = None  # what the original model makes of it, where the loss needs that


@dataclass
class Example:
    """The rows of one question or pair. They stay in one batch, where their prompt is computed once."""

    name: str
    rows: list[Row]


def row_of(role: Role, span: Span, right: bool = False) -> Row:
    return Row(role, span.ids, list(range(span.start, len(span.ids))), right)


def scored_tokens(rows: Iterable[Row]) -> set[int]:
    return {row.ids[i] for row in rows for i in row.scored}


def spare(row: Row, tokens: Collection[int]) -> Row:
    """Leave these tokens out of a row's loss."""
    row.scored = [i for i in row.scored if row.ids[i] not in tokens]
    return row
