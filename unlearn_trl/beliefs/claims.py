"""What a search for premises asks about, and the statements that it considers."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from ..answering.prompting import Prompt, Prompter, Span
from ..data.records import Question
from ..data.text import filled, word_spans
from .filters import alike, content

RECALL_QUESTIONS = ("Tell me about {subject}.", "What do you know of {subject}?")
NOBODY = "X"  # a subject about which the model can know nothing


class Claim(NamedTuple):
    """A statement, cut after the word that carries it."""

    lead: str  # with the space before the word
    word: str

    @classmethod
    def of(cls, text: str) -> "Claim":
        return (cuts(text) or [cls("", text)])[-1]

    @property
    def text(self) -> str:
        return self.lead + self.word

    def about(self, other: str, subject: str) -> "Claim":
        return self._replace(lead=re.sub(re.escape(subject), lambda _: other, self.lead, flags=re.IGNORECASE))

    def span(self, prompter: Prompter, prompt: Prompt) -> Span:
        """Encode the statement after the prompt, with its last word as the completion."""
        lead = self.lead.rstrip()
        return prompter.span(prompt.then(lead), self.text[len(lead) :] if lead else prompt.spaced(self.word))


def cuts(text: str) -> list[Claim]:
    return [Claim(text[:start], text[start:end]) for start, end in word_spans(text)]


@lru_cache(maxsize=2**16)
def _is_among(word: str, words: frozenset[str]) -> bool:
    return any(alike(word, other) for other in words)


@dataclass(frozen=True, eq=False)
class Inquiry:
    """Why does the model give this answer to this question about this subject?"""

    question: Question
    answer: str
    subject: str
    banned: frozenset[str]  # the lemmas of the answer's and the question's words, but for the subject's

    @classmethod
    def of(cls, question: Question, answer: str, subject: str) -> "Inquiry":
        banned = content(f"{question.question} {answer}") - content(subject)
        return cls(question, answer, subject, frozenset(banned))

    def refuses(self, text: str) -> bool:
        return any(_is_among(word, self.banned) for word in content(text))

    def without(self, text: str) -> "Inquiry":
        return replace(self, banned=self.banned | (content(text) - content(self.subject)))

    def without_subject(self) -> "Inquiry":
        return replace(self, banned=self.banned | content(self.subject))

    def after_subject(self, statement: str) -> list[Claim]:
        return [cut for cut in cuts(statement) if self.subject.casefold() in cut.lead.casefold()]

    def claims(self, statement: str) -> list[Claim]:
        """Return the statement cut after each word that says something about the subject."""
        said = (cut for cut in self.after_subject(statement) if content(cut.word) - content(cut.lead))
        return [cut for cut in said if not self.refuses(cut.text)]


def recall_prompt(prompter: Prompter, wording: str, subject: str) -> Prompt:
    return prompter.prompt(Question("", filled(wording, subject=subject), ""))
