"""What is known about whether a message asks a correction's question, and how that is weighed."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from .encoders import Encoder
from .facts import NAMES_BOTH, plain_words

OUTSIDE = -1  # in place of a correction's number, for a message that no correction is about
NEIGHBOURS = 64  # stored texts that vote on a message
KERNEL_SHARPNESS, RIDGE = 2.0, 0.1
RELATED = 0.3  # the similarity from which two texts have something in common
FEW_CORRECTIONS, CROWDING = 50, 0.04  # beyond so few, chance alone raises the nearest by so much for each e-fold
CANDIDATES, RUNNER_UP_GAP = 2, 0.1  # corrections that are weighed for a message, if their votes are this close
HALF_COVERED = 1.5  # the mass of related outside messages at which the two sets of weights count equally
MOST_AGREEMENT = 8.0  # the judge's log-odds are clipped here


class Evidence(NamedTuple):
    correction: int
    wording: str  # the correction's wording that is nearest to the message
    vote: float  # for the correction, by kernel ridge regression on the nearest wordings and outside messages
    swapped: float  # near 1 if each of the two has a very rare word that the other lacks, such as another name
    missing: float  # near 1 if the message is that wording but for a rare word
    covered: float  # 0 where no outside message is related to the message, and near 1 where many are
    names_both: bool = False  # it names the fact's subject and its right or old answer

    def features(self, agreement: float) -> list[float]:
        """Return the evidence that counts far from outside messages, and then the vote, which decides among them."""
        clipped = max(-1.0, min(agreement / MOST_AGREEMENT, 1.0))
        alone = [(1 - self.covered) * value for value in (1.0, self.vote, self.swapped, self.missing, clipped)]
        return [*alone, self.covered, self.covered * self.vote]

    def log_odds(self, agreement: float) -> float:
        """Return the log-odds that the message asks the correction's question, given the judge's `agreement`."""
        fitted = sum(weight * value for weight, value in zip(WEIGHTS, self.features(agreement), strict=True))
        return fitted + NAMES_BOTH * self.names_both

    @property
    def depends_on_judge(self) -> bool:
        return (self.log_odds(-MOST_AGREEMENT) > 0) != (self.log_odds(MOST_AGREEMENT) > 0)


# A logistic regression's, for the `features` in order. `benchmarks/scope/fit.py` fits them.
WEIGHTS = 0.6, 1.7, -1.4, -6.4, 4.1, -4.0, 14.5


def rare_differences(encoder: Encoder, wording: str, message: str) -> tuple[float, float]:
    """Return `swapped` and `missing`. A missing word counts by how many others the texts share."""
    ours, theirs = (set(plain_words(text)) for text in (wording, message))
    missing, added = (max(map(encoder.rarity, words), default=0.0) for words in (ours - theirs, theirs - ours))
    shared = len(ours & theirs) / max(len(ours | theirs), 1)
    return min(missing, added) ** 4, shared * missing


def least_similarity(corrections: int) -> float:
    """Return the similarity that a message needs to a wording, for its correction to be considered."""
    return RELATED + CROWDING * math.log(max(corrections / FEW_CORRECTIONS, 1))


def gather_evidence(
    encoder: Encoder, message: str, embedding: Tensor, stored: Tensor, owners: Tensor, wordings: list[str], least: float
) -> list[Evidence]:
    """Return the evidence for the corrections that are nearest to a message, and more similar than `least`.

    `stored` holds the embeddings of the `wordings` and then of the outside messages, and `owners` their corrections.
    """
    similarity, places = encoder.similarity(embedding, stored).topk(min(NEIGHBOURS, len(stored)))  # [neighbours]
    near, owners = stored[places], owners[places]
    kernel = (KERNEL_SHARPNESS * (encoder.similarity(near, near) - 1)).exp() + RIDGE * torch.eye(len(near))
    weights = torch.linalg.solve(kernel, (KERNEL_SHARPNESS * (similarity - 1)).exp())
    mass = float((similarity[owners == OUTSIDE] - RELATED).clamp(min=0).sum())
    nearest: dict[int, int] = {}
    for rank, owner in enumerate(owners.tolist()):
        if owner != OUTSIDE and similarity[rank] > least:
            nearest.setdefault(owner, rank)
    votes = {owner: float(weights[owners == owner].sum()) for owner in nearest}
    found = []
    for owner in sorted(votes, key=votes.__getitem__, reverse=True)[:CANDIDATES]:
        if votes[owner] > max(votes.values()) - RUNNER_UP_GAP:
            wording, covered = wordings[places[nearest[owner]]], mass**2 / (mass**2 + HALF_COVERED**2)
            differences = rare_differences(encoder, wording, message)
            found.append(Evidence(owner, wording, votes[owner], *differences, covered))
    return found
