"""The requests, replies and errors of OpenAI's chat API."""

import json
import time
import uuid
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PrivateAttr, StringConstraints, ValidationError

from ..data.records import Json
from ..scope.messages import Conversation
from ..scope.notes import with_system_prompt

JSON, EVENTS = "application/json", "text/event-stream"
DONE = b"data: [DONE]\n\n"
# Fields that change what a reply is, each with the values that ask for plain text.
PLAIN: dict[str, tuple[JsonValue, ...]] = {
    "n": (1,), "logprobs": (False,), "top_logprobs": (0,), "logit_bias": ({},), "tools": ([],), "functions": ([],),
    "tool_choice": ("none", "auto"), "response_format": ({"type": "text"},), "modalities": (["text"],),
    "store": (False,), "function_call": ("none", "auto"), "repetition_penalty": (1,), "repeat_penalty": (1,),
}  # fmt: skip
# Fields that ask for nothing which a reply could fail to be.
BOOKKEEPING = (
    "user", "metadata", "safety_identifier", "service_tier", "parallel_tool_calls", "verbosity", "prompt_cache_key",
    "prompt_cache_retention", "prompt_cache_options",
)  # fmt: skip
STRUCTURED = ("response_format", "json_schema", "structured_outputs", "grammar", "regex", "ebnf")
Stop = Annotated[str, StringConstraints(min_length=1, max_length=1000)]


class ApiError(Exception):
    def __init__(self, status: int, message: str, code: str | None = None, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param

    def body(self) -> Json:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}


class Unavailable(ApiError):
    """The upstream cannot answer now, and may soon, as after a restart."""

    def __init__(self, message: str) -> None:
        super().__init__(503, message, "upstream_unavailable")


class _Open(BaseModel):
    """Further fields are kept, since an upstream may know them."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)


class ContentPart(_Open):
    type: str
    text: str = ""


class Message(_Open):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[ContentPart] | None = None


class StreamOptions(_Open):
    include_usage: bool | None = None


class ChatRequest(_Open):
    messages: list[Message] = Field(min_length=1)
    model: str | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_tokens: int | None = Field(default=None, ge=1)
    max_completion_tokens: int | None = Field(default=None, ge=1)
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    frequency_penalty: float | None = Field(default=None, ge=-2, le=2)
    presence_penalty: float | None = Field(default=None, ge=-2, le=2)
    seed: int | None = Field(default=None, ge=-(2**63), lt=2**63)
    stop: Stop | Annotated[list[Stop], Field(max_length=16)] | None = None
    chat_template_kwargs: dict[str, JsonValue] | None = None
    reasoning_effort: str | None = None
    _raw: bytes = PrivateAttr(b"")

    @classmethod
    def parse(cls, body: bytes) -> "ChatRequest":
        try:
            request = cls.model_validate_json(body)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            param = str(first["loc"][0]) if place else None
            raise ApiError(400, f"{place or 'The request'}: {first['msg']}.", "invalid_value", param) from None
        try:
            json.dumps(request.model_dump(), allow_nan=False)
        except ValueError:
            raise ApiError(400, "The request holds NaN or an infinite number.", "invalid_value") from None
        return request.sent_as(body)

    def sent_as(self, body: bytes) -> "ChatRequest":
        self._raw = body
        return self

    @property
    def raw(self) -> bytes:
        """The body as the client sent it."""
        return self._raw

    @property
    def is_structured(self) -> bool:
        """Whether the reply must follow a format, which a statement in its place would break."""
        return any(name in STRUCTURED or name.startswith("guided_") for name in self.further_fields())

    @property
    def limit(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens

    @property
    def stops(self) -> list[str]:
        return [self.stop] if isinstance(self.stop, str) else self.stop or []

    def further_fields(self) -> list[str]:
        """Return the fields that ask for more than one reply in plain text, such as `tools`, or that are unknown."""
        extra = (self.model_extra or {}).items()
        return [name for name, value in extra if name not in BOOKKEEPING and value not in (None, *PLAIN.get(name, ()))]

    def conversation(self, system_prompt: str | None) -> Conversation:
        """Return the messages, after the system prompt if they have none."""
        return with_system_prompt([message.model_dump(exclude_unset=True) for message in self.messages], system_prompt)


class Piece(NamedTuple):
    """Some text of a reply. The last piece says why it ended, and counts the tokens."""

    text: str
    finish_reason: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    reasoning: str = ""

    def fields(self) -> dict[str, str]:
        """Return it as part of a message. Clients of vLLM read `reasoning`, and others `reasoning_content`."""
        return {"content": self.text} | dict.fromkeys(
            ("reasoning", "reasoning_content") if self.reasoning else (), self.reasoning
        )

    def usage(self) -> dict[str, int]:
        counts = {"prompt_tokens": self.prompt_tokens, "completion_tokens": self.completion_tokens}
        return counts | {"total_tokens": sum(counts.values())}


class Head(NamedTuple):
    """What comes before the body of a response."""

    status: int
    content_type: str
    opens: tuple[str, ...] = ()  # these three are ids of corrections
    notes: tuple[str, ...] = ()
    replaced: tuple[str, ...] = ()
    passed: tuple[tuple[str, str], ...] = ()  # headers of the upstream's


def event(data: Json) -> bytes:
    return f"data: {json.dumps(data)}\n\n".encode()


async def response_of(
    pieces: AsyncIterator[Piece], request: ChatRequest, model: str
) -> AsyncGenerator[Head | bytes, None]:
    """Yield the head and the body. The head waits for the first piece, so that an error can still have its status."""
    common = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": model}
    if not request.stream:
        written = [piece async for piece in pieces]
        joined = Piece("".join(p.text for p in written), reasoning="".join(p.reasoning for p in written))
        message = {"role": "assistant"} | joined.fields()
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": written[-1].finish_reason}
        yield Head(200, JSON)
        whole = common | {"object": "chat.completion", "choices": [choice], "usage": written[-1].usage()}
        yield json.dumps(whole).encode()
        return
    common["object"] = "chat.completion.chunk"

    def chunk(delta: Json, finish_reason: str | None = None) -> bytes:
        return event(common | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

    piece = await anext(pieces)
    yield Head(200, EVENTS)
    yield chunk({"role": "assistant"} | piece.fields())
    async for piece in pieces:
        if piece.text or piece.reasoning:
            yield chunk(piece.fields())
    yield chunk({}, piece.finish_reason)
    if request.stream_options and request.stream_options.include_usage:
        yield event(common | {"choices": [], "usage": piece.usage()})
    yield DONE
