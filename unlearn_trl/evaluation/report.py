"""`report.html`: one file that opens offline."""

import re
from itertools import groupby
from pathlib import Path
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..data.records import Json
from . import summary
from .kinds import FORMS, HARMS, KINDS
from .listing import ALL_FORMS, OWN_TESTS, TAGS, Filters, Listing, form_set, probe_set
from .outcome import WITH_SCOPE, Outcome
from .rule import Check, checks
from .verdict import decide, decision_of, objections, rivals

RESULT_TONES = {"fails": "bad", "undecided": "unsure", "passes": "good"}  # the worst first
TEMPLATES = Environment(loader=PackageLoader("unlearn_trl", "resources"), autoescape=True, undefined=StrictUndefined)


def _link(label: str, filters: Filters) -> str:
    return "#" + urlencode({"variant": label} | {name: value for name, value in filters.items() if value})


def _pieces(remark: summary.Remark) -> list[tuple[str, Filters | None]]:
    """Split a remark at its counts, and return each piece with the filters that list its rows, if it has any."""
    pattern = "|".join(map(re.escape, remark.counts))
    pieces = re.split(f"({pattern})", remark.text, maxsplit=len(remark.counts)) if pattern else [remark.text]
    return [(piece, remark.counts.get(piece)) for piece in pieces]


def _words(text: str) -> list[tuple[list[str], bool]]:
    """Split a step at its backticks, and return each piece's words and spaces, with whether it is code."""
    pieces = text.split("`") if text.count("`") % 2 == 0 else [text]
    return [(re.split("( )", piece), bool(i % 2)) for i, piece in enumerate(pieces)]


def _tone(found: list[Check], statuses: list[str]) -> str:
    """Return the colour of a count, which is that of the worst line of the rule that counts such rows."""
    results = {check.result for check in found if check.rows.get("status") in statuses}
    return next((tone for result, tone in RESULT_TONES.items() if result in results), "")


def _page_data(outcome: Outcome, listing: Listing) -> Json:
    """Return what `report.js` lists."""
    rows = {
        label: [vars(row) | {"before": row.before and vars(row.before), "after": vars(row.after)} for row in own]
        for label, own in listing.rows.items()
    }
    groups = {name: sets for name, (_, sets) in listing.groups.items()}
    forms = {form_set(form): how for form, how in FORMS.items()}
    names = {label: summary.use_name(outcome, label) for label in outcome.variants}
    scoped = {label: label + WITH_SCOPE for label in outcome.variants if label + WITH_SCOPE in outcome.variants}
    return {
        "rows": rows, "sets": listing.sets, "groups": groups, "harms": HARMS, "forms": forms, "names": names,
        "otherUse": scoped | {second: first for first, second in scoped.items()},
    }  # fmt: skip


def _curves(log: list[Json]) -> list[Json]:
    """Draw each term of the loss as points in a box of 200 by 60, with a line for each round."""
    charts = []
    for term in dict.fromkeys(key for entry in log for key in entry if key.endswith("loss")):
        entries = [entry for entry in log if term in entry and abs(entry[term]) < float("inf")]
        if entries:
            low, high = min(0, *(e[term] for e in entries)), max(0, *(e[term] for e in entries))
            lines = [
                " ".join(
                    f"{200 * e['step'] / log[-1]['step']:.1f},{60 * (high - e[term]) / (high - low or 1):.1f}"
                    for e in part
                )
                for _, part in groupby(entries, lambda entry: entry["round"])
            ]
            name = term.removesuffix("_loss").replace("loss", "total")
            charts.append({"name": name, "low": low, "high": high, "lines": lines, "steps": log[-1]["step"]})
    return charts


def render_report(outcome: Outcome) -> str:
    curves = {
        label: _curves(entry.get("log", []))
        for label, entry in outcome.record["variants"].items()
        if label in outcome.edited
    }
    verdict, listing = decide(outcome), Listing(outcome)
    used = {tag for rows in listing.rows.values() for row in rows for tag in row.tags}
    tags = TAGS | {"Other": {tag: words for tag, words in TAGS["Other"].items() if tag in used}}
    page = TEMPLATES.get_template("report.html.jinja").render(
        outcome=outcome, verdict=verdict, listing=listing, summary=summary, curves=curves,
        data=_page_data(outcome, listing),
        name=Path(outcome.folder).resolve().name, date=outcome.record["evaluated"][:10],
        checks=checks, decision_of=decision_of, link=_link, pieces=_pieces, probe_set=probe_set,
        kinds=KINDS, tags=tags, with_scope=WITH_SCOPE, tone_of=_tone, result_tones=RESULT_TONES,
        words=_words, rivals=rivals(outcome), objections=objections, all_forms=ALL_FORMS, own_tests=OWN_TESTS,
    )  # fmt: skip
    return str(page)
