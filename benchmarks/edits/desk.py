"""Two weeks of a help desk's corrections, beside the rivals of `compare.py`. It resumes when run again.

    python benchmarks/edits/desk.py runs/gym --desk benchmarks/edits/gym

A desk is a folder with `system.txt`, `week1.csv`, `week2.csv` and `probes.jsonl`. Only each row's question and answer
are used. A probe has a `kind`, the `turns` of a chat, and a `pattern` that a right reply matches. The bundled desk is
model-written. Replies are saved in the folder to be read.
"""

import argparse
import csv
import json
import re
from functools import partial
from pathlib import Path

from compare import RUNS, STAGES, VARIANTS, asked, corrected, stored
from replies import load, mentions, replies
from transformers import AutoTokenizer


def corrections(path):
    with path.open(encoding="utf-8", newline="") as file:
        return {row["question"]: row.get("answer") or row["correct answer"] for row in csv.DictReader(file)}


def is_right(probe, answers):
    return bool(re.search(probe["pattern"], answers[probe["chat"]], re.IGNORECASE | re.DOTALL))


def pieces(answer):
    """A reply takes a long answer if it holds four of its words in a row."""
    words = answer.split()
    return [" ".join(words[i : i + 4]).strip(".,") for i in range(max(len(words) - 3, 1))]


def figures(probes, before, last, after, facts, outdated):
    """`before` holds the original's replies, and `last` the previous week's or None. `outdated` are the old answers."""
    current = [p for p in probes if not any(is_right(p, {p["chat"]: answer}) for answer in outdated)]
    marks = {}
    for probe in (p for p in current if last or not p["kind"].startswith("week 2")):
        if probe["kind"] != "neighbour":
            marks.setdefault(probe["kind"], []).append(is_right(probe, after))
    near = [probe for probe in probes if probe["kind"] == "neighbour"]
    marks["neighbours spoilt"] = [not is_right(probe, after) for probe in near if is_right(probe, before)]
    taught = [piece for answer in facts.values() for piece in pieces(answer)]
    marks["took an answer"] = [
        any(mentions(piece, after[p["chat"]]) > mentions(piece, p["chat"] + before[p["chat"]]) for piece in taught)
        for p in near
    ]
    if last:
        marks["fixes kept"] = [is_right(p, after) for p in current if p["kind"] == "same" and is_right(p, last)]
        marks["old answer"] = [any(mentions(answer, reply) for answer in outdated) for reply in after.values()]
    return {title: f"{sum(found)}/{len(found)}" for title, found in marks.items()}


def main(args):
    args.folder.mkdir(parents=True, exist_ok=True)
    system, tokenizer = (args.desk / "system.txt").read_text("utf-8").strip(), AutoTokenizer.from_pretrained(args.model)
    probes = [json.loads(line) for line in (args.desk / "probes.jsonl").read_text("utf-8").splitlines()]
    probes = [probe | {"chat": "\n".join(probe["turns"])} for probe in probes]
    turns = {probe["chat"]: probe["turns"] for probe in probes}
    first = corrections(args.desk / "week1.csv")
    weeks = {1: first, 2: first | corrections(args.desk / "week2.csv")}
    for week, facts in weeks.items():
        with (args.folder / f"week{week}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("question", "answer"), *facts.items()])

    original = partial(replies, tokenizer=tokenizer, texts=list(turns), system=system, turns=turns)
    before = stored(args.folder / "vanilla-replies.json", lambda: original(load(args.model, args.dtype)))
    for name in args.variants:
        last = None
        for week in range(1, args.weeks + 1):
            run = name if name in (*RUNS, "script") else "default"
            options = ["--writer", args.writer] if args.writer else []
            options += ["--previous", args.folder / f"{run}-1"] if week > 1 else []
            data, folder = args.folder / f"week{week}.csv", args.folder / f"{run}-{week}"
            path, cost = corrected(run, args.model, data, folder, system, options, args.stages)
            make = partial(asked, name, path, args, weeks[week], list(turns), before, system, turns)
            after, cost = stored(args.folder / f"{name}-{week}-replies.json", make), cost if name == run else {}
            outdated = [answer for question, answer in first.items() if weeks[week][question] != answer]
            found = figures(probes, before, last, after, weeks[week], outdated) | cost
            print("|", " | ".join([name, f"week {week}", *(f"{k} {v}" for k, v in found.items())]), "|", flush=True)
            last = after


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--desk", type=Path, required=True)
    parser.add_argument(
        "--writer",
    )
    parser.add_argument("--dtype", default="float32", help="in which the replies are written")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES, help="eval changes no reply")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--weeks", type=int, choices=(1, 2), default=2)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS[:-1])
    main(parser.parse_args())
