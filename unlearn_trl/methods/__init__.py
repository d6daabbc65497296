"""What to teach. Each module that defines `METHOD` is a value of `--method`. None of them may load torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ..errors import RectifyError
from ..loss.rows import Row
from ..plugins import discover
from .row_maker import RowMaker, WrongAnswer


@dataclass(frozen=True)
class Method:
    rows: Callable[[RowMaker, WrongAnswer], list[Row]] | None  # None if it trains on right answers alone
    beliefs: Literal["search", "evidence"] | None = None  # where its beliefs come from
    code: str | None = None  # the source of a user's own method


def built_in_methods() -> dict[str, Method]:
    return discover(__name__, "METHOD")


def check_method(name: str) -> None:
    if ":" not in name and name not in (known := built_in_methods()):
        raise RectifyError(f"There is no method {name!r}. Choose from {', '.join(known)}.")


def method_named(name: str) -> Method:
    if ":" not in name:
        return built_in_methods()[name]
    from .own import OwnMethod

    own = OwnMethod(name)
    return Method(own, "search" if own.uses_beliefs else None, own.function.source)
