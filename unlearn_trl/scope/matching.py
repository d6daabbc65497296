"""Decides on the evidence which corrections a conversation opens, and which are offered as notes."""

import math
import re
import threading
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from ..data.text import first_sentence
from .encoders import Encoder, load_encoder
from .evidence import COMMON, HALF, RELATED, SURE, WEIGHTS, Evidence
from .index import Index
from .messages import LONGEST_WHOLE, Exchange, fingerprint, parts
from .names import has_foreign_name, is_about_another, names_subject
from .storage import Contents
from .words import Word, keys, words

NARROW = 0.8  # the similarity to a wording that a narrow scope asks for
REMARK = 0.35  # the likeness from which a turn is a remark on the reply before it
ON_TOPIC = 0.4  # the vote that a text needs if it names only the subject, since an adapter changes whatever it opens
NAME_BONUS = 0.2  # what a note gains in similarity where the message names its subject, a value or an identifier
RUNNER_UP = 0.6  # the share of the best score that a further note needs, since a small model answers from any note
FADING = 0.7  # what a note's score is multiplied by for each exchange that it lies back
REMEMBERED = 2048  # texts whose evidence is kept
_CLAUSE_BREAK = re.compile(r"[,;&，、]|\band\b")
Scores = dict[int, float]  # by the number of the correction


def _highest(pairs: Iterable[tuple[int, float]]) -> Scores:
    return dict(sorted(pairs, key=lambda pair: pair[1]))


def _above(scores: Scores, least: float = 0.0) -> list[int]:
    """Return the corrections that score more than `least`, best first."""
    return sorted((number for number, score in scores.items() if score > least), key=lambda number: -scores[number])


def _relatedness(evidence: Evidence) -> float:
    return evidence.similarity + NAME_BONUS * (evidence.features.subject + evidence.features.value + evidence.named)


def _last_two_turns(exchange: Exchange) -> str:
    """Return the user's last two turns as one text, if there are two and the last is short enough to read whole."""
    is_readable = len(exchange.earlier) > 1 and len(exchange.last) <= LONGEST_WHOLE
    return f"{exchange.earlier[1]} {exchange.last}" if is_readable else ""


class Matcher:
    def __init__(self, contents: Contents) -> None:
        self.contents, self.corrections = contents, list(contents.corrections.values())
        self.index = Index(self.corrections, contents.embeddings)
        self._recent, self._lock = OrderedDict[tuple[str, frozenset[str]], list[Evidence]](), threading.Lock()
        self._parts = lru_cache(maxsize=8)(self._choose_parts)  # one request asks for them several times
        self.stored: dict[str, Scores] = {digest: {} for digest in contents.outside}
        for number, correction in enumerate(self.corrections):
            for text in correction.wordings:
                self.stored.setdefault(fingerprint(text), {})[number] = math.inf

    @property
    def encoder(self) -> Encoder:
        return load_encoder(self.contents.encoder)

    def evidence(self, texts: Sequence[str], familiar: frozenset[str] = frozenset()) -> list[list[Evidence]]:
        """Return the evidence for each text. The latest is kept, since each request repeats the turns before it."""
        if not self.corrections:
            return [[] for _ in texts]
        with self._lock:
            found = {text: self._recent[text, familiar] for text in texts if (text, familiar) in self._recent}
        new = [text for text in dict.fromkeys(texts) if text not in found]
        for text, reading in zip(new, self.index.read(self.encoder, new, familiar) if new else (), strict=True):
            found[text] = self.index.evidence(self.encoder, reading)
        with self._lock:
            self._recent.update(((text, familiar), found[text]) for text in new)
            while len(self._recent) > REMEMBERED:
                self._recent.popitem(last=False)
        return [found[text] for text in texts]

    def _choose_parts(self, message: str) -> list[str]:
        if not self.corrections or self.stored.get(fingerprint(message)) == {}:
            return []
        return parts(message, lambda found: self.index.telling_words(self.encoder, found))

    def _words(self, text: str, exchange: Exchange) -> list[Word]:
        return words(text, exchange.familiar, self.index.language)

    def log_odds(self, evidence: Evidence) -> float:
        """Return the log-odds that open a correction above 0.

        A narrow scope asks for a near wording, or for both the subject and a value, as in a yes-or-no question.
        """
        names_both = evidence.features.subject >= HALF and evidence.features.value > 0
        if self.contents.narrow and evidence.similarity < NARROW and not names_both:
            return min(evidence.log_odds, evidence.similarity - NARROW)
        return min(evidence.log_odds, WEIGHTS.vote * (evidence.on_topic - ON_TOPIC))

    def scores(self, exchange: Exchange) -> Scores:
        """Return each correction's highest log-odds over the parts of the last turn."""
        if (stored := self.stored.get(fingerprint(exchange.last))) is not None:
            return stored
        known = {part: self.stored.get(fingerprint(part)) for part in self._parts(exchange.last)}
        found = [pair for scores in known.values() if scores for pair in scores.items()]
        around = [exchange.last[-LONGEST_WHOLE:], *map(first_sentence, exchange.earlier[:2])]
        context = [word for text in around for word in self._words(text, exchange) if word.is_name]
        for own in self.evidence([part for part, scores in known.items() if scores is None], exchange.familiar):
            for evidence in own:
                number, log_odds = evidence.correction, self.log_odds(evidence)
                if evidence.is_vague and has_foreign_name(self.corrections[number], context, self.encoder.rarity):
                    log_odds = min(log_odds, -SURE)
                found.append((number, log_odds))
        return _highest(found)

    def opened(self, exchange: Exchange) -> list[int]:
        """Return the corrections that the last turn opens. Where it names no subject, the earlier turns' lead."""
        may_follow_up = exchange.earlier and fingerprint(exchange.last) not in self.stored
        both = _last_two_turns(exchange) if may_follow_up else ""
        if may_follow_up:  # one pass of the encoder takes less time than several
            texts = filter(None, (*self._parts(exchange.last), *exchange.earlier[:2], both))
            self.evidence(list(texts), exchange.familiar)
        found = _above(self.scores(exchange))
        if found and not (may_follow_up and self._is_vague(exchange, found[0])):
            return found
        completed = self._completed(exchange, both) if both else []
        return list(dict.fromkeys([*completed, *self._followed(exchange), *found]))

    def _completed(self, exchange: Exchange, both: str) -> list[int]:
        """Return what the user's last two turns open together and the first does not, as with "And its price?".

        A reply between them that has another name, and not the subject, has changed what "its" means.
        """
        alone, together = self.evidence([exchange.earlier[1], both], exchange.familiar)
        already = {own.correction for own in alone if self.log_odds(own) > 0}
        opened = _above({own.correction: self.log_odds(own) for own in together if own.correction not in already})
        reply = self._words(first_sentence(exchange.earlier[0]), exchange)
        return [
            number
            for number in opened
            if names_subject(self.corrections[number], reply, self.encoder.rarity)
            or not self._names_another(number, reply)
        ]

    def _is_vague(self, exchange: Exchange, number: int) -> bool:
        whole = self.evidence(self._parts(exchange.last)[:1], exchange.familiar)
        return any(evidence.is_vague for own in whole for evidence in own if evidence.correction == number)

    def _topic(self, exchange: Exchange) -> list[int]:
        """Return what the latest earlier turn to open any opens, unless another name has come up since."""
        for turn in exchange.earlier:
            (evidence,) = self.evidence([turn], exchange.familiar)
            if found := [own.correction for own in evidence if own.log_odds > 0 and not own.is_vague]:
                return found
            if any(word.is_name and not word.familiar for word in self._words(first_sentence(turn), exchange)):
                break
        return []

    def _followed(self, exchange: Exchange) -> list[int]:
        """Return the corrections that the last turn follows up on, best first."""
        whole = self._parts(exchange.last)[:1] if exchange.earlier and len(exchange.last) <= LONGEST_WHOLE else []
        if not whole or not (topic := self._topic(exchange)):
            return []
        (evidence,) = self.evidence(whole, exchange.familiar)
        similarities = {own.correction: own.similarity for own in evidence}
        off_topic = {own.correction for own in evidence if own.on_topic < ON_TOPIC}
        topic = [number for number in topic if number not in off_topic]
        text = self._words(self.index.speller.mended(whole[0], self.encoder.has_word), exchange)
        scores = {number: similarities.get(number, 0.0) for number in topic if not self._names_another(number, text)}
        if self.contents.narrow:
            return _above(scores, HALF)
        best_first = _above(scores, -math.inf)
        kept = [number for number in best_first if scores[number] >= RELATED or not self._has_own_topic(number, text)]
        is_remark = best_first and not kept and self.encoder.likeness_to_remarks(whole[0]) >= REMARK
        return best_first if is_remark else kept

    def _names_another(self, number: int, text: list[Word]) -> bool:
        correction, rarity = self.corrections[number], self.encoder.rarity
        in_its_place = is_about_another(correction, correction.question_words, text, rarity)
        return in_its_place or has_foreign_name(correction, text, rarity)

    def _has_own_topic(self, number: int, text: list[Word]) -> bool:
        """Say whether a text has more than the commonest words and the correction's. "Who made it?" has not."""
        new = (word for word in text if word.key not in self.corrections[number].known and not word.familiar)
        return any(word.is_name or self.encoder.rarity(word.key) >= COMMON for word in new)

    def relevant(self, exchange: Exchange) -> list[int]:
        """Return the corrections that are related to the last turn or to those before it, best first.

        The best for the whole turn leads, and then the best for each sentence that opens one. So neither an earlier
        turn nor one question of several can take every place.
        """
        if not (own := self._parts(exchange.last)):
            return []
        texts = [*own, *exchange.earlier]
        weights = [1.0] * len(own) + [FADING ** (1 + place // 2) for place in range(len(exchange.earlier))]
        leading, found = list(self.stored.get(fingerprint(exchange.last), ())), list[tuple[int, float]]()
        for place, evidence in enumerate(self.evidence(texts, exchange.familiar)):
            related = [e for e in evidence if weights[place] * _relatedness(e) > RELATED]
            scores = {e.correction: weights[place] * (_relatedness(e) + e.features.vote) for e in related}
            if place == 0 or (place < len(own) and any(e.log_odds > 0 for e in related)):
                leading += _above(scores, -math.inf)[:1]
            found += scores.items()
        return list(dict.fromkeys([*leading, *self._worth_a_note(_highest(found), own[0], exchange)]))

    def _worth_a_note(self, scores: Scores, text: str, exchange: Exchange) -> list[int]:
        """Leave out those far behind the best, unless a second clause may ask what the best one does not cover."""
        if not (ranked := _above(scores, -math.inf)):
            return []
        left = set(keys(text)).difference(self.corrections[ranked[0]].known, exchange.familiar)
        if _CLAUSE_BREAK.search(text) and any(map(self.encoder.rarity, left)):
            return ranked
        return ranked[:1] + [number for number in ranked[1:] if scores[number] >= RUNNER_UP * scores[ranked[0]]]
