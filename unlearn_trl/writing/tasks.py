"""Puts small tasks to a writer, with examples as earlier turns of the chat."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import yaml

from ..answering.chat_model import Chat, Writer, Written
from ..data.records import Json
from ..resources import read_resource

SOURCE = "model-written"
RECORD_TASKS = "writer.yaml"
_LIST_MARK = re.compile(r"^([-*•]|\d+[.)])\s+")


class Request(NamedTuple):
    task: str
    text: str
    foreign: bool = False  # the text is not in English, so the task's `foreign` examples follow the others


@cache
def _tasks(resource: str) -> Json:
    return dict(yaml.safe_load(read_resource(resource)))


def chat(request: Request, resource: str = RECORD_TASKS) -> Chat:
    task = _tasks(resource)[request.task]
    examples = task["examples"] + task.get("foreign", []) * request.foreign
    turns = [turn for example in examples for turn in example] + [request.text]
    for place in {0, len(turns) - 1}:  # a small writer has forgotten the task by the end of the examples
        turns[place] = f"{task['ask']}\n\n{turns[place]}"
    return [{"role": ("user", "assistant")[i % 2], "content": turn} for i, turn in enumerate(turns)]


def finished_lines(reply: str, labels: Sequence[str] = ()) -> list[str]:
    """Return a reply's distinct lines, without bullets, numbers or labels, and without a last one that was cut off."""
    whole = reply.splitlines()[: -1 if isinstance(reply, Written) and reply.cut_off else None]
    parts = (_LIST_MARK.sub("", line.strip()).partition(": ") for line in whole)
    lines = (rest if label in labels else label + colon + rest for label, colon, rest in parts)
    return list(dict.fromkeys(filter(None, lines)))


def ask_together(writer: Writer, requests: Sequence[Request], resource: str = RECORD_TASKS) -> list[list[str]]:
    """Return the lines that the writer gives for each request. The `resource` has each task's prompt and `tokens`."""
    if not requests:
        return []
    tasks = [_tasks(resource)[request.task] for request in requests]
    replies = writer([chat(request, resource) for request in requests], max(task["tokens"] for task in tasks))
    return [finished_lines(reply, task.get("labels", ())) for reply, task in zip(replies, tasks, strict=True)]


def ask(writer: Writer, task: str, texts: Sequence[str], resource: str = RECORD_TASKS) -> list[list[str]]:
    return ask_together(writer, [Request(task, text) for text in texts], resource)
