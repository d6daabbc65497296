"""Corrections in chat: a patch beside LoRA, a plain fine-tuning script and a system prompt. It resumes when run again.

    python benchmarks/edits/compare.py runs/zsre --data zsre.jsonl --rows 200:250
    python benchmarks/edits/compare.py runs/facts --data benchmarks/edits/facts/report.jsonl --first_wrong 20

A row of `--data` has `question`, `answer` and `paraphrase`. It may have a `neighbour`, whose reply should stay
identical, and the lists `same_subject` and `other_subject` of [question, answer], which should stay right. So should
the unrelated facts of `benchmarks/quality/facts`. Only the questions and answers are trained on. Replies come from
stock transformers, and are saved in the folder to be read.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from replies import figures, load, mentions, prompts_of, replies
from transformers import AutoTokenizer

RUNS = {  # `rectify run` with these options, and the model that it leaves
    "patch": (["--update", "patch", "--merge"], "belief-merged"),
    "patch-sft": (["--update", "patch", "--merge", "--method", "sft"], "sft-merged"),
    "anchored-1": (["--recipe", "anchored-1"], "belief"),
    "keyed-1": (["--recipe", "keyed-1"], "belief"),
}
UNRELATED = sorted(Path(__file__).parents[1].glob("quality/facts/*/neighbours.jsonl"))


def stored(path, make):
    if not path.exists():
        path.write_text(json.dumps(make(), indent=1, ensure_ascii=False), encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


def timed(command):
    began, process = time.monotonic(), subprocess.Popen([sys.executable, *map(str, command)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed.")
    seconds = {"minutes": time.monotonic() - began, "CPU minutes": usage.ru_utime + usage.ru_stime}
    return {name: round(s / 60, 1) for name, s in seconds.items()} | {"peak GiB": round(usage.ru_maxrss / 2**20, 1)}


def corrected(name, args, rows):
    """The corrected model, its system prompt, and what it cost."""
    data, folder = args.folder / "corrections.csv", args.folder / name
    if name == "prompt":
        return args.model, "Use these facts.\n" + "\n".join(f"{row['question']} {row['answer']}" for row in rows), {}
    if name == "script":
        command, path = [Path(__file__).with_name("plain_sft.py"), args.model, data, folder], folder
    else:
        command = ["-m", "unlearn_trl", "run", "--model", args.model, "--data", data, "--output_dir", folder]
        command, path = [*command, *RUNS[name][0], "--probes", args.probes], folder / "models" / RUNS[name][1]
    return path, None, stored(args.folder / f"{name}-cost.json", lambda: timed(command))


def main(args):
    args.folder.mkdir(parents=True, exist_ok=True)
    rows = [json.loads(line) for line in args.data.read_text(encoding="utf-8").splitlines()]
    rows, tokenizer = rows[slice(*map(int, args.rows.split(":")))], AutoTokenizer.from_pretrained(args.model)

    def ask(name, path, texts, system=None):
        saved = args.folder / f"{name}-replies-{args.dtype}.json"
        return stored(saved, lambda: replies(load(path, args.dtype), tokenizer, texts, system))

    if args.first_wrong:
        first = ask("candidates", args.model, [row["question"] for row in rows])
        rows = [row for row in rows if not mentions(row["answer"], first[row["question"]])][: args.first_wrong]
    with (args.folder / "corrections.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("question", "answer"), *((row["question"], row["answer"]) for row in rows)])
    facts = [json.loads(line) for path in UNRELATED for line in path.read_text(encoding="utf-8").splitlines()]
    unrelated = {row["question"]: row["answer"] for row in facts if row["question"] not in prompts_of(rows)}
    for name in args.variants:
        path, system, cost = corrected(name, args, rows)
        before, after = ask("vanilla", args.model, prompts_of(rows)), ask(name, path, prompts_of(rows), system)
        before |= ask("vanilla-unrelated", args.model, list(unrelated))
        known = [text for text, answer in unrelated.items() if mentions(answer, before[text])]
        now = ask(f"{name}-unrelated", path, known, system)
        kept = {"unrelated facts kept": f"{sum(bool(mentions(unrelated[t], now[t])) for t in known)}/{len(known)}"}
        cells = (f"{title} {value}" for title, value in (figures(rows, before, after) | kept | cost).items())
        print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", default="0:1000000", help="START:END")
    parser.add_argument("--first_wrong", type=int, help="use only the first so many rows that the model gets wrong")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", default="float32", help="in which the replies are written")
    parser.add_argument("--probes", default="300", help="of `rectify run`. They add to its time, and change no reply.")
    every = [*RUNS, "script", "prompt"]
    parser.add_argument("--variants", nargs="+", choices=every, default=["patch", "anchored-1", "script", "prompt"])
    main(parser.parse_args())
