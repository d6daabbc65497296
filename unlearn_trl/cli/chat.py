"""`rectify chat`: a conversation with the corrected model, and the original's reply wherever it would differ."""

import asyncio
import sys
from collections.abc import AsyncIterator

from ..data.text import shortened
from ..errors import RectifyError
from ..serving.deployment import Deployment
from ..serving.local import LocalModel
from ..serving.protocol import ApiError, ChatRequest, Message, Piece
from ..serving.release import find_release
from ..settings import ChatSettings
from ..terminal import inert, step
from .display import show

NEW = "/new"


def chat(settings: ChatSettings) -> None:
    release = find_release(settings)
    with step("Loading the model"):
        deployment = Deployment(release, LocalModel(release.model, release.template_kwargs, settings.max_tokens))
        if release.scope is not None:
            release.scope.load_models()
    show(f"{release.path}. Verdict: {release.decision or 'none'}.")
    show(f"{NEW} starts a new conversation, and Ctrl-D ends.")
    history: list[Message] = []
    while (text := _read()) is not None:
        if text == NEW:
            history = []
        elif text:
            asked = [*history, Message(role="user", content=text)]
            try:
                reply = asyncio.run(_turn(deployment, ChatRequest(messages=asked)))
                history = [*asked, Message(role="assistant", content=reply)]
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


async def _turn(deployment: Deployment, request: ChatRequest) -> str:
    """Show what a message opens and the replies to it, and return the one that a user would get."""
    release = deployment.release
    conversation = request.conversation(release.system_prompt)
    (route,) = deployment.route([conversation])
    pieces = deployment.model.pieces(request, route.messages, route.adapted, None)
    if release.scope is not None:
        for name in route.opens:
            show(f"opens {name}: {shortened(release.scope.wordings[name][0])}")
        if not route.opens:
            show("opens nothing")
            return await _write("original", pieces)
    reply = await _write("corrected", pieces)
    if release.model.adapter:  # a merged model no longer holds the original
        await _write("original", deployment.model.pieces(request, conversation, False, None))
    return reply


async def _write(speaker: str, pieces: AsyncIterator[Piece]) -> str:
    """Print a reply as it is written. Its further lines are indented, so that none can pass for one of ours."""
    print(f"{speaker}: ", end="", flush=True)
    reply = ""
    async for piece in pieces:
        reply += piece.text
        print(inert(piece.text).replace("\n", "\n  "), end="", flush=True)
    show(" [cut off at --max_tokens]" * (piece.finish_reason == "length"))
    return reply
