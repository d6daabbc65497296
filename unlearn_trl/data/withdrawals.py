"""Rows that take a correction back, and which corrections each of them names."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

from .cells import fold, wording
from .records import Question

TYPING_SLIP = 0.9  # the similarity from which two questions may differ only by a slip of the hand


class Withdrawal(NamedTuple):
    """A row that takes a correction back. `answer` is the one that still stands in the row, if any does."""

    question: str
    id: str
    context: str | None
    answer: str = ""

    def has_other_answer(self, row: Question) -> bool:
        return bool(self.answer) and wording(self.answer) not in map(wording, row.accepted)


class RowFinder:
    """Finds the rows that a withdrawal means."""

    def __init__(self, rows: Sequence[Question]) -> None:
        self.rows = rows
        self._index: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for i, row in enumerate(rows):
            self._index["id"][row.id].append(i)
            self._index["folded id"][fold(row.id)].append(i)
            texts = {"question": [row.question], "wording": row.rewordings + row.paraphrases, "answer": row.accepted}
            for part, own in texts.items():
                for key in set(map(wording, own)):
                    self._index[part][key].append(i)

    def _having(self, part: str, key: str) -> list[int]:
        return self._index[part].get(key, []) if key else []

    def named(self, withdrawal: Withdrawal) -> list[int]:
        """Return the indices of the rows with its question, or else with that as another wording, or else its id."""
        for part in ("question", "wording"):
            asking = self._having(part, wording(withdrawal.question))
            if found := [i for i in asking if withdrawal.context in (None, self.rows[i].context)]:
                return found
        if withdrawal.question and withdrawal.id.isdigit():  # each file may number its own rows from 1
            return []
        return self._having("id", withdrawal.id) or self._having("folded id", fold(withdrawal.id))

    def nearly_named(self, withdrawal: Withdrawal) -> str | None:
        """Return the question of a row that it would name but for a typing slip."""
        asked = {**self._index["wording"], **self._index["question"]}
        if withdrawal.answer:  # a like question with another answer is another correction
            agreeing = self._having("answer", wording(withdrawal.answer))
            asked = {wording(self.rows[i].question): [i] for i in agreeing}
        close = get_close_matches(wording(withdrawal.question), asked, n=1, cutoff=TYPING_SLIP)
        return self.rows[asked[close[0]][0]].question if close else None
