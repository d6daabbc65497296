"""Reads a follow-up, such as "And on Sundays?", as the question before it with a few words exchanged."""

import re
from collections.abc import Iterator, Sequence

from .facts import plain_words
from .scope import Scope
from .splitting import AUXILIARY

MOST_WORDS = 30  # of the earlier question, since a longer turn is more than one plain question
LEAST_SHARED = 0.4  # of their words, that a reading shares with a correction's wording
_FOLLOW_UP = re.compile(
    rf"(?:(?:and |but )?(?:what|how) about|and|or)(?: for)? (?!wh|how\b|{AUXILIARY}\b)(\S+(?: \S+){{0,4}}?)[?.! ]*",
    re.IGNORECASE,
)


def _words(text: str) -> set[str]:
    return set(plain_words(text))


def _exchanges(question: list[str], new: list[str]) -> Iterator[str]:
    """Yield the question with the new words in each place, in exchange for at most one more word than they are."""
    for start in range(1, len(question) + 1):
        for end in range(start, min(start + len(new) + 1, len(question)) + 1):
            yield " ".join([*question[:start], *new, *question[end:]]) + "?"


def _completed(turns: Sequence[str], wordings: list[set[str]]) -> tuple[str, str] | None:
    """Return the earlier question, and the reading of the follow-up whose words are nearest to a correction's."""
    follow_up = _FOLLOW_UP.fullmatch(turns[-1].strip())
    earlier = next((turn for turn in reversed(turns) if not _FOLLOW_UP.fullmatch(turn.strip())), "")
    question = earlier.rstrip("?.! \n").split()
    if not follow_up or not 0 < len(question) <= MOST_WORDS:
        return None
    added = _words(follow_up[1]) - _words(earlier)
    if not (related := [words for words in wordings if words & added]):
        return None

    def nearness(reading: str) -> float:
        own = _words(reading)
        return max(len(own & words) / len(own | words) for words in related)

    reading = max(_exchanges(question, follow_up[1].split()), key=nearness)
    return earlier, reading if nearness(reading) >= LEAST_SHARED else earlier  # which opens nothing new


def match_follow_ups(scope: Scope, dialogues: Sequence[Sequence[str]]) -> list[list[str] | None]:
    """Return for each list of user turns what the last opens as a follow-up, and the question before it did not.

    A turn that is no follow-up gets None.
    """
    if not any(_FOLLOW_UP.fullmatch(turns[-1].strip()) for turns in dialogues):
        return [None] * len(dialogues)
    pairs = [_completed(turns, scope.word_sets) for turns in dialogues]
    texts = [text for pair in pairs for text in pair or ()]
    opened = dict(zip(texts, scope.match(texts), strict=True))
    return [[name for name in opened[pair[1]] if name not in opened[pair[0]]] if pair else None for pair in pairs]
