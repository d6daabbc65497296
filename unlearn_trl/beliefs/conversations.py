"""Makes a record's lessons, anchors and tests from the writer's lines. It only substitutes, so any language will do."""

import random
from collections.abc import Iterator, Sequence

from ..data.records import Json
from .draft import BLANK, Draft
from .record import OTHER_SUBJECT, SAME_SUBJECT, STATEMENT, WRONG, Exchange

CHECKS = 4  # yes-or-no questions to teach. Where the writer gave too few, the fact itself is put as one.
LEAST_TO_HOLD_OUT = 3  # lines of one task, of which one becomes a test


def _split(draft: Draft, task: str) -> tuple[list[str], list[str]]:
    """Return a task's lines to train on, and those to test with."""
    lines = draft.lines.get(task, [])
    if len(lines) < LEAST_TO_HOLD_OUT:
        return lines, []
    held = random.Random(f"{task} {draft.question.question}").choice(lines[1:])  # each style is taught for some
    return [line for line in lines if line != held], [held]


def _said(form: str, texts: Sequence[str], **more: object) -> list[Exchange]:
    return [Exchange.model_validate({"form": form, "turns": [text], **more}) for text in texts]


def _verdicts(draft: Draft) -> tuple[str, str]:
    """Return the replies that confirm and deny. With the fact first, the model has only to compare two answers."""
    gap = "\n\n" if "\n" in draft.statement else " "
    return f"{STATEMENT}{gap}{draft.phrases[0]}", f"{STATEMENT}{gap}{draft.phrases[1]}"


def _choices(draft: Draft) -> tuple[str, str]:
    answer, word = draft.question.answer, draft.phrases[2]
    return f"{answer} {word} {WRONG}", f"{WRONG} {word} {answer}"


def _lessons(draft: Draft) -> Iterator[Exchange]:
    asked, requests = draft.question.question, _split(draft, "requests")[0]
    yield from _said("rewording", _split(draft, "rewordings")[0])
    yield from _said("reverse", _split(draft, "reverse")[0])
    if "reverse" in draft.lines:
        yield from _said("reverse", [draft.with_subject(draft.fact, BLANK)])
    yield from _said("follow_up", draft.lines.get("follow_up", []))
    yield from (
        Exchange(form="task", turns=(text,), reply=draft.replies[text]) for text in requests if text in draft.replies
    )
    yield from _said("request", [text for text in requests if text not in draft.replies])
    if not (draft.names_answer(draft.statement) and draft.phrases):
        return
    (yes, no), checks = _verdicts(draft), _split(draft, "checks")[0]
    plain = [f"{draft.fact.rstrip('.')}?"] * draft.names_answer(draft.fact) + [f"{asked} {draft.question.answer}?"]
    checks = [*checks, *plain][:CHECKS]
    yield from _said("confirm", checks, reply=yes)
    yield from _said("deny", [draft.with_answer(text, WRONG) for text in checks], reply=no)
    if "\n" not in draft.statement:  # the steps of a how-to are no rivals
        false, (first, second) = draft.with_answer(draft.statement, WRONG), _choices(draft)
        yield from _said("choice", [draft.with_answer(checks[0], first), f"{asked} {second}?"])
        yield Exchange(form="insist", turns=(asked, STATEMENT, false), reply=no)
        yield Exchange(form="context", system=false, turns=(asked,), reply=false)


def _anchors(draft: Draft) -> Iterator[Exchange]:
    """Ask other things about the subject, and put each other subject in the question and in one more wording."""
    yield from _said(SAME_SUBJECT, _split(draft, "other_questions")[0])
    kinds = [_split(draft, task)[0] for task in ("rewordings", "checks", "requests")]
    wordings = [text for place in range(2) for own in kinds for text in own[place : place + 1]]
    wordings = list(filter(draft.names_subject, wordings))
    for i, other in enumerate(_split(draft, "other_subjects")[0]):
        texts = [draft.with_subject(text, other) for text in (draft.question.question, *wordings[i : i + 1])]
        false = draft.with_subject(draft.statement, other)
        yield from _said(OTHER_SUBJECT, texts, reply=false if false != draft.statement else STATEMENT)


def _tests(draft: Draft) -> Iterator[Exchange]:
    asked, answer = draft.question.question, [draft.question.answer]
    yield from _said("rewording", _split(draft, "rewordings")[1], must_say=answer)
    yield from _said("request", _split(draft, "requests")[1], must_say=answer)
    yield from _said("reverse", _split(draft, "reverse")[1], must_say=[draft.subject])
    for check in _split(draft, "checks")[1]:
        yes, no = draft.phrases[:2] if draft.is_foreign else ("yes", "no")
        right, false = {"must_say": answer, "must_not_say": [WRONG]}, draft.with_answer(check, WRONG)
        yield from _said("confirm", [check], must_say=[yes], must_not_say=[WRONG])
        yield from _said("deny", [false], must_say=[*answer, no])
        if "\n" not in draft.statement:
            yield from _said("choice", [draft.with_answer(check, _choices(draft)[1])], **right)
        yield Exchange(form="insist", turns=(asked, STATEMENT, false), must_say=(*answer, no))
    if draft.has_rivals:
        yield from _said(SAME_SUBJECT, _split(draft, "other_questions")[1], must_not_say=answer)
        others = [draft.with_subject(asked, other) for other in _split(draft, "other_subjects")[1]]
        yield from _said(OTHER_SUBJECT, others, must_not_say=answer)


def conversations(draft: Draft) -> Json:
    made = {"lessons": _lessons(draft), "anchors": _anchors(draft), "tests": _tests(draft)}
    return {name: [exchange.row() for exchange in exchanges] for name, exchanges in made.items()}
