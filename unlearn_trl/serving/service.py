"""Answers requests with the current deployment, and replaces that when the run changes."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from dataclasses import dataclass

from ..errors import RectifyError
from ..scope.routing import Route, last_message
from ..scope.scope import Conversation
from ..settings import ServeSettings
from .deployment import Deployment
from .loader import Loader, NotPaired, announce
from .message_log import MessageLog
from .protocol import ApiError, ChatRequest, Head, Unavailable
from .release import stamp

logger = logging.getLogger(__name__)

WATCH_EVERY = 2.0  # seconds between looks at the run folder
PATIENCE, RETRY_EVERY = 60.0, 0.5  # seconds for which a request waits for an upstream that restarts


@dataclass
class _Waiting:
    deployment: Deployment
    conversation: Conversation
    record: bool
    route: Route | None = None


class Service:
    current: Deployment  # a request keeps the one that it began with

    def __init__(self, settings: ServeSettings) -> None:
        self.settings, self.loader = settings, Loader(settings)
        self.log = MessageLog(settings.log) if settings.log else None
        self.waiting: list[_Waiting] = []
        self.router = ThreadPoolExecutor(1, "router")

    async def start(self) -> None:
        self.stamp = stamp(self.settings)
        try:
            self.current = await self.loader.deploy(await asyncio.to_thread(self.loader.release))
        except ApiError as error:
            raise RectifyError(f"{error} Check --upstream {self.settings.upstream}.") from None
        announce(self.current)

    async def watch(self) -> None:
        """Take up each new run once it is evaluated and loaded. One that cannot be served leaves the old in place."""
        release, said = None, ""
        while True:
            await asyncio.sleep(WATCH_EVERY)
            try:
                if (now := await asyncio.to_thread(stamp, self.settings)) != self.stamp:
                    self.stamp, release = now, None
                    release = await asyncio.to_thread(self.loader.release)
                if release is None:
                    continue
                if release.decision is None:  # even with `force`, since the run may still be writing
                    raise RectifyError(f"{release.path} has no verdict yet.")
                deployment = await self.loader.deploy(release, self.current)
                if await asyncio.to_thread(stamp, self.settings) == self.stamp:  # or it has mixed two runs' files
                    self.current, said = deployment, ""
                    announce(deployment)
                del deployment  # which would keep a replaced model in memory
                release = None
            except Exception as error:
                release = release if isinstance(error, NotPaired | ApiError) else None  # the upstream may yet change
                if str(error) != said:
                    logger.warning(f"The run has changed, and the earlier one is still served. {error}")
                said = str(error)

    async def respond(self, request: ChatRequest) -> AsyncGenerator[Head | bytes, None]:
        """Yield the response. While none of it has been sent, a request that the upstream drops is sent again."""
        routed, deadline = None, None
        while True:
            if not routed or routed.deployment is not self.current:
                conversation = request.conversation(self.current.release.system_prompt)
                self.waiting.append(routed := _Waiting(self.current, conversation, record=not routed))
                await asyncio.get_running_loop().run_in_executor(self.router, self._route_waiting)
            if routed.route is None:
                raise ApiError(500, "The scope could not read this message.")
            began = False
            try:
                async with aclosing(routed.deployment.respond(request, routed.route)) as items:
                    async for item in items:
                        began = True
                        yield item
                return
            except Unavailable:
                deadline = deadline or time.monotonic() + PATIENCE
                if began or time.monotonic() > deadline:
                    raise
            await asyncio.sleep(RETRY_EVERY)

    def _route_waiting(self) -> None:
        """Route all conversations that have arrived by now, since the scope's models are quicker on a batch."""
        taken = [self.waiting.pop(0) for _ in range(len(self.waiting))]
        for deployment in {item.deployment for item in taken}:
            own = [item for item in taken if item.deployment is deployment]
            for item, route in zip(own, deployment.route([item.conversation for item in own]), strict=True):
                item.route = route
            if self.log and (new := [item for item in own if item.record]):
                messages = [last_message(item.conversation) for item in new]
                self.log.record(deployment.release.scope, messages, [list(i.route.opens) for i in new if i.route])
