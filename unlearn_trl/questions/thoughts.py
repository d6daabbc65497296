"""The marks around a model's reasoning, which is neither graded nor taught."""

import re

MARKS = {  # what opens it, and what ends it
    "<think>": "</think>",
    "[THINK]": "[/THINK]",  # Mistral
    "<|channel>thought": "<channel|>",  # Gemma 4
    "<|channel|>analysis": "<|channel|>final<|message|>",  # gpt-oss
}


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
