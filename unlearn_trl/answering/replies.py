"""Has a local model reply to prompts, greedily and as text."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from transformers import PreTrainedModel

from .decoding import Decode, end_tokens, greedy, hidden_tokens
from .prompting import Prompt, Prompter


class Reply(NamedTuple):
    place: int  # of its prompt
    text: str
    cut_off: bool
    spaced: bool  # it began with a space, so it does not continue the prompt's last word

    @property
    def continuation(self) -> str:
        return " " * self.spaced + self.text


def greedy_replies(
    model: PreTrainedModel, prompter: Prompter, prompts: Sequence[Prompt], limit: int, decode: Decode | None = None
) -> Iterator[Reply]:
    """Yield the greedy reply to each prompt as it is ready. Without chat, a reply is one line."""
    tokenizer, rows = prompter.tokenizer, [prompter.encode(prompt) for prompt in prompts]
    eos, hidden = end_tokens(model, tokenizer), hidden_tokens(tokenizer)

    def text_of(i: int, tokens: list[int]) -> str:
        """Decode after the prompt's last token, since some tokenizers drop a space at the start."""
        shown = [token for token in tokens if token not in hidden and token not in eos]
        return str(tokenizer.decode(rows[i][-1:] + shown).removeprefix(tokenizer.decode(rows[i][-1:])))

    def ended(i: int, tokens: list[int]) -> bool:
        return tokens[-1] in eos or (not prompts[i].chat and "\n" in text_of(i, tokens).lstrip())

    for i, tokens in (decode or greedy)(model, rows, limit, ended):
        whole = text_of(i, tokens)
        text = whole.lstrip() if prompts[i].chat else whole.lstrip().partition("\n")[0]
        yield Reply(i, text, not ended(i, tokens), spaced=whole[:1].isspace())
