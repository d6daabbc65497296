"""Takes many corrections through reading, the scope, notes, the verdict and the report, before a scripted server.

    python benchmarks/scale.py runs/scale wikibigedit.jsonl --rows 1000 10000

Rows have `question` and `answer`, and the file is filled up with its questions about made-up names. The server gives
the answer that a note has for the question, and otherwise says that it does not know. No writer runs. The report is
opened in Chromium.
"""

import argparse
import json
import random
import shutil
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import sync_playwright

sys.path += [str(Path(__file__).with_name(name)) for name in ("scope", "edits")]
from compare import stored, timed
from latency import renamed

MOST_GROWTH, LONGEST_OPENING = 12, 2.0  # for ten times the rows, and in seconds


class ReadsNotes(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        *earlier, asked = (turn["content"] for turn in request["messages"])
        noted = "".join(earlier).partition(f"{asked}\n")[2].partition("\n")[0]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": noted or "I do not know."}}]}).encode())

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def seconds_to_open(report):
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.monotonic()
        page.goto(report.resolve().as_uri())
        page.evaluate("new Promise(painted => requestAnimationFrame(() => setTimeout(painted)))")
        return round(time.monotonic() - began, 2)


def corrections(given, count):
    rng, rows = random.Random(0), {row["question"].casefold(): row for row in given[:count]}
    while len(rows) < count:
        row = renamed(rng.choice(given), rng)
        rows.setdefault(row["question"].casefold(), row)
    return [{"question": row["question"], "answer": row["answer"]} for row in rows.values()]


def main(args):
    args.folder.mkdir(parents=True, exist_ok=True)
    given, first = [json.loads(line) for line in args.data.read_bytes().splitlines()], None
    with Server(("127.0.0.1", 0), ReadsNotes) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for count in args.rows:
            data, run = args.folder / f"{count}.jsonl", args.folder / str(count)
            data.write_text("\n".join(map(json.dumps, corrections(given, count))), encoding="utf-8")
            command = ["-m", "unlearn_trl", "run", "--update", "notes", "--writer", "none", "--skip_bad_rows"]
            command += ["--model", f"http://127.0.0.1:{server.server_port}/v1#any", "--data", data, "--output_dir", run]
            cost = stored(args.folder / f"{count}-cost.json", lambda command=command: timed(command))
            first = first or cost
            cells = [
                f"{name} {cost[name]}, {cost[name] / first[name]:.1f} times the first"
                for name in ("CPU minutes", "peak GiB")
            ]
            opening = f"the report opens in {seconds_to_open(run / 'report.html')} s ({LONGEST_OPENING})"
            print("|", " | ".join([f"{count} rows", *cells, opening]), "|", flush=True)
    print(f"Ten times the rows may take {MOST_GROWTH} times as much.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 10000])
    main(parser.parse_args())
