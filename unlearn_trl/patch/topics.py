"""Finds the words that tell a question from others where it names no subject, from its rewordings and contrasts."""

from collections import Counter
from collections.abc import Iterable

from ..beliefs.subjects import RARE_WORD, Rarity, SubjectSpan
from ..data.records import Question
from ..data.text import lemma, lemmas, word_spans

TIE = 0.5  # a word opens the gate too if it has this share of the best word's merit

Topic = dict[str, list[SubjectSpan]]  # for each wording, its telling words, best first


def lemma_counts(questions: Iterable[Question]) -> Counter[str]:
    """Return for each lemma the number of wordings that hold it."""
    return Counter(word for q in questions for text in (q.question, *q.rewordings) for word in lemmas(text))


def topic_words(question: Question, counts: Counter[str], background: str, rarity: Rarity) -> Topic:
    """Return the telling words of each of a question's wordings.

    A word tells more the rarer it is and the more of the wordings hold it. It tells less for each contrast and each
    wording of another question that holds it, and nothing if it is in the `background`, such as the system prompt.
    `counts` are the `lemma_counts` of all questions, this one among them.
    """
    wordings, everywhere = [question.question, *question.rewordings], lemmas(background)
    own, contrasts = lemma_counts([question]), Counter(word for text in question.contrasts for word in lemmas(text))

    def merit(word: str) -> float:
        form = lemma(word)
        share = own[form] / (counts[form] + contrasts[form] + 1)
        return 0.0 if form in everywhere else (rarity.of(word) - RARE_WORD) * share

    found = {}
    for text in wordings:
        spans = [SubjectSpan(start, text[start:end], end - start) for start, end in word_spans(text)]
        merits = {span: value for span in spans if (value := merit(span.text)) > 0}
        if ranked := sorted(merits, key=merits.__getitem__, reverse=True):
            found[text] = [span for span in ranked if merits[span] >= TIE * merits[ranked[0]]]
    return found
