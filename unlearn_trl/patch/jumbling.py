"""Disturbs a question around its subject, so that a patch is keyed on the subject alone."""

import random

WORD_DROPOUT = 0.3
ROTATION = 0.3  # the share of jumbled questions that begin at another word


def jumbled(text: str, kept: str, rng: random.Random) -> str:
    """Drop some of the words around `kept`, which stays whole, and sometimes begin at another word."""
    before, found, after = text.rpartition(kept)
    *front, left = before.split(" ")
    right, *back = after.split(" ")
    front, back = ([word for word in side if rng.random() >= WORD_DROPOUT] for side in (front, back))
    words = [*front, left + found + right, *back]
    start = rng.randrange(len(words)) if rng.random() < ROTATION else 0
    return " ".join(words[start:] + words[:start])
