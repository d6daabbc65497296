"""What a model writes after a prompt, with any space that it begins with."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...questions.decoding import end_tokens, greedy
from ...questions.evaluator import Evaluator
from ...questions.prompting import Prompt


def continuations(model: Any, evaluator: Evaluator, prompts: Sequence[Prompt], limit: int) -> Iterator[tuple[int, str]]:
    """Yield each prompt's index and what the model writes after it. Without chat, that is one line."""
    tokenizer, rows = evaluator.tokenizer, [evaluator.prompter.encode(prompt) for prompt in prompts]
    eos = end_tokens(model, tokenizer)

    def written(i: int, tokens: list[int]) -> str:
        """Decode after the prompt's last token, since some tokenizers drop a space at the start."""
        last, whole = (tokenizer.decode(rows[i][-1:] + more, skip_special_tokens=True) for more in ([], tokens))
        return str(whole.removeprefix(last))

    def ended(i: int, tokens: list[int]) -> bool:
        return tokens[-1] in eos or (not prompts[i].chat and "\n" in written(i, tokens).lstrip())

    for i, tokens in greedy(model, rows, limit, ended):
        text = written(i, [token for token in tokens if token not in eos])
        line = text[: len(text) - len(text.lstrip())] + text.lstrip().partition("\n")[0]
        yield i, text if prompts[i].chat else line
