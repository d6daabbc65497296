"""Chooses the model that writes records and sheets, and stores what it has written."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..data.records import digest
from ..errors import RectifyError
from ..models import eight_bits
from ..models.cache import LazyModel, processes, sharded
from ..models.loading import dtype_name, identity, load_config, load_model
from ..settings import DEFAULT_WRITER, NO_WRITER, ModelSettings
from .chat_model import Chat, ChatModel, Written
from .local import LocalChatModel
from .served import Server, is_url

ABLE = 3e9  # parameters, from which a chat model writes its own records


def _loaded(settings: ModelSettings) -> PreTrainedModel:
    """Where a CPU would work in float32, a writer has 8-bit weights, which are quicker and take less memory."""
    is_plain = dtype_name(settings.dtype) == "float32" and processes().device.type == "cpu"
    if is_plain and not settings.load_in_4bit and eight_bits.suits(load_config(str(settings.model))):
        return eight_bits.converted(load_model(replace(settings, dtype="bfloat16")))  # as most are stored
    return load_model(settings)


def writer_named(name: str, settings: object = None) -> ChatModel:
    if is_url(name):
        return Server(name, "writer")
    writer = LocalChatModel.named(name, settings, _loaded)
    if not writer.prompter.tokenizer.chat_template:
        raise RectifyError(f"The writer {name!r} has no chat template. Name a model that follows instructions.")
    return writer


class StoredWriter:
    """The writer of a run or a trainer. It is chosen and loaded only if there is work, and no chat is put twice.

    It is the one that `name` gives, or else the `original` model if that is able, or else the default one.
    """

    def __init__(
        self, name: str | None, settings: object, original: LazyModel, tokenizer: PreTrainedTokenizerBase
    ) -> None:
        self.name, self.settings, self.original, self.tokenizer = name, settings, original, tokenizer
        self.writer: ChatModel | None = None

    def _chosen(self) -> ChatModel:
        if not self.name and self.tokenizer.chat_template and self.original.model.num_parameters() >= ABLE:
            return LocalChatModel(self.original, self.tokenizer)
        self.original.release()
        return writer_named(self.name or DEFAULT_WRITER, self.settings)

    def __call__(self, chats: Sequence[Chat], limit: int) -> list[str]:
        if self.name == NO_WRITER:
            return [""] * len(chats)

        def work(todo: dict[str, Chat]) -> Iterator[tuple[str, tuple[str, bool]]]:
            self.writer, keys = self.writer or self._chosen(), list(todo)
            for i, reply in self.writer.replies(list(todo.values()), limit):
                yield keys[i], (reply, reply.cut_off)

        named = identity(self.name) if self.name and Path(self.name).is_dir() else self.name
        journal = self.original.journal(f"written-{digest(named or (self.original.key, DEFAULT_WRITER))}")
        keys = list(map(digest, chats))
        found = sharded(dict(zip(keys, chats, strict=True)), work, "Writing records", journal)
        return [Written.of(*found[key]) for key in keys]
