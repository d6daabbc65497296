"""A LoRA adapter, which stock peft loads."""

import re
from typing import Any

from peft import LoraConfig
from transformers import PreTrainedModel

from ..models.families import first_top_layer, has_fused_experts, in_top_layers, is_multimodal
from ..settings import Settings

ALPHA_PER_RANK = 2
MLP = re.compile(r"\.(mlp|feed_forward|ffn)\.")
UNCONVERTIBLE = "linear_attn.out_proj"  # llama.cpp's converter fails on an adapter there


def lora_config(model: PreTrainedModel, settings: Settings) -> LoraConfig:
    """Adapt the linear layers of the top layers, where the backward pass can stop early."""
    where: dict[str, Any] = {"target_modules": "all-linear"}
    first = first_top_layer(model, settings.lora_layers)
    linear = [name for name, module in model.named_modules() if re.search("Linear|Conv1D", type(module).__name__)]
    # A family with fused experts, or without MLPs by these names, gets all its linear layers.
    mlps = [] if settings.is_paper or has_fused_experts(model) else list(filter(MLP.search, linear))
    convertible = [name for name in linear if not name.endswith(UNCONVERTIBLE)]
    if chosen := in_top_layers(model, mlps, settings.lora_layers):
        where = {"target_modules": chosen}
    elif is_multimodal(model.config) or (has_fused_experts(model) and (first or not settings.is_paper)):
        # Short names would also match in a vision tower, and peft would extend them to the experts of every layer.
        where = {"target_modules": in_top_layers(model, convertible, settings.lora_layers)}
    elif first:
        # peft refuses "all-linear" beside `layers_to_transform`, so the linear layers are listed by name.
        where = {
            "target_modules": sorted({name.rpartition(".")[2] for name in linear if re.search(r"\.\d+\.", name)}),
            "layers_to_transform": list(range(first, model.config.get_text_config().num_hidden_layers)),
        }
    alpha = ALPHA_PER_RANK * settings.lora_rank
    return LoraConfig(task_type="CAUSAL_LM", r=settings.lora_rank, lora_alpha=alpha, **where)
