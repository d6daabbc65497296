"""Runs jobs on a model: checks that it can, chooses the engine, and schedules."""

from collections.abc import Iterator, Sequence
from typing import Any

from .beams import BeamJob
from .fast import FastSearch
from .job import Job
from .readout import Shaping
from .row_engine import RowEngine
from .scheduler import Scheduler, grouped, trunk_of
from .search import Search
from .settings import Settings, whole_number
from .stops import StopRule
from .tree_engine import TreeEngine, attends_along_tree
from .upstream import uncompiled


def new_search(
    prompt: Sequence[int], suffix: Sequence[int], stop: StopRule, settings: Settings, rival: Sequence[int] = ()
) -> BeamJob:
    return (FastSearch if settings.fast else Search)(prompt, suffix, stop, settings, rival)


def context_length(model: Any) -> int | None:
    """Return the most tokens that `model` can read at once, or None if its config sets no limit."""
    config = model.config.get_text_config()
    length = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
    return length if isinstance(length, int) and length > 0 else None


def unwrapped(model: Any) -> Any:
    """Return the transformers model inside a PEFT or compiled one, with its adapter layers in place."""
    model = uncompiled(model)
    # PeftModel.generate calls the inner model, and leaves only this method pointing back at itself.
    outer = getattr(getattr(model, "prepare_inputs_for_generation", None), "__self__", model)
    adapter = getattr(outer, "active_peft_config", None)
    if getattr(adapter, "is_prompt_learning", False) or getattr(adapter, "alora_invocation_tokens", None):
        raise ValueError("FBBS cannot apply prompt-tuning, prefix-tuning or activated LoRA adapters. Use plain LoRA.")
    model = model.get_base_model() if hasattr(model, "get_base_model") else model
    if model.config.is_encoder_decoder:
        raise ValueError(
            f"FBBS needs a causal language model, but `{model.config.model_type}` is an encoder-decoder: "
            "its decoder cannot score a suffix as the continuation of a prompt."
        )
    return model


def scheduler_for(
    model: Any, jobs: Sequence[Job], shaping: Shaping | None = None, max_cache_bytes: int | None = None
) -> Scheduler:
    model = unwrapped(model)
    if max_cache_bytes is not None:
        whole_number("max_cache_bytes", max_cache_bytes, 1)
    context, vocabulary = context_length(model), model.get_input_embeddings().weight.shape[0]
    for row, job in enumerate(jobs):
        if not job.prompt:
            raise ValueError(f"Row {row} has an empty prompt. Give it at least one token, such as BOS.")
        if context and job.length > context:
            raise ValueError(
                f"Row {row} needs {job.length} tokens for its prompt ({len(job.prompt)}), `max_new_tokens` and suffix, "
                f"but the model's context is {context}. Shorten the prompt or lower `max_new_tokens`."
            )
        if unknown := [token for token in (*job.prompt, *job.watch) if not 0 <= token < vocabulary]:
            raise ValueError(f"Row {row} holds the token id {unknown[0]}, but the model has {vocabulary} tokens.")
    longest = max((job.length for job in jobs), default=1)
    engine = TreeEngine if attends_along_tree(model, longest) else RowEngine
    most_nodes = 4096 + sum(job.most_nodes for job in jobs)
    return Scheduler(engine(model, shaping or Shaping(), longest, most_nodes, max_cache_bytes))


def run_jobs(
    model: Any, jobs: Sequence[Job], shaping: Shaping | None = None, max_cache_bytes: int | None = None
) -> Iterator[Job]:
    """Yield each job as it ends, with its `results`."""
    scheduler = scheduler_for(model, jobs, shaping, max_cache_bytes)
    scheduler.trunk = trunk_of(jobs) if isinstance(scheduler.engine, TreeEngine) else None
    return scheduler.run(grouped(jobs, scheduler.trunk))
