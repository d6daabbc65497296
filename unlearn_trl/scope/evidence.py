"""What is known about whether a text needs a correction, and how that is weighed."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .corrections import Correction
from .encoders import Encoder
from .names import Rarity, has_foreign_name, has_other_noun, is_about_another, mention, names_subject
from .words import Word

NEIGHBOURS = 64  # stored texts that vote on a text
KERNEL_SHARPNESS, RIDGE = 2.0, 0.1
RELATED = 0.25  # the similarity from which two texts have something in common
SYNONYMOUS = 0.85  # the similarity from which texts that differ in one word mean the same
SURE = 2.0  # the log-odds that a name gives at least, for or against
COMMON = 0.25  # the rarity below which a word names no topic
HALF = 0.5  # from which a feature is taken for a yes


class Features(NamedTuple):
    """Each runs from about 0 to about 1."""

    vote: float  # for the correction, by kernel ridge regression on the nearest stored texts
    subject: float  # the text names the subject
    value: float  # it names the answer or an old one
    lacking: float  # it lacks a name that the question has
    swapped: float  # it lacks such a name, and has one that the correction does not know
    replaced: float  # it has the words of the question, but for a rare one that has given way to another


# A logistic regression's. `benchmarks/scope/fit.py` fits them.
BIAS, WEIGHTS = -2.0, Features(vote=9.0, subject=0.7, value=1.3, lacking=-1.3, swapped=-1.8, replaced=-3.5)


class Evidence(NamedTuple):
    correction: int
    similarity: float  # to the nearest of the correction's texts
    features: Features
    named: bool  # the text has the subject, a rare answer or an identifier, word for word
    about_another: bool  # it has another subject in the place of the correction's
    is_vague: bool  # it leaves its subject to the context, as "How much is it?" does
    on_topic: float = 1.0  # where it names only the subject: the vote for the fact, against the subject's other sides

    @property
    def log_odds(self) -> float:
        """The log-odds that the text needs the correction."""
        return self.overruled(BIAS + sum(weight * value for weight, value in zip(WEIGHTS, self.features, strict=True)))

    def overruled(self, fitted: float) -> float:
        return min(fitted, -SURE) if self.about_another else max(fitted, SURE) if self.named else fitted


def kernel(similarity: Tensor) -> Tensor:
    return (KERNEL_SHARPNESS * (similarity - 1)).exp()


def votes(encoder: Encoder, similarity: Tensor, stored: Tensor) -> tuple[Tensor, Tensor]:
    """Return the places of the stored texts that are nearest to a text, and the weight of each in the vote."""
    nearest, places = similarity.topk(min(NEIGHBOURS, len(stored)))  # [neighbours]
    among = kernel(encoder.similarity(stored[places], stored[places])) + RIDGE * torch.eye(len(places))
    return places, torch.linalg.solve(among, kernel(nearest))


def weigh(
    number: int, correction: Correction, text: Sequence[Word], similarities: list[float], vote: float, rarity: Rarity,
    familiar: Collection[str],
) -> Evidence:  # fmt: skip
    """Return the evidence that a text needs a correction, given its similarity to each of the correction's texts.

    A text need not have the `familiar` name of the firm that it is sent to.
    """
    _, wording = max(zip(similarities, correction.wording_words, strict=False))
    ours, theirs = {word.key for word in wording}, {word.key for word in text}
    names = {word.key for word in wording if word.is_name}
    names = names.intersection(correction.subject_keys) or names
    values = [
        ([word.key for word in own], {word.key for word in own if word.is_name}) for own in correction.value_words
    ]
    missing, told = names - theirs, {word.key for word in text if not word.familiar}
    swapped = bool(missing) and has_foreign_name(correction, text, rarity)
    lacking = swapped or not missing.issubset(familiar)
    gone, new = (max(map(rarity, keys), default=0.0) for keys in (ours - theirs, told - correction.known))
    features = Features(
        vote=vote,
        subject=mention(correction.subject_keys, told, rarity, names),
        value=max((mention(value, told, rarity, capitals) for value, capitals in values), default=0.0),
        lacking=lacking,
        swapped=swapped,
        replaced=gone * bool(new) * len(ours & theirs) / max(len(ours | theirs), 1),
    )
    rare_value = any(capitals and mention(value, theirs, rarity) == 1 for value, capitals in values)
    named = not features.swapped and (rare_value or names_subject(correction, text, rarity))
    said_of_another = bool(features.swapped) and not features.subject and features.value >= HALF
    # Where the subject is no name, only the meaning tells another subject from a synonym.
    other_noun = not names and max(similarities) < SYNONYMOUS and has_other_noun(correction, wording, text, rarity)
    about_another = said_of_another or other_noun or is_about_another(correction, wording, text, rarity)
    is_bare = max(map(rarity, theirs), default=0.0) < COMMON <= gone
    is_vague = (lacking or is_bare) and not named and features.subject + features.value < COMMON
    return Evidence(number, max(similarities), features, named, about_another, is_vague)
