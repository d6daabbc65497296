"""Small, quick runs."""

import json

from tiny import quiz

from unlearn_trl.cli.main import main

QUICK = {
    "dtype": "float32", "max_belief_tokens": 3, "num_beams": 1, "num_candidates": 1, "hints": "", "verify": False,
    "belief_search": "fbbs",
    "learning_rate": 0.04, "min_steps": 0, "rounds": 2, "guard": "off", "anchor_weight": 0.1, "lora_rank": 8,
    "probes": 0, "scope": "off",
}  # fmt: skip


def arguments(folder, model, questions=None):
    folder.mkdir(exist_ok=True)
    questions = questions or [row | {"paraphrases": ["So: " + row["question"]]} for row in quiz(24)]
    (folder / "data.jsonl").write_text("".join(json.dumps(row) + "\n" for row in questions))
    given = {"model": model, "data": folder / "data.jsonl", "output_dir": folder / "out", **QUICK}
    return ["run", *(word for name, value in given.items() for word in (f"--{name}", str(value)))]


def finishes(argv):
    """Run a command, whatever its verdict. A random model is seldom fit to ship, and "don't ship" exits with 1."""
    return main(argv) in (0, 1)


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def accuracy(folder, label, split, part):
    return json.loads((folder / "results.json").read_text())["variants"][label]["splits"][split][part]["accuracy"]
