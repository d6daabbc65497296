"""Reads a run's questions from the user's files, and divides them into splits."""

import hashlib
import logging
import random
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..data.loading import log_lines, overlap, read_questions, sameness
from ..data.messages import read_messages
from ..data.overlay import Corrections
from ..data.records import Json, Question, Splits
from ..errors import RectifyError
from ..settings import Options, ReadSettings, Settings, option_names
from ..terminal import is_main
from ..writing.marks import Mark, Marks, read_marks
from .files import DERIVED, Files

logger = logging.getLogger(__name__)


HELD_OUT_RIGHT = 0.2  # the share of right answers that measures damage, when there is no other held-out data
OWN = ("train", "eval", "retain", "transfer", "rewordings", "bundled")
SOURCES = ("data", "eval_data", "retain_data")
# Giving one of these to a later stage has it read the sources again.
DATA = {*SOURCES, "marks", "eval_share", "more_eval_data", "max_questions", "max_eval_questions"}
DATA |= set(option_names(ReadSettings))


def read_splits(settings: Settings, given: Options, stored: Splits | None = None) -> Splits:
    """Read the sources. `given` has those that were passed as objects, and `stored` the splits that have no source."""
    sources = {name: given.get(name, getattr(settings, name)) for name in SOURCES}
    splits, corrections = dict(stored or {}), Corrections()
    if sources["data"] is None and "train" not in splits:
        raise RectifyError("Name the questions with --data.")

    def read(source: Any, hub_split: str, limit: int | None) -> list[Question]:
        return read_questions(source, settings, hub_split, limit).usable(settings.skip_bad_rows)

    if sources["data"] is not None:
        several = "data" not in given and isinstance(settings.data, list)
        corrections = _corrections(sources["data"] if several else [sources["data"]], settings)
        splits = {"train": corrections.questions[: settings.max_questions]} | splits
    if settings.marks:
        marks = Marks(_marks(settings), splits["train"])
        splits["train"] = marks.reworded()
        log_lines("The marks", marks.notices)
        corrections.check_none_names(splits["train"])
    if sources["retain_data"] is not None:
        splits["retain"] = read(sources["retain_data"], "train", None)
    held_out = {} if sources["eval_data"] is None else {"eval": sources["eval_data"]}
    for item in settings.more_eval_data:
        name, _, source = item.partition("=")
        if not source or not re.fullmatch(r"[\w-]+", name) or name in (*OWN, *held_out):
            raise RectifyError(f"`more_eval_data` has {item!r}. Write NAME=SOURCE, with a new name other than {OWN}.")
        held_out[name] = source
    for name, source in held_out.items():
        questions = read(source, "validation", settings.max_eval_questions)
        if seen := set(overlap(splits["train"] + splits.get("retain", []), questions)):
            named = ", ".join(questions[i].id for i in sorted(seen)[:10])
            logger.warning(
                f"{len(seen)} questions of `{name}` are also in training, so they are not counted as held out: {named}"
            )
        splits[name] = [question for i, question in enumerate(questions) if i not in seen]
    if settings.eval_share is not None:
        hold_out(splits, splits["train"], settings.eval_share, settings.seed)
    return splits


def _corrections(sources: list[object], settings: Settings) -> Corrections:
    """Read the sources in order, each laid over the earlier ones. After a previous run, none need be left."""
    corrections, limit = Corrections(), settings.max_questions
    for source in sources:
        intake = read_questions(source, settings, "train", limit if len(sources) == 1 else None)
        if not intake.usable(settings.skip_bad_rows, may_be_empty=True) and not intake.withdrawn:
            logger.warning(f"{intake.name} holds no questions.")
        log_lines(f"{intake.name}, over the earlier files", corrections.add(intake))
    if not corrections.questions and not settings.previous:
        raise RectifyError(
            "`data` holds no questions, or only withdrawn ones. Add some, or to withdraw the last correction of a run, "
            "name that run with --previous."
        )
    return corrections


def _marks(settings: Settings) -> list[Mark]:
    return [mark for source in settings.marks for mark in read_marks(source)]


def hold_out(splits: Splits, candidates: list[Question], share: float, seed: int) -> None:
    """Move a share of the candidates from `train` to `eval`. Copies of one question go together."""
    kinds = sorted(set(map(sameness, candidates)))
    chosen = set(random.Random(seed).sample(kinds, int(share * len(kinds))))
    moves = [sameness(question) in chosen for question in splits["train"]]
    splits["eval"] = [question for question, moved in zip(splits["train"], moves, strict=True) if moved]
    splits["train"] = [question for question, moved in zip(splits["train"], moves, strict=True) if not moved]


def reworded(questions: list[Question], column: str) -> list[Question]:
    """Return a question for each of `paraphrases` or `rewordings`, without what belongs to the original wording."""
    unasked: dict[str, Any] = {"paraphrases": [], "rewordings": [], "contrasts": [], "locality": []}
    return [
        replace(question, id=f"{question.id}#{i}", question=text, prediction=None, correct=None, **unasked)
        for question in questions
        for i, text in enumerate(getattr(question, column), 1)
    ]


def _files(settings: Settings) -> list[Path]:
    names = [*(settings.data if isinstance(settings.data, list) else [settings.data]), settings.eval_data]
    names += [settings.retain_data, *settings.marks, *(item.partition("=")[2] for item in settings.more_eval_data)]
    paths = [Path(name) for name in names if name]
    saved = [part for path in paths if path.is_dir() for part in sorted(path.rglob("*.arrow"))]  # by `save_to_disk`
    return [path for path in paths if path.is_file()] + saved


def file_digests(settings: Settings) -> dict[str, str]:
    digests = {}
    for path in _files(settings):
        with path.open("rb") as file:
            digests[str(path.resolve())] = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return digests


def splits_for(folder: Files, record: Json, settings: Settings, given: Options, objects: Options) -> Splits:
    """Return the folder's questions, unless a source or the way to read it has changed."""
    if "fingerprints" not in record:
        return read_splits(settings, objects)
    stored: Splits = {name: [] for name in record["fingerprints"]["data"]} | folder.splits()
    if changed := [name for name, own in file_digests(settings).items() if record["files"].get(name, own) != own]:
        logger.warning(f"{', '.join(changed)} changed since the last stage, so the questions are read again.")
    elif not DATA & set(given):
        return stored
    # Questions that were passed from Python are nowhere but in the folder.
    unnamed = {split: name for split, name in (("train", "data"), ("retain", "retain_data")) if stored.get(split)}
    return read_splits(settings, objects, {s: stored[s] for s, name in unnamed.items() if not getattr(settings, name)})


def protect_sources(folder: Files, settings: Settings) -> None:
    """Copy aside a source that is one of the files that a run writes, and name the copy in the settings."""
    for path in dict.fromkeys(_files(settings)):
        if path.parent == folder.path.resolve() and path.name in (
            "questions.jsonl",
            "beliefs.jsonl",
            *DERIVED,
        ):
            aside = folder.place_aside(path.stem, path.suffix)
            if is_main():
                aside.parent.mkdir(exist_ok=True)
                shutil.copy2(path, aside)
            vars(settings).update({name: str(aside) for name in SOURCES if getattr(settings, name) == str(path)})
            if isinstance(settings.data, list):
                settings.data = [str(aside) if name == str(path) else name for name in settings.data]
            settings.marks = [str(aside) if name == str(path) else name for name in settings.marks]
            settings.more_eval_data = [item.replace(f"={path}", f"={aside}") for item in settings.more_eval_data]
            logger.warning(f"The run writes its own {path.name}, so yours is set aside as {aside}.")


def outside_messages(settings: Settings, questions: Sequence[Question]) -> list[str]:
    """Return the messages of `--outside`, and those that the marks give to none of the training `questions`."""
    outside = read_messages(settings.outside, ReadSettings()) if settings.outside else []
    marks = _marks(settings)
    if not marks:
        return outside

    from ..scope.scope import Scope  # loads torch
    from .marking import marked_outside

    build = partial(Scope.build, map(vars, questions), outside, model=settings.scope_model)
    return outside + marked_outside(Marks(marks, questions).refused(), build)
