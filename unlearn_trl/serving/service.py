"""Answers requests with the current deployment, and replaces that when the run or the corrections change."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from dataclasses import replace

from ..data.records import Json
from ..errors import RectifyError
from ..scope.check import Fault
from ..scope.routing import Route
from ..settings import ServeSettings
from .deployment import Deployment
from .loader import Loader, announce
from .message_log import MessageLog, entry_for
from .pairing import NotPaired
from .protocol import ApiError, ChatRequest, Head, Unavailable
from .release import Release, find_release, stamp

logger = logging.getLogger(__name__)

WATCH_EVERY, WATCH_FILES_EVERY = 2.0, 0.1  # seconds between looks at the run folder, and at the files of `--data`
PAIR_EVERY = 30.0  # seconds after which an upstream with the same list of adapters is asked about them again
PATIENCE, MOST_SENDS = 60.0, 3  # the seconds for which a request waits for an upstream, and how often it is sent
LONG_REQUEST = 4096  # bytes, from which a request is routed apart from the short ones, so that they need not wait


class Service:
    current: Deployment  # a request keeps the one that it began with
    loader: Loader

    def __init__(self, settings: ServeSettings) -> None:
        self.settings = settings
        self.log = MessageLog(settings.log) if settings.log else None
        self.short, self.long = ThreadPoolExecutor(1, "router"), ThreadPoolExecutor(1, "router of long requests")
        self.changing = asyncio.Lock()

    def _release(self) -> Release:
        release = find_release(self.settings)
        release.check_verdict(self.settings.force)
        return release

    async def start(self) -> None:
        self.stamp, release = stamp(self.settings), await asyncio.to_thread(self._release)
        self.loader = await asyncio.to_thread(Loader, self.settings, release, self.settings.force)
        try:
            self.current = await self.loader.deploy(release)
        except ApiError as error:
            raise RectifyError(f"{error} Check --upstream {self.settings.upstream or release.model.model}.") from None
        announce(self.current)

    async def watch(self) -> None:
        await asyncio.gather(self._watch_run(), self._watch_files())

    async def _watch_files(self) -> None:
        while files := self.loader.files:
            await asyncio.sleep(WATCH_FILES_EVERY)
            try:
                if await asyncio.to_thread(files.refresh):
                    async with self.changing:
                        router = await asyncio.to_thread(self.loader.router, self.current.release, self.current)
                        self.current = replace(self.current, router=router)
                    announce(self.current)
            except Exception as error:
                logger.warning(f"The last good corrections stay in force. {error}")

    async def _watch_run(self) -> None:
        """Take up each new run once it is evaluated and loaded. One that cannot be served leaves the old in place."""
        release, said, tried = None, "", (list[object](), 0.0)
        while self.current.release.path:
            await asyncio.sleep(WATCH_EVERY)
            try:
                if (now := await asyncio.to_thread(stamp, self.settings)) != self.stamp:
                    self.stamp, release, tried = now, None, ([], 0.0)
                    release = await asyncio.to_thread(self._release)
                if release is None:
                    continue
                if release.decision is None:  # even with `force`, since the run may still be writing
                    raise RectifyError(f"{release.path} has no verdict yet.")
                listed: list[object] = [*await self.loader.upstream.adapters()] if self.loader.upstream else []
                if listed != tried[0] or time.monotonic() > tried[1]:
                    tried = listed, time.monotonic() + PAIR_EVERY
                    await self._take_up(release)
                    release, said = None, ""
            except Exception as error:
                release = release if isinstance(error, NotPaired | ApiError) else None  # the upstream may yet change
                if str(error) != said:
                    logger.warning(f"The run has changed, and the earlier one is still served. {error}")
                said = str(error)

    async def _take_up(self, release: Release) -> None:
        model = await self.loader.model(release, self.current)
        async with self.changing:
            router = await asyncio.to_thread(self.loader.router, release, self.current)
            if await asyncio.to_thread(stamp, self.settings) == self.stamp:  # or it has mixed two runs' files
                self.current = Deployment(release, router, model)
                announce(self.current)

    def _route(self, deployment: Deployment, request: ChatRequest) -> tuple[Route, Json]:
        (route,) = deployment.router.route([request.conversation(deployment.release.system_prompt)])
        return route, entry_for(route, deployment.router) if self.log else {}

    async def respond(self, request: ChatRequest) -> AsyncGenerator[Head | bytes, None]:
        """Yield the response. While none of it has gone out, a request that the upstream drops is sent again."""
        thread = self.long if len(request.raw) > LONG_REQUEST else self.short
        entry, faults, began, deadline = Json(), list[Fault](), False, None
        try:
            for sends in range(1, MOST_SENDS + 1):
                deployment, loop = self.current, asyncio.get_running_loop()
                route, entry = await loop.run_in_executor(thread, self._route, deployment, request)
                try:
                    async with aclosing(deployment.respond(request, route, faults)) as items:
                        async for item in items:
                            began = True
                            yield item
                    return
                except Unavailable:
                    deadline = deadline or time.monotonic() + PATIENCE
                    if began or sends == MOST_SENDS or not await self._upstream_returns(deadline):
                        raise
        finally:
            if self.log and entry:
                self.log.record(entry, faults)

    async def _upstream_returns(self, deadline: float) -> bool:
        assert self.loader.upstream
        with suppress(TimeoutError):
            await asyncio.wait_for(self.loader.upstream.until_up(), deadline - time.monotonic())
            return True
        return False
