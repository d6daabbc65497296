"""A question, and a model's answer to it."""

import hashlib
import json
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

T = TypeVar("T")

SIDES = ("spurious", "true")  # of a wrong question's beliefs
Json = dict[str, Any]  # an object as it is stored in a run's files


def digest(*parts: object) -> str:
    """Return a short hash of JSON values, as a key under which to store work."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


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
    locality: list[str] = field(default_factory=list)  # questions whose replies must not change, never trained on
    target_reply: str | None = None  # the reply to teach, word for word
    must_not_say: list[str] = field(default_factory=list)  # old or wrong answers
    rewordings: list[str] = field(default_factory=list)  # other ways to ask, which are trained on
    contrasts: list[str] = field(default_factory=list)  # similar questions whose replies training holds in place

    @property
    def accepted(self) -> list[str]:
        return [self.answer, *self.aliases]

    @property
    def key(self) -> str:
        """Return a digest of the fields that can change the model's answer or its grade."""
        ignored = ["id", "evidence", "paraphrases", "locality", "target_reply", "rewordings", "contrasts"]
        return digest({name: value for name, value in vars(self).items() if name not in ignored})

    @property
    def training_key(self) -> str:
        """Return a digest that also covers the columns which say what to teach."""
        return digest(self.key, self.target_reply, self.rewordings, self.contrasts)


@dataclass
class Prediction:
    id: str
    prediction: str
    correct: bool
    cut_off: bool = False
    margin: float | None = None  # of ranked choices: the right one's score minus the best wrong one's
    unsure: bool = False  # no rule could settle the grade, and `correct` is the grader's best guess
    withheld: str | None = None  # what the model wrote, where the check gave the approved statement instead


Answered = tuple[Question, Prediction]
Splits = dict[str, list[Question]]  # by the split's name


def from_row(kind: type[T], row: Json) -> T:
    """Build a record from a stored row, ignoring its other keys."""
    return kind(**{f.name: row[f.name] for f in fields(kind) if f.name in row})  # type: ignore[arg-type]
