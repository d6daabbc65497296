"""A question, and a model's answer to it."""

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from ..keys import digest

T = TypeVar("T")

SIDES = ("spurious", "true")  # of a wrong question's beliefs


@dataclass
class Question:
    id: str
    question: str
    answer: str
    aliases: list[str] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    paraphrases: list[str] = field(default_factory=list)
    context: str | None = None
    history: list[dict[str, str]] = field(default_factory=list)  # the chat turns before the question
    prediction: str | None = None  # these two come from the user's own logs
    correct: bool | None = None

    @property
    def accepted(self) -> list[str]:
        return [self.answer, *self.aliases]

    @property
    def key(self) -> str:
        """Return a digest of the fields that can change the model's answer or its grade."""
        ignored = ("id", "evidence", "paraphrases")
        return digest({name: value for name, value in vars(self).items() if name not in ignored})


@dataclass
class Prediction:
    id: str
    prediction: str
    correct: bool
    cut_off: bool = False
    margin: float | None = None  # of ranked choices: the right one's score minus the best wrong one's


def from_row(kind: type[T], row: dict[str, Any]) -> T:
    """Build a record from a stored row, ignoring its other keys."""
    return kind(**{f.name: row[f.name] for f in fields(kind) if f.name in row})  # type: ignore[arg-type]
