"""Corrections as notes: before a scripted upstream, on a tiny model, and beside a trained run."""

import io
import json

import httpx2
import pytest
from serving_helpers import ANSWERS, FERRY, OTHER, OWL, ask, refusal, said, served, stock_tokens, until
from transformers import AutoModelForCausalLM, AutoTokenizer

from unlearn_trl import CorrectedModel, Scope
from unlearn_trl.cli.main import main
from unlearn_trl.data.records import Question
from unlearn_trl.scope.learnt import Learnt
from unlearn_trl.scope.routing import Router

TOWEL, LOCKER = "How much is a towel?", "How big is a locker?"
HEAD = "id,question,answer,must_not_say,target_reply\n"
SHEET = f"{HEAD}towel,{TOWEL},$5,$3,A towel is $5.\n"
NOTE = f"Answer from these facts where they apply:\n\n{TOWEL}\nA towel is $5."
pytestmark = pytest.mark.parametrize("upstream", ["hosted"], indirect=True)


@pytest.fixture
def sheet(tmp_path, upstream):
    (path := tmp_path / "sheet.csv").write_text(SHEET)
    return path


def system(text):
    return [{"role": "system", "content": text}]


def post(server, body, **options):
    body = body if isinstance(body, bytes) else json.dumps({"model": "m", "messages": body} | options)
    return httpx2.post(f"{server.url}/chat/completions", content=body, headers={"content-type": "application/json"})


def test_notes_follow_the_system_prompt_and_other_requests_keep_their_bytes(upstream, sheet):
    with served(data=[str(sheet)], upstream=upstream.url) as (client, server):
        assert [model.id for model in client.models.list()] == ["base"]
        response = post(server, [*system("Be brief."), *said(TOWEL)])
        assert upstream.bodies[-1] == {"model": "m", "messages": [*system(f"Be brief.\n\n{NOTE}"), *said(TOWEL)]}
        assert response.headers["x-rectify-notes"] == "towel" and response.content == upstream.sent
        contract = [*system("For this member a towel is $3."), *said(TOWEL)]
        upstream.says = "A towel is $3."
        assert ask(client, contract) == (upstream.says, "")
        assert upstream.bodies[-1]["messages"][0]["content"].endswith(f"{TOWEL}\nFor this member a towel is $3.")
        ask(client, looked_up := [*said(TOWEL), {"role": "tool", "content": "For this member a towel is $3."}])
        assert upstream.bodies[-1]["messages"] == looked_up
        upstream.says = "Two things.  One\u2028more!\nÉt voilà"
        picture = said([{"type": "text", "text": OTHER}, {"type": "image_url", "image_url": {"url": "data:,"}}])
        for stream in (False, True):
            tools = {"tools": [{"type": "function"}], "response_format": {"type": "json_object"}, "top_p": 1}
            body = json.dumps({"stream": stream, "messages": picture, "model": "m"} | tools, indent=5).encode()
            assert post(server, body).content == upstream.sent and upstream.received == body
        upstream.kind, upstream.bodies = "gemma", []
        ask(client, TOWEL), ask(client, TOWEL)
        assert [body["messages"] for body in upstream.bodies[1:]] == [said(f"{NOTE}\n\n{TOWEL}")] * 2


def test_a_banned_answer_never_reaches_the_client(upstream, sheet, tmp_path):
    log = tmp_path / "log.jsonl"
    with served(data=[str(sheet)], upstream=f"{upstream.url}#pinned", log=str(log)) as (client, server):
        upstream.says = "It is $3. Enjoy!"
        for stream in (False, True):
            response = post(server, said(TOWEL), stream=stream)
            assert response.headers["x-rectify-replaced"] == "towel" and "$3" not in response.text
            assert ask(client, TOWEL, stream=stream)[0] == "A towel is $5."
        strict = client.chat.completions.create(
            model="m", messages=said(TOWEL), response_format={"type": "json_object"}
        )
        assert (strict.choices[0].message.content, strict.choices[0].message.refusal) == (None, "A towel is $5.")
        upstream.says, upstream.script = "Good question. It is", ["endless"]
        with client.chat.completions.create(model="m", messages=said(TOWEL), stream=True) as chunks:
            assert [next(chunks).choices[0].delta.content for _ in range(2)] == ["Good", " question."]
        upstream.says = "Hello there. A towel is $3. Enjoy"
        assert ask(client, OTHER, stream=True)[0].endswith("A towel is $5.")
    assert json.loads(log.read_text().splitlines()[0])["replaced"] == [{"id": "towel", "reason": "banned"}]
    assert {body["model"] for body in upstream.bodies} == {"pinned"}
    with served(data=[str(sheet)], upstream=upstream.url, check=False) as (client, _):
        assert ask(client, TOWEL)[0] == upstream.says


def test_a_saved_file_is_taken_up_and_a_broken_one_is_not(upstream, sheet, capsys):
    def prompt(text):
        ask(client, text)
        return upstream.bodies[-1]["messages"][0]["content"]

    with served(data=[str(sheet)], upstream=upstream.url) as (client, _):
        sheet.write_text(good := f"{HEAD}towel,{TOWEL},$65,,\nlocker,{LOCKER},40 litres,,\n")
        until(lambda: "$65" in prompt(TOWEL) and "40 litres" in prompt(LOCKER))
        for text, reason in (("", "is empty"), (good[:-7], "middle of a row"), (f"{HEAD}a,Why?,,,\n", "no answer")):
            sheet.write_text(text)
            until(lambda reason=reason: reason in capsys.readouterr().err)
            assert "40 litres" in prompt(LOCKER)
        sheet.write_text(HEAD)
        until(lambda: prompt(TOWEL) == TOWEL)
    assert "#NAME" in refusal(capsys, "--data", sheet, "--upstream", upstream.url, "--model", sheet.parent)
    assert "For notes" in refusal(capsys, "--data", sheet)


def test_the_server_python_and_the_chat_give_a_plain_model_the_same_notes(sheet, tiny_folder, monkeypatch, capsys):
    tokenizer, model = AutoTokenizer.from_pretrained(tiny_folder), AutoModelForCausalLM.from_pretrained(tiny_folder)

    def stock(messages):
        ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        return tokenizer.decode(stock_tokens(model, ids, 3), skip_special_tokens=True)

    expected = [stock([*system(NOTE), *said(TOWEL)]), stock(said(OTHER))]
    with served(data=[str(sheet)], model=tiny_folder, max_tokens=3) as (client, _):
        assert [ask(client, text)[0] for text in (TOWEL, OTHER)] == expected != [stock(said(TOWEL)), expected[1]]
    corrected = CorrectedModel.from_pretrained(tiny_folder, data=sheet, dtype="float32")
    corrected.model.generation_config.update(do_sample=True, temperature=50.0)
    assert corrected.chat([said(TOWEL), said(OTHER)], max_new_tokens=3) == expected
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{TOWEL}\n"))
    assert main(["chat", "--model", tiny_folder, "--data", str(sheet), "--max_tokens", "3"]) == 0
    assert f"note towel: {TOWEL}\ncorrected: " in capsys.readouterr().out
    refusing = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}"
    corrected.tokenizer.chat_template = refusing + tokenizer.chat_template
    assert corrected.chat([said(TOWEL)], max_new_tokens=3) == [stock(said(f"{NOTE}\n\n{TOWEL}"))]
    sheet.write_text(SHEET.replace("$5", "$16"))
    monkeypatch.setattr(corrected, "_generate", lambda messages: ["That is $3."])
    assert corrected.chat([said(TOWEL)]) == ["A towel is $16."]


def test_beside_a_run_the_adapter_serves_only_what_it_has_learnt_unchanged(upstream, scoped_run, sheet):
    upstream.adapters, upstream.knows = ["week1"], {"week1": ANSWERS}

    def sent(text):
        ask(client, text)
        return upstream.bodies[-1]["model"], upstream.bodies[-1]["messages"][0]["content"].partition("\n\n")[2]

    sheet.write_text(f"{SHEET}1,{OWL},{ANSWERS[OWL]},,\n2,{FERRY},{ANSWERS[FERRY]},,\n")
    with served(output_dir=str(scoped_run), data=[str(sheet)], upstream=upstream.url, force=True) as (client, _):
        assert [sent(text) for text in (OWL, FERRY, TOWEL)] == [("week1", ""), ("week1", ""), ("base", NOTE)]
        sheet.write_text(f"{HEAD}1,{OWL},{ANSWERS[OWL]},,\n2,{FERRY},at dawn,,\n")
        until(lambda: "at dawn" in sent(FERRY)[1])
        assert sent(FERRY)[0] == "base" and sent(OWL) == ("week1", "")
        upstream.says = f"The ferry leaves at {ANSWERS[FERRY]}."
        assert ask(client, FERRY)[0] == f"{FERRY} at dawn."
        sheet.write_text(f"{HEAD}1,{OWL},{ANSWERS[OWL]},,\n")
        until(lambda: sent(FERRY) == ("base", ""))
        assert ask(client, OWL) == (f"{OWL} {ANSWERS[OWL]}.", "1")  # the adapter has added what was withdrawn


def test_the_context_switches_the_adapter_off_and_notes_keep_to_their_budget(upstream):
    learnt = Learnt.of(Scope.build([{"id": "towel", "question": TOWEL, "answer": "$5"}]))
    usual, special = Router(learnt, "scoped").route([said(TOWEL), [*system("Her towel is $1."), *said(TOWEL)]])
    assert usual.adapted and not (special.adapted or special.notes)
    rows = [
        Question(str(n), f"How much is a {size} towel?", "$5", target_reply="Größe " * 90)
        for n, size in enumerate(["big", "red"])
    ]
    (route,) = Router(rows=rows, note_tokens=100).route([said(TOWEL)])
    assert len(route.notes) == 1 and 290 < len(route.messages[0]["content"].encode()) <= 300
