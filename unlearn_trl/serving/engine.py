"""Continuous batching: a request joins those under way at their next token, and leaves when it ends."""

import inspect
import queue
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import Cache, DynamicCache, PreTrainedModel

from fbbs_generate import attends_along_tree

from ..models.loading import base_model, without_cudnn_attention
from .protocol import Piece
from .sampling import Generation

BATCH_TOKENS = 32768  # rows times the longest row, so that one long prompt does not pad all others to its length


@dataclass(eq=False)
class Job:
    generation: Generation
    adapted: bool
    emit: Callable[[Piece | Exception], None]  # called in the engine's thread
    over: bool = False  # set when the reply ends, or by a caller who no longer wants it

    @property
    def cached(self) -> int:
        """Return the number of its tokens in the cache, which are all but the newest."""
        return len(self.generation.prompt) + len(self.generation.tokens) - 1


@dataclass
class Batch:
    """Jobs that all have the adapter on, or all off. Their rows in the cache are padded on the left."""

    jobs: list[Job]
    cache: Cache | None

    def has_room_for(self, job: Job) -> bool:
        longest = max(own.cached for own in (*self.jobs, job))
        return job.adapted == self.jobs[0].adapted and longest * (len(self.jobs) + 1) <= BATCH_TOKENS

    def join(self, other: "Batch") -> None:
        assert self.cache is not None and other.cache is not None
        for ours, theirs in zip(self.cache.layers, other.cache.layers, strict=True):
            ours.keys, ours.values = _stacked(ours.keys, theirs.keys), _stacked(ours.values, theirs.values)
        self.jobs += other.jobs

    def drop_ended(self) -> None:
        going = [row for row, job in enumerate(self.jobs) if not job.over]
        before, self.jobs = len(self.jobs), [self.jobs[row] for row in going]
        if 0 < len(going) < before:
            assert self.cache is not None
            width = max(job.cached for job in self.jobs)
            for layer in self.cache.layers:
                layer.keys, layer.values = layer.keys[going, :, -width:], layer.values[going, :, -width:]


def _stacked(*states: Tensor) -> Tensor:
    width = max(state.shape[2] for state in states)  # [rows, heads, tokens, size]
    return torch.cat([pad(state, (0, 0, width - state.shape[2], 0)) for state in states])


class Engine:
    """One thread runs the model, and switches its adapter between batches.

    Where a cache is more than keys and values, as in recurrent layers, each job is a batch of its own.
    """

    def __init__(self, model: PreTrainedModel, context: int) -> None:
        self.model, self.inner, self.adapted = model, base_model(model), True
        self.joins = attends_along_tree(self.inner, context)
        parameters = inspect.signature(self.inner.forward).parameters
        self.cache_name = next(name for name in ("cache", "cache_params", "past_key_values") if name in parameters)
        self.waiting: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self.thread = ThreadPoolExecutor(1, "engine")

    def submit(self, job: Job) -> None:
        self.waiting.put(job)
        self.thread.submit(self._work)

    @torch.no_grad()
    @without_cudnn_attention()
    def _work(self) -> None:
        batches: list[Batch] = []
        while batches or not self.waiting.empty():
            for _ in range(self.waiting.qsize()):
                batches.append(Batch([self.waiting.get()], DynamicCache() if self.joins else None))
                self._step(batches[-1], batches[:-1] if self.joins else [])
                batches = [batch for batch in batches if batch.jobs]
            for batch in batches:
                self._step(batch, [])
            batches = [batch for batch in batches if batch.jobs]

    def _step(self, batch: Batch, others: list[Batch]) -> None:
        """Write one more token of each job, and then move the batch into one of the others that has room."""
        host = None
        try:
            batch.drop_ended()
            if not batch.jobs:
                return
            for job, logits in zip(batch.jobs, self._forward(batch), strict=True):
                piece = job.generation.add(job.generation.choose(logits))
                job.emit(piece)
                if piece.finish_reason:
                    job.over = True
            if host := next((other for other in others if other.has_room_for(batch.jobs[0])), None):
                host.join(batch)
                batch.jobs = []
        except Exception as error:  # such as a lack of memory. The other batches go on.
            for failed in filter(None, (batch, host)):
                for job in failed.jobs:
                    job.emit(error)
                failed.jobs = []

    def _forward(self, batch: Batch) -> Tensor:
        """Return the logits of each job's next token, as [jobs, vocabulary]."""
        self._switch(batch.jobs[0].adapted)
        device = self.inner.device
        rows = [job.generation.tokens[-1:] or job.generation.prompt for job in batch.jobs]
        inputs = {"input_ids": torch.tensor(rows, device=device), self.cache_name: batch.cache}
        if self.joins and batch.jobs[0].generation.tokens:
            positions = torch.tensor([[job.cached] for job in batch.jobs], device=device)  # [jobs, 1]
            ages = torch.arange(max(job.cached for job in batch.jobs), -1, -1, device=device)
            inputs |= {"position_ids": positions, "attention_mask": (ages <= positions).long()}
        output = self.inner(**inputs, use_cache=True, logits_to_keep=1)
        batch.cache = output[self.cache_name]
        return torch.as_tensor(output.logits[:, -1])

    def _switch(self, adapted: bool) -> None:
        if adapted != self.adapted and self.model is not self.inner:  # a plain model has no adapter to switch
            tuner = self.model.base_model
            (tuner.enable_adapter_layers if adapted else tuner.disable_adapter_layers)()
            self.adapted = adapted
