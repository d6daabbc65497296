"""The order of a run's stages: answer, write records, update, judge. Each does only what the folder lacks."""

from ..errors import finite
from ..evaluation.outcome import Outcome
from ..terminal import never_silent
from .judging import evaluate
from .provenance import BeliefRows
from .state import Run
from .updating import check_methods, train


def run_stages(command: str, run: Run) -> tuple[BeliefRows, Outcome | None]:
    """Do what `mine`, `train`, `eval` or `run` names. Return the records that were used, and what was judged."""
    trains, judges = command in ("train", "run"), command in ("eval", "run")
    if trains:
        check_methods(run)
    with finite(), never_silent(), run.opened():  # the original model answers here
        records = run.mine() if command == "mine" else train(run) if trains else {}
        return records, evaluate(run, only_trained=trains) if judges else None
