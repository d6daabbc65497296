"""The writers, and a run's records, against a stand-in for a server on the loopback interface."""

import json

import pytest
from peft import LoraConfig
from running import arguments, finishes, rows
from scripted_server import CutOff, scripted_server
from scripted_writer import NEVADA, SOUND, task_of
from tiny import tiny_lm

from unlearn_trl import BeliefUnlearningConfig, BeliefUnlearningTrainer, RectifyError, Scope
from unlearn_trl.answering import writers
from unlearn_trl.answering.chat_model import Written
from unlearn_trl.cli.main import main
from unlearn_trl.models.cache import LazyModel
from unlearn_trl.training.curriculum import Curriculum
from unlearn_trl.writing.tasks import Request, chat, finished_lines

CHAT = chat(Request("statement", ""))
ROW = {"id": "1", "question": NEVADA.question, "answer": NEVADA.answer}


def scripted(messages):
    return SOUND.get(task_of(messages), "")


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


def mined(folder, model, *options, row=ROW):
    command = arguments(folder, model, [row])[1:]
    assert main(["mine", *command, "--belief_search=own", "--max_answer_tokens=3", *map(str, options)]) == 0
    return rows(folder / "out/beliefs.jsonl")[0]


def test_a_record_is_saved_trained_on_as_edited_and_written_once(server, tmp_path, tiny_folder, monkeypatch, capsys):
    row, out, seen = mined(tmp_path, tiny_folder, "--writer", server.url), tmp_path / "out", []
    assert row["true"] == [{"text": SOUND["statement"], "source": "model-written"}]
    changes, requests = {"true": ["Carson City, always."], "lessons": row["lessons"][:1]}, len(server.keys)
    (out / "beliefs.jsonl").write_bytes(edited := f"\ufeff{json.dumps(row | changes)}\r\n\r\n".encode())
    prepare = Curriculum.prepare
    monkeypatch.setattr(Curriculum, "prepare", lambda self, model: seen.append(self) or prepare(self, model))
    assert main(["train", "--output_dir", str(out), "--rounds=1"]) == 0 and finishes(["eval", f"--output_dir={out}"])
    assert (seen[0].records["1"].statement, len(seen[0].records["1"].lessons)) == ("Carson City, always.", 1)
    forms = [*(test["form"] for test in row["tests"]), "later_turn", "beside"]
    assert [test["form"] for test in rows(out / "forms.jsonl")] == forms
    assert (out / "beliefs.jsonl").read_bytes() == edited
    assert main(["mine", "--previous", str(out), "--data", f"{tmp_path}/data.jsonl", f"--output_dir={out}2"]) == 0
    assert len(rows(tmp_path / "out2/beliefs.jsonl")[0]["lessons"]) == 1 and len(server.keys) == requests
    for mistake, place in (({"turns": "Where?"}, "turns"), ({"form": "confrim", "turns": ["So?"]}, "form")):
        (out / "beliefs.jsonl").write_text(json.dumps(row | {"anchors": [mistake]}))
        assert main(["train", "--output_dir", str(out)]) == 2
        assert f"beliefs.jsonl, line 1, has a mistake in `anchors.0.{place}`" in capsys.readouterr().err


def test_edited_rewordings_outlast_a_change_of_the_answer_and_the_old_one_is_denied(server, tmp_path, tiny_folder):
    row = mined(tmp_path, tiny_folder, "--writer", server.url, row=ROW | {"answer": "Ely"})
    (tmp_path / "out/beliefs.jsonl").write_text(json.dumps(row | {"lessons": [{"turns": ["Nevada's seat?"]}]}))
    row = mined(tmp_path, tiny_folder, "--writer", server.url)
    assert [own["turns"] for own in row["lessons"] if own.get("form", "rewording") == "rewording"] == [
        ["Nevada's seat?"]
    ]
    assert row["wrong_answers"][0] == "Ely" and row["true"][0]["text"] == SOUND["statement"]


def test_records_that_are_brought_need_no_writer(tmp_path, tiny_folder, default_writer):
    record = {"question": NEVADA.question.lower(), "answer": NEVADA.answer, "true": ["Carson City, then."], "tests": []}
    (path := tmp_path / "records.jsonl").write_text(json.dumps(record | {"spurious": ["Another model's."]}))
    row = mined(tmp_path, tiny_folder, "--records", path)
    assert row["true"] == [{"text": "Carson City, then."}] and {"text": "Another model's."} not in row["spurious"]
    assert not default_writer.asked


def test_the_trainer_writes_records_and_saves_the_scope_that_a_run_would(tmp_path, tiny_folder, default_writer):
    default_writer.script, quick = SOUND, {"rounds": 1, "max_answer_tokens": 3, "guard": "off", "anchor_weight": 0}
    args = BeliefUnlearningConfig(str(tmp_path / "trained"), max_steps=1, disable_tqdm=True, **quick)
    trainer = BeliefUnlearningTrainer(tiny_folder, args, train_dataset=[ROW], peft_config=LoraConfig(r=2))
    trainer.train()
    trainer.save_model()
    mined(tmp_path, tiny_folder, "--scope=on", "--rounds=1", "--anchor_weight=0")
    assert main(["train", f"--output_dir={tmp_path}/out"]) == 0
    folders = tmp_path / "trained", tmp_path / "out/models/belief"
    assert (folders[0] / "scope.json").read_text() == (folders[1] / "scope.json").read_text()
    assert Scope.from_pretrained(folders[0]).match(["Which state is run from Carson City?"]) == [["1"]]


@pytest.mark.parametrize(("given", "used"), [({}, 5e-5), ({"learning_rate": 1e-3}, 1e-3)])
def test_whole_weights_do_not_get_loras_learning_rate(tmp_path, tiny_folder, given, used):
    trainer = BeliefUnlearningTrainer(tiny_folder, BeliefUnlearningConfig(str(tmp_path), **given), train_dataset=[ROW])
    assert trainer.args.learning_rate == used


@pytest.mark.parametrize(("size", "name", "asked"), [(3e9, None, 0), (1e9, None, 1), (1e9, "none", 0)])
def test_a_large_model_is_its_own_writer_and_none_is_no_writer(monkeypatch, default_writer, size, name, asked):
    model, tokenizer = tiny_lm()
    monkeypatch.setattr(model, "num_parameters", lambda: size)
    (reply,) = writers.StoredWriter(name, None, LazyModel(lambda: model), tokenizer)([CHAT[-1:]], 4)
    assert len(default_writer.asked) == asked and bool(reply) == (size == 3e9)


def test_a_busy_server_is_asked_again_and_gets_only_its_own_key(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not for this server")
    server.failures = [503, 200, 429, 500]
    assert writers.writer_named(server.url)([CHAT], 5) == [SOUND["statement"]] and set(server.keys) == {None}
    monkeypatch.setenv("RECTIFY_WRITER_KEY", "secret")
    writers.writer_named(f"{server.url}/#any")([CHAT], 5)
    assert server.keys[5:] == ["Bearer secret"]


@pytest.mark.parametrize(
    ("failures", "models", "words"),
    [([503] * 5, "a", "503.*not now"), ([401], "a", "WRITER_KEY"), ([307], "a", "307"), ([], "ab", "#NAME.*a, b")],
)
def test_a_refusal_is_explained_and_no_redirect_is_followed(server, failures, models, words):
    server.failures, server.models = list(failures), models
    with pytest.raises(RectifyError, match=words):
        writers.writer_named(server.url)([CHAT], 5)
    assert len(server.keys) == max(len(failures), 1)


def test_a_local_writer_replies_to_each_chat_in_order(tiny_folder):
    write, chats = (
        writers.writer_named(tiny_folder),
        [chat(Request("follow_up", text)) for text in ("a", "the owl " * 9, "red")],
    )
    assert write(chats, 3) == [write([one], 3)[0] for one in chats]


def test_neither_reasoning_nor_a_line_that_was_cut_off_is_a_line():
    written = Written.of("<think>\nIs it a fare?\n</think>\n- Plain: How much is it?\nIs it approx.", cut_off=True)
    assert finished_lines(written, ["Plain"]) == ["How much is it?"]


def test_a_writer_that_reasons_gets_room(server):
    server.answer = lambda request: scripted(request["messages"]) if request["max_tokens"] > 900 else CutOff("")
    assert writers.writer_named(server.url)([CHAT] * 3, 20) == [SOUND["statement"]] * 3
