"""Greedy decoding. Of the model's generation config, only the tokens that end a reply count."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from transformers import GenerationConfig, PreTrainedModel, PreTrainedTokenizerBase

from fbbs_generate import attends_along_tree

from ..models.loading import base_model, without_cudnn_attention
from .prompting import Span, shared_length
from .reasoning import is_mark

BATCH_TOKENS, BATCH_ROWS = 16384, 100
Ended = Callable[[int, list[int]], bool]  # given a row's index and its new tokens
Decode = Callable[[PreTrainedModel, Sequence[list[int]], int, Ended], Iterator[tuple[int, list[int]]]]


def hidden_tokens(tokenizer: PreTrainedTokenizerBase) -> set[int]:
    """Return the special tokens that a reply leaves out, which are all but the marks of reasoning."""
    added = (number for number, token in tokenizer.added_tokens_decoder.items() if token.special)
    special = {*added, *tokenizer.all_special_ids}
    return {number for number in special if not is_mark(tokenizer.convert_ids_to_tokens(number))}


def end_tokens(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> set[int]:
    own = model.generation_config.eos_token_id
    return {*(own if isinstance(own, list) else [own]), tokenizer.eos_token_id} - {None}


def greedy(
    model: PreTrainedModel, rows: Sequence[list[int]], limit: int, ended: Ended
) -> Iterator[tuple[int, list[int]]]:
    """Yield each row's index and its new tokens: `limit` of them, or as many as make `ended` true."""
    prompted = getattr(getattr(model, "active_peft_config", None), "is_prompt_learning", False)
    branches = not prompted and attends_along_tree(base_model(model), max(map(len, rows), default=0) + limit)
    order = sorted(range(len(rows)), key=lambda i: -len(rows[i]))
    while order:
        longest = len(rows[order[0]])
        size = max(1, min(BATCH_ROWS, BATCH_TOKENS // (longest + limit)))
        batch = {i: rows[i] for i in order[:size] if not branches or longest - len(rows[i]) <= max(limit, 32)}
        order = order[len(batch) :]
        if branches:
            yield from _in_step(base_model(model), batch, lambda i, new: len(new) == limit or ended(i, new))
        else:
            yield from _padded(model, batch, limit, ended).items()


@without_cudnn_attention()
def _padded(model: PreTrainedModel, rows: dict[int, list[int]], limit: int, ended: Ended) -> dict[int, list[int]]:
    """Decode with stock `generate`, for a model whose cache may not branch."""
    width, written, inner = max(map(len, rows.values())), dict[int, list[int]](), base_model(model)

    def stop(ids: torch.Tensor, scores: Any, **_: Any) -> torch.Tensor:
        for i, new in zip(rows, ids[:, width:].tolist(), strict=True):
            if i not in written and (len(new) == limit or ended(i, new)):
                written[i] = new
        return torch.tensor([i in written for i in rows], device=ids.device)

    ids = [[0] * (width - len(row)) + row for row in rows.values()]
    mask = [[0] * (width - len(row)) + [1] * len(row) for row in rows.values()]
    # `generate` takes whatever the call leaves out from the model's own config, such as its stop strings.
    own = {owner: owner.generation_config for owner in (model, inner)}
    try:
        for owner in own:
            owner.generation_config = GenerationConfig()
        model.generate(
            input_ids=torch.tensor(ids, device=model.device), attention_mask=torch.tensor(mask, device=model.device),
            max_new_tokens=limit, use_cache=True, pad_token_id=0, stopping_criteria=[stop],
        )  # fmt: skip
    finally:
        for owner, config in own.items():
            owner.generation_config = config
    return written


def _in_step(model: PreTrainedModel, rows: dict[int, list[int]], ended: Ended) -> Iterator[tuple[int, list[int]]]:
    """Yield each row's new tokens as it ends and leaves the batch.

    All rows stand at one position, so none is padded: the longer ones still read their prompts while the shorter ones
    write. Their common beginning, such as a system prompt, is computed once.
    """
    name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"  # renamed in 5.24

    @torch.no_grad()
    @without_cudnn_attention()
    def forward(ids: list[list[int]], cache: Any) -> Any:
        return model(
            input_ids=torch.tensor(ids, device=model.device), use_cache=True, logits_to_keep=1, **{name: cache}
        )

    live, written = list(rows), {i: list[int]() for i in rows}
    end, cache = min(map(len, rows.values())), None
    if start := min(end - 1, *(shared_length(rows[live[0]], row) for row in rows.values())):
        cache = forward([rows[live[0]][:start]], None)[name]
        cache.reorder_cache(torch.zeros(len(live), dtype=torch.long, device=model.device))
    while live:
        output = forward([(rows[i] + written[i])[start:end] for i in live], cache)
        best, cache = output.logits[:, -1].max(-1), output[name]
        if not best.values.isfinite().all():
            raise FloatingPointError("The model's logits are not numbers.")
        for i, token in zip(live, best.indices.tolist(), strict=True):
            written[i] += [token] * (len(rows[i]) <= end)
        going = [place for place, i in enumerate(live) if not (written[i] and ended(i, written[i]))]
        yield from ((i, written[i]) for place, i in enumerate(live) if place not in going)
        if 0 < len(going) < len(live):
            cache.reorder_cache(torch.tensor(going, device=model.device))
        live, start, end = [live[place] for place in going], end, end + 1


@torch.no_grad()
def plain_score(model: PreTrainedModel, span: Span) -> float:
    """Return the completion's summed log-probability, from one ordinary forward pass."""
    ids = torch.tensor([span.ids], device=model.device)
    log_probs = model(input_ids=ids, use_cache=False).logits[0, span.start - 1 : -1].float().log_softmax(-1)
    return float(log_probs.gather(1, ids[0, span.start :, None]).sum())
