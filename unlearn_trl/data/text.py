"""Splits text into words and sentences, and gives each word the form by which it is compared."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import regex
import sentencex
import simplemma

UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts without spaces, where each character is a word
_WORD = re.compile(
    rf"(?:(?<![\w.])-)?(?:\d+|(?<![\w.])(?=\.\d))(?:[.,]\d+)*|[{UNSPACED}]|[^\W\d{UNSPACED}]+\d*[+#]*|[.,;!?\n]"
)
_ARTICLES = {"a", "an", "the"}
_BREAKS = set(".,;!?\n")
SENTENCE_WORDS = 4  # from which an answer that ends like a sentence is one
_LOOP = re.compile(r"(.{4,}?)\1\1|(.{24,}?)\2")


def _pieces(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).casefold().replace("−", "-")
    text = re.sub(r"n['’]t\b|(?<=\bcan)not\b", " not", text)
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    return _WORD.findall(text)


def words(text: str) -> list[str]:
    """Return lower-case words without articles. Signs and decimals stay, so `-5` is not `5`."""
    found = [piece for piece in _pieces(text) if piece not in _BREAKS]
    return [word for i, word in enumerate(found) if word not in _ARTICLES or i == len(found) - 1]


def word_spans(text: str) -> list[tuple[int, int]]:
    """Return where each word starts and ends, with the marks that combine with its letters."""
    return [match.span() for match in regex.finditer(rf"[{UNSPACED}]\p{{M}}*|[^\W{UNSPACED}]+", text)]


@lru_cache(maxsize=200_000)
def dictionary_form(word: str) -> str:
    """Return an English word's dictionary form, which has a capital if the dictionary takes it for a name."""
    word = word.casefold()
    if len(word) < 3 or not word.isalpha():
        return word
    return simplemma.lemmatize(simplemma.lemmatize(word, "en"), "en")  # "sundays" gives "sunday", and that "Sunday"


def lemma(word: str) -> str:
    """Return the form by which words are compared, so that "Mice" is "mouse"."""
    return dictionary_form(word).casefold()


def lemmas(text: str) -> set[str]:
    return {lemma(text[start:end]) for start, end in word_spans(text)}


def sentence_spans(paragraph: str) -> Iterator[tuple[int, int]]:
    """Yield where each sentence starts and ends, without the space around it."""
    encodable = paragraph.encode(errors="replace").decode()  # JSON can carry half of a surrogate pair
    ends, start = [found["end_index"] for found in sentencex.get_sentence_boundaries("en", encodable)], 0
    for end in ends:
        text = paragraph[start:end]
        is_item_number = not start and end < ends[-1] and text.strip().removesuffix(".").isdigit()
        if text.strip() and not is_item_number:
            yield end - len(text.lstrip()), start + len(text.rstrip())
            start = end


def sentences_of(text: str) -> list[str]:
    """Return the sentences of a text. The end of a line ends one too."""
    return [line[start:end] for line in text.splitlines() for start, end in sentence_spans(line)]


def first_sentence(text: str, longest: int | None = None) -> str:
    """Return the first sentence, in at most `longest` characters."""
    return next(iter(sentences_of(text.strip().partition("\n")[0])), "")[:longest]


def shortened(text: str, length: int = 200) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else text[: length - 1] + "…"


def capitalised(text: str) -> str:
    """Make the first letter a capital and, unlike `str.capitalize`, leave the others alone."""
    return text[:1].upper() + text[1:]


def with_full_stop(text: str) -> str:
    return text if text.endswith(tuple(".!?。！？")) else text + "."


def is_sentence(answer: str) -> bool:
    """Say whether an answer is a reply by itself."""
    return len(word_spans(answer)) >= SENTENCE_WORDS and with_full_stop(answer) == answer


def filled(template: str, **parts: str) -> str:
    """Fill in the named parts. Any other brace, in the template or the parts, is only text."""
    return re.sub(r"\{(" + "|".join(parts) + r")\}", lambda match: parts[match[1]], template)


def loops(reply: str) -> bool:
    """Say whether a reply says something three times in a row, or a long stretch twice. A table's rule is no loop."""
    return any(re.search(r"[^\W_]", found[0]) for found in _LOOP.finditer(" ".join(reply.split()) + " "))


def _whole(phrase: str) -> re.Pattern[str]:
    edge = rf"[^\W{UNSPACED}]"
    return re.compile(rf"(?<!{edge}){re.escape(phrase.removesuffix('.'))}(?!{edge})", re.IGNORECASE)


def place_of(phrase: str, text: str) -> re.Match[str] | None:
    """Return the last place where the text holds the phrase as whole words, whatever their case."""
    return next(reversed(list(_whole(phrase).finditer(text))), None) if phrase.strip(". ") else None


def swapped(text: str, phrase: str, other: str) -> str:
    """Put `other` wherever the text holds the phrase as whole words."""
    return _whole(phrase).sub(lambda _: other, text)
