"""From a source to checked questions: answers as text, stable ids, and a list of what looks wrong."""

import hashlib
import json
import logging
import math
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..errors import RectifyError
from ..settings import ReadSettings, build
from .cells import BadRow, Unreadable, fold
from .chats import by_graded_reply
from .columns import Column
from .conflicts import Prompt, contradictions, keep_apart, prompt_key
from .published import flattened
from .records import Question
from .roles import Roles, may_be_read
from .rows import Draft, read_comments, read_row, read_withdrawal
from .tables import Row, read_rows
from .withdrawals import RowFinder, Withdrawal

logger = logging.getLogger(__name__)

SHOWN = 10  # problems named in one message
_NOT_TEXT = Unreadable("it holds a list or an object where text belongs")


@dataclass
class Intake:
    name: str
    questions: list[Question] = field(default_factory=list)
    places: list[str] = field(default_factory=list)  # one for each question
    columns: dict[str, str] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)  # columns
    unusable: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    withdrawn: dict[str, Withdrawal] = field(default_factory=dict)  # by place
    applied: set[str] = field(default_factory=set)  # the places of the withdrawals that name a row of this source
    comments: dict[str, list[str]] = field(default_factory=dict)  # on a log's replies, by place
    must_say: dict[str, list[str]] = field(default_factory=dict)  # of tests, by place

    def usable(self, skip_bad_rows: bool, may_be_empty: bool = False) -> list[Question]:
        """Return the questions, and log the doubts. `may_be_empty` allows for no rows, or only withdrawn ones."""
        if self.unusable and not skip_bad_rows:
            raise RectifyError(
                f"{self.name} has rows that cannot be used. Mend them, or pass --skip_bad_rows.\n"
                + _listed(self.unusable)
            )
        if not self.questions and (self.unusable or not may_be_empty):
            raise RectifyError(f"{self.name} holds no questions.")
        log_lines(f"{self.name}, skipped", self.unusable)
        log_lines(f"{self.name}, worth a look", self.doubts)
        return self.questions


def log_lines(heading: str, lines: list[str]) -> None:
    if lines:
        logger.warning(f"{heading}:\n{_listed(lines)}")


def _listed(lines: list[str]) -> str:
    more = [f"and {len(lines) - SHOWN} more, which `rectify check` lists"] if len(lines) > SHOWN else []
    return "\n".join(f"  {line}" for line in lines[:SHOWN] + more)


def sameness(question: Question) -> str:
    """Return a digest that is equal for two rows that ask the same thing."""
    parts = fold(question.question), sorted(map(fold, question.choices)), question.context, question.history
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def made_id(question: Question) -> str:
    """Return the id of a row that gives none."""
    return sameness(question)[:12]


def read_questions(
    source: Any, settings: ReadSettings, split: str = "train", limit: int | None = None, answers: bool = True,
    grades: bool = False, tests: bool = False,
) -> Intake:  # fmt: skip
    """Read a source.

    Without `answers`, a row needs none, and a rejected reply becomes its `prediction`. With `grades`, a column that
    grades the replies must say which it rejects, and the comments on them are read. With `tests`, so is `must_say`.
    """
    intake = Intake(str(source) if isinstance(source, str | Path) else "The data")
    try:
        drafts = _drafts(source, settings, split, intake, answers, grades, tests)
        form = _answer_format([draft for _, draft in drafts], settings)
    except RectifyError as error:
        raise RectifyError(f"{intake.name}: {error}") from None
    except OSError as error:
        raise RectifyError(f"{intake.name} cannot be read: {error.strerror or error}.") from None
    for place, draft in drafts:
        if len(intake.questions) == limit:
            break
        try:
            intake.questions.append(_settled(draft, draft.form or form))
            intake.doubts += [f"{place}: {doubt}" for doubt in draft.doubts]
            intake.places.append(place)
            intake.must_say |= {place: draft.must_say} if tests else {}
        except BadRow as problem:
            intake.unusable.append(f"{place}: {problem}")
    _identify(intake)
    for place, question in zip(intake.places, intake.questions, strict=True):
        intake.doubts += [f"{place}: {doubt}" for doubt in contradictions(question)]
    intake.doubts += [*keep_apart(intake.questions, intake.places), *_oddities(intake)]
    return intake


def usable_questions(source: Any) -> list[Question]:
    """Read a source with the default options, and raise if a row cannot be used."""
    return read_questions(source, ReadSettings()).usable(skip_bad_rows=False)


def by_column(rows: Iterable[Row], settings: ReadSettings) -> tuple[list[Column], list[Row]]:
    """Return the columns, and the rows without their cells."""
    columns: dict[str, Column] = {}
    wanted, emptied = {}, []
    for number, row in enumerate(plain for nested in rows for plain in flattened(nested)):
        emptied.append(row._replace(cells={}))
        for name, cell in row.cells.items():
            if name not in columns:
                columns[name] = Column(str(name))
                wanted[name] = may_be_read(columns[name], settings)
            if isinstance(cell, dict | list) and not wanted[name]:
                cell = _NOT_TEXT
            columns[name].cells[number] = None if isinstance(cell, float) and math.isnan(cell) else cell
    return list(columns.values()), emptied


def _drafts(
    source: Any, settings: ReadSettings, split: str, intake: Intake, answers: bool, grades: bool, tests: bool
) -> list[tuple[str, Draft]]:
    def is_header(names: list[str]) -> bool:
        return Roles([Column(name) for name in names], settings, answers).is_header

    table = read_rows(source, is_header, settings.sheet, split)
    columns, rows = by_column((part for row in table for part in by_graded_reply(row)), settings)
    roles, drafts, withdrawals = Roles(columns, settings, answers, tests), dict[int, tuple[str, Draft]](), {}
    if columns:
        roles.check()
    if grades:
        roles.answers.check_grades()
    for number, row in enumerate(rows):
        try:
            if row.problem:
                raise BadRow(row.problem)
            if withdrawal := read_withdrawal(roles, number):
                withdrawals[number] = row.place, withdrawal
            else:
                drafts[number] = row.place, read_row(roles, number)
            if grades:
                intake.comments[row.place] = read_comments(roles, number)
        except BadRow as problem:
            intake.unusable.append(f"{row.place}: {problem}")
    intake.columns, intake.ignored = roles.used(), [column.name for column in roles.free]
    intake.doubts += roles.doubts() if answers else []
    return _not_withdrawn(drafts, withdrawals, intake) if withdrawals else list(drafts.values())


def _not_withdrawn(
    drafts: dict[int, tuple[str, Draft]], withdrawals: dict[int, tuple[str, Withdrawal]], intake: Intake
) -> list[tuple[str, Draft]]:
    """Apply a source's withdrawals to its own rows. Both are given by the number of their row.

    A withdrawal takes back the rows above it. A row below it is a successor if the withdrawal has taken back another,
    or holds another answer. Any other clash could be meant either way, as a sheet may be sorted, and so is refused.
    """
    numbers, gone = list(drafts), set[int]()
    finder = RowFinder([replace(d.question, id=d.question.id or made_id(d.question)) for _, d in drafts.values()])
    for at, (place, withdrawal) in withdrawals.items():
        intake.withdrawn[place], named = withdrawal, finder.named(withdrawal)
        intake.applied |= {place} if named else set()
        for i in (i for i in named if numbers[i] not in gone):
            (where, draft), is_above = drafts[numbers[i]], numbers[i] < at
            differs = withdrawal.has_other_answer(draft.question)
            if not is_above and (differs or numbers[named[0]] < at):
                continue
            gone.add(numbers[i])
            if is_above and not differs:
                intake.doubts.append(f"{place}: it withdraws {draft.question.question[:80]!r} of {where}")
            else:
                intake.unusable.append(f"{where}: {place} withdraws its question. Delete the row that is out of date")
    return [entry for number, entry in drafts.items() if number not in gone]


def _place(draft: Draft, answer: str, form: str) -> int | None:
    """Return the choice that the answer names, if it is read in this form."""
    choices, place = draft.question.choices, None
    if form == "text":
        folded = [fold(choice) for choice in choices]
        place = (
            choices.index(answer)
            if answer in choices
            else folded.index(fold(answer))
            if fold(answer) in folded
            else None
        )
    elif form == "letter":
        label = re.sub(r"^(?:option|choice|answer)\s*|[().]", "", answer.casefold())
        labels = [label.casefold() for label in draft.labels] or list("abcdefghijklmnopqrstuvwxyz")
        place = labels.index(label) if label in labels else None
    elif number := re.fullmatch(r"(\d{1,3})(?:\.0)?", answer):
        place = int(number[1]) - int(form[-1])
    return place if place is not None and 0 <= place < len(choices) and choices[place] else None


def _answer_format(drafts: list[Draft], settings: ReadSettings) -> str:
    """Choose the reading that fits most rows of the source. Two that fit alike and disagree are an error."""
    unsettled = [d for d in drafts if d.question.choices and d.question.answer and not (d.unshuffled or d.form)]
    if settings.answer_format != "auto" or not unsettled:
        return settings.answer_format
    readings = {f: [_place(d, d.question.answer, f) for d in unsettled] for f in ("text", "letter", "index0", "index1")}
    fits = {form: sum(place is not None for place in places) for form, places in readings.items()}
    best, *others = [form for form in fits if fits[form] == max(fits.values())]
    if best == "letter":  # the source's own labels may be digits
        return best
    for other in others:
        for draft, ours, theirs in zip(unsettled, readings[best], readings[other], strict=True):
            if ours is not None and theirs is not None and ours != theirs:
                choices = draft.question.choices
                raise RectifyError(
                    f"The answer {draft.question.answer!r} could mean {choices[ours]!r} or {choices[theirs]!r}. "
                    f"Pass --answer_format {best} for the first, or {other} for the second."
                )
    return best


def _settled(draft: Draft, form: str) -> Question:
    question = draft.question
    if draft.unshuffled:
        question.choices.sort()
        random.Random(question.question).shuffle(question.choices)
    elif question.choices and question.answer:
        place = _place(draft, question.answer, form)
        if place is None:
            raise BadRow(f"its answer {question.answer[:80]!r} is not among its choices")

        def spelt(text: str) -> str:
            return text if (i := _place(draft, text, form)) is None else question.choices[i]

        question.answer, question.aliases = question.choices[place], [spelt(alias) for alias in question.aliases]
        question.prediction = question.prediction and spelt(question.prediction)
        question.must_not_say = [spelt(text) for text in question.must_not_say]
    if both := [text for text in question.must_not_say if fold(text) in map(fold, question.accepted)]:
        raise BadRow(f"{both[0][:80]!r} is both a right answer and one that it must not say")
    question.choices = [choice for choice in dict.fromkeys(question.choices) if choice]
    return question


def _identify(intake: Intake) -> None:
    first: dict[Prompt, tuple[str, Question]] = {}
    uses: Counter[str] = Counter()
    own = {question.id for question in intake.questions}
    for place, question in zip(intake.places, intake.questions, strict=True):
        earlier_place, earlier = first.setdefault(prompt_key(question), (place, question))
        if earlier is not question and fold(earlier.answer) == fold(question.answer):
            intake.doubts.append(f"{place}: it repeats {earlier_place}")
        elif earlier is not question:
            answers = f"{question.answer[:80]!r} here, but {earlier.answer[:80]!r} at {earlier_place}"
            intake.doubts.append(f"{place}: the same question has the answer {answers}")
        name = question.id or made_id(question)
        uses[name] += 1
        while uses[name] > 1 and f"{name}-{uses[name]}" in own:
            uses[name] += 1
        if uses[name] > 1 and question.id:
            intake.doubts.append(f"{place}: its id {name!r} is taken, so it is now '{name}-{uses[name]}'")
        question.id = name if uses[name] == 1 else f"{name}-{uses[name]}"


def _oddities(intake: Intake) -> Iterator[str]:
    bare = [question.answer for question in intake.questions if not question.choices]
    if bare and all(re.fullmatch("[A-E]", answer) for answer in bare):
        yield "the answers: all are letters. If some columns hold choices, name them with --choice_columns"
    texts = ((q.question, q.answer, q.context or "") for q in intake.questions)
    if odd := [place for place, parts in zip(intake.places, texts, strict=True) if "\xa0" in "".join(parts)]:
        more = f" and {len(odd) - 1} more" if len(odd) > 1 else ""
        yield f"{odd[0]}{more}: it has a no-break space, which a model does not read as a plain one"


def overlap(training: Sequence[Question], held_out: Sequence[Question]) -> list[int]:
    """Return the places of the held-out questions that are also in training, be it as a rewording or a contrast."""
    seen = {prompt_key(q, text) for q in training for text in (q.question, *q.rewordings, *q.contrasts)}
    return [i for i, question in enumerate(held_out) if prompt_key(question) in seen]


def as_row(question: Question) -> dict[str, Any]:
    optional = (
        "history",
        "prediction",
        "correct",
        "locality",
        "target_reply",
        "must_not_say",
        "rewordings",
        "contrasts",
    )
    return {name: value for name, value in vars(question).items() if name not in optional or value not in (None, [])}


def load_questions(source: Any, **options: Any) -> Any:
    """Read questions into a `Dataset`.

    Args:
        source: A file, a Hub data set as NAME[:CONFIG][:SPLIT], a `Dataset`, or a list of dicts.
        **options: The reading options of `rectify run`, such as `question_column` and `skip_bad_rows`.
    """
    from datasets import Dataset, Features, List, Value  # slow to import

    settings = build(ReadSettings, options)
    questions = read_questions(source, settings).usable(settings.skip_bad_rows)
    text, used = Value("string"), {name for question in questions for name in as_row(question)}
    types = {name: List(text) for name, value in vars(questions[0]).items() if isinstance(value, list)}
    types |= {"history": List({"role": text, "content": text}), "correct": Value("bool")}
    columns = {name: [getattr(q, name) for q in questions] for name in vars(questions[0]) if name in used}
    return Dataset.from_dict(columns, Features({name: types.get(name, text) for name in columns}))
