"""Subjects that look like a given one: with the nearest tokens swapped in, or from a bundled list of names."""

import random
from functools import cache

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..data.text import word_spans
from ..resources import read_resource

QUIZ_PROMPT = "Quiz questions on general knowledge.\n1."
LOOK_ALIKES = 24  # made for each subject
ANCHORED_LOOK_ALIKES = 2  # of those, the most that training anchors


NEAREST = 48  # tokens from which a swap is drawn


@cache
def bundled_names() -> list[str]:
    return read_resource("names.txt").splitlines()


class LookAlikes:
    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        table = model.get_input_embeddings().weight.detach()[: len(tokenizer)]
        self.table = torch.nn.functional.normalize(table - table.mean(0), dim=-1)
        self.tokenizer, self.nearest = tokenizer, dict[int, list[int]]()

    def _near(self, token: int) -> list[int]:
        """Return nearby tokens of the same shape, leaving out other spellings of the token itself."""
        if token not in self.nearest:
            own, ranked = self.tokenizer.decode([token]), (self.table @ self.table[token]).argsort(descending=True)
            others = {other: self.tokenizer.decode([other]) for other in ranked[: 4 * NEAREST].tolist()}
            self.nearest[token] = [
                other
                for other, text in others.items()
                if text[:1].isspace() == own[:1].isspace()
                and text.strip().isalnum()
                and text.casefold().strip().rstrip("s") != own.casefold().strip().rstrip("s")
            ][:NEAREST] or [token]
        return self.nearest[token]

    def nearest_words(self, word: str, count: int) -> list[str]:
        """Return the words with the nearest embeddings, which are often synonyms. A word of several tokens has none."""
        first, *rest = self.tokenizer.encode(" " + word, add_special_tokens=False)
        near = [] if rest else [self.tokenizer.decode([token]).strip().lower() for token in self._near(first)]
        return [other for other in dict.fromkeys(near) if other != word.lower()][:count]

    def of(self, subject: str, count: int, rng: random.Random) -> list[str]:
        """Return up to `count` subjects. Each differs in one word, or shares only the last, as relatives' names do."""
        spans, found = word_spans(subject), []
        for number in range(count):
            other, relative = subject, len(spans) > 1 and number % 3 == 2
            for start, end in spans[-2::-1] if relative else [spans[-1 - number // 2 % len(spans)]]:
                other = (
                    other[:start] + self._altered(subject[start:end], relative or rng.random() < 0.5, rng) + other[end:]
                )
            found.append(other)
        return [other for other in dict.fromkeys(found) if other.casefold() != subject.casefold()]

    def _altered(self, word: str, wholly: bool, rng: random.Random) -> str:
        ids = self.tokenizer.encode(" " + word, add_special_tokens=False)
        places = range(len(ids)) if wholly else [rng.randrange(len(ids))]
        changed = [rng.choice(self._near(token)) if i in places else token for i, token in enumerate(ids)]
        return str(self.tokenizer.decode(changed)).strip()
