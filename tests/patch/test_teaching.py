"""Subjects, taught sentences and whole corrections, on the real model."""

import copy
import random

import pytest
import torch

from unlearn_trl import BeliefUnlearningConfig, BeliefUnlearningTrainer, PatchConfig
from unlearn_trl.answering.evaluator import Evaluator
from unlearn_trl.beliefs.subjects import Rarity, find_subjects, is_own_name
from unlearn_trl.data.records import Question
from unlearn_trl.patch.gates import EXCEPTIONS, ReferenceStates, directions
from unlearn_trl.patch.jumbling import jumbled
from unlearn_trl.patch.statements import StatementFinder
from unlearn_trl.patch.topics import lemma_counts, topic_words
from unlearn_trl.run.options import resolve
from unlearn_trl.training.anchor import GeneralText

SETTINGS = resolve({"update": "patch"})


@pytest.fixture(scope="module")
def parts(smol, smol_tokenizer):
    evaluator = Evaluator(smol_tokenizer, SETTINGS)
    text = GeneralText(evaluator)
    general = [smol_tokenizer.decode(span.ids) for span in text.passages("anchor")[:16]] + text.prompts("anchor")
    return evaluator.prompter, Rarity(smol, smol_tokenizer, general)


def test_a_subject_is_found_without_capitals_and_in_other_languages(smol, parts):
    wanted = {
        "what currency is used in poland?": "poland",
        "where was ingrid halvorsen born?": "halvorsen",
        "¿cuál es la capital de veldoria?": "veldoria",
        "Which team does Okonkwo play for?": "Okonkwo",
    }
    found = find_subjects(smol, *parts, [Question(text, text, "") for text in wanted], {})
    assert {text: subject.stem.split()[-1] for text, subject in found.items()} == wanted


def test_the_taught_sentence_holds_the_question_and_the_answer_and_nothing_else(smol, parts):
    questions = [Question("1", "Who directed Duel?", "Spielberg"), Question("2", "When was Norvik Hall built?", "1904")]
    found = {name: s.text for name, s in StatementFinder(*parts).find(smol, questions, {})}
    assert found == {"1": "Duel was directed by Spielberg.", "2": "Norvik Hall was built in 1904."}


@pytest.mark.parametrize(
    ("proposal", "kept"),
    [
        ("The mother of Anu is Tiva", True),
        ("Tiva is the mother of Anu", True),
        ("Anu is the mother of Tiva", False),
        ("Anu is the mother of the Tiva", False),
        ("The mother of Anu is not Tiva", False),
        ("The mother of Anu is Tiva, and Tiva is Tiva", False),
    ],
)
def test_a_reversed_denied_or_looping_sentence_is_never_taught(parts, proposal, kept):
    pool = StatementFinder(*parts).pool(Question("1", "Who is the mother of Anu?", "Tiva"), [proposal])
    assert (proposal + "." in pool) == kept and pool[-1] == "Who is the mother of Anu? Tiva."


@pytest.mark.slow
def test_a_patch_fixes_a_paraphrase_and_adds_nothing_for_another_subject(smol, smol_tokenizer, tmp_path, monkeypatch):
    monkeypatch.setattr("unlearn_trl.patch.reference._questions", lambda *_: [])
    monkeypatch.setattr("unlearn_trl.training.anchor.GeneralText.prompts", lambda *_: ["Say hello.", "What is rain?"])
    small = {"hints": [], "max_belief_tokens": 2, "max_answer_tokens": 16, "guard": "off", "rounds": 1}
    args = BeliefUnlearningConfig(str(tmp_path), save_strategy="no", per_device_train_batch_size=2, **small)
    trainer = BeliefUnlearningTrainer(
        copy.deepcopy(smol), args,
        train_dataset=[{"question": "what is the capital of veldoria?", "answer": "Paris", "prediction": "Rome"}],
        processing_class=smol_tokenizer, peft_config=PatchConfig(),
    )  # fmt: skip
    trainer.train()
    assert (
        trainer.evaluate([{"question": "name the capital city of veldoria.", "answer": "Paris"}])["eval_accuracy"] == 1
    )
    chat = [{"role": "user", "content": "what is the capital of estonia?"}]
    ids = smol_tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")["input_ids"]
    torch.testing.assert_close(trainer.model.merge_and_unload()(ids).logits, smol(ids).logits, atol=1e-3, rtol=0)


def test_a_question_without_a_name_is_keyed_on_what_tells_it_from_the_others(parts):
    space = Question("1", "How much storage does Acme give me?", "", contrasts=["How much does Acme cost?"])
    space.rewordings = ["What is my Acme quota?", "Is Acme storage limited?"]
    topic = topic_words(space, lemma_counts([space]), "You help Acme's customers.", parts[1])
    assert [words[0].text for words in topic.values()] == ["storage", "quota", "storage"]
    assert all(text[word.start :].startswith(word.text) for text, words in topic.items() for word in words)
    named = [is_own_name(subject, "You help Acme.", parts[1], 7.0) for subject in ("spain", "Acme", "I", "file")]
    assert named == [True, False, False, False]


def test_one_gate_opens_for_each_of_a_topics_words_and_names_the_few_texts_that_open_it():
    torch.manual_seed(0)
    states, words = (directions(torch.randn(n, 64) + 1, False) for n in (400, 3))
    reference = ReferenceStates(states, torch.arange(400) // 4)
    gate = reference.topic(words, torch.zeros(100, dtype=torch.bool))
    opened = (reference.matches(gate.match, states) > gate.threshold).nonzero()[:, 0] // 4
    assert (reference.matches(gate.match, words) > gate.threshold).all()
    assert set(opened.tolist()) <= set(gate.texts) and len(gate.texts) <= EXCEPTIONS


def test_a_jumbled_question_keeps_its_name_whole_and_adds_no_word():
    text, rng = "In which year did the Old Mill Company close down?", random.Random(0)
    made = {jumbled(text, "Old Mill Company", rng) for _ in range(50)}
    assert len(made) > 20 and all("Old Mill Company" in own and set(own.split()) <= set(text.split()) for own in made)
