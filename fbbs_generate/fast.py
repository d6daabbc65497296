"""`fast=True`: plain beam search proposes whole beliefs, and the backward score chooses among them."""

from .beams import BeamJob, Candidate
from .job import Result
from .tree import Node

POOL = 3  # beliefs that get a backward score, per candidate
FORWARD_SHARE = 0.12  # below Equation 4's half, which favours short beliefs that explain nothing


class FastSearch(BeamJob):
    """The beams never depend on the suffix, so all searches of one prompt share them."""

    def start(self, root: Node) -> None:
        super().start(root)
        self.root = root
        self.endings: list[Candidate] = []
        self.pool: list[Candidate] | None = None
        self.share = {"both": FORWARD_SHARE, "forward": 1.0, "backward": 0.0}[self.settings.direction]

    def advance(self) -> list[Node]:
        wanted: list[Node] = []
        while self.beams:
            self.step(wanted)
            if wanted:
                return wanted
        if self.pool is None:
            self.pool = sorted(self.endings, key=self.promise, reverse=True)[: POOL * self.settings.candidates]
            self.live = [ending.node for ending in self.pool]
        backwards = [self.backward_at(ending.node) for ending in self.pool]
        if wanted := [node for backward in backwards for node in backward.read()]:
            return wanted
        results = [
            Result(c.node.belief, self.share * c.total + (1 - self.share) * b.value, c.total, b.value)
            for c, b in zip(self.pool, backwards, strict=True)
        ]
        self.pool, self.endings = [], []
        return self.finish(results)

    def step(self, wanted: list[Node]) -> None:
        n = self.settings.candidates
        offers = [(beam, self.next_tokens(beam.node, n + 1, wanted)) for beam in self.beams]
        if wanted:
            return
        going = []
        for beam, tokens in offers:
            if self.is_full(beam.node) and beam.node.belief:
                self.endings.append(beam)
                continue
            for token, log_prob, ending in tokens or ():
                if ending is None:
                    going.append((beam.total + log_prob, beam, token, log_prob))
                else:
                    self.endings.append(self.extend(beam, token, log_prob, ending))
        going.sort(key=lambda offer: -offer[0])
        self.move_to([self.extend(beam, token, log_prob, None) for _, beam, token, log_prob in going[:n]])
        self.live = [self.root]  # every ending stays in reach until the pool is chosen

    def promise(self, ending: Candidate) -> float:
        """Estimate the score from the suffix's first token, which was read with the belief's last."""
        node = ending.node
        first = node.watched[node.tree.column[self.suffix[0]]] if node.watched else ending.own
        return self.share * ending.total + (1 - self.share) * first
