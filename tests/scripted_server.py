"""A stand-in for an OpenAI-compatible server, on the loopback interface."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class CutOff(str):
    """A reply that the limit ended."""


class Refusal(str):
    """The message of a status 400."""


class Handler(BaseHTTPRequestHandler):
    def send(self, body, status=200):
        self.server.keys.append(key := self.headers["Authorization"])
        if self.server.failures and (status := self.server.failures.pop(0)) != 200:
            body = {"error": f"not now, {key}"}
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        self.send({"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        self.server.asked.append(request := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        reply = self.server.answer(request)
        if isinstance(reply, Refusal):
            return self.send({"error": {"message": reply}}, 400)
        ended = "length" if isinstance(reply, CutOff) else "stop"
        self.send({"choices": [{"message": {"content": reply or None}, "finish_reason": ended}]})

    def log_message(self, *args):
        pass


@contextmanager
def scripted_server(monkeypatch, answer):
    """`answer` maps a request to its reply. The statuses in the server's `failures` are sent first."""
    monkeypatch.setattr("urllib3.util.retry.Retry.sleep", lambda *_: None)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.keys, server.asked, server.failures, server.models, server.answer = [], [], [], ["only"], answer
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
