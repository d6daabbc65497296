"""The search's first three steps as a logits processor, for stock `generate`."""

import math
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessor

from .arguments import SETTINGS, prompts, settings, special_ids, stop_rule, suffix_pairs
from .beams import Candidate
from .runner import scheduler_for, unwrapped
from .scheduler import Group, Scheduler
from .search import Search
from .stops import Tokens
from .tree import Node, Tree

OPTIONS = (SETTINGS - {"fast"}) | {
    "attention_mask", "eos_token_id", "max_cache_bytes", "pad_token_id", "rival_suffix", "rival_suffix_ids",
    "stop_token_ids", "suffix", "suffix_ids", "tokenizer",
}  # fmt: skip


class Step(Search):
    """One step from one beam, whose next tokens are ranked by `generate`'s scores rather than the tree's."""

    def prepare(self, belief: Tokens, total: float, log_probs: Tensor) -> None:
        self.belief, self.total, self.log_probs = belief, total, log_probs
        self.scored: dict[int, Candidate] = {}

    def start(self, root: Node) -> None:
        super().start(root)
        self.t = len(self.belief) + 1
        self.beam = Candidate(node := root.along(self.belief), self.total, 0.0, False, node)
        values, tokens = self.log_probs.sort(descending=True, stable=True)
        ranked = zip(tokens.tolist(), values.tolist(), strict=True)
        offers, _ = self.admissible(self.belief, ranked, self.settings.candidates)
        self.scored = {offer[0]: self.extend(self.beam, *offer) for offer in offers}
        self.pruning.keep = len(offers) + 1  # `generate` needs every candidate's score

    def advance(self) -> list[Node]:
        wanted: list[Node] = []
        for candidate in self.scored.values():
            self.look_ahead(candidate, wanted)
        self.score(list(self.scored.values()), wanted)
        return wanted


class FBBSLogitsProcessor(LogitsProcessor):
    """Rescores each row's `num_candidates` likeliest tokens by Equation 6, and masks the rest.

    Lookaheads are kept from step to step, and dropped when a new `generate` call begins.

    Args:
        model: The model that is generating.
        **options: `suffix` with `tokenizer`, or `suffix_ids`, and the other settings of `custom_generate="fbbs"`
            except `fast`. For a padded batch, pass `attention_mask` too.
    """

    def __init__(self, model: Any, **options: Any) -> None:
        if unknown := sorted(set(options) - OPTIONS):
            raise ValueError(f"FBBSLogitsProcessor has no setting `{unknown[0]}`. It has {sorted(OPTIONS)}.")
        self.model, self.options = unwrapped(model), options
        self.settings, self.stop = settings(options, 0), stop_rule(self.model, options)
        self.start: Tensor | None = None  # the prompts of the `generate` call in progress
        self.length = 0

    def _begin(self, input_ids: Tensor) -> None:
        rows, mask = len(input_ids), self.options.get("attention_mask")
        pads = special_ids(self.model, self.options, "pad_token_id")
        if mask is not None:
            mask = mask.repeat_interleave(max(rows // len(mask), 1), dim=0)  # `generate` repeats rows for beams
        elif pads and (real := (input_ids != pads[0]).cumsum(1) > 0)[:, 0].any():
            mask = real
        self.start = input_ids.clone()
        self.prompts = [tuple(prompt) for prompt in prompts(input_ids, mask)]
        self.pairs = suffix_pairs(self.options, rows, repeated=True)
        jobs = [self._step(row) for row in range(rows)]
        self.scheduler: Scheduler = scheduler_for(self.model, jobs, None, self.options.get("max_cache_bytes"))
        watch: dict[Tokens, list[int]] = {}
        for job in jobs:
            watch.setdefault(job.prompt, []).extend(job.watch)
        self.trees = {prompt: Tree(prompt, tokens) for prompt, tokens in watch.items()}
        self.totals: dict[tuple[Tokens, Tokens], float] = {(prompt, ()): 0.0 for prompt in self.prompts}

    def _step(self, row: int) -> Step:
        suffix, rival = self.pairs[row]
        return Step(self.prompts[row], suffix, self.stop, self.settings, rival)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        start, self.length = self.start, self.length + 1
        if start is None or input_ids.shape[1] != self.length or not torch.equal(input_ids[:, : start.shape[1]], start):
            self._begin(start := input_ids)
            self.length = input_ids.shape[1]
        log_probs = scores.float().log_softmax(-1).cpu()
        steps: dict[int, Step] = {}
        for row, belief in enumerate(map(tuple, input_ids[:, start.shape[1] :].tolist())):
            total = self.totals.get((self.prompts[row], belief))
            if total is not None and len(belief) < self.settings.max_new_tokens:  # else its belief has ended
                steps[row] = self._step(row)
                steps[row].prepare(belief, total, log_probs[row])
        groups = {prompt: Group(tree, [], lasting=True) for prompt, tree in self.trees.items()}
        for step in steps.values():
            groups[step.prompt].jobs.append(step)
        for group in groups.values():
            self.scheduler.free += group.tree.prune(
                [group.tree.root.along(step.belief) for step in steps.values() if step.prompt == group.tree.prompt]
            )
        for _ in self.scheduler.run(group for group in groups.values() if group.jobs):
            pass
        rescored, self.totals = scores.clone(), {}
        for row, step in steps.items():
            rescored[row] = -math.inf
            for token, candidate in step.scored.items():
                assert candidate.score is not None
                rescored[row, token] = candidate.score
                if not candidate.stopped:
                    self.totals[step.prompt, (*step.belief, token)] = candidate.total
        return rescored
