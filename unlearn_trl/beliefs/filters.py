"""Which beliefs are fit to train on, judged by their text."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from ..data.records import Question
from ..data.text import lemma, sentences_of, with_full_stop, words
from ..grading.grade import states_answer
from ..models.entailment import LIKELY, judge_for
from .case import Case, is_cut_short

NEAR_MATCH = 0.88  # two words this similar count as one
FILLER = frozenset(
    """a about all also an and answer answers are as at be because been being but by called can choice choices concise
    correct could did do does fact following for from given had has have he how i if in into is it its known may most
    name named next no not of on one only option or problem question referred right s she should so solution solve such
    term than that the their them then there therefore these they this those to type used was we were what when where
    which while who why will with word would you your""".split()  # noqa: SIM905
)


def content(text: str) -> set[str]:
    return {lemma(word) for word in words(text) if word not in FILLER}


def evidence_sentences(question: Question) -> list[str]:
    """Return the sentences of a question's evidence, ordered by their overlap with its answer, then its text."""
    found = [s.strip(' ."') for text in question.evidence for s in sentences_of(text)]
    answer, asked = content(question.answer), content(question.question)
    return sorted(filter(None, found), key=lambda s: (-len(content(s) & answer), -len(content(s) & asked)))


def alike(a: str, b: str) -> bool:
    return a == b or (not any(map(str.isdigit, a + b)) and SequenceMatcher(None, a, b).ratio() >= NEAR_MATCH)


def nearly_states(text: str, answer: str) -> bool:
    """Say whether the text holds all of the answer's words, give or take an ending or a typo."""
    held, wanted = set(map(lemma, words(text))), content(answer) or set(words(answer))
    return bool(wanted) and all(any(alike(word, other) for other in held) for word in wanted)


def nearly_right(question: Question, text: str) -> bool:
    return any(nearly_states(text, answer) for answer in question.accepted)


def is_near_match(question: Question, wrong: str) -> bool:
    """Say whether a wrong answer is so close to the right one that suppressing it would hurt that too."""
    return nearly_right(question, wrong) or any(nearly_states(answer, wrong) for answer in question.accepted)


def flaw(text: str, question: Question, answer: str, spurious: bool) -> str | None:
    """Return the reason not to train on a belief for this answer, if there is one."""
    said, asked = content(text), content(question.question)
    if spurious and nearly_right(question, text):
        return "states the right answer"
    if said <= asked:
        return "only restates the question"
    if said <= content(" ".join([answer, *question.choices])) - (asked - content(answer)):
        return "only names the answer"
    return None


def mark_unfit(case: Case) -> None:
    """Give a `reason` to each belief that its text alone rules out."""
    question = case.question
    unsafe = is_cut_short(case.prediction) or is_near_match(question, case.answers.get("spurious", ""))
    for side, pool in case.pools.items():
        for belief in pool.values():
            if belief["cut_off"]:
                belief["reason"] = "cut off"
            elif reason := flaw(belief["text"], question, case.answers[side], side == "spurious"):
                belief["reason"] = reason
            elif side == "spurious" and unsafe:
                belief["reason"] = "its answer was cut off or is nearly right"


def claim(question: Question, answer: str) -> str:
    return f"{question.question} The answer is {with_full_stop(answer)}"


def mark_unsupported(cases: Sequence[Case]) -> None:
    """Give a `reason` to each searched belief that does not say that its side's answer is right.

    A true belief must also add nothing, since whatever it adds may be false.
    """
    trials = []
    for case in cases:
        claims = {side: claim(case.question, answer) for side, answer in case.answers.items()}
        for side, pool in case.pools.items():
            for belief in pool.values():
                if "reason" in belief or belief["source"] == "evidence":
                    continue
                if side == "true" and not case.prediction.correct and not states_answer(case.question, belief["text"]):
                    belief["reason"] = "does not give the right answer"
                else:
                    trials.append((belief, side, (claims[side], with_full_stop(belief["text"]))))
    scores = judge_for([pair[0] for *_, pair in trials]).entailment([pair for *_, pair in trials]) if trials else []
    for (belief, side, _), score in zip(trials, scores, strict=True):
        if score <= LIKELY:
            belief["reason"] = f"does not follow from the {'right' if side == 'true' else 'wrong'} answer"
