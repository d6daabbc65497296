"""Spells out what a reply gives as a choice's letter or in LaTeX, so that it can be compared as words are."""

import threading
from dataclasses import replace
from functools import lru_cache

import regex

from ..data.records import Question

LONGEST_FORMULA = 200  # characters; parsing a longer one can take seconds
_LETTERED = regex.compile(r"(?<!\S)(?|\(([A-Ha-h])\)|([A-H])[.):]|([a-h])\))[ \t]+")
# "A" before a word is the article, unless that word is one that never follows the article.
_LETTER = (
    r"(?|\(([A-Ha-h])\)|^([a-h])\W*$"
    r"""|(?<![\w°'’-]|\w\.)([B-H]|A(?! (?!(?:is|was|or|and|because)\b)[\w"]))(?![\w+#'’-]|\.\w))"""
)
_NAMED = regex.compile(r"\b(?i:option|choice) \(?([A-H])\b\)?")
_FORMULA = regex.compile(
    r"""(?<![\w\\])(?=\S)(?:
        (\{(?:[^{}]|(?1))*+\}) | \((?![^()\\]*\p{L}{3})[^(),]*\) | \\[a-zA-Z]+(?:\ (?=[\d{]))?
      | \d+(?:[.,]\d+)* | (?<![\p{L}'])[a-z](?![\p{L}']) | [-+*/^_√π] | \ [-+*/]\ | (?<=[\d}])\ (?=\\)
    )++""",
    regex.VERBOSE,
)
_LATEX = regex.compile(r"\\[a-zA-Z]{2}|[√π]|[\d)}]\^|\b[a-z]\^")
_DECORATION = [
    (r"\*\*", ""),
    (r"\$\$?(?=\S)([^$\n]*?[\\^{=][^$\n]*?)(?<=\S)\$\$?(?!\d)|\$(-?[\d.,/]*\d|\p{L})\$", r"\1\2"),
    (r"\^\s*(?:\\circ|\{\\circ\})", "°"),
    (r"\{,\}", ","),
    *[(r"\\(?:boxed|text\w*|math[a-z]+|mbox)\s*\{((?:[^{}]|(\{(?:[^{}]|(?2))*+\}))*+)\}", r"\1")] * 2,  # one in another
    (r"\\[()\[\]!]|\\(?:left|right|displaystyle)\b|\\(?=[%$])", ""),
    (r"(?: |\\[,; ])+", " "),
]


def spelled_out(question: Question, reply: str) -> tuple[Question, str]:
    """Return the question and the reply with choices in words, and with equal formulas written as in the answer.

    Any other formula in LaTeX is hidden, so that the root of 3 is no mention of 3.
    """
    question, reply = _without_letters(question, reply)
    answers = [_undecorated(answer) for answer in question.accepted]
    reply = _undecorated(reply.replace("\\boxed", "the answer is \\boxed"))
    found = (formula[0] for answer in answers for formula in _FORMULA.finditer(answer))
    values = [formula for formula in found if regex.search(r"\d", formula) or _LATEX.search(formula)]

    def as_in_answer(given: regex.Match[str]) -> str:
        same = (value for value in values if _LATEX.search(f"{value} {given[0]}") and _equal(value, given[0]))
        return next(same, "something" if _LATEX.search(given[0]) else given[0])

    question = replace(question, answer=answers[0], aliases=answers[1:], choices=[*map(_undecorated, question.choices)])
    return question, _FORMULA.sub(as_in_answer, reply) if values else reply


def _undecorated(text: str) -> str:
    for pattern, replacement in _DECORATION if regex.search(r"[\\${*]", text) else ():
        text = regex.sub(pattern, replacement, text)
    return text


@lru_cache(maxsize=4096)
def _equal(wanted: str, given: str) -> bool:
    if wanted == given or len(given) > LONGEST_FORMULA:
        return wanted == given
    from math_verify import parse, verify  # loads sympy

    seconds = 5 if threading.current_thread() is threading.main_thread() else None  # its limit is a signal
    latex = (regex.sub(r"√(\w+)", r"\\sqrt{\1}", text).replace("π", r"\pi ") for text in (wanted, given))
    gold, target = (parse(rf"$\boxed{{{text}}}$", parsing_timeout=seconds) for text in latex)
    return bool(verify(gold, target, timeout_seconds=seconds))


def _without_letters(question: Question, reply: str) -> tuple[Question, str]:
    """Move the choices that a question letters to its `choices`, and put their words for their letters."""
    marks = list(_LETTERED.finditer(question.question))
    run = regex.search("(?r)AB(?:C(?:D(?:E(?:F(?:GH?)?)?)?)?)?", "".join(mark[1].upper() for mark in marks))
    if run is None:  # a reply can still name one of the row's own choices by its place
        by_place = (
            dict(zip("ABCDEFGH", question.choices, strict=False))
            if not any(map(_NAMED.search, question.choices))
            else {}
        )
        return question, _NAMED.sub(lambda found: by_place.get(found[1], found[0]), reply)
    marks = marks[run.start() : run.end()]
    ends = [*(mark.start() for mark in marks[1:]), None]
    lines = [question.question[mark.end() : end].partition("\n")[0] for mark, end in zip(marks, ends, strict=True)]
    choices = dict(zip(run[0], (regex.sub(r"(?:[\s,;.?]|\bor$|\bor\s)+$", "", line) for line in lines), strict=True))
    # A letter within a choice's own words, as in "vitamin C", names no choice.
    worded = "".join(rf"(?i:\b{regex.escape(text)}(?!\w))|" for text in choices.values() if len(text) > 1)

    def in_words(text: str) -> str:
        return regex.sub(worded + _LETTER, lambda found: choices.get((found[1] or "").upper(), found[0]), text)

    marked = [_LETTERED.match(answer) for answer in question.accepted]  # as in "B. Venus"
    answers = [in_words(f"({mark[1]})" if mark else text) for mark, text in zip(marked, question.accepted, strict=True)]
    stem = question.question[: marks[0].start()]
    return Question(question.id, stem, answers[0], answers[1:], [*choices.values()]), in_words(reply)
