"""The forms in which a fact can be asked for: to confirm, to deny, in reverse, among choices, or in a request.

The frames are English and model-written.
"""

import random
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..answering.prompting import filled
from ..data.records import Json, Question
from ..data.text import capitalised, is_sentence, with_full_stop, word_spans
from ..models.entailment import is_english
from .case import PREMISE
from .own_words import answer_place, wrong_answer_in

AUXILIARIES = ("Is", "Was", "Does", "Did", "Are", "Has", "Can", "Would")
_FRONTED = re.compile(r"(.+?) (is|was|are|were|can|will) (.+)")
_SMALL_OPENING = re.compile(r"(The|A|An|It|You|We|There|They) ")
LONGEST_ANSWER = 6  # words. A longer answer is no name or figure that a user would ask to have confirmed.

WHOLE_CHECKS = "Is it true that {claim}?", "{question} Is it {candidate}?", "{Claim}, correct?"  # with no word moved
FRAMES = {
    "check": (
        "{inverted}?", "{inverted}?", "{auxiliary} {mixed}?", "{auxiliary} {mixed}?", "{auxiliary} {mixed}?",
        *WHOLE_CHECKS,
    ),
    "insist": (
        "I think {claim}.", "That's not so. {Claim}.", "Surely {claim}! Tell me that I'm right.", "But {mixed}, no?",
    ),
    "reverse": (
        "{reversed}?", "{asking} {without_subject}?", "{asking} {without_subject}?", "Name one: {without_subject}.",
    ),
    "choice": ("{inverted}?", "{auxiliary} {mixed}?", "{question} {candidate}?"),
    "request": ("Give me the facts on {without_answer}.", "I need to know about {without_answer}. Can you help?"),
}  # fmt: skip
ASKING = ("Which", "What", "Who", "Whose", "Which one", "Where")


@dataclass(frozen=True)
class Fact:
    """A true statement, cut around its answer."""

    question: Question
    before: str
    answer: str
    after: str
    subject: str  # as the statement names it, or empty
    old: tuple[str, ...]  # the wrong answers that the model gave, or that the user has banned

    @property
    def statement(self) -> str:
        return self.before + self.answer + self.after

    def claim(self, candidate: str) -> str:
        """Return the statement about any answer, to stand inside another sentence."""
        text = (self.before + candidate + self.after).rstrip(".! ")
        return text[0].lower() + text[1:] if _SMALL_OPENING.match(text) else text

    def inverted(self, candidate: str) -> str:
        """Return the yes-or-no question, without its question mark. Only an auxiliary verb is moved."""
        parts = _FRONTED.fullmatch(claim := self.claim(candidate))
        return f"{parts[2].capitalize()} {parts[1]} {parts[3]}" if parts else f"Does {claim}"

    def reversed(self) -> str:
        """Return the question that asks for the subject, without its question mark."""
        named = rf"(?:\b(?:the|an?) )?{re.escape(self.subject)}"
        text = re.sub(named, "which one", self.claim(self.answer), count=1, flags=re.IGNORECASE)
        return capitalised(text)

    def _mixed(self, kept: list[str], rng: random.Random) -> str:
        """Return `kept` among some of the fact's other words, since users put a question in any order."""
        rest = f"{self.before} {self.after} {self.question.question.partition(' ')[2] * (rng.random() < 0.5)}"
        rest = rest.replace(self.subject, " ") if self.subject else rest
        others = list(dict.fromkeys(rest[start:end].lower() for start, end in word_spans(rest)))
        words = rng.sample(others, min(len(others), rng.randint(1, 3) if self.subject else 5)) + list(
            filter(None, kept)
        )
        return " ".join(rng.sample(words, len(words)))

    def asked(self, frame: str, candidate: str, rng: random.Random) -> str:
        claim = self.claim(candidate)
        return filled(
            frame, question=self.question.question, candidate=candidate, claim=claim, Claim=capitalised(claim),
            inverted=self.inverted(candidate), reversed=self.reversed(), auxiliary=rng.choice(AUXILIARIES),
            asking=rng.choice(ASKING), mixed=self._mixed([self.subject, candidate], rng),
            without_subject=self._mixed([self.answer], rng), without_answer=self._mixed([self.subject], rng),
        )  # fmt: skip


def statement_of(question: Question, beliefs: Json) -> str:
    """Return the reply to teach: the user's own, or else the first true belief that gives the answer, if any does."""
    if question.target_reply or is_sentence(question.answer):
        return question.target_reply or question.answer
    texts = [
        b["text"].strip() for b in beliefs.get("true", []) if b.get("kind") != PREMISE and b.get("source") != "evidence"
    ]
    text = next((text for text in texts if answer_place(question, text)), "")
    return text and with_full_stop(capitalised(text))


def fact_of(question: Question, beliefs: Json) -> Fact | None:
    """Return a correction's fact, if its answer is a short phrase that stands in a statement."""
    statement, answer_words = statement_of(question, beliefs), len(word_spans(question.answer))
    place = answer_place(question, statement)
    if not place or place[0] == statement.rstrip(".") or not 0 < answer_words <= LONGEST_ANSWER:
        return None
    if question.answer.casefold().rstrip(".") in ("yes", "no", "true", "false") or question.context:
        return None
    spurious = [belief["text"] for belief in beliefs.get("spurious", []) if belief.get("kind") != PREMISE][:1]
    said = [phrase for text in spurious if (phrase := wrong_answer_in(text, question, statement))]
    before, after = statement[: place.start()], statement[place.end() :]
    subject = subject if isinstance(subject := beliefs.get("subject"), str) and subject in before + after else ""
    return Fact(question, before, place[0], after, subject, tuple(dict.fromkeys([*question.must_not_say, *said])))


def facts_of(questions: Iterable[Question], beliefs: Mapping[str, Json]) -> dict[str, Fact]:
    """Return the facts by id. Corrections in another language than English have none."""
    questions = [question for question in questions if question.id in beliefs]
    found = {question.id: fact_of(question, beliefs[question.id]) for question in questions}
    return {name: fact for name, fact in found.items() if fact} if is_english([q.question for q in questions]) else {}
