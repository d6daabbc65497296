"""Has a model answer questions, by ranking their choices or by writing a reply, and grades it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import torch

from fbbs_generate import context_length, score_completions

from ..errors import RectifyError
from ..keys import digest
from ..models import LazyModel
from ..settings import AnswerSettings
from ..sharding import sharded
from .decoding import end_tokens, greedy
from .grading import RULES, Grader, graded, grader_named, grader_names
from .prompting import Prompt, Prompter
from .records import Prediction, Question
from .scoring import plain_score
from .thoughts import after_thoughts, is_mark

NEAR_TIE = 0.25  # nats; choices this close may swap places by 16-bit rounding
CHUNK = 2048  # questions tokenized at a time


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    training = model.training
    model.eval()
    try:
        yield
    finally:
        model.train(training)


def _context_length(model_or_config: Any) -> int | None:
    return context_length(SimpleNamespace(config=getattr(model_or_config, "config", model_or_config)))


class Evaluator:
    def __init__(self, tokenizer: Any, settings: AnswerSettings, belief_room: int | None = None) -> None:
        """With `belief_room`, `answers` refuses a question that leaves fewer tokens than that for a belief."""
        self.tokenizer, self.settings, self.belief_room = tokenizer, settings, belief_room
        self.prompter = Prompter(tokenizer, settings)

    @cached_property
    def grader(self) -> Grader:
        return grader_named(grader_names(self.settings.grader)[0])

    @cached_property
    def settler(self) -> Grader | None:
        """The grader of the replies that the first is unsure of."""
        name = grader_names(self.settings.grader)[1]
        return None if name is None else grader_named(name)

    def too_long(self, model_or_config: Any, questions: Sequence[Question]) -> list[Question]:
        """Return the questions that leave too little of the model's context for their answer or belief."""
        limit = _context_length(model_or_config)
        return [q for q in questions if self._length(q) + self._room(q) > limit] if limit else []

    def check_lengths(self, model_or_config: Any, questions: Sequence[Question]) -> None:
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

    def _length(self, question: Question) -> int:
        return len(self.prompter.encode(self.prompter.prompt(question), max(question.choices, key=len, default="")))

    def _room(self, question: Question) -> int:
        return max(self.belief_room or 0, 0 if self.prompter.ranks(question) else self.settings.max_answer_tokens)

    def answer(self, model: Any, questions: Sequence[Question]) -> Iterator[Prediction]:
        """Yield a prediction for each question, in the order in which they are ready."""
        by_id = {question.id: question for question in questions}
        for given in self._answer(model, questions):
            yield self.decided(by_id[given.id], given)

    def decided(self, question: Question, given: Prediction) -> Prediction:
        """Have the second grader, if there is one, decide an unsure grade. Its verdict is not stored."""
        return graded(self.settler, question, given) if given.unsure and self.settler else given

    def _answer(self, model: Any, questions: Sequence[Question]) -> Iterator[Prediction]:
        with evaluating(model):
            for i in range(0, len(questions), CHUNK):
                chunk = questions[i : i + CHUNK]
                yield from self._rank(model, [q for q in chunk if self.prompter.ranks(q)])
                yield from self._generate(model, [q for q in chunk if not self.prompter.ranks(q)])

    def original_answers(self, model: Any, questions: Sequence[Question]) -> Iterator[Prediction]:
        """Yield the untouched model's answers, which are the user's logged ones where there are any."""
        for q in questions:
            if q.prediction is not None:
                logged = Prediction(q.id, q.prediction, bool(q.correct))
                yield graded(self.grader, q, logged) if q.correct is None else logged
        yield from self._answer(model, [q for q in questions if q.prediction is None])

    def answers(
        self, model: LazyModel, questions: Sequence[Question], label: str, original: bool = False
    ) -> list[Prediction]:
        """Return a prediction for each question, in order. The processes share the work that is not stored yet.

        Stored replies are graded by today's rules. The `original` answers, from which a run's splits, beliefs and
        variants are made, keep the grades that they were stored with.
        """

        def work(todo: dict[str, Question]) -> Iterable[tuple[str, Any]]:
            if self.belief_room is not None:
                self.check_lengths(model.model, list(todo.values()))
            answer = self.original_answers if original else self._answer
            return ((p.id, asdict(p)) for p in answer(model.model, [replace(q, id=key) for key, q in todo.items()]))

        keys, journal = [question.key for question in questions], model.journal(f"answers-{model.key}")
        found = sharded(dict(zip(keys, questions, strict=True)), work, label, journal)
        given = [Prediction(**found[key] | {"id": question.id}) for key, question in zip(keys, questions, strict=True)]
        if journal and not original:
            given = [
                p if self.prompter.ranks(q) else self.regraded(q, p) for q, p in zip(questions, given, strict=True)
            ]
        return self._settled(model, questions, given) if self.settler else given

    def regraded(self, question: Question, given: Prediction) -> Prediction:
        """Grade a stored reply again, unless the grader is a model or the user's code, which its key covers."""
        return graded(self.grader, question, given) if self.grader in RULES.values() else given

    def _settled(self, model: LazyModel, questions: Sequence[Question], given: list[Prediction]) -> list[Prediction]:
        """Have the second grader decide what is unsure. Its verdicts are stored apart from the replies."""
        settler = self.settler
        assert settler is not None

        def work(todo: dict[str, tuple[Question, Prediction]]) -> Iterable[tuple[str, Any]]:
            return ((key, graded(settler, *pair).correct) for key, pair in todo.items())

        pairs = list(zip(questions, given, strict=True))
        unsure = {digest(q.key, p.prediction): (q, p) for q, p in pairs if p.unsure}
        name = f"grades-{digest(self.settings.grader, getattr(settler, 'source', None))}"
        found = sharded(unsure, work, "Grading", model.journal(name))
        return [
            replace(p, correct=found[digest(q.key, p.prediction)], unsure=False) if p.unsure else p for q, p in pairs
        ]

    def _rank(self, model: Any, questions: list[Question]) -> Iterator[Prediction]:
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

    def _generate(self, model: Any, questions: list[Question]) -> Iterator[Prediction]:
        prompts = [self.prompter.prompt(question, thinking=True) for question in questions]
        for i, text, cut_off in self.replies(model, prompts, self.settings.max_answer_tokens):
            reply = after_thoughts(prompts[i].text, text)
            yield graded(self.grader, questions[i], Prediction(questions[i].id, reply, False, cut_off))

    def replies(self, model: Any, prompts: Sequence[Prompt], limit: int) -> Iterator[tuple[int, str, bool]]:
        """Yield each prompt's index, its greedy reply, and whether that was cut off. Without chat, it is one line."""
        eos, special = end_tokens(model, self.tokenizer), self.tokenizer.all_special_ids
        hidden = {token for token in special if not is_mark(self.tokenizer.convert_ids_to_tokens(token))} | eos

        def text_of(tokens: list[int]) -> str:
            return str(self.tokenizer.decode([token for token in tokens if token not in hidden])).lstrip()

        def ended(i: int, tokens: list[int]) -> bool:
            return tokens[-1] in eos or (not prompts[i].chat and "\n" in text_of(tokens))

        for i, tokens in greedy(model, [self.prompter.encode(prompt) for prompt in prompts], limit, ended):
            text = text_of(tokens)
            yield i, text if prompts[i].chat else text.partition("\n")[0], not ended(i, tokens)
