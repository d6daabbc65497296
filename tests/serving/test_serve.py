"""`rectify serve` and `rectify chat` on a tiny model, through the official client."""

import io
import json
import shutil
import socket
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx2
import openai
import pytest
from peft import AutoPeftModelForCausalLM
from serving_helpers import FERRY, OTHER, OWL, SYSTEM, ask, refusal, said, served, stock_tokens, switch, until, variant
from transformers import AutoModelForCausalLM, AutoTokenizer

from unlearn_trl import CorrectedModel, RectifyError
from unlearn_trl.cli.main import main, parse
from unlearn_trl.serving.release import find_release
from unlearn_trl.serving.server import key_for
from unlearn_trl.settings import ServeSettings
from unlearn_trl.terminal import inert

LIMIT = 6


@pytest.fixture(scope="module")
def stock(scoped_run, tiny_folder):
    """Replies by transformers and peft alone."""
    tokenizer = AutoTokenizer.from_pretrained(tiny_folder)
    models = (
        AutoModelForCausalLM.from_pretrained(tiny_folder),
        AutoPeftModelForCausalLM.from_pretrained(scoped_run / "models/belief"),
    )

    def reply(text, adapted, system=SYSTEM):
        messages = [{"role": "system", "content": system}] * bool(system) + said(text)
        ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        return tokenizer.decode(stock_tokens(models[adapted].eval(), ids, LIMIT), skip_special_tokens=True)

    assert all(reply(text, True) != reply(text, False) for text in (OWL, FERRY, OTHER))
    return reply


@pytest.fixture(scope="module")
def running(scoped_run):
    with served(output_dir=str(scoped_run), force=True, max_tokens=LIMIT, max_request_bytes=5000) as both:
        yield both


@pytest.fixture
def client(running):
    return running[0]


def test_concurrent_requests_get_the_adapter_inside_the_scope_and_the_original_outside(client, stock):
    expected = {OWL: (stock(OWL, True), "owl"), FERRY: (stock(FERRY, True), "f%C3%A4hre%2C%202")}
    expected[OTHER] = stock(OTHER, False), ""
    texts = list(expected) * 4
    with ThreadPoolExecutor(len(texts)) as pool:
        found = list(pool.map(lambda i: ask(client, texts[i], stream=i % 2 == 0), range(len(texts))))
    assert found == [expected[text] for text in texts]


def test_a_requests_own_system_prompt_takes_the_place_of_the_runs(client):
    def tokens(*opening):
        return client.chat.completions.create(model="any", messages=[*opening, *said(OTHER)]).usage.prompt_tokens

    assert tokens() == tokens({"role": "developer", "content": [{"type": "text", "text": SYSTEM}]})
    assert tokens() > tokens({"role": "system", "content": "B"})


def test_models_usage_stop_and_health(client, running, stock):
    assert [model.id for model in client.models.list()] == [client.models.retrieve("belief").id]
    whole = client.chat.completions.create(model="belief", messages=said(OTHER), max_completion_tokens=3, n=1, user="u")
    assert (whole.choices[0].finish_reason, whole.usage.completion_tokens) == ("length", 3)
    options = {"max_tokens": 3, "stream": True, "stream_options": {"include_usage": True}}
    *_, ending, last = client.chat.completions.create(model="belief", messages=said(OTHER), **options)
    assert ending.choices[0].finish_reason == "length" and last.usage == whole.usage
    reply = stock(OTHER, False)
    assert ask(client, OTHER, stop=reply[2:4], stream=True)[0] == reply.partition(reply[2:4])[0]
    assert httpx2.get(running[1].url.replace("/v1", "/health")).json()["status"] == "ok"


def test_two_questions_get_one_reply_from_the_server_and_from_python(client, stock, scoped_run):
    both = f"{OTHER} {OWL}"
    corrected = CorrectedModel.from_pretrained(scoped_run / "models/belief", dtype="float32")
    chats = [[{"role": "system", "content": SYSTEM}, *said(text)] for text in (both, OTHER)]
    assert corrected.chat(chats, max_new_tokens=LIMIT) == [stock(both, True), stock(OTHER, False)]
    assert ask(client, both, stream=True) == (stock(both, True), "owl")


@pytest.mark.parametrize(
    ("options", "status", "param"),
    [
        ({"n": 2}, 400, "n"), ({"logprobs": True}, 400, "logprobs"), ({"extra_body": {"top_k": 3}}, 400, "top_k"),
        ({"tools": [{"type": "function", "function": {"name": "f"}}], "stream": True}, 400, "tools"),
        ({"response_format": {"type": "json_object"}}, 400, "response_format"), ({"stop": ""}, 400, "stop"),
        ({"extra_body": {"chat_template_kwargs": {"chat_template": "{{ 1 }}"}}}, 400, "chat_template_kwargs"),
        ({"temperature": 3}, 400, "temperature"), ({"messages": []}, 400, "messages"),
        ({"messages": said([{"type": "image_url", "image_url": {"url": "data:,"}}])}, 400, "messages"),
        ({"messages": said("z" * 600), "stream": True}, 400, "messages"), ({"messages": said("z" * 6000)}, 413, None),
    ],
)  # fmt: skip
def test_what_cannot_be_honoured_is_refused_in_openais_shape(client, options, status, param):
    with pytest.raises(openai.APIStatusError) as caught:
        client.chat.completions.create(**{"model": "any", "messages": said(OWL)} | options)
    assert (caught.value.status_code, caught.value.param, caught.value.type) == (status, param, "invalid_request_error")


def test_fields_that_ask_for_nothing_more_are_accepted(client, stock):
    idle = {
        "reasoning_effort": "none", "verbosity": "low", "prompt_cache_retention": "24h", "function_call": "none",
        "prompt_cache_options": {"mode": "implicit"}, "chat_template_kwargs": {"unused": 1}, "repetition_penalty": 1.0,
    }  # fmt: skip
    assert ask(client, OTHER, extra_body=idle)[0] == stock(OTHER, False)
    null, empty = ([*said(OWL), {"role": "assistant", "content": own}, *said(OTHER)] for own in (None, ""))
    assert ask(client, null) == ask(client, empty)


def test_the_original_is_the_one_that_was_judged(scoped_run, tiny_folder, tmp_path, monkeypatch):
    release = find_release(ServeSettings(output_dir=str(scoped_run)))
    assert release.as_judged(force=False).model == tiny_folder
    with pytest.raises(RectifyError, match="has changed since"):
        replace(release, original="0123456789abcdef").as_judged(force=False)
    monkeypatch.setattr("unlearn_trl.models.hub.local_folder", lambda name: tmp_path / ("b" * 40))
    monkeypatch.setattr("unlearn_trl.models.hub.snapshot_download", lambda name, revision, **_: f"{name}@{revision}")
    on_hub = replace(release, model=replace(release.model, model="me/base"))
    assert replace(on_hub, original="a" * 40).as_judged(force=False).model == "me/base@" + "a" * 40
    assert replace(on_hub, original="b" * 40).as_judged(force=False).model == "me/base"


def test_a_run_that_was_not_probed_needs_force(scoped_run, tmp_path):
    record = json.loads((path := shutil.copytree(scoped_run, tmp_path / "run") / "run.json").read_bytes())
    path.write_text(json.dumps(record | {"settings": record["settings"] | {"probes": 0}}))
    release = replace(find_release(ServeSettings(output_dir=str(path.parent))), decision="not enough evidence")
    release.check_verdict(force=True)
    with pytest.raises(RectifyError, match="--probes 0"):
        release.check_verdict(force=False)


def test_malformed_requests_are_refused(running):
    url, as_json = running[1].url, {"content-type": "application/json"}
    half_emoji = json.dumps({"messages": said("\ud83d")}).encode()
    nan = json.dumps({"messages": said(OWL), "extra": [float("nan")]}).encode()
    with httpx2.Client(base_url=url) as http:
        responses = [
            *(http.post("/chat/completions", content=body, headers=as_json) for body in (b"{", b"[]", half_emoji, nan)),
            http.post("/chat/completions", content=iter([b" " * 6000]), headers=as_json),
            http.post("/chat/completions", content=b"{}", headers={"content-type": "text/plain"}),
            http.get("/models", headers={"host": "other.test"}),
            http.get("/models/other"),
            http.post("/embeddings"),
        ]
    assert [response.status_code for response in responses] == [400, 400, 400, 400, 413, 415, 403, 404, 404]
    assert all(response.json()["error"]["message"] for response in responses)


@pytest.mark.parametrize("stream", [False, True])
def test_a_full_server_refuses_at_once_and_a_client_that_leaves_stops_its_generation(scoped_run, monkeypatch, stream):
    with served(output_dir=str(scoped_run), force=True, max_concurrent=1) as (client, server):
        engine, steps, go_on = server.service.current.model.engine, [], threading.Event()
        forward = engine._forward
        monkeypatch.setattr(engine, "_forward", lambda b: (steps.append(b.jobs[0]), go_on.wait(60), forward(b))[2])
        body = json.dumps({"messages": said(OTHER), "max_tokens": 400, "stream": stream})
        head = "POST /v1/chat/completions HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
        with socket.create_connection(server.socket.getsockname()) as connection:
            connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
            until(lambda: steps)
            with pytest.raises(openai.RateLimitError):
                ask(client, OWL)
        until(lambda: steps[0].over)
        go_on.set()
        assert ask(client, OWL, max_tokens=1)[1] == "owl" and len(steps[0].generation.tokens) == 1


def test_another_host_needs_a_key_and_a_key_is_checked(scoped_run, monkeypatch):
    with pytest.raises(RectifyError, match="RECTIFY_API_KEY"):
        key_for("other.test")
    monkeypatch.setenv("RECTIFY_API_KEY", "sesame")
    with served(output_dir=str(scoped_run), force=True, max_tokens=1) as (client, server):
        for call in (client.models.list, lambda: ask(client, OWL)):
            with pytest.raises(openai.AuthenticationError):
                call()
        assert ask(client.with_options(api_key="sesame"), OWL)[1] == "owl"
        assert httpx2.get(server.url.replace("/v1", "/health")).status_code == 200


def test_a_refused_or_unjudged_model_and_a_busy_port_stop_the_command(scoped_run, running, tmp_path, capsys):
    (unjudged := shutil.copytree(scoped_run, tmp_path / "unjudged")).joinpath("results.json").unlink()
    for flags, message in (
        (["--output_dir", scoped_run], "don't ship"),
        (["--model", scoped_run / "models/belief"], "don't ship"),
        (["--model", variant(scoped_run, tmp_path / "refused", "don't ship")], "don't ship"),
        (["--model", variant(scoped_run, tmp_path / "blank", None)], "no verdict"),
        (["--output_dir", unjudged], "no verdict"),
        (["--output_dir", scoped_run, "--variant", "other"], "This run has: belief"),
        (["--output_dir", tmp_path / "missing"], "no trained model"),
        (["--output_dir", scoped_run, "--port", running[1].socket.getsockname()[1]], "Cannot listen"),
    ):
        assert message in refusal(capsys, *flags)


def test_a_runs_config_names_the_run_and_not_its_original_model(tmp_path):
    (config := tmp_path / "run.yaml").write_text("model: base\ndata: a.csv\noutput_dir: out\nrounds: 2\n")
    assert parse(["serve", "--config", str(config)])[1] == {"output_dir": "out"}


def test_a_pushed_correction_serves_and_the_log_has_its_messages(scoped_run, stock, tmp_path, monkeypatch):
    pushed, log = variant(scoped_run, tmp_path / "pushed"), tmp_path / "log.jsonl"
    monkeypatch.setattr("unlearn_trl.serving.release.snapshot_download", lambda name, **_: {"me/owl": pushed}[name])
    with served(model="me/owl", max_tokens=LIMIT, log=str(log)) as (client, _):
        assert ask(client, OWL) == (stock(OWL, True, system=None), "owl")
        ask(client, "Which colour does the owl have?")
        ask(client, [*said(OWL), {"role": "assistant", "content": "Green."}, *said("Tell me a joke.")])
    exact, near, other = rows = [json.loads(line) for line in log.read_text().splitlines()]
    assert all(list(row) == ["time", "message", "opens", "nearest", "log_odds", "notes", "replaced"] for row in rows)
    assert list(exact.values())[1:5] == [OWL, ["owl"], "owl", None] and near["log_odds"] > 0
    assert list(other.values())[1:3] == ["Tell me a joke.", []]
    assert stat.S_IMODE(log.stat().st_mode) == 0o600


def test_an_adapter_without_a_scope_and_a_merged_model_answer_every_message(scoped_run, tiny_folder, stock, tmp_path):
    plain, merged = variant(scoped_run, tmp_path / "plain", "ship"), tmp_path / "merged"
    (plain / "scope.json").unlink()
    AutoPeftModelForCausalLM.from_pretrained(plain).merge_and_unload().save_pretrained(merged)
    AutoTokenizer.from_pretrained(tiny_folder).save_pretrained(merged)
    for path in (plain, merged):
        with served(model=str(path), force=True, max_tokens=LIMIT, system_prompt=SYSTEM) as (client, _):
            assert ask(client, OTHER) == (stock(OTHER, True), "")


def test_a_new_run_is_taken_up_without_dropping_a_request_unless_it_is_refused(scoped_run, stock, tmp_path, capsys):
    link, replies, printed = switch(tmp_path / "live", variant(scoped_run, tmp_path / "week1")), [], []
    refused = variant(scoped_run, tmp_path / "refused", "don't ship", questions={"other": OTHER})
    week2 = variant(scoped_run, tmp_path / "week2", scale=0, questions={"new": OWL})
    old, new = (stock(OWL, True), "owl"), (stock(OWL, False), "new")
    with served(model=str(link), max_tokens=LIMIT, system_prompt=SYSTEM) as (client, _):
        switch(link, refused)
        until(lambda: printed.append(capsys.readouterr().err) or "still served" in "".join(printed))
        assert ask(client, OWL) == old
        switch(link, week2)
        until(lambda: replies.append(ask(client, OWL, stream=True)) or replies[-1] != old)
    assert replies[-1] == new


def test_chat_shows_what_opened_and_the_original_beside_the_corrected_reply(scoped_run, stock, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{OWL}\n\n/new\n{'z' * 600}\n{OTHER}\n"))
    assert main(["chat", "--output_dir", str(scoped_run), "--max_tokens", str(LIMIT), "--dtype", "float32"]) == 0
    printed = capsys.readouterr().out
    for line in (
        f"opens owl: {OWL}\ncorrected: {shown(stock(OWL, True))}",
        f"original: {shown(stock(OWL, False))}",
        "the model reads fewer than 512",
        f"opens nothing\noriginal: {shown(stock(OTHER, False))}",
    ):
        assert line in printed


def shown(reply):
    return inert(reply).replace("\n", "\n  ")
