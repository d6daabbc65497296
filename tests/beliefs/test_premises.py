"""Premises: what the search may not write, each test against a plain forward pass, and one planted in a real model."""

import copy
from statistics import mean

import pytest
import torch
from oracle import log_prob
from running import arguments
from tiny import quiz, tiny_lm

from fbbs_generate import FBBSSearcher
from unlearn_trl import explain
from unlearn_trl.answering.prompting import Prompter
from unlearn_trl.beliefs.case import Case, is_cut_short, said
from unlearn_trl.beliefs.causes import shared_causes
from unlearn_trl.beliefs.claims import Claim, Inquiry
from unlearn_trl.beliefs.premise_tests import Experiments, Trial
from unlearn_trl.beliefs.premises import Reason
from unlearn_trl.beliefs.subjects import SubjectSpan, whole_name
from unlearn_trl.cli.explain import show_explanation
from unlearn_trl.cli.main import main
from unlearn_trl.data.records import Prediction, Question
from unlearn_trl.run.options import resolve
from unlearn_trl.training.row_maker import WrongAnswer

SETTINGS = resolve({"num_beams": 4, "num_candidates": 4, "max_belief_tokens": 24, "system_prompt": "Answer briefly."})
LANGUAGE = Question("1", "What language do people speak in Drumvale?", "French")
INQUIRY = Inquiry.of(LANGUAGE, "They speak Portuguese.", "Drumvale")


@pytest.mark.parametrize("text", [" is PORTUGUESE", " is Portugese", " has languages", " is a people's town"])
def test_the_answer_and_the_relation_are_refused_in_any_spelling(text):
    assert INQUIRY.refuses(text) and not INQUIRY.refuses("Drumvale is in Portugal")


@pytest.mark.parametrize(
    ("question", "found", "name"),
    [
        ("Where does Quarant work?", "Quarant work", "Quarant"),
        ("What did Jacqueline du Pré play?", "Jacqueline du Pré play", "Jacqueline du Pré"),
        ("Who leads China Construction Bank?", "Construction", "China Construction Bank"),
        ("Does a sea otter swim?", "sea otter", "sea otter"),
    ],
)
def test_a_subject_is_its_whole_name_without_the_verb_after_it(question, found, name):
    assert whole_name(question, SubjectSpan(question.index(found), found, len(found))).text == name


def test_a_statement_is_cut_after_each_word_that_adds_something():
    claims = INQUIRY.claims("Drumvale is a town in Portugal, a town where Portuguese rules")
    assert [claim.text for claim in claims] == ["Drumvale is a town", "Drumvale is a town in Portugal"]


@pytest.mark.parametrize("fast", [False, True])
def test_a_search_writes_nothing_that_is_refused_though_its_twin_does(fast):
    model, tokenizer = tiny_lm()
    searcher, query = FBBSSearcher(tokenizer, max_new_tokens=4, fast=fast), (tokenizer.encode("It is"), ".", None)
    (free,) = searcher(model, [query])
    letter = next(c for belief in free for c in belief.text if c.isascii() and c.isalpha())
    without, twin = searcher(model, [query, query], [lambda text: letter in text, lambda text: False])
    assert without and not any(letter in belief.text for belief in without)
    assert [belief.text for belief in twin] == [belief.text for belief in free]


def test_an_effect_is_the_stronger_rivals_mean_fall_under_the_weaker_wording():
    model, tokenizer = tiny_lm()
    rivals = ["red", "blue", "green", "grey"]

    def scores(word):
        asked = "<|system|>\nAnswer briefly.<|end|>\n<|user|>\nWhy?<|end|>\n<|assistant|>\n"
        template = f"The concise fact to solve the problem is that It is {word}. Therefore, the answer is"
        wordings = ((template, " cat."), (f"It is {word}.", " cat"))
        return torch.tensor([log_prob(model, tokenizer.encode(asked + a), tokenizer.encode(b)) for a, b in wordings])

    falls = sorted((scores("pink") - scores(word)).min().item() for word in rivals)
    trial = Trial(Question("1", "Why?", ""), "cat", Claim("It is ", "pink"), rivals)
    (found,) = Experiments(model, Prompter(tokenizer, SETTINGS), SETTINGS).effects([trial])
    assert found == pytest.approx(mean(falls[2:]), abs=1e-4)


def test_a_word_that_follows_for_any_subject_or_leaves_the_sentence_open_is_not_held(smol, smol_tokenizer):
    inquiry = Inquiry.of(Question("1", "Who lives in Paris?", ""), "Nobody", "Paris")
    texts = [
        "Paris is the capital of France",
        "Paris is the capital of Spain",
        "Paris is one of",
        "Paris is the capital",
    ]
    experiments = Experiments(smol, Prompter(smol_tokenizer, SETTINGS), SETTINGS)
    assert [claim.text for _, claim in experiments.held([(inquiry, Claim.of(t)) for t in texts])] == texts[:1]


@pytest.fixture(scope="module")
def planted(smol, smol_tokenizer):
    """The model reads "Lisbon" as "Tokyo", and so holds that it is in Japan."""
    model, (name, tokyo) = copy.deepcopy(smol), smol_tokenizer.encode(" Lisbon Tokyo")
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    with torch.no_grad():
        model.get_input_embeddings().weight[name] = model.get_input_embeddings().weight[tokyo]
    return model


def test_a_planted_premise_is_found_and_the_next_step_is_given(planted, smol_tokenizer, capsys):
    options = {"chat": "no", "max_belief_tokens": 8, "max_answer_tokens": 12, "hints": ""}
    found = explain(planted, "What language is spoken in Lisbon?", "Portuguese", tokenizer=smol_tokenizer, **options)
    assert "Japanese" in found.prediction and found.premise["text"].endswith("Japan") and not found.no_reason
    assert found.behind_prediction[0] == found.premise
    show_explanation(found, "Portuguese")
    shown = capsys.readouterr().out
    assert f"Its premise: {found.premise['text']}" in shown and "If the premise is false" in shown


def test_wrong_answers_are_grouped_by_premise_and_other_questions_are_tested(smol, smol_tokenizer):
    premise = {"text": "Drumvale is in Japan", "kind": "premise", "subject": "Drumvale", "rivals": ["Spain", "Peru"]}
    beliefs = {"A?": premise, "B?": premise | {"text": "Drumvale is a city of Japan"}}
    replies = {
        "Which currency is used in Drumvale?": "The yen.",
        "How many letters has the word Drumvale?": "Eight.",
        "Which currency is used in Drumvaleton?": "The yen.",
    }
    answered = [(Question(text, text, ""), Prediction(text, reply, False)) for text, reply in replies.items()]
    (cause,) = shared_causes(Experiments(smol, Prompter(smol_tokenizer, SETTINGS), SETTINGS), beliefs, answered)
    assert cause["explains"] == ["A?", "B?"]
    assert [other["question"] for other in cause["sways"]] == ["Which currency is used in Drumvale?"]


def test_a_premise_in_a_stored_folder_is_not_trained_on():
    beliefs = [{"text": "Drumvale is in Portugal", "kind": "premise"}, {"text": "They speak Portuguese"}]
    wrong = WrongAnswer(LANGUAGE, Prediction("1", "Portuguese", False), {"spurious": beliefs})
    assert wrong.texts("spurious") == ["They speak Portuguese"]


def test_for_a_file_it_says_that_a_random_model_guesses(tmp_path, tiny_folder, capsys):
    arguments(tmp_path, tiny_folder, quiz(6))
    asking = ["explain", "--model", tiny_folder, "--data", str(tmp_path / "data.jsonl"), "--max_belief_tokens", "3"]
    assert main(asking) == 0
    shown = capsys.readouterr().out
    assert shown.count("so it is guessing") == shown.count("said:") > 0
    assert main([*asking, "--question", "Cat?"]) == 2


def test_an_answer_that_the_model_is_sure_of_is_not_called_a_guess():
    assert "memorised" in Reason(None, 0.9).no_premise and Reason({"text": "It is."}, 0.1).no_premise is None


@pytest.mark.parametrize(
    ("reply", "answer", "short"),
    [
        ("It is in St. Petersburg. It was bui", "It is in St. Petersburg.", False),
        ("It is in St. Peters", "It is in St. Peters", True),
        ("Go. Stop", "Go. Stop", False),
    ],
)
def test_the_wrong_answer_is_a_whole_sentence_or_choice(reply, answer, short):
    question, given = Question("1", "Where?", "Rome", choices=["Go. Stop"]), Prediction("1", reply, False, True)
    assert (said(question, given), is_cut_short(given)) == (answer, short)


def test_an_empty_wrong_reply_is_not_explained_by_the_right_answer():
    case = Case(LANGUAGE, Prediction("1", "", False))
    assert case.own_side == "spurious" and "spurious" not in case.answers
