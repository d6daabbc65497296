"""A scripted stand-in for llama.cpp, vLLM, SGLang or a hosted API, on the loopback interface."""

import json
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class StandIn(BaseHTTPRequestHandler):
    """Its reply is `says`, or else names the adapter that wrote it. `script` lists what goes wrong next.

    An adapter gives the answers that it `knows`, and repeats any other message.
    """

    def reply(self, body, status=200, kind="application/json"):
        self.server.sent = body = body if isinstance(body, bytes) else json.dumps(body, indent=3).encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        adapters = self.server.adapters
        if self.path == "/lora-adapters":
            return self.reply([{"id": number, "path": name} for number, name in enumerate(adapters)])
        if self.server.kind == "ollama":
            return self.reply({"data": [{"id": f"{name}:latest"} for name in ("base", *adapters)]})
        listed = [{"id": name, "root": name, "parent": "base"} for name in adapters if self.server.kind != "llamacpp"]
        self.reply({"data": [{"id": "base", "owned_by": self.server.kind, "parent": None}, *listed]})

    def adapter_for(self, body):
        if self.server.kind == "llamacpp":
            return next((self.server.adapters[lora["id"]] for lora in body.get("lora", []) if lora["scale"]), "base")
        return body["model"].partition(":")[2] or "base" if self.server.kind == "sglang" else body["model"]

    def do_POST(self):
        server = self.server
        server.received = self.rfile.read(int(self.headers["Content-Length"]))
        server.bodies.append(body := json.loads(server.received))
        server.key, fault = self.headers["Authorization"], server.script.pop(0) if server.script else None
        if fault == "drop":
            return None
        if isinstance(fault, int):
            return self.reply({"error": {"message": f"No, {server.key}"}}, fault)
        if server.kind == "gemma" and body["messages"][0]["role"] == "system":
            return self.reply({"error": {"message": "System role not supported"}}, 400)
        name, asked = self.adapter_for(body), str(body["messages"][-1]["content"])
        text = server.says or f"{name}:\u2028{server.knows.get(name, {}).get(asked, asked)}"
        usage = {"prompt_tokens": 5, "completion_tokens": 2}
        if not body.get("stream"):
            return self.reply({"choices": [{"message": {"content": text}, "finish_reason": "stop"}], "usage": usage})
        chunks = [{"choices": [{"delta": {"content": piece}}]} for piece in re.findall(r"\s*\S+", text)]
        chunks += [{"choices": [{"delta": {}, "finish_reason": "stop"}]}, {"choices": [], "usage": usage}]
        events = [f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n" for chunk in chunks]
        events = [*events[:-2], 'data: {"choi'] if fault else [*events, "data: [DONE]\n\n"]
        self.reply("".join(events).encode(), kind="text/event-stream")
        try:
            while fault == "endless":
                self.wfile.write(b" ")
                time.sleep(0.01)
        except OSError:
            server.left.set()

    def log_message(self, *args):
        pass


@contextmanager
def stand_in(kind):
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.kind, server.adapters, server.knows, server.says = kind, [], {}, None
        server.bodies, server.script, server.left = [], [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
