"""A grade, and a doubt about one that the entailment model settles."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import regex

from ..data.records import digest

LIKELY, CERTAIN = 0.5, 0.8  # probabilities, chosen on the development replies of benchmarks/grading
BATCH = 256  # pairs that are read between two writes to the cache

Pair = tuple[str, str]  # a premise and a hypothesis
Readings = Mapping[Pair, Sequence[float]]  # each pair's probabilities of entailment and of contradiction


@dataclass(frozen=True)
class Grade:
    correct: bool
    unsure: bool = False  # neither a rule nor the model settles it, and `correct` is the best guess

    def __bool__(self) -> bool:
        return self.correct


@dataclass(frozen=True)
class Doubt:
    """Passages of a reply, of which the first to entail or contradict a claim decides the grade."""

    claim: str
    passages: Sequence[str]
    otherwise: Grade  # if no passage decides
    least: float = LIKELY  # the probability at which the claim counts as entailed
    wanted: bool = True  # False if a right reply denies the claim
    rivals: Sequence[str] = ()  # the claims of the question's other options, which the claim must beat

    @property
    def pairs(self) -> list[Pair]:
        return [(passage, claim) for passage in self.passages for claim in (self.claim, *self.rivals)]

    def settled(self, readings: Readings) -> Grade:
        for passage in self.passages:
            entailed, contradicted = readings[passage, self.claim]
            if self.rivals:
                rival = max((readings[passage, claim] for claim in self.rivals), key=lambda one: one[0] - one[1])
                lead = (entailed - contradicted) - (rival[0] - rival[1])
                if abs(lead) >= LIKELY or min(entailed, rival[0]) >= 0.9:
                    return Grade(lead > 0, unsure=abs(lead) < LIKELY)
            elif entailed >= self.least or contradicted >= CERTAIN:
                return Grade((entailed >= self.least) == self.wanted)
        return self.otherwise


def read(questions: Mapping[Pair, str], cache: Path | None) -> Readings:
    """Have each pair read by the model for its question's language, which is loaded only for pairs not in the cache."""
    if not questions:
        return {}
    from ..models.cache import Journal, sharded  # these load torch
    from ..models.entailment import ENGLISH_JUDGE, MULTILINGUAL_JUDGE, is_english, judge_named

    def work(todo: dict[str, tuple[str, Pair]]) -> Iterator[tuple[str, list[float]]]:
        for name in (ENGLISH_JUDGE, MULTILINGUAL_JUDGE):
            own = {key: pair for key, (judge, pair) in todo.items() if judge == name}
            keys = sorted(own, key=lambda key: len(own[key][0]))
            for batch in (keys[start : start + BATCH] for start in range(0, len(keys), BATCH)):
                found = judge_named(name).logits([own[key] for key in batch]).softmax(-1)  # [pairs, 3]
                yield from zip(batch, found[:, [0, 2]].tolist(), strict=True)

    nameless = {pair: regex.sub(r"\b\p{Lu}\w*", "", question) for pair, question in questions.items()}
    items = [(ENGLISH_JUDGE if is_english([text]) else MULTILINGUAL_JUDGE, pair) for pair, text in nameless.items()]
    journal = Journal(cache, "entailment") if cache else None
    found = sharded({digest(item): item for item in items}, work, "Grading" if len(items) > BATCH else None, journal)
    return {item[1]: found[digest(item)] for item in items}
