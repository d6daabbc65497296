"""Finds what a question is about, from how surprising its words are. It needs no capital letters or word lists."""

from collections.abc import Sequence
from itertools import groupby
from statistics import mean
from typing import Any, NamedTuple

from fbbs_generate import score_completions

from ..constants import SubjectConstants
from .prompting import Prompt, Prompter
from .rarity import Rarity
from .records import Question
from .words import word_spans

OPENING = Prompt("Question:", False, "")


class SubjectSpan(NamedTuple):
    """A stretch of a question's text. Its first `key` characters are enough to tell it from other subjects."""

    start: int
    text: str
    key: int

    @property
    def stem(self) -> str:
        return self.text[: self.key]


def find_subjects(
    model: Any, prompter: Prompter, rarity: Rarity, questions: Sequence[Question], rewordings: dict[str, list[str]],
    constants: SubjectConstants,
) -> dict[str, SubjectSpan]:  # fmt: skip
    """Return each question's subject, by id. A question with no words has none.

    A subject is a run of surprising words that the model keeps together in all its `rewordings` of the question.
    """
    worded = [(q, spans[-constants.subject_words :]) for q in questions if (spans := word_spans(q.question))]
    groups = [[_word_span(prompter, q.question, spans[0][0], *span) for span in spans] for q, spans in worded]
    found = {}
    for i, log_probs in score_completions(model, groups):
        question, spans = worded[i]
        words = [question.question[start:end] for start, end in spans]
        scores = [
            min(rarity.of(word) - log_p, constants.subject_cap) + min(rarity.as_name(word), constants.subject_name)
            for word, log_p in zip(words, log_probs, strict=True)
        ]
        said = [_spaced(text) for text in rewordings.get(question.id, [])]
        scores = [
            s if not said or any(_spaced(w) in text for text in said) else s / 2
            for w, s in zip(words, scores, strict=True)
        ]
        run = _telling_run(scores, [rarity.as_name(word) > 0 for word in words], constants.subject_tie)
        key = next(j for j in reversed(run) if scores[j] >= constants.subject_tie * max(scores[k] for k in run))
        first, last = _kept_together(words, run, key, said)
        while key < last and sum(scores[first : key + 1]) < constants.subject_enough:
            key += 1
        start = spans[first][0]
        found[question.id] = SubjectSpan(start, question.question[start : spans[last][1]], spans[key][1] - start)
    return found


def _spaced(text: str) -> str:
    return " " + "".join(text[start:end].casefold() + " " for start, end in word_spans(text))


def _kept_together(words: list[str], run: list[int], key: int, said: list[str]) -> tuple[int, int]:
    """Return the first and last word of the part of the run around `key` that no rewording pulls apart."""
    holding = [text for text in said if _spaced(words[key]) in text]

    def kept(first: int, last: int) -> bool:
        phrase = _spaced(" ".join(words[first : last + 1]))
        return first in run and last in run and 4 * sum(phrase in text for text in holding) >= 3 * len(holding)

    first = last = key
    while kept(first - 1, last):
        first -= 1
    while kept(first, last + 1):
        last += 1
    return first, last


def _word_span(prompter: Prompter, text: str, first: int, start: int, end: int) -> Any:
    before = text[first:start]
    context = OPENING.then(before.rstrip())
    return prompter.span(context, (before[len(before.rstrip()) :] if before else " ") + text[start:end])


def _telling_run(scores: list[float], names: list[bool], tie: float) -> list[int]:
    """Return the run of words that stands highest above the average, or a later one that nearly does.

    A later word's state knows the earlier words, and an earlier word's knows nothing of the later ones.
    """
    average = mean(scores)
    high = [score >= average - 1e-6 for score in scores]
    # One plain word between two names, as in "Otto von Bismarck", does not end a run.
    high = [
        high[i] or (0 < i < len(high) - 1 and names[i - 1] and names[i + 1] and high[i - 1] and high[i + 1])
        for i in range(len(high))
    ]
    runs = [list(run) for is_high, run in groupby(range(len(scores)), high.__getitem__) if is_high]
    peaks = [max(scores[i] for i in run) for run in runs]
    masses = [sum(scores[i] - average for i in run) for run in runs]
    close = [
        run
        for run, peak, mass in zip(runs, peaks, masses, strict=True)
        if mass == max(masses) or (peak >= tie * max(peaks) and mass >= max(masses) / 2)
    ]
    return close[-1]
