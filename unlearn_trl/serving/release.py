"""Finds what a command names: a corrected model with its verdict and its prompt, or a plain model for notes."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import xxhash
from huggingface_hub import ModelCard, snapshot_download

from ..answering.reasoning import SWITCH
from ..answering.served import is_url
from ..data.records import Json, Question
from ..errors import RectifyError
from ..evaluation.outcome import WITH_SCOPE
from ..evaluation.verdict import DECISIONS, REFUSE, decide, variant_decision
from ..grading.grade import states_answer
from ..models.hub import ALLOWED, SCOPE_FILES, at_revision, is_commit
from ..models.loading import identity, is_adapter, loading, local_folder
from ..run.folder import Folder
from ..run.results import read_outcome
from ..scope import NOTES
from ..scope.learnt import Learnt, scope_row
from ..scope.notes import with_system_prompt
from ..scope.routing import Router
from ..scope.scope import Conversation, Scope
from ..settings import ChatSettings, ModelSettings, ReadSettings, build, values

CARD = "README.md"
FILES = [*ALLOWED, *SCOPE_FILES, NOTES, CARD]  # of a variant
MOST_TAUGHT = 32  # questions by which an upstream's adapter is known
ANSWER_TOKENS = 128


@dataclass(frozen=True)
class _Run:
    """What a run's folder says of one variant. A pushed correction has none of it."""

    settings: Json = field(default_factory=dict)
    rows: list[Question] = field(default_factory=list)  # those that it corrects
    replies: dict[str, str] = field(default_factory=dict)  # its own to them, by id
    fingerprint: str | None = None  # of the original model
    variables: Json = field(default_factory=dict)  # of the chat template, as the verdict had them


@dataclass(frozen=True)
class Release:
    name: str
    path: Path | None  # the folder of the variant. A plain model has none, and needs no verdict.
    model: ModelSettings
    router: Router  # without the rows of `--data`
    reading: ReadSettings
    weights: str = ""  # a fingerprint, which a change to the scope alone leaves as it is
    original: str | None = None  # the commit or fingerprint of the model that the verdict was given on
    decision: str | None = None  # the verdict, if it was evaluated
    template_kwargs: Json = field(default_factory=dict)
    taught: list[Question] = field(default_factory=list)  # questions whose answers tell its adapter from others
    all_fixed: bool = False  # whether the run's results show that it gives all those answers
    answer_tokens: int = ANSWER_TOKENS
    was_probed: bool = True

    @property
    def system_prompt(self) -> str | None:
        return self.router.system_prompt

    def messages(self, question: Question) -> Conversation:
        asked = [*question.history, {"role": "user", "content": question.question}]
        return with_system_prompt(asked, self.system_prompt)

    def check_verdict(self, force: bool) -> None:
        if self.path is None or force:
            return
        if self.decision is None:
            raise RectifyError(f"{self.path} has no verdict. Give it one with `rectify eval`, or add --force.")
        if self.decision == REFUSE:
            raise RectifyError(f"The verdict on {self.path} is “{REFUSE}”. Read its report, or add --force.")
        if not self.was_probed:
            raise RectifyError(f"{self.path} was judged with --probes 0, so nothing ships. Probe it, or add --force.")

    def as_judged(self, force: bool) -> ModelSettings:
        """Return the model to load. Its original is the one that was judged, whatever that name holds today."""
        name = str(self.model.model)
        if not self.original or is_url(name):
            return self.model
        if not Path(name).is_dir():
            return replace(self.model, model=at_revision(name, self.original))
        if not is_commit(self.original) and not force and identity(name) != self.original:
            raise RectifyError(f"{name} has changed since {self.path} was made on it. Run again, or add --force.")
        return self.model


def find_release(settings: ChatSettings) -> Release:
    if settings.output_dir and settings.model:
        raise RectifyError("Give either a run with --output_dir, or a model with --model.")
    if settings.output_dir:
        return _of_run(Path(settings.output_dir).expanduser().resolve(), settings)
    if settings.variant:
        raise RectifyError("--variant chooses within the run in --output_dir. Give that, or leave it out.")
    if not settings.model and not (settings.data and settings.upstream):
        raise RectifyError(
            "Give a run with --output_dir, or a pushed correction with --model. For notes, give --data with --model "
            "or --upstream."
        )
    name = settings.model or str(settings.upstream)
    path = Path(name).expanduser().resolve()
    if path.parent.name == "models" and (path.parents[1] / "run.json").exists():
        return _of_run(path.parents[1], replace(settings, variant=path.name))
    if settings.data and _is_plain(name, settings):
        model = ModelSettings(model=str(path) if path.is_dir() else name, dtype=settings.dtype)
        return Release(name, None, model, _router(settings, {}), _reading(settings, {}))
    with loading("model", name):
        if path.is_dir():
            name = path.name
        else:
            path = Path(snapshot_download(name, allow_patterns=FILES))
        card = ModelCard.load(path / CARD, ignore_metadata_errors=True).data if (path / CARD).exists() else {}
    unknown = {} if (path / NOTES).exists() else {SWITCH: False}  # a template without the switch ignores it
    decision = card.get("belief_rectify_verdict")
    return _release(name, path, decision if decision in DECISIONS else None, settings, _Run(variables=unknown))


def _is_plain(name: str, settings: ChatSettings) -> bool:
    """Say whether a name is that of a model or a server, rather than of a correction."""
    if is_url(name):
        return True
    remedy = f"To choose one of the upstream's models, write --upstream {settings.upstream}#NAME, with no --model."
    try:
        is_plain = not is_adapter(name) and not (local_folder(name, NOTES) / NOTES).exists()
    except RectifyError as error:
        raise RectifyError(f"{error} {remedy}" if settings.upstream else str(error)) from None
    if is_plain and settings.upstream:
        raise RectifyError(remedy)
    return is_plain


def _of_run(path: Path, settings: ChatSettings) -> Release:
    folder = Folder(path)
    record = folder.record()
    trained = [label for label in record.get("variants", {}) if (path / "models" / label).is_dir()]
    if not trained:
        raise RectifyError(f"{path} holds no trained model. Make one with `rectify run`.")
    outcome = read_outcome(folder) if (path / "results.json").exists() else None
    best = (decide(outcome).label or "").removesuffix(WITH_SCOPE) if outcome else ""
    label = settings.variant or (trained[0] if len(trained) == 1 else best)
    if label not in trained:
        raise RectifyError(f"Choose a variant with --variant. This run has: {', '.join(trained)}.")
    decision = variant_decision(outcome, label) if outcome and label in outcome.variants else None
    corrected = record["variants"][label].get("corrected")
    rows = [row for row in folder.splits()["train"] if corrected is None or row.id in corrected]
    answered = (row for row in folder.rows("predictions.jsonl") if (row["variant"], row["split"]) == (label, "train"))
    replies = {row["id"]: row["prediction"] for row in answered}
    variables = record.get("template_variables") or json.loads(record["settings"].get("chat_template_kwargs") or "{}")
    run = _Run(record["settings"], rows, replies, record.get("fingerprints", {}).get("model"), variables)
    return _release(label, path / "models" / label, decision, settings, run)


def _release(name: str, path: Path, decision: str | None, settings: ChatSettings, run: _Run) -> Release:
    model = ModelSettings(model=str(path), dtype=settings.dtype, load_in_4bit=bool(run.settings.get("load_in_4bit")))
    is_notes, original = (path / NOTES).exists(), None
    if (config := path / (NOTES if is_notes else "adapter_config.json")).exists():
        with loading("adapter", str(path)):
            stored = json.loads(config.read_bytes())
            model.model, model.adapter = stored.get("base_model_name_or_path"), None if is_notes else str(path)
            own = b"" if is_notes else (path / "adapter_model.safetensors").read_bytes()
        if not model.model:
            raise RectifyError(f"Name the original model as `base_model_name_or_path` in {config}.")
        original = run.fingerprint if model.model == run.settings.get("model") else stored.get("revision")
        weights = xxhash.xxh64(own + f"{model.model}{original}".encode()).hexdigest()
    else:
        weights = identity(str(path))
    has_scope = config.exists() and (path / SCOPE_FILES[0]).exists()
    scope = Scope.from_pretrained(path) if has_scope else _scope_for_the_check(run, settings)
    learnt = Learnt.of(scope, run.rows) if scope else None
    adapter = "none" if is_notes else "scoped" if has_scope else "always"
    router = replace(_router(settings, run.settings), learnt=learnt, adapter=adapter)  # type: ignore[arg-type]
    fixed = [row for row in run.rows if states_answer(row, run.replies.get(row.id, "")) and _is_asked_plainly(row)]
    return Release(
        name, path, model, router, _reading(settings, run.settings), weights, original, decision,
        run.variables, _newest(fixed or _questions(learnt)), bool(fixed),
        max(run.settings.get("max_answer_tokens", 0), ANSWER_TOKENS), run.settings.get("probes") != 0,
    )  # fmt: skip


def _scope_for_the_check(run: _Run, settings: ChatSettings) -> Scope | None:
    """A model that is always on needs a scope only to find which bans and which changed rows a message is about."""
    if not (run.rows and (settings.data or (settings.check and any(row.must_not_say for row in run.rows)))):
        return None
    return Scope.build(map(scope_row, run.rows), model=settings.scope_model)


def _is_asked_plainly(row: Question) -> bool:
    return not (row.context or row.choices)


def _questions(learnt: Learnt | None) -> list[Question]:
    stored = learnt.corrections.items() if learnt else ()
    return [Question(n, c.wordings[0], c.values[0], must_not_say=list(c.values[1:])) for n, c in stored if c.values]


def _newest(rows: list[Question]) -> list[Question]:
    """Return the rows that an earlier run is likeliest to lack: the last ones, and those that replace an answer."""
    last = rows[::-1][: MOST_TAUGHT // 2]
    others = sorted(rows[::-1][len(last) :], key=lambda row: not row.must_not_say)
    return (last + others)[:MOST_TAUGHT]


def _router(settings: ChatSettings, of_run: Json) -> Router:
    prompt = of_run.get("system_prompt") if settings.system_prompt is None else settings.system_prompt
    return Router(
        system_prompt=prompt, note_tokens=settings.note_tokens, check=settings.check, encoder=settings.scope_model
    )


def _reading(settings: ChatSettings, of_run: Json) -> ReadSettings:
    """Return how to read `--data`: as the run read its own files, except where the command says otherwise."""
    given, usual = values(settings, ReadSettings), vars(ReadSettings())
    return build(ReadSettings, {n: of_run.get(n, own) if own == usual[n] else own for n, own in given.items()})


def stamp(settings: ChatSettings) -> list[tuple[Path, int, int]]:
    """Return what changes when a new run is written in the named folder, or a link to it is switched."""
    if not (named := settings.output_dir or settings.model):
        return []
    root = Path(named).expanduser().resolve()
    if root.parent.name == "models" and (root.parents[1] / "run.json").exists():
        root = root.parents[1]
    patterns = (*FILES, "run.json", "results.json", "models/*/*")
    try:
        found = [(path, path.stat()) for pattern in patterns for path in sorted(root.glob(pattern))]
    except OSError:  # a file has just moved
        return []
    return [(path, status.st_mtime_ns, status.st_size) for path, status in found]
