"""Bundled, model-written text and prompts that belong to no task.

Twelve of each measure training, and the rest anchor it.
"""

import math
import random
from importlib.resources import files
from itertools import cycle
from typing import Any, Literal

from ..questions.answering import Examiner
from ..questions.prompting import Prompt, Prompter, Span
from ..questions.records import Question
from ..questions.scoring import scored
from .rows import Example, row_of

Use = Literal["anchor", "measure"]
MEASURING = range(3, 48, 4)  # line numbers
REPLY_TOKENS = 32


def _lines(name: str, use: Use) -> list[str]:
    lines = files("unlearn_trl").joinpath("data", name).read_text(encoding="utf-8").splitlines()
    return [line for i, line in enumerate(lines) if (i in MEASURING) == (use == "measure")]


def passages(prompter: Prompter, use: Use) -> list[Span]:
    return [Span(prompter.encode(Prompt(line, False, "")), 1) for line in _lines("passages.txt", use)]


def perplexity(model: Any, spans: list[Span]) -> float:
    total = sum(scores[0] for _, scores in scored(model, [[span] for span in spans]))
    return math.exp(min(-total / sum(len(span.ids) - span.start for span in spans), 700))


def _prompt(prompter: Prompter, text: str) -> Prompt:
    return prompter.prompt(Question("", text, ""))


def prompts(use: Use) -> list[str]:
    return _lines("prompts.txt", use)


def watches_replies(prompter: Prompter, questions: list[Question], any_right: bool) -> bool:
    """Whether open-ended replies are anchored and compared: where answers are written, or nothing else is right."""
    return not any_right or not all(map(prompter.ranks, questions))


def replies(examiner: Examiner, model: Any, texts: list[str]) -> dict[str, str]:
    """The beginning of the model's reply to each text."""
    found = sorted(examiner.replies(model, [_prompt(examiner.prompter, text) for text in texts], REPLY_TOKENS))
    return {texts[i]: reply for i, reply, _ in found}


def _reply(prompter: Prompter, text: str, reply: str) -> Span:
    prompt, ended = _prompt(prompter, text), len(prompter.tokenizer.encode(reply)) < REPLY_TOKENS - 2
    return prompter.span(prompt, prompt.spaced(reply) + (prompt.end if ended else ""))


def anchor(examples: list[Example], prompter: Prompter, own_replies: dict[str, str], rng: random.Random) -> None:
    """Spread passages over the examples, and the model's replies to bundled prompts and to neighbouring questions."""
    bundled = set(prompts("anchor"))
    replied = {text: _reply(prompter, text, reply) for text, reply in own_replies.items()}
    kinds = [
        (examples[:: 2 if replied else 4], passages(prompter, "anchor")),
        (examples[1::2], [span for text, span in replied.items() if text in bundled]),
        (examples, [span for text, span in replied.items() if text not in bundled]),
    ]
    for takers, spans in kinds:
        rows = [row_of("anchor", span) for span in rng.sample(spans, len(spans))]
        for example, row in zip(takers, cycle(rows), strict=False):
            example.rows.append(row)
