"""The order of examples in a round, and where each round keeps its checkpoints."""

import json
import random
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader, Sampler
from transformers import Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..data.records import Json
from ..errors import RectifyError
from .rows import Example


class PaddedShuffle(Sampler[int]):
    """A seeded order for each epoch, filled up to whole batches with the place after the last example.

    Otherwise several processes would fill their last batch with repeats, and differ from one.
    """

    def __init__(self, trainer: Trainer, round_number: int, examples: list[Example]) -> None:
        self.trainer, self.round, self.examples, self.count = trainer, round_number, examples, len(examples)
        self.padding = -self.count % (trainer.args.train_batch_size * trainer.args.world_size)

    def __len__(self) -> int:
        return int(self.count + self.padding)

    def __iter__(self) -> Iterator[int]:
        args, order = self.trainer.args, list(range(self.count))
        seed = args.seed if args.data_seed is None else args.data_seed
        random.Random(f"{seed} {self.round} {int(self.trainer.state.epoch or 0)}").shuffle(order)
        order.sort(key=lambda i: self.examples[i].turn)
        return iter(order + [self.count] * self.padding)


def collate(examples: list[Example]) -> dict[str, object]:
    return {"examples": examples, "batch": torch.zeros(len(examples))}  # the tensor tells Trainer the batch's size


def loader(examples: list[Example], trainer: Trainer, round_number: int) -> DataLoader[Example]:
    padded: Any = [*examples, Example("padding", [])]
    order = PaddedShuffle(trainer, round_number, examples)
    return DataLoader(padded, trainer.args.train_batch_size, sampler=order, collate_fn=collate)


STATE = "unlearning_state.json"  # the round, and what the curriculum knew when it began


def round_folder(output_dir: str, number: int) -> Path:
    return Path(output_dir, f"_round-{number + 1}") if number else Path(output_dir)


def whole_checkpoints(output_dir: str) -> list[Path]:
    """Return every round's checkpoints, oldest first. One that a crash cut short lacks a whole trainer state."""
    found = []
    for path in (*Path(output_dir).glob("checkpoint-*"), *Path(output_dir).glob("_round-*/checkpoint-*")):
        try:
            step = json.loads((path / "trainer_state.json").read_bytes())["global_step"]
            found.append((json.loads((path / STATE).read_bytes())["round"], step, path))
        except (OSError, ValueError):
            continue
    return [path for _, _, path in sorted(found)]


def latest(output_dir: str) -> Path | None:
    return next(reversed(whole_checkpoints(output_dir)), None)


def prune(output_dir: str, limit: int | None, best: str | None, keep_latest: bool = True) -> None:
    """Apply `save_total_limit` over all rounds. The best checkpoint stays, and so does the latest while training."""
    found = whole_checkpoints(output_dir)
    spared = [path for path in found if path == Path(best or "") or (keep_latest and path == found[-1])]
    others = [path for path in found if path not in spared]
    for path in others[: max(len(found) - limit, 0)] if limit else ():
        shutil.rmtree(path, ignore_errors=True)


class CarryBest(TrainerCallback):
    """Carries the best checkpoint so far into the next round, whose trainer state starts empty."""

    best: tuple[float | None, str | None] = None, None

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        if state.best_metric is None:
            state.best_metric, state.best_model_checkpoint = self.best

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        self.best = state.best_metric, state.best_model_checkpoint


def resume_point(output_dir: str, wanted: str | Path | bool | None) -> tuple[Path | None, Json]:
    """Return the checkpoint that `resume_from_checkpoint` means and our state in it, or the state of a new run."""
    if not wanted:
        return None, {"round": 0, "history": [], "curriculum": None}
    checkpoint = latest(output_dir) if wanted is True else Path(wanted)
    if checkpoint is None or not (checkpoint / STATE).exists():
        raise RectifyError(f"There is no checkpoint of this trainer in {checkpoint or output_dir}.")
    return checkpoint, json.loads((checkpoint / STATE).read_bytes())
