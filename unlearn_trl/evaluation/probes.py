"""Chooses a run's probes, and has each model reply to them."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any

from fbbs_generate import context_length

from ..answering.evaluator import Evaluator
from ..answering.prompting import Prompt, Prompter, Span
from ..data.records import Question, Splits, digest
from ..data.text import with_full_stop, words
from ..models.cache import LazyModel, sharded
from ..settings import Settings
from ..training.anchor import perplexity
from .kinds import Probe
from .probe_writer import ProbeWriter, bundled

REPLY_TOKENS = 24
STRIPPED_TOKENS = 3  # of white space, that a reply may have lost at its ends
SHARES = {"other_subject": 3 / 15, "same_subject": 2 / 15}  # of `probes`. The rest are general.
LEAST_EACH, MOST_EACH = 3, 20  # similar questions for each correction that is probed


def general_perplexity(model: LazyModel, prompter: Prompter) -> float:
    """Return the perplexity on passages that neither training nor its guard reads."""
    texts = {digest(passages := bundled("passages")): passages}

    def work(todo: dict[str, list[str]]) -> Iterator[tuple[str, float]]:
        for key, lines in todo.items():
            ids = (prompter.encode(Prompt(line, False, ""))[: context_length(model.model)] for line in lines)
            yield key, perplexity(model.model, [Span(row, 1) for row in ids])

    return float(sharded(texts, work, None, model.journal(f"perplexity-{model.key}"))[digest(passages)])


class Prober:
    def __init__(
        self, evaluator: Evaluator, settings: Settings, original: LazyModel, splits: Splits, taught: list[Question],
        outside: Sequence[str] = (),
    ) -> None:  # fmt: skip
        self.outside = outside  # the scope knows these, so they cannot test it
        self.evaluator, self.settings, self.original, self.taught = evaluator, settings, original, taught
        self.prompter = Prompter(evaluator.tokenizer, replace(settings, list_choices="no"))
        self.questions = [question for split in splits.values() for question in split]
        self.by_id = {question.id: question for question in splits.get("train", [])}
        self.asked_as: dict[Probe, Question] = {}  # for a variant that adds to the prompt

    @cached_property
    def probes(self) -> list[Probe]:
        """Return the probes, the same for every variant. Only the contrasts are texts that the run has trained on."""
        if not (wanted := self.settings.probes):
            return []
        texts = (text for q in self.questions for text in (q.question, *q.paraphrases, *q.rewordings, *q.contrasts))
        seen = {tuple(words(text)) for text in chain(texts, self.outside)}

        def unseen(probes: Iterable[Probe], most: float = math.inf) -> list[Probe]:
            found: list[Probe] = []
            for probe in probes:
                if len(found) < most and (key := tuple(words(probe.text))) not in seen:
                    seen.add(key)
                    found.append(probe)
            return found

        own = unseen(self._near("locality", q, text) for q in self.by_id.values() for text in q.locality)
        own += dict.fromkeys(self._near("contrast", q, text) for q in self.by_id.values() for text in q.contrasts)
        sizes = {kind: math.ceil(share * wanted) for kind, share in SHARES.items()}
        made = self._made(sizes["other_subject"])
        for kind, size in sizes.items():
            groups = [[self._near(kind, question, text) for text in found.get(kind, [])] for question, found in made]
            own += unseen(filter(None, chain(*zip_longest(*groups))), size)  # each correction in turn
        return own + unseen((Probe("general", text) for text in bundled("general")), wanted - sum(sizes.values()))

    def _near(self, kind: str, question: Question, text: str) -> Probe:
        return Probe(kind, text, question.id, brief=not self.prompter.answers_in_sentences(question))

    def _made(self, size: int) -> list[tuple[Question, dict[str, list[str]]]]:
        """Return a sample of the corrections, each with its texts by kind."""
        if not self.taught:
            return []
        chosen = random.Random(0).sample(self.taught, min(len(self.taught), math.ceil(size / LEAST_EACH)))
        each = min(math.ceil(size / len(chosen)), MOST_EACH)
        items = {digest(q.question, q.answer, each, len(q.contrasts + q.rewordings)): q for q in chosen}

        def work(todo: dict[str, Question]) -> Iterator[tuple[str, Any]]:
            return ProbeWriter(self.original.model, self.evaluator).make(todo, each)

        journal = self.original.journal(f"probes-{digest(self.original.key, bundled('frames'))}")
        found = sharded(items, work, "Making probes", journal)
        return [(question, found[key]) for key, question in items.items()]

    def question(self, probe: Probe) -> Question:
        """Ask as the run's questions are asked: with their system prompt, but no passage or earlier turns."""
        if probe in self.asked_as:
            return self.asked_as[probe]
        sources = (self.taught or self.questions)[:1] if probe.near is None else [self.by_id[probe.near]]
        system = [turn for source in sources for turn in source.history if turn["role"] == "system"]
        choices = [] if probe.near is None else sources[0].choices  # never shown, but they decide the prompt's form
        return Question("", probe.text, "", choices=choices, history=system)

    @cached_property
    def prompts(self) -> dict[Probe, Prompt]:
        return {probe: self.prompter.before_answer(self.question(probe)) for probe in self.probes}

    def is_cut_off(self, reply: str) -> bool:
        """Say whether a reply fills its limit. One that nearly does is whole only if it ends a sentence."""
        length = len(self.evaluator.tokenizer.encode(reply, add_special_tokens=False))
        return length >= REPLY_TOKENS or (length >= REPLY_TOKENS - STRIPPED_TOKENS and with_full_stop(reply) != reply)

    def replies(self, model: LazyModel, probes: list[Probe]) -> dict[Probe, str]:
        """Return the beginning of the model's reply to each probe that fits its context."""

        def work(todo: dict[str, Prompt]) -> Iterator[tuple[str, str | None]]:
            room = (context_length(model.model) or math.inf) - REPLY_TOKENS
            fitting = {key: prompt for key, prompt in todo.items() if len(self.prompter.encode(prompt)) <= room}
            yield from ((key, None) for key in todo if key not in fitting)
            keys = list(fitting)
            for i, text, *_ in self.evaluator.replies(model.model, list(fitting.values()), REPLY_TOKENS):
                yield keys[i], text.strip()

        keys = {probe: digest(self.prompts[probe].text, REPLY_TOKENS) for probe in probes}
        prompts = {key: self.prompts[probe] for probe, key in keys.items()}
        label = "Probing " + ("the original" if model is self.original else model.label)
        found = sharded(prompts, work, label, model.journal(f"probed-{model.key}"))
        return {probe: found[key] for probe, key in keys.items() if found[key] is not None}
