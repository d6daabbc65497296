"""All of the model's own weights."""

from typing import Any

from ..errors import RectifyError
from ..settings import FitSettings
from . import Update


def prepare(model: Any, settings: FitSettings) -> None:
    if getattr(model, "is_quantized", False):
        raise RectifyError("Weights in 4 bits cannot be trained themselves. Use LoRA, with `lora_rank` above 0.")
    model.float()  # in 16 bits, small updates round to nothing


UPDATE = Update(prepare)
