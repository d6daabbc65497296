"""A clear message for a model whose outputs are not numbers."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import RectifyError


def not_numbers(name: str) -> RectifyError:
    return RectifyError(
        f"{name} gives outputs that are not numbers, so it cannot be judged. Either its weights hold NaN, as after "
        "training with too high a `learning_rate`, or float16 has overflowed: try --dtype bfloat16 or float32."
    )


@contextmanager
def finite() -> Iterator[None]:
    try:
        yield
    except FloatingPointError:
        raise not_numbers("The model") from None
