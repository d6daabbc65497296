"""`rectify chat`: a conversation with the corrected model, and the original's reply wherever it would differ."""

import asyncio
import json
import sys
from contextlib import aclosing
from dataclasses import replace

from ..data.records import Json
from ..data.text import shortened
from ..errors import RectifyError
from ..scope.check import Fault
from ..scope.routing import Route
from ..serving.deployment import Deployment
from ..serving.loader import Loader, summary
from ..serving.protocol import ApiError, ChatRequest, Head
from ..serving.release import find_release
from ..settings import ChatSettings
from ..terminal import inert, step
from .display import show

NEW = "/new"


def chat(settings: ChatSettings) -> None:
    release = find_release(settings)
    loader = Loader(settings, release, force=True)  # trying a model needs no verdict
    with asyncio.Runner() as runner:  # one loop throughout, since the upstream's connections belong to it
        try:
            with step("Loading the model"):
                deployment = runner.run(loader.deploy(release))
        except ApiError as error:
            raise RectifyError(f"{error} Check --upstream.") from None
        show(summary(deployment))
        show(f"{NEW} starts a new conversation, and Ctrl-D ends.")
        history: list[Json] = []
        while (text := _read()) is not None:
            if loader.files and loader.files.refresh():
                show(summary(deployment := replace(deployment, router=loader.router(release, deployment))))
            if text == NEW:
                history = []
            elif text:
                asked = [*history, {"role": "user", "content": text}]
                try:
                    reply = runner.run(_turn(deployment, loader, asked))
                    history = [*asked, {"role": "assistant", "content": reply}]
                except ApiError as error:
                    show(f"{error} {NEW} starts a new conversation.")


def _read() -> str | None:
    try:
        text = input("\nyou: ").encode().decode().strip()
    except (EOFError, KeyboardInterrupt):
        show()
        return None
    except UnicodeError:
        raise RectifyError(f"The message is not text in the terminal's encoding, {sys.stdin.encoding}.") from None
    if not sys.stdin.isatty():
        show(text)
    return text


async def _turn(deployment: Deployment, loader: Loader, messages: list[Json]) -> str:
    """Show what a message opens and the replies to it, and return the one that a user would get."""
    release, router = deployment.release, deployment.router
    listed = await loader.upstream.models() if loader.upstream and not loader.upstream.model else []
    model = {"model": listed[0]["id"]} if listed else {}
    request = ChatRequest.parse(json.dumps({"messages": messages, "stream": True} | model).encode())
    conversation = request.conversation(release.system_prompt)
    (route,) = router.route([conversation])
    for name in route.opens:
        how = "note" if name in route.notes else "opens"
        show(f"{how} {name}: {shortened(router.corrections[name].wordings[0])}")
    if not (route.adapted or route.notes):
        show("opens nothing")
        return await _write("original", deployment, request, route)
    reply = await _write("corrected", deployment, request, route)
    if release.model.adapter or router.adapter == "none":  # a merged model no longer holds the original
        await _write("original", deployment, request, Route(conversation, adapted=False))
    return reply


async def _write(speaker: str, deployment: Deployment, request: ChatRequest, route: Route) -> str:
    """Print a reply as it is written. Its further lines are indented, so that none can pass for one of ours."""
    print(f"{speaker}: ", end="", flush=True)
    reply, reason, faults, status = "", None, list[Fault](), 200
    async with aclosing(deployment.respond(request, route, faults)) as items:
        async for item in items:
            if isinstance(item, Head):
                status = item.status
            elif status != 200:
                raise ApiError(status, f"The upstream answered: {item[:500].decode(errors='replace')}")
            else:
                events = (line[len("data:") :].strip() for line in item.splitlines() if line.startswith(b"data:"))
                for choice in (c for data in events if data != b"[DONE]" for c in json.loads(data).get("choices", ())):
                    text, reason = choice["delta"].get("content") or "", choice.get("finish_reason") or reason
                    reply += text
                    print(inert(text).replace("\n", "\n  "), end="", flush=True)
    show(" [cut off at --max_tokens]" * (reason == "length") + "".join(f" [replaced: {f.reason}]" for f in faults))
    return reply
