"""Finds the words that tell a question from others where it names no subject, from its rewordings and contrasts."""

from collections.abc import Sequence

from ..constants import TeachingConstants
from .rarity import Rarity
from .records import Question
from .subjects import SubjectSpan
from .words import word_spans

Topic = dict[str, list[SubjectSpan]]  # for each wording, its telling words, best first
STEM = 5  # characters by which two forms of a word are matched


def _stems(text: str) -> set[str]:
    return {text[start:end].casefold().rstrip("s")[:STEM] for start, end in word_spans(text)}


def is_own_name(subject: str, background: str, rarity: Rarity, telling: float) -> bool:
    """Say whether the subject holds a name that the `background` lacks."""
    words = [subject[start:end] for start, end in word_spans(subject)]
    own = [word for word in words if not _stems(word) <= _stems(background)]
    return any(rarity.of(word) > telling and (rarity.as_name(word) > 0 or word[0].isupper()) for word in own)


def topic_words(
    question: Question, others: Sequence[Question], background: str, rarity: Rarity, constants: TeachingConstants
) -> Topic:
    """Return the telling words of each of a question's wordings.

    A word tells more the rarer it is and the more of the wordings hold it. It tells less for each contrast and each
    wording of another question that holds it, and nothing if it is in the `background`, such as the system prompt.
    """
    wordings, everywhere = [question.question, *question.rewordings], _stems(background)
    own = [_stems(text) for text in wordings]
    rivals = [_stems(text) for text in question.contrasts]
    rivals += [_stems(text) for q in others if q.id != question.id for text in (q.question, *q.rewordings)]

    def merit(word: str) -> float:
        stems = _stems(word)
        inside, outside = (sum(stems <= text for text in texts) for texts in (own, rivals))
        return (
            0.0 if stems <= everywhere else (rarity.of(word) - constants.telling_word) * inside / (inside + outside + 1)
        )

    found = {}
    for text in wordings:
        spans = [SubjectSpan(start, text[start:end], end - start) for start, end in word_spans(text)]
        merits = {span: value for span in spans if (value := merit(span.text)) > 0}
        if ranked := sorted(merits, key=merits.__getitem__, reverse=True):
            found[text] = [span for span in ranked if merits[span] >= constants.topic_tie * merits[ranked[0]]]
    return found
