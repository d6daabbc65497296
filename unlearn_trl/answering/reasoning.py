"""Tells a model's reasoning from its reply, and switches it off where the chat template can."""

import re

from ..data.records import Json

MARKS = {  # what opens it, and what ends it
    "<think>": "</think>",
    "[THINK]": "[/THINK]",  # Mistral
    "<|channel>thought": "<channel|>",  # Gemma 4
    "<|channel|>analysis": "<|channel|>final<|message|>",  # gpt-oss
}
SWITCH = "enable_thinking"  # the variable of a chat template
REASONING_TOKENS = 4096  # that a model may use before its reply
_HEADER, _NEXT_ROLE = "<|message|>", "assistant"  # what gpt-oss writes around its reasoning, inside the marks


def default_variables(chat_template: object) -> Json:
    """Return the template's variables where the user sets none. Engines differ in their own default for reasoning."""
    return {SWITCH: False} if SWITCH in str(chat_template) else {}


def is_mark(token: str) -> bool:
    """Say whether a special token is part of a mark, and so must stay in a decoded reply."""
    return any(token in mark for pair in MARKS.items() for mark in pair)


def pending_end(prompt: str) -> str:
    """Return what ends the reasoning that the prompt has just opened, if it has."""
    return next((end for start, end in MARKS.items() if prompt.rstrip().endswith(start)), "")


def is_empty_thought(text: str) -> bool:
    return any(re.fullmatch(rf"\s*{re.escape(start)}\s*{re.escape(end)}\s*", text) for start, end in MARKS.items())


def after_thoughts(prompt: str, text: str) -> str:
    """Return the reply in what the model wrote, which is nothing if its reasoning never ended."""
    for end in MARKS.values():
        if end in text:
            return text.rpartition(end)[2].strip()
    return "" if pending_end(prompt) or any(start in text for start in MARKS) else text.strip()


def split_reasoning(prompt: str, text: str, ends: bool = True) -> tuple[str, str]:
    """Return the reasoning and the reply. Until the text `ends`, what may be part of a mark is held back."""
    rest, end = text.lstrip(), pending_end(prompt)
    for start, own_end in MARKS.items():
        if not end and rest.startswith((start, own_end)):
            rest, end = rest.removeprefix(start), own_end
    if not end:
        may_open = not ends and any(mark.startswith(rest) for pair in MARKS.items() for mark in pair)
        return "", "" if may_open else text
    thought, closed, reply = rest.partition(end)
    thought = thought.removeprefix(_HEADER).lstrip()
    if closed:
        thought = thought.removesuffix(_NEXT_ROLE) if end.endswith(_HEADER) else thought
    elif not ends:
        thought = thought[: -len(_NEXT_ROLE + end)]
    return thought.rstrip(), reply.lstrip()
