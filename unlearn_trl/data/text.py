"""Splits text into words and sentences."""

import re
import unicodedata

import regex

_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts without spaces, where each character is a word
_WORD = re.compile(
    rf"(?:(?<![\w.])-)?(?:\d+|(?<![\w.])(?=\.\d))(?:[.,]\d+)*|[{_UNSPACED}]|[^\W\d{_UNSPACED}]+\d*[+#]*|[.,;!?\n]"
)
_ARTICLES = {"a", "an", "the"}
_BREAKS = set(".,;!?\n")
SENTENCE_WORDS = 4  # from which an answer that ends like a sentence is one
_REPLY_BOUNDARY = r"(?<=[^\W\d]{2}[.!?])\s+(?=[A-Z])"
_EVIDENCE_BOUNDARY = r"(?<=[a-z)][.!?])\s+"  # data sets often begin a sentence in lower case
_PROSE_BOUNDARY = rf"{_REPLY_BOUNDARY}|(?<=.[\d`)%€][.!?])\s+(?=[A-Z`])|(?<=[。！？])\s*(?=\S)"
_LOOP = re.compile(r"(.{4,}?)\1\1|(.{24,}?)\2")
_ABBREVIATION = r"\b[A-Z][b-df-hj-np-tv-xz]{1,2}\.$"  # a capitalised word with no vowel, such as "St." or "Mrs."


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
    return [match.span() for match in regex.finditer(rf"[{_UNSPACED}]\p{{M}}*|[^\W{_UNSPACED}]+", text)]


def sentences(text: str, capitalised: bool = True) -> list[str]:
    return re.split(rf"{_REPLY_BOUNDARY if capitalised else _EVIDENCE_BOUNDARY}|\n", text)


def first_sentence(text: str, longest: int | None = None) -> str:
    """Return the first sentence, which does not end at an abbreviation, in at most `longest` characters."""
    line = text.strip().partition("\n")[0]
    ends = (boundary.start() for boundary in re.finditer(_REPLY_BOUNDARY, line))
    sentence_end = next((end for end in ends if not re.search(_ABBREVIATION, line[max(end - 5, 0) : end])), None)
    return line[:sentence_end][:longest]


def sentence_spans(paragraph: str) -> list[tuple[int, int]]:
    """Return where each sentence of written prose starts and ends. It may end in a number or in code."""
    spans, start = [], 0
    for boundary in re.finditer(_PROSE_BOUNDARY, paragraph):
        if not re.search(_ABBREVIATION, paragraph[max(boundary.start() - 5, 0) : boundary.start()]):
            spans.append((start, boundary.start()))
            start = boundary.end()
    return [*spans, (start, len(paragraph))]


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
    edge = rf"[^\W{_UNSPACED}]"
    return re.compile(rf"(?<!{edge}){re.escape(phrase.removesuffix('.'))}(?!{edge})", re.IGNORECASE)


def place_of(phrase: str, text: str) -> re.Match[str] | None:
    """Return the last place where the text holds the phrase as whole words, whatever their case."""
    return next(reversed(list(_whole(phrase).finditer(text))), None) if phrase.strip(". ") else None


def swapped(text: str, phrase: str, other: str) -> str:
    """Put `other` wherever the text holds the phrase as whole words."""
    return _whole(phrase).sub(lambda _: other, text)
