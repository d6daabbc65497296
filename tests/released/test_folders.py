"""What a release stores, every later one opens. The run folders beside this file are never edited."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from running import accuracy, finishes, rows
from safetensors.torch import load_file
from tiny import tiny_lm, wide_lm
from transformers import AutoModelForCausalLM

from unlearn_trl.cli.main import main
from unlearn_trl.models.loading import with_adapter
from unlearn_trl.run.beliefs_file import read_beliefs
from unlearn_trl.run.files import FORMAT_VERSION
from unlearn_trl.run.folder import Folder

STORED = Path(__file__).parent


@pytest.fixture(params=["format-1", "second-release/adapter"])
def folder(request, tmp_path):
    return shutil.copytree(STORED / request.param, tmp_path / "run")


def test_a_stored_run_is_reported_and_gated(folder, capsys):
    assert finishes(["report", "--output_dir", str(folder)])
    assert f"{accuracy(folder, 'belief', 'train', 'wrong'):.1%}" in capsys.readouterr().out
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert all(json.dumps(row["question"]) in page for row in rows(folder / "questions.jsonl"))
    assert main(["report", "--output_dir", str(folder), "--min_fixed", "1", "--min_kept", "1"]) == 1


def test_a_stored_runs_shared_causes_stay_in_its_report_as_text(folder):
    cause = {"premise": "<b>cats</b> are pink", "because": None, "explains": ["Why?"], "sways": []}
    (folder / "causes.jsonl").write_text(json.dumps(cause) + "\n")
    assert finishes(["report", "--output_dir", str(folder)])
    assert "&lt;b&gt;cats&lt;/b&gt; are pink" in (folder / "report.html").read_text()


def test_a_stored_adapter_loads_whole(folder):
    model = with_adapter(tiny_lm()[0], str(folder / "models/belief"))
    loaded = {name.replace(".default", ""): weight for name, weight in model.named_parameters() if "lora_" in name}
    saved = load_file(folder / "models/belief/adapter_model.safetensors")
    assert loaded.keys() == saved.keys() and all(loaded[name].equal(saved[name]) for name in saved)


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    """The first release mined, had a belief edited, trained `sft`, and was stopped in the second round of `belief`."""
    monkeypatch.chdir(shutil.copytree(STORED / "interrupted", tmp_path / "here"))
    shutil.copytree(STORED / "model", "model")
    os.utime("data.jsonl", (0, 0))
    return Path("out")


def test_an_interrupted_run_of_a_recipe_that_is_gone_keeps_its_edits_and_models(interrupted, capsys):
    def beliefs():
        return {
            name: {key: row[key] for key in ("question", "answer", "prediction", "true", "spurious")}
            for name, row in read_beliefs(Folder(interrupted)).items()
        }

    edited, sft = beliefs(), (interrupted / "models/sft/adapter_model.safetensors").read_bytes()
    assert main(["train", "--output_dir", "out", "--method", "belief", "--rounds", "1", "--scope", "off"]) == 0
    said = capsys.readouterr().err
    assert "Finding beliefs" not in said and "aside" not in said
    assert beliefs() == edited and all("lessons" in row for row in rows(interrupted / "beliefs.jsonl"))
    assert (interrupted / "models/sft/adapter_model.safetensors").read_bytes() == sft
    assert json.loads((interrupted / "run.json").read_text())["settings"]["recipe"] == "default"
    assert finishes(["eval", "--output_dir", "out", "--probes", "0"])
    assert accuracy(interrupted, "sft", "train", "right") == 1 and "trained with other" not in capsys.readouterr().out


@pytest.mark.parametrize("recipe", ["anchored-1", "keyed-1", "premise-1"])
def test_a_folder_that_names_a_recipe_that_is_gone_opens_and_the_name_is_refused(folder, recipe, capsys):
    record = json.loads((folder / "run.json").read_text())
    record["settings"]["recipe"] = recipe
    (folder / "run.json").write_text(json.dumps(record))
    assert finishes(["report", "--output_dir", str(folder)]) and "belief fixed" in capsys.readouterr().out
    assert main(["report", "--output_dir", str(folder), "--recipe", recipe]) == 2
    assert "leave it out" in capsys.readouterr().err


def test_a_stored_variant_is_evaluated_under_a_new_grader_and_a_newer_file_is_read_again(interrupted, capsys):
    Path("data.jsonl").write_text(Path("data.jsonl").read_text().replace("cat 0", "cat 8"))
    assert finishes(["eval", "--output_dir", "out", "--grader", "exact"])
    assert accuracy(interrupted, "sft", "train", "all") is not None
    assert rows(interrupted / "questions.jsonl")[0]["question"] == "What colour is cat 8?"
    assert "sft was trained with other questions" in capsys.readouterr().out


def test_an_edit_to_a_stored_runs_beliefs_is_noticed(folder, capsys):
    assert finishes(["report", "--output_dir", str(folder)]) and "has changed" not in capsys.readouterr().out
    edited = [row | {"true": ["an afterthought"]} for row in rows(folder / "beliefs.jsonl")]
    (folder / "beliefs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in edited))
    assert finishes(["report", "--output_dir", str(folder)])
    assert "beliefs.jsonl has changed since belief was trained" in capsys.readouterr().out


def test_the_second_releases_folder_is_only_read_as_previous_and_keeps_every_file_when_written_to(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(shutil.copytree(STORED / "second-release", tmp_path / "here"))
    shutil.copytree(STORED / "model", "model")

    def files():
        return {path: path.read_bytes() for path in Path("adapter").rglob("*") if path.is_file()}

    before, quick = files(), ["--rounds", "1", "--min_steps", "0", "--scope", "off", "--probes", "0"]
    assert finishes(["run", "--previous", "adapter", "--data", "data.jsonl", "--output_dir", "next", *quick])
    assert files() == before and rows(Path("next/beliefs.jsonl"))[0]["true"][0]["text"] == "my own words"
    assert finishes(["eval", "--output_dir", "adapter", "--probes", "0"])
    mine = [path for path in before if path.name in ("beliefs.jsonl", "adapter_model.safetensors")]
    assert len(mine) == 2 and all(files()[path] == before[path] for path in mine)
    assert json.loads(Path("adapter/run.json").read_text())["format_version"] == FORMAT_VERSION


def test_a_stored_patch_loads_whole_and_its_folder_is_reported(tmp_path):
    folder = shutil.copytree(STORED / "second-release/patch", tmp_path / "run")
    loaded = with_adapter(wide_lm(num_hidden_layers=3)[0], str(folder / "models/sft")).state_dict()
    saved = load_file(folder / "models/sft/adapter_model.safetensors")
    ours = {name.replace(".default", ""): weight for name, weight in loaded.items() if "patch_" in name}
    assert ours.keys() == saved.keys() and all(ours[name].equal(saved[name]) for name in saved)
    assert (
        finishes(["report", "--output_dir", str(folder)]) and "What is zebuq?" in (folder / "report.html").read_text()
    )


def test_the_third_releases_edited_drafts_join_its_records(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(STORED / "third-release", tmp_path / "here"))
    shutil.copytree(STORED / "model", "model")
    assert finishes(["report", "--output_dir", "out"])
    assert not re.search("has changed|trained with other", capsys.readouterr().out)
    assert main(["mine", "--previous", "out", "--data", "data.jsonl", "--output_dir", "next"]) == 0
    assert main(["mine", "--output_dir", "out"]) == 0 and "aside" not in capsys.readouterr().err
    for folder in ("out", "next"):
        row = rows(Path(folder, "beliefs.jsonl"))[0]
        assert [belief["text"] for belief in row["true"]] == ["The owl is always green.", "my own words"]
        assert (row["lessons"][0]["turns"], row["anchors"][0]["turns"]) == (["The owl's shade?"], ["And the eel?"])
    assert (
        with_adapter(AutoModelForCausalLM.from_pretrained("model"), "out/models/belief").peft_config["default"].r == 1
    )
