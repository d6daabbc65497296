"""The private APIs of transformers and torch that this package uses. `tests/test_upstream.py` checks each."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import GenerationConfig, LogitsProcessorList


def generation_defaults() -> dict[str, Any]:
    """Return the values that stock `generate` uses for the arguments that are left out."""
    return dict(GenerationConfig._get_default_generation_params())


def logits_processors(model: Any, config: GenerationConfig, prompt_width: int, own: list[Any]) -> LogitsProcessorList:
    """Build the processors that stock `generate` would build for `config`, followed by the caller's own."""
    config._eos_token_tensor = None
    return model._get_logits_processor(
        config, input_ids_seq_length=prompt_width, logits_processor=LogitsProcessorList(own), device=model.device
    )


def uncompiled(model: Any) -> Any:
    return getattr(model, "_orig_mod", model)


def has_attention_backends(model: Any) -> bool:
    return bool(model._supports_attention_backend)


class AttentionConfig:
    """Stands in for an attention layer's config. The layer runs the back end that `current_backend` names."""

    def __init__(self, config: Any) -> None:
        self.config, self.backend = config, config._attn_implementation

    def current_backend(self) -> str:
        return str(self.backend)

    @property
    def _attn_implementation(self) -> str:
        return self.current_backend()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.config, name)


def packable_dtypes() -> tuple[torch.dtype, ...]:
    """Return the number types for which oneDNN can pack a weight on this CPU."""
    if not torch.backends.mkldnn.is_available():
        return ()
    return (torch.float32, torch.bfloat16) if torch.ops.mkldnn._is_mkldnn_bf16_supported() else (torch.float32,)


def packed_linear(layer: nn.Linear) -> Callable[[Tensor], Tensor]:
    """Return the layer's function, with its weight rearranged once for oneDNN."""
    weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), 256)

    def forward(x: Tensor) -> Tensor:
        if x.dtype != weight.dtype or torch.is_autocast_enabled("cpu"):
            return nn.Linear.forward(layer, x)
        output: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, layer.bias, "none", [], "")
        return output

    return forward
