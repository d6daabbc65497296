"""What a scope knows of one correction, and how that is read from a row."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..data.text import is_sentence
from ..errors import RectifyError
from .words import WORD, Word, is_identifier, keys, plain, words


def texts_of(given: Any, what: str) -> list[str]:
    """Return the texts of a value that is one text, several or None."""
    texts = (
        [] if given is None else list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    )
    if not all(isinstance(text, str) for text in texts):
        raise RectifyError(f"{what} must be texts, but {texts!r:.100} holds something else.")
    return [text.strip() for text in texts if text.strip()]


@dataclass(frozen=True)
class Correction:
    wordings: tuple[str, ...]  # the question, and then the user's rewordings
    lessons: tuple[str, ...] = ()  # other texts that are about the fact
    subject: str = ""
    values: tuple[str, ...] = ()  # the answer and the old answers
    statement: str = ""
    other_questions: tuple[str, ...] = ()  # about the subject, which do not need the fact

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Correction":
        def texts(*names: str) -> tuple[str, ...]:
            return tuple(dict.fromkeys(text for name in names for text in texts_of(row.get(name), f"`{name}`")))

        wordings = texts("question", "rewordings")
        lessons = tuple(text for text in texts("statement", "lessons") if text not in wordings)
        subject, statement = (" ".join(texts(name)) for name in ("subject", "statement"))
        return cls(wordings, lessons, subject, texts("answer", "must_not_say"), statement, texts("other_questions"))

    @property
    def texts(self) -> tuple[str, ...]:
        """The texts that are embedded. Those that need the fact come first."""
        return self.wordings + self.lessons + self.other_questions

    @cached_property
    def spellings(self) -> list[str]:
        """The words of the wordings and the values, as they are written."""
        return WORD.findall(plain(" ".join(self.wordings + self.values)))

    @cached_property
    def identifiers(self) -> frozenset[str]:
        """The flags, file names and the like in the answers. One in the question may be asked of any subject."""
        found = keys(" ".join((*self.values, self.statement)))
        return frozenset(filter(is_identifier, found)).difference(keys(self.wordings[0]))

    @cached_property
    def terms(self) -> frozenset[str]:
        """The words by which the correction is looked up."""
        return self.identifiers.union(keys(" ".join((self.wordings[0], self.subject, *self.values))))

    @cached_property
    def known(self) -> frozenset[str]:
        """The words that cannot be another subject's. Lessons are left out, since they may name other subjects."""
        return self.terms.union(keys(" ".join((*self.wordings, self.statement))))

    @cached_property
    def wording_words(self) -> list[list[Word]]:
        return [words(wording) for wording in self.wordings]

    @property
    def question_words(self) -> list[Word]:
        return self.wording_words[0]

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(word.key for word in self.question_words if word.is_name)

    @cached_property
    def subject_keys(self) -> list[str]:
        """The words of the subject, or else the names in the question."""
        return keys(self.subject) or [word.key for word in self.question_words if word.is_name]

    @cached_property
    def value_words(self) -> list[list[Word]]:
        """For each value, its words that the question lacks. A value is no sentence, so its first capital counts."""
        asked = {word.key for word in self.question_words}
        found = (words(value if is_sentence(value) else f"a {value}") for value in self.values)
        return [[word for word in own[1:] if word.key not in asked] for own in found]
