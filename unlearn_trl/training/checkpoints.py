"""Finds where to resume. Each round after the first keeps its checkpoints in a folder of its own."""

import json
from pathlib import Path

STATE = "unlearning_state.json"  # the round, and what the curriculum knew when it began


def round_folder(output_dir: str, number: int) -> Path:
    return Path(output_dir, f"_round-{number + 1}") if number else Path(output_dir)


def latest(output_dir: str) -> Path | None:
    """The last whole checkpoint. Its trainer state is written last, so a crash leaves that missing or torn."""
    found = []
    for path in (*Path(output_dir).glob("checkpoint-*"), *Path(output_dir).glob("_round-*/checkpoint-*")):
        try:
            step = json.loads((path / "trainer_state.json").read_bytes())["global_step"]
            found.append((json.loads((path / STATE).read_bytes())["round"], step, path))
        except (OSError, ValueError):
            continue
    return max(found)[2] if found else None
