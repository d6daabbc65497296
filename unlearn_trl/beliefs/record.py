"""What one correction means: its row of `beliefs.jsonl`, under the user's own columns.

Training, the scope and the evaluation all read a `Record`, and none of them parses a sentence.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Final, Literal

import pydantic

from ..data.records import Json, Question
from ..data.text import capitalised, filled, is_sentence, place_of, with_full_stop, words
from ..grading.grade import polarity_of
from ..models.entailment import is_english
from ..resources import read_resource
from .case import PREMISE, texts_of
from .filters import content

STATEMENT, WRONG = "{statement}", "{wrong}"  # in a conversation: the true statement, and any of the wrong answers
SAME_SUBJECT: Final = "same_subject"  # these two are the forms of anchors
OTHER_SUBJECT: Final = "other_subject"
CONVERSATIONS = ("lessons", "anchors", "tests")
KEYS = ("true", "spurious", "subject", "wrong_answers", *CONVERSATIONS)  # those of a row that the user may edit
ENOUGH_ANCHORS = 56  # about the same subjects, in all records together

Form = Literal[
    "rewording", "request", "task", "reverse", "follow_up", "confirm", "deny", "choice", "insist", "context",
    "same_subject", "other_subject",
]  # fmt: skip
Text = Annotated[str, pydantic.StringConstraints(pattern=r"\S")]


class Exchange(pydantic.BaseModel, frozen=True, extra="forbid"):
    """A lesson, an anchor or a test. `turns` are the user's and the assistant's in turn, and end with the user's."""

    form: Form = "rewording"
    turns: tuple[Text, ...]
    system: str = ""  # what the request adds to the system prompt
    reply: Text = STATEMENT  # what a lesson teaches, and what an anchor must not get
    must_say: tuple[Text, ...] = ()  # these two are of a test
    must_not_say: tuple[Text, ...] = ()

    @pydantic.field_validator("turns")
    @classmethod
    def _ends_with_the_user(cls, turns: tuple[str, ...]) -> tuple[str, ...]:
        if len(turns) % 2 == 0:
            raise ValueError("the turns must begin and end with the user's")
        return turns

    def row(self) -> Json:
        return {"form": self.form} | self.model_dump(mode="json", exclude_defaults=True)

    @property
    def needs_wrong_answer(self) -> bool:
        """A yes needs one too, since without its no it would teach the model to agree."""
        return self.form == "confirm" or any(
            WRONG in text for text in (*self.turns, self.system, self.reply, *self.must_not_say)
        )

    def filled(self, statement: str, wrong: str) -> "Exchange":
        def fill(text: str) -> str:
            return filled(text, statement=statement, wrong=wrong)

        texts = {name: fill(getattr(self, name)) for name in ("system", "reply")}
        lists = {name: tuple(map(fill, getattr(self, name))) for name in ("turns", "must_say", "must_not_say")}
        return self.model_copy(update=texts | lists)


class Written(pydantic.BaseModel):
    """The keys of a row beside its beliefs."""

    subject: str | None = None
    wrong_answers: list[Text] = []
    lessons: list[Exchange] = []
    anchors: list[Exchange] = []
    tests: list[Exchange] = []


@dataclass(frozen=True)
class Record:
    question: Question
    statement: str  # the reply to the question itself
    subject: str = ""
    wrong_answers: list[str] = field(default_factory=list)  # the old ones first
    lessons: list[Exchange] = field(default_factory=list)
    anchors: list[Exchange] = field(default_factory=list)
    tests: list[Exchange] = field(default_factory=list)

    @classmethod
    def of(cls, question: Question, row: Json) -> "Record":
        """Read a row, which may be empty. A conversation that needs a wrong answer is left out if there is none."""
        written = Written.model_validate(row)
        subject, wrong = written.subject or "", list(dict.fromkeys([*question.must_not_say, *written.wrong_answers]))
        statement = statement_of(question, row) or _plain_reply(question, subject)
        wrong = [text for text in wrong if not any(place_of(answer, text) for answer in question.accepted)]

        def usable(exchanges: Iterable[Exchange], shunned: Iterable[str]) -> list[Exchange]:
            """The user's own columns overrule the writer, and keep their paraphrases out of training."""
            others = {text.casefold() for text in shunned}
            possible = (own for own in dict.fromkeys(exchanges) if wrong or not own.needs_wrong_answer)
            return [own for own in possible if own.turns[-1].casefold() not in others]

        rewordings = [Exchange(turns=(text,)) for text in question.rewordings]
        held_out = [*question.paraphrases, *question.locality]
        lessons = rewordings + usable(written.lessons, [*question.rewordings, *question.contrasts, *held_out])
        anchors = usable(written.anchors, [*question.rewordings, *question.contrasts, *held_out])
        tests = usable(written.tests, [*question.rewordings, *question.contrasts])
        return cls(question, statement, subject, wrong, lessons, anchors, tests)

    def first_filled(self, exchanges: Iterable[Exchange]) -> list[Exchange]:
        """Return the conversations with the first wrong answer, which is the old one where that is known."""
        return [own.filled(self.statement, next(iter(self.wrong_answers), "")) for own in exchanges]


def _plain_reply(question: Question, subject: str) -> str:
    """Return the user's answer as a reply. The subject comes first, or the answer would spread to other questions."""
    names_subject = subject and polarity_of(question.answer) is None
    return with_full_stop(f"{capitalised(subject)}: " * bool(names_subject) + question.answer)


def records_of(questions: Iterable[Question], rows: Mapping[str, Json]) -> dict[str, Record]:
    """Read the rows of corrections that are taught together."""
    records = [Record.of(question, rows.get(question.id, {})) for question in questions]
    if any(record.anchors or record.tests for record in records):
        records = _with_asides(_kept_apart(records))
    return {record.question.id: record for record in records}


def _kept_apart(records: list[Record]) -> list[Record]:
    """Leave out the anchors and their tests that ask for another of these corrections.

    Such an anchor would hold the model to the very reply that the other one corrects.
    """
    by_word = defaultdict[str, list[tuple[Record, set[str]]]](list)  # by the longest word of the subject
    for record in records:
        messages = [record.question.question, *(own.turns[-1] for own in record.lessons if own.form == "rewording")]
        by_word[max(words(record.subject), key=len, default="")].append((record, content(" ".join(messages))))

    def is_taught_elsewhere(record: Record, exchange: Exchange) -> bool:
        if exchange.form not in (SAME_SUBJECT, OTHER_SUBJECT):
            return False
        message = exchange.turns[-1]
        near = (pair for word in set(words(message)) for pair in by_word.get(word, ()))
        asked = content(message) - content(record.question.answer)
        return any(other is not record and asked <= known and content(other.subject) < asked for other, known in near)

    def apart(record: Record, exchanges: list[Exchange]) -> list[Exchange]:
        return [own for own in exchanges if not is_taught_elsewhere(record, own)]

    return [replace(r, anchors=apart(r, r.anchors), tests=apart(r, r.tests)) for r in records]


def _with_asides(records: list[Record]) -> list[Record]:
    """Fill up the anchors about the same subjects with bundled, model-written messages that need no fact.

    From the few that one or two records have, a model learns only to leave those very questions alone.
    """
    lacking = ENOUGH_ANCHORS - sum(own.form == SAME_SUBJECT for record in records for own in record.anchors)
    takers = [r for r in records if lacking > 0 and r.anchors and r.subject and is_english([r.question.question])]
    frames, added = read_resource("asides.txt").splitlines(), {}
    for number, record in enumerate(takers):
        messages = (filled(frame, subject=record.subject) for frame in frames[:lacking][number :: len(takers)])
        added[record.question.id] = [Exchange(form=SAME_SUBJECT, turns=(text,)) for text in messages]
    return [replace(record, anchors=record.anchors + added.get(record.question.id, [])) for record in records]


def taught_parts(row: Json) -> list[object]:
    """Return all of a row that training depends on."""
    return [*texts_of(row), *(row.get(key) or [] for key in ("wrong_answers", "lessons", "anchors"))]


def without_answer(row: Json) -> Json:
    """Return what still holds of a row when its answer changes. That answer becomes the first wrong one."""
    lessons = [own for own in row.get("lessons", []) if own.get("form", "rewording") in ("rewording", "follow_up")]
    return {
        "subject": row.get("subject"),
        "wrong_answers": [str(row["answer"])] if "answer" in row else [],
        "lessons": [own for own in lessons if own.get("reply", STATEMENT) == STATEMENT],
        "anchors": [own for own in row.get("anchors", []) if own.get("form") == SAME_SUBJECT],
    }


def own_statement(question: Question) -> str:
    """Return the reply that the user has written, if there is one."""
    return question.target_reply or (question.answer if is_sentence(question.answer) else "")


def statement_of(question: Question, row: Json) -> str:
    """Return the user's own reply, or else the first true belief that gives the answer, if any does."""
    beliefs = (b for b in row.get("true", []) if b.get("kind") != PREMISE and b.get("source") != "evidence")
    text = next((b["text"].strip() for b in beliefs if place_of(question.answer, b["text"])), "")
    return own_statement(question) or (text and with_full_stop(capitalised(text)))


def asked_as(question: Question, exchange: Exchange, system_prompt: str | None) -> Question:
    """Return the question with a conversation in its place, after the question's own earlier turns."""
    history = list(question.history)
    if exchange.system:
        usual = history.pop(0)["content"] if history and history[0]["role"] == "system" else system_prompt or ""
        history.insert(0, {"role": "system", "content": f"{usual} {exchange.system}".strip()})
    history += [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(exchange.turns[:-1])]
    return replace(question, question=exchange.turns[-1], history=history)
