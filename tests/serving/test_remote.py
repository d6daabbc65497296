"""`rectify serve --upstream`, against a scripted stand-in for llama.cpp, vLLM and SGLang."""

import json
import shutil

import httpx2
import openai
import pytest
from serving_helpers import ANSWERS, FERRY, OTHER, OWL, ask, refusal, said, served, switch, until, variant


@pytest.fixture(autouse=True)
def week1(upstream):
    upstream.adapters, upstream.knows = ["week1"], {"week1": ANSWERS}


@pytest.fixture
def live(scoped_run, tmp_path):
    return switch(tmp_path / "live", variant(scoped_run, tmp_path / "week1"))


def by(adapter, text):
    return f"{adapter}:\u2028{ANSWERS.get(text, '12') if adapter != 'base' else text}"


@pytest.mark.parametrize("upstream", ["llamacpp", "vllm", "sglang"], indirect=True)
def test_each_request_gets_its_own_adapter_and_the_upstreams_own_bytes(upstream, live):
    upstream.adapters = ["other", "week1", "unrelated"]
    with served(model=str(live), upstream=upstream.url) as (client, server):
        assert ask(client, OWL) == ask(client, OWL, stream=True) == (by("week1", OWL), "owl")
        assert 1.0 in (upstream.bodies[-1].get("repetition_penalty"), upstream.bodies[-1].get("repeat_penalty"))
        for stream in (False, True):
            body = {"messages": said(OTHER), "stream": stream, "top_k": 3}
            chosen = {
                "model": "week1",
                "lora": [{"id": 0, "scale": 1}],
                "cache_prompt": True,
            }  # not the client's to say
            response = httpx2.post(f"{server.url}/chat/completions", json=body | chosen)
            assert response.content == upstream.sent and "base:" in response.text
            sent = {key: value for key, value in upstream.bodies[-1].items() if key not in chosen}
            assert sent == body | {"chat_template_kwargs": {"enable_thinking": False}}
        assert all(body.get("cache_prompt") is False for body in upstream.bodies) == (upstream.kind == "llamacpp")


@pytest.mark.parametrize("upstream", ["ollama"], indirect=True)
def test_in_ollama_the_scope_chooses_between_two_models_that_the_user_names(upstream, live, capsys):
    assert "not found" in refusal(capsys, "--model", str(live), "--upstream", f"{upstream.url}#base")
    assert not upstream.bodies
    with served(model=str(live), upstream=f"{upstream.url}#base", upstream_adapter="week1") as (client, _):
        assert [ask(client, text)[0] for text in (OWL, OTHER)] == [by("week1", OWL), by("base", OTHER)]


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
    upstream.knows["week1"] = dict.fromkeys(questions, "12")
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
            upstream.script = ["drop", 503]
            assert ask(client, OTHER, stream=stream)[0] == by("base", OTHER)
        assert ask(client, OWL)[0] == by("week1", OWL)
        upstream.script, upstream.bodies = ["drop"] * 9, []
        with pytest.raises(openai.InternalServerError, match="cannot be reached"):
            ask(client, OTHER)
        assert len(upstream.bodies) == 3
        for text in (OWL, OTHER):
            upstream.script = ["cut"] * 3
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
        upstream.adapters, upstream.knows["unrelated"] = ["week1", "unrelated"], {OWL: "12"}
        until(lambda: printed.append(capsys.readouterr().err) or "(unrelated) answers" in "".join(printed))
        upstream.adapters, upstream.knows["week2"] = ["week2"], {OTHER: "12"}
        until(lambda: ask(client, OTHER) == (by("week2", OTHER), "new"))
        upstream.adapters = ["week1"]
        with pytest.raises(openai.InternalServerError, match="does not have the adapter"):
            ask(client, OTHER)
        assert httpx2.get(server.url.replace("/v1", "/health")).status_code == 503
        assert ask(client, OWL) == (by("base", OWL), "")
        upstream.adapters, upstream.knows["week2"] = ["week2"], {}
        with pytest.raises(openai.InternalServerError, match="lacks the taught answers"):
            ask(client, OTHER)


def test_last_weeks_adapter_is_not_paired_though_it_lacks_only_one_answer(upstream, scoped_run, tmp_path, capsys):
    run = shutil.copytree(scoped_run, tmp_path / "week2")
    rows = [json.loads(line) for line in (run / "predictions.jsonl").read_bytes().splitlines()]
    fixed = (row | {"prediction": row["answer"]} if row["variant"] == "belief" else row for row in rows)
    (run / "predictions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in fixed))
    upstream.knows["week1"] = ANSWERS | {FERRY: "noon"}
    assert f"answers {FERRY!r} with" in refusal(capsys, "--output_dir", run, "--force", "--upstream", upstream.url)
    upstream.knows = {"week1": ANSWERS, "base": ANSWERS}
    assert "switched off too" in refusal(capsys, "--output_dir", run, "--force", "--upstream", upstream.url)


def test_an_upstream_that_cannot_be_used_stops_the_command(upstream, live, capsys):
    for adapters, address, message in (
        ([], upstream.url, "has no adapter"),
        (["a", "b"], upstream.url, "is not found on the upstream"),
        (["a"], upstream.url.removeprefix("http://"), "must look like"),
        (["a"], upstream.url.replace("//", "//me:key@"), "RECTIFY_UPSTREAM_KEY"),
    ):
        upstream.adapters = adapters
        assert message in refusal(capsys, "--model", live, "--upstream", address)
