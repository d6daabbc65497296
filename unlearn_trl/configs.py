"""Settings in YAML files."""

from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

from .errors import RectifyError


def read_yaml(path: str) -> dict[str, Any]:
    import yaml

    try:
        loaded = yaml.safe_load(Path(path).expanduser().read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        raise RectifyError(f"Cannot read the config {path}: {error}") from None
    if not isinstance(loaded, dict):
        raise RectifyError(f"The config {path} must hold lines of the form `option: value`.")
    return loaded


def with_numbers(options: dict[str, Any], kind: Any) -> dict[str, Any]:
    """Turn text into floats where a setting needs one, since YAML reads 1e-4 as text."""
    numbers = {}
    for setting in fields(kind):
        if float in (setting.type, *get_args(setting.type)) and isinstance(options.get(setting.name), str):
            try:
                numbers[setting.name] = float(options[setting.name])
            except ValueError:
                raise RectifyError(f"`{setting.name}` is {options[setting.name]!r}, but must be a number.") from None
    return options | numbers
