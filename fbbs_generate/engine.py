"""What the two engines share: the model, the memory budget and the size of a pass."""

from concurrent.futures import Future
from typing import Any, TypeVar

import torch

from .inference import InferenceMode, host_memory
from .readout import Shaping

T = TypeVar("T")


def node_bytes(model: Any) -> int:
    """Return the keys and values of one token, in all layers."""
    config = model.config.get_text_config()
    heads = getattr(config, "num_attention_heads", None) or 1
    dim = getattr(config, "head_dim", None) or getattr(config, "hidden_size", 1024) // heads
    key_heads = getattr(config, "num_key_value_heads", None) or heads
    return int(2 * getattr(config, "num_hidden_layers", 1) * key_heads * dim * model.dtype.itemsize)


def default_budget(device: torch.device) -> int:
    if device.type != "cuda":
        return min(host_memory() // 8, 2**31)
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return int(torch.cuda.mem_get_info(device)[0] + unused) // 2


def done(result: T) -> Future[T]:
    future: Future[T] = Future()
    future.set_result(result)
    return future


class BaseEngine:
    out_of_memory: type[BaseException] = torch.OutOfMemoryError

    def __init__(self, model: Any, shaping: Shaping, longest: int, most_nodes: int, budget: int | None) -> None:
        self.inference = InferenceMode(model)
        self.shaping, self.longest = shaping, longest
        self.device: torch.device = model.device
        size = node_bytes(model)
        affordable = (default_budget(self.device) if budget is None else budget) // size
        if affordable < longest and budget is not None:
            raise ValueError(
                f"`max_cache_bytes` is {budget}, but one prompt with its belief and suffix takes {longest * size}. "
                "Raise it, or shorten the input."
            )
        self.capacity = max(min(affordable, most_nodes), longest)
        self.pass_size = 384 if self.device.type == "cpu" else 2048
        # Logits come in pieces: on a CPU small enough to reuse freed memory, where larger ones would be mapped anew.
        logits_at_once = 6 * 2**20 if self.device.type == "cpu" else 2**26
        self.rows_at_once = max(32, logits_at_once // model.get_input_embeddings().weight.shape[0])
        self.cheap_size = 0
        self.depth = 1

    def shrink(self) -> bool:
        """Halve what is held on the device, and say whether there was anything left to halve."""
        before = self.capacity, self.pass_size
        self.capacity, self.pass_size = max(self.capacity // 2, self.longest), max(self.pass_size // 2, 1)
        self.cheap_size = min(self.cheap_size, self.pass_size)
        return before != (self.capacity, self.pass_size)
