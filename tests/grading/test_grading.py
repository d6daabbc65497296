import importlib
import sys
from functools import partial

import pytest
import torch
from oracle import log_prob
from tiny import CHAT, SMOL, quiz, tiny_lm, tiny_tokenizer

from unlearn_trl import RectifyError
from unlearn_trl.answering.evaluator import Evaluator
from unlearn_trl.answering.prompting import Prompter
from unlearn_trl.data.records import Question
from unlearn_trl.grading.doubts import Grade
from unlearn_trl.grading.grade import grade
from unlearn_trl.grading.graders import exact
from unlearn_trl.models.cache import LazyModel
from unlearn_trl.settings import AnswerSettings

CITIES = ["Paris", "Rome", "New Paris", "Oslo"]


@pytest.mark.parametrize(
    ("answer", "reply", "right"),
    [
        ("Paris", "The capital is paris.", True),
        ("Paris", "A Parisian would know.", False),
        ("the Sun", "It is our Sun!", True),
        ("5", "It is -5.", False),
        ("-5", "It is −5 degrees.", True),
        ("-5", "It is 5.", False),
        ("5", "About 5.5", False),
        ("5", "About .5", False),
        ("3.14", "Pi is 3.14.", True),
        ("1000", "There are 1,000.", True),
        ("19", "COVID-19", True),
        ("C", "It is C++.", False),
        ("vitamin A", "You need vitamin C.", False),
        ("vitamin A", "Vitamin A helps.", True),
        ("Paris", "It is not Paris.", False),
        ("Paris", "It isn't really Paris, but Rome.", False),
        ("Paris", "Paris is not the correct answer.", False),
        ("Paris", "Not Rome, but Paris.", True),
        ("Paris", "Rome rather than Paris.", False),
        ("no", "There is no doubt: yes.", False),
        ("no", "No, they do not.", True),
        ("yes", "The answer is yes.", True),
        ("東京", "首都は東京です。", True),
        ("%", "The % sign", True),
        ("Paris", "", False),
    ],
)
def test_contains(answer, reply, right):
    question = Question("1", "What?", answer)
    assert grade(question, reply).correct == right


@pytest.mark.parametrize(
    ("answer", "reply", "right"),
    [
        ("Paris", "Paris, Rome, Oslo", False),
        ("Paris", "It is New Paris.", False),
        ("New Paris", "It is New Paris.", True),
        ("Paris", "Paris, not Rome.", True),
    ],
)
def test_a_reply_that_lists_choices_is_not_right(answer, reply, right):
    question = Question("1", "Where?", answer, choices=CITIES)
    assert grade(question, reply).correct == right


def test_repeating_the_questions_alternatives_is_not_right():
    assert not grade(Question("1", "Paris or Rome?", "Rome"), "You ask whether it is Paris or Rome.")


def test_exact_takes_aliases_and_ignores_case_articles_and_punctuation():
    question = Question("1", "What?", "The Sun", ["Sol"])
    assert [exact(question, reply) for reply in ("sun.", "SOL", "It is the Sun", "")] == [True, True, False, False]


def test_exact_tells_marks_and_signs_apart():
    assert not exact(Question("1", "?", "कम"), "काम") and not exact(Question("1", "?", "y < 2"), "y > 2")
    assert exact(Question("1", "?", "काम"), "काम।") and exact(Question("1", "?", "y < 2"), "y<2")


def saying(reply, end="<|end|>"):
    """A model that always gives this reply, and its tokenizer."""
    model, tokenizer = tiny_lm()
    said = tokenizer.encode(reply + end)
    opening = tokenizer.convert_tokens_to_ids("<|assistant|>")
    model.config.model_type = "scripted"  # so that stock `generate` decodes it

    def script(ids, scores):
        written = ids.flip(1).eq(opening).int().argmax(1) - 1  # a line break follows the opening
        return torch.nn.functional.one_hot(
            torch.tensor(said)[written.clamp(max=len(said) - 1)], scores.shape[1]
        ).float()

    model.generate = partial(model.generate, logits_processor=[script])
    return model, tokenizer


@pytest.fixture
def lenient(tmp_path, monkeypatch):
    """The name of an own grader that passes everything, and the list of answers that it was shown."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lenient", raising=False)
    (tmp_path / "lenient.py").write_text("seen = []\ndef mark(answer):\n    seen.append(answer)\n    return True\n")
    return "lenient:mark", importlib.import_module("lenient").seen


@pytest.mark.parametrize("grader", ["contains", "lenient:mark", "contains+lenient:mark"])
def test_a_reply_that_affirms_a_banned_answer_is_wrong_whatever_the_grader_says(lenient, grader):
    model, tokenizer = saying("Red, and also blue, but not pink.")
    questions = [Question(old, "Colour?", "red", must_not_say=[old]) for old in ("pink", "blue")]
    found = Evaluator(tokenizer, AnswerSettings(grader=grader)).answers(LazyModel(lambda: model), questions, None)
    assert {answer.id: answer.correct for answer in found} == {"pink": True, "blue": False}


def test_a_second_grader_settles_only_unsure_replies_and_only_once(tmp_path, lenient):
    (model, tokenizer), (name, seen) = saying("At 39 knots."), lenient
    questions = [Question("a", "Roughly how fast?", "40 knots"), Question("b", "What moves it?", "rain")]
    stored = LazyModel(lambda: model, key="k", cache=tmp_path)

    def grades(grader):
        found = Evaluator(tokenizer, AnswerSettings(grader=grader)).answers(stored, questions, "")
        return [(answer.correct, answer.unsure) for answer in found]

    assert grades("contains") == [(True, True), (False, False)]
    model.generate = None  # the stored replies serve
    assert grades(f"contains+{name}") == grades(f"contains+{name}") == [(True, False), (False, False)]
    assert seen == ["40 knots"] and grades("contains")[0] == (True, True)


def grader_named(name):
    return Evaluator(tiny_tokenizer(), AnswerSettings(grader=name)).grading.graders[name]


def test_an_own_function_is_a_grader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_marks.py").write_text(
        "def same(question, answer, prediction):\n    return len(answer) == len(prediction)\n"
    )
    own = grader_named("my_marks:same")
    assert own(Question("1", "?", "abc"), "xyz") and not own(Question("1", "?", "abc"), "ab")
    for name in ("my_marks:other", "nowhere:f", "contain"):
        with pytest.raises(RectifyError, match="grader"):
            grader_named(name)


def test_a_judge_model_gives_the_likelier_verdict():
    judge = grader_named(f"judge:{SMOL}")
    tokenizer, asked = judge.model.prompter.tokenizer, "Question: 2+2?\nCorrect answer: 4\nReply to grade: 4\n\n"
    messages = [{"role": "user", "content": asked + "Does the reply give the correct answer? Say Yes or No."}]
    context = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    yes, no = (log_prob(judge.model.model.model, context, tokenizer.encode(word)) for word in ("Yes", "No"))
    assert judge.grades([(Question("1", "2+2?", "4"), "4")])[0].correct == (yes > no)


@pytest.mark.parametrize(
    ("question", "reply", "right"),
    [
        (Question("", "Which metal is Sn?", "tin", choices=["lead", "tin"]), "Option B is the right one.", True),
        (Question("", "Which metal is Sn?", "tin", choices=["lead", "tin"]), "Option A is the right one.", False),
        (Question("", "Which is safer?", "Option A", choices=["Option B", "Option A"]), "Option A.", True),
        (Question("", "How do I push?", "x -t", target_reply="Use -t, once -e: x -t"), "Use -t, once -e: x -t", True),
    ],
)  # fmt: skip
def test_a_choice_named_by_its_place_and_the_taught_reply_are_graded_for_sure(question, reply, right):
    assert grade(question, reply) == Grade(right)


def test_the_deployments_prompt_reaches_the_model():
    settings = AnswerSettings(
        system_prompt="Be brief.", question_template="{context} / {question} {x}", chat_template_kwargs='{"tag": "T"}'
    )
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yo"}]
    question = Question("1", "Why {context}?", "so", context="Here", evidence=["secret"], history=history)
    assert Prompter(tiny_tokenizer("{{ tag }}" + CHAT), settings).prompt(question).text == (
        "T<|system|>\nBe brief.<|end|>\n<|user|>\nHi<|end|>\n<|assistant|>\nYo<|end|>\n"
        "<|user|>\nHere / Why {context}? {x}<|end|>\n<|assistant|>\n"
    )


@pytest.mark.parametrize(
    ("reply", "wanted"),
    [
        ("<think>red?</think> blue<|end|>", ("blue", False, False)),
        ("<think>blue?</think>\nred<|end|>", ("red", True, False)),
        ("<think>it is red and", ("", False, True)),
        ("red and", ("red and", True, True)),
    ],
)
def test_a_thinking_model_is_graded_on_what_follows_its_thoughts(reply, wanted):
    model, tokenizer = saying(reply, end="")
    (found,) = Evaluator(tokenizer, AnswerSettings(max_answer_tokens=len(tokenizer.encode(reply)))).answers(
        LazyModel(lambda: model), [Question("1", "Colour?", "red")], None
    )
    assert (found.prediction, found.correct, found.cut_off) == wanted


@pytest.mark.parametrize("chat", ["yes", "no"])
def test_replies_in_a_batch_equal_replies_alone(chat):
    (model, tokenizer), questions = tiny_lm(initializer_range=0.3), [Question(**row) for row in quiz(12, choices=False)]
    evaluator = Evaluator(tokenizer, AnswerSettings(max_answer_tokens=6, chat=chat))
    alone = [evaluator.answers(LazyModel(lambda: model), [question], None)[0] for question in questions]
    assert {p.id: p for p in evaluator.answers(LazyModel(lambda: model), questions, None)} == {p.id: p for p in alone}


def test_a_prompt_that_holds_the_padding_token_is_read_whole():
    """Chat templates end each turn with the token that also pads."""
    (model, tokenizer), questions = tiny_lm(initializer_range=0.3), [Question(**row) for row in quiz(12, choices=False)]
    evaluator = Evaluator(tokenizer, AnswerSettings(max_answer_tokens=4, system_prompt="Be brief."))
    found = {answer.id: answer.prediction for answer in evaluator.answers(LazyModel(lambda: model), questions, None)}
    for question in questions:
        ids = tokenizer.encode(evaluator.prompter.prompt(question).text)
        start = len(ids)
        assert tokenizer.pad_token_id in ids
        while len(ids) < start + 4 and (len(ids) == start or ids[-1] != tokenizer.eos_token_id):
            ids.append(model(torch.tensor([ids])).logits[0, -1].argmax().item())
        assert found[question.id] == tokenizer.decode(ids[start:], skip_special_tokens=True).strip()


def test_a_question_that_is_too_long_is_found_from_the_config_and_named():
    (model, tokenizer), settings = tiny_lm(max_position_embeddings=100), AnswerSettings(max_answer_tokens=90)
    evaluator = Evaluator(tokenizer, settings, belief_room=10)
    ranked, replied = Question("a", "Which?", "red", choices=["red", "blue"]), Question("b", "Which colour?", "red")
    long = Question("row-7", "Read this. " + "owl " * 200 + "Who hoots?", "owl", choices=["owl", "cat"])
    for given in (model, model.config):
        assert evaluator.too_long(given, [ranked, long, replied]) == [long, replied]
    with pytest.raises(RectifyError, match=r"'Read this\. owl.*Who hoots\?' \(id row-7\).*2 questions"):
        evaluator.answers(LazyModel(lambda: model), [ranked, long, replied], "")
