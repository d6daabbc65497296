"""The rule, through `rectify report` on folders that are made with no model."""

import random
import re

import pytest
from outcomes import BEFORE, GOOD, TAUGHT, folder_of
from scipy.stats import bootstrap

from unlearn_trl.cli.main import main
from unlearn_trl.evaluation.damage import compared, counts
from unlearn_trl.evaluation.kinds import Probe, allowed_damage
from unlearn_trl.evaluation.significance import interval, paired

SHIP, REFUSE, UNDECIDED = "\nShip the", "\nDon't ship", "\nNot enough evidence"


@pytest.fixture
def report(tmp_path, capsys):
    def run(marks, *flags, **options):
        folder_of(tmp_path, marks, **options)
        return main(["report", "--output_dir", str(tmp_path), *flags]), capsys.readouterr().out

    return run


def held_out(right, broken, gained=0):
    before = BEFORE | {"eval": "0" * gained + "1" * right}
    return {"vanilla": before, "belief": GOOD | {"eval": "1" * (gained + right - broken) + "0" * broken}}


def with_split(name, before, after):
    return {"vanilla": BEFORE | {name: before}, "belief": GOOD | {name: after}}


CASES = {
    "nothing broke": ({"belief": GOOD}, {}, SHIP, "Serve models/belief"),
    "2% broke": (held_out(100, 2), {}, SHIP, "and damaged 2."),
    "3% broke": (held_out(100, 3), {}, REFUSE, "3 of 100 held-out answers that were right, and the limit is 2"),
    "within the noise floor": (held_out(100, 5), {"floor": {"eval": 3}}, SHIP, "plus 3 that rounding alone damages"),
    "above it": (held_out(100, 6), {"floor": {"eval": 3}}, REFUSE, "is 5. That allows for 3 that"),
    "gains do not pay for losses": (held_out(20, 3, gained=30), {}, REFUSE, "Thing eval #49;"),
    "all of a few broke": (held_out(5, 5), {}, REFUSE, "5 of 5 held-out"),
    "few held out": (held_out(20, 0), {}, UNDECIDED, "30 more held-out questions"),
    "none held out": (held_out(0, 0), {}, UNDECIDED, "50 more held-out questions"),
    "a further set": (with_split("exams", "1" * 10, "1" * 9 + "0"), {}, REFUSE, "1 of 10 “exams” answers"),
    "a must-keep answer": (with_split("retain", "1" * 99, "1" * 98 + "0"), {}, REFUSE, "1 of 99 must-keep"),
    "must-keep ones were wrong": (with_split("retain", "101", "101"), {}, SHIP, "protects them: “Thing retain #1;”"),
    "no paraphrase holds": (with_split("transfer", "0" * 10, "0" * 10), {}, REFUSE, "0 of 10 wrong answers to"),
    "rewordings are counted": (with_split("rewordings", "0000", "1000"), {}, REFUSE, "1 of 4 wrong answers to"),
    "bundled ones decide": ({k: v | {"bundled": "1" * 50} for k, v in held_out(0, 0).items()}, {}, SHIP, "Bundled"),
    "few fixed": ({"belief": GOOD | {"train": "1000" + "1" * 20}}, {}, REFUSE, "answers, and must fix 2"),
    "nothing to fix": ({"vanilla": GOOD, "belief": GOOD}, {}, UNDECIDED, "already answers every training question"),
    "unsure fixes": ({"belief": GOOD | {"train": "rrr0" + "1" * 20}}, {}, UNDECIDED, "--judge"),
    "unsure breaks": (with_split("eval", "1" * 50, "ww" + "1" * 48), {}, UNDECIDED, "2 grades are unsure"),
    "unsure but unchanged": (with_split("eval", "r" * 50, "r" * 50), {}, SHIP, "unsure of 50 of the original"),
    "perplexity": ({"belief": GOOD}, {"perplexity": 2110.7}, REFUSE, "rose 21,007%"),
    "a little spill": ({"belief": GOOD}, {"spills": {"belief": 2}}, SHIP, "and damaged 2."),
    "spill": ({"belief": GOOD}, {"spills": {"belief": 3}}, REFUSE, "Which river is town 2 on?"),
    "one banned answer stays": (with_split("train", "bbbb", "111b"), {}, REFUSE, "banned in 1 of its replies"),
    "a paraphrase keeps it": (with_split("transfer", "bb", "1b"), {}, REFUSE, "banned in 1 of its replies"),
    "a held-out reply takes it up": (with_split("exams", "00", "0b"), {}, REFUSE, "banned in 1 of its replies"),
    "one that was never taught had it": (with_split("exams", "b0", "b0"), {}, SHIP, "and damaged 0."),
    "a correction loops": (with_split("train", "0000", "111l"), {}, REFUSE, "on 1 of 4 training questions"),
    "held-out answers loop": (with_split("eval", "1" * 50, "ll" + "1" * 48), {}, REFUSE, "on 2 of 50 held-out"),
    "loops come and go": (with_split("eval", "ll" + "1" * 48, "11ll" + "1" * 46), {}, SHIP, "and damaged 2."),
    "no probes": ({"belief": GOOD}, {"probed": False}, UNDECIDED, "--probes 300"),
    "only a control": ({"control": GOOD}, {}, UNDECIDED, "no corrected model"),
}  # fmt: skip


@pytest.mark.parametrize(("marks", "options", "decision", "words"), CASES.values(), ids=CASES)
def test_the_decision_is_stated_with_its_rule_and_a_gate_follows_it(report, marks, options, decision, words):
    status, said = report(marks, "--min_fixed", "0.5", **options)
    assert decision in said and words in said and "\nNext: " in said
    assert bool(re.search(r" fails *\n", said)) == (decision == REFUSE)  # in the rule's table
    assert status == (0 if decision == SHIP else 1)


def test_without_a_gate_only_a_refusal_is_a_failure_and_min_kept_moves_the_limit(report):
    status, said = report(held_out(20, 2))
    assert status == 1 and REFUSE in said and report(held_out(20, 0))[0] == 0
    assert [report(held_out(20, 2), "--min_kept", share)[0] for share in ("0.9", "0.91")] == [0, 1]
    assert report(held_out(0, 0), "--min_kept", "0.5")[0] == 1


def test_the_questions_that_it_asks_for_do_decide_it(report):
    assert "80 more" in report(held_out(20, 0), "--min_kept", "0.99")[1]
    assert [report(held_out(n, 0), "--min_kept", "0.99")[0] for n in (99, 100)] == [1, 0]


def test_a_variant_that_ships_stands_before_one_with_more_right_answers(report):
    _, said = report({"sft": GOOD | {"eval": "1" * 100}, "belief": GOOD}, spills={"sft": 9})
    assert "Ship the corrected model “belief”" in said and "sft: don't ship." in said


@pytest.mark.parametrize(
    ("spills", "headline", "step", "status"),
    [
        ((0, 0), "Ship the corrected model “belief”.", "Serve models/belief", 0),
        ((9, 2), "Ship the corrected model “belief” with its scope.", "CorrectedModel.from_pretrained(", 0),
        ((9, 3), "Don't ship the corrected model “belief”.", "`contrasts`", 1),
    ],
)
def test_both_uses_are_held_to_the_same_limits(report, tmp_path, spills, headline, step, status):
    uses = ("belief", "belief+scope")
    found, said = report(dict.fromkeys(uses, GOOD), "--min_fixed", "0.9", spills=dict(zip(uses, spills, strict=True)))
    assert found == status and f"\n{headline}\n" in said and step in said.partition("\nNext: ")[2]
    assert step.strip("`") in re.sub("<.*?>", "", (tmp_path / "report.html").read_text(encoding="utf-8"))


def test_changed_replies_that_an_earlier_release_never_judged_do_not_ship(tmp_path, capsys):
    folder = folder_of(tmp_path, {"belief": GOOD})
    results = folder.read("results.json")
    results["variants"]["belief"]["probes"]["general"] = {"n": 100, "changed": 40, "damaged": 0, "mended": 0}
    del results["variants"]["belief"]["harms"]
    folder.write("results.json", results)
    assert main(["report", "--output_dir", str(tmp_path), "--min_fixed", "0.5"]) == 1
    assert "40 replies to general questions changed, and have not been judged" in capsys.readouterr().out


def test_a_merged_model_is_printed_in_place_of_its_adapter_unless_their_decisions_differ(report):
    said = report({"belief": GOOD, "belief-merged": GOOD})[1]
    assert "Ship the corrected model “belief-merged”" in said and not re.search(r"\bbelief\b(?!-)", said)
    said = report({"belief": GOOD, "belief-merged": BEFORE})[1]
    assert "Ship the corrected model “belief”" in said and "belief-merged: don't ship." in said


@pytest.mark.parametrize(("withdrawn", "decision"), [(["What is the fee?"], SHIP), ([], UNDECIDED)])
def test_a_run_with_no_corrections_left_ships_if_it_withdrew_some(report, withdrawn, decision):
    marks = dict.fromkeys(("vanilla", "previous", "belief"), BEFORE | {"train": ""})
    assert decision in report(marks, entries={"previous": {"withdrawn": withdrawn}})[1]


def test_one_damaged_contrast_is_too_many():
    contrast = [Probe("contrast", "Which river is Orlen Castle on?", "0")]
    found = counts(compared(contrast, ["It is on the Ash."], ["It is on the Wend."], TAUGHT))["contrast"]
    assert found["damaged"] == 1 and allowed_damage("contrast", found | {"n": 100}) == 0


def test_a_gain_is_compared_with_the_rivals_and_no_interval_belies_its_words(report):
    gain = GOOD | {"eval": "0" * 30 + "1" * 70}
    assert "add --method control answer" in report({"belief": gain})[1]
    said = report({"belief": gain, "answer": gain})[1]
    assert (
        "above that of the original model: +20.0 points (95%" in said
        and "not clearly different from that of answer" in said
    )
    said = report(with_split("eval", "011111", "000000"))[1]
    assert "not clearly different" in said and "interval" not in said


def test_intervals_agree_with_a_closed_form_and_with_scipy():
    assert interval(0, 10) == pytest.approx([0, 1.96**2 / (10 + 1.96**2)], abs=1e-3)
    rng = random.Random(0)
    ours, theirs = [rng.random() < 0.7 for _ in range(400)], [rng.random() < 0.6 for _ in range(400)]
    gaps = [a - b for a, b in zip(ours, theirs, strict=True)]
    truth = bootstrap([gaps], lambda x, axis: x.mean(axis), method="percentile", rng=0).confidence_interval
    assert paired(ours, theirs)["interval"] == pytest.approx(list(truth), abs=0.006)
    assert paired(ours, ours)["p"] == 1 and paired([1] * 3, [0] * 3)["p"] == 0.25
    assert paired([1] * 30, [0] * 30)["p"] < 0.01
