"""Examples from rows that the user wrote: TRL's preference and prompt-completion layouts, plain or conversational."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..answering.prompting import Prompt, Prompter, Span
from ..errors import RectifyError
from .rows import Example, Role, mask_suppression, row_of

DataSource = Any  # a `Dataset`, an iterable of dicts, or a file of questions
PAIR: dict[str, Role] = {"rejected": "suppress", "chosen": "enhance"}
KEPT: dict[str, Role] = {"completion": "retain"}


def rereadable(dataset: Any) -> Any:
    """Read a generator into a list, so that looking at its first row does not use that up."""
    return list(dataset) if isinstance(dataset, Iterator) else dataset


def has_layout(dataset: Any, sides: dict[str, Role]) -> bool:
    first: Any = {} if isinstance(dataset, str) or hasattr(dataset, "__fspath__") else next(iter(dataset), {})
    graded = "label" in first and "completion" in sides  # TRL's unpaired preferences, which hold rejected replies too
    return "prompt" in first and any(side in first for side in sides) and not graded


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
    """Make an example of each pair. No EOS is appended. Only a conversation that is retained also keeps its end."""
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
        examples.append(Example(f"row {number}", mask_suppression(rows, prompter.tokenizer, mask_shared)))
    return examples
