"""A release together with today's corrections and what generates its replies."""

from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass

from ..scope.check import Fault
from ..scope.routing import Route, Router
from .checking import Checked
from .local import LocalModel
from .protocol import ChatRequest, Head, response_of
from .release import Release
from .remote import RemoteModel


@dataclass(eq=False)
class Deployment:
    release: Release
    router: Router
    model: LocalModel | RemoteModel

    async def respond(
        self, request: ChatRequest, route: Route, faults: list[Fault]
    ) -> AsyncGenerator[Head | bytes, None]:
        """Yield the response, and add to `faults` what the check replaces in it."""
        async with AsyncExitStack() as stack:
            if isinstance(self.model, RemoteModel):
                items = self.model.forward(request, route)
            else:
                pieces = self.model.pieces(request, route.messages, route.adapted)
                items = response_of(await stack.enter_async_context(aclosing(pieces)), request, self.release.name)
            await stack.enter_async_context(aclosing(items))
            checked = Checked(route.check, request.is_structured) if route.check else None
            if checked:
                items = await stack.enter_async_context(aclosing(checked.response(items)))
            async for item in items:
                faults[:] = checked.faults if checked else ()
                yield item._replace(opens=route.opens, notes=route.notes) if isinstance(item, Head) else item
