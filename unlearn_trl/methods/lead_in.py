"""Finds, by rules for English, the words that lead up to an answer that is taught in a sentence."""

import re
from collections.abc import Iterable

from ..beliefs.filters import FILLER, content, stem
from ..questions.records import Question
from ..questions.words import words

_SLOTS = {
    "as", "at", "by", "for", "from", "in", "of", "on", "through", "to", "with", "is", "are", "was", "were", "called",
}  # fmt: skip


def _restates(question: Question, lead: str) -> bool:
    """Say whether the text has the question's telling words. It may lack one, but not the last."""
    held = content(lead)
    found = [any(h.startswith(stem(w)) for h in held) for w in words(question.question) if w not in FILLER]
    return bool(found) and found[-1] and found.count(False) <= 1


def _reply_lead(question: Question, reply: str) -> str:
    """Return the reply up to where its answer stands, if all before that repeats the question."""
    repeated, slot = content(question.question) - content(" ".join(question.choices)), 0
    for piece in re.finditer(r"\w+|[.,;:!?\n]", reply):
        word = piece[0].lower()
        if word in _SLOTS:
            slot = piece.end()
        elif word in ("a", "an", "no", "not") or not word.isalnum():
            return ""  # "It is a painting by": no answer fits after "is"
        elif not content(word) <= repeated:
            return "" if piece[0].islower() and word.endswith("ed") else reply[:slot]  # nor in "It is located in"
        elif word != "the":
            slot = 0
    return ""


def lead_in(question: Question, reply: str, beliefs: Iterable[str] = ()) -> str:
    """Return words of the model's own that restate the question and lead to its answer: "The capital of Peru is"."""
    if "or" in words(question.question) or words(question.answer) in (["yes"], ["no"]):
        return ""  # the repeated words may themselves be an answer
    stating = rf"([^;:]+?) {re.escape(question.answer.removesuffix('.'))}(?!\w)"
    leads = [found[1][0].upper() + found[1][1:] for text in beliefs if (found := re.match(stating, text, re.I))]
    return next((lead for lead in (*leads, _reply_lead(question, reply)) if _restates(question, lead)), "")
