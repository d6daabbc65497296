"""Forward-Backward Beam Search for one prompt and suffix: candidates, lookahead, score, keep."""

from .beams import BeamJob, Candidate
from .job import Backward, Result
from .pruning import Pruning
from .speculation import run_ahead
from .stops import Tokens
from .tree import Node


class Search(BeamJob):
    """The exact search. It skips only work that cannot change its result."""

    def start(self, root: Node) -> None:
        super().start(root)
        self.finished: list[Result] = []
        self.pending: list[Candidate] = []
        p = self.prompt  # `follows` maps two tokens to the one that last came after them
        self.follows: dict[Tokens, int] = {p[i - 2 : i]: p[i] for i in range(2, len(p))}
        self.pruning = Pruning(len(self.suffix), self.settings.num_beams)

    def advance(self) -> list[Node]:
        """Take steps until one needs nodes that the model has not computed. The next call repeats that step."""
        while self.beams and len(self.finished) < self.settings.num_beams:
            wanted: list[Node] = []
            candidates = self.pending or self.candidates(self.beams, self.settings.candidates, wanted)  # 1. Candidates
            if wanted:
                return wanted
            self.pending = candidates
            for candidate in candidates:
                self.look_ahead(candidate, wanted)  # 2. Lookahead
            best = self.score(candidates, wanted)  # 3. Score
            if wanted:
                return wanted
            self.keep(best)  # 4. Keep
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

    def score(self, candidates: list[Candidate], wanted: list[Node]) -> list[Candidate]:
        """Step 3: score those whose suffix has been read, and return the best. Final if nothing is `wanted`."""
        missing = {}
        for candidate in candidates:
            if candidate.score is None and candidate.backward:
                if nodes := candidate.backward.read():
                    missing[candidate] = nodes
                else:
                    candidate.score = self.equation_6(candidate, self.t, candidate.backward.value)
        best = sorted((c for c in candidates if c.score is not None), key=lambda c: -(c.score or 0.0))
        best = best[: self.pruning.keep]
        wanted += self.pruning.worth_computing(best, missing, lambda c, total: self.equation_6(c, self.t, total))
        return best

    def equation_6(self, candidate: Candidate, t: int, backward: float) -> float:
        w = self.settings.weight(t, len(candidate.cursor.belief))
        return w * self.forward(candidate) + (1 - w) * backward

    def forward(self, candidate: Candidate) -> float:
        return candidate.total if self.settings.forward_score == "sequence" else candidate.own

    def keep(self, kept: list[Candidate]) -> None:
        """Step 4: the best candidates become the next beams, or results if they have ended."""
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
        return run_ahead(self, draft)
