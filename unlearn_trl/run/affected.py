"""`rectify affected`: which of a patch's corrections each prompt opens."""

from dataclasses import dataclass
from typing import Any

from ..errors import RectifyError
from ..models import LazyModel, is_patch, load_model, load_tokenizer
from ..questions.evaluator import Evaluator
from ..questions.loading import read_questions
from ..questions.prompting import Prompter, Span
from ..questions.records import Question
from ..settings import AffectedSettings
from ..terminal import tracked
from ..updates.patches.opened import opened_corrections
from .folder import Folder
from .options import run_settings


@dataclass
class Affected:
    """Each correction is given as its `id` and `question`."""

    id: str
    prompt: str
    reply: str
    in_prompt: list[dict[str, str]]
    in_reply: list[dict[str, str]]


def _patch(folder: Folder, record: dict[str, Any], wanted: str | None) -> str:
    own = [label for label in record.get("variants", {}) if is_patch(folder.path / "models" / label)]
    if not own:
        raise RectifyError(
            f"{folder.path} holds no patch. Train one with --update patch. Other updates can affect every prompt."
        )
    if wanted not in own and (wanted or len(own) > 1):
        raise RectifyError(f"Choose a patch with --variant. This run has: {', '.join(own)}.")
    return wanted or own[0]


def _spans(prompter: Prompter, question: Question, reply: str) -> list[Span]:
    """Return what the model read in answering: every choice if they were ranked, and otherwise its reply."""
    return prompter.choices(question) if prompter.ranks(question) else [prompter.answer(question, reply)]


def affected(given: AffectedSettings) -> list[Affected]:
    folder = Folder(given.output_dir)
    if not given.data:
        raise RectifyError("Name the prompts with --data.")
    record = folder.record()
    label, settings = _patch(folder, record, given.variant), run_settings({}, record)
    prompts = read_questions(given.data, given, answers=False).usable(given.skip_bad_rows)
    settings.model, settings.adapter = given.model or settings.model, str(folder.path / "models" / label)
    model = load_model(settings)
    evaluator = Evaluator(load_tokenizer(str(settings.model)), settings, belief_room=0)
    evaluator.grader = lambda question, reply: False  # there is nothing to grade against
    replies = [answer.prediction for answer in evaluator.answers(LazyModel(lambda: model), prompts, "Answering")]
    groups = [_spans(evaluator.prompter, question, reply) for question, reply in zip(prompts, replies, strict=True)]
    spans = [span for group in groups for span in group]
    opened = iter(list(tracked(opened_corrections(model, spans), "Reading the gates", len(spans))))
    asked = record["variants"][label]["corrections"]
    found = []
    for question, reply, group in zip(prompts, replies, groups, strict=True):
        sides = zip(*(next(opened) for _ in group), strict=True)
        listed = [[{"id": name, "question": asked[name]} for name in sorted(set().union(*side))] for side in sides]
        found.append(Affected(question.id, question.question, reply, *listed))
    return found
