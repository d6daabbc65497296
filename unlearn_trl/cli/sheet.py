"""`rectify sheet`: a file for the user to review."""

from ..data.messages import read_messages
from ..errors import RectifyError
from ..settings import SheetSettings
from ..writing.marks import ANSWERS
from ..writing.sheet import make_sheet, new_file, save_sheet
from .display import show


def sheet(source: str, settings: SheetSettings) -> int:
    if settings.output_dir:
        count = _make_sheet_to_mark(source, settings)
        show(
            f"{count} messages are in {settings.output}, the most useful first. Mark each yes if it asks the "
            "correction beside it. If it asks another, give that one's question, and otherwise mark it no. Then give "
            "the file as --marks."
        )
    else:
        count = make_sheet(source, settings)
        show(f"{count} rows are in {settings.output}. Read them and fill in what is empty, then give it as --data.")
    return 0


def _make_sheet_to_mark(source: str, settings: SheetSettings) -> int:
    output = new_file(settings.output)
    if not (messages := read_messages(source, settings)):
        raise RectifyError(f"{source} holds no messages.")

    from ..run.affected import scope_of  # loads torch, which a mistake in the file should not wait for
    from ..run.folder import Folder
    from ..run.marking import rows_to_mark

    scope = scope_of(Folder(settings.output_dir), settings.variant)
    if not (rows := rows_to_mark(scope, messages, settings.max_rows)):
        raise RectifyError(f"There is nothing to mark: each message in {source} is known, or is near no correction.")
    save_sheet(output, rows, {"mark": [*ANSWERS, *(own[0] for own in scope.wordings.values())]})
    return len(rows)
