"""`serve --log`: the messages, what each opened, how nearly, and what the check replaced."""

import json
import logging
import math
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from ..data.records import Json
from ..scope.check import Fault
from ..scope.routing import Route, Router, last_message

logger = logging.getLogger(__name__)


class MessageLog:
    """JSON Lines that only their owner can read. The file is opened for each write, so that it can be rotated."""

    def __init__(self, path: str) -> None:
        self.path = Path(path).expanduser()
        self._append("")  # a file that cannot be written is refused at the start

    def _append(self, text: str) -> None:
        with open(self.path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(text.encode())

    def record(self, entry: Json, faults: Sequence[Fault]) -> None:
        replaced = [{"id": fault.id, "reason": fault.reason} for fault in faults]
        try:
            self._append(json.dumps(entry | {"replaced": replaced}) + "\n")
        except OSError as error:  # a full disk should not stop the replies
            logger.warning(f"A message could not be written to {self.path}: {error.strerror}.")


def entry_for(route: Route, router: Router) -> Json:
    """Return what the log says of a message before it is answered."""
    message = last_message(route.messages)
    name, log_odds = router.nearest(message) or (None, math.inf)
    return {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "message": message,
        "opens": route.opens,
        "nearest": name,
        "log_odds": round(log_odds, 3) if math.isfinite(log_odds) else None,
        "notes": route.notes,
    }
