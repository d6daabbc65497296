"""Notes before a real llama-server with its prompt cache on, beside direct calls, under concurrent clients.

    python benchmarks/serving/throughput.py benchmarks/edits/desks/report.json --gguf q8.gguf

A quarter of the messages are the desk's conversations, and the rest general questions, all under its system prompt.
No message is sent twice in the same way. `direct` sends llama-server the clients' prompts, and `direct, with notes` the
server's. All replies are equally long, and the time is the CPU time of both processes.
"""

import argparse
import asyncio
import json
import random
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

from notes import conversation_of
from processes import Process, rectify_serve, send_all

from unlearn_trl.data.loading import usable_questions
from unlearn_trl.scope.routing import Router

sys.path.insert(0, str(Path(__file__).parents[1] / "scope"))
from sets import general

CONTEXT = 512


def main(args):
    desk, rng = json.loads(args.desk.read_bytes()), random.Random(0)
    others = [{"turns": [text]} for _, text, _ in general()]
    tests = rng.sample(desk["tests"], args.requests // 4) + rng.sample(others, args.requests - args.requests // 4)
    plain = [conversation_of(desk, test) for test in rng.sample(tests, len(tests))]
    routes = Router(rows=usable_questions(desk["corrections"])).route(plain)
    print(f"{sum(bool(route.notes) for route in routes)} of {len(routes)} conversations get notes.")
    ways = {"direct": plain, "served": plain, "direct, with notes": [route.messages for route in routes]}
    sizes, spent = ("-np", args.clients, "-c", args.clients * CONTEXT, "-t", args.threads), defaultdict(Counter)
    warm_up = [
        {"messages": conversation_of(desk, {"turns": [f"Hello {n}"]}), "max_tokens": 2} for n in range(args.clients)
    ]
    with (
        Process("llama-server", "-m", args.gguf, *sizes) as llama,
        rectify_serve(desk["corrections"], "--upstream", f"http://127.0.0.1:{llama.port}/v1") as ours,
    ):
        for name, conversations in ways.items():
            llama.stop(), llama.start()  # so that its cache holds only the system prompt
            asyncio.run(send_all(server := ours if name == "served" else llama, warm_up, args.clients))
            clocks = {"wall": time.monotonic, "llama-server": llama.cpu_seconds, "rectify": ours.cpu_seconds}
            before = {title: clock() for title, clock in clocks.items()}
            bodies = [{"messages": own, "max_tokens": args.tokens, "ignore_eos": True} for own in conversations]
            replies = asyncio.run(send_all(server, bodies, args.clients))
            spent[name].update({title: clock() - before[title] for title, clock in clocks.items()})
            counts = {key: sum(map(bool, (own[key] for own in replies))) for key in ("error", "replaced", "cached")}
            print(name, {title: round(seconds, 1) for title, seconds in spent[name].items()}, counts, flush=True)
    cpu = {name: own["llama-server"] + own["rectify"] for name, own in spent.items()}
    for name in ("direct", "direct, with notes"):
        print(f"Served, as a share of the throughput of {name}: {cpu[name] / cpu['served']:.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("desk", type=Path)
    parser.add_argument("--gguf", required=True)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--requests", type=int, default=64)
    parser.add_argument("--tokens", type=int, default=64, help="in each reply")
    parser.add_argument("--threads", type=int, default=1, help="llama-server's")
    main(parser.parse_args())
