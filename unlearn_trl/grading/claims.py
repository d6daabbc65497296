"""Turns a question and an answer into one statement, which the entailment model can hold a reply against.

The statements need not be fluent: the model reads "an insect have 6 legs" as it is meant.
"""

import regex

from ..data.text import capitalised, lemma, sentences_of

_BE, _DO = "am|is|are|was|were", "do|does|did"
_AUXILIARY = rf"{_BE}|{_DO}|can|could|has|have|may|must|should|will|would"
_PREPOSITION = "in|on|at|to|from|by|for|with|into|of|after"
_ASKS = r"what|which|who|whom|whose|when|where|why|how"
_OPEN = regex.compile(
    rf"(?i)(?P<lead>.*?)(?:\b(?P<preposition>{_PREPOSITION}) )?\b(?P<asks>how many|how much|{_ASKS})\b"
    rf"(?:(?P<noun>(?: \S+){{0,4}}?) (?P<auxiliary>{_AUXILIARY})\b)? ?(?P<rest>.*)"
)
_CLOSED = regex.compile(rf"(?i)(?:is it true that |true or false\W+|(?P<auxiliary>{_AUXILIARY}) )(?P<rest>.+)")
_NAME = r"(?:(?i:the|an?|your|my|this|that) )?(?:\p{Lu}\S*(?: \p{Lu}\S*)*|\S+)"
_SUBJECT = regex.compile(rf"{_NAME}(?: of {_NAME})?")
_OTHER_PARTY = {"you": "we", "your": "our", "i": "you", "my": "your"}


def asking_sentence(question: str) -> str:
    """Return the last sentence that asks something, without the statements around it."""
    every = sentences_of(question) or [""]
    asking = [sentence for sentence in every if regex.match(rf"(?i).*\b(?:{_ASKS})\b|(?:{_AUXILIARY})\b", sentence)]
    return (asking or every)[-1]


def claim(question: str, answer: str = "") -> str | None:
    """Return the question as a statement that holds the answer, or None if it is no English question.

    Without an answer, return what a "yes" would mean.
    """
    asked = asking_sentence(question).rstrip("?.! ")
    asked = regex.sub(
        r"(?i)\b(?:your?|(?<!\b(?-i:\p{Lu})\w+(?<!\b(?:can|do|may|am|should|will)) )i|my)\b",
        lambda word: _OTHER_PARTY[word[0].lower()],
        asked,
    )
    asked, answer = regex.sub(r"(?i)(?<=\bwh\w+)['’]s\b", " is", asked), answer.rstrip(".")
    if _is_clause(answer, asked):
        said = answer
    elif parts := _CLOSED.fullmatch(asked):
        said = f"{_uninverted(parts['auxiliary'], parts['rest'])} {answer}"
    elif answer and (parts := _OPEN.fullmatch(asked)):
        said = _answered(parts, answer)
    else:
        return None
    return capitalised(" ".join(said.split())) + "."


def _is_clause(answer: str, asked: str) -> bool:
    """Say whether an answer is a statement by itself."""
    speaks = regex.match(
        rf"(?i)(?:yes|no),|(?:we|you|i) |(?:\S+ ){{1,4}}(?<!\b(?:that|which|who|when) )(?:{_AUXILIARY}) ", answer
    )
    return bool(speaks or (answer.count(" ") > 0 and regex.search(r"(?i)^what happens", asked)))


def _answered(parts: regex.Match[str], answer: str) -> str:
    lead, asks, rest = parts["lead"], parts["asks"].lower(), parts["rest"]
    preposition, noun, auxiliary = (parts[name] or "" for name in ("preposition", "noun", "auxiliary"))
    answer = regex.sub(r"^(?:An?|The|To|It|They|By|Because)\b(?= \p{Ll})", lambda word: word[0].lower(), answer)
    if rest.endswith(" do"):  # "What does a fuse do?"
        return f"{rest.removesuffix(' do')} {regex.sub(r'^(?:it|they) ', '', answer)}"
    if asks == "how many" and answer.replace(",", "").isalnum():
        answer += noun
    if not auxiliary:
        first, _, others = rest.partition(" ")  # a noun in "Which metal rusts?", and a verb in "Which costs more?"
        is_noun = asks in ("which", "what") and first.isalpha() and lemma(first) == first
        return f"{lead} {preposition} {answer} {others if is_noun else rest}"
    stranded = regex.search(rf"\b(?:{_PREPOSITION}|called)$", rest)
    inverted = regex.fullmatch(_DO, auxiliary) or regex.match(r"(?:we|you|it|they)\b", rest)
    if preposition or stranded or inverted or asks in ("when", "where", "why", "how"):
        if asks in ("when", "where") and not regex.match(rf"(?i)(?:{_PREPOSITION})\b", answer):
            preposition = "in"
        elif asks == "why" and not regex.match(r"(?i)(?:to|because)\b", answer):
            preposition = "because"
        return f"{lead} {_uninverted(auxiliary, rest)} {preposition.lower()} {answer}"
    if (
        regex.fullmatch(_BE, auxiliary)
        and not lead
        and regex.match(r"(?:the|an?|our|your) |\d|\p{Lu}|\S+$(?<!e(?:r|st))", rest)
    ):
        return f"{rest} {auxiliary} {answer}"
    return f"{lead} {answer} {auxiliary} {rest}"


def _uninverted(auxiliary: str | None, rest: str) -> str:
    """Put the verb back after the subject: "is", "the Sun a star" gives "the Sun is a star"."""
    subject = _SUBJECT.match(rest)
    if not (auxiliary and subject) or regex.fullmatch(_DO, auxiliary.lower()):
        return rest
    return f"{subject[0]} {auxiliary.lower()}{rest[subject.end() :]}"


def alternatives(question: str) -> tuple[str, list[str]]:
    """Return the question without the options that it offers, and those: "Which is nearer?", ["Mars", "Venus"]."""
    asked = asking_sentence(question).rstrip("?.! ")
    split = regex.compile(r",? (?:or|and) |, ").split
    if found := regex.fullmatch(
        r"(?i)(which)(?: one)? of ((?:[^,]+, )*[^,]+ (?:and|or) (?:the |an? )?\S+)( .+)", asked
    ):
        return f"{found[1]}{found[3]}?", split(found[2])
    if found := regex.fullmatch(rf"(?i)(.*\b(?:{_ASKS})\b[^,:]*)(?:, (?=.* or )|: (?=.*(?:,| or) ))(.+)", asked):
        return f"{found[1]}?", split(found[2])
    if _CLOSED.match(asked) and " or " in asked and not regex.match("(?i)true or", asked):
        head, _, last = asked.rpartition(" or ")
        width = 2 if regex.match(rf"(?:the|an?|{_PREPOSITION}) ", last) else 1
        return " ".join(head.split()[:-width]) + "?", [" ".join(head.split()[-width:]), last]
    return question, []
