"""`report.html`: one file that opens offline."""

from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..questions.records import SIDES
from . import provenance
from .folder import Folder
from .review import read_beliefs
from .verdict import Outcome


def _questions(folder: Folder, outcome: Outcome) -> list[dict[str, Any]]:
    """List each question once, with [prediction, correct, cut off, beliefs] for each variant in order.

    A variant that trained on beliefs shows those. The others show `beliefs.jsonl` as it stands.
    """
    record, current = outcome.record, read_beliefs(folder)
    trained = {label: provenance.read(folder, record, label).get("beliefs") for label in outcome.edited}
    found: dict[tuple[str, str], dict[str, Any]] = {}
    for row in folder.rows("predictions.jsonl"):
        if (key := (row["split"], row["id"])) not in found:
            found[key] = {name: row[name] for name in ("split", "id", "question", "answer")} | {"replies": []}
        beliefs, shown = current if (own := trained.get(row["variant"])) is None else own, {}
        if row["split"] == "train" and row["id"] in beliefs:
            most = record["variants"].get(row["variant"], {}).get("settings", record["settings"]).get("num_beliefs", 1)
            shown = {side: [[b["text"], b.get("effect")] for b in beliefs[row["id"]][side][:most]] for side in SIDES}
        found[key]["replies"].append([row["prediction"], row["correct"], row.get("cut_off", False), shown])
    return list(found.values())


def _curves(log: list[dict[str, Any]]) -> list[dict[str, Any]]:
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


def write_report(folder: Folder, outcome: Outcome) -> None:
    environment = Environment(loader=PackageLoader("unlearn_trl", "data"), autoescape=True, undefined=StrictUndefined)
    curves = {label: _curves(outcome.record["variants"][label].get("log", [])) for label in outcome.edited}
    data = {"variants": list(outcome.variants), "questions": _questions(folder, outcome)}
    page = environment.get_template("report.html.jinja").generate(outcome=outcome, curves=curves, data=data)
    folder.write_text("report.html", page)
