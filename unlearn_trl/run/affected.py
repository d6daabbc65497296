"""`rectify affected`: which corrections each prompt opens, of a scope or a patch."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..answering.evaluator import Evaluator
from ..answering.prompting import Prompter, Span
from ..data.loading import read_questions
from ..data.records import Json, Question
from ..errors import RectifyError
from ..models.cache import LazyModel
from ..models.loading import identity, is_patch, load_model, load_tokenizer
from ..models.weights import weights_digest
from ..patch.states import opened_corrections
from ..scope import RECORD
from ..scope.building import stored_scope
from ..scope.scope import Scope
from ..settings import AffectedSettings, Settings
from ..terminal import in_chunks, tracked
from .folder import Folder
from .options import run_settings


@dataclass
class Affected:
    """Each correction is given as its `id` and `question`."""

    id: str
    prompt: str
    reply: str | None
    in_prompt: list[dict[str, str]]
    in_reply: list[dict[str, str]]


def _variant(folder: Folder, record: Json, wanted: str | None) -> str:
    paths = {label: folder.path / "models" / label for label in record.get("variants", {})}
    own = [label for label, path in paths.items() if is_patch(path) or (path / RECORD).exists()]
    if not own:
        raise RectifyError(f"{folder.path} holds no scope and no patch, so its corrections can affect every prompt.")
    if wanted not in own and (wanted or len(own) > 1):
        raise RectifyError(f"Choose a variant with --variant. This run has: {', '.join(own)}.")
    return wanted or own[0]


def scope_of(folder: Folder, variant: str | None) -> Scope:
    labels = [name for name in folder.record().get("variants", {}) if (folder.path / "models" / name / RECORD).exists()]
    if not labels:
        raise RectifyError(f"{folder.path} holds no scope. Name a run that was trained with --scope on.")
    if variant and variant not in labels:
        raise RectifyError(f"There is no variant {variant!r} with a scope. This run has: {', '.join(labels)}.")
    return Scope.from_pretrained(folder.path / "models" / (variant or labels[0]))


def _in_scope(scope: Scope, prompts: list[Question]) -> list[Affected]:
    """A scope reads only the prompt, so no language model is loaded and no reply is written."""
    chats = [[*prompt.history, {"role": "user", "content": prompt.question}] for prompt in prompts]
    return [
        Affected(prompt.id, prompt.question, None, [{"id": n, "question": scope.wordings[n][0]} for n in ids], [])
        for prompt, ids in zip(prompts, in_chunks(scope.match_conversations, chats, "Matching"), strict=True)
    ]


def _spans(prompter: Prompter, question: Question, reply: str) -> list[Span]:
    """Return what the model read in answering: every choice if they were ranked, and otherwise its reply."""
    return prompter.choices(question) if prompter.ranks(question) else [prompter.answer(question, reply)]


def _is_original(name: str, fingerprint: str, settings: Settings) -> bool:
    """Say whether `name` has the weights of the model that the run was given, by its name or loaded."""
    if identity(name) == fingerprint:
        return True
    model = load_model(replace(settings, model=name, adapter=None))
    if identity(model) == fingerprint:
        return True
    own = settings.model  # of which `name` may be a copy, with other files
    if not own or (Path(own).is_absolute() and not Path(own).exists()) or identity(own) != fingerprint:
        return False
    weights = weights_digest(model.parameters())
    del model  # one model at a time is in memory
    return weights == weights_digest(load_model(replace(settings, adapter=None)).parameters())


def affected(given: AffectedSettings) -> list[Affected]:
    folder = Folder(given.output_dir)
    if not given.data:
        raise RectifyError("Name the prompts with --data.")
    record = folder.record()
    label, settings = _variant(folder, record, given.variant), run_settings({}, record.get("settings"))
    prompts = read_questions(given.data, given, answers=False).usable(given.skip_bad_rows)
    path = str(folder.path / "models" / label)
    scope = stored_scope(path)
    name = given.model or (None if scope else settings.model)
    if name and not _is_original(name, record["variants"][label]["model"], settings):
        raise RectifyError(f"{label} was made for another model than {name!r}. Name the run's own model with --model.")
    if scope:
        return _in_scope(scope, prompts)
    settings.model, settings.adapter = name, path
    model = load_model(settings)
    evaluator = Evaluator(load_tokenizer(str(settings.model)), settings, belief_room=0)
    replies = [reply.prediction for reply in evaluator.ungraded(LazyModel(lambda: model), prompts, "Answering")]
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
