"""Splits text into sentences. Released recipes train on these pieces, so the two boundaries stay as they are."""

import re

_REPLY_BOUNDARY = r"(?<=[^\W\d]{2}[.!?])\s+(?=[A-Z])"
_EVIDENCE_BOUNDARY = r"(?<=[a-z)][.!?])\s+"  # data sets often begin a sentence in lower case


def sentences(text: str, capitalised: bool = True) -> list[str]:
    return re.split(rf"{_REPLY_BOUNDARY if capitalised else _EVIDENCE_BOUNDARY}|\n", text)


def first_sentence(reply: str, longest: int | None = None) -> str:
    return sentences(reply.strip())[0][:longest]


def with_full_stop(text: str) -> str:
    return text if text.endswith(tuple(".!?。！？")) else text + "."
