"""How examples become batches."""

import random
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import Sampler

from ..loss.rows import Example


class PaddedShuffle(Sampler[int]):
    """A seeded order for each epoch, filled up to whole batches with the empty example that ends the data set.

    Otherwise several processes would fill their last batch with repeats, and differ from one.
    """

    def __init__(self, trainer: Any) -> None:
        self.trainer, self.count = trainer, len(trainer.train_dataset) - 1
        self.padding = -self.count % (trainer.args.train_batch_size * trainer.args.world_size)

    def __len__(self) -> int:
        return int(self.count + self.padding)

    def __iter__(self) -> Iterator[int]:
        args, order = self.trainer.args, list(range(self.count))
        seed = args.seed if args.data_seed is None else args.data_seed
        random.Random(f"{seed} {self.trainer.round} {int(self.trainer.state.epoch or 0)}").shuffle(order)
        order.sort(key=lambda i: self.trainer.train_dataset[i].turn)
        return iter(order + [self.count] * self.padding)


def collate(examples: list[Example]) -> dict[str, Any]:
    return {"examples": examples, "batch": torch.zeros(len(examples))}  # the tensor tells Trainer the batch's size
