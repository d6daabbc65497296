"""Declares one setting."""

from dataclasses import field
from typing import Any


def option(default: Any, text: str, **limits: float) -> Any:
    """Declare a setting with its help. `least` and `most` bound a number."""
    metadata = {"help": text, "limits": limits}
    if isinstance(default, list | dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)
