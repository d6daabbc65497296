"""The default recipe's curriculum."""

import random
import re
from dataclasses import replace

import pytest
from tiny import quiz, tiny_lm

from unlearn_trl.answering.diagnosis import Diagnosis
from unlearn_trl.answering.evaluator import Evaluator
from unlearn_trl.beliefs.statements import is_faithful
from unlearn_trl.data.records import Prediction, Question
from unlearn_trl.run.options import resolve
from unlearn_trl.training.anchor import GeneralText
from unlearn_trl.training.look_alikes import jumbled, swapped
from unlearn_trl.training.methods import method_named
from unlearn_trl.training.sentence_curriculum import SentenceCurriculum

SETTINGS = resolve({})


def curriculum_for(tokenizer, questions, replies, **settings):
    given = {q.id: Prediction(q.id, text, q.answer in text) for q, text in zip(questions, replies, strict=True)}
    settings = resolve(settings)
    return SentenceCurriculum(
        Evaluator(tokenizer, settings), settings, method_named("sft"), Diagnosis(questions, [], given)
    )


def test_a_sentence_is_taught_in_many_wordings_and_a_later_turn_beside_other_names(smol, smol_tokenizer, monkeypatch):
    monkeypatch.setattr(GeneralText, "prompts", lambda self, use: ["Say hello."])
    steps = "Open the map, then tap Visit."
    questions = [
        Question("1", "What is the capital of Veldoria?", "Marnith"),
        Question("2", "How do I book a tour?", steps),
    ]
    curriculum = curriculum_for(smol_tokenizer, questions, ["The capital of Veldoria is Rome.", "Ask a guide."])
    curriculum.prepare(smol)
    sentence = "The capital of Veldoria is Marnith."
    assert [taught["reply"] for taught in curriculum.summary(smol)["taught"].values()] == [sentence, steps]
    own = [example for example in curriculum.examples(0, 0) if example.name == "1"]
    taught, anchored = (
        {smol_tokenizer.decode(row.ids) for example in own for row in example.rows if row.role == role}
        for role in ("enhance", "anchor")
    )
    assert len(taught) >= 6 and all(text.endswith(f"assistant\n{sentence}<|im_end|>") for text in taught)
    assert all("veldoria" in text.rpartition("user\n")[2].partition("<|im_end|>")[0].lower() for text in taught)
    assert sum(text.count("user\n") == 2 for text in taught) == 1
    others = [re.search(r"of (\w+)\?.*\nThe capital of \1 is Marnith\.$", text, re.DOTALL) for text in anchored]
    assert len({found[1] for found in others if found} - {"Veldoria"}) >= 8
    assert "2" not in curriculum.anchored  # it names nothing, and a word like "tour" may mean the same


@pytest.mark.parametrize(
    ("text", "faithful"),
    [
        ("Sigrid Aune died in 1994.", True),
        ("Sigrid Aune died in 1994 in Bergen.", False),
        ("Sigrid Aune died in 1994 at 87.", False),
        ("Sigrid Aune died in 1994 after a long and happy life.", False),
        ("Sigrid Aune did not die in 1994.", False),
        ("Sigrid Aune died in Aune in Aune in 1994.", False),
        ("She died in 1994.", False),
        ("Sigrid Aune died young.", False),
    ],
)
def test_a_sentence_may_add_only_a_few_plain_words(text, faithful):
    assert is_faithful(Question("1", "When did Sigrid Aune die?", "1994"), "Sigrid Aune", text) == faithful


def test_a_later_round_teaches_what_is_unsaid_and_replays_the_rest():
    (model, tokenizer), questions = tiny_lm(), [Question(**row) for row in quiz(40, choices=False)]
    questions = [replace(question, target_reply=f"It is {question.answer}.") for question in questions]
    curriculum = curriculum_for(tokenizer, questions, ["Black."] * 40, anchor_weight=0)
    curriculum.prepare(model)
    curriculum.latest = {name: replace(reply, correct=name != "q7") for name, reply in curriculum.latest.items()}
    names = [example.name for example in curriculum.examples(1, 0)]
    assert names.count("q7") == 8 and len(set(names)) == 40 and len(names) == 47
    assert curriculum.plan(1).learning_rate < curriculum.plan(0).learning_rate


def test_right_replies_are_replayed_up_to_their_answers(smol_tokenizer):
    questions = [Question(**row) for row in quiz(60, choices=False)]
    replies = ["Black."] * 8 + [f"It is {question.answer}, as all know." for question in questions[8:]]
    curriculum = curriculum_for(smol_tokenizer, questions, replies, anchor_weight=0)
    replayed = [example for example in curriculum.examples(0, 0) if int(example.name[1:]) >= 8]
    assert len({example.name for example in replayed}) == len(replayed) == 24
    answer = questions[int(replayed[0].name[1:])].answer
    rows = [(row.role, smol_tokenizer.decode([row.ids[i] for i in row.scored])) for row in replayed[0].rows]
    assert rows == [("retain", f"It is {answer}"), ("anchor", f"It is {answer}")]


def test_a_jumbled_question_keeps_its_name_whole_and_adds_no_word():
    text, rng = "In which year did the Old Mill Company close down?", random.Random(0)
    made = {jumbled(text, "Old Mill Company", rng) for _ in range(50)}
    assert len(made) > 20 and all("Old Mill Company" in own and set(own.split()) <= set(text.split()) for own in made)


def test_a_subject_is_swapped_as_whole_words_in_any_case():
    assert swapped('"The Ink" or the ink, the inkpot', "The Ink", r"A\1") == r'"A\1" or A\1, the inkpot'


def test_forms_that_stay_unlearnt_get_a_second_round_and_no_third(smol_tokenizer, monkeypatch):
    question, settings = Question("1", "What is the capital of Nevada?", "Carson City"), resolve({})
    beliefs = {"1": {"subject": "Nevada", "true": [{"text": "The capital of Nevada is Carson City."}]}}
    diagnosis = Diagnosis([question], [], {"1": Prediction("1", "Reno.", False)})
    curriculum = SentenceCurriculum(
        Evaluator(smol_tokenizer, settings), settings, method_named("belief"), diagnosis, beliefs
    )
    curriculum.latest["1"] = Prediction("1", "Carson City.", True)
    monkeypatch.setattr(curriculum, "answer_again", lambda *_: None)
    monkeypatch.setattr(curriculum, "_is_said", lambda _, examples: [False] * len(examples))
    assert curriculum.review(tiny_lm()[0]) and len(curriculum.form_examples(1, random.Random(0))) == 8
    assert not curriculum.review(tiny_lm()[0]) and len(curriculum.form_examples(2, random.Random(0))) == 2


@pytest.mark.parametrize(("count", "share"), [(3, 1), (25, 1), (100, 0.5), (400, 0.25)])
def test_many_corrections_take_smaller_steps(count, share):
    questions = [Question(str(number), f"What is part {number}?", "tin") for number in range(count)]
    curriculum = curriculum_for(tiny_lm()[1], questions, ["Lead."] * count)
    assert [curriculum.plan(number).learning_rate for number in (0, 1)] == [share, share / 2]
