"""Finds the corrections that a request's own system prompt or tool results overrule."""

from functools import cached_property
from typing import NamedTuple

from ..data.text import sentences_of
from ..grading.terms import terms_of
from .assertions import HALF, reading_of
from .corrections import Correction
from .messages import Conversation, turns

# These bound the work on a context of any length.
MOST_SENTENCES, LONGEST_SENTENCE = 16, 400
STEM = 4  # letters of a word, by which the sentences worth reading are found


class Overruling(NamedTuple):
    role: str
    sentence: str


class Context:
    """What the operator has put in a conversation. A user's own claim overrules nothing.

    `usual` is the deployment's standing system prompt, which the corrections are newer than.
    """

    def __init__(self, conversation: Conversation, usual: str | None = None) -> None:
        self.conversation, self.usual = conversation, usual or ""

    @cached_property
    def _sentences(self) -> list[tuple[str, str, str]]:
        """Each sentence with its role, as it is written and in lower case."""
        own = ((role, text) for role, text in turns(self.conversation) if role not in ("user", "assistant"))
        return [(role, s, s.lower()) for role, text in own for s in sentences_of(text.replace(self.usual, ""))]

    def overrules(self, correction: Correction) -> Overruling | None:
        """Return the last sentence that gives another value in the place of the correction's."""
        reading = reading_of(correction)
        if not (stems := {term.text.lower()[:STEM] for term in reading.topic}) or not correction.values:
            return None
        near = [own for own in self._sentences if sum(stem in own[2] for stem in stems) > HALF * len(stems)]
        for role, whole, lower in reversed(near[-MOST_SENTENCES:]):
            start = max(min(lower.find(stem) for stem in stems if stem in lower) - LONGEST_SENTENCE // 2, 0)
            sentence = whole[start:][:LONGEST_SENTENCE]
            if reading.has_rival(terms_of(sentence.replace("_", " "))):  # as in the keys of JSON
                return Overruling(role, sentence)
        return None
