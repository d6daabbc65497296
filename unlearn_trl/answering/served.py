"""The client of an OpenAI-compatible server."""

import json
import logging
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cached_property
from typing import TypeVar

import urllib3

from ..data.records import Json
from ..errors import RectifyError
from .chat_model import Chat, ChatModel, Written
from .reasoning import MARKS, REASONING_TOKENS

logger = logging.getLogger(__name__)

T = TypeVar("T")
GREETING = [{"role": "user", "content": "Say hello."}]
IN_FLIGHT = 32  # requests at a time

# A server applies the penalty of the model's generation config at temperature 0 too. These are vLLM's and llama.cpp's.
NO_PENALTY = {"repetition_penalty": 1.0, "repeat_penalty": 1.0}
TIMEOUT = urllib3.Timeout(connect=10, read=1200)  # a request may wait in the server's queue behind all the others
RETRY = urllib3.Retry(
    total=4, backoff_factor=1, status_forcelist=(408, 429, 500, 502, 503, 504), allowed_methods=None,
    raise_on_status=False, retry_after_max=60,
)  # fmt: skip


def is_url(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


class BadRequest(RectifyError):
    """The server has refused the request's own content. `said` is its whole reason."""

    def __init__(self, message: str, said: str) -> None:
        super().__init__(message)
        self.said = said


def _adapted(parameters: Json, refusal: str) -> Json | None:
    """Return the parameters to try after a refusal, or None if none is left to change.

    One kind changes at a time, and the temperature last, since a refusal may quote the whole request.
    """
    named = [name for name in parameters if name in refusal]
    penalties = [name for name in NO_PENALTY if name in parameters]
    if dropped := [name for name in penalties if name in named] or penalties * (not named):
        return {name: value for name, value in parameters.items() if name not in dropped}
    if "max_tokens" in named:
        return {"max_completion_tokens" if name == "max_tokens" else name: value for name, value in parameters.items()}
    if "temperature" in named:
        return {name: value for name, value in parameters.items() if name != "temperature"}
    return None


class Server(ChatModel):
    """The address ends in `/v1`, and then in `#NAME` if the server has several models."""

    def __init__(self, address: str, role: str = "server") -> None:
        """Each `role` has its own variable for a key. OpenAI's own is not read, since it would go to any server."""
        self.role, self.key_variable = role, f"RECTIFY_{role.upper()}_KEY"
        url, _, self.named = address.partition("#")
        self.url, self.key = url.rstrip("/"), os.environ.get(self.key_variable, "").strip()
        if "@" in self.url or "?" in self.url:
            raise RectifyError(f"The {self.role}'s address is stored with the run. Put its key in {self.key_variable}.")
        if not (self.key.isascii() and self.key.isprintable()):
            raise RectifyError(f"{self.key_variable} holds a character that no key has. Copy the key again.")
        self.headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        self.parameters: Json = {"max_tokens": None, "temperature": 0, **NO_PENALTY}  # None stands for the limit
        self.reasons: bool | None = None  # unknown until a reply is cut off or holds reasoning
        self.opens_thought = False  # its chat template writes the mark that opens the reasoning
        self.room = REASONING_TOKENS
        self._connections, self._finding_out = urllib3.PoolManager(maxsize=IN_FLIGHT), threading.Lock()

    def _without_key(self, text: str) -> str:
        """Hide the key, also where JSON has put backslashes in it."""
        return re.sub(r"\\*".join(map(re.escape, self.key)), "[the key]", text) if self.key else text

    def _request(self, path: str, read: Callable[[Json], T], body: Json | None = None) -> T:
        url = self.url + path
        try:
            response = self._connections.request(
                "POST" if body else "GET", url, json=body, headers=self.headers, timeout=TIMEOUT, retries=RETRY,
                redirect=False,
            )  # fmt: skip
        except urllib3.exceptions.HTTPError as error:
            reason = self._without_key(str(getattr(error, "reason", error)))
            raise RectifyError(f"The {self.role} at {url} cannot be reached: {reason}") from None
        said = response.data.decode(errors="replace")
        if response.status != 200:
            hints = {401: f" Check {self.key_variable}.", 404: " Its address usually ends in /v1."}
            hint, shown = hints.get(response.status, ""), self._without_key(said)[:300]
            message = f"The {self.role} at {url} answered with status {response.status}.{hint} {shown}"
            raise BadRequest(message, said) if response.status in (400, 422) else RectifyError(message)
        try:
            return read(json.loads(said))
        except (ValueError, LookupError, TypeError, AttributeError):
            shown = self._without_key(said)[:300]
            raise RectifyError(f"The {self.role} at {url} does not answer as OpenAI's API does: {shown}") from None

    @cached_property
    def model(self) -> str:
        names = [self.named] if self.named else self._request("/models", lambda got: [m["id"] for m in got["data"]])
        if len(names) != 1:
            raise RectifyError(f"Choose a model with {self.url}#NAME. It has: {', '.join(names[:20])}.")
        return str(names[0])

    def _read(self, completion: Json) -> Written:
        choice = completion["choices"][0]
        message, cut_off = choice["message"], choice.get("finish_reason") == "length"
        apart = bool(message.get("reasoning_content") or message.get("reasoning"))  # the server has split it off
        if apart or (message.get("content") and not cut_off):
            self.opens_thought = not apart and _lacks_opening_mark(message["content"])
        written = Written.of(message.get("content") or "", cut_off, self.opens_thought)
        if apart or written.thought or (cut_off and not written):
            self.reasons = True
        return written

    def _complete(self, chat: Chat, limit: int, options: Json) -> Written:
        """Ask once, and again with other parameters if the server refuses ours, as OpenAI's reasoning models do."""
        parameters = self.parameters
        while True:
            body = {name: limit if value is None else value for name, value in parameters.items()}
            try:
                written = self._request(
                    "/chat/completions", self._read, {"model": self.model, "messages": chat, **body, **options}
                )
                break
            except BadRequest as refusal:
                if (adapted := _adapted(parameters, refusal.said)) is None:
                    raise
                parameters = adapted
        if "temperature" in self.parameters and "temperature" not in parameters:
            logger.warning(f"{self.model} at {self.url} refuses temperature 0, so its replies may vary by chance.")
        self.parameters = parameters
        return written

    def _with_room(self, chat: Chat, limit: int, options: Json) -> Written:
        """Add room for reasoning, or half as much for as long as the server finds it too much for its context."""
        room = self.room
        while True:
            try:
                return self._complete(chat, limit + room, options)
            except BadRequest:
                if not room:
                    raise
                room //= 2

    def reply(self, chat: Chat, limit: int, **options: object) -> Written:
        """Return the greedy reply in `limit` tokens. A model that reasons first gets room for that as well.

        Reasoning whose opening mark is the template's looks like any reply that was cut off. So at the first such reply
        the model is greeted, with room to reason. The chat itself could loop through all of that room.
        """
        if self.reasons:
            return self._with_room(chat, limit, options)
        short = self._complete(chat, limit, options)
        if not short.cut_off or self.reasons is False:
            return short
        with self._finding_out:
            if self.reasons is None:
                self._with_room(GREETING, limit, options)
                self.reasons = bool(self.reasons)
        return self._with_room(chat, limit, options) if self.reasons else short

    def replies(self, chats: Sequence[Chat], limit: int, **options: object) -> Iterator[tuple[int, Written]]:
        """The first chat goes alone, since it shows which parameters the server takes."""
        yield from ((0, self.reply(chat, limit, **options)) for chat in chats[:1])
        pool = ThreadPoolExecutor(IN_FLIGHT)
        try:
            places = {pool.submit(self.reply, chat, limit, **options): i for i, chat in enumerate(chats[1:], 1)}
            yield from ((places[done], done.result()) for done in as_completed(places))
        finally:
            pool.shutdown(cancel_futures=True)


def _lacks_opening_mark(text: str) -> bool:
    return any(end in text and start not in text for start, end in MARKS.items())
