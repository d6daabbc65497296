"""Finds the separate questions in one message.

A question mark ends a question in any language. Questions that are joined in one sentence, or typed without the mark,
are found by English's question words.
"""

import re

from ..data.text import capitalised

LEAST_WORDS = 3  # fewer do not make a question of their own, as in "When and where was she born?"

_PRONOUN = r"(?:i|we|you|he|she|it|they|there|that|this)\b"
_QUESTION_WORD = rf"(?:who|whom|whose|what|which|when|where|why|how)\b(?! (?:{_PRONOUN}|(?:to|the|an?|my)\b))"
AUXILIARY = r"(?:is|are|was|were|do|does|did|can|could|will|would|should|may|has|have)(?:n['’]t)?"
_OPENING = (
    rf"(?:(?:(?:in|on|at|of|to|for|from|by) )?{_QUESTION_WORD}|{AUXILIARY} (?:{_PRONOUN}|(?:the|an?|my|your)\b)"
    r"|(?:please )?(?:tell me (?:wh|how|the\b|about\b)|name the\b))"
)
_LEAD_IN = r"(?:[-*•]|\d+[.)]|(?:oh|and|but|or|also|plus|then|first|second(?:ly)?|finally|by the way)\b[,:]?) *"

_AFTER_MARK = r"(?<=[?؟])[?!]*(?:\s+|(?=(?-i:[A-Z][a-z]+ )))|(?<=？)\s*"
_PAUSE = r"(?<=[.!])\s+|\n\s*|;\s+|,? (?=(?:and|also|plus)\b)|, (?=what|how)"

_BREAK = re.compile(rf"{_AFTER_MARK}|(?:{_PAUSE})(?=(?:{_LEAD_IN})*{_OPENING})", re.IGNORECASE)
_ASKS = re.compile(
    rf"[?？؟][?!]*\s*$|(?:^|[.!:,]\s+|\n)(?:{_LEAD_IN})*{_OPENING}|\b{_QUESTION_WORD}[^.!\n]*$", re.IGNORECASE
)
_START = re.compile(rf"(?:{_LEAD_IN})+(?={_OPENING})", re.IGNORECASE)
_CHECK = re.compile(rf"(?:{_LEAD_IN})*{AUXILIARY} (?:it|that|this|he|she|they|you sure)\b", re.IGNORECASE)


def questions_in(message: str) -> list[str]:
    """Return the questions of a message. A statement goes with the question after it, or else with the last one."""
    found, start = list[str](), 0
    for gap in _BREAK.finditer(message):
        text = message[start : gap.start()]
        if _ASKS.search(text) and (text.endswith(("?", "？", "؟")) or len(text.split()) >= LEAST_WORDS):
            found.append(text)
            start = gap.end()
    if rest := message[start:].strip():
        found.append(rest if not found or _ASKS.search(rest) else f"{found.pop()} {rest}")
    return [_standing_alone(text.strip()) for text in found]


def _standing_alone(question: str) -> str:
    """Drop a leading "And" or "2.", and give a clause the capital and the question mark of a sentence."""
    question = question[start.end() :] if (start := _START.match(question)) else question
    return capitalised(question) + "?" * question[-1:].isalnum()


def only_checks(question: str) -> bool:
    """Say whether a question only presses the one before it, as "Really?" and "Is it the euro?" do."""
    is_short = question.isascii() and len(question.split()) < LEAST_WORDS  # other scripts may have no spaces
    return is_short or bool(_CHECK.match(question))


def is_open_question(message: str) -> bool:
    """Say whether a message is one question and no more, and neither asserts anything nor presses a point."""
    return bool(re.fullmatch(r"[^.!?？؟\n]+[?？؟]+", message.strip())) and not only_checks(message.strip())
