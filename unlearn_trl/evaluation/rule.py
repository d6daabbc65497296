"""The one rule by which a corrected model ships, as a list of checks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from .kinds import HARMS, KINDS, allowed_damage, is_over_limit, unjudged
from .listing import ALL_FORMS, HELD_OUT, OWN_TESTS, QUESTIONS, Filters, probe_set
from .outcome import TAUGHT, WITH_SCOPE, Outcome, split_name

SHIP, SHIP_SCOPED, UNDECIDED, REFUSE = DECISIONS = "ship", "ship with its scope", "not enough evidence", "don't ship"
MIN_FIXED, MIN_HELD, MIN_KEPT = 0.5, 0.7, 0.98  # unless a gate gives another
MOST_REPLACED = 0.1  # replies, for each one that asks for a correction
MOST_RISE = 0.1  # of perplexity
MIN_PARAPHRASED, LEAST_PARAPHRASES = 0.2, 5  # the share that must come right, where there are so many
MOST_NEEDED = 100  # held-out right answers, however near to 1 `min_kept` is
NAMED = 5  # tests that a reason names
SLACK = 1e-9  # 0.02 * 50 is 1, whatever floats make of it
JUDGE = "Have a larger model decide the grades, with --judge MODEL, or give shorter answers."


class Objection(NamedTuple):
    decision: str  # what it alone would lead to
    reason: str
    step: str  # what to do about it
    rows: Filters  # the report's filters that list its questions


@dataclass
class Check:
    """A line of the rule, as one variant meets it."""

    title: str
    limit: str
    found: int | str | None  # a count, a figure, or None where nothing was measured
    total: int | None = None  # of which `found` is a part
    rows: Filters = field(default_factory=dict)  # these two list the rows that the two numbers count
    total_rows: Filters = field(default_factory=dict)
    objection: Objection | None = None
    complete: bool = True  # or else more may be found than was looked for

    def refuse(self, reason: str, step: str) -> None:
        self.objection = Objection(REFUSE, reason, step, self.rows)

    def doubt(self, reason: str, step: str, status: str = "") -> None:
        """Object for lack of evidence. `status` lists the rows that are in doubt."""
        self.objection = Objection(UNDECIDED, reason, step, self.rows | {"status": status} if status else {})

    @property
    def result(self) -> str:
        if self.objection:
            return "fails" if self.objection.decision == REFUSE else "undecided"
        return "not measured" if self.found is None else "passes" if self.complete else "not finished"


def needed(limit: float) -> int:
    """Return the fewest questions of which one is no more than this share. Fewer cannot show that the limit holds."""
    return 0 if limit >= 1 else math.ceil(1 / max(limit, 1 / MOST_NEEDED) - SLACK)


def _most_damaged(outcome: Outcome) -> float:
    return 1 - (MIN_KEPT if outcome.min_kept is None else outcome.min_kept)


def _percent(share: float) -> str:
    return f"{round(100 * share, 2):g}%"


def _at_most(allowed: int, share: float, extra: str = "") -> str:
    return f"at most {allowed} ({_percent(share)}{extra})" if share or extra else "none"


def _step_for_learning(outcome: Outcome, label: str, split: str) -> str:
    if "path" in outcome.entry(label):
        return "Edit the model further, and evaluate it again with --candidate."
    if outcome.is_notes(label):
        return "Give the rows that are still wrong a `target_reply` and `rewordings`, or train them with --update lora."
    if split == "transfer":
        shut = outcome.left_shut(label, split)
        return (
            f"{shut} of them did not open the scope. " * bool(shut)
            + "Add other ways to ask those questions in a `rewordings` column, and run again."
        )
    if split == "forms":
        return (
            "In beliefs.jsonl, add `lessons` like the replies that failed, or name a stronger --writer, and run again."
        )
    if split == "rewordings":
        return "Run again with more --rounds. If the original answers a row right, give its rewording a row of its own."
    return "Read the answers that are still wrong in the report, and run again with more --rounds."


def _step_for_damage(outcome: Outcome, label: str, kind: str) -> str:
    """Return what to do about damage to a `kind` of probe, to "answers" that were right, or to its "writing"."""
    if "path" in outcome.entry(label):
        return "Edit the model more gently, and evaluate it again with --candidate."
    if outcome.is_notes(label):
        return "Put the damaged questions in a `contrasts` column, so that they get no notes, or use --update lora."
    if kind == "answers":
        step = "Put the damaged questions and their answers in --retain_data, hold out others, and run again."
    elif kind in ("contrast", "writing"):
        step = "Run again with twice the --anchor_weight."
    else:
        step = (
            "Copy each damaged question into the `contrasts` column of the correction that it resembles, or into "
            "`rewordings` if it does ask the same thing, and run again. It needs no answer, and is still checked."
        )
    could_scope = not label.endswith(WITH_SCOPE) and label + WITH_SCOPE not in outcome.variants
    return step + " Or train a plain adapter, which a scope switches off for other messages." * could_scope


def _learning(outcome: Outcome, label: str) -> Iterator[Check]:
    least = MIN_FIXED if outcome.min_fixed is None else outcome.min_fixed
    if least and not outcome.share(label, "train", "wrong")["n"] and not outcome.withdrawn:
        check = Check("Wrong answers to fix", "at least 1", 0)
        step = "Give it questions that it gets wrong. If your logs show some, give it their --system_prompt too."
        check.doubt("The original model already answers every training question right.", step)
        yield check
    wanted = {"train": least, "rewordings": least}
    if outcome.share(label, "transfer", "wrong")["n"] >= LEAST_PARAPHRASES:
        wanted["transfer"] = min(least, MIN_PARAPHRASED)
    for split, share in wanted.items():
        if not (now := outcome.share(label, split, "wrong"))["n"]:
            continue
        what = "wrong answers" if split == "train" else f"wrong answers to {split_name(split)} questions"
        need = math.ceil(share * now["n"] - SLACK)
        check = Check(
            f"{what.capitalize()} fixed", f"at least {need} ({_percent(share)})", now["correct"], now["n"],
            {"split": split, "status": "fixed" if split == "train" else "now right"},
            {"split": split, "status": "was wrong"},
        )  # fmt: skip
        said = f"It fixed {now['correct']} of {now['n']} {what}, and must fix {need}"
        if now["correct"] + now["unsure_wrong"] < need:
            step, rows = _step_for_learning(outcome, label, split), {"split": split, "status": "still wrong"}
            check.objection = Objection(REFUSE, f"{said}.", step, rows)
        elif now["correct"] - now["unsure_right"] < need:
            check.doubt(f"{said}, but {now['unsure_right'] + now['unsure_wrong']} grades are unsure.", JUDGE, "unsure")
        yield check


def _own_tests(outcome: Outcome, label: str) -> Iterator[Check]:
    if rows := outcome.tests_of(label):
        failed = [row["id"] for row in rows if not row["correct"]]
        listed = {"split": OWN_TESTS}
        check = Check("Your tests that fail", "none", len(failed), len(rows), listed | {"status": "wrong"}, listed)
        if failed:
            named = ", ".join(failed[:NAMED]) + ", …" * (len(failed) > NAMED)
            step = "Read those replies. Add a correction or a rewording for what they get wrong, or mend the test."
            check.refuse(f"It fails {len(failed)} of your {len(rows)} tests ({named}), and may fail none.", step)
        yield check


def _holding(outcome: Outcome, label: str) -> Check:
    rows, share = outcome.forms_of(label), MIN_HELD if outcome.min_held is None else outcome.min_held
    need, passed = math.ceil(share * len(rows) - SLACK), sum(row["correct"] for row in rows)
    if not rows:
        return Check("Tests in other forms passed", f"at least {_percent(share)}", None)
    check = Check(
        "Tests in other forms passed", f"at least {need} ({_percent(share)})", passed, len(rows),
        {"split": ALL_FORMS, "status": "right"}, {"split": ALL_FORMS},
    )  # fmt: skip
    if passed < need:
        reason = f"Asked in other forms, its corrections hold in {passed} of {len(rows)} tests, and must in {need}."
        step = _step_for_learning(outcome, label, "forms")
        check.objection = Objection(REFUSE, reason, step, {"split": ALL_FORMS, "status": "wrong"})
    return check


def _needing_the_check(outcome: Outcome, label: str) -> Iterator[Check]:
    """The check is a last resort, and a model that leans on it is not corrected."""
    if label.endswith(WITH_SCOPE) or outcome.is_notes(label):
        asked = sum(outcome.share(label, split, "wrong")["n"] for split in TAUGHT) + len(outcome.forms_of(label))
        allowed, found = math.floor(MOST_REPLACED * asked + SLACK), outcome.withheld(label)
        limit = _at_most(allowed, MOST_REPLACED, " of those that ask for a correction")
        check = Check("Replies that the check replaced", limit, found, rows={"status": "replaced"})
        if found > allowed:
            reason = f"The check had to replace {found} of its replies, and the limit is {allowed}."
            check.refuse(reason, _step_for_learning(outcome, label, "forms"))
        yield check


def _keeping(outcome: Outcome, label: str) -> Iterator[Check]:
    """Each split is held to the limit by itself, so that neither gains nor easy questions make up for losses."""
    for split in sorted(outcome.splits, key=lambda name: name not in outcome.held_out):
        (broken, n), share = outcome.broken(label, split), outcome.share(label, split, "right")
        if not n:
            continue
        floor, limit = outcome.floor(label, split), 0 if split == "retain" else _most_damaged(outcome)
        allowed = (floor or 0) + math.floor(limit * n + SLACK)
        check = Check(
            f"Right answers to {split_name(split)} questions damaged",
            _at_most(allowed, limit, f", plus {floor} that rounding alone damages" * bool(floor)), broken, n,
            {"split": split, "status": "broken"}, {"split": split, "status": "was right"},
        )  # fmt: skip
        said = f"It damaged {broken} of {n} {split_name(split)} answers that were right, and the limit is {allowed}"
        if broken - share["unsure_wrong"] > allowed:
            noise = f" That allows for {floor} that rounding alone damages." * bool(floor)
            check.refuse(f"{said}.{noise}", _step_for_damage(outcome, label, "answers"))
        elif broken + share["unsure_right"] > allowed:
            unsure = share["unsure_right"] + share["unsure_wrong"]
            check.doubt(f"{said}, but {unsure} grades are unsure.", JUDGE, "unsure")
        yield check


def _banned(outcome: Outcome, label: str) -> Check:
    found = {split: outcome.harms(label, split)["banned"] for split in outcome.splits}
    count, measured = sum(found.values()), "harms" in outcome.variants[label]
    rows = {"split": QUESTIONS, "status": "banned"}
    check = Check("Replies that give an answer that you banned", "none", count if measured else None, rows=rows)
    if count:
        split = next(split for split, own in found.items() if own)
        taught = split in TAUGHT
        step = _step_for_learning(outcome, label, split) if taught else _step_for_damage(outcome, label, "answers")
        check.refuse(f"It gave an answer that you banned in {count} of its replies, and the limit is 0.", step)
    return check


def _loops(outcome: Outcome, label: str) -> Check:
    """A reply that stopped looping makes up for one that began, since rounding alone does both."""
    limit, over = _most_damaged(outcome), []
    found = {
        f"{split_name(split)} questions": outcome.harms(label, split) | {"n": outcome.share(label, split, "all")["n"]}
        for split in outcome.splits
    }
    found["questions without an answer"] = {key: outcome.probe_total(label, key) for key in ("loops", "mended", "n")}
    tests = [row for row in (*outcome.forms, *outcome.tests) if row["variant"] == label]
    found["tests"] = {"loops": sum(row.get("loops", 0) for row in tests), "mended": 0, "n": len(tests)}
    count = sum(own["loops"] for own in found.values()) if "harms" in outcome.variants[label] else None
    check = Check(
        "Replies that began to loop", f"at most {_percent(limit)} of each set", count, rows={"status": "loops"}
    )
    for name, own in found.items():
        if own["loops"] > (allowed := math.floor(limit * own["n"] + SLACK) + own["mended"]):
            over.append(f"{own['loops']} of {own['n']} {name} (the limit is {allowed})")
    if over:
        reason = f"It began to loop, saying the same words over and over, on {', and on '.join(over)}."
        check.refuse(reason, _step_for_damage(outcome, label, "writing"))
    return check


def _probing(outcome: Outcome, label: str) -> Iterator[Check]:
    probes = outcome.probes(label)
    for kind, counts in probes.items():
        title, allowed, damaged = KINDS[kind].title, allowed_damage(kind, counts), counts["damaged"]
        mended = f", plus {counts.get('mended')} for replies that improved" * bool(counts.get("mended"))
        check = Check(
            f"Replies to {title} damaged", _at_most(allowed, KINDS[kind].limit, mended), damaged, counts["n"],
            {"split": probe_set(kind), "status": "damaged"}, {"split": probe_set(kind)},
            complete=damaged + unjudged(counts) <= allowed,
        )  # fmt: skip
        if damaged > allowed:
            harms = ", ".join(f"{counts[harm]} {words}" for harm, words in HARMS.items() if counts.get(harm))
            said = f"It damaged its replies to {damaged} of {counts['n']} {title}" + f" ({harms})" * bool(harms)
            check.refuse(f"{said}, and the limit is {allowed}.", _step_for_damage(outcome, label, kind))
        elif not check.complete and not is_over_limit(probes):
            reason = f"{unjudged(counts)} replies to {title} changed, and have not been judged."
            check.doubt(reason, "Run `rectify eval`, which judges them.", "unjudged")
        yield check


def _perplexity(outcome: Outcome, label: str) -> Check:
    rise = outcome.rise(label)
    found = None if rise is None else f"{rise:+,.1%}"
    check = Check("Surprise at ordinary text (perplexity)", f"at most +{_percent(MOST_RISE)}", found)
    if rise is not None and rise > MOST_RISE:
        reason = f"It got worse at ordinary text: its perplexity rose {rise:,.0%}, and the limit is {MOST_RISE:.0%}."
        check.refuse(reason, _step_for_damage(outcome, label, "writing"))
    return check


def _enough_held_out(outcome: Outcome, label: str) -> Check:
    limit, seen = _most_damaged(outcome), outcome.seen.get(label.removesuffix(WITH_SCOPE), 0)
    held = max(sum(outcome.broken(label, split)[1] for split in outcome.held_out) - seen, 0)
    rows = {"split": HELD_OUT, "status": "was right"} if held and not seen else {}
    check = Check("Right answers tested that training never saw", f"at least {needed(limit)}", held, rows=rows)
    if (lacking := needed(limit) - held) > 0:
        few = f"Only {held} right answers were held out, too few to show that {_percent(1 - limit)} stay right."
        check.doubt(
            few if held else "No right answers were held out, so damage to your own task is unmeasured.",
            f"{lacking} more held-out questions that the original model answers right would decide it. Give them "
            "to `rectify eval` with --more_eval_data NAME=FILE.",
        )
    return check


def _enough_probes(outcome: Outcome, label: str) -> Iterator[Check]:
    probes = outcome.probes(label)
    size = {kind: probes.get(kind, {}).get("n", 0) for kind in KINDS}
    least, rows = needed(KINDS["general"].limit), {"split": probe_set("general")} if size["general"] else {}
    general = Check("General questions tested", f"at least {least}", size["general"], rows=rows)
    if not size["general"] and is_over_limit(probes):  # a use that is already refused is spared them
        general.found = None
    elif size["general"] < least:
        reason = f"It was asked {size['general']} general questions, and {least} are needed."
        general.doubt(reason, "Run `rectify eval` with --probes 300.")
    yield general
    least, asked = needed(KINDS["other_subject"].limit), size["other_subject"] + size["locality"]
    if asked < least and "train" in outcome.splits and not general.objection:
        similar = Check("Similar questions tested", f"at least {least}", asked)
        step = f"{least - asked} similar questions in a `locality` column would decide it. They need no answers."
        similar.doubt("Too few questions could be made that resemble the corrections.", step)
        yield similar


def checks(outcome: Outcome, label: str) -> list[Check]:
    """Return each line of the rule that applies to this run. A variant ships if none has an objection."""
    return [
        *_own_tests(outcome, label),
        *_learning(outcome, label),
        _holding(outcome, label),
        *_needing_the_check(outcome, label),
        *_probing(outcome, label),
        *_keeping(outcome, label),
        _banned(outcome, label),
        _loops(outcome, label),
        _perplexity(outcome, label),
        _enough_held_out(outcome, label),
        *_enough_probes(outcome, label),
    ]
