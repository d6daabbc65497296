"""Fills a blank in a text, by Equation 4."""

import re
from dataclasses import dataclass
from typing import Any

from .arguments import special_ids
from .beams import BeamJob
from .job import Result
from .runner import run_jobs
from .settings import Settings, whole_number
from .stops import Pieces, Tokens, continuation
from .tree import Node


@dataclass(frozen=True)
class Filling:
    """`score` is `forward_score`, the filling's log-probability, plus `backward_score`, that of the text after it."""

    text: str
    score: float
    forward_score: float
    backward_score: float


class BlankSearch(BeamJob):
    """Any candidate may end the blank. Half the beams are those that fit best so far, half the likeliest."""

    def start(self, root: Node) -> None:
        super().start(root)
        self.found: list[Result] = []

    def advance(self) -> list[Node]:
        m = self.settings.num_beams
        while self.beams:
            wanted: list[Node] = []
            candidates = self.candidates(self.beams, self.settings.candidates, wanted)
            if wanted:
                return wanted
            # A stop token here is one that no filling may hold.
            fits = [(c, self.backward_at(c.node)) for c in candidates if not c.stopped]
            for candidate, _ in fits:
                candidate.node.width = self.width
            if wanted := [node for _, backward in fits for node in backward.read()]:
                return wanted
            self.found += [Result(c.node.belief, c.total + b.value, c.total, b.value) for c, b in fits]
            self.found = sorted(self.found, key=lambda result: -result.score)[:m]
            bar = self.found[-1].score if len(self.found) == m else -float("inf")
            going = [(c, b) for c, b in fits if c.total > bar and not self.is_full(c.node)]
            best = sorted(going, key=lambda fit: -fit[0].total - fit[1].value)[: m // 2]
            self.move_to(list(dict.fromkeys(c for c, _ in best + going))[:m])
        return self.finish(self.found)


def fill(
    model: Any, tokenizer: Any, text: str, *, top_k: int = 5, max_new_tokens: int = 6, num_candidates: int = 48
) -> list[Filling]:
    """Return the best fillings of a blank, best first.

    Args:
        model: A causal language model.
        tokenizer: Its tokenizer.
        text: A text with one blank, written `___`, and something after it.
        top_k: How many fillings to return at most.
        max_new_tokens: The longest filling.
        num_candidates: The search's width.
    """
    whole_number("top_k", top_k, 1)
    parts = re.split(r"_{3,}", text)
    if len(parts) != 2:
        raise ValueError(f"The text must hold one blank, written `___`, but it holds {len(parts) - 1}.")
    before, after = parts[0].rstrip(" "), parts[1]
    if not after:
        raise ValueError("Nothing follows the blank. End the text with a full stop, or use plain `generate`.")
    prompt = tokenizer.encode(before) or special_ids(model, {"tokenizer": tokenizer}, "bos_token_id")
    pieces, special, spaced = Pieces(tokenizer), set(tokenizer.all_special_ids), before != parts[0] and bool(before)

    def forbidden(filling: Tokens, token: int) -> Tokens | None:
        piece = pieces[token]
        wrong_start = not filling and bool(before) and piece[:1].isspace() != spaced
        return filling if token in special or "\n" in piece or wrong_start else None

    beams = max(2 * top_k, 8)
    settings = Settings(beams, max(num_candidates, beams), max_new_tokens=max_new_tokens)
    (job,) = run_jobs(model, [BlankSearch(prompt, continuation(tokenizer, after), forbidden, settings)])
    fillings: dict[str, Filling] = {}
    for result in job.results:
        if filling := pieces.text(result.tokens).strip():
            fillings.setdefault(filling, Filling(filling, *result[1:]))
    return list(fillings.values())[:top_k]
