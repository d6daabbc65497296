"""Every reply of a run, tagged with what became of it. Each count that people read is a count of one tag."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..data.records import SIDES, Json, Prediction, from_row
from .kinds import FORMS, HARMS, KINDS, NEEDING_THE_FACT, is_unjudged
from .outcome import TAUGHT, Outcome, split_name, unsure

Filters = dict[str, str]  # of the report's list: `split` names a set or a group of sets, and `status` a tag
QUESTIONS, HELD_OUT, PROBES, ALL_FORMS = "all:questions", "all:held-out", "all:probes", "all:forms"
OWN_TESTS = "own:tests"

# The tags by group, each with the words that people read.
TAGS = {
    "Outcome": {
        "fixed": "fixed", "damaged": "damaged", "still wrong": "still wrong", "still right": "still right",
        "now right": "now right, though never taught", "changed": "changed", "unchanged": "unchanged",
    },
    "Damaged, because it": HARMS,
    "Grade": {
        "right": "right", "wrong": "wrong", "was right": "right before", "was wrong": "wrong before",
        "unsure": "unsure", "cut off": "cut off", "unjudged": "changed, and not judged",
    },
    "Other": {
        "holds": "holds in every form", "slips": "does not hold in every form", "replaced": "replaced by the check",
        "opened": "opened the scope", "gained": "turned right since the previous run",
        "lost": "turned wrong since the previous run", "logs differ": "graded otherwise in your logs",
        "no belief": "had no usable belief", "no spurious": "had no spurious belief",
    },
}  # fmt: skip


@dataclass
class Reply:
    text: str
    right: bool | None = None  # a probe has no grade
    marks: list[str] = field(default_factory=list)


@dataclass
class Row:
    """A question, as one variant and its baseline answered it. The first tag is its outcome."""

    split: str
    id: str
    question: str
    before: Reply | None
    after: Reply
    tags: list[str]
    details: Json = field(default_factory=dict)


def probe_set(kind: str) -> str:
    return f"probe:{kind}"


def form_set(form: str) -> str:
    return f"form:{form}"


def _holding(conditions: dict[str, object]) -> list[str]:
    return [name for name, holds in conditions.items() if holds]


def _training(outcome: Outcome, label: str) -> dict[str, Json]:
    """Return by question the beliefs that a variant was trained on, and the reply that it was taught."""
    entry = outcome.entry(label)
    if outcome.is_notes(label):
        return defaultdict(dict)
    beliefs = entry.get("trained_on", {}).get("beliefs", {}) if outcome.edited else outcome.beliefs
    most = (entry.get("settings") or outcome.record["settings"]).get("num_beliefs", 1)
    found: dict[str, Json] = defaultdict(dict)
    for name, row in (beliefs or {}).items():
        for side in SIDES:
            found[name][side] = [
                [b["text"], b.get("effect"), *([b["kind"]] if "kind" in b else [])] for b in row[side][:most]
            ]
    for name, taught in entry.get("taught", {}).items():
        found[name]["taught"] = taught
    for name in entry.get("unheld", {}):
        found[name]["unheld"] = True
    return found


def _graded(row: Json) -> Reply:
    marks = _holding({"cut off": row.get("cut_off"), "unsure": row.get("unsure")})
    return Reply(row["prediction"], row["correct"], marks)


def _withheld(row: Json) -> Json:
    return {} if row.get("withheld") is None else {"withheld": row["withheld"]}


def _changes(old: Json, new: Json) -> list[str]:
    """Return the tags that compare a graded reply with its baseline's."""
    was_right, is_right, changed = old["correct"], new["correct"], old["prediction"] != new["prediction"]
    harms = ["broken"] * (was_right and not is_right) + new.get("harms", [])
    return _holding({
        "damaged": harms,
        "fixed" if new["split"] == "train" else "now right": is_right and not was_right,
        "still right": is_right and was_right,
        "still wrong": not is_right and not was_right,
        "was right" if was_right else "was wrong": True,
        "changed" if changed else "unchanged": True,
        "unsure": changed and unsure(from_row(Prediction, old), from_row(Prediction, new)),
    }) + harms  # fmt: skip


def _questions(outcome: Outcome, label: str) -> Iterator[Row]:
    baseline, training = outcome.baseline(label), _training(outcome, label)
    own, before, previous = (
        {(row["split"], row["id"]): row for row in outcome.predictions if row["variant"] == name}
        for name in (label, baseline, outcome.previous(label))
    )
    for key, row in own.items():
        old, after, last = before[key], _graded(row), previous.get(key, row)
        details: Json = {name: value for name, value in (old | row).items() if name in ("answer", "logged", "opens")}
        details |= _withheld(row)
        details |= training.get(row["id"], {}) if row["split"] == "train" else {}
        tags = _changes(old, row) if label != baseline else []
        tags += _holding({
            "right" if row["correct"] else "wrong": True,
            "unsure": label == baseline and row.get("unsure"),
            "cut off": row.get("cut_off"),
            "opened": row.get("opens"),
            "replaced": _withheld(row),
            "gained" if row["correct"] else "lost": row["correct"] != last["correct"],
            "logs differ": row.get("logged_correct", row["correct"]) != row["correct"],
            "no belief": details.get("spurious") == details.get("true") == [],
            "no spurious": details.get("spurious") == [],
        })  # fmt: skip
        yield Row(*key, row["question"], _graded(old) if label != baseline else None, after, tags, details)


def _probes(outcome: Outcome, label: str) -> Iterator[Row]:
    for row in (row for row in outcome.probed if row["variant"] == label):
        before, after = (
            Reply(row[side], marks=["cut off"] * (side in row.get("cut_off", ()))) for side in ("before", "after")
        )
        changed = before.text != after.text
        tags = _holding({
            "damaged": row["harms"],
            "changed" if changed else "unchanged": True,
            "unjudged": is_unjudged(row),
            "cut off": after.marks,
            "opened": row.get("opens"),
            "replaced": _withheld(row),
        })  # fmt: skip
        details: Json = {name: row[name] for name in ("opens", "taken", "withheld") if name in row}
        split, near = probe_set(row["kind"]), row.get("near") or ""
        yield Row(split, near, row["question"], before, after, tags + row["harms"], details)


def _test_reply(row: Json) -> Reply:
    return Reply(row["reply"], row["correct"], _holding({"cut off": row.get("cut_off")}))


def _tested(split: str, row: Json, before: Json | None = None) -> Row:
    tags = _holding({
        "right" if row["correct"] else "wrong": True,
        "loops": row.get("loops"),
        "cut off": row.get("cut_off"),
        "replaced": _withheld(row),
    })  # fmt: skip
    details: Json = {name: row[name] for name in ("earlier", "problems", "withheld") if name in row}
    return Row(
        split, row["id"], row["question"], _test_reply(before) if before else None, _test_reply(row), tags, details
    )


def _tests(outcome: Outcome, label: str) -> Iterator[Row]:
    baseline = outcome.baseline(label)
    before = {row["id"]: row for row in outcome.tests_of(baseline) if label != baseline}
    yield from (_tested(OWN_TESTS, row, before.get(row["id"])) for row in outcome.tests_of(label))
    yield from (_tested(form_set(row["form"]), row) for row in outcome.forms if row["variant"] == label)


def _with_holding(rows: list[Row]) -> list[Row]:
    """Tag each correction that has tests. It holds if the model itself passes them all, and slips nowhere else."""
    forms, tested, slipped = set(map(form_set, NEEDING_THE_FACT)), set[str](), set[str]()
    for row in rows:
        tested |= {row.id} if row.split in forms else set()
        is_failed = "wrong" in row.tags and (row.split in forms or row.split in TAUGHT)
        if row.split != OWN_TESTS and (is_failed or {"banned", "loops", "replaced"}.intersection(row.tags)):
            slipped.add(row.id.rpartition("#")[0] if row.split in ("transfer", "rewordings") else row.id)
    for row in rows:
        if row.split == "train" and row.id in tested:
            row.tags.append("slips" if row.id in slipped else "holds")
    return rows


class Listing:
    def __init__(self, outcome: Outcome) -> None:
        self.rows = {
            label: _with_holding([*_questions(outcome, label), *_probes(outcome, label), *_tests(outcome, label)])
            for label in outcome.variants
        }
        listed = {row.split for rows in self.rows.values() for row in rows}
        probes = {probe_set(name): kind.title for name, kind in KINDS.items() if probe_set(name) in listed}
        forms = {form_set(name): f"corrections asked {how}" for name, how in FORMS.items() if form_set(name) in listed}
        self.sets = {split: f"{split_name(split)} questions" for split in outcome.splits} | probes | forms
        self.sets |= {OWN_TESTS: "your tests"} if outcome.tests else {}
        needing = [name for name in map(form_set, NEEDING_THE_FACT) if name in forms]
        groups = {
            QUESTIONS: ("all questions with an answer", outcome.splits),
            HELD_OUT: ("all held-out questions", outcome.held_out),
            PROBES: ("all questions without an answer", list(probes)),
            ALL_FORMS: ("corrections in all forms that need them", needing),
        }
        self.groups = {name: group for name, group in groups.items() if group[1]}  # each with its title and its sets

    def select(self, label: str, split: str = "", status: str = "") -> list[Row]:
        """Return the rows that the report lists under these filters."""
        sets = self.groups[split][1] if split in self.groups else [split]
        rows = [row for row in self.rows[label] if row.split in sets] if split else self.rows[label]
        return [row for row in rows if status in row.tags] if status else rows

    def count(self, label: str, split: str = "", status: str = "") -> int:
        return len(self.select(label, split, status))
