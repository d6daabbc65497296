import pytest
from oracle import log_prob
from tiny import quiz, tiny_lm

from unlearn_trl.answering.diagnosis import Diagnosis
from unlearn_trl.answering.evaluator import Evaluator
from unlearn_trl.answering.prompting import Prompter
from unlearn_trl.beliefs.filters import flaw, is_near_match
from unlearn_trl.beliefs.search import BeliefFinder
from unlearn_trl.data.records import Prediction, Question
from unlearn_trl.run.options import resolve
from unlearn_trl.settings import SearchSettings
from unlearn_trl.training.curriculum import Curriculum
from unlearn_trl.training.methods import method_named
from unlearn_trl.training.row_maker import RowMaker, WrongAnswer

ORGAN = Question(
    "1", "Which organ collects urine?", "urinary bladder", ["bladder"], ["kidney", "urinary bladder", "liver"]
)
BELIEFS = {"spurious": [{"text": "urine stays in the kidney."}], "true": [{"text": "urine flows into the bladder"}]}


@pytest.mark.parametrize(
    ("text", "spurious", "reason"),
    [
        ("the organ collects urine", True, "only restates the question"),
        ("the correct answer is kidney", True, "only names the answer"),
        ("it is the liver or the kidneys", False, "only names the answer"),
        ("the kidney feeds the Bladders", True, "states the right answer"),
        ("the kidney feeds the bladdar", True, None),
        ("the organ that collects urine is the kidney", True, None),
        ("the bladder stores liquid", False, None),
    ],
)
def test_unfit_beliefs_are_named(text, spurious, reason):
    assert flaw(text, ORGAN, "kidney" if spurious else ORGAN.answer, spurious) == reason


@pytest.mark.parametrize(
    ("answer", "wrong", "near"),
    [
        ("mitochondria", "mitochondrion", True),
        ("cell wall", "walls", True),
        ("1945", "1946", False),
        ("red cells", "white cells", False),
    ],
)
def test_near_matches(answer, wrong, near):
    assert is_near_match(Question("1", "?", answer), wrong) == near


def curriculum_for(tokenizer, settings, questions, method, answers, beliefs=None):
    diagnosis = Diagnosis(questions, [], answers)
    return Curriculum(Evaluator(tokenizer, settings), settings, method_named(method), diagnosis, beliefs or {})


def rows_of(tokenizer, method="belief", wrong=None, beliefs=BELIEFS, **given):
    settings = resolve({"anchor_weight": 0, **given})
    first = {"1": wrong or Prediction("1", "kidney", False)}
    curriculum = curriculum_for(tokenizer, settings, [ORGAN], method, first, {"1": beliefs})
    (example,) = curriculum.examples(0, 0)
    return [(r.role, tokenizer.decode([r.ids[i] for i in r.scored])) for r in example.rows if r.role != "choice"]


def test_what_each_method_suppresses_and_enhances(smol_tokenizer):
    answers = [("enhance", " urinary bladder"), ("suppress", " kidney")]
    beliefs = [("enhance", " urine flows into the bladder urinary bladder."), ("suppress", " stays in kidney kidney")]
    assert rows_of(smol_tokenizer) == beliefs + answers
    assert rows_of(smol_tokenizer, beliefs={}) == rows_of(smol_tokenizer, "answer") == answers
    assert rows_of(smol_tokenizer, "sft") == answers[:1]
    assert rows_of(smol_tokenizer, recipe="paper") == [
        ("enhance", " urine flows into the bladder. Therefore, the answer is urinary bladder."),
        ("suppress", " urine stays in the kidney. Therefore, the answer is kidney."),
    ]


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_suppressing_a_questions_reply_spares_the_token_that_ends_it(smol_tokenizer, recipe):
    rows = rows_of(smol_tokenizer, "answer", Prediction("1", "kidney<|im_end|>", False), recipe=recipe)
    assert rows[-1] == ("suppress", " kidney")


def test_a_reply_that_was_cut_off_or_is_nearly_right_is_not_suppressed(smol_tokenizer):
    assert "suppress" not in dict(rows_of(smol_tokenizer, wrong=Prediction("1", "It is the kid", False, cut_off=True)))
    assert "suppress" not in dict(rows_of(smol_tokenizer, "answer", Prediction("1", "bladders", False)))


@pytest.mark.parametrize(
    ("recipe", "kept", "count"),
    [("paper", "true spurious", 1), ("default", "spurious", 1), ("default", "true", 0)],
)
def test_a_belief_behind_a_cut_off_reply_is_not_counted_as_usable(smol_tokenizer, recipe, kept, count):
    settings, first = resolve({"recipe": recipe}), {"1": Prediction("1", "It is the kid", False, cut_off=True)}
    beliefs = {"1": {side: BELIEFS[side] for side in kept.split()}}
    curriculum = curriculum_for(smol_tokenizer, settings, [ORGAN], "belief", first, beliefs)
    assert curriculum.without_beliefs() == count


def test_control_sees_only_right_answers_and_replay_takes_those_nearest_to_flipping():
    settings, questions = resolve({"replay": 1}), [Question(**row) for row in quiz(80)]
    first = {q.id: Prediction(q.id, "red", i >= 20, margin=i - 19.5) for i, q in enumerate(questions)}
    for method, wanted in (("sft", range(40)), ("control", range(20, 60))):
        curriculum = curriculum_for(tiny_lm()[1], settings, questions, method, first)
        assert [example.name for example in curriculum.examples(0, 0)] == [f"q{i}" for i in wanted]


def test_a_small_round_is_filled_with_more_right_answers_before_any_is_repeated():
    settings, questions = resolve({"replay": 1}), [Question(**row) for row in quiz(80)]
    first = {q.id: Prediction(q.id, "red", i >= 2, margin=i - 1.5) for i, q in enumerate(questions)}
    curriculum = curriculum_for(tiny_lm()[1], settings, questions, "sft", first)
    assert [example.name for example in curriculum.examples(0, 48)] == [f"q{i}" for i in [0, 1] * 3 + [*range(2, 50)]]


def test_effects_are_what_plain_forward_passes_give_and_evidence_comes_first(smol, smol_tokenizer):
    question = Question(
        **vars(ORGAN) | {"evidence": ["Cats purr. The urinary bladder stores urine until it is passed."]}
    )
    settings = SearchSettings(belief_search="fbbs", num_beams=2, max_belief_tokens=10, hints=["It is {answer}."])
    (row,) = BeliefFinder(Evaluator(smol_tokenizer, resolve({})), settings).find(
        smol, [(question, Prediction("1", "kidney", False))]
    )

    def odds(middle):
        context = smol_tokenizer.encode(f"Question: {question.question}\nAnswer: {middle}Therefore, the answer is")
        right, wrong = (log_prob(smol, context, smol_tokenizer.encode(a)) for a in (" urinary bladder.", " kidney."))
        return right - wrong

    row["true"] = [belief for belief in row["true"] if belief["source"] != "own"]
    assert row["true"][0]["text"] == "The urinary bladder stores urine until it is passed"
    for side, sign in (("true", 1), ("spurious", -1)):
        for belief in row[side]:
            margin = sign * odds(f"The concise fact to solve the problem is that {belief['text']}. ")
            assert belief["margin"] == pytest.approx(margin, abs=2e-3) and margin > 0
            assert belief["effect"] == pytest.approx(margin - sign * odds(""), abs=2e-3) and belief["effect"] > 0


def test_a_chat_answer_without_a_sentence_is_never_the_first_token(smol_tokenizer):
    settings, question = resolve({}), Question("1", "What is the capital of Peru?", "Lima")
    maker = RowMaker(Prompter(smol_tokenizer, settings), settings)
    taught, _ = maker.correction(WrongAnswer(question, Prediction("1", "Sorry, I cannot say.", False)))
    assert smol_tokenizer.decode(taught.ids).endswith("assistant\nThe answer is Lima.")
