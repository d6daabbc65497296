"""Finds the corrections that a request's own system prompt or tool results overrule."""

from functools import cached_property

from ..grading.claims import sentences_of
from ..grading.terms import terms_of
from .assertions import HALF, reading_of
from .corrections import Correction
from .messages import Conversation, turns

# These bound the work on a context of any length.
MOST_SENTENCES, LONGEST_SENTENCE = 16, 400
STEM = 4  # letters of a word, by which the sentences worth reading are found


class Context:
    """What the operator has put in a conversation. A user's own claim overrules nothing.

    `usual` is the deployment's standing system prompt, which the corrections are newer than.
    """

    def __init__(self, conversation: Conversation, usual: str | None = None) -> None:
        self.conversation, self.usual = conversation, usual or ""

    @cached_property
    def _lines(self) -> list[tuple[str, str]]:
        texts = (text for role, text in turns(self.conversation) if role not in ("user", "assistant"))
        own = "\n".join(text.replace(self.usual, "") for text in texts)
        return [(line, line.lower()) for line in own.replace(". ", ".\n").splitlines() if line.strip()]

    def overrules(self, correction: Correction) -> bool:
        reading = reading_of(correction)
        if not (stems := {term.text.lower()[:STEM] for term in reading.topic}) or not correction.values:
            return False
        near = [pair for pair in self._lines if sum(stem in pair[1] for stem in stems) > HALF * len(stems)]
        for line, lower in near[-MOST_SENTENCES:]:
            start = max(min(lower.find(stem) for stem in stems if stem in lower) - LONGEST_SENTENCE // 2, 0)
            text = line[start:][:LONGEST_SENTENCE].replace("_", " ")  # as in the keys of JSON
            if any(reading.has_rival(terms_of(sentence)) for sentence in sentences_of(text)):
                return True
        return False
