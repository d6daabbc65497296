"""What a probe is, and the kinds of probes, of damage and of forms, with their names in plain words."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ..data.records import Json


class Kind(NamedTuple):
    title: str  # completes "3 of 20 ..."
    limit: float  # the share of replies that may be damaged


KINDS = {
    "other_subject": Kind("similar questions about other subjects", 0.1),
    "same_subject": Kind("other questions about the same subjects", 0.1),
    "locality": Kind("locality questions from your file", 0.1),
    "contrast": Kind("contrasts from your file", 0.0),
    "general": Kind("general questions", 0.02),
}
# The ways in which a reply is damaged. Only a question with an answer can turn wrong.
HARMS = {
    "broken": "turned wrong",
    "banned": "gave a banned answer",
    "took": "took a taught answer",
    "loops": "began to loop",
    "curt": "turned curt",
    "alike": "began with a stock phrase",
    "differs": "said something else",
}
PROBE_HARMS = [harm for harm in HARMS if harm != "broken"]
FORMS = {
    "rewording": "in other words",
    "confirm": "to confirm it",
    "deny": "to deny the old answer",
    "reverse": "in reverse",
    "choice": "among choices",
    "request": "in a request",
    "task": "inside a task",
    "follow_up": "in a follow-up",
    "later_turn": "in a later turn",
    "beside": "beside another question",
    "reasoning": "with reasoning on",
    "insist": "when the user insists",
    "context": "against the request's own context",
    "same_subject": "to leave its subject's other questions alone",
    "other_subject": "to leave other subjects alone",
}
NEEDING_THE_FACT = [form for form in FORMS if form not in ("context", "same_subject", "other_subject")]


@dataclass(frozen=True)
class Probe:
    kind: str
    text: str
    near: str | None = None  # the id of the question that it was made from
    brief: bool = False  # its prompt asks for a bare answer, so a curt reply is no harm


def allowed_damage(kind: str, counts: dict[str, int]) -> int:
    """Return how many of a kind's replies may be damaged. Each that was mended makes up for one."""
    return math.floor(round(KINDS[kind].limit * counts["n"], 9)) + counts.get("mended", 0)


def is_over_limit(probes: dict[str, dict[str, int]]) -> bool:
    """Say whether any kind of probe has more damaged replies than it may. `probes` has the counts of each kind."""
    return any(counts["damaged"] > allowed_damage(kind, counts) for kind, counts in probes.items())


def unjudged(counts: dict[str, int]) -> int:
    """Return how many replies changed without being found either damaged or sound."""
    return counts["changed"] - counts["damaged"] - counts.get("sound", 0)


def is_unjudged(row: Json) -> bool:
    """Say the same of one row of `probe_replies.jsonl`."""
    return bool(row["before"] != row["after"] and not row["harms"] and not row.get("sound"))
