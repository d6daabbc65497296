"""How a scope knows a fact in other forms than its question: a message names one end of it, and is about the other."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

import torch
from torch import Tensor

from ..models.entailment import Judge
from .encoders import Encoder

NAMES_BOTH = 3.0  # log-odds for a message that names both the subject and an answer, as a yes-or-no question does
SAME_ORDER = 0.8  # a message this like the question, with the answer as its subject, asks about the answer instead
MOST_MENTIONS = 2  # facts that the judge reads a message against
# Logistic regressions', for `features` in order. `benchmarks/scope/fit_forms.py` fits them.
WEIGHTS = {
    "subject": (1.25, 0.25, -3.36, 2.39, 0.39, -0.36, 0.18, 0.13),
    "answer": (-3.44, -1.81, 4.24, 5.34, 0.24, -0.14, 0.39, -0.34),
}


def plain_words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def names(message: str, phrase: str) -> bool:
    return bool(plain_words(phrase)) and f" {' '.join(plain_words(phrase))} " in f" {' '.join(plain_words(message))} "


@dataclass(frozen=True)
class FactTerms:
    subject: str
    answers: list[str]  # the right one, and then the old ones
    statement: str
    reversed: str  # the question that gives the answer and asks for the subject

    def names_subject(self, message: str) -> bool:
        return bool(self.subject) and set(plain_words(self.subject)) <= set(plain_words(message))

    def names_answer(self, message: str) -> bool:
        return any(names(message, answer) for answer in self.answers)


class Mention(NamedTuple):
    """A message that names one end of a correction's fact."""

    message: str
    correction: int
    end: str  # "subject" or "answer"
    name: str  # of that end
    question: str  # that gives this end and asks for the other
    statement: str

    def without_name(self, text: str) -> str:
        name = r"\W+".join(re.findall(r"\w+", self.name))
        return re.sub(rf"\b{name}\b", "it", text, flags=re.IGNORECASE)


class FactIndex:
    """Finds the facts that a message names an end of, in a time that does not grow with their number."""

    def __init__(self, facts: Mapping[int, FactTerms], questions: Mapping[int, str]) -> None:
        self.facts, self.questions = facts, questions
        by_answer: dict[tuple[str, ...], list[int]] = {}
        self.by_name: dict[tuple[str, ...], list[tuple[int, str]]] = {}
        for number, fact in facts.items():
            if subject := tuple(plain_words(fact.subject)):
                self.by_name.setdefault(subject, []).append((number, "subject"))
                by_answer.setdefault(tuple(plain_words(fact.answers[0])), []).append(number)
        for answer, numbers in by_answer.items():
            if answer and len(numbers) == 1:  # an answer that several corrections share does not say which is meant
                self.by_name.setdefault(answer, []).append((numbers[0], "answer"))
        self.lengths = sorted(set(map(len, self.by_name)))

    def mentions(self, message: str) -> Iterator[Mention]:
        words = plain_words(message)
        phrases = (tuple(words[i : i + length]) for length in self.lengths for i in range(len(words) - length + 1))
        for number, end in (found for phrase in dict.fromkeys(phrases) for found in self.by_name.get(phrase, ())):
            fact, question = self.facts[number], self.questions[number]
            if end == "subject":
                yield Mention(message, number, end, fact.subject, question, fact.statement)
            elif not fact.names_subject(message):
                about_answer = plain_words(question.replace(fact.subject, fact.answers[0]))
                if SequenceMatcher(None, words, about_answer).ratio() < SAME_ORDER:
                    yield Mention(message, number, end, fact.answers[0], fact.reversed, fact.statement)


def _similarities(encoder: Encoder, pairs: Sequence[tuple[str, str]]) -> Tensor:
    embeddings = encoder.embed([text for pair in pairs for text in pair]).unflatten(0, (-1, 2))
    return torch.stack([encoder.similarity(first, second[None])[0] for first, second in embeddings])


def _relatedness(encoder: Encoder, mentions: Sequence[Mention]) -> Tensor:
    """Return each message's similarity to the statement, without the name that would make any two alike."""
    return _similarities(encoder, [(m.without_name(m.message), m.without_name(m.statement)) for m in mentions])


def features(encoder: Encoder, judge: Judge, mentions: Sequence[Mention]) -> Tensor:
    """Return the evidence that each message is about the fact's other end, as [mentions, 8].

    Such a message presupposes what the question does, and the statement bears on it, be it for or against.
    """
    pairs = [pair for m in mentions for pair in ((m.message, m.question), (m.statement, m.message))]
    logits = judge.logits(pairs)
    against_neutral = (logits[:, ::2] - logits[:, 1:2]).view(len(mentions), 4)
    only_the_name = _similarities(encoder, [(m.message, m.name) for m in mentions])
    rarity = torch.tensor([min(sum(map(encoder.rarity, plain_words(m.name))), 1.0) for m in mentions])
    columns = torch.stack([torch.ones(len(mentions)), rarity, only_the_name, _relatedness(encoder, mentions)], 1)
    return torch.cat([columns, against_neutral], 1)


def _most_related(encoder: Encoder, mentions: list[Mention]) -> list[Mention]:
    if len(mentions) <= MOST_MENTIONS:
        return mentions
    places = _relatedness(encoder, mentions).argsort(descending=True, stable=True)
    return [mentions[place] for place in places[:MOST_MENTIONS].tolist()]


def weighed(encoder: Encoder, judge: Judge, mentions: Sequence[Mention]) -> Iterator[tuple[Mention, float]]:
    """Yield each message's most related mentions, with the log-odds that it is about the fact."""
    by_message: dict[str, list[Mention]] = {}
    for mention in mentions:
        by_message.setdefault(mention.message, []).append(mention)
    kept = [mention for own in by_message.values() for mention in _most_related(encoder, own)]
    for mention, values in zip(kept, features(encoder, judge, kept), strict=True):
        yield mention, float(values @ torch.tensor(WEIGHTS[mention.end]))
