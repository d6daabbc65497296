"""Starts the server, and stops it once the requests under way are answered."""

import asyncio
import gc
import logging
import os
import socket
from contextlib import suppress

import uvicorn

from ..errors import RectifyError
from ..settings import ServeSettings
from .app import LOOPBACK, make_app
from .service import Service

logger = logging.getLogger(__name__)

KEY_VARIABLE = "RECTIFY_API_KEY"
COLLECT_EVERY = 100_000  # objects. At the usual 700, reading a large sheet scans all loaded libraries several times.
GRACE_SECONDS = 60  # for the requests under way when the server is told to stop


def key_for(host: str) -> str | None:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not key and host not in LOOPBACK:
        raise RectifyError(f"Others could reach the model on {host!r}. Set {KEY_VARIABLE} to a key for them to send.")
    return key or None


class Server:
    """The port is taken at once, so that a busy one is refused before any model loads."""

    def __init__(self, settings: ServeSettings) -> None:
        host, key, self.service = settings.host, key_for(settings.host), Service(settings)
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self.socket = socket.create_server((host, settings.port), family=family)
        except OSError as error:
            raise RectifyError(f"Cannot listen on {host}: {error.strerror}. Check --host and --port.") from None
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or small writes wait for each other
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.socket.getsockname()[1]}/v1"
        config = uvicorn.Config(
            make_app(self.service, key), log_config=None, access_log=False, lifespan="off", ws="none",
            timeout_graceful_shutdown=GRACE_SECONDS,
        )  # fmt: skip
        self.uvicorn = uvicorn.Server(config)

    async def run(self) -> None:
        with self.socket:
            await self.service.start()
            logger.info(f"Listening on {self.url}")
            watching = asyncio.create_task(self.service.watch())
            try:
                await self.uvicorn.serve([self.socket])
            finally:
                watching.cancel()
                if upstream := self.service.loader.upstream:
                    await upstream.client.aclose()


def serve(settings: ServeSettings) -> None:
    gc.set_threshold(COLLECT_EVERY)
    with suppress(KeyboardInterrupt):  # the usual way to stop a server
        asyncio.run(Server(settings).run())
