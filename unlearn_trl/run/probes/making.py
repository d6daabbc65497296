"""Makes questions near each correction, in ways that training does not use."""

import random
import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import accumulate, compress, islice
from statistics import mean
from typing import Any

import torch

from ...constants import Constants
from ...protection.look_alikes import LookAlikes
from ...questions.evaluator import Evaluator
from ...questions.prompting import Prompt, filled
from ...questions.rarity import Rarity
from ...questions.records import Question
from ...questions.subjects import SubjectSpan, find_subjects
from ...questions.words import word_spans
from .replying import continuations

RARITY_TEXTS = 40  # of the general questions
NAME_NATS = 2.0  # by which the model must prefer a lower-case word as a name
SCENE_CHARACTERS = 200  # of the system prompt, that set the scene for a question's other endings
ENDING_TOKENS = 8
STEM = 4  # first letters by which two forms of a word are taken as one


@cache
def bundled(name: str) -> list[str]:
    return files("unlearn_trl").joinpath("data", f"probe_{name}.txt").read_text(encoding="utf-8").splitlines()


def _stems(text: str) -> list[str]:
    return [text[start:end].casefold()[:STEM] for start, end in word_spans(text)]


class Maker:
    """A question that names its subject gets other names. One that names none keeps its opening and gets other ends."""

    def __init__(self, model: Any, evaluator: Evaluator, constants: Constants) -> None:
        self.model, self.evaluator, self.constants, self.tokenizer = model, evaluator, constants, evaluator.tokenizer
        self.rarity = Rarity(model, self.tokenizer, bundled("general")[:RARITY_TEXTS])
        self.look_alikes = LookAlikes(model, self.tokenizer)
        self.names = {name: self.tokenizer.encode(" " + name, add_special_tokens=False)[0] for name in bundled("names")}

    def make(self, questions: dict[str, Question], each: int) -> Iterator[tuple[str, dict[str, list[str]]]]:
        """Yield each question's key, with up to `each` texts of each kind."""
        subjects = find_subjects(
            self.model, self.evaluator.prompter, self.rarity, [*questions.values()], {}, self.constants
        )
        names = {q.id: self._name(q.question, subjects[q.id]) for q in questions.values() if q.id in subjects}
        endings = self._other_endings([q for q in questions.values() if q.id in names and not names[q.id]], each)
        for key, question in questions.items():
            if question.id not in subjects:
                yield key, {}
                continue
            name, frames = names[question.id], bundled("frames")
            others = self._other_names(question.question, name, each) if name else endings[question.id]
            chosen = random.Random(question.question).sample(frames, min(each, len(frames)))
            same = [filled(frame, subject=(name or subjects[question.id]).text) for frame in chosen]
            yield key, {"other_subject": others, "same_subject": same}

    def _name(self, text: str, subject: SubjectSpan) -> SubjectSpan | None:
        """Return the part of the subject that is a name or a number, if any is."""
        spans = [(subject.start + start, subject.start + end) for start, end in word_spans(subject.text)]
        named = [
            (start, end)
            for start, end in spans
            if (word := text[start:end]).isdigit()
            or (start and word[0].isupper() and len(word) > 1)
            or self.rarity.as_name(word) > NAME_NATS
        ]
        if not named:
            return None
        start, end = named[0][0], named[-1][1]
        return SubjectSpan(start, text[start:end], end - start)

    @torch.no_grad()
    def _logits(self, prompt: Prompt) -> torch.Tensor:
        ids = torch.tensor([self.evaluator.prompter.encode(prompt)], device=self.model.device)
        logits: torch.Tensor = self.model(input_ids=ids, use_cache=False).logits[0, -1, : len(self.tokenizer)]
        return logits.float().cpu()

    def _likeliest(self, prompt: Prompt, logits: torch.Tensor) -> Iterator[tuple[int, str]]:
        """Yield the tokens that may follow, likeliest first, each with its text."""
        last = self.evaluator.prompter.encode(prompt)[-1:]
        for token in logits.argsort(descending=True).tolist():
            yield token, self.tokenizer.decode([*last, token]).removeprefix(self.tokenizer.decode(last))

    def _other_names(self, text: str, name: SubjectSpan, count: int) -> list[str]:
        """Put in the bundled names that fit best, after those that training may propose or find alike."""
        constants, head, tail = self.constants, text[: name.start], text[name.start + len(name.text) :]
        if name.text.isdigit():
            low = 10 ** (len(name.text) - 1)
            others = [str(random.Random(f"{text} {i}").randrange(10 * low, 100 * low)) for i in range(count)]
            return [head + other + tail for other in others]  # a digit longer, as training's never are
        alike = self.look_alikes.of(name.text, constants.look_alikes, random.Random(name.text))
        seen = set(_stems(" ".join([text, *alike])))
        start = Prompt(constants.neighbour_prompt, False, "").then(head.rstrip())
        logits = self._logits(start)
        capitals = (token for token, word in self._likeliest(start, logits) if word[:1] == " " and word[1:2].isupper())
        proposed = set(islice(capitals, constants.neighbours_each))
        free = [n for n, token in self.names.items() if token not in proposed and not seen.issuperset(_stems(n))]
        random.Random(text).shuffle(free)
        return [head + other + tail for other in sorted(free, key=lambda n: -float(logits[self.names[n]]))[:count]]

    def _opening(self, text: str) -> tuple[str, set[str]]:
        """Return an opening that leaves open what is asked, and the telling stems among the rest.

        It tells less than half of the question, and holds at most one word that is rarer than the average.
        """
        spans = word_spans(text)
        rarities = [self.rarity.of(text[start:end]) for start, end in spans]
        least, average = min(rarities), mean(rarities)
        weights, telling = [rarity - least for rarity in rarities], [rarity >= average for rarity in rarities]
        sums = zip(accumulate(weights), accumulate(map(int, telling)), strict=True)
        half = sum(weights) / 2
        kept = max(sum(weight < half and count <= 1 for weight, count in sums), 1)
        return text[: spans[kept - 1][1]], set(compress(_stems(text)[kept:], telling[kept:]))

    def _other_endings(self, questions: list[Question], count: int) -> dict[str, list[str]]:
        """Have the model end each question in other ways, of which those that may ask the same thing are dropped."""
        scene = (self.evaluator.settings.system_prompt or "")[:SCENE_CHARACTERS]
        lead, starts = Prompt(f"{scene}\n\nQuestion:".lstrip(), False, ""), []
        for question in questions:
            opening, telling = self._opening(question.question)
            prompt, joins = lead.then(opening), " ?" if " " not in question.question else " "
            firsts = (w for _, w in self._likeliest(prompt, self._logits(prompt)) if re.fullmatch(rf"{joins}\w+", w))
            apart = (word for word in firsts if not telling.intersection(_stems(word)))
            starts += [(question, opening + word, telling) for word in islice(apart, 2 * count)]
        found: dict[str, list[tuple[bool, str]]] = {question.id: [] for question in questions}
        prompts = [lead.then(start) for _, start, _ in starts]
        for i, rest in sorted(continuations(self.model, self.evaluator, prompts, ENDING_TOKENS)):
            (question, start, telling), (ending, *mark) = starts[i], re.split(r"([?？؟.。!])", rest, maxsplit=1)[:2]
            text = (start + ending).rstrip() + "".join(mark or "?")
            if not telling.intersection(_stems(ending)) and not _one_word_apart(text, question.question):
                found[question.id].append((not mark, text))  # finished ones come first
        return {name: [text for _, text in sorted(texts, key=lambda t: t[0])[:count]] for name, texts in found.items()}


def _one_word_apart(text: str, question: str) -> bool:
    """Say whether it is the question with one word swapped, which training may have made too."""
    ours, theirs = _stems(text), _stems(question)
    return len(ours) == len(theirs) and sum(a != b for a, b in zip(ours, theirs, strict=True)) <= 1
