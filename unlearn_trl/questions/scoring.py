"""Scores one completion by itself, where the result must not depend on a batch."""

from typing import Any

import torch

from .prompting import Span


@torch.no_grad()
def plain_score(model: Any, span: Span) -> float:
    """Return the completion's summed log-probability, from one ordinary forward pass."""
    ids = torch.tensor([span.ids], device=model.device)
    log_probs = model(input_ids=ids, use_cache=False).logits[0, span.start - 1 : -1].float().log_softmax(-1)
    return float(log_probs.gather(1, ids[0, span.start :, None]).sum())
