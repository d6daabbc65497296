"""A run's results in plain words, for the terminal and the report alike."""

import os
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from ..data.records import Json
from ..data.text import capitalised, shortened
from .kinds import FORMS, NEEDING_THE_FACT, unjudged
from .listing import ALL_FORMS, PROBES, QUESTIONS, Filters, Listing, form_set
from .outcome import MERGED, ORIGINAL, WITH_SCOPE, Outcome, split_name
from .rule import REFUSE, SHIP, SHIP_SCOPED
from .verdict import Verdict, decision_of, objections, rivals

CHANCE = 0.05  # a difference with a p above this may be chance
NAMED = 5  # questions that a sentence names


class Remark(NamedTuple):
    """A sentence. `counts` has the phrases in it that begin with a count, each with the filters that list its rows."""

    label: str
    text: str
    counts: dict[str, Filters] = {}  # noqa: RUF012


def percent(share: Json | None) -> str:
    return f"{share['accuracy']:.1%} ({share['correct']}/{share['n']})" if share and share["n"] else "–"


def shortlisted(variant: Json) -> int | None:
    """Return the size of a stored variant's BM25 shortlist, if that left any of the pool out."""
    size = variant.get("knowledge", {}).get("shortlist")
    return size if size and size < variant["pool"] else None


def shown_name(label: str) -> str:
    originals = {"vanilla": ORIGINAL, "served-original": f"served {ORIGINAL}"}
    return originals.get(label) or label.replace(WITH_SCOPE, " with its scope")


def without_twins(outcome: Outcome, verdict: Verdict) -> list[str]:
    """Return the variants to print. A merged model stands for its adapter, unless the verdict tells them apart."""
    twins = {label for label in outcome.edited if label + MERGED in outcome.edited} - set(verdict.objections)
    return [label for label in outcome.variants if label not in twins]


def columns(outcome: Outcome) -> list[tuple[str, str, str]]:
    """Return the title, split and part of each measure that has questions."""
    found = [("Fixed", "train", "wrong")]
    for split in outcome.splits:
        name = split_name(split)
        name = capitalised(name)
        found += [(f"{name}: still right", split, "right")]
        found += [(f"{name}: now right", split, "wrong")] * (split != "train")
    return [column for column in found if any(outcome.share(name, *column[1:])["n"] for name in outcome.originals)]


def table(outcome: Outcome, labels: list[str] | None = None) -> list[list[str]]:
    measures = columns(outcome)
    rows = [
        [use_name(outcome, label), *(percent(outcome.share(label, *c[1:])) for c in measures), perplexity(variant)]
        for label, variant in outcome.variants.items()
        if labels is None or label in labels
    ]
    return [["Model", *(title for title, _, _ in measures), "Perplexity"], *rows]


def perplexity(variant: Json) -> str:
    return f"{variant['perplexity']:.1f}" if variant["perplexity"] else "not measured"


def headline(verdict: Verdict) -> str:
    if verdict.label is None:
        return "Not enough evidence: there is no corrected model yet."
    name = f"the corrected model “{verdict.label.removesuffix(WITH_SCOPE)}”"
    if verdict.decision == REFUSE:
        models = {label.removesuffix(WITH_SCOPE) for label in verdict.objections}
        return f"Don't ship {name if len(models) == 1 else 'any of the corrected models'}."
    if verdict.decision == SHIP_SCOPED:
        return f"Ship {name} with its scope."
    return f"Ship {name}." if verdict.decision == SHIP else f"Not enough evidence to ship {name}."


def next_step(outcome: Outcome, verdict: Verdict) -> str:
    if verdict.label is None:
        return "Run `rectify train`, or name an edited model with --candidate."
    found, name = verdict.objections[verdict.label], verdict.label.removesuffix(WITH_SCOPE)
    if found:
        return found[0].step if verdict.decision == REFUSE else " ".join(dict.fromkeys(o.step for o in found))
    given = outcome.entry(verdict.label).get("path")
    if verdict.decision == SHIP_SCOPED:
        path = given or os.path.join(outcome.folder, "models", name)
        serve = f"Run `rectify serve --output_dir {shlex.quote(outcome.folder)} --variant {name}`, or load"
        return (
            f"Use it only with its scope, which switches it on where needed. {'Load' if given else serve} it with "
            f"`CorrectedModel.from_pretrained({path!r})`. Do not merge it, or load it with peft alone."
        )
    if outcome.is_notes(verdict.label):
        return f"Run `rectify serve --output_dir {shlex.quote(outcome.folder)} --variant {name}`."
    if outcome.is_served(verdict.label):
        return f"Send your users to the server at {given}, as it is."
    return f"Serve {given or f'models/{name}'} as it is" + ("." if given else ", or upload it with `rectify push`.")


def use_name(outcome: Outcome, label: str) -> str:
    """Return a variant's name, with how it is used if it was measured in both ways."""
    return f"{label} always on" if label + WITH_SCOPE in outcome.variants else shown_name(label)


def conclusion(outcome: Outcome, verdict: Verdict) -> list[str]:
    """Return the decision, its reasons and the next step, a line each."""
    lines = [headline(verdict)]
    for label in sorted(verdict.objections, key=lambda label: label != verdict.label):
        found = verdict.objections[label]
        lines += [f"{use_name(outcome, label)}: {decision_of(label, found).replace(SHIP_SCOPED, SHIP)}."] * (
            len(verdict.objections) > 1
        )
        lines += [f"- {objection.reason}" for objection in found]
    return [*lines, f"Next: {next_step(outcome, verdict)}"]


def _named(texts: list[str]) -> str:
    more = f" and {len(texts) - NAMED} more" * (len(texts) > NAMED)
    return ", ".join(f"“{shortened(text)}”" for text in texts[:NAMED]) + more


def _points(change: Json) -> str:
    low, high = (100 * bound for bound in change["interval"])
    # A bootstrap over a handful of changes is too sure, and its interval would belie the words beside it.
    trusted = (change["p"] < CHANCE) == (low > 0 or high < 0)
    return f"{100 * change['difference']:+.1f} points" + f" (95% interval {low:+.1f} to {high:+.1f})" * trusted


def _comparisons(outcome: Outcome, label: str) -> Iterator[str]:
    """Compare held-out accuracy with the rivals', where it has wrong answers and so says more than what broke."""
    if not outcome.share(label, "eval", "wrong")["n"]:
        return
    against, baseline = outcome.share(label, "eval", "all").get("against", {}), outcome.baseline(label)
    for name, gap in against.items():
        word = "not clearly different from" if gap["p"] >= CHANCE else "above" if gap["difference"] > 0 else "below"
        rival = "the " * (name == baseline) + shown_name(name)
        yield f"Its held-out accuracy is {word} that of {rival}: {_points(gap)}."
    lacking = [name for name in ("control", "answer") if name not in outcome.variants]
    if outcome.entry(label)["method"] == "belief" and against.get(baseline, {}).get("difference", 0) > 0 and lacking:
        yield f"The gain may not come from the beliefs. To tell, add --method {' '.join(lacking)}."


def _since_previous(outcome: Outcome, listing: Listing, label: str) -> Iterator[Remark]:
    if not outcome.previous(label):
        return
    questions = [row.question for row in listing.select(label, status="lost")]
    gained, lost = f"{listing.count(label, status='gained')} answers turned right", f"{len(questions)} turned wrong"
    named, counts = f": {_named(questions)}" * bool(questions), {gained: {"status": "gained"}, lost: {"status": "lost"}}
    yield Remark(label, f"Since the previous run, {gained} and {lost}{named}.", counts)
    if outcome.withdrawn:
        yield Remark(label, f"No longer among the questions, and so withdrawn: {_named(outcome.withdrawn)}.")


def _counted(listing: Listing, label: str, sentence: str, split: str = "", status: str = "") -> list[Remark]:
    """Fill a sentence with a count, unless that is 0. The phrase that begins with the count is in brackets."""
    if not (count := listing.count(label, split, status)):
        return []
    start, phrase, end = sentence.replace("]", "[").split("[")
    phrase = phrase.format(count)
    return [Remark(label, start + phrase + end, {phrase: {"split": split, "status": status}})]


def _training_remarks(outcome: Outcome, listing: Listing, label: str) -> Iterator[Remark]:
    variant = outcome.entry(label)
    if size := shortlisted(variant):
        yield Remark(label, f"Attribution saw a BM25 shortlist of {size} of the pool's {variant['pool']} texts.")
    yield from _counted(listing, label, "[{} of the wrong answers] had no usable belief.", status="no belief")
    if listing.count(label, status="no spurious") > listing.count(label, status="no belief"):
        sentence = "[{} of the wrong answers] had no spurious belief to unlearn."
        yield from _counted(listing, label, sentence, status="no spurious")
    if "neurons" in variant:
        yield Remark(label, f"Its {variant['neurons']} neurons make the merged model {variant['growth']:.1%} larger.")
    if unheld := list(variant.get("unheld", {}).values()):
        yield Remark(label, f"No safe gate can hold {_named(unheld)}.")
    if variant.get("too_long"):
        yield Remark(label, f"Training left out {len(variant['too_long'])} of the questions as too long.")
    if variant.get("guard"):
        yield Remark(label, variant["guard"])


def remarks(outcome: Outcome, listing: Listing, label: str) -> Iterator[Remark]:
    """Yield what else there is to say of a variant, beside its counts."""
    if any(map(unjudged, outcome.probes(label).values())):
        sentence = "[{} more replies] changed and got only the quick checks, so they may be damaged too."
        yield from _counted(listing, label, sentence, PROBES, "unjudged")
    yield from _counted(listing, label, "The grader is unsure of [{} of its changed replies].", status="unsure")
    yield from _since_previous(outcome, listing, label)
    yield from (Remark(label, text) for text in _comparisons(outcome, label))
    if label.endswith(WITH_SCOPE):  # the rest is about its training, and is said once
        yield from _counted(listing, label, "The scope opened for [{} questions] without an answer.", PROBES, "opened")
        yield Remark(label, "Where the scope stays shut, the reply is the original model's.")
    else:
        yield from _training_remarks(outcome, listing, label)


def forms_line(listing: Listing, label: str) -> str:
    """Say in how many of their other forms the corrections hold, or nothing if none was asked."""
    parts = [
        f"{listing.count(label, form_set(form), 'right')}/{asked} {how}"
        for form, how in FORMS.items()
        if form in NEEDING_THE_FACT and (asked := listing.count(label, form_set(form)))
    ]
    held, asked = listing.count(label, ALL_FORMS, "right"), listing.count(label, ALL_FORMS)
    whole, slipping = (listing.count(label, status=status) for status in ("holds", "slips"))
    said = f"{whole} of {whole + slipping} corrections hold in every form. They pass {held} of {asked} tests"
    return f"{said}: {', '.join(parts)}." * bool(parts)


def recommendation(outcome: Outcome) -> str:
    """Choose between notes and a trained model, or return nothing unless the run has both."""
    if not (labels := rivals(outcome)):
        return ""
    better, other = (f"“{use_name(outcome, label)}”" for label in labels)
    ships = [not objections(outcome, label) for label in labels]
    if not ships[0]:
        return f"Neither ships yet. {better} is the nearer of the two."
    if not ships[1]:
        return f"Use {better}, since {other} does not ship."
    if decision_of(labels[0], []) == SHIP and not outcome.is_notes(labels[0]):
        return f"Use {better}. Both ship, but it needs no routing, so any program can load it."
    return f"Use {better}. Both ship, and it gets at least as many replies right without the check's help."


def account(outcome: Outcome, label: str, listing: Listing | None = None) -> str:
    """Describe one variant in a few sentences."""
    listing = listing or Listing(outcome)
    fixed, damaged = outcome.share(label, "train", "wrong"), listing.count(label, status="damaged")
    asked = listing.count(label, QUESTIONS) + listing.count(label, PROBES)
    said = [
        f"{use_name(outcome, label)} fixed {fixed['correct']} of {fixed['n']} wrong answers.",
        f"Of all its {asked} replies, it changed {listing.count(label, status='changed')} and damaged {damaged}.",
    ]
    return " ".join([*said, *(remark.text for remark in remarks(outcome, listing, label))])


def _server_remarks(outcome: Outcome) -> Iterator[Remark]:
    for label in filter(outcome.is_served, outcome.edited):
        if outcome.is_served(outcome.baseline(label)):
            text = f"{label} is compared with a served original, so neither perplexity nor a noise floor was measured."
        else:
            text = (
                f"{label} is a server, and is compared with the original model as it ran here. Whatever the server's "
                "runtime or quantising changes counts against it, and its perplexity was not measured. To see only "
                "what the corrections changed, serve the original in the same way and add --served_original."
            )
        yield Remark(label, text)


def _baseline_remarks(outcome: Outcome, listing: Listing, label: str) -> Iterator[Remark]:
    name = shown_name(label)
    if differing := listing.select(label, status="logs differ"):
        logged = sum("logged" in row.details for row in listing.rows[label])
        right, phrase = sum(bool(row.after.right) for row in differing), f"{len(differing)} of {logged} questions"
        text = (
            f"Your logs disagree with the model on {phrase}: it gets {right} right that were logged wrong, and "
            f"{len(differing) - right} wrong that were logged right. The logs chose what to train, but every count "
            "starts from the model's own answers. Was it served with another prompt?"
        )
        yield Remark(label, text, {phrase: {"status": "logs differ"}})
    if lost := [row.question for row in listing.select(label, "retain", "wrong")]:
        phrase = f"{len(lost)} of {listing.count(label, 'retain')} must-keep questions"
        text = f"{phrase} were already wrong, so nothing protects them: {_named(lost)}. To correct them, move them to"
        yield Remark(label, f"{text} --data.", {phrase: {"split": "retain", "status": "wrong"}})
    sentence = f"The grader is unsure of [{{}} of the {name}'s replies]. --judge MODEL settles them."
    yield from _counted(listing, label, sentence, status="unsure")
    sentence = (
        f"[{{}} of the {name}'s replies] were cut off, and no unfinished answer was suppressed. "
        "--max_answer_tokens sets the limit."
    )
    yield from _counted(listing, label, sentence, status="cut off")


def caveat_remarks(outcome: Outcome, listing: Listing) -> list[Remark]:
    """Return what a reader should know of the baselines, and of changes to the folder."""
    said = [*(Remark("vanilla", note) for note in outcome.notes), *_server_remarks(outcome)]
    return said + [remark for label in outcome.originals for remark in _baseline_remarks(outcome, listing, label)]


def caveats(outcome: Outcome) -> list[str]:
    return [remark.text for remark in caveat_remarks(outcome, Listing(outcome))]
