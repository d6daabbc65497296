"""What a run's results mean, in plain words: what was fixed, what broke, and what to ship."""

from dataclasses import dataclass, field
from typing import Any

NOISE = 0.05  # a p above this is called noise
SHIP_FIXED, SHIP_KEPT, SHIP_PERPLEXITY = 0.5, 0.9, 1.1  # what shipping asks for, beside any gate
TRAINED = ("train", "retain")


def percent(share: dict[str, Any] | None) -> str:
    return f"{share['accuracy']:.1%} ({share['correct']}/{share['n']})" if share and share["n"] else "–"


def shortlisted(variant: dict[str, Any]) -> int | None:
    """Return the size of a stored variant's BM25 shortlist, if that left any of the pool out."""
    size = variant.get("knowledge", {}).get("shortlist")
    return size if size and size < variant["pool"] else None


def _points(change: dict[str, Any]) -> str:
    low, high = (100 * bound for bound in change["interval"])
    return f"{100 * change['difference']:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"


@dataclass
class Outcome:
    """One run's `run.json` and `results.json`."""

    record: dict[str, Any]
    variants: dict[str, Any]
    min_fixed: float | None = None
    min_kept: float | None = None
    notes: list[str] = field(default_factory=list)  # where the folder has changed since a variant was trained

    @property
    def edited(self) -> list[str]:
        return [label for label in self.variants if label != "vanilla"]

    def share(self, label: str, split: str, part: str) -> dict[str, Any]:
        return dict(self.variants[label]["splits"].get(split, {}).get(part, {"accuracy": None, "n": 0, "correct": 0}))

    def rise(self, label: str) -> float:
        return float(self.variants[label]["perplexity"] / self.variants["vanilla"]["perplexity"])

    def held_out(self) -> list[str]:
        splits = self.variants["vanilla"]["splits"]
        return [name for name in splits if name not in (*TRAINED, "transfer") and splits[name]["all"]["n"]]

    def columns(self) -> list[tuple[str, str, str]]:
        """Return the title, split and part of each measure that has questions."""
        columns = [("Fixed", "train", "wrong"), ("Kept", "train", "right"), ("Retained", "retain", "right")]
        for name in self.held_out():
            title = "Held-out" if name == "eval" else name
            columns += [(title, name, "all")] if self.share("vanilla", name, "wrong")["n"] else []
            columns.append((f"{title} kept", name, "right"))
        return [c for c in [*columns, ("Transfer", "transfer", "wrong")] if self.share("vanilla", *c[1:])["n"]]

    def table(self) -> list[list[str]]:
        columns = self.columns()
        rows = [
            [label, *(percent(self.share(label, *c[1:])) for c in columns), f"{variant['perplexity']:.1f}"]
            for label, variant in self.variants.items()
        ]
        return [["Variant", *(title for title, _, _ in columns), "Perplexity"], *rows]

    def gate_failures(self, label: str) -> list[str]:
        """`min_kept` must hold in every split, since right answers that were replayed are the easy ones to keep."""
        checks = [("fixed", "train", "wrong", self.min_fixed)]
        measured = [s for s in (*TRAINED, *self.held_out()) if self.share(label, s, "right")["n"]]
        checks += [("kept", split, "right", self.min_kept) for split in measured or ["train"]]
        return [
            f"{word} {percent(share) if share['n'] else 'is unmeasured'} on `{split}`, and --min_{word} is {least:g}"
            for word, split, part, least in checks
            if least and ((share := self.share(label, split, part))["accuracy"] or 0) < least
        ]

    def objections(self, label: str) -> list[str]:
        found = self.gate_failures(label)
        if self.min_fixed is None and (self.share(label, "train", "wrong")["accuracy"] or 0) < SHIP_FIXED:
            found.append("it fixed fewer than half")
        for split in (*TRAINED, *self.held_out()):
            kept, whole = self.share(label, split, "right"), self.share(label, split, "all")
            if split not in TRAINED and whole["n"] > kept["n"]:  # gains can make up for losses here
                change = whole["against"]["vanilla"]
                found += [f"it is worse on `{split}`"] if change["difference"] < 0 and change["p"] < NOISE else []
            elif kept["n"] and kept["accuracy"] < (1 if split == "retain" else self.min_kept or SHIP_KEPT):
                found.append(f"it broke {kept['n'] - kept['correct']} of {kept['n']} right answers in `{split}`")
        return found + [f"its perplexity rose {self.rise(label) - 1:.0%}"] * (self.rise(label) > SHIP_PERPLEXITY)

    def shippable(self) -> list[str]:
        return [label for label in self.edited if self.record["variants"][label]["method"] != "control"]

    def advice(self) -> str:
        if fit := [label for label in self.shippable() if not self.objections(label)]:
            best = max(fit, key=lambda v: sum(self.share(v, s, "all")["correct"] for s in self.variants[v]["splits"]))
            measured = any(self.share(best, split, "right")["n"] for split in (*TRAINED, *self.held_out()))
            advice = f"Ship {best}" + (", which answers the most questions right." if len(fit) > 1 else ".")
            return advice if measured else f"Ship {best} only after checking it on your own task."
        reasons = [f"{label}: {'; '.join(self.objections(label))}." for label in self.shippable()]
        return " ".join(["Ship none.", *reasons]) if reasons else "There is no corrected model yet."

    def changed_replies(self, label: str) -> list[tuple[str, str, str]]:
        before, after = (self.variants[name].get("replies", {}) for name in ("vanilla", label))
        return [(prompt, reply, after[prompt]) for prompt, reply in before.items() if after[prompt] != reply]

    def account(self, label: str) -> str:
        """Describe one variant in a few sentences."""
        fixed, variant = self.share(label, "train", "wrong"), self.record["variants"][label]
        said = [f"{label} fixed {fixed['correct']} of {fixed['n']} wrong answers."]
        for where, splits in (("in training", TRAINED), ("held out", self.held_out())):
            shares = [self.share(label, split, "right") for split in splits]
            if n := sum(share["n"] for share in shares):
                said.append(f"It broke {n - sum(share['correct'] for share in shares)} of {n} right answers {where}.")
        if len(said) == 1:
            said.append("There were no right answers to keep, so damage to your own task is unmeasured.")
        if (whole := self.share(label, "eval", "all"))["n"]:
            change = whole["against"]["vanilla"]
            noise = "more than noise" if change["p"] < NOISE else "within noise"
            said.append(f"Held-out accuracy changed by {_points(change)}, which is {noise}.")
            rivals = {name: gap for name, gap in whole["against"].items() if name != "vanilla"}
            for name, gap in rivals.items():
                word = (
                    "no clear difference from"
                    if gap["p"] >= NOISE
                    else "better than"
                    if gap["difference"] > 0
                    else "worse than"
                )
                said.append(f"That is {word} {name}: {_points(gap)}.")
            if "control" not in self.variants and change["difference"] > 0:
                said.append("No control was run, so the gain may be the answer format alone: add --method control sft.")
        if replies := self.variants[label].get("replies"):
            said.append(f"{len(self.changed_replies(label))} of {len(replies)} replies to general prompts changed.")
        if size := shortlisted(variant):
            said.append(f"Attribution saw a BM25 shortlist of {size} of the pool's {variant['pool']} texts.")
        if bare := variant.get("without_beliefs"):
            said.append(f"{bare} of the wrong answers had no usable belief.")
        if "neurons" in variant:
            said.append(f"Its {variant['neurons']} neurons make the merged model {variant['growth']:.1%} larger.")
        if unheld := list(variant.get("unheld", {}).values()):
            more = f" and {len(unheld) - 5} more, which run.json lists" * (len(unheld) > 5)
            said.append(f"No safe gate can hold {', '.join(f'“{text[:200]}”' for text in unheld[:5])}{more}.")
        if variant.get("too_long"):
            said.append(f"Training left out {len(variant['too_long'])} of the questions as too long.")
        return " ".join([*said, *filter(None, [variant.get("guard")])])

    def caveats(self) -> list[str]:
        cut = sum(split["all"]["cut_off"] for split in self.variants["vanilla"]["splits"].values())
        if not cut:
            return self.notes
        return [
            *self.notes,
            f"{cut} of the untouched model's replies were cut off, and none of those was suppressed. "
            "--max_answer_tokens sets the limit.",
        ]
