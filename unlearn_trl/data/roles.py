"""Which of a source's columns holds what."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from ..errors import RectifyError
from ..settings import ReadSettings
from .answer_columns import AnswerColumns, may_hold_answers
from .cells import BadRow, as_turns, fold
from .chats import CHAT_NAMES, is_chat
from .columns import LISTS, NAMES, Column, called, name_key, preferred
from .feedback import holds_comments, holds_verdicts, ticked
from .published import dialect

_CHOICE = re.compile(r"(?:choice|option|opt|op|answer|ending)?([a-j])|(?:choice|option|opt|answer|ending)(\d\d?)")
# One column called "wrong answer" holds an old answer, and no choice.
_DISTRACTOR = re.compile(r"distractors?\d*|(?:incorrect|wrong)answer(?:s\d*|\d+)")
_LIKE_ANSWERS = re.compile(
    r"(answer|choice|option|alternative|distractor|solution|target|truth|correction)s?\d*|(in)?correct|expected|gold"
)
_RIGHT_ANSWERS = "correctanswers"  # aliases, where another column holds the one to teach
_LIKE_WITHDRAWN = {"withdrawn", "withdrawal", "deleted", "removed", "retracted", "retired", "revoked"}
_KNOWN = {key for names in (*NAMES.values(), *LISTS.values()) for key in names.split()} | {"labels", "loc", "alt"}
_MUST_SAY = "mustsay"  # of a test


def may_be_read(column: Column, settings: ReadSettings) -> bool:
    """Say whether a column's lists and objects could be needed. Those of other columns can be large."""
    options = [value for name, value in vars(settings).items() if name.endswith(("_column", "_columns")) and value]
    named = {name_key(name) for value in options for name in ([value] if isinstance(value, str) else value)}
    known = not {column.key, column.key.rstrip("0123456789")}.isdisjoint(_KNOWN | named | {_MUST_SAY})
    return known or may_hold_answers(column) or bool(_DISTRACTOR.fullmatch(column.key))


def _last_replies(chats: Column) -> Column:
    replies = Column(chats.name)
    for row, value in chats.cells.items():
        with suppress(BadRow):  # named when the row is read
            if is_chat(chats, value) and (turns := as_turns(value)) and turns[-1]["role"] == "assistant":
                replies.cells[row] = turns[-1]["content"]
    return replies


class Roles:
    """Assigns the columns. It also takes a header alone, as columns with no cells."""

    def __init__(
        self, columns: Sequence[Column], settings: ReadSettings, needs_answers: bool = True, of_tests: bool = False
    ) -> None:
        self.all, self.needs_answers, self.of_tests = list(columns), needs_answers, of_tests
        self.missing: list[str] = []
        self.of: dict[str, list[Column]] = defaultdict(list)
        for role in ("answer", *NAMES, *LISTS):
            if name := getattr(settings, f"{role}_column", None):
                self.of[role] = self._named(name)
        self.of["distractors"] = [column for name in settings.distractor_columns for column in self._named(name)]
        self.of["choice"] = [column for name in settings.choice_columns for column in self._named(name)]
        self.of["must_say"] = [c for c in self.free if of_tests and c.key.rstrip("0123456789") == _MUST_SAY]
        self._assign(dialect(self.all))
        self.of["question"] = self.of["question"] or called(self.of["answer"], CHAT_NAMES)
        if not settings.question_column and called(self.of["question"], "instruction"):
            self.of["input"] = called(self.free, "input")
        self.of["choice"] = self.of["choice"] or self._lettered_columns()
        self.separator = self._separator(settings.list_separator)
        chats = [replies for column in self.of["question"] if (replies := _last_replies(column)).cells]
        named = [next((c for c in chats if c.name == column.name), column) for column in self.of.pop("answer", [])]
        has_choices = any(self.of[role] for role in ("choices", "choice", "distractors"))
        has_choices |= any(isinstance(cell, dict) for column in self.of["question"] for cell in column.cells.values())
        self.answers = AnswerColumns(self.free, named, chats, self.of["prediction"], has_choices, self.separator)
        self.of["answer"] = self.answers.columns
        self.of["aliases"] = self.of["aliases"] or called(self.free, _RIGHT_ANSWERS)
        if self.of["prediction"]:
            self.of["correct"] = preferred(called(self.free, "correct iscorrect"))
        self.of["grades"] = [column for column in self.answers.grades if column in self.free]

    @property
    def free(self) -> list[Column]:
        taken = {column for columns in self.of.values() for column in columns}
        return [column for column in self.all if column not in taken]

    def _named(self, name: str) -> list[Column]:
        found = sorted((c for c in self.all if c.key == name_key(name)), key=lambda column: column.name != name)
        if not found:
            self.missing.append(name)
        return preferred(found)

    def _assign(self, own_names: dict[str, str]) -> None:
        by_name = sorted(self.free, key=lambda column: column.key)
        self.of["distractors"] = self.of["distractors"] or [c for c in by_name if _DISTRACTOR.fullmatch(c.key)]
        matches = {column: match for column in self.free if (match := _CHOICE.fullmatch(column.key))}
        labels = {column: match[1] or match[2].zfill(2) for column, match in matches.items()}
        if not self.of["choice"] and any(set(labels.values()) >= set(s) for s in ("ab", ["01", "02"], ["00"])):
            self.of["choice"] = _by_label(labels)
        for role, keys in NAMES.items():
            self.of[role] = self.of[role] or preferred(called(self.free, f"{keys} {own_names.get(role, '')}"))
        beside = called(self.free, NAMES["withdrawn"])  # a yes in any of these columns counts
        self.of["withdrawn"] += [column for column in beside if any(map(ticked, column.values()))]
        self.of["answer"] = self.of["answer"] or called(self.free, own_names.get("answer", ""))
        for role, keys in LISTS.items():
            names, free = f"{keys} {own_names.get(role, '')}".split(), self.free
            self.of[role] = self.of[role] or [c for key in names for c in free if c.key.rstrip("0123456789") == key]

    def _separator(self, given: str) -> str:
        """Return ";" in place of the default where the lists of choices or of right answers are typed with it."""
        beside_best = called(self.free, _RIGHT_ANSWERS) if called(self.free, "bestanswer") else []
        distractors = self.of["distractors"] if len(self.of["distractors"]) == 1 else []
        cells = [cell for column in self.of["choices"] + distractors + beside_best for cell in column.cells.values()]
        typed = [cell for cell in cells if isinstance(cell, str) and not cell.lstrip().startswith(("[", "{"))]
        unused = given == ReadSettings.list_separator and not any(
            given in cell or "\n" in cell.strip() for cell in typed
        )
        return ";" if unused and any(";" in cell for cell in typed) else given

    @cached_property
    def comments(self) -> list[Column]:
        """Return the columns of a log that hold what people wrote about its replies."""
        return [column for column in self.free if holds_comments(column)]

    @cached_property
    def follow_up_flags(self) -> list[Column]:
        """Return the columns by which a knowledge base marks the rows that only answer a prompt of its own."""
        return called(self.free, "iscontextonly contextonly")

    @cached_property
    def choice_numbers(self) -> list[str]:
        """Return the numbers in the names of the columns of choices, if they count from 1, as a quiz's export does."""
        numbers = [str(number) for number in range(1, len(self.of["choice"]) + 1)]
        return numbers if [re.sub(r"\D", "", column.key) for column in self.of["choice"]] == numbers else []

    @cached_property
    def answers_are_labels(self) -> bool:
        """Say whether there are columns of choices, and every answer is a letter or a small number."""
        return bool(self.of["choice"]) and any(column.all_match(r"[a-j]|\d\d?") for column in self.of["answer"])

    def _lettered_columns(self) -> list[Column]:
        """Return columns such as `city_a` and `city_b`, if every answer is the letter of one of them."""
        if self.of["choices"] or self.of["distractors"]:
            return []
        answers = self.of["answer"] or [column for column in self.free if may_hold_answers(column)]
        found = [
            family
            for family in _families(self.free)
            if any(column.all_match(rf"\(?[a-{'abcdefghij'[len(family) - 1]}][).]?") for column in answers)
        ]
        return found[0] if len(found) == 1 else []

    @property
    def is_header(self) -> bool:
        chat = called(self.of["question"], CHAT_NAMES)
        logged = self.of["prediction"] or any(map(may_hold_answers, self.free))
        answerable = self.of["answer"] or chat or logged or not self.needs_answers
        return not self.missing and bool((self.of["question"] and answerable) or self._can_withdraw)

    @property
    def _can_withdraw(self) -> bool:
        return bool(self.of["withdrawn"] and (self.of["question"] or self.of["id"]))

    def check(self) -> None:
        """Raise if a column is missing, or if two could be the answer."""
        complete = self.of["question"] and (self.of["answer"] or not self.needs_answers)
        if self.missing or not (complete or self._can_withdraw):
            role = "answer" if self.of["question"] else "question"
            cause = f"There is no column {self.missing[0]!r}" if self.missing else f"No column looks like the {role}"
            remedy = "" if self.missing else f" Name it with --{role}_column, or add a header row."
            names = ", ".join(repr(column.name[:40]) for column in self.all[:30])
            raise RectifyError(f"{cause}. The columns are: {names}.{remedy}")
        if self.needs_answers or (self.of_tests and self.of["answer"]):
            self.answers.check()

    def doubts(self) -> list[str]:
        """Name each ignored column that looks like answers or choices, by its name or by what it holds."""
        ignored = [column for column in self.free if column.filled and not holds_verdicts(column)]
        named = [c for c in ignored if may_hold_answers(c) or any(map(_LIKE_ANSWERS.fullmatch, c.words))]
        found = [column for column in named if not column.words & {"id", "is"}] + self._unread_choices(ignored)
        remedy = "If it should be, name it with --answer_column, --aliases_column or --choice_columns"
        notes = dict.fromkeys(found, f"it looks like answers or choices, and is not read. {remedy}")
        for column in filter(_may_withdraw, self.free):
            notes[column] = "it is not read. To withdraw a row, put yes in a column `withdrawn`"
        return self.answers.doubts() + [f"the column {column.name!r}: {note}" for column, note in notes.items()]

    def _unread_choices(self, ignored: list[Column]) -> list[Column]:
        """Return the columns among which the answers are found in turn, or that the answers could number."""
        answers = {row: fold(str(cell)) for column in self.of["answer"] for row, cell in column.cells.items() if cell}
        if any(self.of[role] for role in ("choices", "choice", "distractors")) or not answers:
            return []
        hits = {c: {row for row, text in answers.items() if fold(str(c.cells.get(row))) == text} for c in ignored}
        if len(set().union(*hits.values())) > len(answers) / 2:
            return [column for column in ignored if hits[column]]
        families = (f for f in _families(ignored) if set(answers.values()) <= set(map(str, range(len(f) + 1))))
        return [column for family in families for column in family]

    def used(self) -> dict[str, str]:
        """Map each role to the names of its columns that hold something."""
        roles = self.of | {"choices": self.of["choices"] + self.of["choice"], "choice": []}
        names = {role: ", ".join(c.name for c in roles[role] if c.filled) for role in ("question", "answer", *roles)}
        return {role: listed for role, listed in names.items() if listed}


def _may_withdraw(column: Column) -> bool:
    is_ticked = bool(column.words & _LIKE_WITHDRAWN) and any(map(ticked, column.values()))
    return is_ticked or not _LIKE_WITHDRAWN.isdisjoint(column.values())


def _families(columns: Sequence[Column]) -> list[list[Column]]:
    """Return the groups of columns whose names differ only in a last letter from a, or a last digit from 1."""
    groups: dict[str, dict[str, Column]] = defaultdict(dict)
    for column in columns:
        groups[column.key[:-1]][column.key[-1:]] = column
    labelled = (("".join(sorted(group)), group) for group in groups.values())
    return [
        [group[label] for label in labels]
        for labels, group in labelled
        if len(labels) > 1 and ("abcdefghij".startswith(labels) or "123456789".startswith(labels))
    ]


def _by_label(labels: dict[Column, str]) -> list[Column]:
    """Return one column for each label of a choice, in the order of the labels."""
    return [c for label in sorted(set(labels.values())) for c in preferred([c for c in labels if labels[c] == label])]
