"""The words of a text as the scope compares them, and the mending of typos."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import simplemma

from ..data.text import UNSPACED, dictionary_form
from ..models.entailment import LEAST_ENGLISH, is_english

# `--env`, `app.toml`, `3.1` and `C++` are each one word.
WORD = re.compile(rf"--\w[\w-]*|[{UNSPACED}]|[^\W{UNSPACED}]+(?:\.[^\W{UNSPACED}]+)*[+#]*")
_IDENTIFIER = re.compile(r"--\w.*|.*\w_\w.*|.*[a-z]{2}\.[a-z]{2}.*|[a-z]+\d{3,}")
_SENTENCE_BREAK = re.compile(r"[.!?:]\s|\n")
_ACCENTS = re.compile("[\u0300-\u036f]")
SHORTEST_WORD, SHORTEST_NAME = 3, 6  # that a typo is mended to. Shorter names that differ in a letter are two names.


class Word(NamedTuple):
    key: str  # the dictionary form, in lower case and without accents
    is_name: bool  # it has a digit, or a capital that its place does not explain
    joined: bool  # nothing but a space or a hyphen is between it and the word before
    unlisted: bool  # the text is English and the dictionary lacks the word, so it may be a name in lower case
    familiar: bool = False  # it is the name of the assistant's own firm or product, and so no other subject


def plain(text: str) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))


@lru_cache(maxsize=200_000)
def _lemma(typed: str) -> str:
    return dictionary_form(plain(typed) or typed)


def words(text: str, familiar: Collection[str] = (), language: str | None = "en") -> list[Word]:
    """Return the words of a text. The English dictionary knows many names that are typed without their capital."""
    found, end, shouts = list[Word](), 0, text.isupper()
    for match in WORD.finditer(text):
        typed, gap, end = match[0], text[end : match.start()], match.end()
        lemma = _lemma(typed)
        opens_sentence = not found or (gap != " " and bool(_SENTENCE_BREAK.search(gap)))
        rest = typed[1:] if opens_sentence else typed
        has_capital = not shouts and typed != "I" and rest != rest.lower()
        has_capital = has_capital and not (language == "de" and in_dictionary(typed, "de"))
        is_name = has_capital or (language == "en" and lemma[0].isupper()) or any(map(str.isdigit, typed))
        key, joined = lemma.lower(), bool(found) and gap in (" ", "-")
        found.append(Word(key, is_name, joined, language == "en" and not in_dictionary(key), key in familiar))
    return found


def keys(text: str) -> list[str]:
    return [_lemma(typed).lower() for typed in WORD.findall(text)]


@lru_cache(maxsize=200_000)
def in_dictionary(word: str, language: str = "en") -> bool:
    return simplemma.is_known(word, language)


def language_of(texts: Sequence[str]) -> str | None:
    """Return "en", or "de", whose capitals do not mark names, or None for any other language."""
    if is_english(texts):
        return "en"
    return "de" if simplemma.in_target_language(" ".join(texts), "de") >= LEAST_ENGLISH else None


def is_identifier(key: str) -> bool:
    """Say whether a word is a flag, a file's or variable's name, or an error code."""
    return len(key) < 100 and bool(_IDENTIFIER.fullmatch(key))


def one_slip_apart(first: str, second: str) -> bool:
    """Say whether one letter is added, dropped or changed, or two neighbours are exchanged."""
    same = next(
        (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), min(len(first), len(second))
    )
    a, b = first[same:], second[same:]
    return a[1:] in (b, b[1:]) or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])


class Speller:
    """Mends typos of the words that it is given."""

    def __init__(self, vocabulary: Iterable[str]) -> None:
        self.vocabulary = dict.fromkeys(vocabulary)
        self._alike: dict[tuple[str, int], list[str]] = {}  # by the first letter and the length
        for word in self.vocabulary:
            if word.isalpha() and len(word) >= SHORTEST_WORD:
                self._alike.setdefault((word[0], len(word)), []).append(word)

    def mended(self, text: str, is_word: Callable[[str], bool]) -> str:
        """Return the text without its typos. A word that the dictionary or `is_word` knows is none."""

        def mend(match: re.Match[str]) -> str:
            typed = plain(match[0])
            if typed in self.vocabulary or not typed.isalpha() or in_dictionary(typed) or is_word(typed):
                return match[0]
            alike = (word for more in (0, 1, -1) for word in self._alike.get((typed[0], len(typed) + more), ()))
            for word in alike:
                if one_slip_apart(typed, word) and (len(word) >= SHORTEST_NAME or is_word(word)):
                    return word.capitalize() if match[0].istitle() else word
            return match[0]

        return WORD.sub(mend, text)
