"""Has a model answer questions, by ranking their choices or by writing a reply, and grades it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from types import SimpleNamespace

import torch
from transformers import PretrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from fbbs_generate import context_length, score_completions

from ..data.records import Json, Prediction, Question, digest
from ..errors import RectifyError
from ..grading.graders import Grading
from ..models.cache import Journal, LazyModel, sharded
from ..models.loading import evaluating
from ..settings import AnswerSettings
from .decoding import plain_score
from .judge import Judge
from .prompting import Prompt, Prompter
from .reasoning import MARKS, REASONING_TOKENS, after_thoughts, pending_end
from .replies import Reply, greedy_replies

NEAR_TIE = 0.25  # nats; choices this close may swap places by 16-bit rounding
CHUNK = 2048  # questions tokenized at a time


def _context_length(model_or_config: PreTrainedModel | PretrainedConfig) -> int | None:
    return context_length(SimpleNamespace(config=getattr(model_or_config, "config", model_or_config)))


class Evaluator:
    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, settings: AnswerSettings, belief_room: int | None = None
    ) -> None:
        """With `belief_room`, `answers` refuses a question that leaves fewer tokens than that for a belief."""
        self.tokenizer, self.settings, self.belief_room = tokenizer, settings, belief_room
        self.prompter = Prompter(tokenizer, settings)

    @cached_property
    def grading(self) -> Grading:
        return Grading(self.settings.grader, partial(Judge, settings=self.settings))

    def too_long(
        self, model_or_config: PreTrainedModel | PretrainedConfig, questions: Sequence[Question]
    ) -> list[Question]:
        """Return the questions that leave too little of the model's context for their answer or belief."""
        limit = _context_length(model_or_config)
        return [q for q in questions if self._length(q) + self._room(q) > limit] if limit else []

    def check_lengths(self, model_or_config: PreTrainedModel | PretrainedConfig, questions: Sequence[Question]) -> None:
        """Refuse the questions that are `too_long`, naming the first."""
        if refused := self.too_long(model_or_config, questions):
            first, text = refused[0], " ".join(refused[0].question.split())
            text = text if len(text) <= 120 else f"{text[:60]}…{text[-60:]}"  # long questions often open alike
            raise RectifyError(
                f"The question {text!r} (id {first.id}) takes {self._length(first)} tokens and its answer or belief up "
                f"to {self._room(first)}, but the model's context is {_context_length(model_or_config)}. Shorten it, "
                "or lower `max_answer_tokens` and `max_belief_tokens`."
                + (f" In all, {len(refused)} questions are too long." if len(refused) > 1 else "")
            )

    def room_left(self, config: PretrainedConfig, questions: Sequence[Question], wanted: int) -> int:
        """Return the longest reply, up to `wanted` tokens, that fits the context after each of the questions."""
        limit = _context_length(config)
        return min([wanted, *(limit - self._length(question) for question in questions if limit)])

    def _length(self, question: Question) -> int:
        return len(self.prompter.encode(self.prompter.prompt(question), max(question.choices, key=len, default="")))

    def _room(self, question: Question) -> int:
        return max(self.belief_room or 0, 0 if self.prompter.ranks(question) else self.settings.max_answer_tokens)

    def _answer(self, model: PreTrainedModel, questions: Sequence[Question]) -> Iterator[Prediction]:
        """Yield each question's reply as it is ready. A ranked choice has its grade, and a written reply none yet."""
        with evaluating(model):
            for i in range(0, len(questions), CHUNK):
                chunk = questions[i : i + CHUNK]
                yield from self._rank(model, [q for q in chunk if self.prompter.ranks(q)])
                written = [q for q in chunk if not self.prompter.ranks(q)]
                yield from self._generate(model, written, self.settings.max_answer_tokens)

    def _stored(
        self, keys: list[str], questions: Sequence[Question], ask: Callable[[list[Question]], Iterable[Prediction]],
        label: str | None, journal: Journal | None,
    ) -> list[Prediction]:  # fmt: skip
        """Return a reply to each question, in order. Those that the journal has are not asked for again."""

        def work(todo: dict[str, Question]) -> Iterable[tuple[str, Json]]:
            return ((reply.id, asdict(reply)) for reply in ask([replace(q, id=key) for key, q in todo.items()]))

        found = sharded(dict(zip(keys, questions, strict=True)), work, label, journal)
        return [Prediction(**found[key] | {"id": q.id}) for key, q in zip(keys, questions, strict=True)]

    def ungraded(self, model: LazyModel, questions: Sequence[Question], label: str | None) -> list[Prediction]:
        """Return the model's reply to each question, in order."""
        keys = [replace(question, prediction=None, correct=None).key for question in questions]
        by_key = dict(zip(keys, questions, strict=True))

        def ask(keyed: list[Question]) -> Iterator[Prediction]:
            if self.belief_room is not None:
                self.check_lengths(model.model, [by_key[question.id] for question in keyed])
            return self._answer(model.model, keyed)

        return self._stored(keys, questions, ask, label, model.journal(f"answers-{model.key}"))

    def answers(self, model: LazyModel, questions: Sequence[Question], label: str | None) -> list[Prediction]:
        """Return the model's graded answer to each question, in order."""
        replies = self.ungraded(model, questions, label)
        written = [i for i, question in enumerate(questions) if not self.prompter.ranks(question)]
        grades = self.grading.grade([(questions[i], replies[i]) for i in written], model.cache)
        for i, graded in zip(written, grades, strict=True):
            replies[i] = graded
        return replies

    def chat(self, model: LazyModel, questions: Sequence[Question], limit: int, label: str) -> list[Prediction]:
        """Return the model's written reply to each question, ungraded, in at most `limit` tokens."""

        def ask(keyed: list[Question]) -> Iterator[Prediction]:
            with evaluating(model.model):
                yield from self._generate(model.model, keyed, limit)

        keys = [digest(self.prompter.messages(question), self.prompter.variables, limit) for question in questions]
        return self._stored(keys, questions, ask, label, model.journal(f"chats-{model.key}"))

    def _rank(self, model: PreTrainedModel, questions: list[Question]) -> Iterator[Prediction]:
        groups = [self.prompter.choices(question) for question in questions]
        for i, scores in score_completions(model, groups):
            question, close = questions[i], [j for j, score in enumerate(scores) if score > max(scores) - NEAR_TIE]
            if len(close) > 1 and model.dtype != torch.float32:
                # Settled by plain forward passes, so that the answer does not depend on what shared its batch.
                for j in close:
                    scores[j] = plain_score(model, groups[i][j])
            best = question.choices[max(close, key=scores.__getitem__)]
            right = [s for c, s in zip(question.choices, scores, strict=True) if c in question.accepted]
            wrong = [s for c, s in zip(question.choices, scores, strict=True) if c not in question.accepted]
            margin = max(right) - max(wrong) if right and wrong else None
            yield Prediction(question.id, best, best in question.accepted, margin=margin)

    def _generate(self, model: PreTrainedModel, questions: list[Question], limit: int) -> Iterator[Prediction]:
        """A model that was cut off after it began to reason is asked again, with room for that."""
        prompts = [self.prompter.prompt(question, thinking=True) for question in questions]
        reasoning = []
        for i, text, cut_off, _ in self.replies(model, prompts, limit):
            if cut_off and (pending_end(prompts[i].text) or text.startswith(tuple(MARKS))):
                reasoning.append(i)
            else:
                yield Prediction(questions[i].id, after_thoughts(prompts[i].text, text), False, cut_off)
        room = max(self.room_left(model.config, [questions[i] for i in reasoning], limit + REASONING_TOKENS), limit)
        for place, text, cut_off, _ in self.replies(model, [prompts[i] for i in reasoning], room) if reasoning else ():
            i = reasoning[place]
            yield Prediction(questions[i].id, after_thoughts(prompts[i].text, text), False, cut_off)

    def replies(self, model: PreTrainedModel, prompts: Sequence[Prompt], limit: int) -> Iterator[Reply]:
        return greedy_replies(model, self.prompter, prompts, limit)
