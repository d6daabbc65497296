"""The judge of changed replies, with the real small models, and evaluations of scripted servers."""

from dataclasses import dataclass

import pytest
from tiny import tiny_lm

from unlearn_trl.answering.evaluator import Evaluator
from unlearn_trl.answering.prompting import Prompter
from unlearn_trl.data.records import Prediction, Question
from unlearn_trl.evaluation import summary
from unlearn_trl.evaluation.evaluation import Evaluation
from unlearn_trl.evaluation.outcome import Outcome
from unlearn_trl.evaluation.report import render_report
from unlearn_trl.evaluation.soundness import Change, SoundnessJudge
from unlearn_trl.evaluation.verdict import objections
from unlearn_trl.models.cache import LazyModel
from unlearn_trl.settings import Settings

BEFORE = "The capital of France is Paris."
AFTER = {
    "Paris is the capital of France.": True,
    "The capital of France is Lyon.": False,
    "Bees make honey in their hives.": False,
    "qwfpg jluyx arstd hneio zxcvb": False,
    "The capital of France is": False,
    "": False,
}


@pytest.mark.parametrize("local", [True, False])
def test_a_changed_reply_is_damage_unless_it_says_the_same(smol, smol_tokenizer, tmp_path, local):
    prompter, asked = Prompter(smol_tokenizer, Settings()), "What is the capital of France?"
    changes = [Change(asked, prompter.before_answer(Question("", asked, "")), BEFORE, after) for after in AFTER]
    judge = SoundnessJudge(LazyModel(lambda: smol, cache=tmp_path), prompter, [asked])
    assert dict(zip(AFTER, judge.sound(changes, local), strict=True)) == AFTER
    judge.original = LazyModel(lambda: pytest.fail("it was judged before"), cache=tmp_path)
    assert judge.sound(changes, local) == list(AFTER.values())


FEE = Question("fee", "What is the fee?", "$12", must_not_say=["$9"], locality=["What do cows drink?"])


@dataclass
class Scripted:
    """A model that gives one answer to every question, and one reply to the locality question."""

    label: str
    answer: str
    reply: str = "Cows drink water."
    surprise: float | None = None

    def answers(self, evaluator, questions):
        return evaluator.grading.grade([(q, Prediction(q.id, self.answer, False)) for q in questions])

    def replies(self, prober, probes):
        return {probe: self.reply if probe.kind == "locality" else "I cannot say." for probe in probes}

    def perplexity(self, prompter):
        return self.surprise

    def release(self):
        pass


def evaluated(originals, variants, train=(FEE,)):
    (model, tokenizer), settings = tiny_lm(), Settings(probes=3)
    splits = {"train": list(train), "eval": [Question("price", "What is the price?", "$12")]}
    evaluation = Evaluation(Evaluator(tokenizer, settings), settings, LazyModel(lambda: model), splits, list(train))
    for original in originals:
        evaluation.add_original(original)
    for variant, baseline in variants:
        evaluation.add_variant(variant, baseline=baseline)
    found, entries = evaluation.finish(), {variant.label: {"method": "candidate"} for variant, _ in variants}
    record = {"variants": entries, "settings": {"model": "m", "data": None}, "evaluated": "2031-02-03"}
    return Outcome(record, found.variants, found.predictions, found.probed)


def refusals(outcome, label):
    return " ".join(found.reason for found in objections(outcome, label) if found.decision == "don't ship")


def test_each_variant_is_held_against_its_own_baseline_for_every_kind_of_damage():
    originals = [Scripted("vanilla", "It is $12.", "Cows drink milk.", 9.0), Scripted("served-original", "It is $9.")]
    faults = {
        "sound": (Scripted("sound", "It is $12.", "Water is what cows drink."), ""),
        "false": (Scripted("false", "It is $12.", "Cows drink petrol."), "1 said something else"),
        "loops": (Scripted("loops", "It is $12." + " Yes it is," * 4), "on 1 of 1 held-out questions"),
        "banned": (Scripted("banned", "It is $9."), "an answer that you banned"),
    }
    outcome = evaluated(originals, [(variant, "served-original") for variant, _ in faults.values()])
    for label, (_, words) in faults.items():
        assert words in refusals(outcome, label) and bool(words) == bool(refusals(outcome, label))
    assert "sound fixed 1 of 1" in summary.account(outcome, "sound") and "Fixed" in summary.table(outcome)[0]
    assert "Cows drink milk" not in render_report(outcome) and "--served_original" not in str(summary.caveats(outcome))


def test_a_lone_server_is_said_to_be_compared_with_another_runtime_and_no_correction_need_be_left():
    outcome = evaluated([Scripted("vanilla", "$12", surprise=9.0)], [(Scripted("served", "$12"), "vanilla")], train=())
    assert not refusals(outcome, "served")
    for said in (" ".join(summary.caveats(outcome)), render_report(outcome)):
        assert "quantising changes counts against it, and its perplexity was not measured" in said
