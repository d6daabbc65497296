"""A LoRA adapter, which stock peft loads."""

import re
from typing import Any

from ..errors import RectifyError
from ..settings import FitSettings
from . import Update


def is_mlp_output(name: str) -> bool:
    return bool(re.search(r"\.mlp\.(down_proj|dense_4h_to_h|c_proj)$", name))


def lora_config(model: Any, settings: FitSettings) -> Any:
    """Adapt every linear layer, or those in the top layers, where the backward pass can stop early."""
    from peft import LoraConfig

    from ..families import first_top_layer, has_fused_experts, in_top_layers, is_multimodal

    where: dict[str, Any] = {"target_modules": "all-linear"}
    first = first_top_layer(model, settings.lora_layers)
    linear = [name for name, module in model.named_modules() if re.search("Linear|Conv1D", type(module).__name__)]
    if settings.constants.keys_lora:
        low, _, high = settings.constants.gate_depths
        outputs = list(filter(is_mlp_output, linear))
        above = in_top_layers(model, outputs, 1 - high)
        where = {"target_modules": [name for name in in_top_layers(model, outputs, 1 - low) if name not in above]}
        if not where["target_modules"]:
            raise RectifyError("This recipe finds no MLP to adapt in this model. Use `anchored-1`.")
    elif is_multimodal(model.config) or (first and has_fused_experts(model)):
        # Short names would also match in a vision tower, and peft would extend them to the experts of every layer.
        where = {"target_modules": in_top_layers(model, linear, settings.lora_layers)}
    elif first:
        # peft refuses "all-linear" beside `layers_to_transform`, so the linear layers are listed by name.
        where = {
            "target_modules": sorted({name.rpartition(".")[2] for name in linear if re.search(r"\.\d+\.", name)}),
            "layers_to_transform": list(range(first, model.config.get_text_config().num_hidden_layers)),
        }
    alpha = settings.constants.lora_alpha_per_rank * settings.lora_rank
    return LoraConfig(task_type="CAUSAL_LM", r=settings.lora_rank, lora_alpha=alpha, **where)


UPDATE = Update(lora_config)
