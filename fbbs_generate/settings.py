"""The search's settings, checked once."""

import math
from dataclasses import dataclass
from typing import Any


def whole_number(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise ValueError(f"`{name}` must be a whole number of at least {least}, but is {value!r}.")


@dataclass(frozen=True)
class Settings:
    num_beams: int = 4
    num_candidates: int | None = None
    alpha: float = 0.3
    max_new_tokens: int = 32
    min_new_tokens: int = 1
    forward_score: str = "sequence"
    direction: str = "both"
    contrast_weight: float = 4.0
    fast: bool = False

    def __post_init__(self) -> None:
        whole_number("num_beams", self.num_beams, 1)
        whole_number("num_candidates", self.candidates, self.num_beams)
        whole_number("max_new_tokens", self.max_new_tokens, 1)
        whole_number("min_new_tokens", self.min_new_tokens, 0)
        for name, allowed in (
            ("forward_score", ("sequence", "token")),
            ("direction", ("both", "forward", "backward")),
            ("fast", (False, True)),
        ):
            if getattr(self, name) not in allowed:
                raise ValueError(f"`{name}` must be one of {allowed}, but is {getattr(self, name)!r}.")
        for name, least in (("alpha", -math.inf), ("contrast_weight", 0)):
            value = getattr(self, name)
            if not isinstance(value, int | float) or not math.isfinite(value) or value < least:
                raise ValueError(f"`{name}` must be a finite number of at least {least}, but is {value!r}.")
        if self.fast and self.forward_score == "token":
            raise ValueError('`fast=True` ranks whole beliefs, so it cannot use `forward_score="token"`. Drop one.')

    @property
    def candidates(self) -> int:
        return 2 * self.num_beams if self.num_candidates is None else self.num_candidates

    def weight(self, t: int, length: int) -> float:
        """Return Equation 7's forward share at step `t`, when the lookahead's belief has `length` tokens."""
        if self.direction != "both":
            return float(self.direction == "forward")
        progress = 2 * t / min(length + 1, self.max_new_tokens) - 1
        return 0.5 - 0.5 * math.tanh(self.alpha * progress / 2)  # the sigmoid, in a form that cannot overflow
