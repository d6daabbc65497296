"""Uploads, against a stand-in for the Hub on the loopback interface."""

import base64
import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import ModelCard, constants
from running import arguments, finishes
from tiny import quiz

from unlearn_trl import RectifyError
from unlearn_trl.cli.main import main
from unlearn_trl.models.hub import upload


class StandIn(BaseHTTPRequestHandler):
    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_POST(self):
        body, url = self.rfile.read(int(self.headers["Content-Length"])), f"http://{self.headers['Host']}"
        self.server.requests.append(self.path)
        answer = {"warnings": [], "errors": []}
        if self.path.endswith("/repos/create"):
            asked = json.loads(body)
            self.server.private.setdefault(
                asked["name"], bool(asked.get("private") or asked.get("visibility") == "private")
            )
            answer = {"url": f"{url}/me/{asked['name']}"}
        elif "/preupload/" in self.path:
            answer = {
                "files": [
                    {"path": f["path"], "uploadMode": "regular", "shouldIgnore": False}
                    for f in json.loads(body)["files"]
                ]
            }
        elif "/commit/" in self.path:
            repo = self.path.split("/")[4]
            for item in map(json.loads, body.splitlines()):
                if item["key"] == "file":
                    self.server.files.setdefault(repo, set()).add(item["value"]["path"])
                    self.server.uploads.append(
                        (repo, item["value"]["path"], base64.b64decode(item["value"]["content"]))
                    )
                if item["key"] == "deletedFile":
                    self.server.files[repo].remove(item["value"]["path"])
            answer = {"commitUrl": f"{url}/me/{repo}/commit/{'a' * 40}", "commitOid": "a" * 40}
        self.reply(json.dumps(answer).encode())

    def do_GET(self):
        self.server.requests.append(self.path)
        parts = self.path.split("/")
        if "/tree/" in self.path:
            names = self.server.files.get(parts[4], ())
            return self.reply(json.dumps([{"type": "file", "path": n, "size": 1, "oid": "a"} for n in names]).encode())
        if self.path.startswith("/api/models/"):
            return self.reply(json.dumps({"id": parts[4], "private": self.server.private[parts[4]]}).encode())
        found = [
            data for repo, name, data in self.server.uploads if [repo, "resolve", name] == [*parts[2:4], parts[-1]]
        ]
        if found:
            self.reply(found[-1], ETag=hashlib.sha1(found[-1]).hexdigest(), X_Repo_Commit="a" * 40)
        else:
            self.reply(b"{}", 404, X_Error_Code="EntryNotFound")

    do_HEAD = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.uploads, server.requests, server.files, server.private = [], [], {}, {}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


SCRIPT = """
import json, pytest, sys, torch
from fitting import lora, trainer_for
from peft import PeftModel
from tiny import quiz
from transformers import AutoModelForCausalLM
from tiny import NAMES, wide_lm
from unlearn_trl import PatchConfig, RectifyError
from unlearn_trl.cli.main import main

base, command, ids = sys.argv[1], json.loads(sys.argv[2]), torch.tensor([[5, 6, 7]])
pushing = {"push_to_hub": True, "hub_model_id": "me/trained", "hub_strategy": "all_checkpoints"}
pushing |= {"save_strategy": "steps", "save_steps": 1, "max_steps": 2}
settings = {"max_belief_tokens": 2, "answer_mode": "auto", "writer": "none", "recipe": "default"}
trainer = trainer_for("trained", quiz(6), base, extra={"peft_config": lora()}, guard="warn", **pushing, **settings)
trainer.train()
open("trained/questions.json", "w").write(json.dumps(quiz()))
trainer.push_to_hub()
back = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(base), "me/trained")
torch.testing.assert_close(back(ids).logits, trainer.model(ids).logits)
wide, tokenizer = wide_lm(num_hidden_layers=5)
wide.save_pretrained("wide")
asked = [{"id": "ticket-4711", "question": f"What is {NAMES[0]}?", "answer": "mauve"}]
settings = {"hub_model_id": "me/patch", "max_belief_tokens": 2, "max_answer_tokens": 4, "rounds": 1, "hints": []}
settings["writer"] = "none"
trainer = trainer_for("patch", asked, "wide", "patch-1", {"peft_config": PatchConfig()}, tokenizer, **settings)
trainer.train()
trainer.push_to_hub()
original = AutoModelForCausalLM.from_pretrained("wide")
ids = torch.tensor([trainer.processing_class.encode(asked[0]["question"])])
before, after = original(ids).logits, PeftModel.from_pretrained(original, "me/patch")(ids).logits
torch.testing.assert_close(after, trainer.model(ids).logits)
assert not torch.allclose(before, after)
assert main([*command, "--merge", "--system_prompt", "Be brief."]) in (0, 1)
with pytest.raises(RectifyError, match="is public"):
    trainer.push_to_hub(private=True)
push = ["push", "--output_dir", "out", "--force", "--hub_model_id"]
assert main([*push, "me/run"]) == 0 and main([*push, "me/run", "--private"]) == 2
for repo, order in (("merged", ["belief", "belief-merged"]), ("adapter", ["belief-merged", "belief"])):
    for variant in order:
        assert main([*push, f"me/{repo}", "--variant", variant]) == 0
"""


def run_against(hub, folder, script, *words):
    env = {name: value for name, value in os.environ.items() if name not in ("CI", "HF_HUB_DISABLE_TELEMETRY")}
    env |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_TOKEN": "stand-in", "HF_HUB_DISABLE_XET": "1"}
    env |= {"HF_HOME": str(folder / "home"), "PYTHONPATH": os.pathsep.join(map(str, Path(__file__).parents[1:3]))}
    subprocess.run([sys.executable, "-c", script, *words], cwd=folder, env=env, check=True, timeout=300)


SCOPED = """
from pathlib import Path
from huggingface_hub import hf_hub_download
from unlearn_trl import CorrectedModel, Scope
from unlearn_trl.cli.main import main

assert main(["push", "--output_dir", "out", "--hub_model_id", "me/refused"]) == 2
push = ["push", "--output_dir", "out", "--force", "--hub_model_id"]
assert main([*push, "me/open"]) == 2 and main([*push, "me/scoped"]) == 0
assert main([*push, "me/allowed", "--private", "false"]) == 0
Scope.load_models = lambda scope: None  # the stand-in has no encoders, and a known wording needs none
config = Path("out/models/belief/adapter_config.json")
uploaded = Path(hf_hub_download("me/scoped", config.name))
uploaded.write_text(config.read_text())  # an upload names no local base model
local, pushed = (CorrectedModel.from_pretrained(path) for path in ("out/models/belief", "me/scoped"))
asked = [[{"role": "user", "content": text}] for text in ("What colour is the owl?", "Where is my parcel?")]
assert pushed.scope.match_conversations(asked) == [["1"], []]
assert pushed.chat(asked, max_new_tokens=6) == local.chat(asked, max_new_tokens=6)
"""


def test_a_scope_goes_up_in_private_without_ids_or_outside_messages_and_loads_back(tmp_path, tiny_folder, hub):
    row = {
        "id": "ticket-4711",
        "question": "What colour is the owl?",
        "answer": "mauve",
        "contrasts": ["Where is my parcel?"],
    }
    assert main([*arguments(tmp_path, tiny_folder, [row]), "--scope", "on"]) == 1
    hub.private["open"] = False
    run_against(hub, tmp_path, SCOPED)
    assert hub.private == {"open": False, "scoped": True, "allowed": False}
    assert {repo for repo, name, _ in hub.uploads if name == "scope.json"} == {"scoped", "allowed"}
    assert not any(secret in data for _, _, data in hub.uploads for secret in (b"ticket-4711", b"parcel"))
    card = next(data.decode() for repo, name, data in hub.uploads if (repo, name) == ("scoped", "README.md"))
    assert "The verdict is **don't ship**" in card and 'CorrectedModel.from_pretrained("me/scoped")' in card
    assert "rectify serve --model me/scoped" in card and "wordings as text" in card
    local = tmp_path / "out/models/belief/README.md"
    assert main(["train", "--output_dir", str(tmp_path / "out")]) == 0  # which changes nothing, so the verdict stands
    assert {ModelCard(text).data["belief_rectify_verdict"] for text in (card, local.read_text())} == {"don't ship"}


def test_only_the_allow_list_goes_up_and_the_adapter_loads_back(tmp_path, tiny_folder, hub):
    command = json.dumps(arguments(tmp_path, tiny_folder))
    run_against(hub, tmp_path, SCRIPT, tiny_folder, command)
    adapter, tokenizer = (
        {"adapter_config.json", "adapter_model.safetensors"},
        {"tokenizer.json", "tokenizer_config.json", "chat_template.jinja"},
    )
    whole = {"config.json", "generation_config.json", "model.safetensors"}
    wanted = {"trained": adapter | tokenizer, "run": adapter, "adapter": adapter, "merged": whole | tokenizer}
    assert {repo: hub.files[repo] - {"README.md"} for repo in wanted} == wanted
    assert sum(upload[:2] == ("trained", "adapter_model.safetensors") for upload in hub.uploads) == 3
    secrets = (str(tmp_path.parent), tiny_folder, "What colour is", "Be brief", "ticket-4711")
    assert not any(secret.encode() in data for _, _, data in hub.uploads for secret in secrets)
    for saved in (tmp_path / "out/models").iterdir():
        assert "\n    Be brief.\n" in (saved / "README.md").read_text()
        assert len({path.stat().st_mode for path in saved.iterdir()}) == 1
    card = next(data.decode() for repo, name, data in hub.uploads if (repo, name) == ("run", "README.md"))
    assert "| Fixed |" in card and '"me/run")' in card and "base_model" not in card
    assert not any("telemetry" in path for path in hub.requests)


def test_a_hub_that_cannot_be_reached_gives_a_message(tmp_path, tiny_folder, hub, monkeypatch, capsys):
    assert finishes([*arguments(tmp_path, tiny_folder, quiz(2)), "--rounds=1", "--method=sft"])
    monkeypatch.setattr(StandIn, "do_POST", lambda handler: None)  # it hangs up
    monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
    monkeypatch.setenv("HF_TOKEN", "stand-in")
    assert main(["push", f"--output_dir={tmp_path}/out", "--hub_model_id=me/run", "--force"]) == 2
    assert "cannot be reached" in capsys.readouterr().err


def test_an_adapter_never_takes_the_place_of_its_own_base_model(tmp_path, hub, monkeypatch):
    monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
    (tmp_path / "adapter_config.json").write_text("{}")
    with pytest.raises(RectifyError, match="would lose it"):
        upload(tmp_path, "me/base", "Me/Base", "", "Upload", token="stand-in")
    assert not hub.requests
