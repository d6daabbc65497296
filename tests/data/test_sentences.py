"""Sentences, and the forms by which words are compared."""

import random

import pytest

from unlearn_trl.data.text import first_sentence, lemma, sentences_of


@pytest.mark.parametrize(
    "sentences",
    [
        ["It is in St. Petersburg.", "It costs $3.", "`kiln.toml` has the rest."],
        ["J. K. Rowling wrote it.", "Take vitamin C.", "It helps."],
        ["plants need light.", "why?", "好。", "是的。"],
        ["1. Run it.", "Half an emoji \ud83d stays.", "So does 😀."],
    ],
)
def test_sentences_are_found_again_after_they_are_joined(sentences):
    assert sentences_of(" ".join(sentences)) == sentences_of("\n\n".join(sentences)) == sentences
    assert first_sentence("\n" + " ".join(sentences)) == sentences[0]


def test_splitting_loses_and_changes_no_character():
    rng, pieces = random.Random(0), [*".!?。\"'()[]«»“”`\n\r\x00…é好😀", " ", " ", "St.", "Go", "a", "3", "\u0301"]
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=rng.randrange(30)))
        assert "".join("".join(sentences_of(text)).split()) == "".join(text.split()), repr(text)


def test_forms_of_one_word_compare_equal_and_other_words_do_not():
    assert [lemma(word) for word in ("Mice", "teaches", "Sundays", "$3s")] == ["mouse", "teach", "sunday", "$3s"]
    assert lemma("plane") != lemma("plan")
