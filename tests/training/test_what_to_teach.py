"""The columns with which a user says what to teach, and how far it reaches."""

import pytest
from tiny import tiny_lm

from unlearn_trl.answering.diagnosis import diagnose
from unlearn_trl.answering.evaluator import Evaluator
from unlearn_trl.data.records import Prediction, Question
from unlearn_trl.patch import jumbling
from unlearn_trl.patch.subject_curriculum import SubjectCurriculum
from unlearn_trl.run.options import resolve
from unlearn_trl.training.curriculum import Curriculum
from unlearn_trl.training.methods import method_named

QUESTION = Question(
    "1", "What colour is the owl?", "green", target_reply="Look up, then see: it is green by day.",
    must_not_say=["red"], rewordings=["Which hue has that bird?"], contrasts=["What colour is the eel?"],
)  # fmt: skip


def taught(kind, said, correct):
    """Return each role's rows as the text before the first scored token, and the scored text."""
    model, tokenizer = tiny_lm(max_position_embeddings=256)
    settings = resolve({"min_steps": 0, "recipe": "patch-1"})
    with pytest.MonkeyPatch.context() as patch:
        for name in ("WORD_DROPOUT", "ROTATION"):
            patch.setattr(jumbling, name, 0)
        patch.setattr(kind, "reply_tokens", 2)
        patch.setattr(Evaluator, "answers", lambda *_: [Prediction("1", said, correct)])
        diagnosis = diagnose(Evaluator(tokenizer, settings), None, [QUESTION], [])
        curriculum = kind(Evaluator(tokenizer, settings), settings, method_named("sft"), diagnosis)
        curriculum.prepare(model)
        examples = curriculum.examples(0, 0)
    found = {}
    for row in (row for example in examples for row in example.rows if row.scored):
        parts = tokenizer.decode(row.ids[: row.scored[0]]), tokenizer.decode([row.ids[i] for i in row.scored])
        found.setdefault(row.role, set()).add(parts)
    return found


@pytest.mark.parametrize("kind", [Curriculum, SubjectCurriculum])
def test_a_reply_that_holds_the_answer_in_other_words_is_taught_the_target_under_each_wording(kind):
    rows = taught(kind, "It is green.", correct=True)
    prompts = [f"<|user|>\n{text}<|end|>\n<|assistant|>\n" for text in (QUESTION.question, *QUESTION.rewordings)]
    lead = "Look up, then see: it is"
    assert rows["enhance"] == {
        part for prompt in prompts for part in ((prompt + lead, " green"), (prompt, lead + " by day.<|end|>"))
    }
    assert rows["suppress"] == {(prompt + lead, " red") for prompt in prompts}
    assert any(QUESTION.contrasts[0] in before for before, _ in rows["anchor"])


@pytest.mark.parametrize(
    ("said", "options", "logged", "is_taught"),
    [
        ("He comes from the Tolkien universe.", {}, {}, True),
        ("He is in Tolkien's legendarium.", {}, {}, False),
        ("He comes from the Tolkien universe.", {"grader": "judge:some/model"}, {}, False),
        ("He comes from the Tolkien universe.", {}, {"correct": True}, False),
    ],
)
def test_a_reply_that_only_the_entailment_model_passes_is_taught(monkeypatch, said, options, logged, is_taught):
    question = Question("1", "Which universe is Gollum in?", "Tolkien's legendarium", **logged)
    monkeypatch.setattr(Evaluator, "answers", lambda *_: [Prediction("1", said, True)])
    monkeypatch.setattr("unlearn_trl.answering.diagnosis.logged_answers", lambda *_: {})
    diagnosis = diagnose(Evaluator(tiny_lm()[1], resolve(options)), None, [question], [])
    assert [reply.unsure for _, reply in diagnosis.wrong()] == [True] * is_taught  # and so is not suppressed
