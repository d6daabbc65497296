"""Generation by the model itself, in this process."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from typing import Any

from jinja2 import TemplateError

from ..answering.decoding import end_tokens, hidden_tokens
from ..answering.reasoning import (
    MARKS,
    REASONING_TOKENS,
    SWITCH,
    default_variables,
    pending_end,
    split_reasoning,
)
from ..data.records import Json
from ..errors import RectifyError
from ..models.loading import base_model, load_model, load_tokenizer
from ..scope.notes import for_template
from ..scope.scope import Conversation
from ..settings import ModelSettings
from .engine import Engine, Job
from .protocol import ApiError, ChatRequest, Piece
from .sampling import Generation

USUAL_CONTEXT = 2048  # tokens, for a model whose config states no limit


class LocalModel:
    def __init__(self, settings: ModelSettings, template_kwargs: Json, default_limit: int) -> None:
        self.tokenizer = load_tokenizer(str(settings.model), settings.adapter)
        if not self.tokenizer.chat_template:
            raise RectifyError(f"{settings.model} has no chat template, so it cannot hold a conversation.")
        model = load_model(settings)
        self.template_kwargs = default_variables(self.tokenizer.chat_template) | template_kwargs
        self.default_limit = default_limit
        self.context = getattr(model.config.get_text_config(), "max_position_embeddings", None) or USUAL_CONTEXT
        self.ends, self.engine = end_tokens(base_model(model), self.tokenizer), Engine(model, self.context)
        self.hidden = hidden_tokens(self.tokenizer)

    async def pieces(self, request: ChatRequest, messages: Conversation, adapted: bool) -> AsyncGenerator[Piece, None]:
        """Yield a reply as it is written. Closing the generator stops the writing."""
        if further := request.further_fields():
            message = f"`{further[0]}` is not supported when this server runs the model itself. Leave it out."
            raise ApiError(400, message, "unsupported_parameter", further[0])
        variables = self._template_kwargs(request)
        opening, prompt = await asyncio.to_thread(self._encode, messages, variables)
        limit = min(
            request.limit or self.default_limit + self._room_to_reason(opening, variables), self.context - len(prompt)
        )
        loop, written = asyncio.get_running_loop(), asyncio.Queue[Piece | Exception]()

        def emit(item: Piece | Exception) -> None:
            with suppress(RuntimeError):  # the loop has closed, so nobody waits
                loop.call_soon_threadsafe(written.put_nowait, item)

        self.engine.submit(job := Job(Generation(request, prompt, limit, self.ends, self._decode), adapted, emit))
        text, sent = "", ("", "")
        try:
            while not isinstance(item := await written.get(), Exception):
                thought, reply = split_reasoning(opening, text := text + item.text, ends=bool(item.finish_reason))
                yield item._replace(reasoning=thought[len(sent[0]) :], text=reply[len(sent[1]) :])
                sent = thought, reply
                if item.finish_reason:
                    return
            raise item
        finally:
            job.over = True

    def _room_to_reason(self, opening: str, variables: Json) -> int:
        """Return the tokens to add to the default limit, for a model that may reason before it replies."""
        template = str(self.tokenizer.chat_template)
        may_reason = variables.get(SWITCH) if SWITCH in template else any(start in template for start in MARKS)
        return REASONING_TOKENS if may_reason or pending_end(opening) else 0

    def _template_kwargs(self, request: ChatRequest) -> Json:
        """Return the run's variables for the template, joined by the client's."""
        given, effort = request.chat_template_kwargs or {}, request.reasoning_effort
        arguments = {"messages", "conversations", *inspect.signature(self.tokenizer.apply_chat_template).parameters}
        if taken := sorted(arguments.intersection(given)):  # such as a template of the client's own
            raise ApiError(400, f"`{taken[0]}` is no variable of a chat template.", param="chat_template_kwargs")
        thinking = {SWITCH: False} if effort == "none" else {SWITCH: True, "reasoning_effort": effort} if effort else {}
        return self.template_kwargs | thinking | given

    def _encode(self, messages: Conversation, template_kwargs: Json) -> tuple[str, list[int]]:
        try:
            turns = for_template(self.tokenizer, list(map(_plain, messages)))
            text = self.tokenizer.apply_chat_template(
                turns, tokenize=False, add_generation_prompt=True, **template_kwargs
            )
        except (TemplateError, TypeError) as error:
            raise ApiError(400, f"The model's chat template refuses the messages: {error}", param="messages") from None
        prompt: list[int] = self.tokenizer.encode(text, add_special_tokens=False)
        if len(prompt) >= self.context:
            message = f"The messages have {len(prompt)} tokens, and the model reads fewer than {self.context}."
            raise ApiError(400, message, "context_length_exceeded", "messages")
        return text, prompt

    def _decode(self, tokens: list[int]) -> str:
        shown = [token for token in tokens if token not in self.hidden]
        return str(self.tokenizer.decode(shown, clean_up_tokenization_spaces=False))


def _plain(message: Mapping[str, Any]) -> dict[str, str]:
    """Return a message in the form that every chat template reads."""
    role, content = message["role"], message.get("content") or ""
    if isinstance(content, list) and all(part["type"] == "text" for part in content):
        content = "\n".join(part.get("text", "") for part in content)
    if not isinstance(content, str) or role in ("tool", "function") or message.get("tool_calls"):
        raise ApiError(400, "Each message must be text, without images or tools.", "unsupported_value", "messages")
    return {"role": "system" if role == "developer" else role, "content": content}
