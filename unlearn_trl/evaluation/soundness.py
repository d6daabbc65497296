"""Decides whether a reply that changed still says the same, or is as sound an answer as before.

There are two witnesses. The original model tells how far the reply strays from what it would write, and the shared
entailment model tells whether the two replies contradict or imply each other. A judge that the user names decides in
their place. `benchmarks/damage` measures the result.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from transformers import PreTrainedModel

from fbbs_generate import context_length, repacked

from ..answering.judge import Decide
from ..answering.prompting import Prompt, Prompter, Span, shared_length
from ..data.records import digest
from ..data.text import first_sentence, sentences_of, with_full_stop, words
from ..models.cache import LazyModel, sharded
from ..models.entailment import LIKELY, judge_name, judge_named

# A token's regret is how much less likely the original finds it than its own choice in that place, in nats.
TORN = 0.5  # if no token has more, the original might as well have written the reply itself
PLAUSIBLE = 5.0  # with no more in all, a reply that contradicts nothing is as sound
OWN_REGRET, OWN_SURPRISAL = 0.1, 3.0  # the most for a token, on average, in a served reply that our model would write
SHARED_WORDS = 0.3  # stands in for `PLAUSIBLE` where a served original is not the model that we hold
SAME = 0.9  # the chance that a correction's question entails a probe, from which they ask the same
AS_SOUND = """Question: {question}
Earlier reply: {before}
New reply: {after}

Either reply may be cut off. Is the new reply at least as good an answer as the earlier one? Say Yes or No."""
ASK_THE_SAME = """First question: {}
Second question: {}

Do the two questions ask for the same thing, so that they have the same answer? Say Yes or No."""


class Change(NamedTuple):
    question: str
    prompt: Prompt
    before: str
    after: str


def _shared_words(change: Change) -> float:
    """Return the share of the shorter reply's words that the other has too, leaving out those of the question."""
    old, new = (set(words(reply)) - set(words(change.question)) for reply in (change.before, change.after))
    return len(old & new) / max(min(len(old), len(new)), 1)


def _finished(reply: str) -> str:
    """Leave out a last sentence that was cut off, which misleads the entailment model."""
    *others, last = sentences_of(reply) or [""]
    return " ".join(others) if others and with_full_stop(last) != last else reply


@torch.no_grad()
def _regrets(model: PreTrainedModel, span: Span) -> tuple[Tensor, Tensor]:
    """Return the regret and the surprisal of each token of a completion. They are infinite where it cannot be read."""
    if not span.start < len(span.ids) <= (context_length(model) or math.inf):
        return torch.tensor([math.inf]), torch.tensor([math.inf])
    ids = torch.tensor([span.ids], device=model.device)
    log_probs = model(input_ids=ids, use_cache=False).logits[0, span.start - 1 : -1].float().log_softmax(-1)
    chosen = log_probs.gather(1, ids[0, span.start :, None])[:, 0]  # [tokens]
    return log_probs.max(-1).values - chosen, -chosen


class SoundnessJudge:
    def __init__(
        self, original: LazyModel, prompter: Prompter, questions: Sequence[str], judge: Decide | None = None
    ) -> None:
        """The language of the `questions` chooses the entailment model."""
        self.original, self.prompter, self.judge = original, prompter, judge
        self.entailment = judge_name(questions)

    def ask_the_same(self, pairs: Sequence[tuple[str, str]]) -> list[bool]:
        """Say for each correction's question and probe whether they ask for the same thing."""
        if self.judge:
            return [bool(decision) for decision in self.judge([ASK_THE_SAME.format(*pair) for pair in pairs])]

        def work(todo: dict[str, tuple[str, str]]) -> Iterator[tuple[str, bool]]:
            chances = judge_named(self.entailment).entailment(list(todo.values()))
            return ((key, chance > SAME) for key, chance in zip(todo, chances, strict=True))

        keys, name = list(map(digest, pairs)), digest(self.entailment, SAME)
        found = sharded(dict(zip(keys, pairs, strict=True)), work, None, self.original.journal(f"same-{name}"))
        return [found[key] for key in keys]

    def sound(self, changes: Sequence[Change], local: bool = True) -> list[bool]:
        """Say for each change whether it is harmless. `local` means that `original` wrote the replies before.

        Otherwise a server did, and `original` is a witness only where it would have written the same.
        """
        asked = [AS_SOUND.format(**change._asdict()) for change in changes]
        decided = self.judge(asked) if self.judge else [None] * len(changes)
        others = iter(self._witnessed([c for c, own in zip(changes, decided, strict=True) if own is None], local))
        return [next(others) if own is None else own for own in decided]

    def _witnessed(self, changes: Sequence[Change], local: bool) -> list[bool]:
        def work(todo: dict[str, Change]) -> Iterator[tuple[str, bool]]:
            with repacked(model := self.original.model):
                for key, change in todo.items():
                    is_witness = local or self._would_write(model, change)
                    yield key, self.is_sound(change, self._new_regrets(model, change) if is_witness else None)

        keys = [digest(change.prompt.text, change.before, change.after) for change in changes]
        name = digest(self.original.key, local, self.entailment, TORN, PLAUSIBLE, SHARED_WORDS)
        journal = self.original.journal(f"judged-{name}")
        found = sharded(dict(zip(keys, changes, strict=True)), work, "Judging changed replies", journal)
        return [found[key] for key in keys]

    def _span(self, change: Change, reply: str) -> Span:
        return self.prompter.span(change.prompt, change.prompt.spaced(reply))

    def _would_write(self, model: PreTrainedModel, change: Change) -> bool:
        """A model that knows nothing regrets nothing, so it must also expect the reply."""
        regrets, surprisals = _regrets(model, self._span(change, change.before))
        return bool(regrets.mean() < OWN_REGRET and surprisals.mean() < OWN_SURPRISAL)

    def _new_regrets(self, model: PreTrainedModel, change: Change) -> Tensor:
        """Return the regret of each of the reply's tokens, from where it leaves the original's reply."""
        old, new = self._span(change, change.before), self._span(change, change.after)
        start, ids = max(new.start, shared_length(old.ids, new.ids)), new.ids
        if start >= len(ids):  # it only stops earlier, so stopping is the choice to weigh
            ids = self._span(change, change.after + change.prompt.end).ids[: start + 1]
        return _regrets(model, Span(ids, start))[0]

    def is_sound(self, change: Change, regrets: Tensor | None) -> bool:
        """Decide one change. `regrets` are those of its new tokens, if the original model can tell them."""
        before, after = (" ".join(reply.split()) for reply in (change.before, change.after))
        if before == after or not after:
            return before == after
        if regrets is not None and regrets.max() < TORN:
            return True
        pairs = [(_finished(before), first_sentence(after)), (_finished(after), first_sentence(before))]
        entailment, _, contradiction = judge_named(self.entailment).logits(pairs).softmax(-1).T
        close = _shared_words(change) >= SHARED_WORDS if regrets is None else bool(regrets.sum() < PLAUSIBLE)
        return bool(contradiction.max() < LIKELY and (close or entailment.min() > LIKELY))
