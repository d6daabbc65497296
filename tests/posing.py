"""CPU tensors that pose as CUDA ones, so that mixing devices raises on a machine with no GPU.

Each storage is labelled with where it claims to be. One that autograd made has no label, and goes with anything.
Kernels, streams and memory are not imitated.
"""

from types import SimpleNamespace

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_flatten

HOST, GPU = torch.device("cpu"), torch.device("cuda:0")
MAY_MIX = ("copy_", "__set__", "_has_compatible_shallow_copy_type", "_fused_adamw_")


def claimed(tensor):
    return getattr(tensor.untyped_storage(), "claims", None)


def claiming(tensor, device):
    tensor.untyped_storage().claims = device
    return tensor


def tensors_in(*values):
    return [value for value in tree_flatten(values)[0] if isinstance(value, Tensor)]


def side(device):
    return HOST if not isinstance(device, int) and torch.device(device).type == "cpu" else GPU


class Posing(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        if name == "__get__" and (attribute := function.__self__.__name__) in ("device", "is_cpu", "is_cuda"):
            where = claimed(args[0]) or GPU
            return {"device": where, "is_cpu": where == HOST, "is_cuda": where == GPU}[attribute]
        if name in ("__get__", "device", "_parse_to", "untyped_storage"):
            return function(*args, **kwargs)
        if name in ("to", "cpu", "cuda", "pin_memory"):
            return self.moved(name, args[0], [*args[1:], *kwargs.values()], kwargs.get("copy", False))
        if name == "numpy" and claimed(args[0]) == GPU:
            raise TypeError("A tensor on the GPU cannot become an array.")
        checked = tensors_in(args, kwargs)
        if name in ("__getitem__", "__setitem__") and claimed(args[0]) != HOST:
            checked = tensors_in(args[0], args[2:])  # a GPU's tensor takes indices from either side
        sides = {claimed(tensor) for tensor in checked if tensor.ndim or claimed(tensor) == GPU} - {None}
        if len(sides) > 1 and name not in MAY_MIX:
            raise RuntimeError(f"`{name}` was given tensors on two devices.")
        where = next(iter(sides), None) if any(tensor.ndim for tensor in checked) or sides else HOST
        if kwargs.get("device") is not None:
            where, kwargs["device"] = side(kwargs["device"]), HOST
        result = function(*args, **kwargs)
        for tensor in tensors_in(tuple(result) if isinstance(result, tuple) else result):
            claiming(tensor, claimed(tensor) or where)
        return result

    @staticmethod
    def moved(name, tensor, options, copy):
        where, dtype = {"cpu": HOST, "cuda": GPU}.get(name, claimed(tensor)), tensor.dtype
        for option in options:
            if isinstance(option, Tensor):
                where, dtype = claimed(option), option.dtype
            elif isinstance(option, torch.dtype):
                dtype = option
            elif isinstance(option, str | torch.device):
                where = side(option)
        return claiming(tensor.to(dtype, copy=copy or where != claimed(tensor)), where)


def pose(monkeypatch, count=2):
    """Make torch report GPUs, and return the mode under which tensors can go there."""
    stream = SimpleNamespace(record_event=lambda: SimpleNamespace(synchronize=lambda: None))
    answers = {
        "is_available": True, "device_count": count, "current_device": 0, "current_stream": stream,
        "mem_get_info": (2**32, 2**32), "memory_reserved": 0, "memory_allocated": 0, "is_bf16_supported": False,
        "get_device_capability": (7, 5), "get_device_name": "Posing", "get_rng_state": torch.zeros(1),
        "is_current_stream_capturing": False,
        **dict.fromkeys(["set_device", "set_rng_state", "synchronize", "empty_cache", "_lazy_init"]),
    }  # fmt: skip
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda *_, **__: torch.device("cuda"))
    monkeypatch.setattr(torch.optim.Optimizer, "_accelerator_graph_capture_health_check", lambda _: None)
    return Posing()
