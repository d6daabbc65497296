"""Writes an Ollama Modelfile. Ollama cannot read a Jinja chat template, and where it knows no match it sends none."""

import json
from typing import NamedTuple

from ..data.records import Json
from ..errors import RectifyError

SYSTEM, FIRST, REPLY, LAST = (f"\ue000{name}\ue000" for name in ("system", "first", "reply", "last"))
CONVERSATION: list[Json] = [
    {"role": "user", "content": FIRST},
    {"role": "assistant", "content": REPLY},
    {"role": "user", "content": LAST},
]


class ChatFormat(NamedTuple):
    """The text that a chat template puts around the messages."""

    usual_opening: str  # all before the first user turn's text, where the request has no system prompt
    before_system: str
    after_system: str
    after_user: str
    after_assistant: str
    after_last: str  # which opens the reply

    @classmethod
    def of(cls, usual: str, with_system: str) -> "ChatFormat":
        """Read it off two prompts for `CONVERSATION`: under the run's own system prompt, and under `SYSTEM`."""
        pieces, rest = [], with_system
        for mark in (SYSTEM, FIRST, REPLY, LAST):
            before, found, rest = rest.partition(mark)
            if not found:
                raise RectifyError("This chat template moves its messages, so no Modelfile can be made of it.")
            pieces.append(before)
        return cls(usual.partition(FIRST)[0], *pieces, rest)  # type: ignore[call-arg]


def _literal(text: str) -> str:
    """Return a Go string that prints the text. Nothing in it can act as a template, or end the Modelfile's quotes."""
    return "{{ " + '"' + json.dumps(text, ensure_ascii=False)[1:-1].replace('\\"', "\\u0022") + '" }}'


def modelfile(chat: ChatFormat, weights: str, adapter: str | None = None) -> str:
    """Return a Modelfile that prompts as the run did, and replies greedily, as the verdict judged."""
    usual, before_system, after_system, after_user, after_assistant, after_last = map(_literal, chat)
    template = (
        f"{{{{ if .System }}}}{before_system}{{{{ .System }}}}{after_system}{{{{ else }}}}{usual}{{{{ end }}}}"
        '{{ range $i, $turn := .Messages }}{{ if eq .Role "user" }}{{ .Content }}'
        f"{{{{ if eq (len (slice $.Messages $i)) 1 }}}}{after_last}{{{{ else }}}}{after_user}{{{{ end }}}}"
        f'{{{{ else if eq .Role "assistant" }}}}{{{{ .Content }}}}{after_assistant}{{{{ end }}}}{{{{ end }}}}'
    )
    lines = [f"FROM ./{weights}", *([f"ADAPTER ./{adapter}"] if adapter else []), f'TEMPLATE """{template}"""']
    return "\n".join([*lines, "PARAMETER temperature 0", "PARAMETER repeat_penalty 1", ""])
