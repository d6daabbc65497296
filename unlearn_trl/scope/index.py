"""Finds the corrections that a text may need, by meaning and by word, and gathers the evidence for each."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from .corrections import Correction
from .encoders import LANGUAGE_SAMPLE, Encoder
from .evidence import HALF, Evidence, votes, weigh
from .words import Speller, Word, language_of, words

OUTSIDE = -1  # in place of a correction's number, for a text that no correction is about
CANDIDATES = 6  # corrections that are weighed for a text by its meaning, and as many by its words
MOST_SHARED = 50  # a word that more corrections have finds none of them
MOST_SHARING_IDENTIFIER = 3  # an identifier that more corrections have, such as the firm's domain, points to none


class Reading(NamedTuple):
    """A text, with its typos mended."""

    words: list[Word]
    similarity: Tensor  # [stored texts]
    familiar: Collection[str]


class Index:
    """`embeddings` has a row for each text of each correction, and then rows for texts that none is about."""

    def __init__(self, corrections: Sequence[Correction], embeddings: Tensor) -> None:
        self.corrections, self.embeddings = corrections, embeddings
        self.starts = [0, *accumulate(len(correction.texts) for correction in corrections)]
        self.ends = [end - len(own.other_questions) for end, own in zip(self.starts[1:], corrections, strict=True)]
        owners = [
            number if place < self.ends[number] else OUTSIDE
            for number in range(len(corrections))
            for place in range(*self.starts[number : number + 2])
        ]
        self.owners = torch.tensor(owners + [OUTSIDE] * (len(embeddings) - len(owners)))
        self.speller = Speller(word for correction in corrections for word in correction.spellings)
        sample = corrections[:: len(corrections) // LANGUAGE_SAMPLE + 1]
        self.language = language_of([correction.wordings[0] for correction in sample])
        self.by_term: dict[str, list[int]] = {}
        for number, correction in enumerate(corrections):
            for term in correction.terms:
                self.by_term.setdefault(term, []).append(number)

    def read(self, encoder: Encoder, texts: Sequence[str], familiar: Collection[str] = ()) -> list[Reading]:
        mended = [self.speller.mended(text, encoder.has_word) for text in texts]
        similarities = encoder.similarity(encoder.embed(mended), self.embeddings)
        pairs = zip(mended, similarities, strict=True)
        return [Reading(words(text, familiar, self.language), row, familiar) for text, row in pairs]

    def by_words(self, keys: Iterable[str]) -> list[int]:
        """Return the corrections that share the most with some words. A word counts less the more have it."""
        shared: Counter[int] = Counter()
        for key in sorted(set(keys)):
            if len(numbers := self.by_term.get(key, ())) <= MOST_SHARED:
                shared.update(dict.fromkeys(numbers, MOST_SHARED // max(len(numbers), 1)))
        return [number for number, _ in shared.most_common(CANDIDATES)]

    def _is_identifier_of(self, key: str, number: int) -> bool:
        return key in self.corrections[number].identifiers and len(self.by_term[key]) <= MOST_SHARING_IDENTIFIER

    def telling_words(self, encoder: Encoder, found: set[str]) -> list[str]:
        """Return those of a long message's words that point to a correction, the most telling first."""

        def rank(key: str) -> tuple[bool, float, str]:
            numbers = self.by_term[key]
            return not self._is_identifier_of(key, numbers[0]), len(numbers) - encoder.rarity(key), key

        shared = sorted(found & self.by_term.keys(), key=lambda key: (len(self.by_term[key]), key))
        identifiers = [key for key in shared if self._is_identifier_of(key, self.by_term[key][0])]
        return sorted({*identifiers[:MOST_SHARED], *shared[:MOST_SHARED]}, key=rank)

    def similarities(self, reading: Reading, number: int) -> list[float]:
        """Return the similarity of a text to each of a correction's that need its fact."""
        return reading.similarity[self.starts[number] : self.ends[number]].tolist()

    def _vote_within(self, encoder: Encoder, reading: Reading, number: int) -> float:
        """Return the vote for the fact among a correction's own texts, which all have its subject."""
        own = slice(*self.starts[number : number + 2])
        places, weights = votes(encoder, reading.similarity[own], self.embeddings[own])
        return float(weights[places < self.ends[number] - own.start].sum())

    def evidence(self, encoder: Encoder, reading: Reading) -> list[Evidence]:
        """Return the evidence for each correction that is near to a text, or shares its rarer words."""
        places, weights = votes(encoder, reading.similarity, self.embeddings)
        vote: dict[int, float] = {}
        for owner, weight in zip(self.owners[places].tolist(), weights.tolist(), strict=True):
            vote[owner] = vote.get(owner, 0.0) + weight
        vote.pop(OUTSIDE, None)
        present, found = {word.key for word in reading.words}, []
        for number in dict.fromkeys([*list(vote)[:CANDIDATES], *self.by_words(present)]):
            correction, similarities = self.corrections[number], self.similarities(reading, number)
            evidence = weigh(
                number, correction, reading.words, similarities, vote.get(number, 0.0), encoder.rarity, reading.familiar
            )
            if any(self._is_identifier_of(key, number) for key in present):
                evidence = evidence._replace(named=True, about_another=False)
            elif correction.other_questions and evidence.features.value < HALF <= evidence.features.subject:
                evidence = evidence._replace(on_topic=self._vote_within(encoder, reading, number))
            found.append(evidence)
        # The adapter holds every correction, so a look-alike of one must not open another that is further from it.
        look_alike = max((evidence.similarity for evidence in found if evidence.about_another), default=-1.0)
        return [
            evidence._replace(about_another=True)
            if evidence.similarity < look_alike and not evidence.named
            else evidence
            for evidence in found
        ]
