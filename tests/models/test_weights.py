"""Weights that are damaged, and adapters that bring more tokens."""

import json
import shutil

import pytest
import torch
from peft import LoraConfig, get_peft_model
from running import arguments, finishes, rows
from safetensors.torch import load_file, save_file
from tiny import quiz, tiny_lm
from transformers import AutoModelForCausalLM

from unlearn_trl import RectifyError
from unlearn_trl.answering import replies as decoded
from unlearn_trl.answering.judge import Judge
from unlearn_trl.answering.writers import writer_named
from unlearn_trl.cli.main import main
from unlearn_trl.models.loading import checked_from_pretrained, load_model, load_tokenizer
from unlearn_trl.settings import AnswerSettings, ModelSettings


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def changing(change):
    def damage(path):
        weights = {name: weight.clone() for name, weight in load_file(path).items()}
        last = max(weights)
        save_file({n: w for n, w in (weights | {last: change(weights[last])}).items() if w is not None}, path)

    return damage


DAMAGE = {
    "cut short": cut,
    "lacks": changing(lambda weight: None),
    "shape": changing(lambda weight: weight[:-1]),
    "not numbers": changing(lambda weight: weight.index_fill(0, torch.tensor([1]), torch.nan)),
}


@pytest.mark.parametrize("shard_size", ["1GB", "30KB"])
@pytest.mark.parametrize("fault", DAMAGE)
def test_damaged_weights_are_refused_by_the_name_of_their_file(tmp_path, fault, shard_size):
    tiny_lm()[0].save_pretrained(tmp_path, max_shard_size=shard_size)
    DAMAGE[fault](path := max(tmp_path.glob("*.safetensors")))
    with pytest.raises(RectifyError, match=f"{path.name}.*{fault}"):
        checked_from_pretrained(AutoModelForCausalLM, str(tmp_path))


def test_a_pickled_checkpoint_that_is_cut_short_is_named_too(tmp_path):
    (model := tiny_lm()[0]).config.save_pretrained(tmp_path)
    torch.save(model.state_dict(), path := tmp_path / "pytorch_model.bin")
    assert load_model(ModelSettings(model=str(tmp_path), dtype="float32")).lm_head.weight.equal(model.lm_head.weight)
    cut(path)
    with pytest.raises(RectifyError, match=r"pytorch_model\.bin is cut short"):
        load_model(ModelSettings(model=str(tmp_path)))


def test_weights_that_the_config_leaves_out_are_named(tmp_path, caplog):
    tiny_lm()[0].save_pretrained(tmp_path)
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 1}))
    checked_from_pretrained(AutoModelForCausalLM, str(tmp_path))
    assert "does not use: model.layers.1." in caplog.text


@pytest.mark.parametrize("family", ["llama", "qwen2", "gemma"])
def test_a_model_without_its_tokenizer_is_refused(tmp_path, family):
    tiny_lm(family)[0].save_pretrained(tmp_path)
    with pytest.raises(RectifyError, match="tokenizer"):
        load_tokenizer(str(tmp_path))


@pytest.mark.parametrize(
    ("option", "fault"),
    [("model", "lacks"), ("candidate", "lacks"), ("candidate", "cut short"), ("adapter", "cut short"),
     ("adapter", "not numbers")],
)  # fmt: skip
def test_the_command_gives_no_verdict_on_damaged_weights(tmp_path, tiny_folder, capsys, option, fault):
    if option == "adapter":
        get_peft_model(tiny_lm()[0], LoraConfig(target_modules=["v_proj"])).save_pretrained(tmp_path / "bad")
    else:
        shutil.copytree(tiny_folder, tmp_path / "bad")
    DAMAGE[fault](path := next((tmp_path / "bad").glob("*.safetensors")))
    assert main(["eval", *arguments(tmp_path, tiny_folder, quiz(2))[1:], f"--{option}={tmp_path}/bad"]) == 2
    assert str(path) in capsys.readouterr().err and not (tmp_path / "out/results.json").exists()


@pytest.mark.parametrize("spare_rows", [0, 8])  # with these, as Qwen has, the resizing shrinks the embeddings
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_adapter_with_added_tokens_is_judged_through_its_own_tokenizer(tmp_path, spare_rows, capsys, monkeypatch):
    model, tokenizer = tiny_lm()
    model.resize_token_embeddings(len(tokenizer) + spare_rows, mean_resizing=False)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "base")
    model = AutoModelForCausalLM.from_pretrained(tmp_path / "base")
    tokenizer.add_tokens(["<yes>", "<no>"])
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    model.lm_head.weight.data[-2:] = torch.tensor([[50.0], [-50.0]])  # one of the two always wins
    adapted = get_peft_model(model, LoraConfig(target_modules=["v_proj"], init_lora_weights=False))
    adapted.save_pretrained(tmp_path / "lora")
    command = ["eval", *arguments(tmp_path, tmp_path / "base", quiz(1, choices=False))[1:], "--max_answer_tokens=1"]
    command += ["--probes=2", f"--candidate={tmp_path}/lora"]
    assert main(command) == 2 and "save that tokenizer" in capsys.readouterr().err
    tokenizer.chat_template = "<yes>" + tokenizer.chat_template
    tokenizer.save_pretrained(tmp_path / "lora")
    first_tokens, greedy = set(), decoded.greedy

    def noting(model, prompts, *rest):
        first_tokens.update(prompt[0] for prompt in prompts if hasattr(model, "peft_config"))
        return greedy(model, prompts, *rest)

    monkeypatch.setattr(decoded, "greedy", noting)
    assert finishes(command) and first_tokens == set(tokenizer.encode("<yes>"))
    replies = {row["prediction"] for row in rows(tmp_path / "out/predictions.jsonl") if row["variant"] == "lora"}
    assert replies and replies <= {"<yes>", "<no>"}
    assert any(token in (tmp_path / "out/probe_replies.jsonl").read_text() for token in ("<yes>", "<no>"))


def test_a_judge_and_a_local_writer_are_loaded_as_the_run_is(tiny_folder, monkeypatch):
    settings = ModelSettings(model="another", adapter="unused", dtype="float16")

    def judge(*given):
        return Judge(tiny_folder, *given).model.model.model

    def writer(*given):
        return writer_named(tiny_folder, *given).model.model

    assert judge(settings).dtype == writer(settings).dtype == torch.float16
    assert judge(AnswerSettings()).dtype == judge().dtype != torch.float16
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    for load in (judge, writer):
        with pytest.raises(RectifyError, match="4 bits needs bitsandbytes"):
            load(ModelSettings(load_in_4bit=True))
