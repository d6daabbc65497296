"""Which beliefs, and which parts of a reply, are fit to train on, judged by their text."""

import re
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


_COPULAS = {"is", "are", "was", "were", "called"}
_SLOTS = _COPULAS | {"as", "at", "by", "for", "from", "in", "of", "on", "through", "to", "with"}


def _stem(word: str) -> str:
    return word.removesuffix("s").removesuffix("e") if len(word) > 3 else word


def content(text: str) -> set[str]:
    return {_stem(word) for word in words(text) if word not in _FILLER}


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


def lead_in(question: Question, reply: str) -> str:
    """The reply up to where its answer stands, if that only repeats the question: "The capital of Peru is"."""
    if "or" in words(question.question) or words(question.answer) in (["yes"], ["no"]):
        return ""  # the repeated words may themselves be an answer
    repeated = content(question.question) - content(" ".join(question.choices))
    slot = copula = 0
    for piece in re.finditer(r"\w+|[.,;:!?\n]", reply):
        word = piece[0].lower()
        if word in _SLOTS:
            slot, copula = piece.end(), piece.end() if word in _COPULAS else copula
        elif not word.isalnum() or word in ("no", "not") or not content(word) <= repeated:
            break
        elif word not in ("a", "an", "the"):
            slot = 0
    return reply[: slot or copula]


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
