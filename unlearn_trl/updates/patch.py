"""A patch: extra neurons that fire only for one correction's subject. `patches/` has its parts."""

from typing import Any

from ..settings import FitSettings
from . import Update


def patch_config(model: Any, settings: FitSettings) -> Any:
    from .patches.config import PatchConfig

    return PatchConfig()


def check_model(config: Any) -> None:
    from .patches.mlps import layout_of

    layout_of(config)


UPDATE = Update(patch_config, recipe="patch-1", keyed=True, check=check_model)
