"""A release together with what generates its replies."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from ..scope.routing import Route, route
from ..scope.scope import Conversation
from .local import LocalModel
from .protocol import ChatRequest, Head, response_of
from .release import Release
from .remote import RemoteModel


@dataclass(eq=False)
class Deployment:
    release: Release
    model: LocalModel | RemoteModel

    def route(self, conversations: list[Conversation]) -> list[Route]:
        return route(self.release.scope, conversations)

    async def respond(self, request: ChatRequest, route: Route) -> AsyncGenerator[Head | bytes, None]:
        pieces = self.model.pieces(request, route.messages, route.adapted, request.limit)
        if isinstance(self.model, RemoteModel):
            items = self.model.forward(request, route.messages, route.adapted)
        else:
            items = response_of(pieces, request, self.release.name)
        async with aclosing(pieces), aclosing(items):
            async for item in items:
                yield item._replace(opens=route.opens) if isinstance(item, Head) else item
