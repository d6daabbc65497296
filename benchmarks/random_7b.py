"""OLMo-7B's shape with random weights, and a tokenizer of made-up words. Nothing is downloaded."""

import random
from importlib.resources import files

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import (
    AutoModelForCausalLM,
    BertConfig,
    BertModel,
    DebertaV2Config,
    DebertaV2ForSequenceClassification,
    OlmoConfig,
    PreTrainedTokenizerFast,
)

from unlearn_trl.models.entailment import ENGLISH_JUDGE, LABELS, MULTILINGUAL_JUDGE
from unlearn_trl.scope.encoders import ENGLISH, MULTILINGUAL

TINY = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
CHAT = (
    "{% for m in messages %}<|{{ m.role }}|>\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>\n{% endif %}"
)


def made_up_words(count, seed=0):
    rng = random.Random(seed)
    return ["".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(3)) for _ in range(count)]


def random_tokenizer():
    bundled = [path.read_text(encoding="utf-8") for path in files("unlearn_trl").joinpath("resources").glob("*.txt")]
    trained, specials = ByteLevelBPETokenizer(), ["<|end|>", "<|user|>", "<|assistant|>", "<|system|>"]
    corpus = [*bundled, " ".join(made_up_words(100_000))]
    trained.train_from_iterator(corpus, OlmoConfig().vocab_size, 1, show_progress=False, special_tokens=specials)
    return PreTrainedTokenizerFast(
        tokenizer_object=trained._tokenizer, eos_token="<|end|>", pad_token="<|end|>", chat_template=CHAT
    )


def random_model(tiny=False):
    torch.manual_seed(0)
    config, gpu = OlmoConfig(eos_token_id=0, pad_token_id=0, **TINY if tiny else {}), torch.cuda.is_available()
    with torch.device("cuda" if gpu else "cpu"):
        return AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16 if gpu else torch.float32).eval()


def save_helpers(cache, tokenizer, tiny=False):
    """Put the scope's encoder and the entailment model in a Hub cache, with their shapes and random weights."""
    sizes = {"vocab_size": len(tokenizer), "num_hidden_layers": 6, "num_attention_heads": 12, "pad_token_id": 0}
    encoder = BertConfig(**sizes | {"hidden_size": 384, "intermediate_size": 1536} | (TINY if tiny else {}))
    judge = DebertaV2Config(**sizes | {"hidden_size": 768, "intermediate_size": 3072} | (TINY if tiny else {}))
    judge.id2label = dict(enumerate(LABELS))
    models = {ENGLISH: BertModel(encoder), ENGLISH_JUDGE: DebertaV2ForSequenceClassification(judge)}
    models |= {MULTILINGUAL: models[ENGLISH], MULTILINGUAL_JUDGE: models[ENGLISH_JUDGE]}
    for name, model in models.items():
        repo, commit = cache / f"models--{name.replace('/', '--')}", "0" * 40
        for part in (model, tokenizer):
            part.save_pretrained(repo / "snapshots" / commit)
        (repo / "refs").mkdir(exist_ok=True)
        (repo / "refs/main").write_text(commit)
