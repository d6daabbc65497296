"""Where a correction is stored. Each module that defines `UPDATE` is a value of `--update`.

`--help` imports those modules, so they import torch and peft inside their functions.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..errors import RectifyError
from ..plugins import discover
from ..recipes import DEFAULT_RECIPE
from ..settings import FitSettings


@dataclass(frozen=True)
class Update:
    prepare: Callable[[Any, FitSettings], Any]  # readies a model, and returns the trainer's `peft_config` or None
    recipe: str = DEFAULT_RECIPE  # used unless the user names one
    keyed: bool = False  # whether it is made for a fixed set of corrections, and can hold nothing else
    check: Callable[[Any], None] | None = None  # given a model's config, raises if the update cannot work on it


def built_in_updates() -> dict[str, Update]:
    return discover(__name__, "UPDATE")


def update_for(settings: FitSettings) -> Update:
    known = built_in_updates()
    if settings.update not in known:
        raise RectifyError(f"There is no update {settings.update!r}. Choose from {', '.join(known)}.")
    return known["full" if settings.update == "lora" and not settings.lora_rank else settings.update]
