"""The one exception for mistakes that a user can mend."""

import difflib
from collections.abc import Iterable


class RectifyError(ValueError):
    """Its message names the cause and a remedy. The command prints it without a traceback, and exits with 2."""


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""
