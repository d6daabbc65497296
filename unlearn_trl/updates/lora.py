"""A LoRA adapter, which stock peft loads."""

import re
from typing import Any

from ..settings import FitSettings
from . import Update


def lora_config(model: Any, settings: FitSettings) -> Any:
    """Adapt every linear layer, or those in the top layers, where the backward pass can stop early."""
    from peft import LoraConfig

    from ..models import first_top_layer

    where: dict[str, Any] = {"target_modules": "all-linear"}
    if first := first_top_layer(model, settings.lora_layers):
        # peft refuses "all-linear" beside `layers_to_transform`, so the linear layers are listed by name.
        linear = [name for name, module in model.named_modules() if re.search("Linear|Conv1D", type(module).__name__)]
        where = {
            "target_modules": sorted({name.rpartition(".")[2] for name in linear if re.search(r"\.\d+\.", name)}),
            "layers_to_transform": list(range(first, model.config.get_text_config().num_hidden_layers)),
        }
    alpha = settings.constants.lora_alpha_per_rank * settings.lora_rank
    return LoraConfig(task_type="CAUSAL_LM", r=settings.lora_rank, lora_alpha=alpha, **where)


UPDATE = Update(lora_config)
