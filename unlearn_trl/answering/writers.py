"""The models that write records and sheets, and that judge: a local chat model, or one behind a server."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Self

from transformers import PreTrainedTokenizerBase

from fbbs_generate import context_length, repacked, score_completions

from ..data.records import Question, digest
from ..errors import RectifyError
from ..grading.grade import spoken_verdict
from ..models.cache import LazyModel, sharded
from ..models.loading import base_model, identity, load_model, load_tokenizer, loaded_like
from ..settings import DEFAULT_WRITER, NO_WRITER, AnswerSettings
from .decoding import greedy
from .evaluator import Evaluator, evaluating
from .prefixes import can_share_prefixes, greedy_with_prefixes
from .served import Chat, Server, Written, is_url

ABLE = 3e9  # parameters, from which a chat model writes its own records
IN_FLIGHT = 16  # requests to a served writer
VERDICT_TOKENS = 16  # in which a served model must say its yes or no
Decisions = Iterator[tuple[int, bool | None]]
Replies = Iterator[tuple[int, Written]]  # each with its chat's place, as it is ready


class LocalWriter:
    def __init__(self, model: LazyModel, tokenizer: PreTrainedTokenizerBase) -> None:
        settings = AnswerSettings(chat="yes" if tokenizer.chat_template else "no", answer_lead="")
        self.model, self.evaluator = model, Evaluator(tokenizer, settings)

    @classmethod
    def named(cls, name: str, settings: object = None) -> Self:
        """It is loaded with the `dtype` and `load_in_4bit` of `settings`, where those have them."""
        return cls(LazyModel(lambda: load_model(loaded_like(name, settings)), key=identity(name)), load_tokenizer(name))

    def yes_or_no(self, questions: Sequence[str]) -> Decisions:
        """Say which of the two the model finds likelier, or None for a question that does not fit its context."""
        model = self.model.model
        groups = [self.evaluator.prompter.choices(Question("", q, "Yes", choices=["Yes", "No"])) for q in questions]
        lengths = [max(len(span.ids) for span in group) for group in groups]
        fitting = [i for i, length in enumerate(lengths) if length <= (context_length(model) or length)]
        yield from ((i, None) for i in set(range(len(groups))) - set(fitting))
        with evaluating(model), repacked(model):
            for i, (yes, no) in score_completions(model, [groups[i] for i in fitting]):
                yield fitting[i], bool(yes > no)

    def replies(self, chats: Sequence[Chat], limit: int) -> Replies:
        """A chat that leaves no room for its reply in the model's context gets an empty one."""
        model, prompter = self.model.model, self.evaluator.prompter
        prompts = dict(enumerate(map(prompter.conversation, chats)))
        lengths = {i: len(prompter.encode(prompt)) + limit for i, prompt in prompts.items()}
        fitting = [i for i, length in lengths.items() if length <= (context_length(model) or length)]
        yield from ((i, Written()) for i in prompts.keys() - set(fitting))
        shares = model is base_model(model) and can_share_prefixes(model, max(lengths.values(), default=0))
        with evaluating(model), repacked(model):
            decode = greedy_with_prefixes if shares else greedy
            for reply in self.evaluator.replies(model, [prompts[i] for i in fitting], limit, decode):
                yield fitting[reply.place], Written.of(reply.text, reply.cut_off)

    def __call__(self, chats: Sequence[Chat], limit: int) -> list[str]:
        return [reply for _, reply in sorted(self.replies(chats, limit))] if chats else []


class ServerWriter(Server):
    role, key_variable = "writer", "RECTIFY_WRITER_KEY"

    def replies(self, chats: Sequence[Chat], limit: int) -> Replies:
        """The first chat goes alone, since it shows which parameters the server takes."""
        yield from ((0, self.reply(chat, limit)) for chat in chats[:1])
        pool = ThreadPoolExecutor(IN_FLIGHT)
        try:
            yield from enumerate(pool.map(lambda chat: self.reply(chat, limit), islice(chats, 1, None)), 1)
        finally:
            pool.shutdown(cancel_futures=True)

    def yes_or_no(self, questions: Sequence[str]) -> Decisions:
        replies = self.replies([[{"role": "user", "content": text}] for text in questions], VERDICT_TOKENS)
        return ((i, spoken_verdict(reply)) for i, reply in replies)

    def __call__(self, chats: Sequence[Chat], limit: int) -> list[str]:
        return [reply for _, reply in self.replies(chats, limit)]


def writer_named(name: str, settings: object = None) -> LocalWriter | ServerWriter:
    if is_url(name):
        return ServerWriter(name)
    if not (writer := LocalWriter.named(name, settings)).evaluator.tokenizer.chat_template:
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
        self.writer: LocalWriter | ServerWriter | None = None

    def _chosen(self) -> LocalWriter | ServerWriter:
        if not self.name and self.tokenizer.chat_template and self.original.model.num_parameters() >= ABLE:
            return LocalWriter(self.original, self.tokenizer)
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
