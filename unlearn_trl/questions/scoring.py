"""Log-probabilities of completions."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from fbbs_generate.job import Job, Score
from fbbs_generate.runner import run_jobs

from .prompting import Span, shared_length


def scored(
    model: Any, groups: Sequence[Sequence[Span]], budget: int | None = None
) -> Iterator[tuple[int, list[float]]]:
    """Each group's index and its spans' summed log-probabilities, as they are ready. Shared tokens run once."""
    jobs: dict[Job, int] = {}
    for i, spans in enumerate(groups):
        shared = min(min(span.start, shared_length(span.ids, spans[0].ids)) for span in spans)
        jobs[Score(spans[0].ids[:shared], [(s.ids[shared : s.start], s.ids[s.start :]) for s in spans])] = i
    for job in run_jobs(model, list(jobs), max_cache_bytes=budget):
        yield jobs[job], [result.score for result in job.results]


@torch.no_grad()
def plain_score(model: Any, span: Span) -> float:
    """The same number from one ordinary forward pass, as anyone would compute it."""
    ids = torch.tensor([span.ids], device=model.device)
    log_probs = model(input_ids=ids, use_cache=False).logits[0, span.start - 1 : -1].float().log_softmax(-1)
    return float(log_probs.gather(1, ids[0, span.start :, None]).sum())
