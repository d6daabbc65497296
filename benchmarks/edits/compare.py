"""Corrections in chat: the default with its scope and always on, beside its rivals. It resumes when run again.

    python benchmarks/edits/compare.py runs/zsre --data zsre.jsonl --rows 200:250
    python benchmarks/edits/compare.py runs/facts --data benchmarks/edits/facts/report.jsonl --first_wrong 20

A row of `--data` has `question`, `answer` and `paraphrase`. It may have a `neighbour`, whose reply should stay
identical, and the lists `same_subject` and `other_subject` of [question, answer], which should stay right. Only the
questions and answers are trained on. Replies come from stock transformers or `CorrectedModel`, and are saved.

`notes` serves the same two columns as notes, and `canned` replies with the answer where the default's scope opens.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from replies import canned_replies, figures, load, mentions, prompts_of, replies, scoped_replies
from transformers import AutoTokenizer

RUNS = {  # `rectify run` with these options, and the model that it leaves
    "default": ([], "belief"),
    "patch": (["--update", "patch", "--merge"], "belief-merged"),
}
STAGES = ("mine", "train", "eval")
RIVALS = ("notes", "canned")
VARIANTS = ["default", "always-on", *RIVALS, "script", "patch"]


def stored(path, make):
    if not path.exists():
        path.write_text(json.dumps(make(), indent=1, ensure_ascii=False), encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


def timed(command):
    began, process = time.monotonic(), subprocess.Popen([sys.executable, *map(str, command)])
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):  # 1 is the verdict "don't ship"
        raise SystemExit(f"{command} failed.")
    seconds = {"minutes": time.monotonic() - began, "CPU minutes": usage.ru_utime + usage.ru_stime}
    return {name: round(s / 60, 1) for name, s in seconds.items()} | {"peak GiB": round(usage.ru_maxrss / 2**20, 1)}


def staged(model, data, folder, options, stages=STAGES):
    """Run each stage that is not done yet in a process of its own, and return what each cost."""
    costs = {}
    for stage in stages:
        command = ["-m", "unlearn_trl", stage, "--model", model, "--data", data, "--output_dir", folder, *options]
        cost = stored(folder.with_name(f"{folder.name}-{stage}-cost.json"), partial(timed, command))
        costs[stage] = f"{cost['CPU minutes']} CPU minutes, {cost['peak GiB']} GiB"
    return costs


def corrected(name, model, data, folder, stages):
    """Train in `folder` if that is not done yet, and return the corrected model and what it cost."""
    if name == "script":
        command, path = [Path(__file__).with_name("plain_sft.py"), model, data, folder], folder
        return path, stored(folder.with_name(f"{folder.name}-cost.json"), lambda: timed(command))
    return folder / "models" / RUNS[name][1], staged(model, data, folder, RUNS[name][0], stages)


def asked(name, path, args, answers, texts, before):
    """Return a variant's reply to each text. `answers` has the corrections, and `before` the original's replies."""
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    if name == "default":
        return scoped_replies(path, args.dtype, texts)
    if name == "notes":
        rows = [{"question": question, "answer": answer} for question, answer in answers.items()]
        return scoped_replies(args.model, args.dtype, texts, data=rows)
    if name == "canned":
        return before | canned_replies(path, answers, texts)
    return replies(load(path, args.dtype), tokenizer, texts)


def main(args):
    args.folder.mkdir(parents=True, exist_ok=True)
    rows = [json.loads(line) for line in args.data.read_text(encoding="utf-8").splitlines()]
    rows, tokenizer = rows[slice(*map(int, args.rows.split(":")))], AutoTokenizer.from_pretrained(args.model)

    def original(name, texts):
        saved = args.folder / f"{name}-replies-{args.dtype}.json"
        return stored(saved, lambda: replies(load(args.model, args.dtype), tokenizer, texts))

    if args.first_wrong:
        first = original("candidates", [row["question"] for row in rows])
        rows = [row for row in rows if not mentions(row["answer"], first[row["question"]])][: args.first_wrong]
    with (data := args.folder / "corrections.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("question", "answer"), *((row["question"], row["answer"]) for row in rows)])
    before = original("vanilla", prompts_of(rows))
    answers = {row["question"]: row["answer"] for row in rows}
    for name in args.variants:
        run = name if name in (*RUNS, "script") else "default"
        path, cost = corrected(run, args.model, data, args.folder / run, stages=args.stages)
        if "train" not in args.stages:
            return
        make = partial(asked, name, path, args, answers, prompts_of(rows), before)
        after, cost = stored(args.folder / f"{name}-replies-{args.dtype}.json", make), cost if name == run else {}
        cells = (f"{title} {value}" for title, value in (figures(rows, before, after) | cost).items())
        print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", default="0:1000000", help="START:END")
    parser.add_argument("--first_wrong", type=int, help="use only the first so many rows that the model gets wrong")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", default="float32", help="in which the replies are written")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES, help="eval changes no reply")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    main(parser.parse_args())
