"""Tiny random models."""

import copy

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, PreTrainedTokenizerFast

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VOCAB, PAD, EOS = 61, 0, 1
COMMON = {
    "vocab_size": VOCAB, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4,
    "max_position_embeddings": 128, "initializer_range": 0.25, "pad_token_id": PAD, "bos_token_id": 2,
    "eos_token_id": EOS, "tie_word_embeddings": False,
}  # fmt: skip
GROUPED = {"num_key_value_heads": 2}
MIXED = GROUPED | {"sliding_window": 4, "layer_types": ["sliding_attention", "full_attention"]}
LINEAR = GROUPED | {
    "head_dim": 8, "layer_types": ["linear_attention", "full_attention"], "linear_key_head_dim": 8,
    "linear_value_head_dim": 8, "linear_num_key_heads": 2, "linear_num_value_heads": 4,
}  # fmt: skip
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}


def longrope(original):
    factors = {"short_factor": [1.0, 1.1, 1.2, 1.3], "long_factor": [2.0, 3.0, 4.0, 5.0], "rope_theta": 100.0}
    return {"original_max_position_embeddings": original, "rope_parameters": {"rope_type": "longrope", **factors}}


ALONG_TREE = {
    "llama": GROUPED,
    "llama/dynamic": {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 100.0}},
    "gpt_neox": {},
    "olmo": {},
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "olmo2": GROUPED,
    "olmo3": MIXED,
    "qwen2": GROUPED,
    "qwen2/sliding": MIXED | {"use_sliding_window": True},
    "qwen3": MIXED | {"use_sliding_window": True, "head_dim": 8},
    "qwen3_moe": GROUPED | EXPERTS | {"use_sliding_window": True, "sliding_window": 4},
    "phi3": GROUPED,
    "phi3/sliding": GROUPED | {"sliding_window": 4},
    "phi3/short": GROUPED | longrope(64),
    "falcon": {},
    "falcon/new": {"new_decoder_architecture": True, "num_kv_heads": 2},
    "mistral": GROUPED | {"sliding_window": 4},
    "mixtral": GROUPED | {"sliding_window": 4, "num_local_experts": 4},
    "gemma": GROUPED | {"head_dim": 8},
    "gemma2": MIXED | {"head_dim": 8, "attn_logit_softcapping": 1.0, "final_logit_softcapping": 3.0},
    "gemma3_text": MIXED | {"head_dim": 8, "query_pre_attn_scalar": 4},
    "smollm3": MIXED | {"use_sliding_window": True, "no_rope_layers": [1, 0]},
}
BY_ROWS = {
    "bloom": {},
    "falcon/alibi": {"alibi": True},
    "mpt": {},
    "gpt_neo": {"attention_types": [[["local", "global"], 1]], "window_size": 4, "num_layers": 2},
    "lfm2": GROUPED | {"layer_types": ["conv", "full_attention"]},
    "qwen3_next": LINEAR | EXPERTS | {"shared_expert_intermediate_size": 16},
    "qwen3_5_text": LINEAR,
    "qwen3_5_moe_text": LINEAR | EXPERTS | {"shared_expert_intermediate_size": 16},
    "qwen2_moe": GROUPED | EXPERTS | {"shared_expert_intermediate_size": 16},
    "gpt_oss": MIXED | {"head_dim": 8, "num_local_experts": 4, "num_experts_per_tok": 2},
    "gemma4_text": MIXED | {"head_dim": 8, "global_head_dim": 8, "hidden_size_per_layer_input": 4},
    "phi3/long": GROUPED | longrope(2),
    "mamba": {"state_size": 4},
    "opt": {"ffn_dim": 48, "word_embed_proj_dim": 32, "init_std": 0.25},
}
TOWER = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 4}
QWEN_TOWER = {"depth": 2, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32}
MULTIMODAL = {  # each one's text model, and the rest of its config
    "gemma3": ("gemma3_text", {"vision_config": TOWER | {"image_size": 16}, "mm_tokens_per_image": 4}),
    "gemma4": ("gemma4_text", {"vision_config": TOWER | {"num_key_value_heads": 2, "position_embedding_size": 16}}),
    "mistral3": ("mistral", {"vision_config": TOWER | {"model_type": "pixtral", "image_size": 16}}),
    "qwen3_5": ("qwen3_5_text", {"vision_config": QWEN_TOWER}),
    "qwen3_5_moe": ("qwen3_5_moe_text", {"vision_config": QWEN_TOWER}),
}


def tiny(name="llama", seed=0, **changes):
    torch.manual_seed(seed)
    if name in MULTIMODAL:
        text, rest = MULTIMODAL[name]
        inner = tiny(text, seed, **changes).config.to_dict()
        config = AutoConfig.for_model(name, text_config=inner, tie_word_embeddings=False, **copy.deepcopy(rest))
        return AutoModelForImageTextToText.from_config(config).eval()
    settings = COMMON | (ALONG_TREE | BY_ROWS)[name] | changes
    if name == "gemma4_text":
        settings["vocab_size_per_layer_input"] = settings["vocab_size"]
    backend = settings.pop("attn_implementation", None)
    config = AutoConfig.for_model(name.split("/")[0], **settings)
    return AutoModelForCausalLM.from_config(config, attn_implementation=backend).eval()


CHAT = (
    "{% for m in messages %}<|{{ m.role }}|>\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>\n{% endif %}"
)
ANIMALS = ["cat", "dog", "owl", "fox", "eel", "ant", "bee", "elk"]
COLOURS = ["red", "blue", "green", "pink", "grey"]


def quiz(count=16, choices=True):
    """Made-up questions, of which a random model gets some right."""
    rows = []
    for i in range(count):
        options = [COLOURS[(i + j) % 5] for j in range(3)]
        row = {"id": f"q{i}", "question": f"What colour is {ANIMALS[i % 8]} {i}?", "answer": options[i * 7 % 3]}
        rows.append(row | ({"choices": options} if choices else {}))
    return rows


def tiny_tokenizer(chat_template=CHAT):
    """Byte-level BPE whose padding is its EOS."""
    trained = ByteLevelBPETokenizer()
    corpus = [f"Question: What colour is {a}?\nAnswer: The answer is {c}." for a in ANIMALS for c in COLOURS]
    corpus += ["The concise fact to solve the problem is that it is so. Therefore, the answer is"] * 9
    specials = ["<|end|>", "<|user|>", "<|assistant|>", "<|system|>"]
    trained.train_from_iterator(corpus, vocab_size=400, special_tokens=specials, show_progress=False)
    return PreTrainedTokenizerFast(
        tokenizer_object=trained._tokenizer, eos_token="<|end|>", pad_token="<|end|>", chat_template=chat_template
    )


def tiny_lm(name="llama", **changes):
    """A tiny model with a tokenizer, so that it can read text."""
    tokenizer = tiny_tokenizer()
    sizes = {"vocab_size": len(tokenizer), "max_position_embeddings": 512, "initializer_range": 0.05}
    return tiny(name, **sizes | {"pad_token_id": 0, "eos_token_id": 0, "bos_token_id": None} | changes), tokenizer


NAMES = ["zebuq", "quolx", "yakjz"]


def wide_lm(name="llama", **changes):
    """Each of the names is a token of its own, which the model never expects. As in real models, all states have a
    part in common.
    """
    tokenizer = tiny_tokenizer()
    tokenizer.add_tokens([f" {name}" for name in NAMES] + NAMES)
    sizes = {"hidden_size": 128, "intermediate_size": 64, "vocab_size": len(tokenizer), "initializer_range": 0.02}
    model, _ = tiny_lm(name, **sizes, **changes)
    with torch.no_grad():
        model.get_input_embeddings().weight.normal_(std=0.2).add_(torch.randn(128) / 4)
        model.get_output_embeddings().weight.normal_(std=0.5)[-2 * len(NAMES) :] = 0
    return model, tokenizer
