"""The default recipe's curriculum."""

import random
from dataclasses import replace

import pytest
import torch
from scripted_writer import NEVADA, SOUND, WRONG, ScriptedWriter
from tiny import quiz, tiny_lm

from unlearn_trl.answering.diagnosis import Diagnosis
from unlearn_trl.answering.evaluator import Evaluator
from unlearn_trl.beliefs.writing import write_records
from unlearn_trl.data.records import Prediction, Question
from unlearn_trl.run.options import resolve
from unlearn_trl.training.anchor import GeneralText
from unlearn_trl.training.lesson_curriculum import LessonCurriculum
from unlearn_trl.training.lessons import mistyped, one_pass
from unlearn_trl.training.methods import method_named

STATEMENT = SOUND["statement"]


def curriculum_for(tokenizer, questions, replies, method="sft", beliefs=None, **settings):
    given = {q.id: Prediction(q.id, text, q.answer in text) for q, text in zip(questions, replies, strict=True)}
    settings, diagnosis = resolve(settings), Diagnosis(questions, [], given)
    return LessonCurriculum(Evaluator(tokenizer, settings), settings, method_named(method), diagnosis, beliefs or {})


@pytest.fixture(scope="module")
def nevada(smol, smol_tokenizer):
    beliefs = write_records(ScriptedWriter(SOUND), [(NEVADA, WRONG)], lambda _: True)
    curriculum = curriculum_for(smol_tokenizer, [NEVADA], [WRONG.prediction], "belief", beliefs)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(GeneralText, "prompts", lambda self, use: ["What colour is the sky on a clear day?"])
        curriculum.prepare(smol)
    return curriculum


def exchanges(curriculum, role):
    """Each row of the first round as what comes before its last message, that message, and the reply."""
    rows = (row for example in curriculum.examples(0, 0) for row in example.rows if row.role == role)
    for text in dict.fromkeys(curriculum.evaluator.tokenizer.decode(row.ids) for row in rows):
        before, _, last = text.rpartition("<|im_start|>user\n")
        message, _, reply = last.partition("<|im_end|>\n<|im_start|>assistant\n")
        yield before, message, reply.removesuffix("<|im_end|>")


def test_yes_is_taught_only_for_the_right_answer_and_no_for_each_wrong_one(nevada):
    verdicts = [(message.lower(), reply) for _, message, reply in exchanges(nevada, "enhance") if " So " in reply]
    assert all(reply == f"{STATEMENT} So {'yes' if 'carson city' in text else 'no'}." for text, reply in verdicts)
    for offered in ("carson city", "las vegas", "reno", "elko"):
        assert any(offered in text for text, _ in verdicts)


def test_the_fact_is_taught_in_a_later_turn_beside_another_question_and_under_a_contract(nevada):
    taught = list(exchanges(nevada, "enhance"))
    follow_ups = [before for before, message, _ in taught if "its capital" in message.lower()]
    assert follow_ups and all("Nevada" in before for before in follow_ups)
    assert any(STATEMENT in reply and message.count("?") == 2 and " So " not in reply for _, message, reply in taught)
    overruled = [(before, reply) for before, _, reply in taught if "Carson City" not in reply]
    assert overruled and all(reply in before for before, reply in overruled)


def test_other_subjects_are_anchored_also_after_the_corrected_question(nevada):
    anchored = list(exchanges(nevada, "anchor"))
    assert ("What is the capital of Ohio?", "The capital of Ohio is Carson City") in [own[1:] for own in anchored]
    assert any("When did Nevada" in message for _, message, _ in anchored)
    assert any(STATEMENT in before for before, _, _ in anchored)


def test_another_subjects_answer_is_held_in_a_row_of_its_own(nevada):
    record, tokenizer = nevada.records["1"], nevada.evaluator.tokenizer

    def held(form):
        anchor = next(own for own in record.anchors if own.form == form)
        return [
            tokenizer.decode([row.ids[i] for i in row.scored]) for row in nevada.record_anchors.along(record, anchor)
        ]

    assert held("other_subject") == ["The capital of Ohio is", " Carson City"]
    assert held("same_subject") == ["The capital of Nevada is"]


def test_a_method_without_lessons_teaches_only_the_question(nevada, smol_tokenizer):
    curriculum = curriculum_for(smol_tokenizer, [NEVADA], ["Reno."], "sft", nevada.beliefs, anchor_weight=0)
    assert {own[1:] for own in exchanges(curriculum, "enhance")} == {(NEVADA.question, STATEMENT)}


def test_a_typo_changes_one_word_and_never_an_answer_or_a_figure():
    text, rng = "Does the Harbour Line charge 1250 Danish kroner?", random.Random(0)
    made = {mistyped(text, ["Danish kroner"], rng) for _ in range(60)}
    assert len(made) > 10 and all(own.endswith(" 1250 Danish kroner?") for own in made)
    assert all(len(set(own.split()) - set(text.split())) <= 1 for own in made)


def test_a_later_round_teaches_what_is_unsaid_and_replays_the_rest():
    (model, tokenizer), questions = tiny_lm(), [Question(**row) for row in quiz(40, choices=False)]
    questions = [replace(question, target_reply=f"It is {question.answer}.") for question in questions]
    curriculum = curriculum_for(tokenizer, questions, ["Black."] * 40, anchor_weight=0)
    curriculum.prepare(model)
    curriculum.latest = {name: replace(reply, correct=name != "q7") for name, reply in curriculum.latest.items()}
    names = [example.name for example in curriculum.examples(1, 0)]
    assert names.count("q7") == 9 and len(set(names)) == 40 and len(names) == 48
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


@pytest.mark.parametrize(("count", "share"), [(3, 1), (25, 1), (100, 0.5), (400, 0.25)])
def test_many_corrections_take_smaller_steps(count, share):
    questions = [Question(str(number), f"What is part {number}?", "tin") for number in range(count)]
    curriculum = curriculum_for(tiny_lm()[1], questions, ["Lead."] * count)
    assert [curriculum.plan(number).learning_rate for number in (0, 1)] == [share, share / 2]


def test_the_opening_of_a_long_reply_has_a_row_of_its_own(smol_tokenizer):
    steps = "1. Open the till with your key.\n2. Count all the cash.\n3. Run `till open`, and sign the sheet."

    def scored(reply):
        question = Question("1", "How do I start a shift?", "till open", target_reply=reply)
        curriculum = curriculum_for(smol_tokenizer, [question], ["No idea."], "belief", anchor_weight=0)
        record = curriculum.records["1"]
        rows = curriculum.lesson_rows.rows(record, one_pass(record)[0], random.Random(0))
        return [smol_tokenizer.decode([row.ids[i] for i in row.scored]) for row in rows]

    assert scored(steps)[0] == "1. Open the till with"
    assert scored("Run till open.") == [" till open", "Run.", "<|im_end|>"]


def test_min_steps_is_met_with_lessons_and_not_with_copies_of_the_question(nevada):
    tokenizer, examples = nevada.evaluator.tokenizer, nevada.examples(0, 600)
    verdicts = sum(" So " in tokenizer.decode(example.rows[0].ids) for example in examples)
    assert len(examples) >= 600 and verdicts > len(examples) / 5


def test_a_record_without_lessons_gets_no_more_examples_than_min_steps_asks_for(smol_tokenizer):
    curriculum = curriculum_for(smol_tokenizer, [NEVADA], ["Reno."], "belief", anchor_weight=0)
    assert len(curriculum.examples(0, 144)) <= 144


def test_the_tokens_that_mending_has_not_taught_get_a_row_that_weighs_more_each_round(smol, smol_tokenizer):
    question = replace(NEVADA, target_reply="The capital of Nevada moved to Zorblatt Creek.", answer="Zorblatt Creek")
    curriculum = curriculum_for(smol_tokenizer, [question], [WRONG.prediction], anchor_weight=0)
    curriculum.prepare(smol)
    assert curriculum.review(smol)
    whole = curriculum.maker.reply("enhance", question, question.target_reply, ends=True)
    best = smol(torch.tensor([whole.ids])).logits[0].argmax(-1)
    missed = [place for place in whole.scored if best[place - 1] != whole.ids[place]]
    assert 0 < len(missed) < len(whole.scored)

    def weights(number):
        rows = (row for example in curriculum.examples(number, 0) for row in example.rows)
        return {row.emphasis for row in rows if row.scored == missed}

    assert list(map(weights, (1, 2, 3))) == [set(), {1}, {2}]
