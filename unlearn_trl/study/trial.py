"""One model on one data set: a run folder, with all of the study's variants in it."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import mean

from transformers import PreTrainedTokenizerBase

from ..data.records import Json, Splits
from ..errors import NothingToTrain, naming
from ..run.beliefs_file import read_beliefs
from ..run.folder import Folder
from ..run.judging import evaluate
from ..run.state import Run
from ..run.updating import train
from ..settings import SearchSettings, values
from .plan import Group, Options, Plan, Variant

logger = logging.getLogger(__name__)


Marks = list[float]  # for each question, the share of seeds that got it right


@dataclass
class Trial:
    plan: Plan
    model: str
    data: str
    splits: Splits
    tokenizer: PreTrainedTokenizerBase
    chosen: Options = field(default_factory=dict)  # by the grid
    correct: dict[tuple[str, str], list[bool]] = field(default_factory=dict)  # by label and split
    cut_off: set[str] = field(default_factory=set)  # the training questions with an unfinished first reply

    @property
    def folder(self) -> Folder:
        return Folder(self.plan.folder(self.model, self.data))

    def variants(self, group: Group | None = None) -> list[Variant]:
        return [v for v in self.plan.variants(self.model, self.data, self.chosen) if group in (None, v.group)]

    def _reviewed(self, variant: Variant) -> bool:
        """Say whether it trains on `beliefs.jsonl`, as those do that search like the study as a whole."""
        own, base = (self.plan.settings(self.model, self.data, self.chosen, v) for v in (variant, None))
        return variant.group != "grid" and values(own, SearchSettings) == values(base, SearchSettings)

    def run(self, variant: Variant | None = None, seed: int = 0) -> Run:
        settings = self.plan.settings(self.model, self.data, self.chosen, variant, seed)
        return Run(settings, dict(self.splits), tokenizer=self.tokenizer)

    def __str__(self) -> str:
        return f"{self.model} on {self.data}"

    def complete(self, variants: list[Variant]) -> None:
        """Train those that the folder lacks, and evaluate."""
        work = self.plan.work(self.data, variants)
        with naming(str(self)):
            for number, (variant, seed) in enumerate(work, 1):
                logger.info(f"{self}, {number} of {len(work)}: {variant.seeded(seed)}")
                with (run := self.run(variant, seed)).opened():
                    try:
                        train(run, self._reviewed(variant))
                    except NothingToTrain as error:
                        if variant.group == "grid":  # every point needs a score
                            raise
                        logger.warning(f"{variant.seeded(seed)} is left out. {error}")
                        run.variants.set_aside(variant.seeded(seed))
            with (run := self.run()).opened():
                outcome = evaluate(run)
        self.correct = defaultdict(list)
        outdated = {label for label, entry in run.variants.entries.items() if entry["basis"] != run.basis}
        for row in outcome.predictions:
            if row["variant"] not in outdated:
                self.correct[row["variant"], row["split"]].append(row["correct"])
            if (row["variant"], row["split"]) == ("vanilla", "train") and row["cut_off"]:
                self.cut_off.add(row["id"])

    def marks(self, variant: Variant | None, split: str, was: bool | None = None) -> Marks:
        """Return a variant's marks, or the untouched model's. `was` picks the questions by the latter's."""
        labels = [variant.seeded(seed) for seed in self.plan.seeds_of(variant)] if variant else ["vanilla"]
        columns = zip(self.correct["vanilla", split], *(self.correct[label, split] for label in labels), strict=False)
        return [float(mean(after)) for before, *after in columns if was in (None, before)]

    def first(self, method: str) -> Variant | None:
        """Return the variant that stands for a method in the analyses."""
        return next((v for v in self.variants() if v.options.get("method") == method), None)

    def beliefs(self, method: str) -> list[Json]:
        """Return that variant's rows of `beliefs.jsonl`. Nothing was suppressed for a reply that was cut off."""
        if not (variant := self.first(method)):
            return []
        if method == "belief" and self._reviewed(variant):
            rows = list(read_beliefs(self.folder).values())
        else:
            rows = self.folder.rows(f"beliefs/{variant.seeded(self.plan.seeds[0])}.jsonl")
        return [row | {"spurious": []} if row["id"] in self.cut_off else row for row in rows]
