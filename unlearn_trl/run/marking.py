"""Asks a scope which messages are worth marking, and which of those marked "no" may be another correction's."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..data.cells import wording
from ..data.records import Json
from ..scope.encoders import Encoder, load_encoder
from ..scope.evidence import RELATED, RIDGE, kernel
from ..scope.scope import Scope
from ..terminal import in_chunks
from ..writing.marks import Marked, row_to_mark

logger = logging.getLogger(__name__)

MOST_MESSAGES, MOST_CANDIDATES = 10_000, 2_000  # distinct messages that are read, and that are compared in pairs
LONGEST_MESSAGE = 1_000  # characters
DOUBT_WIDTH = 0.7  # in log-odds: how far from 0 a message still counts as doubtful
SAME_TEXT = 0.995  # the similarity from which a message is one that the scope holds


def _nearest(scope: Scope, texts: Sequence[str]) -> list[tuple[float, str] | None]:
    """Return each text's log-odds for its likeliest correction, and that one's id, if it is near any."""
    related = ([e for e in own if e.similarity >= RELATED or e.log_odds > 0] for own in scope.evidence(texts))
    return [max(((scope.matcher.log_odds(e), scope.ids[e.correction]) for e in own), default=None) for own in related]


def _distinct(scope: Scope, messages: Sequence[str]) -> dict[str, int]:
    """Return how often each message came, the latest first. Those that the scope has as wordings are left out."""
    plain = [" ".join(re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", text).split()) for text in reversed(messages)]
    if long := sum(len(text) > LONGEST_MESSAGE for text in plain):
        logger.warning(f"{long} messages are left out, as longer than {LONGEST_MESSAGE} characters.")
    keys = [(wording(text), text) for text in plain if len(text) <= LONGEST_MESSAGE]
    counts, first_typed = Counter(key for key, _ in keys), dict(keys)
    known = {"", *(wording(text) for own in scope.wordings.values() for text in own)}
    found = [(first_typed[key], count) for key, count in counts.items() if key not in known]
    if len(found) > MOST_MESSAGES:
        logger.warning(f"Only the last {MOST_MESSAGES} of {len(found)} distinct messages are read.")
    return dict(found[:MOST_MESSAGES])


def _most_informative(encoder: Encoder, stored: Tensor, new: Tensor, weights: Tensor, count: int) -> list[int]:
    """Choose messages one by one, each the one whose mark would settle most of the doubt about all of them.

    The scope's vote is a kernel ridge regression, so its variance after a mark is known before the mark is. Each
    choice lowers the sum of all the messages' variances the most, under their `weights`.
    """

    def between(first: Tensor, second: Tensor) -> Tensor:
        return kernel(encoder.similarity(first, second))

    across = between(stored, new)  # [stored, new]
    explained = across.T @ torch.linalg.solve(between(stored, stored) + RIDGE * torch.eye(len(stored)), across)
    covariance, chosen = between(new, new) - explained, list[int]()  # [new, new]
    for _ in range(min(count, len(new))):
        gains = weights @ covariance.square() / (covariance.diagonal() + RIDGE)
        gains[chosen] = -1.0
        chosen.append(best := int(gains.argmax()))
        covariance -= covariance[best].outer(covariance[best]) / (covariance[best, best] + RIDGE)
    return chosen


def rows_to_mark(scope: Scope, messages: Sequence[str], count: int) -> list[Json]:
    """Return a sheet's rows: at most `count` messages, the most useful first, each beside its nearest correction."""
    times, encoder = _distinct(scope, messages), load_encoder(scope.encoder)
    found = in_chunks(lambda texts: _nearest(scope, texts), list(times), "Matching")
    near = {text: nearest for text, nearest in zip(times, found, strict=True) if nearest}
    texts = sorted(near, key=lambda text: abs(near[text][0]))[: max(MOST_CANDIDATES, count)]
    if not texts:
        return []
    embeddings = encoder.embed(texts)
    is_new = encoder.similarity(embeddings, scope.embeddings).amax(1) < SAME_TEXT
    texts = [text for text, new in zip(texts, is_new, strict=True) if new]
    chances = torch.tensor([near[text][0] / DOUBT_WIDTH for text in texts]).sigmoid()
    weights = chances * (1 - chances) * torch.tensor([float(times[text]) for text in texts])
    chosen = [texts[i] for i in _most_informative(encoder, scope.embeddings, embeddings[is_new], weights, count)]
    return [row_to_mark(text, times[text], near[text][1], scope.wordings[near[text][1]][0]) for text in chosen]


def marked_outside(refused: Sequence[Marked], build: Callable[[], Scope]) -> list[str]:
    """Return the messages to keep the scope shut for. `build` makes the scope without them.

    A "no" rules out one correction. If the message would now open another, such as one that was added since, it is
    left undecided, and can come up on a later sheet beside that one.
    """
    open_ones = [marked for marked in refused if not marked.is_outside]
    found = _nearest(build(), [marked.message for marked in open_ones]) if open_ones else []
    undecided = [
        marked.message
        for marked, nearest in zip(open_ones, found, strict=True)
        if nearest and nearest[0] > 0 and nearest[1] not in marked.is_not
    ]
    if undecided:
        logger.warning(
            f'{len(undecided)} messages that are marked "no" look like another correction, such as '
            f'{undecided[0]!r:.80}, so they are not put outside the scope. If one is about none, mark it "none".'
        )
    return [marked.message for marked in refused if marked.message not in undecided]
