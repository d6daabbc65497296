"""What a release stores, every later one opens. `stored/` holds a run folder of each format, which is never edited."""

import json
import shutil
from pathlib import Path

import pytest
from running import accuracy, rows
from safetensors.torch import load_file
from tiny import tiny_lm

from unlearn_trl.cli import main
from unlearn_trl.models import with_adapter
from unlearn_trl.recipes import RECIPES
from unlearn_trl.run.folder import FORMAT_VERSION, digest

STORED = Path(__file__).parent


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def folder(request, tmp_path):
    return shutil.copytree(STORED / f"format-{request.param}", tmp_path / "run")


def test_a_stored_run_is_reported_and_gated(folder, capsys):
    assert main(["report", "--output_dir", str(folder)]) == 0
    assert f"{accuracy(folder, 'belief', 'train', 'wrong'):.1%}" in capsys.readouterr().out
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert all(json.dumps(row["question"]) in page for row in rows(folder / "questions.jsonl"))
    assert main(["report", "--output_dir", str(folder), "--min_fixed", "1", "--min_kept", "1"]) == 1


def test_a_stored_adapter_loads_whole(folder):
    model = with_adapter(tiny_lm()[0], str(folder / "models/belief"))
    loaded = {name.replace(".default", ""): weight for name, weight in model.named_parameters() if "lora_" in name}
    saved = load_file(folder / "models/belief/adapter_model.safetensors")
    assert loaded.keys() == saved.keys() and all(loaded[name].equal(saved[name]) for name in saved)


def test_a_recipe_never_changes():
    assert {name: digest(settings) for name, settings in RECIPES.items()} == {
        "anchored-1": "8b63146617edf64b",
        "paper": "dca07c525e6ad8a5",
    }
