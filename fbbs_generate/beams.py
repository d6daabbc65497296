"""What every search here shares: beams that offer tokens, and backward scores after a belief."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from .job import Backward, Job, Result
from .settings import Settings
from .stops import StopRule, Tokens
from .tree import Node

Offer = tuple[int, float, Tokens | None]  # a token, its log-probability and, for a stop, the belief as it ends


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
    """A search for one prompt and suffix. Subclasses decide which beams go on."""

    refuses: Callable[[Tokens], bool] | None = None  # says whether a belief may not begin with these tokens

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
        """Return the first `count` possible tokens, at most one a stop, and whether `ranked` reached that far."""
        found: list[Offer] = []
        may_stop = len(belief) >= max(self.settings.min_new_tokens, 1)
        for token, log_prob in ranked:
            if log_prob == -math.inf:
                return found, True
            if self.refuses and self.refuses((*belief, token)):
                continue
            ending = self.stop(belief, token)
            if ending is None or may_stop:
                found.append((token, log_prob, ending))
                if len(found) == count:
                    return found, True
                may_stop = may_stop and ending is None
        return found, False

    def next_tokens(self, node: Node, count: int, wanted: list[Node]) -> list[Offer] | None:
        """Return a node's `count` likeliest admissible tokens. None until they are computed."""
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
