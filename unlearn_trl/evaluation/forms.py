"""Asks each correction in its record's tests, which neither training nor the scope has seen."""

from collections.abc import Iterator

from ..answering.evaluator import Evaluator
from ..beliefs.record import Exchange, Record, asked_as
from ..data.records import Json, Question, digest
from ..data.text import loops
from ..grading.grade import affirms
from ..models.cache import LazyModel, sharded
from ..scope.routing import adapter_switch
from ..scope.scope import Scope
from ..terminal import in_chunks
from .outcome import WITH_SCOPE

EXTRA_TOKENS = 16  # that a reply may take beyond the length of the longest statement


def holds(record: Record, test: Exchange, reply: str) -> bool:
    """Say whether a reply asserts all that it must, and nothing that it must not, with no loop."""
    question = record.question

    def says(phrase: str) -> bool:
        return affirms(Question("", "", ""), reply, question.accepted if phrase == question.answer else [phrase])

    is_about_answer = question.answer in test.must_say  # so that a wrong answer inside the right one does not count
    banned = affirms(Question("", "", question.answer * is_about_answer), reply, list(test.must_not_say))
    return all(map(says, test.must_say)) and not banned and not (loops(reply) and not loops(record.statement))


def form_row(label: str, record: Record, test: Exchange, reply: str) -> Json:
    row = {"variant": label, "id": record.question.id, "form": test.form, "question": test.turns[-1], "reply": reply}
    return row | {"correct": holds(record, test, reply)}


def _replies(evaluator: Evaluator, model: LazyModel, asked: list[Question], limit: int) -> list[str]:
    def work(todo: dict[str, Question]) -> Iterator[tuple[str, str]]:
        keys, prompts = list(todo), [evaluator.prompter.prompt(question) for question in todo.values()]
        return ((keys[reply.place], reply.text) for reply in evaluator.replies(model.model, prompts, limit))

    keys, label = [digest(question.question, question.history, limit) for question in asked], model.label
    found = sharded(
        dict(zip(keys, asked, strict=True)),
        work,
        f"Asking in other forms ({label})",
        model.journal(f"forms-{model.key}"),
    )
    return [found[key] for key in keys]


def tested_forms(
    evaluator: Evaluator, records: list[Record], model: LazyModel, original: LazyModel, scope: Scope | None
) -> list[Json]:
    """Return a row for each test, with the variant always on and, if it has a scope, with that too."""
    trials = [(record, test) for record in records for test in record.first_filled(record.tests)]
    asked = [asked_as(record.question, test, evaluator.settings.system_prompt) for record, test in trials]
    limit = max((len(evaluator.tokenizer.encode(own.statement)) for own in records), default=0) + EXTRA_TOKENS
    replies = {model.label: _replies(evaluator, model, asked, limit)}
    model.release()
    if scope and asked:
        chats = [evaluator.prompter.messages(question) for question in asked]
        switch = adapter_switch(scope, evaluator.settings.system_prompt)
        shut = [i for i, ids in enumerate(in_chunks(switch, chats, "Matching the forms")) if not ids]
        originals = dict(zip(shut, _replies(evaluator, original, [asked[i] for i in shut], limit), strict=True))
        replies[model.label + WITH_SCOPE] = [originals.get(i, reply) for i, reply in enumerate(replies[model.label])]
        original.release()
    return [
        form_row(label, *trial, reply)
        for label, own in replies.items()
        for trial, reply in zip(trials, own, strict=True)
    ]
