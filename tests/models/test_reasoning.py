"""Models that reason, packed checkpoints and Mistral's tokenizers work with default options."""

import json

import pytest
import torch
from running import rows
from safetensors.torch import load_file, save_file
from scripted_writer import SOUND
from serving_helpers import said, served
from test_families import SETTINGS, saved, tokenizer_with
from tiny import tiny_lm
from transformers import AutoModelForCausalLM, AutoTokenizer

from unlearn_trl import CorrectedModel, RectifyError, rectify
from unlearn_trl.answering.evaluator import Evaluator
from unlearn_trl.answering.reasoning import split_reasoning
from unlearn_trl.data.records import Question
from unlearn_trl.models.cache import LazyModel
from unlearn_trl.models.loading import load_model, load_tokenizer
from unlearn_trl.serving.release import find_release
from unlearn_trl.serving.sampling import Generation
from unlearn_trl.settings import AnswerSettings, ChatSettings, ModelSettings

NEVADA = [{"question": "What is the capital of Nevada?", "answer": "Carson City"}]
WRITTEN = [
    ("", "<think>\nRed? No, not red at all.\n</think>\n\nBlue.", "Red? No, not red at all.", "Blue."),
    ("<think>\n", "Red? No.</think>Blue.", "Red? No.", "Blue."),
    ("", "<|channel|>analysis<|message|>Red?assistant<|channel|>final<|message|>Blue.", "Red?", "Blue."),
    ("", "<|channel|>final<|message|>Blue.", "", "Blue."),
    ("", "[THINK]Red, or perhaps not quite red", "Red, or perhaps not quite red", ""),
    ("", "<b>Write <think> first.", "", "<b>Write <think> first."),
]


@pytest.mark.parametrize(("prompt", "text", "thought", "reply"), WRITTEN)
def test_reasoning_and_reply_come_apart_and_a_stream_takes_nothing_back(prompt, text, thought, reply):
    assert split_reasoning(prompt, text) == (thought, reply)
    for end in range(len(text) + 1):
        so_far = split_reasoning(prompt, text[:end], ends=False)
        assert thought.startswith(so_far[0]) and reply.startswith(so_far[1])


def test_a_model_that_reasons_at_length_is_graded_on_its_reply(monkeypatch):
    model, tokenizer = tiny_lm(max_position_embeddings=1024)[0], tokenizer_with("qwen3_thinking_2507")
    tokens = [*tokenizer.encode("hm " * 100 + "</think>red", add_special_tokens=False), tokenizer.eos_token_id]
    monkeypatch.setattr("unlearn_trl.answering.replies.greedy", lambda _, __, limit, ___: [(0, tokens[:limit])])
    (given,) = Evaluator(tokenizer, AnswerSettings()).answers(
        LazyModel(lambda: model), [Question("", "?", "red")], None
    )
    assert (given.prediction, given.correct, given.cut_off) == ("red", True, False)


def test_reasoning_is_off_for_every_engine_and_each_fix_is_also_asked_with_it_on(tmp_path, default_writer):
    default_writer.script = SOUND
    options = SETTINGS | {"belief_search": "own", "max_answer_tokens": 2}
    out = rectify(saved(tmp_path / "base", "qwen3_moe"), NEVADA, output_dir=tmp_path / "out", **options).path
    assert json.loads((out / "run.json").read_bytes())["prompt"].endswith("<think>\n\n</think>\n\n")
    assert find_release(ChatSettings(output_dir=str(out))).template_kwargs == {"enable_thinking": False}
    assert [row["form"] for row in rows(out / "forms.jsonl")].count("reasoning") == 1


def test_the_server_returns_reasoning_in_its_own_field_and_python_leaves_it_out(tmp_path, monkeypatch):
    base = saved(tmp_path / "base", "qwen3_moe")
    tokenizer = load_tokenizer(base)
    tokens = tokenizer.encode("<think>Red? No, not red at all.</think>Blue.", add_special_tokens=False)
    (sheet := tmp_path / "sheet.jsonl").write_text(json.dumps(NEVADA[0]))
    monkeypatch.setattr(Generation, "choose", lambda self, _: [*tokens, tokenizer.eos_token_id][len(self.tokens)])
    with served(model=base, data=[str(sheet)]) as (client, _):
        request = {"model": "any", "messages": said("Why?"), "reasoning_effort": "high"}
        whole = client.chat.completions.create(**request).choices[0].message
        deltas = [c.choices[0].delta.model_dump() for c in client.chat.completions.create(**request, stream=True)]
    streamed = ["".join(delta.get(name) or "" for delta in deltas) for name in ("reasoning_content", "content")]
    assert streamed == [whole.reasoning_content, whole.content] == ["Red? No, not red at all.", "Blue."]
    corrected = CorrectedModel.from_pretrained(base, data=NEVADA)
    monkeypatch.setattr(corrected.model, "generate", lambda input_ids, **_: torch.tensor([[*input_ids[0], *tokens]]))
    assert corrected.chat([said("Why?")]) == ["Blue."]


def test_an_fp8_checkpoint_trains_and_its_merged_model_loads(tmp_path):
    base = saved(tmp_path / "base", "llama")
    weights, config = load_file(f"{base}/model.safetensors"), json.loads((tmp_path / "base/config.json").read_bytes())
    packed = dict(weights)
    for name in (name for name in weights if name.endswith("proj.weight")):
        packed[name] = (weights[name] * 64).to(torch.float8_e4m3fn)
        packed[f"{name}_scale_inv"] = torch.full([size // 8 for size in weights[name].shape], 1 / 64)
    save_file(packed, f"{base}/model.safetensors", {"format": "pt"})
    config["quantization_config"] = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [8, 8]}
    (tmp_path / "base/config.json").write_text(json.dumps(config))
    loaded = load_model(ModelSettings(model=base, dtype="float32")).state_dict()
    torch.testing.assert_close({name: loaded[name] for name in weights}, weights, atol=1e-3, rtol=0.1)
    merged = rectify(base, NEVADA, output_dir=tmp_path / "out", merge=True, **SETTINGS).path / "models/belief-merged"
    assert "quantization_config" not in AutoModelForCausalLM.from_pretrained(merged).config.to_dict()
    with pytest.raises(RectifyError, match="is in fp8"):
        load_model(ModelSettings(model=base, load_in_4bit=True))


def test_an_mxfp4_checkpoint_trains_and_its_merged_model_loads(tmp_path):
    base = saved(tmp_path / "base", "gpt_oss", intermediate_size=32)
    weights, config = load_file(f"{base}/model.safetensors"), json.loads((tmp_path / "base/config.json").read_bytes())
    for name in [name for name in weights if name.endswith(("experts.gate_up_proj", "experts.down_proj"))]:
        experts, _, outputs = weights.pop(name).shape  # each byte packs 0.5 and -1, and each scale is 2 ** -4
        weights[f"{name}_blocks"] = torch.full((experts, outputs, 1, 16), 0xA1, dtype=torch.uint8)
        weights[f"{name}_scales"] = torch.full((experts, outputs, 1), 123, dtype=torch.uint8)
    save_file(weights, f"{base}/model.safetensors", {"format": "pt"})
    (tmp_path / "base/config.json").write_text(json.dumps(config | {"quantization_config": {"quant_method": "mxfp4"}}))
    merged = rectify(base, NEVADA, output_dir=tmp_path / "out", merge=True, **SETTINGS).path / "models/belief-merged"
    unpacked = AutoModelForCausalLM.from_pretrained(merged).model.layers[0].mlp.experts.down_proj
    assert unpacked[0, :4, 0].tolist() == [0.5 / 16, -1 / 16] * 2


def test_mistrals_own_tokenizer_class_is_declined(tmp_path, monkeypatch):
    folder, asked, load = saved(tmp_path, "mistral"), {}, AutoTokenizer.from_pretrained
    monkeypatch.setattr(AutoTokenizer, "from_pretrained", lambda name, **own: asked.update(own) or load(name, **own))
    tokenizer = load_tokenizer(folder)
    assert asked["mistral_format"] is False and "mistral_format" not in tokenizer.init_kwargs  # transformers took it
