"""A record while it is written: what the writer is asked for one correction, and what has been kept so far."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..data.records import Json, Prediction, Question
from ..data.text import first_sentence, is_sentence, place_of, shortened, swapped
from ..grading.grade import polarity_of
from ..models.entailment import english_shares, is_english
from ..writing.tasks import SOURCE
from .case import is_cut_short, said
from .filters import is_near_match
from .record import own_statement, statement_of

SURELY_ENGLISH = 0.8  # the share of a question's words from which the writer is not asked for its language
ENGLISH_PHRASES = ("So yes.", "So no.", "or")
BLANK, SPARED = "___", "\ue000"


def replaced(text: str, phrase: str, other: str, sparing: str) -> str:
    """Swap a phrase, but not inside `sparing`, as "Mexico" stands inside "Mexico City"."""
    if not place_of(phrase, sparing):
        return swapped(text, phrase, other)
    return swapped(swapped(text, sparing, SPARED), phrase, other).replace(SPARED, sparing)


@dataclass
class Draft:
    """The writer is asked in turn for the language, for the statement and the subject, and for what builds on those."""

    question: Question
    reply: Prediction  # the original model's
    given: Json  # the keys that its row already has, which stay
    with_lessons: bool
    system_prompt: str | None = None
    statement: str = ""  # the reply to the question
    fact: str = ""  # the same in one line, where the user's reply has several
    subject: str = ""
    old_answer: str = ""
    lines: dict[str, list[str]] = field(default_factory=dict)  # those that passed, by task
    replies: dict[str, str] = field(default_factory=dict)  # the writer's that passed, by request
    discarded: list[Json] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.statement, self.subject = statement_of(self.question, self.given), self.given.get("subject") or ""
        self.fact = self.statement if "\n" not in self.statement else ""

    @property
    def is_foreign(self) -> bool:
        return self.phrases != ENGLISH_PHRASES

    @property
    def has_rivals(self) -> bool:
        """Say whether other answers can take this one's place, which a yes, a no or a whole sentence rules out."""
        return polarity_of(self.question.answer) is None and not is_sentence(self.question.answer)

    @property
    def phrases(self) -> tuple[str, ...]:
        """Return "So yes.", "So no." and "or" in the question's language, or nothing if they are not known."""
        found = tuple(self.lines.get("phrases", ()))
        if len(found) == len(ENGLISH_PHRASES) and found != ENGLISH_PHRASES:
            return found
        return ENGLISH_PHRASES if is_english([self.question.question]) else ()

    def with_answer(self, text: str, other: str) -> str:
        return replaced(text, self.question.answer, other, sparing=self.subject)

    def with_subject(self, text: str, other: str) -> str:
        return replaced(text, self.subject, other, sparing=self.question.answer) if self.subject else text

    def names_answer(self, text: str) -> bool:
        return self.has_rivals and self.with_answer(text, BLANK) != text

    def names_subject(self, text: str) -> bool:
        return self.with_subject(text, BLANK) != text

    @property
    def setting(self) -> str:
        """Return the system prompt's first sentence, without which a writer takes a phone's "line" for a queue.

        The facts in later sentences would find their way into the lessons.
        """
        own = (turn["content"] for turn in self.question.history if turn["role"] == "system")
        return shortened(first_sentence(next(own, self.system_prompt or "")))

    def _in_setting(self, text: str) -> str:
        return f"Asked of: {self.setting}\n{text}" if self.setting else text

    @property
    def _lacks_statement(self) -> bool:
        return not self.statement and "true" not in self.given

    def language_task(self) -> Iterator[tuple[str, str]]:
        """Yield each task's name, with the text that it is given."""
        asked = self.question.question
        if (self.with_lessons or self._lacks_statement) and english_shares([asked]).get(asked, 1) < SURELY_ENGLISH:
            yield "phrases", asked

    def first_tasks(self) -> Iterator[tuple[str, str]]:
        asked, answer = " ".join(self.question.question.split()), self.question.answer
        if self._lacks_statement or (self.with_lessons and self.has_rivals and self.statement != self.fact):
            yield "statement", f"{asked}\n{answer}"
        if self.with_lessons:
            yield from [("subject", asked)] * (not self.subject)
            yield "rewordings", self._in_setting(asked)
            if self.has_rivals:
                yield "wrong_answers", f"{asked}\n{answer}"
                yield from [("said", f"{asked}\n{self.wrong_reply()}")] * bool(self.wrong_reply())

    def frame_task(self) -> Iterator[tuple[str, str]]:
        """Where no statement passed, ask for one with a gap. A writer cannot reword an answer that it does not see."""
        if self.lines.get("statement") == [] and self.has_rivals:
            yield "frame", " ".join(self.question.question.split())

    def second_tasks(self) -> Iterator[tuple[str, str]]:
        if not self.with_lessons:
            return
        asked, quoted = " ".join(self.question.question.split()), f'"{self.question.answer}"'
        if self.names_answer(self.fact) and self.phrases:
            yield "checks", f"{self.fact}\n{quoted}"
        if self.fact == self.statement and self.names_answer(self.fact) and self.names_subject(self.fact):
            yield "reverse", f"{self.with_subject(self.fact, BLANK)}\nKeep: {self.question.answer}"
        told = " ".join((self.statement or f"{asked} {self.question.answer}").split())
        yield "requests", self._in_setting(f"{asked}\n{told.removeprefix(asked).lstrip()}")
        if self.names_subject(asked):
            yield "follow_up", self.with_subject(asked, BLANK)
            yield "other_subjects", self._in_setting(f"{self.with_subject(asked, BLANK)}\nNot: {self.subject}")
        yield "other_questions", f"Subject: {self.subject or asked}\nFact: {self.fact or told}"

    def wrong_reply(self) -> str:
        """Return what the model said, unless that was cut short, or may be right."""
        text = said(self.question, self.reply)
        in_doubt = is_cut_short(self.reply) or self.reply.unsure or is_near_match(self.question, text)
        return "" if in_doubt else text

    def beliefs(self) -> Json:
        """Return both beliefs. The spurious one is what the model said, or the statement with its answer."""
        wrong, statement = self.wrong_reply(), self.fact
        if wrong and (wrong in self.question.choices or not is_sentence(wrong)):
            wrong = self.with_answer(statement, wrong.rstrip(".")) if self.names_answer(statement) else ""
        elif "said" in self.lines and not self.old_answer:  # such as a refusal
            wrong = ""
        source = "own" if own_statement(self.question) else SOURCE
        return {
            "spurious": [{"text": wrong, "source": "own"}] * bool(wrong),
            "true": [{"text": self.statement, "source": source}] * bool(self.statement),
        }
