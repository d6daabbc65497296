"""A whole run or one stage of it, for the command and for Python."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..data.own_tests import read_tests
from ..data.records import Json
from ..errors import RectifyError
from ..evaluation.outcome import Outcome
from ..evaluation.summary import account, caveats, conclusion
from ..evaluation.verdict import decide
from ..settings import Options, Settings
from .folder import Folder
from .options import run_settings
from .previous import Previous
from .results import read_outcome, results_of, write_report
from .splits import SOURCES, splits_for

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase


@dataclass
class RunResult:
    """`results` is `results.json`. `decision` is "ship", "ship with its scope", "don't ship" or "not enough
    evidence", and `verdict` gives it in sentences. `passed` is false for "don't ship", and also for "not enough
    evidence" if a gate was set.
    """

    path: Path
    results: Json
    verdict: str
    passed: bool
    decision: str = ""


@dataclass
class Performed:
    """What a stage did. `beliefs` are the rows of `beliefs.jsonl` that it used, and `outcome` what it evaluated."""

    folder: Folder
    settings: Settings
    beliefs: dict[str, Json]
    outcome: Outcome | None


def perform(stage: str, given: Options, objects: Options | None = None) -> Performed:
    """Do one stage. `run` takes only the settings that it is given, and the others start from the folder's.

    `objects` has the model, the tokenizer and the questions, where they are given as Python objects.
    """
    for name in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(name, "128")  # torch otherwise keeps gigabytes of CPU kernels, one for each batch's shape
    folder, objects = Folder(given.get("output_dir")), objects or {}
    record = folder.record() if stage != "run" else {}
    previous = Previous.named(given["previous"], folder) if given.get("previous") else None
    settings = run_settings(given, record.get("settings") or (previous.settings() if previous else None))
    if previous and given.get("marks"):
        settings.marks = previous.marks_with(settings)
    if stage == "report":
        outcome = read_outcome(folder, settings)
        if changed := [name for name in ("tests", "judge") if given.get(name)]:
            raise RectifyError(f"`{changed[0]}` needs the model's replies, so give it to `rectify eval`.")
        with folder.locked():
            write_report(folder, outcome)
        return Performed(folder, settings, {}, outcome)
    splits = splits_for(folder, record, settings, given, objects)
    tests = read_tests(settings.tests, settings.list_separator)

    from .stages import run_stages  # loads torch, which a mistake in the data should not wait for
    from .state import Run

    run = Run(settings, splits, objects.get("model"), objects.get("tokenizer"), previous, tests)
    return Performed(folder, run.settings, *run_stages(stage, run))


def _is_named(source: object) -> bool:
    names = source if isinstance(source, list | tuple) and source else [source]
    return all(isinstance(name, str | Path | None) for name in names)


def rectify(
    model: "str | Path | PreTrainedModel",
    questions: Any,
    *,
    output_dir: str | Path,
    tokenizer: "PreTrainedTokenizerBase | None" = None,
    **settings: Any,
) -> RunResult:
    """Answer, search beliefs, train, answer again and report, as `rectify run` does.

    Args:
        model: A Hub id, a folder, or a loaded model, which is left unchanged.
        questions: Anything that `load_questions` takes, as `eval_data` and `retain_data` may be, or a list of files.
        output_dir: The run folder. Work that it already holds is not done again.
        tokenizer: The model's tokenizer. By default it is loaded by the model's name.
        **settings: The other options of `rectify run`.
    """
    given = {"model": model, "data": questions, "output_dir": output_dir, **settings}
    objects = {n: given.pop(n) for n in ("model", *SOURCES) if not _is_named(given.get(n))}
    done = perform("run", given, objects | {"tokenizer": tokenizer})
    folder, outcome = done.folder, done.outcome
    assert outcome is not None
    verdict = decide(outcome)
    text = " ".join([*conclusion(outcome, verdict), *(account(outcome, v) for v in outcome.edited), *caveats(outcome)])
    return RunResult(folder.path, results_of(outcome), text, verdict.passes_gate, verdict.decision)
