"""The writer and its drafts, against a stand-in for a server on the loopback interface."""

import json

import pytest
from running import arguments, finishes, rows
from scripted_server import CutOff, scripted_server

from unlearn_trl import RectifyError
from unlearn_trl.answering import served as writers
from unlearn_trl.cli.main import main
from unlearn_trl.data.records import Question
from unlearn_trl.run import drafts
from unlearn_trl.run.folder import Folder
from unlearn_trl.settings import Settings
from unlearn_trl.training.curriculum import Curriculum
from unlearn_trl.writing.drafting import chat, draft, lines


def scripted(messages):
    task, text = messages[0]["content"], messages[-1]["content"]
    if "Yes or No" in task:
        return "Yes." if "hue" in text.splitlines()[1] else "No"
    if "same thing" in task:
        return "1. Which hue has it?\n2. How old is it?\n3. Its hue, then?\n4. Which hue was cut o"
    if "something else" in task:
        return "- Where does it live?\n- And its hue?"
    return "What is it about?" if "passage" in task else "It is green."


@pytest.fixture
def server(monkeypatch):
    def answer(request):
        return {"old": "It is red.", "new": "It is green."}.get(request["model"]) or scripted(request["messages"])

    with scripted_server(monkeypatch, answer) as server:
        yield server


def test_a_served_model_is_judged_against_the_served_original_only_when_named(server, tmp_path, tiny_folder, capsys):
    question, out = {"question": "What colour is the owl?", "answer": "green"}, tmp_path / "out"
    command = ["eval", *arguments(tmp_path, tiny_folder, [question])[1:], "--system_prompt=Be kind.", "--probes=4"]
    assert finishes([*command, "--candidate", f"{server.url}#new", "--served_original", f"{server.url}#old"])
    given = {row["variant"]: (row["prediction"], row["correct"]) for row in rows(out / "predictions.jsonl")}
    assert given == {"vanilla": ("It is red.", False), "served": ("It is green.", True)}
    assert {(asked["messages"][0]["content"], asked["temperature"]) for asked in server.asked} == {("Be kind.", 0)}
    assert "not measured" in (out / "report.html").read_text(encoding="utf-8")
    assert "()" not in capsys.readouterr().out  # where the noise floor would stand
    requests = len(server.keys)
    assert finishes(["report", f"--output_dir={out}"]) and main(["eval", f"--output_dir={out}"]) == 0
    assert len(server.keys) == requests and {row["variant"] for row in rows(out / "predictions.jsonl")} == {"vanilla"}


def test_drafts_are_checked_saved_and_trained_on_as_edited(server, tmp_path, tiny_folder, monkeypatch, capsys):
    question = {"question": "What colour is the owl?", "answer": "green", "paraphrases": ["its hue, then?"]}
    command, out, seen = arguments(tmp_path, tiny_folder, [question]), tmp_path / "out", []
    assert main(["mine", *command[1:], "--writer", server.url, "--anchor_weight=0", "--max_answer_tokens=3"]) == 0
    (row,), requests = rows(out / "drafts.jsonl"), len(server.keys)
    assert (row["target_reply"], row["source"]) == ("It is green.", "model-written")
    assert (row["rewordings"], row["contrasts"]) == (["Which hue has it?", "Its hue, then?"], ["Where does it live?"])
    assert [draft["text"] for draft in row["discarded"]] == ["How old is it?", "And its hue?"]
    assert server.asked[-1]["messages"][-1]["content"] == "Note: It is green.\nQuestion: And its hue?"
    edited = "\ufeff" + json.dumps(row | {"target_reply": "Always green."}) + "\r\n\r\n"
    (out / "drafts.jsonl").write_bytes(edited.encode())
    prepare = Curriculum.prepare
    monkeypatch.setattr(Curriculum, "prepare", lambda self, model: seen.append(self) or prepare(self, model))
    assert main(["train", "--output_dir", str(out), "--rounds=1"]) == 0
    (taught,) = seen[0].diagnosis.questions
    assert (taught.target_reply, taught.rewordings) == ("Always green.", ["Which hue has it?"])  # no paraphrase
    assert (out / "drafts.jsonl").read_bytes() == edited.encode()
    assert main(["mine", "--previous", str(out), "--data", f"{tmp_path}/data.jsonl", f"--output_dir={out}2"]) == 0
    assert rows(tmp_path / "out2/drafts.jsonl")[0]["target_reply"] == "Always green." and len(server.keys) == requests
    (out / "drafts.jsonl").write_text(json.dumps(row | {"contrasts": "Where?"}))
    assert main(["train", "--output_dir", str(out)]) == 2 and "drafts.jsonl, line 1" in capsys.readouterr().err


def test_a_busy_server_is_asked_again_and_gets_only_its_own_key(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not for this server")
    server.failures = [503, 200, 429, 500]
    assert writers.writer_named(server.url)([chat("reply", "")], 5) == ["It is green."] and set(server.keys) == {None}
    monkeypatch.setenv("RECTIFY_WRITER_KEY", "secret")
    writers.writer_named(f"{server.url}/#any")([chat("reply", "")], 5)
    assert server.keys[5:] == ["Bearer secret"]


@pytest.mark.parametrize(
    ("failures", "models", "words"),
    [([503] * 5, "a", "503.*not now"), ([401], "a", "WRITER_KEY"), ([307], "a", "307"), ([], "ab", "#NAME.*a, b")],
)
def test_a_refusal_is_explained_and_no_redirect_is_followed(server, failures, models, words):
    server.failures, server.models = list(failures), models
    with pytest.raises(RectifyError, match=words):
        writers.writer_named(server.url)([chat("reply", "")], 5)
    assert len(server.keys) == max(len(failures), 1)


def test_a_local_writer_replies_to_each_chat_in_order(tiny_folder):
    write, chats = writers.writer_named(tiny_folder), [chat("question", text) for text in ("a", "the owl " * 9, "red")]
    assert write(chats, 3) == [write([one], 3)[0] for one in chats]


@pytest.mark.parametrize(
    ("text", "adds"), [("Are there towels at Hotel Marlow?", True), ("Hello. May I have Tarn's towels?", False)]
)
def test_a_rewording_may_not_add_a_name(text, adds):
    def writer(chats, limit):
        return ["Yes" if limit == 2 else text] * len(chats)

    (row,) = draft(writer, [Question("1", "Does Tarn lend towels?", "No", target_reply="No.")])
    assert row["rewordings"] == [text] * (not adds)


FARE = Question("fare", "What is the fare?", "£4", must_not_say=["£3"])


def completed(folder, server, question=FARE, previous=None):
    drafts.complete(Folder(folder), Settings(writer=server.url), [question], previous and Folder(previous))
    return rows(folder / "drafts.jsonl")[-1]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("The fare is £4, or £3.", "must_not_say"),
        ("<think>\nI should say £4.\n</think>\nThe fare is £4.", "reasoning"),
        (CutOff("<think>\nI should say £4.\nOr"), "reasoning"),
        (CutOff("The fare is £4 for the No."), "cut off"),
        ("", "wrote nothing"),
        ("The fare is low.", "does not give the answer"),
    ],
)
def test_a_bad_reply_is_discarded_with_its_reason(server, tmp_path, caplog, reply, reason):
    server.answer = lambda request: reply if "Answer: £4" in request["messages"][-1]["content"] else ""
    row = completed(tmp_path, server)
    (discarded,) = row["discarded"]
    assert row["target_reply"] is None and reason in discarded["reason"]
    assert "nothing usable" in caplog.text and discarded["reason"] in caplog.text


def test_neither_reasoning_nor_a_line_that_was_cut_off_is_a_draft():
    written = writers.Written.of("<think>\nIs it a fare?\n</think>\nHow much is it?\nIs it approx.", cut_off=True)
    assert lines(written) == ["How much is it?"]


def test_a_writer_that_reasons_gets_room(server, tmp_path):
    server.answer = lambda request: scripted(request["messages"]) if request["max_tokens"] > 900 else CutOff("")
    row = completed(tmp_path, server, Question("owl", "What colour is the owl?", "green"))
    assert (row["target_reply"], row["contrasts"]) == ("It is green.", ["Where does it live?"])


@pytest.mark.parametrize("week", ["1", "2"])
def test_edited_drafts_outlast_a_change_of_the_answer(server, tmp_path, caplog, week):
    edits = {"rewordings": ["The owl's shade?"], "contrasts": [], "target_reply": "Always red."}
    Folder(tmp_path / "1").write_rows("drafts.jsonl", [{"question": "what colour is the owl", "answer": "red"} | edits])
    question = Question("owl", "What colour is the owl?", "green")
    row = completed(tmp_path / week, server, question, tmp_path / "1" if week == "2" else None)
    assert (row["answer"], row["target_reply"]) == ("green", "It is green.") and len(server.asked) == 1
    assert (row["rewordings"], row["contrasts"]) == (["The owl's shade?"], [])
    assert "(red, now green)" in caplog.text and "`target_reply` is dropped" in caplog.text
