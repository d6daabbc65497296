"""Servers in processes of their own, and clients for them."""

import asyncio
import json
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import psutil

TOKENS = 32


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Process:
    def __init__(self, *command):
        self.port = free_port()
        self.command = [*map(str, command), "--host", "127.0.0.1", "--port", str(self.port)]
        self.start()

    def start(self):
        self.process = psutil.Popen(self.command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while self.process.poll() is None:
            with suppress(httpx2.TransportError):
                if httpx2.get(f"http://127.0.0.1:{self.port}/health", timeout=60, trust_env=False).status_code == 200:
                    return
            time.sleep(0.5)
        raise SystemExit(f"This command failed: {' '.join(self.command)}")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()

    def stop(self):
        self.process.kill()
        self.process.wait()

    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:2])


@contextmanager
def rectify_serve(rows, *flags):
    """Serve some rows as notes. The process has their file as `sheet`."""
    with tempfile.TemporaryDirectory() as folder:
        write_sheet(sheet := Path(folder, "corrections.jsonl"), rows)
        with Process(sys.executable, "-m", "unlearn_trl", "serve", "--data", sheet, *flags) as process:
            process.sheet = sheet
            yield process


def write_sheet(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def outcome(response):
    """Return the reply, or the error that stood in its place."""
    events = [line[5:] for line in response.content.splitlines() if line.startswith(b"data:")]
    found = [json.loads(data) for data in events or [response.content] if data.strip() != b"[DONE]"]
    choices = [choice for part in found for choice in part.get("choices", ())]
    return {
        "text": "".join((choice.get("message") or choice["delta"]).get("content") or "" for choice in choices),
        "error": next((part["error"]["message"] for part in found if "error" in part), None),
        "cached": sum(part.get("timings", {}).get("cache_n", 0) for part in found),
        "corrected": bool(response.headers.get("x-rectify-corrections")),
        "replaced": bool(response.headers.get("x-rectify-replaced")),
    }


async def send_all(server, bodies, clients, midway=None):
    places, done = asyncio.Semaphore(clients), []

    async def send(number, body):
        async with places:
            body = {"max_tokens": TOKENS, "temperature": 0, "stream": number % 2 == 1} | body
            response = await client.post(f"http://127.0.0.1:{server.port}/v1/chat/completions", json=body)
        done.append(number)
        if midway and len(done) == len(bodies) // 3:
            await asyncio.to_thread(midway)
        return outcome(response)

    limits = httpx2.Limits(max_keepalive_connections=0)
    async with httpx2.AsyncClient(timeout=3600, trust_env=False, limits=limits) as client:
        return await asyncio.gather(*(send(*pair) for pair in enumerate(bodies)))
