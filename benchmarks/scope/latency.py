"""The CPU time to build a scope and to route a conversation, on one core, among few corrections and many.

    python benchmarks/scope/latency.py wikibigedit.jsonl --sizes 50 10000

Rows have `question`, `answer` and `paraphrase`. A scope larger than the file is filled with its questions about made-up
names. Routing asks both for the adapter and for notes, and no text is asked twice.
"""

import argparse
import random
import resource
import string
import time
from statistics import median

import torch
from sets import general, read

from unlearn_trl import Scope

MESSAGES, LONGEST = 20, 256_000


def renamed(row, rng):
    first, *rest = row["question"].split()
    made_up = ["".join(rng.choice("bdfklmnrstv") + rng.choice("aeiou") for _ in range(3)).title() for _ in rest]
    words = (word if word.islower() else name for word, name in zip(rest, made_up, strict=True))
    return row | {"question": " ".join([first, *words])}


def timed(function, *arguments, **options):
    began = time.process_time()
    return function(*arguments, **options), time.process_time() - began


def route(scope, turns):
    conversation = [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(turns)]
    return scope.match_conversations([conversation]), scope.relevant([conversation])


def conversations(rows, rng):
    """Return the turns of each conversation, by its kind."""
    unrelated, near = [text for _, text, _ in general()], [row["paraphrase"] for row in rows]
    prose = [" ".join(rng.choices(near, k=LONGEST // 50)) for _ in range(3)]
    noise = ["".join(rng.choices(string.printable, k=LONGEST)) for _ in range(3)]
    later = [[near[-i], f"It is {rows[-i]['answer']}.", unrelated[-i]] for i in range(1, MESSAGES + 1)]
    return {
        "unrelated": [[text] for text in unrelated[:MESSAGES]],
        "near": [[text] for text in near[:MESSAGES]],
        "second turn": later,
        "256 KB of questions": [[text[:LONGEST]] for text in prose],
        "256 KB of random characters": [[text] for text in noise],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--sizes", type=int, nargs="+", default=[50, 10000])
    args, rng = parser.parse_args(), random.Random(0)
    torch.set_num_threads(1)
    given = read(args.data)[200:]
    Scope.build([{"id": 0, "question": "Is the encoder loaded?"}])
    print(f"| Imports and the encoder | {time.process_time():.0f} s |")
    for size in args.sizes:
        rows = given[:size] + [renamed(rng.choice(given), rng) for _ in range(size - len(given))]
        rows = [row | {"id": number} for number, row in enumerate(rows)]
        scope, took = timed(Scope.build, rows)
        _, again = timed(Scope.build, [rows[0] | {"question": "What has changed?"}, *rows[1:]], reusing=scope)
        print(f"| {size} corrections | built in {took:.1f} s | rebuilt after a change in {again:.2f} s |", flush=True)
        for kind, asked in conversations(rng.sample(given[:size], min(size, len(given))), rng).items():
            took = [1000 * timed(route, scope, turns)[1] for turns in asked]
            print(
                f"| {size} corrections | {kind} | median {median(took):.0f} ms | most {max(took):.0f} ms |", flush=True
            )
    print(f"| Peak memory | {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB |")
