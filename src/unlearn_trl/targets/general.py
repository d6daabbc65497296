"""Bundled, model-written text and prompts that belong to no task.

Three in four anchor training, and the rest measure it.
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
from .rows import Example, Row, row_of

Use = Literal["anchor", "measure"]
REPLY_TOKENS = 32


def _lines(name: str, use: Use) -> list[str]:
    lines = files("unlearn_trl").joinpath("data", name).read_text(encoding="utf-8").splitlines()
    return [line for i, line in enumerate(lines) if (i % 4 == 3) == (use == "measure")]


def passages(prompter: Prompter, use: Use) -> list[Span]:
    return [Span(prompter.encode(Prompt(line, False, "")), 1) for line in _lines("passages.txt", use)]


def perplexity(model: Any, spans: list[Span]) -> float:
    total = sum(scores[0] for _, scores in scored(model, [[span] for span in spans]))
    return math.exp(min(-total / sum(len(span.ids) - span.start for span in spans), 700))


def _prompt(prompter: Prompter, text: str) -> Prompt:
    return prompter.prompt(Question("", text, ""))


def prompts(use: Use) -> list[str]:
    return _lines("prompts.txt", use)


def replies(examiner: Examiner, model: Any, texts: list[str]) -> dict[str, str]:
    """The beginning of the model's reply to each text."""
    found = sorted(examiner.replies(model, [_prompt(examiner.prompter, text) for text in texts], REPLY_TOKENS))
    return {texts[i]: reply for i, reply, _ in found}


def anchors(prompter: Prompter, own_replies: dict[str, str]) -> list[Row]:
    spans = passages(prompter, "anchor")
    for text, reply in own_replies.items():
        prompt = _prompt(prompter, text)
        ended = len(prompter.tokenizer.encode(reply)) < REPLY_TOKENS - 2
        spans.append(prompter.span(prompt, prompt.spaced(reply) + (prompt.end if ended else "")))
    return [row_of("anchor", span) for span in spans]


def attach(examples: list[Example], rows: list[Row], rng: random.Random) -> None:
    """Give each example one of the rows, so that every batch has some."""
    for example, row in zip(examples, cycle(rng.sample(rows, len(rows))), strict=False):
        example.rows.append(row)
