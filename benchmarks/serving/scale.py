"""`rectify serve` with many corrections as notes, before an upstream that answers at once.

    python benchmarks/serving/scale.py wikibigedit.jsonl --rows 10000

Rows have `question`, `answer` and `paraphrase`. The file is filled up with its questions about made-up names, and every
row bans another's answer. Each figure is the server's CPU time for the whole request, with its log on, and then the
wall time, which other work on the machine inflates.
"""

import argparse
import json
import random
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

import httpx2
from processes import rectify_serve, write_sheet

sys.path.insert(0, str(Path(__file__).parents[1] / "scope"))
from latency import renamed

MESSAGES, LONGEST = 60, 250_000


class Instant(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": [], "choices": [{"message": {"content": "It is in Paris."}}]}).encode())

    def do_POST(self):
        self.server.last = self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def log_message(self, *args):
        pass


def measure(ours, upstream, rows, near):
    client = httpx2.Client(base_url=f"http://127.0.0.1:{ours.port}/v1", timeout=600, trust_env=False)

    def ask(text):
        cpu, wall = ours.cpu_seconds(), time.monotonic()
        client.post("chat/completions", json={"messages": [{"role": "user", "content": text}]}).raise_for_status()
        return 1000 * (ours.cpu_seconds() - cpu), 1000 * (time.monotonic() - wall)

    def show(name, times):
        print(
            f"{name}: median {median(t[0] for t in times):.0f} ms of CPU, {median(t[1] for t in times):.0f} ms in all"
        )

    show("A message", [ask(near.pop()) for _ in range(MESSAGES)])
    pastes = [
        " ".join(random.choices(near, k=LONGEST // 40)).encode()[:LONGEST].decode(errors="ignore") for _ in range(14)
    ]
    show("A message of 250 KB", [ask(paste) for paste in pastes[:5]])
    waits = []
    with ThreadPoolExecutor(1) as pool:
        for paste in pastes[5:]:
            sending = pool.submit(ask, paste)
            time.sleep(0.03)
            waits.append(ask(near.pop())[1])
            sending.result()
    print(f"A message during one of 250 KB: median {median(waits):.0f} ms in all")
    for answer in ("Quillhaven", "Dunmarrow", "Eastwold"):
        cpu, wall = ours.cpu_seconds(), time.monotonic()
        write_sheet(ours.sheet, [*rows, {"question": "Where is the depot?", "answer": answer}])
        while ask("Where is the depot?") and answer.encode() not in upstream.last:
            time.sleep(0.2)
        print(f"A saved change: {ours.cpu_seconds() - cpu:.1f} s of CPU, {time.monotonic() - wall:.1f} s in all")
    peak = next(line for line in Path(f"/proc/{ours.process.pid}/status").read_text().splitlines() if "VmHWM" in line)
    print(f"Peak memory: {int(peak.split()[1]) / 2**20:.2f} GiB")


def main(args):
    random.seed(0)
    given = [json.loads(line) for line in args.data.read_bytes().splitlines()]
    filled = given[: args.rows] + [renamed(random.choice(given), random) for _ in range(args.rows - len(given))]
    rows = [{"question": row["question"], "answer": row["answer"]} for row in filled]
    rows = [row | {"must_not_say": [random.choice(given)["answer"]]} for row in rows]
    with ThreadingHTTPServer(("127.0.0.1", 0), Instant) as upstream, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=upstream.serve_forever, daemon=True).start()
        flags, began = ["--upstream", f"http://127.0.0.1:{upstream.server_port}/v1"], time.monotonic()
        with rectify_serve(rows, *flags, "--log", Path(folder, "log.jsonl"), "--skip_bad_rows") as ours:
            print(f"Start: {ours.cpu_seconds():.0f} s of CPU, {time.monotonic() - began:.0f} s in all")
            measure(ours, upstream, rows, [row["paraphrase"] for row in given[: args.rows]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=10000)
    main(parser.parse_args())
