"""The decision on a run's corrected models, by the rule that `rule.py` holds."""

from dataclasses import dataclass, field, replace

from .outcome import MERGED, WITH_SCOPE, Outcome
from .rule import DECISIONS, MIN_KEPT, REFUSE, SHIP, SHIP_SCOPED, UNDECIDED, Objection, checks, needed


@dataclass
class Verdict:
    """`label` is the variant and use to ship, or the nearest. `objections` has those to each one that was judged."""

    decision: str
    label: str | None
    gated: bool
    objections: dict[str, list[Objection]] = field(default_factory=dict)

    @property
    def passes_gate(self) -> bool:
        return self.decision in (SHIP, SHIP_SCOPED) or (self.decision == UNDECIDED and not self.gated)


def held_out_needed(min_kept: float | None) -> int:
    return needed(1 - (MIN_KEPT if min_kept is None else min_kept))


def objections(outcome: Outcome, label: str) -> list[Objection]:
    """Return what speaks against shipping a variant, the gravest first."""
    found = [check.objection for check in checks(outcome, label) if check.objection]
    return sorted(found, key=lambda objection: objection.decision != REFUSE)


def decision_of(label: str, found: list[Objection]) -> str:
    return found[0].decision if found else SHIP_SCOPED if label.endswith(WITH_SCOPE) else SHIP


def variant_decision(outcome: Outcome, label: str) -> str:
    """Return the better of the decisions on a variant's two uses."""
    uses = [use for use in (label, label + WITH_SCOPE) if use in outcome.variants]
    return min((decision_of(use, objections(outcome, use)) for use in uses), key=DECISIONS.index)


def decide(outcome: Outcome) -> Verdict:
    """Give the best decision that any judged variant earns. Among equals, the one with the fewest objections and then
    the most right answers stands. A merged model stands for its adapter, unless their decisions differ.
    """
    found = {label: objections(outcome, label) for label in outcome.judged}
    decisions = {label: decision_of(label, own) for label, own in found.items()}
    found = {label: own for label, own in found.items() if decisions.get(label + MERGED) != decisions[label]}
    gated = any(gate is not None for gate in (outcome.min_fixed, outcome.min_held, outcome.min_kept))
    if not found:
        return Verdict(UNDECIDED, None, gated)

    def rank(label: str) -> tuple[int, ...]:
        right = sum(outcome.share(label, split, "all")["correct"] for split in outcome.splits)
        right += sum(row["correct"] for row in outcome.forms_of(label) + outcome.tests_of(label))
        needs_our_server = outcome.is_notes(label) and decisions[label] == SHIP  # as much as an adapter's scope does
        return (
            DECISIONS.index(SHIP_SCOPED if needs_our_server else decisions[label]),
            decisions[label] == decisions.get(label + WITH_SCOPE),  # where both uses fail, the scoped one is nearer
            len(found[label]),
            outcome.withheld(label) - right,
            outcome.probe_total(label, "damaged"),
        )

    best = min(found, key=rank)
    return Verdict(decisions[best], best, gated, found)


def rivals(outcome: Outcome) -> list[str]:
    """Return the best notes and the best trained use, the better first, or nothing unless the run has both."""
    every = replace(outcome, about=None)
    own = [label.removesuffix(WITH_SCOPE) for label in every.judged if "path" not in outcome.entry(label)]
    sides = [[label for label in own if outcome.is_notes(label) == wanted] for wanted in (True, False)]
    if not all(sides):
        return []
    first, best = decide(replace(outcome, about=own)).label, [decide(replace(outcome, about=s)).label for s in sides]
    return sorted(filter(None, best), key=lambda label: label != first)
