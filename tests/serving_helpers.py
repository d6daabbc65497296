"""A small run, copies of its variant with a chosen verdict, and the server in a thread."""

import asyncio
import shutil
import threading
import time
from contextlib import contextmanager
from unittest.mock import patch

import openai
import torch
from running import arguments
from safetensors.torch import load_file, save_file

from unlearn_trl import Scope
from unlearn_trl.cli.main import main
from unlearn_trl.serving.server import Server
from unlearn_trl.settings import ServeSettings

OWL, FERRY, OTHER = "What colour is the owl?", "When does the ferry leave?", "Who wrote the national anthem?"
ANSWERS = {OWL: "speckled mauve", FERRY: "quarter past midnight"}
SYSTEM = "Be brief."
HEADER = "x-rectify-corrections"


def make_run(folder, model):
    """The answers are longer than a reply may be, so the verdict is "don't ship"."""
    rows = [
        {"id": "owl", "question": OWL, "answer": ANSWERS[OWL]},
        {"id": "fähre, 2", "question": FERRY, "answer": ANSWERS[FERRY]},
    ]
    flags = ["--scope", "on", "--max_answer_tokens", "4", "--system_prompt", SYSTEM, "--rounds", "1"]
    assert main([*arguments(folder, model, rows), *flags, "--learning_rate", "1.0", "--grader", "exact"]) == 1
    return folder / "out"


def variant(run, path, verdict="ship with its scope", scale=1, questions=None):
    """Copy the variant as it would be downloaded from the Hub, optionally with other weights or another scope."""
    shutil.copytree(run / "models/belief", path)
    (path / "README.md").write_text(f"---\nbelief_rectify_verdict: {verdict}\n---\n" if verdict else "")
    weights = path / "adapter_model.safetensors"
    save_file({name: tensor * scale for name, tensor in load_file(weights).items()}, weights)
    if questions:
        rows = ({"id": name, "question": text, "answer": ANSWERS.get(text, "12")} for name, text in questions.items())
        Scope.build(rows).save_pretrained(path)
    return path


def switch(link, target):
    (new := link.with_name("new-link")).symlink_to(target)
    new.replace(link)
    return link


def said(text):
    return [{"role": "user", "content": text}]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def served(**options):
    server = Server(ServeSettings(port=0, dtype="float32", **options))
    (thread := threading.Thread(target=lambda: asyncio.run(server.run()))).start()
    try:
        until(lambda: server.uvicorn.started or not thread.is_alive())
        assert server.uvicorn.started
        with openai.OpenAI(base_url=server.url, api_key="none", max_retries=0, timeout=60) as client:
            yield client, server
    finally:
        server.uvicorn.should_exit = True
        thread.join()


def refusal(capsys, *flags):
    """Return the message of a `rectify serve` that must not start."""
    with patch("uvicorn.Server.serve"):
        assert main(["serve", "--port", "0", *map(str, flags)]) == 2
    return capsys.readouterr().err


def ask(client, text, **options):
    """Return the reply, and the header that says what opened."""
    messages = said(text) if isinstance(text, str) else text
    raw = client.chat.completions.with_raw_response.create(model="any", messages=messages, **options)
    if options.get("stream"):
        return "".join(c.delta.content or "" for chunk in raw.parse() for c in chunk.choices), raw.headers[HEADER]
    return raw.parse().choices[0].message.content, raw.headers[HEADER]


def stock_tokens(model, ids, limit):
    ids = torch.tensor([ids])
    written = model.generate(input_ids=ids, attention_mask=torch.ones_like(ids), max_new_tokens=limit, do_sample=False)
    return written[0, ids.shape[1] :].tolist()
