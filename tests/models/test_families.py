"""Each family with its real chat template: run, save, merge, and load again with stock peft and transformers."""

import json
import re
from datetime import date
from importlib.resources import files

import pytest
import torch
import transformers
from fitting import trainer_for
from peft import LoraConfig, PeftModel, get_peft_model
from running import QUICK, rows
from safetensors.torch import load_file
from tiny import MULTIMODAL, quiz, tiny, tiny_lm, tiny_tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer

from unlearn_trl import RectifyError, rectify
from unlearn_trl.answering.evaluator import Evaluator
from unlearn_trl.answering.prompting import Prompter
from unlearn_trl.data.records import Question
from unlearn_trl.models.cache import LazyModel
from unlearn_trl.models.families import merged
from unlearn_trl.models.loading import load_model
from unlearn_trl.run import state
from unlearn_trl.settings import AnswerSettings, ModelSettings

TEMPLATES = {
    "llama": "llama3_2", "mistral": "mistral_v3", "mistral3": "mistral_v3", "mixtral": "mistral", "phi3": "phi4_mini",
    "olmo3": "olmo3_instruct", "qwen2": "qwen2_5", "qwen2_moe": "qwen2", "qwen3": "qwen3_instruct_2507_v2",
    "qwen3_moe": "qwen3", "qwen3_next": "qwen3_coder_next", "qwen3_5": "qwen3_5_nothink",
    "qwen3_5_moe": "qwen3_5_nothink", "gemma3_text": "gemma3", "gemma3": "gemma3", "gemma4": "gemma4_v10",
    "gpt_oss": "gptoss", "lfm2": "lfm2",
}  # fmt: skip
SETTINGS = QUICK | {"hints": [], "rounds": 1, "anchor_weight": 0, "max_answer_tokens": 5, "learning_rate": 1.0}
QUESTIONS = quiz(2, choices=False)
ASKED = [{"role": "user", "content": "Why?"}]


def tokenizer_with(template):
    tokenizer = tiny_tokenizer(files("trl").joinpath("chat_templates", f"{template}.jinja").read_text(encoding="utf-8"))
    tokenizer.bos_token = "<|system|>"
    return tokenizer


def saved(folder, family, **changes):
    model, _ = tiny_lm(family, max_position_embeddings=1024, **changes)
    model.save_pretrained(folder)
    tokenizer_with(TEMPLATES[family]).save_pretrained(folder)
    if family in MULTIMODAL:
        (folder / "preprocessor_config.json").write_text("{}")
    return str(folder)


def loaded_as_the_card_says(folder, base):
    card = (folder / "README.md").read_text(encoding="utf-8")
    auto = getattr(transformers, re.search(r"from transformers import (\w+)", card)[1])
    if not (folder / "adapter_config.json").exists():
        return auto.from_pretrained(folder)
    return PeftModel.from_pretrained(auto.from_pretrained(base), folder)


def stock_reply(model, tokenizer, question):
    inputs = tokenizer.apply_chat_template(
        [{"role": "user", "content": question}], add_generation_prompt=True, return_tensors="pt", enable_thinking=False
    )
    output = model.generate(**inputs, max_new_tokens=5, do_sample=False, eos_token_id=0, pad_token_id=0)
    return tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()


@pytest.mark.parametrize("family", TEMPLATES)
def test_stock_libraries_give_the_replies_that_were_reported(family, tmp_path):
    base = saved(tmp_path / "base", family)
    out = rectify(base, QUESTIONS, output_dir=tmp_path / "out", merge=True, **SETTINGS).path
    tokenizer, reported, replies = AutoTokenizer.from_pretrained(base), rows(out / "predictions.jsonl"), {}
    for label in ("vanilla", "belief", "belief-merged"):
        replies[label] = {row["question"]: row["prediction"] for row in reported if row["variant"] == label}
    for label in ("belief", "belief-merged"):
        model = loaded_as_the_card_says(out / "models" / label, base)
        assert {text: stock_reply(model, tokenizer, text) for text in replies[label]} == replies[label]
    assert replies["belief"] == replies["belief-merged"] != replies["vanilla"]

    before, after = (load_file(f"{path}/model.safetensors") for path in (base, out / "models/belief-merged"))
    assert before.keys() == after.keys()
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert changed and all(
        "layers." in name and not re.search(r"vision|visual|\.experts\.|linear_attn.out_proj", name) for name in changed
    )
    assert (out / "models/belief-merged/preprocessor_config.json").exists() == (family in MULTIMODAL)


def test_an_adapter_of_a_multimodal_checkpoints_text_class_still_loads(tmp_path):
    base, ids = saved(tmp_path / "base", "qwen3_5"), torch.tensor([[5, 6, 7]])
    config = LoraConfig(target_modules="all-linear", init_lora_weights=False, task_type="CAUSAL_LM")
    (made := get_peft_model(AutoModelForCausalLM.from_pretrained(base), config)).save_pretrained(tmp_path / "adapter")
    ours = load_model(ModelSettings(model=base, adapter=str(tmp_path / "adapter"), dtype="float32"), on_host=True)
    torch.testing.assert_close(ours(ids).logits, made(ids).logits)


@pytest.mark.parametrize("target", ["embed_tokens", "lm_head"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_merging_into_tied_embeddings_keeps_the_logits(target, tmp_path):
    config, ids = LoraConfig(target_modules=[target], init_lora_weights=False), torch.tensor([[5, 6, 7]])
    adapted = get_peft_model(tiny(tie_word_embeddings=True), config)
    wanted = adapted(ids).logits
    merged(adapted).save_pretrained(tmp_path)
    torch.testing.assert_close(AutoModelForCausalLM.from_pretrained(tmp_path)(ids).logits, wanted, atol=1e-4, rtol=1e-4)


def test_an_adapter_that_changes_nothing_or_loads_only_in_part_is_an_error(tmp_path, tiny_folder):
    def candidate(name, model, **options):
        get_peft_model(model, LoraConfig(target_modules=["q_proj"], **options)).save_pretrained(tmp_path / name)
        return str(tmp_path / name)

    with pytest.raises(RectifyError, match="changes nothing"):
        rectify(tiny_folder, QUESTIONS, output_dir=tmp_path / "out", candidate=[candidate("idle", tiny_lm()[0])])
    deeper = candidate("deeper", tiny_lm(num_hidden_layers=3)[0], init_lora_weights=False)
    with pytest.raises(RectifyError, match="another model"):
        load_model(ModelSettings(model=tiny_folder, adapter=deeper))
    with pytest.raises(RectifyError, match="changed no weight"):
        rectify(tiny_folder, QUESTIONS, output_dir=tmp_path / "out", **SETTINGS | {"learning_rate": 1e-60})


def test_an_adapter_on_the_head_is_refused_in_a_sentence(tmp_path):
    with pytest.raises(RectifyError, match="lm_head"):
        trainer_for(tmp_path, extra={"peft_config": LoraConfig(target_modules=["q_proj", "lm_head"])})


def test_a_second_end_token_is_never_suppressed_in_a_pair(tmp_path):
    model, tokenizer = tiny_lm()
    model.generation_config.eos_token_id = [0, *tokenizer.encode("~")]
    ended, bare = ([{"prompt": "cat", "rejected": text}] for text in (" red~", " red"))
    trainer = trainer_for(tmp_path, ended, model)
    assert trainer.evaluate(ended)["eval_loss"] == pytest.approx(trainer.evaluate(bare)["eval_loss"])
    trainer.train()
    (row,) = trainer.examples[0].rows
    assert tokenizer.decode([row.ids[i] for i in row.scored]) == " red"


def test_a_second_end_token_is_never_suppressed_for_a_question(tmp_path):
    model, tokenizer = tiny_lm()
    model.generation_config.eos_token_id = [0, *(end := tokenizer.encode("~"))]
    trainer = trainer_for(tmp_path, [{"question": "cat?", "answer": "pink", "must_not_say": "red~"}], model)
    trainer.train()
    rows = [r for example in trainer.examples for r in example.rows if r.role == "suppress" and end[0] in r.ids]
    assert rows and not any(r.ids[i] in end for r in rows for i in r.scored)


@pytest.mark.parametrize(
    ("template", "options", "added"),
    [
        ("gemma4_v10", {}, ""),
        ("qwen3_instruct_2507_v2", {}, ""),
        ("qwen3", {"enable_thinking": False}, ""),
        ("qwen3", {"enable_thinking": True}, "<think>\n\n</think>\n\n"),
        ("qwen3_thinking_2507", {}, "\n</think>\n\n"),
        ("gptoss", {}, "<|channel|>final<|message|>"),
    ],
)
def test_a_reply_is_taught_after_the_prompt_that_is_served(template, options, added):
    tokenizer = tokenizer_with(template)
    served = tokenizer.apply_chat_template(ASKED, add_generation_prompt=True, tokenize=False, **options)
    prompter = Prompter(tokenizer, AnswerSettings(chat_template_kwargs=json.dumps(options)))
    assert prompter.conversation(ASKED).text == served + added


@pytest.mark.parametrize(
    ("written", "reply"),
    [
        ("<|channel>thought\nred?<channel|>blue", "blue"),
        ("<|channel>thought\nred", ""),
        ("<|channel|>analysis<|message|>red?<|start|>assistant<|channel|>final<|message|>blue", "blue"),
        ("<|channel|>analysis<|message|>red", ""),
        ("[THINK]red?[/THINK]blue", "blue"),
    ],
)
def test_reasoning_is_not_graded_even_where_its_marks_are_special_tokens(written, reply, monkeypatch):
    model, tokenizer = tiny_lm()
    marks = ["<|channel>", "<channel|>", "<|channel|>", "<|message|>", "<|start|>", "[THINK]", "[/THINK]"]
    tokenizer.add_special_tokens({"additional_special_tokens": marks})
    monkeypatch.setattr("unlearn_trl.answering.replies.greedy", lambda *_: [(0, tokenizer.encode(written))])
    (given,) = Evaluator(tokenizer, AnswerSettings()).answers(
        LazyModel(lambda: model), [Question("q", "What colour?", "red")], None
    )
    assert (given.prediction, given.correct) == (reply, False)


def test_a_run_keeps_the_day_that_its_template_tells(tmp_path, monkeypatch):
    base, prompts = saved(tmp_path / "base", "llama"), []
    for day in (1, 2):
        monkeypatch.setattr(state, "date", type("Day", (), {"today": lambda day=day: date(2020, 3, day)}))
        rectify(base, QUESTIONS, output_dir=tmp_path / "out", **SETTINGS)
        prompts.append(json.loads((tmp_path / "out/run.json").read_text())["prompt"])
    assert prompts[0] == prompts[1] and "01 Mar 2020" in prompts[0]
    assert not (tmp_path / "out/earlier").exists()
