"""Chooses the model that writes records and sheets, and stores what it has written."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from transformers import PreTrainedTokenizerBase

from ..data.records import digest
from ..errors import RectifyError
from ..models.cache import LazyModel, sharded
from ..models.loading import identity
from ..settings import DEFAULT_WRITER, NO_WRITER
from .chat_model import Chat, ChatModel, Written
from .local import LocalChatModel
from .served import Server, is_url

ABLE = 3e9  # parameters, from which a chat model writes its own records


def writer_named(name: str, settings: object = None) -> ChatModel:
    if is_url(name):
        return Server(name, "writer")
    if not (writer := LocalChatModel.named(name, settings)).prompter.tokenizer.chat_template:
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

        own = identity(self.name) if self.name and Path(self.name).is_dir() else self.name or self.original.key
        keys, journal = list(map(digest, chats)), self.original.journal(f"written-{digest(own)}")
        found = sharded(dict(zip(keys, chats, strict=True)), work, "Writing records", journal)
        return [Written.of(*found[key]) for key in keys]
