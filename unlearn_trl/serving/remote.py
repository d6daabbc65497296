"""Generation by an upstream server, with the notes and the adapter that each request needs."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

import httpx2

from ..data.records import Json
from ..scope.notes import without_system_role
from ..scope.routing import Route
from ..scope.scope import Conversation
from .pairing import Pairing, Switch
from .protocol import EVENTS, JSON, ChatRequest, Head, Unavailable
from .upstream import CHAT, Upstream

PASSED_HEADERS = ("retry-after", "x-request-id", "x-ratelimit-")  # the beginnings of their names
REFUSALS = (400, 422, 500)  # how servers report that a chat template has raised an error


class RemoteModel:
    """Without a `paired` adapter, the upstream's model is used as it is."""

    def __init__(self, upstream: Upstream, template_kwargs: Json, paired: tuple[Pairing, Switch] | None = None) -> None:
        self.upstream, self.template_kwargs = upstream, template_kwargs
        self.pairing = paired[0] if paired else None
        self.switch = paired[1] if paired else None
        self._proved_at, self._proving = upstream.outages, asyncio.Lock()
        self._without_system = set[str | None]()  # the models that have refused a system role

    async def check(self) -> None:
        """An upstream may restart between two requests, and llama.cpp ignores a `lora` that it does not have."""
        listed = await self.upstream.adapters()
        if not (self.pairing and self.switch):
            return
        if self.switch.adapter not in listed:
            self._proved_at = -1
            raise Unavailable("The upstream does not have the adapter that belongs to this scope.")
        async with self._proving:
            if (outages := self.upstream.outages) != self._proved_at:
                if await self.pairing.objection(self.switch):
                    raise Unavailable("The upstream has come back with an adapter that lacks the taught answers.")
                self._proved_at = outages

    def _body(self, request: ChatRequest, messages: Conversation, adapted: bool) -> Json | bytes:
        """Return the client's own bytes if nothing needs adding."""
        given = request.model_dump(exclude_unset=True)
        body = given | {"messages": list(messages)} | ({"model": self.upstream.model} if self.upstream.model else {})
        if self.template_kwargs:
            body["chat_template_kwargs"] = self.template_kwargs | (request.chat_template_kwargs or {})
        if self.switch:
            defaults = self.switch.as_judged() if adapted else {}
            body |= {name: value for name, value in defaults.items() if body.get(name) is None}
            body |= self.switch.fields(adapted)
        return request.raw if body == given else body

    async def forward(self, request: ChatRequest, route: Route) -> AsyncGenerator[Head | bytes, None]:
        """Yield the upstream's own response. A system turn that we added and it refuses joins the user's first."""
        if route.adapted:
            await self.check()
        ways = [route.messages]
        if len(route.messages) > len(request.messages):
            folded = without_system_role(route.messages)
            ways = [folded] if request.model in self._without_system else [*ways, folded]
        for messages in ways:
            async with self.upstream.request(CHAT, self._body(request, messages, route.adapted)) as response:
                if messages is not ways[-1] and response.status_code in REFUSALS:
                    said = (await response.aread()).lower()
                    if b"role" in said or b"system" in said:
                        continue
                if messages is not route.messages and response.status_code == 200:
                    self._without_system.add(request.model)
                async with aclosing(_relayed(response)) as items:
                    async for item in items:
                        yield item
                return


async def _relayed(response: httpx2.Response) -> AsyncGenerator[Head | bytes, None]:
    """Yield a response. A stream goes in whole lines, so that an error can follow any of them."""
    passed = tuple((name, value) for name, value in response.headers.items() if name.startswith(PASSED_HEADERS))
    head = Head(response.status_code, response.headers.get("content-type", JSON), passed=passed)
    if not head.content_type.startswith(EVENTS):
        content = await response.aread()
        yield head
        yield content
        return
    began, last = False, b""
    async for lines in _whole_lines(response):
        if not began:
            yield head
        began, last = True, lines.strip() or last
        yield lines
    if not last.endswith(b"[DONE]"):
        raise Unavailable("The upstream's reply broke off.")


async def _whole_lines(response: httpx2.Response) -> AsyncIterator[bytes]:
    """Yield the body as it arrives, cut at line ends. `aiter_lines` would also cut at a U+2028 in the reply."""
    rest = b""
    async for received in response.aiter_bytes():
        lines, end, rest = (rest + received).rpartition(b"\n")
        if end:
            yield lines + end
    if rest.strip().endswith(b"[DONE]"):
        yield rest
