"""Decides on the evidence which corrections a conversation opens, and which are offered as notes."""

import math
from collections.abc import Collection, Iterable, Sequence

from ..data.text import first_sentence
from .encoders import Encoder, load_encoder
from .evidence import HALF, RELATED, SURE, Evidence
from .index import Index
from .messages import LONGEST_WHOLE, Exchange, fingerprint, parts
from .names import has_foreign_name, is_about_another
from .storage import Contents
from .words import words

NARROW = 0.8  # the similarity to a wording that a narrow scope asks for
NAME_BONUS = 0.2  # what a note gains in similarity where the message names its subject, a value or an identifier
FADING = 0.7  # what a note's score is multiplied by where it comes from the exchange before
Scores = dict[int, float]  # by the number of the correction


def _highest(pairs: Iterable[tuple[int, float]]) -> Scores:
    return dict(sorted(pairs, key=lambda pair: pair[1]))


def _above(scores: Scores, least: float = 0.0) -> list[int]:
    """Return the corrections that score more than `least`, best first."""
    return sorted((number for number, score in scores.items() if score > least), key=lambda number: -scores[number])


class Matcher:
    def __init__(self, contents: Contents) -> None:
        self.contents, self.corrections = contents, list(contents.corrections.values())
        self.index = Index(self.corrections, contents.embeddings)
        self.stored: dict[str, Scores] = {digest: {} for digest in contents.outside}
        for number, correction in enumerate(self.corrections):
            for text in correction.wordings:
                self.stored.setdefault(fingerprint(text), {})[number] = math.inf

    @property
    def encoder(self) -> Encoder:
        return load_encoder(self.contents.encoder)

    def evidence(self, texts: Sequence[str], familiar: Collection[str] = ()) -> list[list[Evidence]]:
        if not self.corrections or not texts:
            return [[] for _ in texts]
        return [self.index.evidence(self.encoder, own) for own in self.index.read(self.encoder, texts, familiar)]

    def _parts(self, message: str) -> list[str]:
        if not self.corrections or self.stored.get(fingerprint(message)) == {}:
            return []
        return parts(message, lambda found: self.index.telling_words(self.encoder, found))

    def _log_odds(self, evidence: Evidence) -> float:
        """A narrow scope asks for a near wording, or for both the subject and a value, as in a yes-or-no question."""
        names_both = evidence.features.subject >= HALF and evidence.features.value > 0
        if self.contents.narrow and evidence.similarity < NARROW and not names_both:
            return min(evidence.log_odds, evidence.similarity - NARROW)
        return evidence.log_odds

    def scores(self, exchange: Exchange) -> Scores:
        """Return each correction's highest log-odds over the parts of the last turn."""
        if (stored := self.stored.get(fingerprint(exchange.last))) is not None:
            return stored
        known = {part: self.stored.get(fingerprint(part)) for part in self._parts(exchange.last)}
        found = [pair for scores in known.values() if scores for pair in scores.items()]
        around = [exchange.last[-LONGEST_WHOLE:], *map(first_sentence, exchange.earlier[:2])]
        context = [word for text in around for word in words(text, exchange.familiar) if word.is_name]
        for own in self.evidence([part for part, scores in known.items() if scores is None], exchange.familiar):
            for evidence in own:
                number, log_odds = evidence.correction, self._log_odds(evidence)
                if evidence.is_vague and has_foreign_name(self.corrections[number], context, self.encoder.rarity):
                    log_odds = min(log_odds, -SURE)
                found.append((number, log_odds))
        return _highest(found)

    def opened(self, exchange: Exchange) -> list[int]:
        return _above(self.scores(exchange)) or self._followed(exchange)

    def _topic(self, exchange: Exchange) -> list[int]:
        """Return what the latest earlier turn to open any opens, unless another name has come up since."""
        for turn in exchange.earlier:
            (evidence,) = self.evidence([turn], exchange.familiar)
            if found := [own.correction for own in evidence if own.log_odds > 0 and not own.is_vague]:
                return found
            if any(word.is_name and not word.familiar for word in words(first_sentence(turn), exchange.familiar)):
                break
        return []

    def _followed(self, exchange: Exchange) -> list[int]:
        """Return the corrections that the last turn follows up on: it brings no name and no topic of its own."""
        if not exchange.earlier or len(exchange.last) > LONGEST_WHOLE or not (whole := self._parts(exchange.last)[:1]):
            return []
        if not (topic := self._topic(exchange)):
            return []
        (reading,), rarity, scores = self.index.read(self.encoder, whole, exchange.familiar), self.encoder.rarity, {}
        for number in topic:
            correction, similarity = self.corrections[number], max(self.index.similarities(reading, number))
            is_another = has_foreign_name(correction, reading.words, rarity)
            is_another = is_another or is_about_another(correction, correction.question_words, reading.words, rarity)
            has_topic = any(rarity(word.key) >= HALF for word in reading.words if word.key not in correction.known)
            least = HALF if self.contents.narrow else RELATED if has_topic else -math.inf
            if not is_another and similarity >= least:
                scores[number] = similarity
        return _above(scores, -math.inf)

    def relevant(self, exchange: Exchange) -> list[int]:
        """Return the corrections that are related to the last turn or to the exchange before it, best first."""
        if not (own := self._parts(exchange.last)):
            return []
        weights = dict.fromkeys(exchange.earlier[:2], FADING) | dict.fromkeys(own, 1.0)
        found = [
            (e.correction, weight * (e.similarity + NAME_BONUS * (e.features.subject + e.features.value + e.named)))
            for weight, evidence in zip(weights.values(), self.evidence(list(weights), exchange.familiar), strict=True)
            for e in evidence
        ]
        stored = self.stored.get(fingerprint(exchange.last), {})
        return _above(_highest([*found, *stored.items()]), RELATED)
