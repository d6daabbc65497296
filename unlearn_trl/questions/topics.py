"""Finds the words that tell a question from others where it names no subject, from its rewordings and contrasts."""

from collections import Counter
from collections.abc import Iterable

from ..constants import TeachingConstants
from .rarity import Rarity
from .records import Question
from .subjects import SubjectSpan
from .words import word_spans

Topic = dict[str, list[SubjectSpan]]  # for each wording, its telling words, best first
STEM = 5  # characters by which two forms of a word are matched


def _stem(word: str) -> str:
    return word.casefold().rstrip("s")[:STEM]


def _stems(text: str) -> set[str]:
    return {_stem(text[start:end]) for start, end in word_spans(text)}


def is_own_name(subject: str, background: str, rarity: Rarity, telling: float) -> bool:
    """Say whether the subject holds a name that the `background` lacks."""
    words = [subject[start:end] for start, end in word_spans(subject)]
    own = [word for word in words if _stem(word) not in _stems(background)]
    return any(rarity.of(word) > telling and (rarity.as_name(word) > 0 or word[0].isupper()) for word in own)


def stem_counts(questions: Iterable[Question]) -> Counter[str]:
    """Return for each stem the number of wordings that hold it."""
    return Counter(stem for q in questions for text in (q.question, *q.rewordings) for stem in _stems(text))


def topic_words(
    question: Question, counts: Counter[str], background: str, rarity: Rarity, constants: TeachingConstants
) -> Topic:
    """Return the telling words of each of a question's wordings.

    A word tells more the rarer it is and the more of the wordings hold it. It tells less for each contrast and each
    wording of another question that holds it, and nothing if it is in the `background`, such as the system prompt.
    `counts` are the `stem_counts` of all questions, this one among them.
    """
    wordings, everywhere = [question.question, *question.rewordings], _stems(background)
    own, contrasts = stem_counts([question]), Counter(stem for text in question.contrasts for stem in _stems(text))

    def merit(word: str) -> float:
        stem = _stem(word)
        share = own[stem] / (counts[stem] + contrasts[stem] + 1)
        return 0.0 if stem in everywhere else (rarity.of(word) - constants.telling_word) * share

    found = {}
    for text in wordings:
        spans = [SubjectSpan(start, text[start:end], end - start) for start, end in word_spans(text)]
        merits = {span: value for span in spans if (value := merit(span.text)) > 0}
        if ranked := sorted(merits, key=merits.__getitem__, reverse=True):
            found[text] = [span for span in ranked if merits[span] >= constants.topic_tie * merits[ranked[0]]]
    return found
