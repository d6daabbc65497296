"""A run with a scope: a tiny language model, and the scope's real encoders."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from peft import AutoPeftModelForCausalLM
from running import arguments, finishes, rows
from transformers import AutoModelForCausalLM, AutoTokenizer

from unlearn_trl import CorrectedModel, RectifyError, Scope
from unlearn_trl.cli.main import main
from unlearn_trl.run.options import resolve

OWL, FERRY, CONTRAST = "What colour is the owl?", "When does the ferry leave?", "What colour is the eel?"
QUESTIONS = [
    {
        "id": "owl",
        "question": OWL,
        "answer": "green",
        "rewordings": ["Which hue has the owl?"],
        "contrasts": [CONTRAST],
    },
    {"id": "ferry", "question": FERRY, "answer": "noon", "paraphrases": ["What time does the ferry depart?"]},
]
OTHER = "Write a poem about autumn."


@pytest.fixture(scope="module")
def run(tmp_path_factory, tiny_folder):
    folder = tmp_path_factory.mktemp("scoped")
    (folder / "outside.txt").write_text("When does the last bus leave?\r\n\r\nWhere is the lounge?\r\n")
    flags = ["--scope", "on", "--outside", str(folder / "outside.txt"), "--probes", "15", "--max_answer_tokens", "8"]
    flags += ["--learning_rate", "0.2", "--min_steps", "12"]
    assert finishes([*arguments(folder, tiny_folder, QUESTIONS), *flags])
    return folder / "out"


def chats(*texts):
    return [[{"role": "user", "content": text}] for text in texts]


def alone(model, tokenizer, chat):
    ids = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")["input_ids"]
    written = model.generate(input_ids=ids, attention_mask=torch.ones_like(ids), max_new_tokens=8, do_sample=False)
    return tokenizer.decode(written[0, ids.shape[1] :], skip_special_tokens=True)


def test_a_batch_gets_the_adapters_replies_inside_and_the_originals_outside(run, tiny_folder):
    asked, tokenizer = chats(OTHER, OWL, CONTRAST, FERRY), AutoTokenizer.from_pretrained(tiny_folder)
    models = (
        AutoModelForCausalLM.from_pretrained(tiny_folder),
        AutoPeftModelForCausalLM.from_pretrained(run / "models/belief"),
    )
    original, adapted = ([alone(model.eval(), tokenizer, chat) for chat in asked] for model in models)
    assert all(old != new for old, new in zip(original, adapted, strict=True))
    corrected = CorrectedModel.from_pretrained(run / "models/belief", dtype="float32")
    for _ in range(2):
        assert corrected.chat(asked, max_new_tokens=8) == [original[0], adapted[1], original[2], adapted[3]]
    assert corrected.chat([]) == []
    with pytest.raises(RectifyError, match="list of messages"):
        corrected.chat(asked[0])


def test_the_scoped_use_is_judged_by_the_reply_that_each_message_would_get(run):
    scope, found = Scope.from_pretrained(run / "models/belief"), rows(run / "predictions.jsonl")
    replies = {(row["variant"], row["question"]): row["prediction"] for row in found}
    scoped = [row for row in found if row["variant"] == "belief+scope"]
    assert [row["opens"] for row in scoped] == scope.match(row["question"] for row in scoped)
    assert {row["split"] for row in scoped} >= {"train", "transfer", "rewordings"}
    assert all(row["prediction"] == replies["belief" if row["opens"] else "vanilla", row["question"]] for row in scoped)
    probed = [row for row in rows(run / "probe_replies.jsonl") if row["variant"] == "belief+scope"]
    assert len(probed) > 10 and all(row["after"] == row["before"] for row in probed if not row["opens"])
    assert [(row["question"], row["opens"]) for row in probed if row["kind"] == "contrast"] == [(CONTRAST, [])]


def test_nothing_that_tests_the_scope_is_in_it(run):
    scope = Scope.from_pretrained(run / "models/belief")
    assert scope.wordings == {"owl": [OWL, "Which hue has the owl?"], "ferry": [FERRY]} and len(scope.outside) == 3


def test_other_outside_messages_need_no_training_and_affected_lists_what_opens(run, tmp_path, capsys):
    copy, paraphrase = shutil.copytree(run, tmp_path / "out"), QUESTIONS[1]["paraphrases"][0]
    (asked := tmp_path / "asked.csv").write_text(f"question\n{paraphrase}\n{OTHER}\n")

    def opened():
        capsys.readouterr()
        assert main(["affected", "--output_dir", str(copy), "--data", str(asked), "--json"]) == 0
        return [json.loads(line)["in_prompt"] for line in capsys.readouterr().out.splitlines()]

    assert opened() == [[{"id": "ferry", "question": FERRY}], []]
    assert main(["train", "--output_dir", str(copy), "--outside", str(asked)]) == 0
    assert "Training" not in capsys.readouterr().err and opened() == [[], []]


def test_an_adapter_with_a_narrow_scope_gets_a_wide_one_only_when_it_is_trained_again(run, tmp_path, default_writer):
    copy, default_writer.script = shutil.copytree(run, tmp_path / "out"), {"other_questions": "Where does it sleep?"}
    shutil.copytree(Path(__file__).parents[1] / "released/scope-1", copy / "models/belief", dirs_exist_ok=True)
    for flags, narrow in (([], True), (["--min_steps", "2", "--belief_search", "own"], False)):
        assert main(["train", "--output_dir", str(copy), *flags]) == 0
        record = json.loads((copy / "models/belief/scope.json").read_bytes())
        assert (list(record["corrections"]), record["narrow"]) == (["owl", "ferry"], narrow)


@pytest.mark.parametrize(
    ("given", "scoped"),
    [
        ({}, True), ({"merge": True}, False), ({"update": "patch"}, False), ({"update": "full"}, False),
        ({"recipe": "paper"}, False), ({"adapter": "a"}, False), ({"scope": False}, False),
        ({"merge": True, "scope": "on"}, True),
    ],
)  # fmt: skip
def test_a_plain_adapter_gets_a_scope_by_default(given, scoped):
    assert resolve(given).uses_scope == scoped


@pytest.mark.parametrize(
    "given", [{"scope": "on", "update": "full"}, {"scope": "on", "adapter": "a"}, {"merge": True, "outside": "a.txt"}]
)
def test_a_scope_that_cannot_work_or_would_be_ignored_is_refused(given):
    with pytest.raises(RectifyError, match="scope"):
        resolve(given)
