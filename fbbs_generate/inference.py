"""Sets a model up for one pass, and leaves it as it was."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from types import MappingProxyType
from typing import Any

import torch
from torch import Tensor, nn

from .attention import BACKEND, Plan
from .upstream import AttentionConfig, packable_dtypes, packed_linear

PACK_AFTER = 3  # passes; repacking the weights costs about as much as five

Forward = Callable[[Tensor], Tensor]


class ThisThread(threading.local):
    """What the pass in this thread uses. To any other caller, the model computes what it always does."""

    plan: Plan | None = None
    packed: Mapping[nn.Module, Forward] = MappingProxyType({})


_this_thread = ThisThread()
_lock = threading.Lock()
_overrides: dict[nn.Module, "ModuleOverrides"] = {}


def host_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 8 * 2**30


class TreeConfig(AttentionConfig):
    """An attention layer's config, which names our back end to a pass along the tree, and its own to others."""

    @property
    def plan(self) -> Plan | None:
        return _this_thread.plan

    def current_backend(self) -> str:
        return self.backend if self.plan is None else BACKEND


class ModuleOverrides:
    """The changes to a model's modules, which last while any pass is running on it."""

    def __init__(self, mode: "InferenceMode") -> None:
        self.passes = 0
        changes: list[tuple[nn.Module, str, Any]] = [(m, "training", False) for m in mode.modules if m.training]
        changes += [(m, "forward", partial(_linear, m)) for m in mode.linear]
        changes += [(m, "config", TreeConfig(m.config)) for m in mode.attention]
        self.before = [(module, name, vars(module).get(name)) for module, name, _ in changes]
        for module, name, value in changes:
            vars(module)[name] = value
        # cuDNN's attention builds a graph for every new shape, and few passes have the same.
        self.cudnn_attention = torch.backends.cuda.cudnn_sdp_enabled()
        torch.backends.cuda.enable_cudnn_sdp(False)

    def restore(self) -> None:
        if self.cudnn_attention:
            torch.backends.cuda.enable_cudnn_sdp(True)
        for module, name, value in self.before:
            if value is None:
                del vars(module)[name]
            else:
                vars(module)[name] = value


class InferenceMode:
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
                self.packed = {layer: packed_linear(layer) for layer in self.linear}
            if self.model not in _overrides:
                _overrides[self.model] = ModuleOverrides(self)
            _overrides[self.model].passes += 1
        _this_thread.plan, _this_thread.packed = plan, self.packed
        try:
            with torch.inference_mode():
                yield self.model
        finally:
            vars(_this_thread).clear()
            with _lock:
                _overrides[self.model].passes -= 1
                if not _overrides[self.model].passes:
                    _overrides.pop(self.model).restore()


@contextmanager
def repacked(model: nn.Module) -> Iterator[None]:
    """Speed up a model's passes without gradients on a CPU, where each product otherwise rearranges its weight.

    The weights of its linear layers are rearranged once, at their first use, and must not change inside the block.
    """
    layers = _worth_packing(list(model.modules()))
    layers = [layer for layer in layers if "forward" not in vars(layer)]
    for layer in layers:
        vars(layer)["forward"] = _packing_once(layer)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["forward"]


def _packing_once(layer: nn.Linear) -> Forward:
    packed = cache(partial(packed_linear, layer))

    def forward(x: Tensor) -> Tensor:
        return nn.Linear.forward(layer, x) if torch.is_grad_enabled() else packed()(x)

    return forward


def _linear(layer: nn.Linear, x: Tensor) -> Tensor:
    packed = _this_thread.packed.get(layer)
    return packed(x) if packed else nn.Linear.forward(layer, x)


def _worth_packing(modules: list[nn.Module]) -> list[nn.Linear]:
    """On a CPU, each matrix product first rearranges its weight. We do that once, if the copy fits easily."""
    dtypes = packable_dtypes()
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
    return layers if sum(layer.weight.nbytes for layer in layers) <= host_memory() // 6 else []
