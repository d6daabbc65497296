"""The KL anchor: the texts on which the model is held to the original's distribution."""

import math
import random
from dataclasses import replace
from itertools import cycle
from typing import Literal

from transformers import PreTrainedModel

from fbbs_generate import repacked, score_completions

from ..answering.diagnosis import Diagnosis
from ..answering.evaluator import Evaluator
from ..answering.prompting import Prompt, Prompter, Span
from ..data.records import Question
from ..models.loading import evaluating
from ..resources import read_resource
from ..terminal import tracked
from .rows import Example, row_of

MEASURING_LINES = range(3, 48, 4)  # the guard reads these lines of the bundled text, and the anchor the others
REPLY_TOKENS = 20  # the length of an anchored reply
PASSAGE_EVERY = (4, 2)  # one example in so many gets a passage: without anchored replies, and with them
REPLY_EVERY = 2  # one example in so many gets an anchored reply

Use = Literal["anchor", "measure"]


class GeneralText:
    """Bundled, model-written passages and prompts that belong to no task."""

    def __init__(self, evaluator: Evaluator, reply_tokens: int = REPLY_TOKENS) -> None:
        self.reply_tokens = reply_tokens
        self.evaluator, self.prompter = evaluator, evaluator.prompter

    def _lines(self, name: str, use: Use) -> list[str]:
        lines = read_resource(name).splitlines()
        return [line for i, line in enumerate(lines) if (i in MEASURING_LINES) == (use == "measure")]

    def passages(self, use: Use) -> list[Span]:
        lines = self._lines("passages.txt", use)
        return [Span(self.prompter.encode(Prompt(line, False, "")), 1) for line in lines]

    def prompts(self, use: Use) -> list[str]:
        return self._lines("prompts.txt", use)

    def _prompt(self, text: str) -> Prompt:
        return self.prompter.prompt(Question("", text, ""))

    def replies(self, model: PreTrainedModel, texts: list[str]) -> dict[str, str]:
        """Return the beginning of the model's reply to each text."""
        found = self.evaluator.replies(model, [self._prompt(text) for text in texts], self.reply_tokens)
        return {texts[i]: reply for i, reply, *_ in sorted(tracked(found, "Answering general prompts", len(texts)))}

    def reply_span(self, text: str, reply: str) -> Span:
        """Encode one of `replies`, with its end if it clearly stopped before the limit."""
        prompt, ended = self._prompt(text), len(self.prompter.tokenizer.encode(reply)) < self.reply_tokens - 2
        return self.prompter.span(prompt, prompt.spaced(reply) + (prompt.end if ended else ""))


def perplexity(model: PreTrainedModel, spans: list[Span]) -> float:
    total = sum(scores[0] for _, scores in score_completions(model, [[span] for span in spans]))
    return math.exp(min(-total / sum(len(span.ids) - span.start for span in spans), 700))


def watches_replies(prompter: Prompter, diagnosis: Diagnosis) -> bool:
    """Say whether open-ended replies are anchored and compared: where answers are written, or none is right."""
    return not diagnosis.right() or not all(map(prompter.ranks, diagnosis.questions))


class KLAnchor:
    def __init__(self, evaluator: Evaluator, reply_tokens: int = REPLY_TOKENS) -> None:
        self.prompter, self.text = evaluator.prompter, GeneralText(evaluator, reply_tokens)
        self.replies: dict[str, str] = {}  # the original model's, to prompts that must not change

    def prepare(self, model: PreTrainedModel, diagnosis: Diagnosis) -> None:
        """Record the original model's replies to the bundled prompts."""
        if watches_replies(self.prompter, diagnosis):
            with evaluating(model), repacked(model):
                self.replies = self.text.replies(model, self.text.prompts("anchor"))

    def spread(self, examples: list[Example], rng: random.Random) -> None:
        """Add the passages and the recorded replies to the examples."""
        replied = [self.text.reply_span(text, reply) for text, reply in self.replies.items()]
        kinds = [
            (examples[:: PASSAGE_EVERY[bool(replied)]], self.text.passages("anchor")),
            (examples[1::REPLY_EVERY], replied),
        ]
        for takers, spans in kinds:
            rows = [row_of("anchor", span) for span in rng.sample(spans, len(spans))]
            for example, row in zip(takers, cycle(rows), strict=False):
                example.rows.append(row)


def contrast_replies(
    model: PreTrainedModel, evaluator: Evaluator, questions: list[Question], limit: int
) -> dict[str, list[tuple[str, str]]]:
    """Return each question's contrasts, by its id, with the first `limit` tokens of the model's replies."""
    asked = [replace(question, question=text) for question in questions for text in question.contrasts]
    found: dict[str, list[tuple[str, str]]] = {}
    with evaluating(model):
        replies = sorted(evaluator.replies(model, [evaluator.prompter.before_answer(q) for q in asked], limit))
    for i, reply, *_ in replies:
        found.setdefault(asked[i].id, []).append((asked[i].question, reply))
    return found
