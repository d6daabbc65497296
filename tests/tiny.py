"""Tiny random models."""

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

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
    "phi3/long": GROUPED | longrope(2),
    "mamba": {"state_size": 4},
    "opt": {"ffn_dim": 48, "word_embed_proj_dim": 32, "init_std": 0.25},
}


def tiny(name="llama", seed=0, **changes):
    torch.manual_seed(seed)
    settings = COMMON | (ALONG_TREE | BY_ROWS)[name] | changes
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
