"""`rectify serve --upstream` under concurrent clients, beside direct calls to the same llama-server.

    python benchmarks/serving/load.py runs/zsre --gguf q8.gguf --adapter adapter.gguf

A quarter of the messages are the run's corrected questions after a greeting, and the rest its probes. Every other
request is streamed. `direct` sends llama-server the very requests that the server would. `direct, cached` also leaves
its prompt cache on, which is unsafe with two adapters. The ways take turns, so that other work on the machine weighs on
all alike. A reply is *mixed up* if it differs from the direct one and equals that of the wrong adapter or of another
message. In the last round, llama-server is killed and started again. `llama-server` must be on the path.
"""

import argparse
import asyncio
import json
import random
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path

from processes import Process, send_all

CONTEXT = 256


def messages(folder, count):
    def rows(name):
        return [json.loads(line) for line in (folder / name).read_bytes().splitlines()]

    rng, system = random.Random(0), json.loads((folder / "run.json").read_bytes())["settings"]["system_prompt"]
    taught = [f"Hello! {row['question']}" for row in rows("questions.jsonl") if row["split"] == "train"]
    texts = rng.sample(taught, min(count // 4, len(taught)))
    texts += rng.sample(sorted({row["question"] for row in rows("probe_replies.jsonl")}), count - len(texts))
    rng.shuffle(texts)
    opening = [{"role": "system", "content": system}] if system else []
    return [[*opening, {"role": "user", "content": text}] for text in texts]


def tally(replies, direct, opposite):
    counts = Counter()
    for reply, own, wrong in zip(replies, direct, opposite, strict=True):
        others = {wrong["text"], *(other["text"] for other in direct)}
        same = "identical" if reply["text"] == own["text"] else "mixed up" if reply["text"] in others else "differs"
        counts[f"error: {reply['error']}" if reply["error"] else same] += 1
    return dict(counts) | {"cached tokens": sum(reply["cached"] for reply in replies)}


def measure(args, llama, ours):
    plain = [{"messages": own} for own in messages(args.folder, args.requests)]
    adapted = [reply["corrected"] for reply in asyncio.run(send_all(ours, plain, args.clients))]  # it also warms up

    def chosen(flip=False, cache=False):
        loras = ([{"id": 0, "scale": float(on != flip)}] for on in adapted)
        return [body | {"lora": lora, "cache_prompt": cache} for body, lora in zip(plain, loras, strict=True)]

    ways = {"direct": (llama, chosen()), "served": (ours, plain), "direct, cached": (llama, chosen(cache=True))}
    replies, seconds = defaultdict(list), defaultdict(Counter)
    clocks = {"wall": time.monotonic, "llama-server CPU": llama.cpu_seconds, "rectify CPU": ours.cpu_seconds}
    for number in range(args.rounds):
        for name, (server, bodies) in list(ways.items())[:: -1 if number % 2 else 1]:
            before = {title: clock() for title, clock in clocks.items()}
            replies[name].append(asyncio.run(send_all(server, bodies, args.clients)))
            seconds[name].update({title: clock() - before[title] for title, clock in clocks.items()})
    opposite = asyncio.run(send_all(llama, chosen(flip=True), args.clients))
    replies["restart"].append(asyncio.run(send_all(ours, plain, args.clients, lambda: (llama.stop(), llama.start()))))
    print(f"{sum(adapted)} of {len(plain)} messages open the scope.")
    for name, spent in seconds.items():
        rate = args.rounds * len(plain) / spent["wall"]
        print(f"{name}: {rate:.2f} requests a second; seconds:", {title: round(s, 1) for title, s in spent.items()})
    for name, rounds in replies.items():
        for own in rounds[name == "direct" :]:
            print(f"{name}, against the first direct round:", tally(own, replies["direct"][0], opposite))
    if args.output:
        args.output.write_text(json.dumps({"asked": plain, "opposite": opposite, **replies}, indent=1))


def main(args):
    with ExitStack() as stack:
        sizes = "-np", args.clients, "-c", args.clients * CONTEXT, "-t", args.threads
        stack.callback((llama := Process("llama-server", "-m", args.gguf, "--lora", args.adapter, *sizes)).stop)
        serve = (
            "serve",
            "--output_dir",
            args.folder,
            "--force",
            "--check",
            False,
            "--upstream",
            f"http://127.0.0.1:{llama.port}/v1",
        )
        stack.callback((ours := Process(sys.executable, "-m", "unlearn_trl", *serve)).stop)
        measure(args, llama, ours)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="a run with a scope")
    parser.add_argument("--gguf", required=True, help="its original model")
    parser.add_argument("--adapter", required=True, help="its adapter, from llama.cpp's convert_lora_to_gguf.py")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--requests", type=int, default=64, help="in each round")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="llama-server's")
    parser.add_argument("--output", type=Path, help="a file for the replies, to read them")
    main(parser.parse_args())
