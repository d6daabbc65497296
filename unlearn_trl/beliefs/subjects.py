"""Finds what a question is about, from how surprising its words are. It needs no capital letters or word lists."""

import re
from collections.abc import Sequence
from itertools import groupby
from statistics import mean
from typing import NamedTuple

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from fbbs_generate import score_completions

from ..answering.prompting import Prompt, Prompter, Span
from ..data.records import Question
from ..data.text import lemma, lemmas, word_spans
from ..resources import read_resource

RARITY_PASSAGES = 12
SUBJECT_WORDS = 64  # the subject is looked for among so many of a question's last words
MOST_NATS = 60.0  # that one word counts
NAME_BONUS = 10.0  # the most nats that a word gains for being a name
TIE = 0.75  # a later run of words wins if it reaches this share of the highest score
ENOUGH_NATS = 50.0  # after so many, the rest of a subject is not needed to identify it
RARE_WORD = 7.0  # a word above this surprisal, in nats, tells two questions apart


class Rarity:
    """A word's surprisal with no context, in nats: names score high, and words such as "of" low.

    Its tokens' probabilities are the model's next-token predictions, averaged over `texts`.
    """

    @torch.no_grad()
    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, texts: Sequence[str]) -> None:
        total, count = torch.zeros(()), 0
        for i in range(0, len(texts), 8):
            rows = [tokenizer.encode(text)[:48] for text in texts[i : i + 8]]
            width = max(map(len, rows))
            ids = torch.tensor([row + row[:1] * (width - len(row)) for row in rows], device=model.device)
            for row, logits in zip(rows, model(input_ids=ids, use_cache=False).logits, strict=True):
                total, count = total + logits[: len(row)].float().softmax(-1).sum(0).cpu(), count + len(row)
        self.known: dict[str, float] = {}
        self.tokenizer, self.surprisal = tokenizer, (-(total / count).clamp(min=1e-12).log()).tolist()

    @classmethod
    def of_model(cls, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> "Rarity":
        """Estimate it on bundled passages and prompts."""
        passages, prompts = (read_resource(name).splitlines() for name in ("passages.txt", "prompts.txt"))
        return cls(model, tokenizer, passages[:RARITY_PASSAGES] + prompts)

    def _spelt(self, text: str) -> float:
        if text not in self.known:
            self.known[text] = sum(self.surprisal[t] for t in self.tokenizer.encode(text, add_special_tokens=False))
        return self.known[text]

    def of(self, word: str) -> float:
        """Return the surprisal of the word in its commonest spelling, so that its place in a sentence doesn't count."""
        return min(self._spelt(space + case) for space in (" ", "") for case in (word, word.lower(), word.capitalize()))

    def as_name(self, word: str) -> float:
        """Return how much likelier the model finds the word as a name, however it was typed. Uncased words give 0."""
        if len(word) == 1:  # such as "I"
            return 0.0
        return max(self._spelt(" " + word.lower()) - self._spelt(" " + word.capitalize()), 0.0)

    def words(self, text: str) -> list[tuple[str, float]]:
        return [(text[start:end].casefold(), self.of(text[start:end])) for start, end in word_spans(text)]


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
    model: PreTrainedModel,
    prompter: Prompter,
    rarity: Rarity,
    questions: Sequence[Question],
    rewordings: dict[str, list[str]],
) -> dict[str, SubjectSpan]:
    """Return each question's subject, by id. A question with no words has none.

    A subject is a run of surprising words that the model keeps together in all its `rewordings` of the question.
    """
    worded = [(q, spans[-SUBJECT_WORDS:]) for q in questions if (spans := word_spans(q.question))]
    groups = [[_word_span(prompter, q.question, spans[0][0], *span) for span in spans] for q, spans in worded]
    found = {}
    for i, log_probs in score_completions(model, groups):
        question, spans = worded[i]
        words = [question.question[start:end] for start, end in spans]
        scores = [
            min(rarity.of(word) - log_p, MOST_NATS) + min(rarity.as_name(word), NAME_BONUS)
            for word, log_p in zip(words, log_probs, strict=True)
        ]
        said = [_spaced(text) for text in rewordings.get(question.id, [])]
        scores = [
            s if not said or any(_spaced(w) in text for text in said) else s / 2
            for w, s in zip(words, scores, strict=True)
        ]
        run = _telling_run(scores, [rarity.as_name(word) > 0 for word in words], TIE)
        key = next(j for j in reversed(run) if scores[j] >= TIE * max(scores[k] for k in run))
        first, last = _kept_together(words, run, key, said)
        while key < last and sum(scores[first : key + 1]) < ENOUGH_NATS:
            key += 1
        start = spans[first][0]
        found[question.id] = SubjectSpan(start, question.question[start : spans[last][1]], spans[key][1] - start)
    return found


def whole_name(question: str, subject: SubjectSpan, background: str = "") -> SubjectSpan:
    """Return the run of capitalised words and figures that the subject lies in, or else the longest such run.

    A name that the `background` holds, such as a shop's own, is passed over. With no name, the subject stays as it is.
    """
    words = [match.span() for match in re.finditer(r"[^\s?,]+?(?=(['’]s?)?([\s?,]|$))", question)][1:]
    runs = [list(run) for is_name, run in groupby(words, lambda span: not question[slice(*span)].islower()) if is_name]
    names = [(run[0][0], question[run[0][0] : run[-1][1]]) for run in runs]
    names = [(start, name) for start, name in names if len(name) > 1 and not lemmas(name) <= lemmas(background)]
    end = subject.start + len(subject.text)
    inside = [(start, name) for start, name in names if start < end and start + len(name) > subject.start]
    if not names:
        return subject
    start, name = max(names, key=lambda pair: len(pair[1]))
    if inside:  # which may be several, as in "Otto von Bismarck"
        start, name = inside[0][0], question[inside[0][0] : inside[-1][0] + len(inside[-1][1])]
    return SubjectSpan(start, name, len(name))


def is_own_name(subject: str, background: str, rarity: Rarity, least: float = RARE_WORD) -> bool:
    """Say whether the subject holds a name of at least that surprisal, which the `background` lacks."""
    words = [subject[start:end] for start, end in word_spans(subject)]
    familiar = lemmas(background)
    own = [word for word in words if lemma(word) not in familiar]
    return any(rarity.of(word) > least and (rarity.as_name(word) > 0 or word[0].isupper()) for word in own)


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


def _word_span(prompter: Prompter, text: str, first: int, start: int, end: int) -> Span:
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
