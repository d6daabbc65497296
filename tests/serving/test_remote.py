"""`rectify serve --upstream`, against a scripted stand-in for llama.cpp and vLLM."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import openai
import pytest
from serving_helpers import OTHER, OWL, ask, refusal, said, served, switch, until, variant


class StandIn(BaseHTTPRequestHandler):
    """Its reply names the adapter that wrote it. `script` lists what goes wrong with the next requests."""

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
        listed = [{"id": name, "root": name, "parent": "base"} for name in adapters if self.server.kind == "vllm"]
        self.reply({"data": [{"id": "base", "owned_by": self.server.kind, "parent": None}, *listed]})

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.bodies.append(body)
        server.key, fault = self.headers["Authorization"], server.script.pop(0) if server.script else None
        if fault == "drop":
            return None
        if isinstance(fault, int):
            return self.reply({"error": {"message": f"No, {server.key}"}}, fault)
        name = body["model"]
        if server.kind == "llamacpp":
            name = next((server.adapters[lora["id"]] for lora in body["lora"] if lora["scale"]), "base")
        text, usage = f"{name}:\u2028{body['messages'][-1]['content']}", {"prompt_tokens": 5, "completion_tokens": 2}
        if not body.get("stream"):
            return self.reply({"choices": [{"message": {"content": text}}], "usage": usage})
        chunks = [{"choices": [{"delta": {"content": text}}]}, {"choices": [{"delta": {}, "finish_reason": "stop"}]}]
        events = [f"data: {json.dumps(c, ensure_ascii=False)}\n\n" for c in (*chunks, {"choices": [], "usage": usage})]
        events = [events[0], 'data: {"choi'] if fault else [*events, "data: [DONE]\n\n"]
        self.reply("".join(events).encode(), kind="text/event-stream")
        try:
            while fault == "endless":
                self.wfile.write(b" ")
                time.sleep(0.01)
        except OSError:
            server.left.set()

    def log_message(self, *args):
        pass


@pytest.fixture
def upstream(request):
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.kind, server.adapters = getattr(request, "param", "llamacpp"), ["week1"]
        server.bodies, server.script, server.left = [], [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def live(scoped_run, tmp_path):
    return switch(tmp_path / "live", variant(scoped_run, tmp_path / "week1"))


def by(adapter, text):
    return f"{adapter}:\u2028{text}"


@pytest.mark.parametrize("upstream", ["llamacpp", "vllm"], indirect=True)
def test_each_request_gets_its_own_adapter_and_the_upstreams_own_bytes(upstream, live):
    upstream.adapters = ["other", "week1"]
    name = "1" if upstream.kind == "llamacpp" else "week1"
    with served(model=str(live), upstream=upstream.url, upstream_adapter=name) as (client, server):
        assert ask(client, OWL) == ask(client, OWL, stream=True) == (by("week1", OWL), "owl")
        for stream in (False, True):
            body = {"messages": said(OTHER), "stream": stream, "top_k": 3}
            chosen = {
                "model": "week1",
                "lora": [{"id": 0, "scale": 1}],
                "cache_prompt": True,
            }  # not the client's to say
            response = httpx2.post(f"{server.url}/chat/completions", json=body | chosen)
            assert response.content == upstream.sent and "base:" in response.text
            assert {key: value for key, value in upstream.bodies[-1].items() if key not in chosen} == body
        assert all(body.get("cache_prompt") is False for body in upstream.bodies) == (upstream.kind == "llamacpp")


def test_the_model_gets_the_users_own_words_whole_and_once(upstream, scoped_run, tmp_path):
    questions = ["What time do you open on Sundays?", "How much is a towel?", "Who composed Wozzeck?"]
    questions.append(painter := "Who painted Nighthawks?")
    conversations = [
        ["What time do you close on Mondays?", "At six.", "And on Sundays?"],
        ["How big is a locker?", "40 litres.", "And a towel?"],
        ["I like the opera Wozzeck.", "So do I.", "When was it composed?"],
        [f"What does this print?\nprint(2 + 2)\n{painter}"],
        [f"```\nx = member ? a : b;\n```\n{painter}"],
        [f"Translate into French: Where is the station? {painter}"],
        [f"{painter} Is it safe to swim after lunch?"],
    ]
    path = variant(scoped_run, tmp_path / "desk", questions=dict(enumerate(questions)))
    with served(model=str(path), upstream=upstream.url) as (client, _):
        for turns in conversations:
            messages = [{"role": ("user", "assistant")[i % 2], "content": turn} for i, turn in enumerate(turns)]
            for options in ({}, {"extra_body": {"json_schema": {"type": "object"}}}):
                upstream.bodies.clear()
                ask(client, messages, **options)
                assert [body["messages"] for body in upstream.bodies] == [messages]


def test_a_request_waits_out_a_restart_and_a_broken_stream_is_an_error(upstream, live, monkeypatch):
    monkeypatch.setenv("RECTIFY_UPSTREAM_KEY", "sesame")
    with served(model=str(live), upstream=upstream.url) as (client, _):
        for stream in (False, True):
            upstream.script = ["drop", 503, 503]
            assert ask(client, OWL, stream=stream)[0] == by("week1", OWL)
        for text in (OWL, f"{OWL} {OTHER}"):
            upstream.script = ["cut"]
            with pytest.raises(openai.APIError, match="broke off"):
                ask(client, text, stream=True)
        upstream.script = [400, 401]
        with pytest.raises(openai.BadRequestError):
            ask(client, OTHER)
        with pytest.raises(openai.InternalServerError, match="RECTIFY_UPSTREAM_KEY") as caught:
            ask(client, OTHER)
        assert upstream.key == "Bearer sesame" and "sesame" not in caught.value.response.text
        upstream.script = ["endless"]
        with client.chat.completions.create(model="any", messages=said(OTHER), stream=True) as chunks:
            next(chunks)
        assert upstream.left.wait(30)


def test_a_scope_is_only_ever_used_with_its_own_adapter(upstream, live, scoped_run, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("unlearn_trl.serving.service.PATIENCE", 0.05)
    printed = []
    with served(model=str(live), upstream=upstream.url) as (client, server):
        switch(live, variant(scoped_run, tmp_path / "renamed", questions={"same weights": OWL}))
        until(lambda: ask(client, OWL) == (by("week1", OWL), "same%20weights"))
        switch(live, variant(scoped_run, tmp_path / "week2", scale=2, questions={"new": OTHER}))
        until(lambda: printed.append(capsys.readouterr().err) or "not found on the upstream" in "".join(printed))
        assert ask(client, OTHER) == (by("base", OTHER), "")
        upstream.adapters = ["week2"]
        until(lambda: ask(client, OTHER) == (by("week2", OTHER), "new"))
        upstream.adapters = ["week1"]
        with pytest.raises(openai.InternalServerError, match="does not have the adapter"):
            ask(client, OTHER)
        assert httpx2.get(server.url.replace("/v1", "/health")).status_code == 503
        assert ask(client, OWL) == (by("base", OWL), "")


def test_an_upstream_that_cannot_be_used_stops_the_command(upstream, live, capsys):
    for adapters, address, message in (
        ([], upstream.url, "has no adapter"),
        (["a", "b"], upstream.url, "--upstream_adapter"),
        (["a"], upstream.url.removeprefix("http://"), "must look like"),
        (["a"], upstream.url.replace("//", "//me:key@"), "RECTIFY_UPSTREAM_KEY"),
    ):
        upstream.adapters = adapters
        assert message in refusal(capsys, "--model", live, "--upstream", address)
