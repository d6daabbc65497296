"""Examples from rows that the user wrote: TRL's preference and prompt-completion layouts, plain or conversational."""

from collections.abc import Iterable
from typing import Any

from ..errors import RectifyError
from ..questions.prompting import Prompt, Prompter, Span
from .rows import Example, Role, row_of, scored_tokens, spare

PAIR: dict[str, Role] = {"rejected": "suppress", "chosen": "enhance"}
KEPT: dict[str, Role] = {"completion": "retain"}


def has_layout(dataset: Any, sides: dict[str, Role]) -> bool:
    first: Any = {} if isinstance(dataset, str) or hasattr(dataset, "__fspath__") else next(iter(dataset), {})
    return "prompt" in first and any(side in first for side in sides)


def _span(prompter: Prompter, prompt: Any, completion: Any, ends: bool) -> Span:
    if isinstance(prompt, str) and isinstance(completion, str):
        return prompter.span(Prompt(prompt, False, ""), completion)
    if not (isinstance(prompt, list) and isinstance(completion, list) and len(completion) == 1):
        raise TypeError
    context = prompter.conversation(prompt)
    return prompter.span(context, completion[0]["content"] + (context.end if ends else ""))


def pair_examples(
    dataset: Iterable[Any], sides: dict[str, Role], prompter: Prompter, mask_shared: bool
) -> list[Example]:
    """No EOS is appended. Only a conversation that is retained also keeps its end."""
    examples = []
    for number, pair in enumerate(dataset):
        try:
            rows = [
                row_of(role, _span(prompter, pair["prompt"], pair[side], ends=role == "retain"))
                for side, role in sides.items()
                if pair.get(side)
            ]
        except (TypeError, KeyError):
            raise RectifyError(
                f"Row {number}: `prompt` and {' and '.join(f'`{side}`' for side in sides)} must all be text, or all be "
                "messages with a single assistant message on each side."
            ) from None
        safe = {prompter.tokenizer.eos_token_id, *prompter.tokenizer.all_special_ids}
        safe |= scored_tokens(row for row in rows if row.role == "enhance") if mask_shared else set()
        examples.append(Example(f"row {number}", [spare(r, safe) if r.role == "suppress" else r for r in rows]))
    return examples
