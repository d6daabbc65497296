"""The time to match one message, on one core, among few corrections and many.

    python benchmarks/scope/latency.py wikibigedit.jsonl --sizes 50 10000

Rows have `question` and `paraphrase`. A scope larger than the file is filled with its questions about made-up names.
"""

import argparse
import random
import time
from statistics import median

import torch
from sets import read

from unlearn_trl import Scope
from unlearn_trl.evaluation.probe_writer import bundled

MESSAGES = 40
TARGETS = {"unrelated": 30, "near": 200}  # milliseconds


def renamed(question, rng):
    first, *rest = question.split()
    made_up = ["".join(rng.choice("bdfklmnrstv") + rng.choice("aeiou") for _ in range(3)).title() for _ in rest]
    return " ".join([first, *(word if word.islower() else name for word, name in zip(rest, made_up, strict=True))])


def milliseconds(scope, text):
    began = time.perf_counter()
    scope.match([text])
    return 1000 * (time.perf_counter() - began)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--sizes", type=int, nargs="+", default=[50, 10000])
    args, rng = parser.parse_args(), random.Random(0)
    rows, threads = read(args.data)[200:], torch.get_num_threads()
    asked = {"unrelated": bundled("general")[:MESSAGES], "near": [row["paraphrase"] for row in rows[:MESSAGES]]}
    for size in args.sizes:
        questions = [row["question"] for row in rows[:size]]
        questions += [renamed(rng.choice(rows)["question"], rng) for _ in range(size - len(questions))]
        torch.set_num_threads(threads)
        scope = Scope.build({"id": number, "question": text} for number, text in enumerate(questions))
        scope.load_models()
        torch.set_num_threads(1)
        for kind, texts in asked.items():
            took = median(milliseconds(scope, text) for text in texts)
            print(f"| {size} corrections | {kind} | {took:.0f} ms | target {TARGETS[kind]} |", flush=True)
