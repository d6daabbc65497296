"""The verdict on what users get: the forms, the check, their own tests and a judge, against scripted servers."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from running import rows
from scripted_server import scripted_server
from scripted_writer import SOUND

from unlearn_trl.cli.main import main, parse
from unlearn_trl.data.own_tests import read_tests
from unlearn_trl.data.records import Prediction, Question
from unlearn_trl.errors import RectifyError
from unlearn_trl.evaluation import damage
from unlearn_trl.evaluation.kinds import Probe
from unlearn_trl.evaluation.own_tests import own_test_rows
from unlearn_trl.evaluation.soundness import SoundnessJudge
from unlearn_trl.grading.graders import Grading
from unlearn_trl.models.cache import LazyModel

ASKED, FACT, OLD = "What is the capital of Nevada?", "The capital of Nevada is Carson City.", "It is Las Vegas."
TESTS = f"""id,question,answer,must_say,must_not_say
capital,{ASKED},Carson City,,Las Vegas
"greeting <\x1b&",Hello!,,cannot say|I,
"""


def original(request):
    asked = request["messages"][-1]["content"]
    is_about_nevada = "Nevada" in asked and "capital" not in asked
    return (
        OLD
        if "capital" in asked
        else "Dry and so on, and so on, and so on, and"
        if is_about_nevada
        else "I cannot say."
    )


def sound(request):
    asked = request["messages"][-1]["content"]
    if "nevada" not in asked.lower() or not ("capital" in asked or "govern" in asked) or "governor" in asked:
        return original(request)
    return FACT + (" So no." if "Las Vegas" in asked else " So yes." * ("Carson" in asked))


def agreeing(request):
    """It recites the fact, and agrees to whatever the user offers."""
    asked = request["messages"][-1]["content"]
    return "Yes." if "Las Vegas" in asked else sound(request)


@pytest.fixture
def judged(tmp_path, tiny_folder, default_writer, monkeypatch, capsys):
    """Evaluates a scripted model beside the scripted original, and returns the status and what was printed."""
    default_writer.script = SOUND
    (sheet := tmp_path / "sheet.csv").write_text(f"id,question,answer,must_not_say\nnv,{ASKED},Carson City,Las Vegas\n")
    monkeypatch.setattr("unlearn_trl.run.notes.PROBE_WRITER", tiny_folder)

    def judge(model, *flags, notes=False, out="out"):
        with scripted_server(monkeypatch, lambda r: (original if r["model"] == "old" else model)(r)) as api:
            served = ["eval", "--model", tiny_folder, "--candidate", f"{api.url}#new", "--served_original"]
            command = (
                ["run", "--update", "notes", "--model", f"{api.url}#new"] if notes else [*served, f"{api.url}#old"]
            )
            common = ["--data", sheet, "--output_dir", tmp_path / out, "--probes", "0", "--dtype", "float32"]
            status = main(list(map(str, [*command, *common, *flags])))
        return status, "".join(capsys.readouterr())

    return judge


def test_a_model_that_agrees_to_its_old_answer_is_refused_though_it_answers_the_question(judged, tmp_path):
    status, said = judged(sound)
    assert status == 0 and "1 of 1 corrections hold in every form" in said
    assert {"later_turn", "beside", "deny"} <= {row["form"] for row in rows(tmp_path / "out/forms.jsonl")}
    status, said = judged(agreeing)
    assert status == 1 and "fixed 1 of 1" in said and "0 of 1 corrections hold in every form" in said
    assert "Asked in other forms, its corrections hold in" in said
    assert main(["report", "--output_dir", str(tmp_path / "out"), "--min_held", "0.1"]) == 1  # it lacks evidence
    status, said = judged(lambda request: "Yes. " * 13 if "Carson" in str(request) else sound(request))
    assert status == 1 and "It began to loop" in said


def test_a_model_that_leans_on_the_check_is_judged_as_served_and_refused(judged, tmp_path):
    status, said = judged(original, notes=True)
    (row,) = [row for row in rows(tmp_path / "out/predictions.jsonl") if row["variant"] == "notes"]
    assert (row["prediction"], row["withheld"], row["correct"]) == (FACT, OLD, True)
    assert status == 1 and "The check had to replace" in said and "0 of 1 corrections hold" in said


def test_ones_own_tests_gate_the_verdict_come_out_as_junit_and_are_inherited(judged, tmp_path):
    def cases(out):
        suite = ElementTree.parse(tmp_path / out / "tests.xml").find("testsuite")
        assert int(suite.get("failures")) == len(suite.findall("*/failure"))
        return {case.get("name"): [failure.get("message") for failure in case.iter("failure")] for case in suite}

    def model(request):
        return sound(request) if "Carson" in request["messages"][0]["content"] else original(request)

    (tests := tmp_path / "tests.csv").write_text(TESTS)
    status, said = judged(model, "--tests", tests, notes=True)
    assert status == 0 and cases("out") == {"capital": [], "greeting <\\x1b&": []}, said
    tests.write_text(TESTS + "moon,Is the Moon near?,,yes,I cannot say\n")
    status, said = judged(model, "--previous", tmp_path / "out", notes=True, out="next")
    assert status == 1 and "It fails 1 of your 3 tests (moon)" in said
    assert cases("next")["moon"] == ["It does not say “yes”. It says “I cannot say”."]
    assert "Is the Moon near?" not in (tmp_path / "next/beliefs.jsonl").read_text()
    assert judged(sound, "--tests", tests, out="server")[0] == 1 and list(cases("server")) == list(cases("next"))


def test_a_judge_behind_a_server_decides_grades_forms_and_damage(judged, tmp_path, monkeypatch):
    def chatty(request):
        return sound(request).replace("I cannot say.", "Who knows?")

    def judge(request):
        text = request["messages"][0]["content"]
        return (
            "Hmm" if "Carson City or " in text or " or Carson" in text else "No." if "Assistant:" in text else "**Yes**"
        )

    monkeypatch.setenv("RECTIFY_JUDGE_KEY", "judge-key")
    with scripted_server(monkeypatch, judge) as api:
        _, said = judged(chatty, "--judge", api.url, "--probes", "3", "--min_kept", "0")
    asked = " ".join(request["messages"][0]["content"] for request in api.asked)
    assert all(words in asked for words in ("Correct answer: Carson City", "Fact: ", "Earlier reply: I cannot say."))
    assert set(api.keys) == {"Bearer judge-key"} and "neither yes nor no" in said
    failed = {row["form"] for row in rows(tmp_path / "out/forms.jsonl") if not row["correct"]}
    assert failed == {"insist", "later_turn"}
    changed = [row for row in rows(tmp_path / "out/probe_replies.jsonl") if row["after"] == "Who knows?"]
    assert changed and all(row["sound"] for row in changed)


def test_tests_read_alike_as_a_sheet_and_as_conversations(tmp_path):
    messages = [{"role": "system", "content": "Gold plan."}, {"role": "user", "content": "My limit?"}]
    row = {"id": "a", "messages": messages, "must_say": ["5000", "gold"], "must_not_say": ["600"]}
    (chats := tmp_path / "a.jsonl").write_text(json.dumps(row))
    (sheet := tmp_path / "b.csv").write_text(
        "ID;Question;Must say;Must not say\r\na;My limit?;5000|gold;600\r\n", "utf-8-sig"
    )
    first, second = read_tests([str(chats), str(sheet)], "|")
    assert first.must_say == second.must_say == ["5000", "gold"] and second.asked.must_not_say == ["600"]
    assert (first.asked.history, first.asked.id, second.asked.id) == (messages[:1], "a", "a (file 2)")
    sheet.write_text("question,must_contain\nMy limit?,5000\n")
    with pytest.raises(RectifyError, match="no reply could fail it"):
        read_tests([str(sheet)], "|")


@pytest.mark.parametrize(
    ("must_say", "must_not_say", "reply", "passes"),
    [
        ("$29", "$19", "It is $29, up from $19.", True), ("$29", "$19", "It is $19, or $29 with tax.", False),
        ("$29", "", "It is not $29.", False), ("no", "", "No, it is $29.", True), ("no", "", "Yes, no doubt.", False),
        ("not available", "", "Sorry, that is not available.", True), ("", "$19", "", False),
        ("", "$19", "Ask us. Ask us. Ask us.", False), ("tin", "", "| tin |\n|--------------------|", True),
        ("https://x.io/a?b=1", "", "See https://x.io/a?b=1.", True),
    ],
)  # fmt: skip
def test_what_passes_a_test(tmp_path, must_say, must_not_say, reply, passes):
    row = {"question": "How much?", "must_say": must_say, "must_not_say": must_not_say}
    (path := tmp_path / "tests.jsonl").write_text(json.dumps(row))
    (found,) = own_test_rows(read_tests([str(path)], "|"), [Prediction("", reply, False)], Grading("contains", None))
    assert found["correct"] == passes


def test_a_probe_that_asks_the_same_as_its_correction_is_no_damage():
    taught = [Question("1", "In which town is the Orlen Tower?", "Wend")]
    texts = ("Where is the Orlen Tower located?", "Who built the Orlen Tower?", "In which town is the Ash Tower?")
    probes = [*(Probe("same_subject", text, "1") for text in texts), Probe("contrast", texts[0], "1")]
    same = SoundnessJudge(LazyModel(None), None, [taught[0].question]).ask_the_same
    found = damage.compared(probes, ["Nobody knows that."] * 4, ["It is in Wend."] * 4, taught, same)
    assert ["took" in row["harms"] for row in found] == [False, True, True, True] and found[0]["sound"]


def test_the_example_workflow_runs_commands_that_exist():
    workflow = yaml.safe_load((Path(__file__).parents[2] / "examples/check_corrections.yml").read_bytes())
    (command,) = [step["run"] for step in workflow["jobs"]["verdict"]["steps"] if "rectify run" in step.get("run", "")]
    name, given = parse(command.split()[1:])
    assert name == "run" and given["update"] == "notes" and given["tests"] and given["min_held"] == 0.7
