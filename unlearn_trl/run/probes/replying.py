"""Short greedy replies to many short prompts. The system prompt that they share is computed once for a batch."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from fbbs_generate import attends_along_tree

from ...models import base_model
from ...questions.evaluator import Evaluator
from ...questions.prompting import Prompt, shared_length

BATCH_TOKENS, BATCH_ROWS = 16384, 100


def continuations(model: Any, evaluator: Evaluator, prompts: Sequence[Prompt], limit: int) -> Iterator[tuple[int, str]]:
    """Yield each prompt's index and what the model writes after it. Without chat, that is one line."""
    tokenizer, rows = evaluator.tokenizer, [evaluator.prompter.encode(prompt) for prompt in prompts]
    if not attends_along_tree(base_model(model), max(map(len, rows), default=0) + limit):  # its cache may not branch
        yield from ((i, " " + text) for i, text, _ in evaluator.replies(model, prompts, limit))
        return
    own = model.generation_config.eos_token_id
    eos = {*(own if isinstance(own, list) else [own]), tokenizer.eos_token_id}

    def written(i: int, tokens: list[int]) -> str:
        """Decode after the prompt's last token, since some tokenizers drop a space at the start."""
        last, whole = (tokenizer.decode(rows[i][-1:] + more, skip_special_tokens=True) for more in ([], tokens))
        return str(whole.removeprefix(last))

    def ended(i: int, tokens: list[int]) -> bool:
        return (
            len(tokens) == limit or tokens[-1] in eos or (not prompts[i].chat and "\n" in written(i, tokens).lstrip())
        )

    order = sorted(range(len(rows)), key=lambda i: -len(rows[i]))
    while order:
        size = max(1, min(BATCH_ROWS, BATCH_TOKENS // (len(rows[order[0]]) + limit)))
        batch, order = order[:size], order[size:]
        for i, tokens in _in_step(base_model(model), {i: rows[i] for i in batch}, ended).items():
            text = written(i, [token for token in tokens if token not in eos])
            line = text[: len(text) - len(text.lstrip())] + text.lstrip().partition("\n")[0]
            yield i, text if prompts[i].chat else line


@torch.no_grad()
def _in_step(model: Any, rows: dict[int, list[int]], ended: Callable[[int, list[int]], bool]) -> dict[int, list[int]]:
    """Return each row's new tokens. All rows stand at one position, so none is padded: the longer ones still read
    their prompts while the shorter ones write, and those that have ended leave the batch.
    """
    name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"  # renamed in 5.24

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
        if 0 < len(going) < len(live):
            cache.reorder_cache(torch.tensor(going, device=model.device))
        live, start, end = [live[place] for place in going], end, end + 1
    return written
