"""Skips the suffix tokens of candidates that can no longer be among the best. It never changes a search's result."""

from collections.abc import Callable

from .beams import Candidate
from .tree import Node


class Pruning:
    """Log-probabilities only lower a sum, so a candidate that is below the bar partway through its suffix stays so."""

    def __init__(self, suffix_length: int, keep: int) -> None:
        self.keep = keep
        self.typical = [0.0] * suffix_length  # a recent suffix's log-probabilities, token by token

    def worth_computing(
        self, best: list[Candidate], missing: dict[Candidate, list[Node]], score: Callable[[Candidate, float], float]
    ) -> list[Node]:
        """Return those of the unscored candidates' `missing` nodes that could still change which are `best`."""
        if best and best[0].backward:
            self.typical = best[0].backward.own.each
        bar = best[-1].score if len(best) == self.keep else None
        return [
            node
            for candidate, nodes in missing.items()
            for node in (nodes if bar is None else nodes[: self._tokens_to_bar(candidate, bar, score)])
        ]

    def _tokens_to_bar(
        self, candidate: Candidate, bar: float, score: Callable[[Candidate, float], float]
    ) -> int | None:
        """Estimate after how many more suffix tokens the candidate falls below the bar. None means never."""
        assert candidate.backward is not None
        total, done = candidate.backward.own.total, len(candidate.backward.own.each)
        for count, expected in enumerate([0.0, *self.typical[done:]]):
            total += expected
            if score(candidate, total) < bar:
                return count
        return None
