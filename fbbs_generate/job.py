"""Work on a token tree, written as a function that can be asked again and again what it still needs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from .tree import Node


class Result(NamedTuple):
    tokens: tuple[int, ...]
    score: float
    forward: float
    backward: float


class Job(ABC):
    """Jobs know tokens and scores, not caches. Those with one prompt share a tree."""

    def __init__(self, prompt: Sequence[int], watch: Sequence[int], longest: int, branches: int) -> None:
        self.prompt = tuple(prompt)
        self.watch = watch  # the tokens that this job scores under the raw model
        self.length = len(prompt) + longest  # its longest sequence
        self.most_nodes = len(prompt) + branches * longest  # roughly; the cache is made no larger than this
        self.results: list[Result] = []
        self.live: list[Node] = []  # it still needs what lies above and below these

    def start(self, root: Node) -> None:
        self.live = [root]

    @abstractmethod
    def advance(self) -> list[Node]:
        """Go as far as the tree allows, and return the nodes to compute next: none once `results` is final."""

    def guess(self, draft: bool) -> list[Node]:
        """Return nodes that will probably be needed later, likeliest first, to fill a pass that has room.

        Without `draft`, only tokens that the model has offered.
        """
        return []


class Reading:
    """The log-probabilities of fixed tokens after a node, read as they arrive."""

    __slots__ = ("each", "start", "tokens", "total")

    def __init__(self, start: Node, tokens: Sequence[int]) -> None:
        self.start, self.tokens = start, tokens
        self.each: list[float] = []
        self.total = 0.0

    def read(self) -> list[Node]:
        """Take in what has been computed, and return the nodes that are still missing, in order."""
        done = len(self.each)
        if done == len(self.tokens):
            return []
        missing: list[Node] = []
        node, column = self.start, self.start.tree.column
        for i, token in enumerate(self.tokens):
            if i:
                node = node.child(self.tokens[i - 1])
            if i < done:
                continue
            if node.watched is None:
                missing.append(node)
            elif not missing:
                self.each.append(node.watched[column[token]])
                self.total += self.each[-1]
        return missing


class Backward:
    """The backward score after one belief. With a rival suffix, it also rewards telling the two apart."""

    def __init__(self, end: Node, suffix: Sequence[int], rival: Sequence[int], contrast_weight: float) -> None:
        self.own, self.rival = Reading(end, suffix), Reading(end, rival)
        self.contrast_weight = contrast_weight if rival else 0.0

    def read(self) -> list[Node]:
        """Return the missing nodes of the suffix, and after those the rival's."""
        return self.own.read() + self.rival.read()

    @property
    def value(self) -> float:
        gap = self.rival.total - self.own.total
        contrast = -max(gap, 0.0) - math.log1p(math.exp(-abs(gap))) if self.contrast_weight else 0.0
        return self.own.total + self.contrast_weight * contrast


class Score(Job):
    """For each (lead, target), the log-probability of `target` after the prompt and `lead`, as a result's score."""

    def __init__(self, prompt: Sequence[int], items: Sequence[tuple[Sequence[int], Sequence[int]]]) -> None:
        longest = max(len(lead) + len(target) for lead, target in items)
        super().__init__(prompt, [token for _, target in items for token in target], longest, len(items))
        self.items = items
        self.readings: list[Reading] = []

    def start(self, root: Node) -> None:
        super().start(root)
        self.readings = [Reading(root.along(lead), target) for lead, target in self.items]

    def advance(self) -> list[Node]:
        wanted = [node for reading in self.readings for node in reading.read()]
        if not wanted:
            self.results = [Result(tuple(r.tokens), r.total, 0.0, r.total) for r in self.readings]
            self.readings = []
        return wanted
