"""Searching and scoring for programs that hold many unpadded prompts, without going through `generate`."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from .arguments import stop_rule
from .job import Job, Score
from .runner import new_search, run_jobs
from .settings import Settings
from .stops import Pieces, Tokens, continuation


class Belief(NamedTuple):
    """One result of a search. It is `cut_off` if it reached `max_new_tokens`."""

    text: str
    score: float
    cut_off: bool


def _on_tokens(refuses: Callable[[str], bool], pieces: Pieces) -> Callable[[Tokens], bool]:
    return cache(lambda tokens: refuses(pieces.text(tokens)))


class FBBSSearcher:
    """Runs many searches in one batch.

    Args:
        tokenizer: The model's tokenizer. Beliefs end by the sentence rule.
        max_cache_bytes: The budget for keys and values. By default it comes from the device.
        **options: `num_beams`, `num_candidates`, `alpha`, `max_new_tokens`, `min_new_tokens`, `forward_score`,
            `direction`, `contrast_weight` and `fast`, as in `generate`.
    """

    def __init__(self, tokenizer: Any, max_cache_bytes: int | None = None, **options: Any) -> None:
        self.tokenizer, self.max_cache_bytes, self.settings = tokenizer, max_cache_bytes, Settings(**options)

    def __call__(
        self, model: Any, queries: Sequence[tuple[Sequence[int], str, str | None]],
        refuses: Sequence[Callable[[str], bool]] | None = None,
    ) -> list[list[Belief]]:  # fmt: skip
        """Return each query's beliefs, best first.

        Args:
            model: A causal language model.
            queries: For each search, the prompt's token ids, the suffix, and the rival suffix or None.
            refuses: For each search, a function that says whether a belief may not begin with a text. Unlike
                `bad_words_ids`, it can keep a word out however that is split into tokens.
        """
        tokenizer, settings = self.tokenizer, self.settings
        stop, pieces = stop_rule(model, {"tokenizer": tokenizer}), Pieces(tokenizer)
        jobs = [
            new_search(ids, continuation(tokenizer, suffix), stop, settings, continuation(tokenizer, rival or ""))
            for ids, suffix, rival in queries
        ]
        for job, refused in zip(jobs, refuses, strict=True) if refuses else ():
            job.refuses = _on_tokens(refused, pieces)
        for _ in run_jobs(model, jobs, max_cache_bytes=self.max_cache_bytes):
            pass
        return [
            [Belief(pieces.text(r.tokens), r.score, len(r.tokens) >= settings.max_new_tokens) for r in job.results]
            for job in jobs
        ]


def score_completions(
    model: Any, groups: Sequence[Sequence[tuple[Sequence[int], int]]], max_cache_bytes: int | None = None
) -> Iterator[tuple[int, list[float]]]:
    """Yield each group's index and its completions' summed log-probabilities, as they become ready.

    Args:
        model: A causal language model.
        groups: Each holds pairs of token ids and the position at which the completion starts. The sequences of a
            group must share their first token, and the tokens that they share are computed once.
        max_cache_bytes: The budget for keys and values. By default it comes from the device.
    """
    jobs: dict[Job, int] = {}
    for i, group in enumerate(groups):
        columns = list(zip(*(ids[:start] for ids, start in group), strict=False))
        shared = next((n for n, column in enumerate(columns) if len(set(column)) > 1), len(columns))
        jobs[Score(group[0][0][:shared], [(ids[shared:start], ids[start:]) for ids, start in group])] = i
    for job in run_jobs(model, list(jobs), max_cache_bytes=max_cache_bytes):
        yield jobs[job], [result.score for result in job.results]
