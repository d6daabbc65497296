"""The sentence encoder that a scope reads messages with, and the choice of one by language."""

import copy
import logging
import math
from collections.abc import Sequence
from contextlib import ExitStack
from functools import lru_cache, partial

import torch
from torch import Tensor

from fbbs_generate import repacked

from ..models.entailment import HUB_CACHE, LEAST_ENGLISH, Source, english_shares, is_english
from ..models.loading import loading, without_weight_bars

logger = logging.getLogger(__name__)

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LANGUAGE_SAMPLE = 500  # questions that are enough to tell the language
COMMON_PIECE, FURTHER_PIECE, RAREST = 5.0, 2.0, 6.0  # in logs of a piece's rank in the encoder's vocabulary
UNRELATED = (
    "Why is the sky blue?", "Write a short email to a colleague.", "Who painted the Mona Lisa?", "What is 7 times 8?",
    "How do I boil an egg?", "Can I change my delivery address?", "Tell me a joke.", "When did the war end?",
)  # fmt: skip
REMARKS = (  # about the reply before, whatever its topic
    "Are you sure?", "That is wrong.", "I was told something else.", "Say that again.", "More detail, please.",
    "Explain your answer.", "Make it shorter.", "Check again, please.",
)  # fmt: skip


def default_encoder(wordings: Sequence[str], quietly: bool = False) -> str:
    """Return the name of the encoder that suits the language of these texts."""
    english = is_english(wordings[:: len(wordings) // LANGUAGE_SAMPLE + 1])
    if not quietly and not english:
        logger.warning("The questions are not in English, so the scope uses a multilingual encoder.")
    elif not quietly:
        shares = english_shares(wordings)
        if foreign := [text for text, share in shares.items() if share < LEAST_ENGLISH and len(text) > 20]:
            logger.warning(
                f"{len(foreign)} of the questions may not be in English, such as {foreign[0]!r:.80}. The scope reads "
                f"those poorly. If they matter, give --scope_model {MULTILINGUAL}."
            )
    return ENGLISH if english else MULTILINGUAL


class Encoder:
    def __init__(self, source: Source) -> None:
        from sentence_transformers import SentenceTransformer  # slow to import

        cache_dir, offline = HUB_CACHE.get()
        with loading("scope's encoder", source.name), without_weight_bars():
            # It is small, and a GPU's memory may all belong to an inference server.
            self.model = SentenceTransformer(
                source.name, revision=source.revision, device="cpu", cache_folder=cache_dir, local_files_only=offline
            )
        self.repacked = ExitStack()  # for as long as the encoder lives
        self.repacked.enter_context(repacked(self.model))
        unrelated, self._remarks = self.embed(UNRELATED), self.embed(REMARKS)
        self.baseline = float(torch.pdist(unrelated).square().mul(-0.5).add(1).mean())  # their mean cosine
        # A tokenizer fails if one thread changes its padding while another uses it, so single words get their own.
        self._pieces = lru_cache(100_000)(partial(copy.deepcopy(self.model.tokenizer).encode, add_special_tokens=False))
        self.common = min(self._pieces("the"))
        self.rarity = lru_cache(100_000)(self._rarity)

    def embed(self, texts: Sequence[str]) -> Tensor:
        """Return unit vectors, as [texts, dimensions]."""
        batch = 16 if len(texts) > 16 else 3  # the few parts of one message differ in length, so padding costs more
        found = self.model.encode(
            list(texts), batch_size=batch, convert_to_tensor=True, normalize_embeddings=True, show_progress_bar=False
        )
        return torch.as_tensor(found).float().cpu()

    def similarity(self, first: Tensor, second: Tensor) -> Tensor:
        """Return cosines, stretched so that unrelated texts get 0 from every encoder. Some give them 0.7."""
        return (first @ second.T - self.baseline) / (1 - self.baseline)

    def likeness_to_remarks(self, text: str) -> float:
        """Return how near a text is to those that doubt the reply before, or ask for it in another form."""
        return float(self.similarity(self.embed([text]), self._remarks).max())

    def has_word(self, word: str) -> bool:
        return len(self._pieces(word)) == 1

    def _rarity(self, word: str) -> float:
        """Return 0 for the commonest words and 1 for unknown names. A vocabulary lists frequent pieces first."""
        pieces = self._pieces(word)
        ranks = sum(max(math.log(max(piece - self.common, 1)) - COMMON_PIECE, 0.0) for piece in pieces)
        return min((ranks + FURTHER_PIECE * max(len(pieces) - 1, 0)) / RAREST, 1.0)


load_encoder = lru_cache(maxsize=2)(Encoder)  # scopes that name the same encoder share one copy
