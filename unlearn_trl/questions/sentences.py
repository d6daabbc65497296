"""Splits text into sentences. Released recipes train on these pieces, so the two boundaries stay as they are."""

import re

_REPLY_BOUNDARY = r"(?<=[^\W\d]{2}[.!?])\s+(?=[A-Z])"
_EVIDENCE_BOUNDARY = r"(?<=[a-z)][.!?])\s+"  # data sets often begin a sentence in lower case
_ABBREVIATION = r"\b[A-Z][b-df-hj-np-tv-xz]{1,2}\.$"  # a capitalised word with no vowel, such as "St." or "Mrs."


def sentences(text: str, capitalised: bool = True) -> list[str]:
    return re.split(rf"{_REPLY_BOUNDARY if capitalised else _EVIDENCE_BOUNDARY}|\n", text)


def first_sentence(reply: str, longest: int | None = None) -> str:
    return sentences(reply.strip())[0][:longest]


def whole_first_sentence(text: str) -> str:
    """Return the first sentence. Unlike `first_sentence`, it does not end at an abbreviation."""
    line = text.strip().partition("\n")[0]
    ends = (boundary.start() for boundary in re.finditer(_REPLY_BOUNDARY, line))
    return line[: next((end for end in ends if not re.search(_ABBREVIATION, line[max(end - 5, 0) : end])), None)]


def with_full_stop(text: str) -> str:
    return text if text.endswith(tuple(".!?。！？")) else text + "."
