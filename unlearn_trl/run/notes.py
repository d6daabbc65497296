"""The update `notes`: a variant that holds a scope and no weights, for a local model or one that is only a URL."""

import json
from dataclasses import replace
from pathlib import Path

from ..scope import NOTES
from ..settings import Settings

PROBE_WRITER = "HuggingFaceTB/SmolLM2-135M-Instruct"  # writes the near misses for a model that is only a URL


def for_a_url(settings: Settings) -> Settings:
    """Return the settings without those that need the weights. A server can only be asked in chat."""
    return replace(settings, answer_mode="generate", chat="yes", belief_search="own", verify=False)


def holds_notes(path: str | Path) -> bool:
    return Path(path, NOTES).exists()


def save_notes(model: str | None, folder: Path) -> None:
    (folder / NOTES).write_text(json.dumps({"base_model_name_or_path": model}, indent=2) + "\n", encoding="utf-8")
