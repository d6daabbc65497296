"""The client of the server that does the generating: any that speaks OpenAI's chat API."""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

import httpx2

from ..data.records import Json
from ..errors import RectifyError
from .protocol import JSON, ApiError, Unavailable

KEY_VARIABLE = "RECTIFY_UPSTREAM_KEY"
TIMEOUT = httpx2.Timeout(600, connect=5)
UNLIMITED = httpx2.Limits(max_connections=None, max_keepalive_connections=None)  # `max_concurrent` bounds them
RETRY_EVERY = 0.5  # seconds between looks at an upstream that is down
CHAT = "chat/completions"


class Adapter(NamedTuple):
    """An adapter as the upstream lists it."""

    name: str  # vLLM's, SGLang's or Ollama's name, or llama.cpp's id
    path: str  # empty for a model that is not listed as an adapter, which is asked only if the user names it
    base: str | None  # the name of its model, and None in llama.cpp

    def __str__(self) -> str:
        return f"{self.name} ({self.path})" if self.path else self.name


class Upstream:
    """The address usually ends in `/v1`. After it, `#NAME` sends every request to that model."""

    def __init__(self, address: str) -> None:
        address, _, self.model = address.partition("#")
        try:
            url = httpx2.URL(address.rstrip("/"))
        except httpx2.InvalidURL:
            url = httpx2.URL()
        if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
            raise RectifyError(f"--upstream must look like http://127.0.0.1:8080/v1. Put a key in {KEY_VARIABLE}.")
        self.url = f"{url}/v1" if url.path == "/" else str(url)
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise RectifyError(f"{KEY_VARIABLE} holds a character that no key has. Copy the key again.")
        self.client = httpx2.AsyncClient(
            base_url=self.url, headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=TIMEOUT,
            transport=httpx2.AsyncHTTPTransport(limits=UNLIMITED),  # with its own transport, it uses no proxy
        )  # fmt: skip
        self.outages = 0  # after one, it may have started again with other weights

    @asynccontextmanager
    async def request(self, path: str, body: Json | bytes | None = None) -> AsyncIterator[httpx2.Response]:
        """Send a request. Leaving the context closes it, which stops the upstream's generation."""
        content = json.dumps(body).encode() if isinstance(body, dict) else body
        method, headers = ("POST", {"Content-Type": JSON}) if content else ("GET", {})
        try:
            async with self.client.stream(method, path, content=content, headers=headers) as response:
                if response.status_code in (502, 503, 504):
                    self.outages += 1
                    raise Unavailable(f"The upstream is not ready: it answers with status {response.status_code}.")
                if response.status_code in (401, 403):  # its body could repeat our key
                    raise ApiError(502, f"The upstream refuses this server's key. Set {KEY_VARIABLE}.")
                yield response
        except httpx2.ReadTimeout:
            raise ApiError(504, f"The upstream said nothing for {TIMEOUT.read} seconds.") from None
        except httpx2.TransportError as error:
            self.outages += isinstance(error, httpx2.ConnectError)
            raise Unavailable(f"The upstream cannot be reached ({type(error).__name__}).") from None

    async def _get(self, path: str) -> bytes:
        async with self.request(path) as response:
            return await response.aread()

    async def models(self) -> list[Json]:
        """Return the models that it lists, or none if it has no such list."""
        try:
            return [model for model in json.loads(await self._get("models"))["data"] if "id" in model]
        except (ValueError, LookupError, TypeError):
            return []

    async def adapters(self) -> list[Adapter]:
        models = await self.models()
        try:
            if any(model.get("owned_by") == "llamacpp" for model in models):
                listed = json.loads(await self._get(f"{self.url.removesuffix('/v1')}/lora-adapters"))
                return [Adapter(str(adapter["id"]), adapter["path"], None) for adapter in listed]
            if listed := [Adapter(m["id"], m.get("root") or m["id"], m["parent"]) for m in models if m.get("parent")]:
                return listed
            # Ollama lists a corrected model as any other, so there `#NAME` names the original.
            names = [model["id"].removesuffix(":latest") for model in models] if self.model else []
            return [Adapter(name, "", self.model) for name in names if name != self.model.removesuffix(":latest")]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ApiError(502, "The upstream does not list its adapters as vLLM or llama.cpp does.") from None

    async def until_up(self) -> None:
        """Wait for it to answer a request that costs nothing."""
        while True:
            await asyncio.sleep(RETRY_EVERY)
            try:
                await self.models()
                return
            except Unavailable:
                continue
