"""Sets a model up for one pass, and leaves it as it was."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from types import MappingProxyType
from typing import Any

import torch
from torch import Tensor, nn

from .attention import BACKEND, Plan

PACK_AFTER = 3  # passes; repacking the weights costs about as much as five

Forward = Callable[[Tensor], Tensor]


class ThisThread(threading.local):
    """What the pass in this thread uses. To any other caller, a borrowed model computes what it always does."""

    plan: Plan | None = None
    packed: Mapping[nn.Module, Forward] = MappingProxyType({})


_this_thread = ThisThread()
_lock = threading.Lock()
_loans: dict[nn.Module, "Loan"] = {}


def host_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 8 * 2**30


class TreeConfig:
    """An attention layer's config, which names our back end to a pass along the tree, and its own to others."""

    def __init__(self, config: Any) -> None:
        self.config, self.backend = config, config._attn_implementation

    @property
    def plan(self) -> Plan | None:
        return _this_thread.plan

    @property
    def _attn_implementation(self) -> str:
        return self.backend if self.plan is None else BACKEND

    def __getattr__(self, name: str) -> Any:
        return getattr(self.config, name)


class Loan:
    """The changes to a model's modules, which last while any pass is running on it."""

    def __init__(self, borrowed: "Borrowed") -> None:
        self.passes = 0
        changes: list[tuple[nn.Module, str, Any]] = [(m, "training", False) for m in borrowed.modules if m.training]
        changes += [(m, "forward", partial(_linear, m)) for m in borrowed.linear]
        changes += [(m, "config", TreeConfig(m.config)) for m in borrowed.attention]
        self.before = [(module, name, vars(module).get(name)) for module, name, _ in changes]
        for module, name, value in changes:
            vars(module)[name] = value

    def end(self) -> None:
        for module, name, value in self.before:
            if value is None:
                del vars(module)[name]
            else:
                vars(module)[name] = value


class Borrowed:
    """A model in eval mode for one pass at a time. Passes in several threads may overlap."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.modules: list[nn.Module] = list(model.modules())
        self.attention = [module for module in self.modules if {"config", "layer_idx"} <= vars(module).keys()]
        self.linear = _worth_packing(self.modules)
        self.packed: dict[nn.Module, Forward] = {}
        self.passes = 0

    @contextmanager
    def __call__(self, plan: Plan | None = None) -> Iterator[Any]:
        with _lock:
            self.passes += 1
            if self.passes == PACK_AFTER:
                self.packed = {layer: _packed(layer) for layer in self.linear}
            if self.model not in _loans:
                _loans[self.model] = Loan(self)
            _loans[self.model].passes += 1
        _this_thread.plan, _this_thread.packed = plan, self.packed
        try:
            with torch.inference_mode():
                yield self.model
        finally:
            vars(_this_thread).clear()
            with _lock:
                _loans[self.model].passes -= 1
                if not _loans[self.model].passes:
                    _loans.pop(self.model).end()


def _linear(layer: nn.Linear, x: Tensor) -> Tensor:
    packed = _this_thread.packed.get(layer)
    return packed(x) if packed else nn.Linear.forward(layer, x)


def _worth_packing(modules: list[nn.Module]) -> list[nn.Linear]:
    """On a CPU, each matrix product first rearranges its weight. We do that once, if the copy fits easily."""
    if not torch.backends.mkldnn.is_available():
        return []
    dtypes = (torch.float32, torch.bfloat16) if torch.ops.mkldnn._is_mkldnn_bf16_supported() else (torch.float32,)
    layers = [
        module
        for module in modules
        if type(module) is nn.Linear
        and type(module.weight) is nn.Parameter
        and ("forward" not in vars(module) or getattr(module.forward, "func", None) is _linear)  # nobody else's wrapper
        and module.weight.is_cpu
        and module.weight.dtype in dtypes
        and min(module.weight.shape) >= 128
    ]
    return layers if sum(layer.weight.nbytes for layer in layers) <= host_memory() // 8 else []


def _packed(layer: nn.Linear) -> Forward:
    weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), 256)

    def forward(x: Tensor) -> Tensor:
        if x.dtype != weight.dtype or torch.is_autocast_enabled("cpu"):
            return nn.Linear.forward(layer, x)
        output: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, layer.bias, "none", [], "")
        return output

    return forward
