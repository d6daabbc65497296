"""A run's results, as the verdict and the report read them."""

from dataclasses import dataclass, field
from itertools import chain

from ..data.records import Json, Prediction
from .kinds import NEEDING_THE_FACT

ORIGINAL = "original model"  # what the files call `vanilla`
SPLIT_NAMES = {
    "train": "training", "eval": "held-out", "retain": "must-keep", "transfer": "paraphrased", "rewordings": "reworded",
    "bundled": "bundled held-out",
}  # fmt: skip
TRAINED_ON = ("train", "retain", "transfer", "rewordings")  # the splits that training saw, in some wording
TAUGHT = ("train", "transfer", "rewordings")  # the splits that ask for the corrections
ONLY_COMPARED = ("control", "previous")  # the methods that the verdict never chooses
MERGED = "-merged"  # after an adapter's label, for the whole model that `--merge` made of it
WITH_SCOPE = "+scope"  # after a variant's label, for its use with its scope. No label of a user's has a plus.


def split_name(split: str) -> str:
    """Return the one name that a split has wherever people read it, as in "20 held-out questions"."""
    return SPLIT_NAMES.get(split, f"“{split}”")


def unsure(before: Prediction, after: Prediction) -> bool:
    """Say whether the grader could not settle what became of an answer. A reply that stayed the same is settled."""
    return before.prediction != after.prediction and (after.unsure or (before.unsure and before.correct))


@dataclass
class Outcome:
    record: Json  # `run.json`
    variants: Json  # of `results.json`
    predictions: list[Json] = field(default_factory=list)
    probed: list[Json] = field(default_factory=list)
    causes: list[Json] = field(default_factory=list)
    beliefs: dict[str, Json] = field(default_factory=dict)  # the rows of `beliefs.jsonl`, by id
    min_fixed: float | None = None
    min_kept: float | None = None
    about: list[str] | None = None  # the variants that the command was about, if not all
    seen: dict[str, int] = field(default_factory=dict)  # held-out questions that a variant was trained on
    folder: str = ""  # as the user named it
    notes: list[str] = field(default_factory=list)  # where the folder has changed since a variant was trained
    forms: list[Json] = field(default_factory=list)  # each correction asked in other forms
    tests: list[Json] = field(default_factory=list)  # the user's own
    min_held: float | None = None

    def entry(self, label: str) -> Json:
        """Return a variant's entry in `run.json`, which its two uses share."""
        return dict(self.record["variants"].get(label.removesuffix(WITH_SCOPE), {}))

    def baseline(self, label: str) -> str:
        """Return the model that a variant is compared with. A server may have an original of its own."""
        return str(self.variants[label].get("baseline", "vanilla"))

    def is_notes(self, label: str) -> bool:
        return self.entry(label).get("method") == "notes"

    def forms_of(self, label: str) -> list[Json]:
        """Return a variant's tests in the forms that need the fact. An uncorrected model would pass the others."""
        return [row for row in self.forms if row["variant"] == label and row["form"] in NEEDING_THE_FACT]

    def tests_of(self, label: str) -> list[Json]:
        return [row for row in self.tests if row["variant"] == label]

    def withheld(self, label: str) -> int:
        """Return how many of a variant's replies the check replaced."""
        rows = chain(self.predictions, self.probed, self.forms, self.tests)
        return sum(row["variant"] == label and row.get("withheld") is not None for row in rows)

    def is_served(self, label: str) -> bool:
        return not self.variants[label]["perplexity"]

    @property
    def originals(self) -> list[str]:
        return [label for label in self.variants if label == self.baseline(label)]

    @property
    def withdrawn(self) -> list[str]:
        """Return the questions that the previous run corrected and this one does not."""
        return [text for entry in self.record["variants"].values() for text in entry.get("withdrawn", [])]

    def previous(self, label: str) -> str | None:
        """Return the previous run's model, in the same use as this variant if it has that."""
        earlier = [name for name in self.edited if self.entry(name)["method"] == "previous"]
        return earlier[-1 if label.endswith(WITH_SCOPE) else 0] if earlier and label not in earlier else None

    @property
    def edited(self) -> list[str]:
        return [label for label in self.variants if label != self.baseline(label)]

    @property
    def judged(self) -> list[str]:
        """Return the variants among which the verdict chooses. A control and the previous model only compare."""
        labels = [label for label in self.edited if self.about is None or label.removesuffix(WITH_SCOPE) in self.about]
        return [label for label in labels if self.entry(label)["method"] not in ONLY_COMPARED]

    @property
    def splits(self) -> list[str]:
        return [name for name, split in self.variants["vanilla"]["splits"].items() if split["all"]["n"]]

    @property
    def held_out(self) -> list[str]:
        return [name for name in self.splits if name not in TRAINED_ON]

    def share(self, label: str, split: str, part: str) -> Json:
        """Return the accuracy on "all" of a split's questions, or on those that were "wrong" or "right"."""
        empty = {"accuracy": None, "n": 0, "correct": 0, "unsure_right": 0, "unsure_wrong": 0}
        return empty | dict(self.variants[label]["splits"].get(split, {}).get(part, {}))

    def broken(self, label: str, split: str | None = None) -> tuple[int, int]:
        """Return how many right answers broke and how many there were, in one split or in all."""
        shares = [self.share(label, name, "right") for name in ([split] if split else self.splits)]
        return sum(share["n"] - share["correct"] for share in shares), sum(share["n"] for share in shares)

    def floor(self, label: str, split: str) -> int | None:
        """Return how many right answers of a variant's baseline turn wrong by rounding alone, or None if unmeasured."""
        found: int | None = self.variants[self.baseline(label)].get("noise", {}).get("broken", {}).get(split)
        return found

    def harms(self, label: str, split: str) -> dict[str, int]:
        """Return how many of a split's replies loop or give a banned answer, and how many stopped looping."""
        return {"loops": 0, "banned": 0, "mended": 0} | dict(self.variants[label].get("harms", {}).get(split, {}))

    def probes(self, label: str) -> dict[str, dict[str, int]]:
        return dict(self.variants[label].get("probes", {}))

    def left_shut(self, label: str, split: str) -> int:
        """Return how many of a split's questions are still wrong and did not open the scope."""
        rows = (row for row in self.predictions if (row["variant"], row["split"]) == (label, split))
        return sum(row.get("opens") == [] and not row["correct"] for row in rows)

    def probe_total(self, label: str, key: str) -> int:
        return sum(counts.get(key, 0) for counts in self.probes(label).values())

    def rise(self, label: str) -> float | None:
        """Return the share by which perplexity rose, or None for a server, which tells none."""
        before, after = (self.variants[name]["perplexity"] for name in (self.baseline(label), label))
        return float(after / before - 1) if before and after else None
