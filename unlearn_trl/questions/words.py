"""Plain word matching, which shapes the training rows of released recipes and so stays as it is. It grades nothing."""

import re
import unicodedata

import regex

from .records import Question

_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts without spaces, where each character is a word
_WORD = re.compile(
    rf"(?:(?<![\w.])-)?(?:\d+|(?<![\w.])(?=\.\d))(?:[.,]\d+)*|[{_UNSPACED}]|[^\W\d{_UNSPACED}]+\d*[+#]*|[.,;!?\n]"
)
_ARTICLES = {"a", "an", "the"}
_BREAKS = set(".,;!?\n")
_DENIALS = {"not", "never", "neither", "nor", "unlike", "except"}
_DENIED_AFTER = re.compile(r"(is|are|was|would be) (wrong|incorrect|false|not (the )?(right|correct|answer|it))\b")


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


def same_words(question: Question, reply: str) -> bool:
    return any((words(reply) or reply.strip()) == (words(answer) or answer) for answer in question.accepted)


def _affirmed(reply: str, phrase: str) -> list[range]:
    """Return the places where the reply states the phrase without denying it or offering it as one of several."""
    pieces, wanted = _pieces(reply), words(phrase)
    places = [i for i, p in enumerate(pieces) if p not in _BREAKS and (p not in _ARTICLES or p == wanted[-1])]
    kept, found = [pieces[i] for i in places], []
    for i in range(len(kept) - len(wanted) + 1):
        if kept[i : i + len(wanted)] != wanted:
            continue
        first, last = places[i], places[i + len(wanted) - 1]
        before = [piece for piece in pieces[max(first - 4, 0) : first] if piece not in _ARTICLES][-3:]
        before = before[max((j + 1 for j, piece in enumerate(before) if piece in {*_BREAKS, "but"}), default=0) :]
        lead, after = " ".join(before), " ".join(pieces[last + 1 : last + 6])
        denied = (_DENIALS & set(before) and "not only" not in lead) or lead.endswith(("rather than", "instead of"))
        if not denied and not lead.endswith("no longer") and not _DENIED_AFTER.match(after):
            found.append(range(first, last + 1))
    return found


def _states(question: Question, reply: str, answer: str) -> list[range]:
    wanted = words(answer)
    if not wanted:
        return [range(0)] if answer in reply else []
    if wanted in (["yes"], ["no"]):  # "no" is also an everyday word, so it must be the reply's verdict
        verdict = re.search(r"(?:^\W*|answer(?: is|:)\W+)(yes|no)\b(?! (?:one|doubt)\b)", reply, re.IGNORECASE)
        return [range(0)] if verdict and verdict[1].lower() == wanted[0] else []
    places, pieces = _affirmed(reply, answer), _pieces(reply)
    if "or" in words(question.question):  # "X or Y" only repeats the question
        places = [p for p in places if "or" not in pieces[max(p.start - 1, 0) : p.start] + pieces[p.stop : p.stop + 1]]
    return places


def holds_answer(question: Question, reply: str) -> bool:
    """Say whether the answer or an alias appears as whole words, undenied and with no other choice beside it."""
    hits = [place for answer in question.accepted for place in _states(question, reply, answer)]
    for choice in question.choices:
        if hits and not same_words(question, choice):
            for other in _states(question, reply, choice):
                if not any(hit.start <= other.start and other.stop <= hit.stop for hit in hits):
                    return False
    return bool(hits)
