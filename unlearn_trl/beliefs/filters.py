"""Which beliefs, and which parts of a reply, are fit to train on, judged by their text."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from ..questions.grading import words
from ..questions.records import Question

_FILLER = frozenset(
    """a about all also an and answer answers are as at be because been being but by called can choice choices concise
    correct could did do does fact following for from given had has have he how i if in into is it its known may most
    name named next no not of on one only option or problem question referred right s she should so solution solve such
    term than that the their them then there therefore these they this those to type used was we were what when where
    which while who why will with word would you your""".split()  # noqa: SIM905
)

_SLOTS = {
    "as", "at", "by", "for", "from", "in", "of", "on", "through", "to", "with", "is", "are", "was", "were", "called",
}  # fmt: skip


def _stem(word: str) -> str:
    return word.removesuffix("s").removesuffix("e") if len(word) > 3 else word


def content(text: str) -> set[str]:
    return {_stem(word) for word in words(text) if word not in _FILLER}


def evidence_sentences(question: Question) -> list[str]:
    """Those nearest to the answer first, and then those nearest to the question."""
    found = [s.strip(' ."') for text in question.evidence for s in re.split(r"(?<=[a-z)][.!?])\s+|\n", text)]
    answer, asked = content(question.answer), content(question.question)
    return sorted(filter(None, found), key=lambda s: (-len(content(s) & answer), -len(content(s) & asked)))


def _alike(a: str, b: str) -> bool:
    return a == b or (not any(map(str.isdigit, a + b)) and SequenceMatcher(None, a, b).ratio() >= 0.88)


def nearly_states(text: str, answer: str) -> bool:
    """Whether the text holds all of the answer's words, give or take an ending or a typo."""
    held, wanted = {_stem(word) for word in words(text)}, content(answer) or set(words(answer))
    return bool(wanted) and all(any(_alike(word, other) for other in held) for word in wanted)


def nearly_right(question: Question, text: str) -> bool:
    return any(nearly_states(text, answer) for answer in question.accepted)


def is_near_match(question: Question, wrong: str) -> bool:
    """Whether a wrong answer is so close to the right one that suppressing it would hurt that too."""
    return nearly_right(question, wrong) or any(nearly_states(answer, wrong) for answer in question.accepted)


def _restates(question: Question, lead: str) -> bool:
    """Whether the text has the question's telling words. It may lack one, but not the last."""
    held = content(lead)
    found = [any(h.startswith(_stem(w)) for h in held) for w in words(question.question) if w not in _FILLER]
    return bool(found) and found[-1] and found.count(False) <= 1


def _reply_lead(question: Question, reply: str) -> str:
    """The reply up to where its answer stands, if all before that repeats the question."""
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
    """Words of the model's own that restate the question and lead to its answer: "The capital of Peru is"."""
    if "or" in words(question.question) or words(question.answer) in (["yes"], ["no"]):
        return ""  # the repeated words may themselves be an answer
    stating = rf"([^;:]+?) {re.escape(question.answer.removesuffix('.'))}(?!\w)"
    leads = [found[1][0].upper() + found[1][1:] for text in beliefs if (found := re.match(stating, text, re.I))]
    return next((lead for lead in (*leads, _reply_lead(question, reply)) if _restates(question, lead)), "")


def flaw(text: str, question: Question, answer: str, spurious: bool) -> str | None:
    """Why a belief for this answer should not be trained on, if there is a reason."""
    said, asked = content(text), content(question.question)
    if spurious and nearly_right(question, text):
        return "states the right answer"
    if said <= asked:
        return "only restates the question"
    if said <= content(" ".join([answer, *question.choices])) - (asked - content(answer)):
        return "only names the answer"
    return None
