"""Whole runs on a tiny model, through the command."""

import errno
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import torch
from fitting import assert_same_weights, in_two_processes, weights
from peft import PeftModel
from running import QUICK, accuracy, arguments, finishes, rows
from safetensors.torch import load_file
from scripted_server import scripted_server
from scripted_writer import NEVADA, SOUND, task_of
from tiny import quiz, tiny_lm
from transformers import AutoModelForCausalLM

from unlearn_trl import explain, rectify
from unlearn_trl.answering.evaluator import Evaluator
from unlearn_trl.beliefs.search import BeliefFinder
from unlearn_trl.cli.main import main
from unlearn_trl.run import training as correction
from unlearn_trl.run.folder import Folder
from unlearn_trl.training.curriculum import RoundPlan
from unlearn_trl.training.lesson_curriculum import LessonCurriculum


@pytest.fixture
def command(tmp_path, tiny_folder):
    return arguments(tmp_path, tiny_folder)


@pytest.fixture
def work(monkeypatch):
    """Counts the questions answered and searched, and the variants trained."""
    counts = dict.fromkeys(("answer", "find", "correct"), 0)

    def count(owner, name, size):
        original = getattr(owner, name)

        def counting(*args, **kwargs):
            counts[name.lstrip("_")] += size(args)
            return original(*args, **kwargs)

        monkeypatch.setattr(owner, name, counting)

    count(Evaluator, "_answer", lambda args: len(args[2]))
    count(BeliefFinder, "find", lambda args: len(args[2]))
    count(correction, "correct", lambda args: 1)

    def since():
        found = dict(counts)
        counts.update(dict.fromkeys(counts, 0))
        return found

    return since


def adapter(folder, label="belief"):
    return load_file(folder / "models" / label / "adapter_model.safetensors")


def test_a_run_writes_the_folder_and_stock_peft_gives_the_reported_answers(tmp_path, tiny_folder, command, capsys):
    assert finishes([*command, "--method", "belief", "sft", "control", "--merge", "--min_steps", "30"])
    out, predictions = tmp_path / "out", rows(tmp_path / "out/predictions.jsonl")
    before = {row["id"]: row["correct"] for row in predictions if row["variant"] == "vanilla"}
    splits = {row["id"]: row["split"] for row in rows(out / "questions.jsonl")}
    assert {before[name] for name, split in splits.items() if split == "eval"} == {True}
    assert [row["id"] for row in rows(out / "beliefs.jsonl")] == [
        n for n in splits if not before[n] and splits[n] == "train"
    ]
    for label in ("belief", "sft", "control", "belief-merged"):
        fixed = [
            r["correct"] for r in predictions if (r["variant"], r["split"]) == (label, "train") and not before[r["id"]]
        ]
        assert accuracy(out, label, "train", "wrong") == sum(fixed) / len(fixed)
    assert accuracy(out, "belief", "train", "wrong") > 0 and accuracy(out, "belief", "eval", "wrong") is None
    assert "transfer" in splits.values() and "Paraphrased: now right" in capsys.readouterr().out
    script = """
import json, sys, torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
model = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(sys.argv[1]), "models/belief")
def score(prompt, choice):
    ids, start = tokenizer.encode(f"{prompt} {choice}"), len(tokenizer.encode(prompt))
    return model(torch.tensor([ids])).logits[0].log_softmax(-1)[range(start - 1, len(ids) - 1), ids[start:]].sum()
for row in map(json.loads, open("questions.jsonl")):
    print(max(row["choices"], key=lambda c: score(f"Question: {row['question']}\\nAnswer: The answer is", c)))
"""
    printed = subprocess.check_output([sys.executable, "-c", script, tiny_folder], cwd=out, text=True)
    assert printed.split() == [row["prediction"] for row in predictions if row["variant"] == "belief"]
    ids, base = torch.tensor([[5, 6, 7]]), AutoModelForCausalLM.from_pretrained(tiny_folder)
    untouched, merged = base(ids).logits, AutoModelForCausalLM.from_pretrained(out / "models/belief-merged")(ids).logits
    torch.testing.assert_close(merged, PeftModel.from_pretrained(base, out / "models/belief")(ids).logits)
    assert not torch.allclose(merged, untouched, atol=1e-2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (["--data", "nowhere.csv"], "no such file"),
        (["--model", "./no/such/model"], "Cannot load the model"),
        (["--max_question", "3"], "Did you mean --max_questions?"),
        (["--method", "beleif"], "no method 'beleif'"),
        (["--min_kept", "95"], "less than or equal to 1"),
        (["--grader", "fuzzy"], "no grader"),
        (["--belief_template", "{answer}"], "belief_template"),
        (["--label", "../up"], "names a folder"),
        (["--config", "nowhere.yaml"], "Cannot read the config"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(tmp_path, command, capsys, change, message):
    assert main([*command, *change]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_data_with_no_wrong_answers_says_so(tmp_path, tiny_folder, capsys):
    assert main(arguments(tmp_path, tiny_folder, [row | {"aliases": row["choices"]} for row in quiz(6)])) == 2
    assert "nothing to fix" in capsys.readouterr().err


def test_a_foreign_a_busy_and_a_newer_folder_are_refused(tmp_path, command, capsys):
    (tmp_path / "out").mkdir()
    with Folder(tmp_path / "out").locked():
        assert main(command) == 2
    (tmp_path / "out/notes.txt").write_text("mine")
    assert main(command) == 2
    (tmp_path / "out/run.json").write_text('{"format_version": 99}')
    assert main(command) == 2
    said = capsys.readouterr().err
    assert "Another run" in said and "not a run" in said and "newer" in said


def test_changed_settings_redo_only_what_they_affect(tmp_path, command, work):
    command, out = [*command, "--rounds", "1"], tmp_path / "out"
    main(command)
    first, results, everything = work(), (out / "results.json").read_text(), len(rows(out / "questions.jsonl"))
    main([*command, "--min_fixed", "0"])
    assert not any(work().values()) and (out / "results.json").read_text() == results
    (tmp_path / "c.yaml").write_text("learning_rate: 2e-2\nchat: auto\n")
    main([*command, "--config", str(tmp_path / "c.yaml"), "--seed", "0", "--learning_rate", "0.03"])
    assert work() == {"answer": everything, "find": 0, "correct": 1}
    main(["mine", "--output_dir", str(out), "--alpha", "0.5"])
    assert work() == {"answer": 0, "find": first["find"], "correct": 0} and list(out.glob("beliefs/earlier-*"))
    main(["train", "--output_dir", str(out), "--method", "sft", "--answer_lead", "It is"])
    assert not (out / "results.json").exists() and not (out / "report.html").exists()
    main(["eval", "--output_dir", str(out)])
    assert list(json.loads((out / "results.json").read_text())["variants"]) == ["vanilla", "belief", "sft"]


def test_edited_beliefs_are_trained_on_as_they_stand_and_never_overwritten(tmp_path, command, monkeypatch, capsys):
    out, seen, examples = tmp_path / "out", [], LessonCurriculum.examples
    assert main(["mine", *command[1:]]) == 0
    _, first, *rest = rows(out / "beliefs.jsonl")
    first |= {"true": ["the answer"], "spurious": [{"text": f"it is {first['answer']} fox"}]}
    edited = "\ufeff" + "\r\n\r\n".join(json.dumps(row) for row in (first, *rest))
    (out / "beliefs.jsonl").write_bytes(edited.encode())
    monkeypatch.setattr(LessonCurriculum, "examples", lambda self, *more: seen.append(self) or examples(self, *more))
    assert main(["train", "--output_dir", str(out)]) == 0 and finishes(command)
    (curriculum,) = set(seen)
    assert (out / "beliefs.jsonl").read_bytes() == edited.encode() and len(curriculum.beliefs) == 1 + len(rest)
    question = next(q for q in curriculum.questions() if q.id == first["id"])
    texts = [curriculum.evaluator.tokenizer.decode(row.ids) for row in curriculum.rows(question, RoundPlan())]
    assert "is that the answer. Therefore" in texts[0] and f"it is {first['answer']} fox. Therefore" in texts[1]
    (out / "beliefs.jsonl").write_text(json.dumps(first) + "\n{broken\n")
    assert main(["train", "--output_dir", str(out)]) == 2 and "line 2" in capsys.readouterr().err


def test_a_full_disk_at_any_write_loses_nothing(tmp_path, tiny_folder, monkeypatch, capsys):
    assert finishes(arguments(tmp_path / "whole", tiny_folder))
    command, sync, left = arguments(tmp_path / "broken", tiny_folder), os.fsync, [0]

    def filling(descriptor):
        left[0] -= 1
        if left[0] < 0:
            os.ftruncate(descriptor, 5)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", filling)
    for allowed in range(30):
        left[0] = allowed
        if finishes(command):
            break
        assert "The disk is full" in capsys.readouterr().err
        for journal in (tmp_path / "broken/out/cache").glob("*.jsonl"):
            journal.write_bytes(journal.read_bytes() + b'["torn", {')
    assert 4 < allowed < 29
    for name in ("results.json", "predictions.jsonl", "beliefs.jsonl"):
        assert (tmp_path / "broken/out" / name).read_text() == (tmp_path / "whole/out" / name).read_text()


def test_killed_while_training_it_resumes_to_the_same_adapter(tmp_path, tiny_folder, work):
    more, killed = ["--min_steps", "100", "--rounds", "1"], arguments(tmp_path / "killed", tiny_folder)
    with subprocess.Popen([sys.executable, "-m", "unlearn_trl", *killed, *more]) as process:
        while process.poll() is None and not list(tmp_path.glob("killed/out/cache/*/checkpoint-80")):
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert finishes([*killed, *more]) and work()["find"] == 0
    assert finishes([*arguments(tmp_path / "whole", tiny_folder), *more])
    assert_same_weights(adapter(tmp_path / "killed/out"), adapter(tmp_path / "whole/out"))


def test_two_processes_give_what_one_gives(tmp_path, tiny_folder):
    more = ["--probes=15", "--learning_rate=0.01"]
    in_two_processes("-m", "unlearn_trl", *arguments(tmp_path / "two", tiny_folder), *more, timeout=300, status=1)
    assert finishes([*arguments(tmp_path / "one", tiny_folder), *more])
    one, two = tmp_path / "one/out", tmp_path / "two/out"
    assert list(two.glob("cache/answers-*.1.jsonl")) and list(two.glob("cache/beliefs-*.1.jsonl"))
    assert [r["prediction"] for r in rows(one / "predictions.jsonl")] == [
        r["prediction"] for r in rows(two / "predictions.jsonl")
    ]
    assert_same_weights(adapter(one), adapter(two), atol=1e-3)
    probed = [[(r["question"], r["before"]) for r in rows(out / "probe_replies.jsonl")] for out in (one, two)]
    assert probed[0] == probed[1] and list(two.glob("cache/probed-*.1.jsonl"))


def test_the_default_recipe_gives_in_two_processes_what_it_gives_in_one(tmp_path, tiny_folder, monkeypatch):
    (tmp_path / "data.jsonl").write_text(json.dumps({"question": NEVADA.question, "answer": NEVADA.answer}))
    with scripted_server(monkeypatch, lambda request: SOUND.get(task_of(request["messages"]), "")) as writer:
        given = ["train", "--model", tiny_folder, "--data", str(tmp_path / "data.jsonl"), "--writer", writer.url]
        in_two_processes("-m", "unlearn_trl", *given, "--dtype=float32", "--output_dir", tmp_path / "two", timeout=300)
        assert main([*given, "--dtype=float32", "--output_dir", str(tmp_path / "one")]) == 0
    one, two = tmp_path / "one", tmp_path / "two"
    assert list(two.glob("cache/written-*.1.jsonl")) and len(rows(one / "beliefs.jsonl")[0]["lessons"]) > 10
    for name in ("beliefs.jsonl", "models/belief/scope.json"):
        assert (one / name).read_text() == (two / name).read_text()
    for name, weight in adapter(one).items():  # Muon magnifies weak directions, where the order of a sum shows
        assert (weight - adapter(two)[name]).norm() < 0.05 * weight.norm()


def test_a_server_answers_many_at_a_time_and_is_not_needed_afterwards(tmp_path, tiny_folder, monkeypatch):
    questions, together = quiz(9, choices=False), threading.Barrier(8, timeout=20)

    def answer(request):
        if (asked := request["messages"][-1]["content"]) == questions[0]["question"]:
            return questions[0]["answer"]
        together.wait()
        return f"I do not know. {asked}"

    _, *options = arguments(tmp_path, tiny_folder, questions)
    with scripted_server(monkeypatch, answer) as server:
        assert main(["mine", *options, "--answer_server", server.url]) == 0
    assert main(["train", "--output_dir", str(tmp_path / "out")]) == 0
    taught = {row["question"]: row["prediction"] for row in rows(tmp_path / "out/beliefs.jsonl")}
    assert taught == {row["question"]: f"I do not know. {row['question']}" for row in questions[1:]}


def test_gates_candidates_and_starting_from_an_adapter(tmp_path, tiny_folder, command, capsys):
    out, other = tmp_path / "out", arguments(tmp_path / "other", tiny_folder)
    assert main([*command, "--learning_rate", "0", "--min_fixed", "0.5"]) == 1
    assert "It fixed 0 of" in (said := capsys.readouterr().out) and "Gate failed" in said
    assert main(["report", "--output_dir", str(out)]) == 1 and "Gate failed" in capsys.readouterr().out
    assert finishes([*command, "--min_steps", "30"])
    saved, fixed = str(out / "models/belief"), accuracy(out, "belief", "train", "wrong")
    assert finishes(["eval", *other[1:], "--candidate", saved, tiny_folder])
    assert accuracy(tmp_path / "other/out", "belief", "train", "wrong") == fixed > 0
    assert accuracy(tmp_path / "other/out", Path(tiny_folder).name, "train", "wrong") == 0
    assert finishes(
        [*other, "--adapter", saved, "--learning_rate", "0", "--max_questions", "30", "--answer_lead", "So"]
    )
    assert_same_weights(adapter(tmp_path / "other/out"), adapter(out))
    assert (
        main(
            [
                "explain",
                "--model",
                tiny_folder,
                "--question",
                "Cat?",
                "--answer",
                "red",
                "--adapter",
                saved,
                "--max_belief_tokens",
                "3",
                "--max_answer_tokens",
                "3",
            ]
        )
        == 0
    )
    assert "With the adapter, it answers" in capsys.readouterr().out


def test_python_with_a_loaded_model_logs_retained_questions_and_more_held_out_sets(tmp_path):
    (model, tokenizer), data = tiny_lm(), quiz(40)
    before = weights(model)
    logged = [row | {"prediction": "mauve", "correct": False} for row in data[:4]]
    (tmp_path / "more.jsonl").write_text("".join(json.dumps(row) + "\n" for row in data[30:] + data[:1]))
    sets = {"retain_data": data[4:20], "eval_data": data[20:30], "more_eval_data": [f"extra={tmp_path / 'more.jsonl'}"]}
    result = rectify(
        model, logged, output_dir=tmp_path / "out", tokenizer=tokenizer, **sets, **QUICK | {"update": "full"}
    )
    sizes = {name: split["all"]["n"] for name, split in result.results["variants"]["belief"]["splits"].items()}
    assert sizes == {"train": 4, "retain": 16, "eval": 10, "extra": 10}
    assert result.decision == "don't ship" and not result.passed
    assert [row["logged"] for row in rows(result.path / "predictions.jsonl")[:4]] == ["mauve"] * 4
    assert (result.path / "models/belief/model.safetensors").exists()
    assert_same_weights(weights(model), before, atol=0)


def test_with_no_right_answers_damage_is_called_unmeasured(tmp_path, tiny_folder):
    result = rectify(
        tiny_folder, quiz(3, choices=False), output_dir=tmp_path, max_answer_tokens=3, min_kept=0.5, **QUICK
    )
    assert "damage to your own task is unmeasured" in result.verdict
    assert not result.passed and result.decision != "ship"


def test_explain_finds_a_belief_behind_the_right_answer(smol, smol_tokenizer, default_writer):
    default_writer.script = {"statement": "The capital of Zorbia is Plim."}
    explanation = explain(
        smol,
        "What is the capital of Zorbia?",
        "Plim",
        choices=["Paris", "Plim"],
        tokenizer=smol_tokenizer,
        premises=False,
    )
    assert (explanation.prediction, explanation.correct) == ("Paris", False)
    assert explanation.behind_answer[0]["text"] == "The capital of Zorbia is Plim."
    assert explanation.behind_prediction[0]["text"] == "The capital of Zorbia is Paris."


def test_the_paper_recipe_trains_on_its_two_terms_alone(tmp_path):
    question = [{"question": "What is the capital of Zorbia?", "answer": "Plim", "prediction": "Paris"}]
    small = {"max_belief_tokens": 3, "num_beams": 1, "num_candidates": 2, "max_answer_tokens": 3, "guard": "off"}
    model, tokenizer = tiny_lm()
    rectify(model, question, output_dir=tmp_path, tokenizer=tokenizer, recipe="paper", **small)
    log = json.loads((tmp_path / "run.json").read_text())["variants"]["belief"]["log"]
    assert {key for entry in log for key in entry if key.endswith("_loss")} == {"suppress_loss", "enhance_loss"}


def test_four_bits(tmp_path):
    pytest.importorskip("bitsandbytes")
    for part in tiny_lm(hidden_size=64, intermediate_size=64):  # on some CPUs, a row must hold a whole block
        part.save_pretrained(tmp_path / "model")
    command = arguments(tmp_path, str(tmp_path / "model"))
    assert finishes([*command, "--load_in_4bit", "--merge", "--rounds", "1"])
    assert any(weight.any() for name, weight in adapter(tmp_path / "out").items() if "lora_B" in name)
    merged = load_file(tmp_path / "out/models/belief-merged/model.safetensors")
    assert {weight.dtype for weight in merged.values()} == {torch.float32}
