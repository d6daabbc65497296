"""What the commands print on standard output."""

import json
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ..data.text import shortened
from ..evaluation import summary
from ..evaluation.kinds import HARMS
from ..evaluation.listing import OWN_TESTS, Listing, Row
from ..evaluation.outcome import Outcome
from ..evaluation.rule import Check, checks
from ..evaluation.verdict import Verdict
from ..terminal import inert

if TYPE_CHECKING:
    from ..run.affected import Affected

SAMPLES = 3
EXAMPLES = 5


def show(text: str = "") -> None:
    print(inert(text))


def _show_table(header: Sequence[str], *rows: Sequence[str]) -> None:
    table = Table(*(Column(Text(inert(title))) for title in header), box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(inert(cell)) for cell in row))
    console = Console()
    console.width = console.width if console.is_terminal else 200
    console.print(table)


def _show_damaged(name: str, rows: list[Row]) -> None:
    """Print a few of the questions, from each set in turn, with their replies before and after."""
    if rows:
        show(f"\nReplies that {name} damaged:")
    by_set = ([row for row in rows if row.split == split] for split in dict.fromkeys(row.split for row in rows))
    for row in list(filter(None, chain(*zip_longest(*by_set))))[:EXAMPLES]:
        show(f"  {shortened(row.question)} (it {', '.join(HARMS[tag] for tag in row.tags if tag in HARMS)})")
        show(f"    before: {shortened(row.before.text if row.before else '', 110)}")
        show(f"    after:  {shortened(row.after.text, 110)}")
    if len(rows) > EXAMPLES:
        show(f"  and {len(rows) - EXAMPLES} more, which the report lists")


def _check_cells(check: Check) -> list[str]:
    found = "–" if check.found is None else f"{check.found}" + f" of {check.total}" * bool(check.total)
    return [check.title, found, check.limit, check.result]


def show_outcome(outcome: Outcome, verdict: Verdict) -> None:
    listing, labels = Listing(outcome), summary.without_twins(outcome, verdict)
    (_, *header), *rows = zip(*summary.table(outcome, labels), strict=True)  # a row for each measure fits the width
    _show_table(["", *header], *rows)
    for label in labels:
        if label in outcome.edited:
            show(summary.account(outcome, label, listing))
    for remark in summary.caveat_remarks(outcome, listing):
        show(remark.text)
    if verdict.label:
        name = summary.use_name(outcome, verdict.label)
        if forms := summary.forms_line(listing, verdict.label):
            show(forms)
        _show_damaged(name, listing.select(verdict.label, status="damaged"))
        for row in listing.select(verdict.label, OWN_TESTS, "wrong")[:EXAMPLES]:
            show(f"\nYour test {row.id} fails. {' '.join(row.details['problems'])}")
            show(f"  {shortened(row.question)}\n    reply: {shortened(row.after.text)}")
        header = [f"The rule, for {name}", "Found", "Limit", "Result"]
        _show_table(header, *map(_check_cells, checks(outcome, verdict.label)))
    if recommended := summary.recommendation(outcome):
        show(f"Notes or training? {recommended}")
    show("\n".join(summary.conclusion(outcome, verdict)))


def show_affected(prompts: "list[Affected]", as_json: bool) -> None:
    if as_json:
        print(*(json.dumps(vars(prompt)) for prompt in prompts), sep="\n")
        return
    for prompt in prompts:
        show(shortened(prompt.prompt))
        for where, opened in (("prompt", prompt.in_prompt), ("reply", prompt.in_reply)):
            for correction in opened:
                show(f"  the {where} opens {correction['id']}: {shortened(correction['question'])}")
        if not prompt.in_prompt and not prompt.in_reply:
            show("  opens nothing")
    opening = sum(bool(prompt.in_prompt or prompt.in_reply) for prompt in prompts)
    show(f"\n{opening} of {len(prompts)} prompts open a correction. The others get the original model's reply.")
