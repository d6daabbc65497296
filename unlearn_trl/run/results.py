"""From answers to `results.json`."""

from typing import Any

from ..analysis.significance import interval, paired
from ..questions.records import Prediction
from .folder import FORMAT_VERSION

BASELINES = ("vanilla", "control", "sft")


def _share(marks: list[bool]) -> dict[str, Any]:
    right, n = sum(marks), len(marks)
    return {
        "accuracy": right / n if n else None,
        "n": n,
        "correct": right,
        "interval": interval(right, n) if n else None,
    }


def summarise(answers: dict[str, dict[str, list[Prediction]]], extras: dict[str, dict[str, Any]]) -> dict[str, Any]:
    marks = {label: {s: [p.correct for p in ps] for s, ps in splits.items()} for label, splits in answers.items()}
    variants = {}
    for label, by_split in marks.items():
        splits = {}
        for name, after in by_split.items():
            pairs = list(zip(marks["vanilla"][name], after, strict=True))
            rivals = [other for other in BASELINES if other in marks and label not in (other, "vanilla") and after]
            splits[name] = {
                "all": _share(after),
                "wrong": _share([now for before, now in pairs if not before]),
                "right": _share([now for before, now in pairs if before]),
            }
            splits[name]["all"]["against"] = {other: paired(after, marks[other][name]) for other in rivals}
            splits[name]["all"]["cut_off"] = sum(p.cut_off for p in answers[label][name])
        variants[label] = {"splits": splits, **extras[label]}
    return {"format_version": FORMAT_VERSION, "variants": variants}
