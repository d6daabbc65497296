"""The HTTP side: the routes, the key, and the limits."""

import asyncio
import hmac
import logging
import time
from contextlib import aclosing
from urllib.parse import quote

from fastapi import Depends, FastAPI, Request
from fastapi.responses import JSONResponse, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from ..data.records import Json
from .protocol import JSON, ApiError, ChatRequest, Head, event
from .remote import RemoteModel
from .service import Service

logger = logging.getLogger(__name__)

LOOPBACK = ("127.0.0.1", "localhost", "::1")
READ_SECONDS = 30  # for a request's body, so that a stalled client does not keep its place
HEALTH_SECONDS = 10


def error_response(error: ApiError) -> Response:
    return JSONResponse(error.body(), error.status, {"Retry-After": "1"} if error.status in (429, 503) else None)


def _check_access(request: Request, key: str | None) -> None:
    if key:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode("latin-1"), key.encode()):
            raise ApiError(401, "The API key is missing or wrong.", "invalid_api_key")
    elif request.url.hostname not in LOOPBACK:  # a web page can point its own name at this machine
        raise ApiError(403, "Without a key in RECTIFY_API_KEY, this server answers only as 127.0.0.1 or localhost.")


async def _read(request: Request, most: int) -> ChatRequest:
    too_large = ApiError(413, f"The request is larger than {most} bytes.", "request_too_large")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    if not request.headers.get("content-type", "").lower().startswith(JSON):  # a web page can post any other type
        raise ApiError(415, f"Send the request with the header Content-Type: {JSON}.")
    body = bytearray()
    try:
        async with asyncio.timeout(READ_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise ApiError(408, f"The request did not arrive whole within {READ_SECONDS} seconds.") from None
    return ChatRequest.parse(bytes(body))


class Completion(Response):
    """One chat request. It keeps one of the `places` from its first byte until it is answered or its client leaves."""

    def __init__(self, service: Service, places: asyncio.Semaphore) -> None:
        super().__init__()
        self.service, self.places = service, places

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self.places.locked():
            raise ApiError(429, "The server has as many requests as it takes. Try again.", "rate_limit_exceeded")
        async with self.places:
            request = await _read(Request(scope, receive), self.service.settings.max_request_bytes)
            answering = asyncio.ensure_future(self._answer(request, scope, receive, send))
            leaving = asyncio.ensure_future(receive())  # after the body, the only message is that the client has left
            try:
                await asyncio.wait((answering, leaving), return_when=asyncio.FIRST_COMPLETED)
            finally:
                answering.cancel()
                leaving.cancel()
                await asyncio.wait((answering, leaving))

    async def _answer(self, request: ChatRequest, scope: Scope, receive: Receive, send: Send) -> None:
        began, last = False, b""
        try:
            async with aclosing(self.service.respond(request)) as items:
                async for item in items:
                    if isinstance(item, Head):
                        began = True
                        await send({"type": "http.response.start", "status": item.status, "headers": _headers(item)})
                    else:
                        await send({"type": "http.response.body", "body": item, "more_body": True})
        except Exception as error:
            if not isinstance(error, ApiError):
                logger.exception("A request failed.")
            failure = error if isinstance(error, ApiError) else ApiError(500, "The server failed. Its log says why.")
            if not began:
                return await error_response(failure)(scope, receive, send)
            last = b"\n" + event(failure.body())
        await send({"type": "http.response.body", "body": last})


def _headers(head: Head) -> list[tuple[bytes, bytes]]:
    listed = {"x-rectify-corrections": head.opens, "x-rectify-notes": head.notes, "x-rectify-replaced": head.replaced}
    headers = {name: ",".join(quote(own, safe="") for own in ids) for name, ids in listed.items()}
    headers |= {"content-type": head.content_type, "cache-control": "no-store", **dict(head.passed)}
    return [(name.encode(), value.encode()) for name, value in headers.items()]


def make_app(service: Service, key: str | None) -> FastAPI:
    app, started = FastAPI(openapi_url=None), int(time.time())
    places = asyncio.Semaphore(service.settings.max_concurrent)

    async def check_access(request: Request) -> None:
        _check_access(request, key)

    async def listed() -> list[Json]:
        """Return the one model here. Before an upstream that needs no adapter, clients choose among its models."""
        current, name = service.current, service.current.release.name
        if isinstance(model := current.model, RemoteModel) and not model.switch:
            name = model.upstream.model
            if not name:
                return await model.upstream.models()
        return [{"id": name, "object": "model", "created": started, "owned_by": "belief-rectify"}]

    @app.exception_handler(ApiError)
    async def refuse(request: Request, error: ApiError) -> Response:
        return error_response(error)

    @app.exception_handler(HTTPException)
    async def refuse_route(request: Request, error: HTTPException) -> Response:
        routes = "This server has POST /v1/chat/completions, GET /v1/models and GET /health."
        return error_response(ApiError(error.status_code, f"{error.detail}. {routes}"))

    @app.get("/health")
    async def health() -> Json:
        current = service.current
        if isinstance(current.model, RemoteModel):
            try:
                await asyncio.wait_for(current.model.check(), HEALTH_SECONDS)
            except TimeoutError:
                raise ApiError(503, "The upstream does not answer.") from None
        return {"status": "ok", "weights": current.release.weights}

    @app.get("/v1/models", dependencies=[Depends(check_access)])
    async def models() -> Json:
        return {"object": "list", "data": await listed()}

    @app.get("/v1/models/{name:path}", dependencies=[Depends(check_access)])
    async def named_model(name: str) -> Json:
        for model in await listed():
            if model["id"] == name:
                return model
        raise ApiError(404, "There is no such model here. /v1/models lists them.", "model_not_found", "model")

    @app.post("/v1/chat/completions", dependencies=[Depends(check_access)])
    async def complete() -> Response:
        return Completion(service, places)

    return app
