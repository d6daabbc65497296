"""The two kinds of model that an evaluation asks: one loaded here, and one behind an OpenAI-compatible server."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import torch
from transformers import PreTrainedTokenizerBase

from ..answering.chat_model import Written
from ..answering.evaluator import Evaluator
from ..answering.prompting import Prompter
from ..answering.reasoning import pending_end
from ..answering.served import Server
from ..data.records import Prediction, Question, digest
from ..errors import RectifyError
from ..models.cache import Journal, LazyModel, sharded
from ..settings import AnswerSettings
from .kinds import Probe
from .probes import REPLY_TOKENS, Prober, general_perplexity

GRID = 1.5  # values are rounded on a stretched grid, so that those of a bfloat16 model move too


class Responder(Protocol):
    @property
    def label(self) -> str: ...

    def answers(self, evaluator: Evaluator, questions: list[Question]) -> list[Prediction]: ...

    def chat(self, evaluator: Evaluator, questions: list[Question], limit: int) -> list[Prediction]: ...

    def replies(self, prober: Prober, probes: list[Probe]) -> dict[Probe, str]: ...

    def perplexity(self, prompter: Prompter) -> float | None: ...

    def release(self) -> None: ...


@dataclass
class SavedModel(LazyModel):
    tokenizer: PreTrainedTokenizerBase | None = None  # its own, if that has other tokens than the original's


def _asking_with(tokenizer: PreTrainedTokenizerBase, evaluator: Evaluator) -> Evaluator:
    own = copy.copy(evaluator)
    own.tokenizer, own.prompter = tokenizer, Prompter(tokenizer, evaluator.settings)
    return own


def _probing_with(tokenizer: PreTrainedTokenizerBase, prober: Prober) -> Prober:
    """Return a copy that has the same probes, and forgets all else that the original's tokenizer has made."""
    own = copy.copy(prober)
    for name, member in vars(Prober).items():
        if isinstance(member, cached_property):
            vars(own).pop(name, None)
    own.probes, own.evaluator = prober.probes, _asking_with(tokenizer, prober.evaluator)
    own.prompter = Prompter(tokenizer, prober.prompter.settings)
    return own


@dataclass
class LocalResponder:
    """A model with added tokens is asked through its own tokenizer, since the original's would not show them."""

    model: LazyModel

    @property
    def tokenizer(self) -> PreTrainedTokenizerBase | None:
        return self.model.tokenizer if isinstance(self.model, SavedModel) else None

    @property
    def label(self) -> str:
        return self.model.label

    def answers(self, evaluator: Evaluator, questions: list[Question]) -> list[Prediction]:
        if self.tokenizer:
            evaluator = _asking_with(self.tokenizer, evaluator)
        return evaluator.answers(self.model, questions, f"Answering ({self.label})")

    def chat(self, evaluator: Evaluator, questions: list[Question], limit: int) -> list[Prediction]:
        if self.tokenizer:
            evaluator = _asking_with(self.tokenizer, evaluator)
        return evaluator.chat(self.model, questions, limit, f"Testing ({self.label})")

    def replies(self, prober: Prober, probes: list[Probe]) -> dict[Probe, str]:
        if self.tokenizer:
            prober = _probing_with(self.tokenizer, prober)
        return prober.replies(self.model, probes)

    def perplexity(self, prompter: Prompter) -> float | None:
        if self.tokenizer:
            prompter = Prompter(self.tokenizer, prompter.settings)
        if not math.isfinite(perplexity := general_perplexity(self.model, prompter)):
            raise FloatingPointError
        return perplexity

    def release(self) -> None:
        self.model.release()


@dataclass
class ServedResponder:
    """Without a `journal`, replies last for one command, since the address may have another model tomorrow."""

    server: Server
    label: str
    journal: Journal | None = None
    _given: dict[str, tuple[str, bool]] = field(default_factory=dict)

    def _ask(self, prompter: Prompter, questions: list[Question], limit: int, doing: str) -> list[Written]:
        if not all(prompter.uses_chat(q) and not prompter.ranks(q) for q in questions):
            raise RectifyError("A server can only be asked in chat. Add --answer_mode generate --chat yes.")
        options = {"chat_template_kwargs": prompter.variables} if prompter.variables else {}
        self.server.room = max(self.server.room, prompter.settings.max_answer_tokens)
        if questions and pending_end(prompter.prompt(questions[0], thinking=True).text):
            self.server.reasons = self.server.opens_thought = True

        def work(todo: dict[str, Question]) -> Iterator[tuple[str, tuple[str, bool]]]:
            names, chats = list(todo), list(map(prompter.messages, todo.values()))
            return ((names[i], (reply, reply.cut_off)) for i, reply in self.server.replies(chats, limit, **options))

        keys = [digest(prompter.messages(question), options, limit) for question in questions]
        new = {key: question for key, question in zip(keys, questions, strict=True) if key not in self._given}
        self._given |= sharded(new, work, f"{doing} ({self.label})", self.journal)
        return [Written.of(*self._given[key]) for key in keys]

    def answers(self, evaluator: Evaluator, questions: list[Question]) -> list[Prediction]:
        given = self.chat(evaluator, questions, evaluator.settings.max_answer_tokens, "Answering")
        return evaluator.grading.grade(list(zip(questions, given, strict=True)))

    def chat(
        self, evaluator: Evaluator, questions: list[Question], limit: int, doing: str = "Testing"
    ) -> list[Prediction]:
        given = zip(questions, self._ask(evaluator.prompter, questions, limit, doing), strict=True)
        return [Prediction(question.id, str(text), False, text.cut_off) for question, text in given]

    def replies(self, prober: Prober, probes: list[Probe]) -> dict[Probe, str]:
        """Return the beginning of each reply, which is as long whether or not the model reasoned before it."""
        given = self._ask(prober.prompter, [prober.question(probe) for probe in probes], REPLY_TOKENS, "Probing")
        replies = dict(zip(probes, given, strict=True))
        if unfinished := [probe for probe, reply in replies.items() if reply.cut_off and not reply]:
            raise RectifyError(
                f"{self.label} was still reasoning when it was cut off, in {len(unfinished)} probes such as "
                f"{unfinished[0].text!r}, so its replies cannot be compared. Raise --max_answer_tokens above "
                f"{self.server.room} if the server's context allows it, or turn reasoning off with "
                """--chat_template_kwargs '{"enable_thinking": false}'."""
            )
        if not self.server.reasons:
            return {probe: str(reply) for probe, reply in replies.items()}
        tokenizer = prober.prompter.tokenizer
        encoded = {probe: tokenizer.encode(str(reply), add_special_tokens=False) for probe, reply in replies.items()}
        return {probe: tokenizer.decode(ids[:REPLY_TOKENS]).strip() for probe, ids in encoded.items()}

    def perplexity(self, prompter: Prompter) -> None:
        """A server does not tell it."""

    def release(self) -> None:
        """Nothing of it is in memory."""


class ServedEvaluator(Evaluator):
    """Has a server write the replies in the place of the local model, which still ranks choices."""

    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, settings: AnswerSettings, responder: ServedResponder
    ) -> None:
        super().__init__(tokenizer, settings)
        self.responder = responder

    def ungraded(self, model: LazyModel, questions: Sequence[Question], label: str | None) -> list[Prediction]:
        ranked, written = ([q for q in questions if self.prompter.ranks(q) == ranks] for ranks in (True, False))
        local = iter(super().ungraded(model, ranked, label))
        served = iter(self.responder.chat(self, written, self.settings.max_answer_tokens, "Answering"))
        return [next(local if self.prompter.ranks(question) else served) for question in questions]


def _round(module: torch.nn.Module, inputs: object, output: object) -> object:
    if isinstance(output, torch.Tensor) and output.is_floating_point():
        return ((output.float() * GRID).bfloat16().float() / GRID).to(output.dtype)
    return output


def rounded(original: LazyModel) -> LazyModel:
    """Return the model for the noise floor: a copy with each layer's output rounded to bfloat16's precision.

    It computes in its own type, so this is cheap on any device.
    """

    def load() -> torch.nn.Module:
        model: torch.nn.Module = original.load()
        for module in model.modules():
            if next(module.parameters(recurse=False), None) is not None:
                module.register_forward_hook(_round)
        return model

    return LazyModel(load, "noise floor", digest(original.key, "rounded", GRID), original.cache)
