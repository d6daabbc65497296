"""Fills a pass that has room with work that the search will probably need. A wrong guess costs only time."""

from typing import TYPE_CHECKING

from .beams import Candidate
from .tree import Node

if TYPE_CHECKING:
    from .search import Search

DRAFT = 3  # tokens drafted after a lookahead's tip
RUN_AHEAD = 6  # steps that a search guesses ahead of itself


def run_ahead(search: "Search", draft: bool) -> list[Node]:
    """Guess which candidates will be kept, and return the nodes that their successors' lookaheads need."""
    wanted: list[Node] = []
    candidates, settings = search.pending, search.settings
    for t in range(search.t, min(search.t + RUN_AHEAD, settings.max_new_tokens) + 1):
        ranked = sorted(((_estimate(search, c, t, wanted), i) for i, c in enumerate(candidates)), reverse=True)
        kept = [candidates[i] for _, i in ranked[: settings.num_beams]]
        beams = [c for c in kept if not c.stopped and not search.is_full(c.node)]
        candidates = search.candidates(beams, settings.candidates, wanted)
    return [node for tip in dict.fromkeys(wanted) for node in (_draft(search, tip) if draft and tip.width else [tip])]


def _draft(search: "Search", tip: Node) -> list[Node]:
    """Continue a lookahead as its siblings or the prompt went on, so that one pass checks several tokens."""
    nodes = [tip]
    while len(nodes) <= DRAFT and len(tip.belief) < search.settings.max_new_tokens:
        token = search.follows.get(tip.belief[-2:])
        if token is None or search.stop(tip.belief, token) is not None:
            break
        tip = tip.child(token)
        if tip.top is None:
            tip.width = max(tip.width, search.width)
            nodes.append(tip)
    return nodes


def _estimate(search: "Search", candidate: Candidate, t: int, wanted: list[Node]) -> float:
    backward, typical = search.look_ahead(candidate, wanted), search.pruning.typical
    if backward is None:
        return (search.forward(candidate) + sum(typical) - 1.0) / 2
    wanted += backward.read()
    return search.equation_6(candidate, t, backward.own.total + sum(typical[len(backward.own.each) :]))
