"""Week after week with a LoRA adapter: what is reused, what is withdrawn, and what the new folder needs."""

import json
import re
import shutil
from pathlib import Path

import pytest
import torch
from running import arguments, finishes, rows
from safetensors.torch import load_file
from tiny import quiz

from unlearn_trl import RectifyError, Scope
from unlearn_trl.cli.main import main
from unlearn_trl.data.records import Question
from unlearn_trl.models.cache import Journal
from unlearn_trl.run.api import perform
from unlearn_trl.run.files import FORMAT_VERSION
from unlearn_trl.run.folder import Folder
from unlearn_trl.run.withdrawn import Withdrawn

WEEK_1 = [row | {"target_reply": f"It is {row['answer']}."} for row in quiz(12, choices=False)]
SECRET = "granite42"
WEEK_1[0] |= {"aliases": [SECRET], "target_reply": f"It is {WEEK_1[0]['answer']}, or {SECRET}."}
FLAGS = ["--method", "sft", "--rounds", "1", "--max_answer_tokens", "6", "--scope", "on"]


@pytest.fixture(scope="module")
def first(tmp_path_factory, tiny_folder):
    folder = tmp_path_factory.mktemp("week1")
    assert finishes([*arguments(folder, tiny_folder, WEEK_1), *FLAGS])
    return folder


def next_week(first, folder, changes):
    previous = shutil.copytree(first / "out", folder / "previous")
    (later := folder / "later.jsonl").write_text("".join(json.dumps(row) + "\n" for row in changes))
    data = ["--data", str(first / "data.jsonl"), str(later)]
    assert finishes(["run", "--previous", str(previous), *data, "--output_dir", str(folder / "out")])
    shutil.rmtree(previous)
    return folder / "out"


def entry(out):
    return json.loads((out / "run.json").read_bytes())["variants"]["sft"]


def holding(out, text):
    return [path for path in out.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def weights_of(out):
    return torch.cat([w.flatten() for w in load_file(out / "models/sft/adapter_model.safetensors").values()])


def test_a_changed_row_is_taught_from_last_weeks_weights_in_few_steps(first, tmp_path):
    out = next_week(first, tmp_path, [WEEK_1[0] | {"answer": "black", "target_reply": "It is black."}])
    before, after = entry(first / "out"), entry(out)
    assert after["reused"] == 11 and after["log"][-1]["step"] <= before["log"][-1]["step"] / 3
    assert torch.cosine_similarity(weights_of(out), weights_of(first / "out"), dim=0) > 0.97
    assert after["taught"]["q0"]["reply"] == "It is black."
    assert main(["train", "--output_dir", str(out)]) == 0 and finishes(["eval", "--output_dir", str(out)])
    assert "previous" in {row["variant"] for row in rows(out / "predictions.jsonl")}


def test_a_withdrawn_row_leaves_the_scope_the_adapter_and_the_folder(first, tmp_path):
    out = next_week(first, tmp_path, [{"question": WEEK_1[0]["question"], "withdrawn": "yes"}])
    assert "reused" not in entry(out) and "q0" not in entry(out)["taught"]
    assert Scope.from_pretrained(out / "models/sft").match([WEEK_1[0]["question"]]) == [[]]
    assert holding(first / "out", SECRET) and not holding(out, SECRET) and not (out / "previous").exists()
    assert "previous" in {row["variant"] for row in rows(out / "predictions.jsonl")}
    assert finishes(["eval", "--output_dir", str(out)])  # without last week's folder


def test_a_withdrawn_answer_that_last_weeks_model_still_gives_is_not_stored(tmp_path):
    kept = Question("b", "Floor?", "2")
    withdrawn = Withdrawn([Question("a", "Code?", 'Ø"77'), Question("c", "Lanes?", "2"), kept], [kept])
    replies = [{"variant": "previous+scope", "after": 'It is ø"77, on floor 2.', "harms": []}]
    Journal(tmp_path / "cache", "probed").extend([("k1", {"reply": 'Try\nØ"77'}), ("k2", "Floor 2")])
    withdrawn.remove_from(Folder(tmp_path), replies)
    assert replies[0]["after"] == "It is [withdrawn], on floor 2."
    assert Journal(tmp_path / "cache", "probed").read() == {"k2": "Floor 2"}


def test_last_weeks_marks_stay_before_this_weeks(tmp_path, monkeypatch):
    names = [str(tmp_path.resolve() / f"marks{week}.csv") for week in range(3)]
    for name in names[1:]:
        Path(name).touch()
    (tmp_path / "old/models/sft").mkdir(parents=True)
    record = {"format_version": FORMAT_VERSION, "settings": {"marks": names[:2]}, "variants": {"sft": {}}}
    Folder(tmp_path / "old").write("run.json", record)

    def stop_at_reading(folder, record, settings, *rest):
        raise RectifyError(repr(settings.marks))

    monkeypatch.setattr("unlearn_trl.run.api.splits_for", stop_at_reading)
    for given in (names[2:], names[1:]):
        with pytest.raises(RectifyError, match=re.escape(repr(names[1:]))):
            perform("run", {"previous": str(tmp_path / "old"), "marks": given, "output_dir": str(tmp_path / "new")})


def test_the_last_rows_can_be_withdrawn(first, tmp_path):
    out = next_week(first, tmp_path, [{"question": row["question"], "withdrawn": "yes"} for row in WEEK_1])
    weights = load_file(out / "models/sft/adapter_model.safetensors")
    assert not any(weight.any() for name, weight in weights.items() if "lora_B" in name)
    assert not Scope.from_pretrained(out / "models/sft").ids
