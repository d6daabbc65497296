"""Turns what a command names into a deployment, at the start and whenever the run changes."""

import asyncio
import logging
from dataclasses import replace

from ..answering.served import is_url
from ..data.watched import WatchedRows
from ..errors import RectifyError
from ..evaluation.verdict import SHIP, SHIP_SCOPED
from ..scope.routing import Router
from ..settings import ChatSettings
from .deployment import Deployment
from .local import LocalModel
from .pairing import Pairing
from .release import Release
from .remote import RemoteModel
from .upstream import Upstream

logger = logging.getLogger(__name__)


class Loader:
    """`release` is the first, whose run says how the files of `--data` are read and which URL it was judged on."""

    def __init__(self, settings: ChatSettings, release: Release, force: bool) -> None:
        self.settings, self.force, model = settings, force, release.model.model or ""
        address = settings.upstream or (model if is_url(model) else None)
        self.upstream = Upstream(address) if address else None
        self.files = WatchedRows(settings.data, release.reading) if settings.data else None

    def router(self, release: Release, current: Deployment | None = None) -> Router:
        """Return the release's router with today's rows."""
        router = release.router
        if self.files:
            router = replace(router, rows=self.files.rows, sheet=current.router.sheet if current else None)
        if router.scope is not None:
            router.scope.load_models()
        return router

    async def model(self, release: Release, current: Deployment | None = None) -> LocalModel | RemoteModel:
        if self.upstream:
            return await self._remote(self.upstream, release)
        if current and _model_key(current.release) == _model_key(release):
            return current.model
        model = await asyncio.to_thread(release.as_judged, self.force)
        return await asyncio.to_thread(LocalModel, model, release.template_kwargs, self.settings.max_tokens)

    async def _remote(self, upstream: Upstream, release: Release) -> RemoteModel:
        if release.router.adapter == "none":
            await upstream.models()  # a wrong address or key is refused at the start
            return RemoteModel(upstream, release.template_kwargs)
        if release.router.adapter == "always":
            raise RectifyError(f"{release.path} has no scope, so there is nothing to choose. Call the upstream itself.")
        pairing = Pairing(upstream, release, self.settings.upstream_adapter)
        return RemoteModel(upstream, release.template_kwargs, (pairing, await pairing.find()))

    async def deploy(self, release: Release) -> Deployment:
        router = await asyncio.to_thread(self.router, release)
        return Deployment(release, router, await self.model(release))


def _model_key(release: Release) -> tuple[object, ...]:
    return release.weights, release.template_kwargs, release.model.load_in_4bit


def summary(deployment: Deployment) -> str:
    """Say what is served, and how."""
    release, router, model = deployment.release, deployment.router, deployment.model
    parts = ["always on"] if router.adapter == "always" else []
    if router.adapter == "scoped":
        paired = f" {model.switch.adapter} on the upstream" if isinstance(model, RemoteModel) and model.switch else ""
        parts.append(f"{len(router.served)} corrections by its adapter{paired}")
    if router.sheet is not None:
        parts.append(f"{len(router.notes)} corrections as notes")
    text = f"{release.path or release.name}: {', and '.join(parts)}."
    text += f" The adapter is off for {len(router.stale)} that have since changed or gone." * bool(router.stale)
    return text + f" Verdict: {release.decision or 'none'}." * bool(release.path)


def announce(deployment: Deployment) -> None:
    release = deployment.release
    is_sound = release.path is None or release.decision in (SHIP, SHIP_SCOPED)
    logger.log(logging.INFO if is_sound else logging.WARNING, f"Serving {summary(deployment)}")
