"""Turns questions and conversations into the tokens that the model sees."""

import json
import re
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase

from ..data.records import Question
from ..data.text import filled
from ..errors import RectifyError
from ..settings import AnswerSettings
from .reasoning import default_variables, is_empty_thought, pending_end

REPLY = "\ue000reply\ue000"  # stands in for a reply, to see what a chat template puts around one
NOW = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")  # how a chat template asks for the date


class Span(NamedTuple):
    """Tokens, of which those from `start` on are the completion."""

    ids: list[int]
    start: int


class Prompt(NamedTuple):
    text: str
    chat: bool  # the text holds its own special tokens
    end: str  # what closes a reply
    opens_reply: bool = False  # so no space comes before what follows

    def then(self, text: str) -> "Prompt":
        return self._replace(text=self.text + self.spaced(text), opens_reply=False) if text else self

    def spaced(self, text: str) -> str:
        return text if self.opens_reply or self.text[-1:].isspace() else " " + text


def shared_length(a: Sequence[int], b: Sequence[int]) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def tells_date(tokenizer: PreTrainedTokenizerBase) -> bool:
    return bool(NOW.search(str(tokenizer.chat_template)))


class Prompter:
    def __init__(self, tokenizer: PreTrainedTokenizerBase, settings: AnswerSettings) -> None:
        self.tokenizer, self.settings = tokenizer, settings
        if settings.question_template is not None and "{question}" not in settings.question_template:
            raise RectifyError("`question_template` must hold {question}.")
        if settings.chat == "yes" and not tokenizer.chat_template:
            raise RectifyError("This model has no chat template. Leave `chat` out.")
        try:
            given = {**json.loads(settings.chat_template_kwargs or "{}")}
        except (ValueError, TypeError):
            raise RectifyError('`chat_template_kwargs` must be a JSON object, such as {"name": false}.') from None
        self.variables = default_variables(tokenizer.chat_template) | given  # which a server is sent too
        self.template_kwargs = dict(self.variables)
        if tells_date(tokenizer):  # or a model would differ from itself tomorrow
            try:
                day = date.fromisoformat(str(settings.template_date or date.today()))
            except ValueError:
                raise RectifyError("`template_date` must be a day such as 2026-01-31.") from None
            dated = NOW.sub(lambda call: json.dumps(day.strftime(call[2])), tokenizer.get_chat_template())
            self.template_kwargs["chat_template"] = dated

    def ranks(self, question: Question) -> bool:
        return bool(question.choices) and self.settings.answer_mode == "auto"

    def uses_chat(self, question: Question) -> bool:
        settings = self.settings
        if settings.chat != "auto" or not self.tokenizer.chat_template:
            return settings.chat == "yes"
        deployed = settings.system_prompt or settings.chat_template_kwargs or question.history
        return bool(deployed) or not (self.ranks(question) or settings.grader == "exact")

    def template(self, question: Question) -> str:
        if self.settings.question_template is not None:
            given = self.settings.question_template
            return "{context}\n\n" + given if question.context and "{context}" not in given else given
        context = "{context}\n\n" if question.context else ""
        listed = self.settings.list_choices == "yes" or (
            self.settings.list_choices == "auto" and not self.ranks(question)
        )
        choices = "Choices: {choices}\n" if question.choices and listed else ""
        if self.uses_chat(question):
            return f"{context}{{question}}\n{choices}".rstrip()
        return f"{context}{choices}Question: {{question}}\nAnswer:"

    def messages(self, question: Question, hint: str = "") -> list[dict[str, str]]:
        parts = {
            "question": question.question,
            "choices": ", ".join(question.choices),
            "context": question.context or "",
        }
        text = (hint and hint + "\n") + filled(self.template(question), **parts)
        turns = list(question.history)
        if self.settings.system_prompt and not any(turn["role"] == "system" for turn in turns):
            turns.insert(0, {"role": "system", "content": self.settings.system_prompt})
        return [*turns, {"role": "user", "content": text}]

    def prompt(self, question: Question, *, hint: str = "", thinking: bool = False) -> Prompt:
        """Return the text up to the answer. With `thinking`, up to the reply, as the model is served."""
        turns = self.messages(question, hint)
        if self.uses_chat(question):
            return self.conversation(turns, thinking=thinking)
        return Prompt("\n\n".join(turn["content"] for turn in turns), False, "\n")

    def conversation(self, messages: list[dict[str, str]], *, thinking: bool = False) -> Prompt:
        opening = self._render(messages, add_generation_prompt=True)
        head, _, tail = self._render([*messages, {"role": "assistant", "content": REPLY}]).partition(REPLY)
        text = opening if thinking else self._before_reply(messages, opening, head)
        return Prompt(text, True, tail.rstrip() or self.tokenizer.eos_token or "", opens_reply=True)

    def _before_reply(self, messages: list[dict[str, str]], opening: str, head: str) -> str:
        """Return the text after which a served model begins its reply, if it does not stop to reason.

        `opening` is what a server writes, and `head` what the template puts before a reply that is already there.
        """
        if end := pending_end(opening):
            return head if head.rstrip().endswith(end) else opening + end + "\n\n" * (end == "</think>")
        if opening.startswith(head):
            return opening
        if is_empty_thought(head.removeprefix(opening)):  # which a model that never reasons would not write
            reasons = self._render(messages, add_generation_prompt=True, enable_thinking=False) != opening
            return head if reasons else opening
        return head

    def _render(self, messages: list[dict[str, str]], **options: bool) -> str:
        if not self.tokenizer.chat_template:
            raise RectifyError("The data holds conversations, but the tokenizer has no chat template.")
        try:
            return str(self.tokenizer.apply_chat_template(messages, tokenize=False, **self.template_kwargs | options))
        except TemplateError as error:
            raise RectifyError(f"The model's chat template refused the conversation: {error}") from None

    def encode(self, prompt: Prompt, completion: str = "") -> list[int]:
        ids: list[int] = self.tokenizer.encode(prompt.text + completion, add_special_tokens=not prompt.chat)
        appended = not prompt.chat and ids[-1:] == [self.tokenizer.eos_token_id] and self._appends_eos()
        return ids[:-1] if appended else ids

    def _appends_eos(self) -> bool:
        return bool(self.tokenizer.encode("a")[-1] == self.tokenizer.eos_token_id)

    def span(self, prompt: Prompt, completion: str) -> Span:
        """Encode the two together, since tokens may merge where they meet."""
        ids = self.encode(prompt, completion)
        return Span(ids, max(shared_length(self.encode(prompt), ids), 1))

    def before_answer(self, question: Question) -> Prompt:
        return self.prompt(question).then(self.settings.answer_lead if self.ranks(question) else "")

    def answer(self, question: Question, text: str, ends: bool = False) -> Span:
        """Encode a question with `text` as its answer. With `ends`, the reply stops there."""
        prompt = self.before_answer(question)
        return self.span(prompt, prompt.spaced(text) + (prompt.end if ends else ""))

    def choices(self, question: Question) -> list[Span]:
        return [self.answer(question, choice) for choice in question.choices]

    def answers_in_sentences(self, question: Question) -> bool:
        return self.uses_chat(question) and not self.ranks(question) and self.settings.grader != "exact"
