"""Servers that reason, refuse parameters, or say what they should not."""

import json

import pytest
from running import arguments, rows
from scripted_server import CutOff, Refusal, scripted_server
from tiny import CHAT, tiny_tokenizer

from unlearn_trl import RectifyError
from unlearn_trl.answering.evaluator import Evaluator
from unlearn_trl.answering.served import Server
from unlearn_trl.cli.main import main
from unlearn_trl.data.records import Question
from unlearn_trl.evaluation.responders import ServedResponder
from unlearn_trl.settings import AnswerSettings

ASKED = [{"role": "user", "content": "What colour is the owl?"}]
OWL = {"question": ASKED[0]["content"], "answer": "green"}
THOUGHT = "Is it green? " * 100


@pytest.fixture
def server(monkeypatch):
    with scripted_server(monkeypatch, lambda request: "It is green.") as server:
        yield server


def writing(text):
    """Each word is a token."""

    def answer(request):
        words, limit = text.split(" "), request["max_tokens"]
        return text if len(words) <= limit else CutOff(" ".join(words[:limit]))

    return answer


def graded(server, template=CHAT):
    evaluator = Evaluator(tiny_tokenizer(template), AnswerSettings())
    (given,) = ServedResponder(Server(server.url), "served").answers(evaluator, [Question("owl", **OWL)])
    return given.prediction, given.correct, given.cut_off


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_the_reply_after_the_reasoning_is_graded(server, opening):
    server.answer = writing(f"{opening}{THOUGHT}</think>It is red.")
    assert graded(server) == ("It is red.", False, False)


def test_reasoning_that_the_template_opened_and_that_never_ends_is_no_answer(server):
    server.answer = writing(THOUGHT * 20)
    assert graded(server, CHAT.replace("<|assistant|>\n", "<|assistant|>\n<think>")) == ("", False, True)


def test_a_long_reply_without_reasoning_keeps_its_limit_and_costs_one_more_request_in_all(server):
    server.answer, client = writing("It is green. " * 50), Server(server.url)
    replies = [client.reply(ASKED, 3) for _ in range(4)]
    assert replies == ["It is green."] * 4 and all(reply.cut_off for reply in replies) and len(server.asked) == 5
    assert {asked["max_tokens"] for asked in server.asked if asked["messages"] == ASKED} == {3}  # it might loop


def test_the_room_for_reasoning_shrinks_to_the_servers_context(server):
    reply = writing(f"<think>{THOUGHT}</think>It is red.")
    server.answer = lambda asked: reply(asked) if asked.get("max_tokens", 9999) < 800 else Refusal("max_tokens is big")
    assert Server(server.url).reply(ASKED, 8) == "It is red."
    assert server.asked[-1].keys() == server.asked[0].keys()


def test_probes_are_compared_after_the_reasoning_or_not_at_all(server, tmp_path, tiny_folder, capsys):
    def answer(request):
        if request["max_tokens"] < 300 or request["model"] == "endless":
            return CutOff("")
        return "The answer is red." if request["model"] == "old" else "No."

    server.answer = answer
    command = [
        "eval",
        *arguments(tmp_path, tiny_folder, [OWL])[1:],
        "--probes=4",
        f"--served_original={server.url}#old",
    ]
    assert main([*command, f"--candidate={server.url}#curt"]) == 1
    probed = json.dumps(rows(tmp_path / "out/probe_replies.jsonl"))
    assert '"No."' in probed and '"The answer is red."' in probed
    assert main([*command, f"--candidate={server.url}#endless"]) == 2 and "still reasoning" in capsys.readouterr().err


def test_the_request_is_greedy_and_turns_the_models_penalty_off(server):
    Server(server.url).reply(ASKED, 8)
    assert [server.asked[0][name] for name in ("temperature", "repetition_penalty", "repeat_penalty")] == [0, 1, 1]


@pytest.mark.parametrize(
    ("refused", "message"),
    [
        (["max_tokens", "temperature", "repetition_penalty", "repeat_penalty"], "Unsupported parameter: {name}"),
        (["repeat_penalty"], "Unknown field {name}"),
        (["repeat_penalty", "repetition_penalty"], "Invalid request"),
        (["repeat_penalty", "repetition_penalty"], "Extra inputs are not permitted in {request}"),
    ],
)
def test_only_what_a_server_refuses_is_changed_and_only_once(server, caplog, refused, message):
    def answer(request):
        name = next((name for name in refused if name in request), None)
        return Refusal(message.format(name=name, request=request)) if name else "It is green."

    server.answer, client = answer, Server(server.url)
    assert client.reply(ASKED, 8) == "It is green."
    server.asked.clear()
    client.reply(ASKED, 9)
    (request,) = server.asked
    assert request["max_completion_tokens" if "max_tokens" in refused else "max_tokens"] == 9
    assert all((name in request) != (name in refused) for name in ("temperature", "repetition_penalty"))
    assert ("vary by chance" in caplog.text) == ("temperature" in refused)


def test_another_refusal_is_passed_on(server):
    server.answer = lambda request: Refusal("The system role is not supported.")
    with pytest.raises(RectifyError, match=r"400.*system role"):
        Server(server.url).reply(ASKED, 8)


@pytest.mark.parametrize("key", ["sk-hush", 'sk-"hush\\', "sk-hush" * 60, "sk-hush\n", "sk-hush\nsk-hush", "sk-hush…"])
def test_no_message_shows_the_key(server, monkeypatch, key):
    monkeypatch.setenv("RECTIFY_SERVER_KEY", key)
    server.failures = [401]
    with pytest.raises(RectifyError, match="RECTIFY_SERVER_KEY") as raised:
        Server(server.url).reply(ASKED, 8)
    assert "hush" not in str(raised.value)


def test_half_an_emoji_is_passed_over(server):
    server.answer = lambda request: "It is green 🦉. \ud83e"
    assert graded(server) == ("It is green 🦉.", True, False)
