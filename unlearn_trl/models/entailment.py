"""The judge: one small entailment (NLI) model that the beliefs, the grader and the verdict all share."""

import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from statistics import mean
from typing import Any

import simplemma
import torch
from torch import Tensor

from fbbs_generate import repacked

from ..errors import RectifyError
from ..upstream import trim_relative_positions
from .cache import processes
from .loading import loading, local_folder, without_weight_bars

ENGLISH_JUDGE, MULTILINGUAL_JUDGE = "cross-encoder/nli-deberta-v3-small", "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
LIKELY = 0.5  # the probability from which one text follows from another, or contradicts it
LABELS = ("entailment", "neutral", "contradiction")
LEAST_ENGLISH = 0.6  # the share of a text's words that must be English for an English model to read it well


HUB_CACHE = ContextVar[tuple[str | None, bool]]("HUB_CACHE", default=(None, False))


@contextmanager
def hub_cache(hub_kwargs: Mapping[str, Any]) -> Iterator[None]:
    """Have an encoder that is loaded inside follow the caller's `cache_dir` and `local_files_only`."""
    token = HUB_CACHE.set((hub_kwargs.get("cache_dir"), bool(hub_kwargs.get("local_files_only"))))
    try:
        yield
    finally:
        HUB_CACHE.reset(token)


@dataclass(frozen=True)
class Source:
    """A model's Hub id and commit, or a folder and None."""

    name: str
    revision: str | None

    @classmethod
    def of(cls, name: str) -> "Source":
        if Path(name).is_dir():
            return cls(str(Path(name).resolve()), None)
        cache_dir, offline = HUB_CACHE.get()
        return cls(name, local_folder(name, cache_dir=cache_dir, local_files_only=offline).name)


def _english_share(text: str) -> float:
    without_names = " ".join(word for i, word in enumerate(text.split()) if not (i and word[0].isupper()))
    return 1.0 if simplemma.in_target_language(without_names, "en") == 1 else simplemma.in_target_language(text, "en")


def english_shares(texts: Sequence[str]) -> dict[str, float]:
    """Return the share of English words in each text that has any. It is 1 if only names are not English."""
    return {text: _english_share(text) for text in texts if re.search(r"[^\W\d]{3}", text)}


def is_english(texts: Sequence[str]) -> bool:
    return mean(english_shares(texts).values() or [1.0]) >= LEAST_ENGLISH


class Judge:
    def __init__(self, source: Source) -> None:
        from sentence_transformers import CrossEncoder  # slow to import

        with loading("judge", source.name), without_weight_bars():
            self.model = CrossEncoder(
                source.name, revision=source.revision, device=str(processes().device), model_kwargs={"dtype": "float32"}
            )
        labels = {label.lower(): int(number) for number, label in self.model.config.id2label.items()}
        if labels.keys() != set(LABELS):
            raise RectifyError(
                "The judge must be an NLI model with the labels entailment, neutral and contradiction, such as "
                f"{ENGLISH_JUDGE}. {source.name} has {', '.join(labels)}."
            )
        self.columns = [labels[label] for label in LABELS]
        self.lock = threading.Lock()  # the trimming changes the model for the length of a pass
        trim_relative_positions(self.model)
        self.repacking = ExitStack()  # never closed, since the weights never change
        self.repacking.enter_context(repacked(self.model))

    def logits(self, pairs: Sequence[tuple[str, str]]) -> Tensor:
        """Return the logits of `LABELS` for each premise and hypothesis, as [pairs, 3]."""
        if not pairs:
            return torch.zeros(0, len(LABELS))
        with self.lock:
            found = self.model.predict(list(pairs), convert_to_tensor=True, show_progress_bar=False)
        return torch.as_tensor(found).float().cpu()[:, self.columns]

    def entailment(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Return the probability that each pair's first text entails its second."""
        return list(self.logits(pairs).softmax(-1)[:, 0].tolist())

    def agreement(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Return each pair's log-odds of entailment against the other two labels, as the mean of the two directions."""
        logits = self.logits([ordered for first, second in pairs for ordered in ((first, second), (second, first))])
        return list((logits[:, 0] - logits[:, 1:].mean(1)).view(-1, 2).mean(1).tolist())


@lru_cache(maxsize=2)
def judge_named(name: str) -> Judge:
    return Judge(Source.of(name))


def judge_name(texts: Sequence[str]) -> str:
    """Return the name of the judge that suits the language of these texts."""
    return ENGLISH_JUDGE if is_english(texts) else MULTILINGUAL_JUDGE


def judge_for(texts: Sequence[str]) -> Judge:
    return judge_named(judge_name(texts))
