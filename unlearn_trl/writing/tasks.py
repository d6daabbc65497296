"""Puts one small task to a writer, with examples as earlier turns of the chat."""

import re
from collections.abc import Sequence
from functools import cache

import yaml

from ..answering.served import Chat, Writer, Written
from ..data.records import Json
from ..resources import read_resource

SOURCE = "model-written"
_LIST_MARK = re.compile(r"^([-*•]|\d+[.)])\s+")


@cache
def _tasks(resource: str) -> Json:
    return dict(yaml.safe_load(read_resource(resource)))


def chat(task: str, text: str, resource: str = "writer.yaml") -> Chat:
    own = _tasks(resource)[task]
    turns = [turn for example in own["examples"] for turn in example] + [text]
    turns[0] = f"{own['ask']}\n\n{turns[0]}"
    return [{"role": ("user", "assistant")[i % 2], "content": turn} for i, turn in enumerate(turns)]


def finished_lines(reply: str) -> list[str]:
    """Return a reply's distinct lines, without bullets or numbers, and without a last one that was cut off."""
    whole = reply.splitlines()[: -1 if isinstance(reply, Written) and reply.cut_off else None]
    return list(dict.fromkeys(filter(None, (_LIST_MARK.sub("", line.strip()) for line in whole))))


def ask(writer: Writer, task: str, texts: Sequence[str], resource: str = "writer.yaml") -> list[list[str]]:
    """Return the lines that the writer gives for each text. The `resource` has the task's prompt and its `tokens`."""
    if not texts:
        return []
    replies = writer([chat(task, text, resource) for text in texts], _tasks(resource)[task]["tokens"])
    return list(map(finished_lines, replies))
