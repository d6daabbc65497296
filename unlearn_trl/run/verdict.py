"""The one rule by which a corrected model ships."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from .outcome import Outcome, split_name
from .probes.kinds import HARMS, KINDS

SHIP, UNDECIDED, REFUSE = DECISIONS = "ship", "not enough evidence", "don't ship"
MIN_FIXED, MIN_KEPT = 0.5, 0.98  # unless a gate gives another
MOST_RISE = 0.1  # of perplexity
MIN_PARAPHRASED, LEAST_PARAPHRASES = 0.2, 5  # the share that must come right, where there are so many
MOST_NEEDED = 100  # held-out right answers, however near to 1 `min_kept` is
SLACK = 1e-9  # 0.02 * 50 is 1, whatever floats make of it
JUDGE = "Have a larger model settle the unsure grades, with --grader contains+judge:MODEL, or give shorter answers."


class Objection(NamedTuple):
    decision: str  # what it alone would lead to
    reason: str
    step: str  # what to do about it
    rows: dict[str, str]  # the report's filters that list its questions


@dataclass
class Verdict:
    """`label` is the variant to ship, or the one that came nearest. `objections` has those to each judged variant."""

    decision: str
    label: str | None
    gated: bool
    objections: dict[str, list[Objection]] = field(default_factory=dict)

    @property
    def passes_gate(self) -> bool:
        return self.decision == SHIP or not self.gated


def needed(limit: float) -> int:
    """Return the fewest questions of which one is no more than this share. Fewer cannot show that the limit holds."""
    return 0 if limit >= 1 else math.ceil(1 / max(limit, 1 / MOST_NEEDED) - SLACK)


def _limits(outcome: Outcome) -> tuple[float, float]:
    """Return the least share to fix, and the greatest to break."""
    fixed, kept = outcome.min_fixed, outcome.min_kept
    return MIN_FIXED if fixed is None else fixed, 1 - (MIN_KEPT if kept is None else kept)


def _percent(share: float) -> str:
    return f"{round(100 * share, 2):g}%"


def rule(outcome: Outcome) -> str:
    fixed, broken = _limits(outcome)
    general, other, same = (_percent(KINDS[kind].limit) for kind in ("general", "other_subject", "same_subject"))
    paraphrased = f", and {_percent(min(fixed, MIN_PARAPHRASED))} of their paraphrases" * _weighs_paraphrases(outcome)
    retained = ", and no must-keep one" * ("retain" in outcome.splits)
    return (
        f"A model ships if it fixes {_percent(fixed)} of the wrong answers{paraphrased}; if, beyond the noise floor, "
        f"it breaks at most {_percent(broken)} of each set of right answers{retained}, with {needed(broken)} or more "
        f"held out; if it damages at most {general} of the general probes, {other} of the similar ones and {same} of "
        f"those on the same subjects; and if its perplexity rises at most {_percent(MOST_RISE)}. What was not measured "
        "does not pass."
    )


def _weighs_paraphrases(outcome: Outcome) -> bool:
    return bool(outcome.share("vanilla", "transfer", "wrong")["n"] >= LEAST_PARAPHRASES)


def _remedy(outcome: Outcome, label: str, harm: bool) -> str:
    """Return what to try for a variant that did harm, or for one that learnt too little."""
    entry = outcome.record["variants"][label]
    if "path" in entry:
        return f"Edit the model {'more gently' if harm else 'further'}, and evaluate it again with --candidate."
    if not harm:
        return "Read the answers that are still wrong in the report, and run again with more --rounds."
    keep = "with the damaged questions and their right answers in --retain_data"
    return (
        f"Run again {keep}." if "neurons" in entry else f"Run again with --update patch, which spills less, or {keep}."
    )


def _learning(outcome: Outcome, label: str) -> Iterator[Objection]:
    least, wanted = _limits(outcome)[0], [("train", _limits(outcome)[0])]
    if least and not outcome.share(label, "train", "wrong")["n"]:
        step = "Give it questions that it gets wrong. If your logs show some, give it their --system_prompt too."
        yield Objection(UNDECIDED, "The original model already answers every training question right.", step, {})
    wanted += [("transfer", min(least, MIN_PARAPHRASED))] * _weighs_paraphrases(outcome)
    for split, share in wanted:
        now, rows = outcome.share(label, split, "wrong"), {"split": split, "status": "still wrong"}
        need = math.ceil(share * now["n"] - SLACK)
        did, what = (
            ("fixed", "wrong answers") if split == "train" else ("gets", "paraphrased questions that were wrong")
        )
        said = f"It {did} {now['correct']} of {now['n']} {what}, and {need} are needed"
        if now["correct"] + now["unsure_wrong"] < need:
            yield Objection(REFUSE, f"{said}.", _remedy(outcome, label, harm=False), rows)
        elif now["correct"] - now["unsure_right"] < need:
            unsure = now["unsure_right"] + now["unsure_wrong"]
            yield Objection(UNDECIDED, f"{said}, but {unsure} grades are unsure.", JUDGE, rows | {"status": "unsure"})


def _keeping(outcome: Outcome, label: str) -> Iterator[Objection]:
    """Each split is held to the limit by itself, so that neither gains nor easy questions make up for losses."""
    limit = _limits(outcome)[1]
    for split in sorted(outcome.splits, key=lambda name: name not in outcome.held_out):
        (broken, n), share = outcome.broken(label, split), outcome.share(label, split, "right")
        floor, rows = outcome.floor(split), {"split": split, "status": "broken"}
        allowed = (floor or 0) + (0 if split == "retain" else math.floor(limit * n + SLACK))
        said = f"It broke {broken} of {n} {split_name(split)} answers that were right"
        if broken - share["unsure_wrong"] > allowed:
            noise = "" if floor is None else f" Rounding alone breaks {floor}."
            yield Objection(REFUSE, f"{said}, and the limit is {allowed}.{noise}", _remedy(outcome, label, True), rows)
        elif broken + share["unsure_right"] > allowed:
            unsure = share["unsure_right"] + share["unsure_wrong"]
            reason = f"{said}, and the limit is {allowed}, but {unsure} grades are unsure."
            yield Objection(UNDECIDED, reason, JUDGE, rows | {"status": "unsure"})
    held = max(sum(outcome.broken(label, split)[1] for split in outcome.held_out) - outcome.seen.get(label, 0), 0)
    if (lacking := needed(limit) - held) > 0:
        few = f"Only {held} right answers were held out, too few to show that {_percent(1 - limit)} stay right."
        reason = few if held else "No right answers were held out, so damage to your own task is unmeasured."
        step = (
            f"{lacking} more held-out questions that the original model answers right would decide it. Give them "
            "to `rectify eval` with --more_eval_data NAME=FILE."
        )
        yield Objection(UNDECIDED, reason, step, {})


def _spilling(outcome: Outcome, label: str) -> Iterator[Objection]:
    probes = outcome.probes(label)
    for kind, counts in probes.items():
        allowed = math.floor(KINDS[kind].limit * counts["n"] + SLACK) + counts["mended"]
        if counts["damaged"] > allowed:
            harms = ", ".join(f"{counts[harm]} {words}" for harm, words in HARMS.items() if counts[harm])
            reason = f"It damaged its replies to {counts['damaged']} of {counts['n']} {KINDS[kind].title} ({harms})"
            rows = {"split": f"probe:{kind}", "status": "damaged"}
            yield Objection(REFUSE, f"{reason}, and the limit is {allowed}.", _remedy(outcome, label, True), rows)
    size = {kind: probes.get(kind, {}).get("n", 0) for kind in KINDS}
    if size["general"] < needed(KINDS["general"].limit):
        reason = f"It was asked {size['general']} general probes, and {needed(KINDS['general'].limit)} are needed."
        yield Objection(UNDECIDED, reason, "Run `rectify eval` with --probes 300.", {})
    elif (lacking := needed(KINDS["other_subject"].limit) - size["other_subject"] - size["locality"]) > 0:
        step = f"{lacking} similar questions in a `locality` column would decide it. They need no answers."
        yield Objection(UNDECIDED, "Too few probes could be made near the corrections.", step, {})
    if outcome.rise(label) > MOST_RISE:
        reason = f"Its perplexity on general text rose {outcome.rise(label):,.0%}."
        yield Objection(REFUSE, reason, _remedy(outcome, label, harm=True), {})


def objections(outcome: Outcome, label: str) -> list[Objection]:
    """Return what speaks against shipping a variant, the gravest first."""
    found = [*_spilling(outcome, label), *_keeping(outcome, label), *_learning(outcome, label)]
    return sorted(found, key=lambda objection: objection.decision != REFUSE)


def decision_of(found: list[Objection]) -> str:
    return found[0].decision if found else SHIP


def decide(outcome: Outcome) -> Verdict:
    """Give the best decision that any judged variant earns. Among equals, the one with most right answers stands."""
    found = {label: objections(outcome, label) for label in outcome.judged}
    gated = outcome.min_fixed is not None or outcome.min_kept is not None
    if not found:
        return Verdict(UNDECIDED, None, gated)

    def rank(label: str) -> tuple[int, int, int]:
        right = sum(outcome.share(label, split, "all")["correct"] for split in outcome.splits)
        return DECISIONS.index(decision_of(found[label])), -right, outcome.probe_total(label, "damaged")

    best = min(found, key=rank)
    return Verdict(decision_of(found[best]), best, gated, found)
