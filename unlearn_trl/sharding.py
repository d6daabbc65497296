"""Work that is never done twice, and that several processes share."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from ..models import processes
from ..terminal import tracked
from .folder import Folder, Journal

T = TypeVar("T")


def journalled(
    folder: Folder,
    name: str,
    label: str | None,
    items: dict[str, T],
    work: Callable[[dict[str, T]], Iterable[tuple[str, Any]]],
) -> dict[str, Any]:
    """A result for each item's key. The processes share the items that have none yet."""
    state = processes()
    journal = Journal(folder, name, state.process_index)
    done = journal.read()
    keys = [key for key in items if key not in done]
    state.wait_for_everyone()  # all have read the same journal
    if not keys:
        return done
    if mine := {key: items[key] for key in keys[state.process_index :: state.num_processes]}:
        journal.extend(tracked(work(mine), label, len(mine)) if label else work(mine))
    state.wait_for_everyone()
    return journal.read()
