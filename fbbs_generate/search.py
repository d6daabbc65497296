"""Forward-Backward Beam Search for one prompt and suffix: candidates, lookahead, score, keep."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .job import Backward, Job, Result
from .settings import Settings
from .stops import StopRule, Tokens
from .tree import Node

Offer = tuple[int, float, Tokens | None]  # a token, its log-probability and, for a stop, the belief as it ends

DRAFT = 3  # tokens drafted after a lookahead's tip
RUN_AHEAD = 6  # steps that a search guesses ahead of itself when a pass has room


@dataclass(slots=True, eq=False)
class Candidate:
    """A beam with one more token. One that is kept and goes on is the next step's beam."""

    node: Node  # the new token, or for a stop token the belief's last
    total: float  # summed log-probability, this token included
    own: float  # this token's alone
    stopped: bool
    cursor: Node  # how far the lookahead has come
    backward: Backward | None = None  # set once the lookahead has ended, at `cursor`
    score: float | None = None


class BeamJob(Job):
    """What every search here shares: beams that offer tokens, and backward scores after a belief."""

    def __init__(
        self,
        prompt: Sequence[int],
        suffix: Sequence[int],
        stop: StopRule,
        settings: Settings,
        rival: Sequence[int] = (),
    ) -> None:
        longest = settings.max_new_tokens + max(len(suffix), len(rival))
        super().__init__(prompt, [*suffix, *rival], longest, branches=3 * settings.candidates)
        self.suffix, self.rival, self.stop, self.settings = suffix, rival, stop, settings
        self.width = 2 * settings.candidates + 8  # nearly always enough to get past a beam's stop tokens
        self.beams: list[Candidate] = []
        self.backwards: dict[Node, Backward] = {}
        self.t = 1

    def start(self, root: Node) -> None:
        self.move_to([Candidate(root, 0.0, 0.0, False, root)])

    def move_to(self, beams: list[Candidate]) -> None:
        self.beams, self.live = beams, [beam.node for beam in beams]

    def admissible(self, belief: Tokens, ranked: Iterable[tuple[int, float]], count: int) -> tuple[list[Offer], bool]:
        """The first `count` possible tokens, at most one of them a stop, and whether `ranked` reached that far."""
        found: list[Offer] = []
        may_stop = len(belief) >= max(self.settings.min_new_tokens, 1)
        for token, log_prob in ranked:
            if log_prob == -math.inf:
                return found, True
            ending = self.stop(belief, token)
            if ending is None or may_stop:
                found.append((token, log_prob, ending))
                if len(found) == count:
                    return found, True
                may_stop = may_stop and ending is None
        return found, False

    def next_tokens(self, node: Node, count: int, wanted: list[Node]) -> list[Offer] | None:
        """A node's `count` likeliest admissible tokens. None until they are computed."""
        if node.top is not None:
            found, enough = self.admissible(node.belief, zip(*node.top, strict=True), count)
            if enough or len(node.top[0]) < node.width:  # or that was the whole vocabulary
                return found
            node.top, node.width = None, 8 * node.width
        node.width = max(node.width, self.width)
        wanted.append(node)
        return None

    def extend(self, beam: Candidate, token: int, log_prob: float, ending: Tokens | None) -> Candidate:
        node = beam.node.child(token) if ending is None else self.end_of(beam.node, ending)
        return Candidate(node, beam.total + log_prob, log_prob, ending is not None, node)

    def end_of(self, node: Node, ending: Tokens) -> Node:
        return node if ending is node.belief else node.tree.root.along(ending[: self.settings.max_new_tokens])

    def candidates(self, beams: list[Candidate], count: int, wanted: list[Node]) -> list[Candidate]:
        """Step 1: over all beams together, the `count` likeliest next tokens. Complete if nothing is `wanted`."""
        offers = [
            (beam.total + offer[1], beam, offer)
            for beam in beams
            for offer in self.next_tokens(beam.node, count, wanted) or ()
        ]
        offers.sort(key=lambda offer: -offer[0])
        return [self.extend(beam, *offer) for _, beam, offer in offers[:count]]

    def backward_at(self, end: Node) -> Backward:
        if end not in self.backwards:
            self.backwards[end] = Backward(end, self.suffix, self.rival, self.settings.contrast_weight)
        return self.backwards[end]

    def is_full(self, node: Node) -> bool:
        return len(node.belief) >= self.settings.max_new_tokens or node.halts

    def finish(self, results: list[Result]) -> list[Node]:
        """Keep the best result for each distinct belief, and let go of the tree."""
        best: dict[Tokens, Result] = {}
        for result in sorted(results, key=lambda result: -result.score):
            best.setdefault(result.tokens, result)
        self.results = list(best.values())[: self.settings.num_beams]
        self.move_to([])
        self.backwards = {}
        return []


class Search(BeamJob):
    """The exact search. It skips only work that cannot change its result."""

    def start(self, root: Node) -> None:
        super().start(root)
        self.finished: list[Result] = []
        self.pending: list[Candidate] = []
        p = self.prompt  # `follows` maps two tokens to the one that last came after them
        self.follows: dict[Tokens, int] = {p[i - 2 : i]: p[i] for i in range(2, len(p))}
        self.typical = [0.0] * len(self.suffix)  # a recent suffix's log-probabilities, token by token

    def advance(self) -> list[Node]:
        m = self.settings.num_beams
        while self.beams and len(self.finished) < m:
            wanted: list[Node] = []
            if not self.pending:
                candidates = self.candidates(self.beams, self.settings.candidates, wanted)
                if wanted:
                    return wanted
                self.pending = candidates
            kept = self.best(self.pending, m, wanted)
            if wanted:
                return wanted
            self.keep(kept)
        self.follows = {}
        return self.finish(self.finished)

    def look_ahead(self, candidate: Candidate, wanted: list[Node]) -> Backward | None:
        """Step 2: continue greedily to the belief's end. None until it is reached."""
        while candidate.backward is None:
            node = candidate.cursor
            if not candidate.stopped and len(node.belief) < self.settings.max_new_tokens:
                greedy = self.next_tokens(node, 1, wanted)
                if greedy is None:
                    return None
                if greedy and not node.halts:
                    token, _, ending = greedy[0]
                    self.follows[node.belief[-2:]] = token
                    candidate.cursor = node.child(token) if ending is None else self.end_of(node, ending)
                    if ending is None:
                        continue
            candidate.backward = self.backward_at(candidate.cursor)
        return candidate.backward

    def mix(self, candidate: Candidate, t: int, backward: float) -> float:
        """Step 3: Equation 6."""
        w = self.settings.weight(t, len(candidate.cursor.belief))
        return w * self.forward(candidate) + (1 - w) * backward

    def forward(self, candidate: Candidate) -> float:
        return candidate.total if self.settings.forward_score == "sequence" else candidate.own

    def best(self, candidates: list[Candidate], m: int, wanted: list[Node]) -> list[Candidate]:
        """The `m` best candidates, if nothing is `wanted`. Those that cannot be among them are left unscored."""
        unscored = []
        for candidate in candidates:
            if candidate.score is None and (backward := self.look_ahead(candidate, wanted)):
                if missing := backward.read():
                    unscored.append((candidate, backward, missing))
                else:
                    candidate.score = self.mix(candidate, self.t, backward.value)
        scored = sorted((c for c in candidates if c.score is not None), key=lambda c: -(c.score or 0.0))[:m]
        if scored and scored[0].backward:
            self.typical = scored[0].backward.own.each
        bar = scored[-1].score if len(scored) == m else None
        for candidate, backward, missing in unscored:
            wanted += missing if bar is None else missing[: self.worth_reading(candidate, backward, bar)]
        return scored

    def worth_reading(self, candidate: Candidate, backward: Backward, bar: float) -> int | None:
        """How many more suffix tokens to score: up to where the candidate should fall below `bar`, or all.

        Log-probabilities only lower a sum, so one that is below the bar partway through its suffix stays there.
        """
        total, done = backward.own.total, len(backward.own.each)
        for count, expected in enumerate([0.0, *self.typical[done:]]):
            total += expected
            if self.mix(candidate, self.t, total) < bar:
                return count
        return None

    def keep(self, kept: list[Candidate]) -> None:
        """Step 4."""
        beams = []
        for candidate in kept:
            assert candidate.score is not None and candidate.backward is not None
            if candidate.stopped or self.is_full(candidate.node):
                forward, backward = self.forward(candidate), candidate.backward.value
                self.finished.append(Result(candidate.node.belief, candidate.score, forward, backward))
            else:
                beams.append(candidate)
        self.move_to(beams)
        self.pending = []
        self.t += 1

    def guess(self, draft: bool) -> list[Node]:
        """Run ahead: guess which candidates will be kept, and start on the lookaheads of their successors."""
        wanted: list[Node] = []
        candidates = self.pending
        for t in range(self.t, min(self.t + RUN_AHEAD, self.settings.max_new_tokens) + 1):
            ranked = sorted(((self.estimate(c, t, wanted), i) for i, c in enumerate(candidates)), reverse=True)
            kept = [candidates[i] for _, i in ranked[: self.settings.num_beams]]
            beams = [c for c in kept if not c.stopped and not self.is_full(c.node)]
            candidates = self.candidates(beams, self.settings.candidates, wanted)
        return [node for tip in dict.fromkeys(wanted) for node in (self.draft(tip) if draft and tip.width else [tip])]

    def draft(self, tip: Node) -> list[Node]:
        """A lookahead's tip, and how it goes on if it does as its siblings or the prompt did. One pass checks all."""
        nodes = [tip]
        while len(nodes) <= DRAFT and len(tip.belief) < self.settings.max_new_tokens:
            token = self.follows.get(tip.belief[-2:])
            if token is None or self.stop(tip.belief, token) is not None:
                break
            tip = tip.child(token)
            if tip.top is None:
                tip.width = max(tip.width, self.width)
                nodes.append(tip)
        return nodes

    def estimate(self, candidate: Candidate, t: int, wanted: list[Node]) -> float:
        backward = self.look_ahead(candidate, wanted)
        if backward is None:
            return (self.forward(candidate) + sum(self.typical) - 1.0) / 2
        wanted += backward.read()
        return self.mix(candidate, t, backward.own.total + sum(self.typical[len(backward.own.each) :]))
