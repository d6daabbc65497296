"""What an adapter has learnt, and which rows of today's sheet it so still serves."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..data.cells import wording
from ..data.overlay import bans_after
from ..data.records import Question
from .corrections import Correction
from .notes import answer_of
from .scope import Scope


@dataclass
class Learnt:
    """The corrections of a run. `replies` has the `target_reply` of each, where the run's own rows are at hand."""

    scope: Scope
    corrections: dict[str, Correction]
    replies: dict[str, str | None] = field(default_factory=dict)

    @classmethod
    def of(cls, scope: Scope, questions: Iterable[Question] = ()) -> "Learnt":
        """The run's rows complete a scope from an earlier release, which may hold no answers."""
        corrections, rows = dict(scope.corrections), [row for row in questions if row.id in scope.corrections]
        for row in rows:
            own = corrections[row.id]
            values = tuple(dict.fromkeys([row.answer, *row.must_not_say, *own.values[1:]]))
            corrections[row.id] = replace(own, values=values, statement=row.target_reply or own.statement)
        return cls(scope, corrections, {row.id: row.target_reply for row in rows})

    def __post_init__(self) -> None:
        self._by_question: dict[str, list[str]] = {}
        for name, correction in self.corrections.items():
            self._by_question.setdefault(wording(correction.wordings[0]), []).append(name)

    def unchanged(self, row: Question) -> str | None:
        """Return the id under which the row was learnt as it now stands. A push has numbered the ids."""
        for name in self._by_question.get(wording(row.question), ()):
            own = self.corrections[name]
            reply = self.replies.get(name, row.target_reply and own.statement)
            if answer_of(own) == row.answer and reply == row.target_reply:
                return name
        return None

    def completed(self, row: Question) -> Mapping[str, Any]:
        """Return a row for the scope, with what the run knows of it. An answer that it has replaced is banned."""
        if name := self.unchanged(row):
            own, banned = self.corrections[name], [*row.must_not_say, *self.corrections[name].values[1:]]
            known = {"statement": own.statement, "subject": own.subject, "lessons": own.lessons}
            return vars(row) | known | {"rewordings": [*row.rewordings, *own.wordings[1:]], "must_not_say": banned}
        earlier = [self.corrections[n] for n in self._by_question.get(wording(row.question), [row.id]) if n in self]
        return scope_row(row) | {"must_not_say": bans_after(row, (old for own in earlier for old in own.values[:1]))}

    def __contains__(self, name: str) -> bool:
        return name in self.corrections


def scope_row(row: Question) -> dict[str, Any]:
    return vars(row) | {"statement": row.target_reply}
