"""Has a writer turn corrections into records."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence

from ..answering.chat_model import Writer
from ..data.records import Answered, Json, Question
from ..data.text import shortened
from ..writing.tasks import Request, ask_together
from .case import stated
from .checks import Checks
from .conversations import conversations
from .draft import Draft
from .record import Exchange

logger = logging.getLogger(__name__)

NAMED = 10  # corrections in a notice


def is_complete(row: Json) -> bool:
    """Say whether a row has had its conversations written. One without `tests`, as in an older folder, has not."""
    return "tests" in row


def _ask(writer: Writer, drafts: list[Draft], tasks: Callable[[Draft], Iterator[tuple[str, str]]]) -> None:
    asked = [(draft, Request(task, text, draft.is_foreign)) for draft in drafts for task, text in tasks(draft)]
    for (draft, request), lines in zip(asked, ask_together(writer, [request for _, request in asked]), strict=True):
        Checks(draft).take(request.task, lines)


def _row(draft: Draft) -> Json:
    row: Json = (
        stated(draft.question, draft.reply) | ({"subject": draft.subject} if draft.subject else {}) | draft.beliefs()
    )
    row |= {key: value for key, value in draft.given.items() if value is not None} | stated(draft.question, draft.reply)
    if draft.with_lessons:
        wrong = [*row.get("wrong_answers", []), draft.old_answer, *draft.lines.get("wrong_answers", [])]
        row["wrong_answers"] = list(dict.fromkeys(filter(None, wrong)))
        for name, written in conversations(draft).items():
            given_forms = {own.get("form", Exchange.model_fields["form"].default) for own in row.get(name, [])}
            row[name] = row.get(name, []) + [own for own in written if own["form"] not in given_forms]
    return row | {"discarded": row.get("discarded", []) + draft.discarded}


def write_records(
    writer: Writer, answered: Sequence[Answered], wants_lessons: Callable[[Question], bool],
    given: Mapping[str, Json] | None = None, system_prompt: str | None = None,
) -> dict[str, Json]:  # fmt: skip
    """Return a row of `beliefs.jsonl` for each correction, by id.

    What its `given` row holds is kept, and gets no further conversations of the forms that it has.
    """
    drafts = []
    for question, reply in answered:
        row = (given or {}).get(question.id, {})
        drafts.append(Draft(question, reply, row, wants_lessons(question) and not is_complete(row), system_prompt))
    for tasks in (Draft.language_task, Draft.first_tasks, Draft.frame_task, Draft.second_tasks):
        _ask(writer, drafts, tasks)
    if plain := [shortened(d.question.question, 100) for d in drafts if "statement" in d.lines and not d.statement]:
        listed = "".join(f"\n  {text}" for text in plain[:NAMED]) + "\n  …" * (len(plain) > NAMED)
        logger.warning(
            f"No sound sentence was written for {len(plain)} of {len(drafts)} corrections, so your own answer is "
            f"taught as it stands. To teach a sentence, give a `target_reply` or a stronger --writer:{listed}"
        )
    return {draft.question.id: _row(draft) for draft in drafts}
