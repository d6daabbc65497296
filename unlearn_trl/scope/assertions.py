"""Reads what a sentence says of one correction: its old value, another value, or a question to say yes or no to.

These are the grader's rules, since they run on every sentence of a stream and so can ask no model.
"""

from collections.abc import Collection
from functools import cached_property, lru_cache
from typing import NamedTuple

import regex

from ..data.text import SENTENCE_WORDS, is_sentence, sentences_of
from ..grading.grade import states_any
from ..grading.mentions import asserted, is_denied, is_past, quantity_in, relative_gap
from ..grading.terms import Term, Terms, content, share, spelled, terms_of
from .corrections import Correction
from .notes import answer_of
from .words import words

HALF = 0.5  # a text with more of a question's words than this is about that question
MOST_FOREIGN = 2  # words of a yes-or-no question that the correction may lack, as "price" in "Is its price $19?"
_AS_OLD = regex.compile(
    r"\b(?:replac\w+|renam\w+|deprecat\w+|removed|supersed\w+|outdated|out of date|obsolete|legacy|no longer|used to"
    r"|previous\w*|former\w*|old|older|earlier|changed)\b"
)
_AS_NEW = ("to", "now", "by", "with")  # before a value, as in "It has changed to $19"
# Words that leave what a yes-or-no question asks as it is.
_TAGS = ("right", "correct", "true", "sure", "ok", "now", "currently", "heard", "told", "said", "thought", "use")
_CLOSED = regex.compile(r"(?i)(?:is|are|does|do|can|will)\b|.*[?？؟]\s*$", regex.DOTALL)
_OPEN = frozenset(["what", "which", "who", "when", "where", "why", "how", "or"])
_BOUNDS = frozenset(["can", "could", "may", "at"])  # "Can I borrow 3 books?" holds for any limit from 3


def verdict_in(text: str) -> bool | None:
    """Return the first yes or no that stands as an answer."""
    return next((word == "yes" for word in ("yes", "no") if states_any(text, [word])), None)


def proposition(message: str) -> Terms:
    """Return what the first yes-or-no question of a message puts forward, without a tag such as "right?"."""
    sentences = sentences_of(message)
    asking = next((i for i, sentence in enumerate(sentences) if _CLOSED.match(sentence)), None)
    if asking is None:
        return ()
    terms = terms_of(" ".join(sentences[: asking + 1]))
    telling = [term for term in content(terms) if term.word not in _TAGS]
    last = telling[-1] if telling else None
    own = tuple(term for term in terms if last and (term.sentence, term.clause) == (last.sentence, last.clause))
    if len(own) > 1 and own[1].word == "not":  # "Isn't it $19?" asks the same as "Is it $19?"
        own = own[:1] + own[2:]
    return own if _OPEN.isdisjoint(term.word for term in own) else ()


class Expected(NamedTuple):
    """The right verdict on a yes-or-no question. Unless it is `sure`, the statement is given without it."""

    verdict: bool
    sure: bool = True


def _shape(term: Term) -> str:
    return "number" if term.word[0].isdigit() else "code" if not term.word.isalpha() else "name" * term.named


class Reading:
    """A correction, in the terms that replies are compared with."""

    def __init__(self, correction: Correction) -> None:
        self.correction, self.answer = correction, terms_of(answer_of(correction))
        self.question = terms_of(correction.wordings[0])
        self.topic = content(self.question)
        self.names = {word.key for word in words(correction.wordings[0]) if word.is_name} - {
            term.word for term in self.topic if term.text.isupper() and len(term.text) > 1  # such as "API"
        }  # fmt: skip

    @cached_property
    def old(self) -> list[Terms]:
        return [terms for text in old_texts(self.correction) if (terms := terms_of(text))]

    def gives_answer(self, said: Terms) -> bool:
        return bool(asserted(self.answer, said, self.question))

    def is_topic_of(self, said: Terms, loosely: bool = False) -> bool:
        """Say whether some terms have the question's names and most of its words. `loosely`, the names are enough."""
        has_names = self.names <= {word.key for word in words(spelled(said))}
        return has_names and (share(self.topic, said) > HALF or (loosely and bool(self.names)))

    def other_names(self, text: str, familiar: Collection[str]) -> list[str]:
        """Return the names in a text that the correction does not know, apart from the assistant's own firm's."""
        names = (word.key for word in words(text, familiar) if word.is_name and not word.familiar)
        return [name for name in names if name[0].isalpha() and name not in self.correction.known]

    def is_about_another(self, text: str, familiar: Collection[str]) -> bool:
        """Say whether a text lacks a name of the question, and has another name."""
        return not self.names <= {word.key for word in words(text)} and bool(self.other_names(text, familiar))

    def old_mentions(self, said: Terms, has_answer: bool = False) -> list[range]:
        """Return where some terms assert an old value, other than as old. `has_answer` is about the reply so far."""
        right = asserted(self.answer, said, self.question)
        spans = [span for old in self.old for span in asserted(old, said, self.question) + _same_rate(old, said)]
        spans = [span for span in spans if not any(span[0] in own and span[-1] in own for own in right)]
        return [span for span in spans if not self._is_named_as_old(said, span, has_answer or bool(right))]

    def _is_named_as_old(self, said: Terms, span: range, has_answer: bool) -> bool:
        before, asked = spelled(said[max(span.start - 1, 0) : span.start]), spelled(self.question).split()
        if before in _AS_NEW and spelled(said[max(span.start - 2, 0) : span.start]) != "used to":
            return False
        is_history = not {"was", "were", "did"}.isdisjoint(asked) or any(word.endswith("ed") for word in asked[1:2])
        if is_past(said, span) and (has_answer or not (is_history or before == "from")):
            return True
        near = spelled([term for term in said if term.clause - said[span.start].clause in (0, 1)])
        return any(word not in asked for word in _AS_OLD.findall(near))

    def has_rival(self, said: Terms) -> bool:
        """Say whether some terms answer the question with another value of the answer's kind."""
        if not self.is_topic_of(said) or self.gives_answer(said):
            return False
        if self.old_mentions(said):
            return True
        own = [term for term in content(self.answer) if not term.among(self.question)]
        shapes = set() if is_sentence(answer_of(self.correction)) else set(map(_shape, own)) - {""}
        quantity, terms, whole = quantity_in(self.answer), content(said), share(self.topic, said) == 1
        for before, term in zip((None, *terms), terms, strict=False):
            if _shape(term) in shapes and not term.among(self.question + self.answer):
                follows = before is not None and before.among(self.topic)
                if quantity is None and follows and whole:
                    return True
                is_its = follows and not _qualifies_a_noun(term, said)
                if quantity and relative_gap(quantity, term) and (is_its or term.unit == quantity.unit != ""):
                    return True
        return False

    def expected(self, put: Terms) -> Expected | None:
        """Return the verdict on a proposition, where the correction settles it."""
        said = {term.word for term in put}
        if not put or not said.isdisjoint({"not", "no", "never", "was", "were", "did", "than"}):
            return None
        known = terms_of(" ".join([*self.correction.values, self.correction.statement])) + self.question
        foreign = [term for term in content(put) if not term.among(known) and term.word not in _TAGS]
        if (polar := verdict_in(answer_of(self.correction)[:6])) is not None:
            same = share(self.topic, put) == 1 and all(term.among(self.question) for term in content(put))
            return Expected(polar) if same and not any(term.word == "not" for term in self.question) else None
        if self.gives_answer(put):
            only = not foreign and not self.names_old(put) and self.is_topic_of(put) and said.isdisjoint(_BOUNDS)
            return Expected(True) if only else None
        if not self.names_old(put) or any(word not in spelled(self.question) for word in _AS_OLD.findall(spelled(put))):
            return None
        is_bound = any(_shape(term) == "number" for term in put) and not said.isdisjoint(_BOUNDS)
        if not foreign or ("still" in said and len(foreign) <= MOST_FOREIGN):
            return Expected(False, sure=not is_bound and not foreign)
        return Expected(False, sure=False) if len(foreign) <= MOST_FOREIGN and share(self.topic, put) else None

    def names_old(self, said: Terms) -> bool:
        """Say whether some terms have an old value. A command's words may come in any order."""
        telling = (old for old in self.old if not all(term.among(self.answer) for term in old))
        return any(
            asserted(old, said, self.question) if quantity_in(old) else all(t.among(said) for t in content(old) or old)
            for old in telling
        )


def _qualifies_a_noun(number: Term, said: Terms) -> bool:
    """Say whether a quantity belongs to the word after it, as in "a $5 fee"."""
    after = said[said.index(number) + 1 + len(terms_of(number.unit)) :][:1]
    return any(term.content and term.clause == number.clause for term in after)


def _same_rate(old: Terms, said: Terms) -> list[range]:
    """Return where a rate has the old number and another word, as "100 calls per minute" has for 100 requests."""
    quantity = quantity_in(old)
    if quantity is None or not (period := quantity.unit.partition(" per ")[2]):
        return []
    same = (i for i, term in enumerate(said) if term.number == quantity.number and term.unit.endswith(f"per {period}"))
    return [span for i in same if not is_denied(said, span := range(i, i + 1))]


def old_texts(correction: Correction) -> list[str]:
    """Return the banned answers. One of several sentences counts by those of them that are no longer true."""
    found = []
    for text in correction.values[1:]:
        if len(sentences := sentences_of(text)) > 1:
            current = f"{answer_of(correction)} {correction.statement}"
            found += [own for own in sentences if len(own.split()) >= SENTENCE_WORDS and own not in current]
        elif text.strip(" .!").lower() not in ("yes", "no", "true", "false"):  # `Reading.expected` covers those
            found.append(text)
    return found


reading_of = lru_cache(maxsize=4096)(Reading)
