"""Lays each file of corrections over the earlier ones, so that the latest word on a question holds."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import count

from ..errors import RectifyError
from .conflicts import PARTS, Prompt, keep_apart, prompt_key
from .loading import Intake, made_id
from .records import Question
from .text import shortened, words
from .withdrawals import RowFinder, Withdrawal

_SAME_QUESTION = ("rewordings", "paraphrases")  # the parts that have their row's answer


def _overlaps(first: str, second: str) -> bool:
    """Say whether one text's words run through the other's, as those of "$35" do in "$35 a month"."""
    short, long = sorted((f" {' '.join(words(text))} " for text in (first, second)), key=len)
    return short in long


def bans_after(row: Question, replaced: Iterable[str]) -> list[str]:
    """Return a row's `must_not_say` with the answers that it has replaced, but for those that overlap its own."""
    right = [*row.accepted, row.target_reply or row.answer]
    old = [text for text in replaced if not any(_overlaps(text, own) for own in right)]
    return list(dict.fromkeys(row.must_not_say + old))


@dataclass
class Corrections:
    """The rows that are in force after the files that have been added."""

    questions: list[Question] = field(default_factory=list)
    places: list[str] = field(default_factory=list)  # each with its file's name
    withdrawn: list[Question] = field(default_factory=list)
    unmatched: dict[str, Withdrawal] = field(default_factory=dict)  # those that named no row, by file and place

    def add(self, later: Intake) -> list[str]:
        """Lay a file over the rows so far. Return a line for each of them that it changes.

        Raises:
            RectifyError: If a withdrawal misses a row by a typing slip, which would leave that row in force.
        """
        said = self._withdraw(later) if later.withdrawn else []
        rows, earlier_rows = [replace(question) for question in later.questions], bool(self.questions)
        asked: dict[Prompt, tuple[str, Question]] = {}
        for place, row in zip(later.places, rows, strict=True):
            for text in (row.question, *row.rewordings, *row.paraphrases):
                asked.setdefault(prompt_key(row, text), (place, row))
        kept = []
        for where, earlier in zip(self.places, self.questions, strict=True):
            place, rival = asked.get(prompt_key(earlier), ("", None))
            if rival and (prompt_key(rival) == prompt_key(earlier) or earlier.answer not in rival.accepted):
                said.append(f"{place}: it replaces {where}{_succeed(rival, earlier, asked)}")
            else:
                said += _give_way(earlier, where, asked)
                kept.append((where, earlier))
        self.places = [where for where, _ in kept] + [f"{later.name}, {place}" for place in later.places]
        self.questions = [earlier for _, earlier in kept]
        taken = {question.id for question in self.questions}
        for row in rows:
            row.id = next(name for n in count(1) if (name := row.id + f"-{n}" * (n > 1)) not in taken)
            taken.add(row.id)
        self.questions += rows
        left_out = keep_apart(self.questions, self.places) if earlier_rows else []
        return said + [line.removeprefix(f"{later.name}, ") for line in left_out]

    def check_none_names(self, reworded: list[Question]) -> None:
        """Raise if a withdrawal that took nothing back names a rewording that the rows have gained since, by a mark."""
        finder, before = RowFinder(reworded), RowFinder(self.questions)
        for place, withdrawal in self.unmatched.items():
            if (named := finder.named(withdrawal)) and not before.named(withdrawal):
                question = shortened(reworded[named[0]].question, 80)
                raise RectifyError(
                    f"{place}: it withdraws a message that is marked as {question!r}. "
                    "Give that question to withdraw the correction, or else change the mark."
                )

    def _withdraw(self, later: Intake) -> list[str]:
        in_force, already_gone = RowFinder(self.questions), RowFinder(self.withdrawn)
        gone, unmatched = dict[int, str](), {}
        for place, withdrawal in later.withdrawn.items():
            named = in_force.named(withdrawal)
            gone |= dict.fromkeys(named, place)
            if not (named or place in later.applied or already_gone.named(withdrawal)):
                unmatched[place] = withdrawal
        said = [
            f"{place}: it withdraws {shortened(self.questions[i].question, 80)!r} of {self.places[i]}"
            for i, place in gone.items()
        ]
        self.withdrawn += [self.questions[i] for i in gone]
        self.places = [place for i, place in enumerate(self.places) if i not in gone]
        self.questions = [question for i, question in enumerate(self.questions) if i not in gone]
        self.unmatched |= {f"{later.name}, {place}": withdrawal for place, withdrawal in unmatched.items()}
        return said + (self._account_for(unmatched, later) if unmatched else [])

    def _account_for(self, unmatched: dict[str, Withdrawal], later: Intake) -> list[str]:
        """Name the withdrawals that took nothing back, and raise for one that nearly did."""
        finder, said = RowFinder(self.questions + later.questions), []
        for place, withdrawal in unmatched.items():
            named = shortened(withdrawal.question or withdrawal.id, 80)
            problem = f"{place}: it withdraws {named!r}, which is in no other row so far"
            if meant := finder.nearly_named(withdrawal):
                raise RectifyError(
                    f"{later.name}, {problem}. If you mean {shortened(meant, 80)!r}, copy its question and context "
                    "exactly. Otherwise delete this row."
                )
            if self.questions or not withdrawal.answer:  # or else the row is itself the correction that it withdraws
                said.append(problem)
        return said


def _succeed(row: Question, earlier: Question, asked: dict[Prompt, tuple[str, Question]]) -> str:
    """Have a row ban the answers of the one that it replaces, and take the id and lists that it lacks. Say so."""
    if row.id == made_id(row):
        row.id = earlier.id
    row.must_not_say = banned = bans_after(row, [earlier.answer, *earlier.must_not_say])
    own = {prompt_key(row, text) for part in PARTS for text in getattr(row, part)} | asked.keys()
    taken = []
    for part in (part for part in PARTS if not getattr(row, part)):
        setattr(row, part, [text for text in getattr(earlier, part) if prompt_key(row, text) not in own])
        taken += [f"`{part}`"] if getattr(row, part) else []
    bans = f", whose answer {shortened(earlier.answer, 80)!r} it must not say" if earlier.answer in banned else ""
    return bans + (f", and takes over its {' and '.join(taken)}" if taken else "")


def _give_way(earlier: Question, where: str, asked: dict[Prompt, tuple[str, Question]]) -> list[str]:
    """Take from an earlier row each text that a later one asks, and name it."""
    said = []
    for part, name in PARTS.items():
        kept = []
        for text in getattr(earlier, part):
            place, row = asked.get(prompt_key(earlier, text), ("", None))
            if row is None:
                kept.append(text)
                continue
            said.append(f"{place}: it asks {shortened(text, 80)!r}, which is no longer a {name} of {where}")
            if part in _SAME_QUESTION and earlier.answer not in row.accepted:
                said[-1] += (
                    f". That row keeps its answer {shortened(earlier.answer, 80)!r}: change it if it is out of date"
                )
        setattr(earlier, part, kept)
    return said
