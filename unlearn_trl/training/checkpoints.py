"""Finds where to resume. Each round after the first keeps its checkpoints in a folder of its own."""

import json
from pathlib import Path
from typing import Any

from ..errors import RectifyError

STATE = "unlearning_state.json"  # the round, and what the curriculum knew when it began


def round_folder(output_dir: str, number: int) -> Path:
    return Path(output_dir, f"_round-{number + 1}") if number else Path(output_dir)


def latest(output_dir: str) -> Path | None:
    """Return the last whole checkpoint. Its trainer state is written last, so a crash leaves that missing or torn."""
    found = []
    for path in (*Path(output_dir).glob("checkpoint-*"), *Path(output_dir).glob("_round-*/checkpoint-*")):
        try:
            step = json.loads((path / "trainer_state.json").read_bytes())["global_step"]
            found.append((json.loads((path / STATE).read_bytes())["round"], step, path))
        except (OSError, ValueError):
            continue
    return max(found)[2] if found else None


def resume_point(output_dir: str, wanted: str | Path | bool | None) -> tuple[Path | None, dict[str, Any]]:
    """Return the checkpoint that `resume_from_checkpoint` means and our state in it, or the state of a new run."""
    if not wanted:
        return None, {"round": 0, "history": [], "curriculum": None}
    checkpoint = latest(output_dir) if wanted is True else Path(wanted)
    if checkpoint is None or not (checkpoint / STATE).exists():
        raise RectifyError(f"There is no checkpoint of this trainer in {checkpoint or output_dir}.")
    return checkpoint, json.loads((checkpoint / STATE).read_bytes())
