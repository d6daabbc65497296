"""The models that `--writer` can name: a local one, or an OpenAI-compatible server."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import urllib3

from ..errors import RectifyError
from ..settings import AnswerSettings, ModelSettings

Chat = list[dict[str, str]]
Writer = Callable[[Sequence[Chat], int], list[str]]  # replies to each chat, in at most so many tokens

KEY_VARIABLE = "RECTIFY_WRITER_KEY"  # not OpenAI's own variable, whose key would then go to any server
TIMEOUT = urllib3.Timeout(connect=10, read=300)
RETRY = urllib3.Retry(
    total=4, backoff_factor=1, status_forcelist=(408, 429, 500, 502, 503, 504), allowed_methods=None,
    raise_on_status=False, retry_after_max=60,
)  # fmt: skip


def is_url(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def writer_named(name: str) -> Writer:
    return ServerWriter(name) if is_url(name) else LocalWriter(name)


class LocalWriter:
    def __init__(self, name: str) -> None:
        from ..models import load_tokenizer  # loads torch
        from ..questions.evaluator import Evaluator

        self.name, tokenizer = name, load_tokenizer(name)
        if not tokenizer.chat_template:
            raise RectifyError(f"The writer {name!r} has no chat template. Name a model that follows instructions.")
        self.evaluator = Evaluator(tokenizer, AnswerSettings(chat="yes"))

    @cached_property
    def model(self) -> Any:
        from ..models import load_model

        return load_model(ModelSettings(model=self.name))

    def __call__(self, chats: Sequence[Chat], limit: int) -> list[str]:
        prompts = [self.evaluator.prompter.conversation(chat) for chat in chats]
        return [text for _, text, _ in sorted(self.evaluator.replies(self.model, prompts, limit))] if chats else []


class ServerWriter:
    """The address ends in `/v1`, and then in `#NAME` if the server has several models."""

    def __init__(self, address: str) -> None:
        url, _, self.named = address.partition("#")
        self.url, key = url.rstrip("/"), os.environ.get(KEY_VARIABLE)
        if "@" in self.url or "?" in self.url:
            raise RectifyError(f"The writer's address is stored with the run. Put its key in {KEY_VARIABLE} instead.")
        self.headers = {"Authorization": f"Bearer {key}"} if key else {}

    def _request(self, path: str, read: Callable[[Any], Any], body: Any = None) -> Any:
        url = self.url + path
        try:
            response = urllib3.request(
                "POST" if body else "GET", url, json=body, headers=self.headers, timeout=TIMEOUT, retries=RETRY,
                redirect=False,
            )  # fmt: skip
        except urllib3.exceptions.HTTPError as error:
            raise RectifyError(f"The writer at {url} cannot be reached: {getattr(error, 'reason', error)}") from None
        said = response.data[:300].decode(errors="replace")
        if response.status != 200:
            hint = {401: f" Set {KEY_VARIABLE}.", 404: " Its address usually ends in /v1."}.get(response.status, "")
            raise RectifyError(f"The writer at {url} answered with status {response.status}.{hint} {said}")
        try:
            return read(response.json())
        except (ValueError, LookupError, TypeError, AttributeError):
            raise RectifyError(f"The writer at {url} does not answer as OpenAI's API does: {said}") from None

    @cached_property
    def model(self) -> str:
        names = [self.named] if self.named else self._request("/models", lambda got: [m["id"] for m in got["data"]])
        if len(names) != 1:
            raise RectifyError(f"Choose a model with --writer {self.url}#NAME. It has: {', '.join(names[:20])}.")
        return str(names[0])

    def __call__(self, chats: Sequence[Chat], limit: int) -> list[str]:
        def reply(got: Any) -> str:
            return str((got["choices"][0]["message"]["content"] or "").strip())

        bodies = ({"model": self.model, "messages": chat, "max_tokens": limit, "temperature": 0} for chat in chats)
        return [self._request("/chat/completions", reply, body) for body in bodies]
