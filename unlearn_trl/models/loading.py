"""Loads models and tokenizers, on the device and in the number type that suit the machine."""

import copy
import importlib.util
import json
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import MethodType
from typing import Any, Protocol

import torch
import xxhash
from huggingface_hub import snapshot_download
from huggingface_hub.utils import disable_progress_bars
from safetensors import safe_open
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    BitsAndBytesConfig,
    FineGrainedFP8Config,
    Mxfp4Config,
    PretrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    logging,
)

from ..errors import RectifyError
from ..settings import ModelSettings
from ..upstream import cpu_has_bf16, forget_adapter_key_names, has_loaded_adapter
from .cache import processes
from .families import auto_class, is_multimodal
from .weights import check_complete, check_numbers, naming_damaged_file

HUB_ARGUMENTS = ("revision", "token", "cache_dir", "local_files_only")
WITH_CHAT_TEMPLATE = {"mistral_format": False}  # beside mistral-common, a `tekken.json` would load a class without one
UNPACKING = {"fp8": FineGrainedFP8Config, "mxfp4": Mxfp4Config}  # by the formats in which weights cannot be trained


class ModelClass(Protocol):
    def from_pretrained(self, name: str, /, **kwargs: Any) -> Any: ...


def has_bf16(device: torch.device) -> bool:
    """Say whether the device has bf16 instructions. Emulated, the type is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and cpu_has_bf16()


def dtype_name(asked: str) -> str:
    return asked if asked != "auto" else "bfloat16" if has_bf16(processes().device) else "float32"


@contextmanager
def loading(what: str, name: str) -> Iterator[None]:
    try:
        yield
    except RectifyError:
        raise
    except (OSError, ValueError) as error:
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise RectifyError(
            f"Cannot load the {what} {name!r}. Check the Hub id or folder, and `hf auth login` if it is private. "
            f"({reason})"
        ) from None


@contextmanager
def without_weight_bars() -> Iterator[None]:
    """Hide the bars for loading weights, since a run loads its model several times. Downloads keep theirs."""
    before = logging.set_tqdm_hook(lambda factory, args, kwargs: factory(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        logging.set_tqdm_hook(before)


def load_config(name: str, **hub_kwargs: Any) -> PretrainedConfig:
    with loading("model", name):
        return AutoConfig.from_pretrained(name, trust_remote_code=False, **hub_kwargs)


def has_tokenizer(name: str, **hub_kwargs: Any) -> bool:
    return (local_folder(name, "tokenizer_config.json", **hub_kwargs) / "tokenizer_config.json").exists()


def load_tokenizer(name: str, variant: str | None = None) -> PreTrainedTokenizerBase:
    """Return the model's tokenizer, or that of `variant`, an adapter or edited model, if it has other tokens."""
    load_config(name)  # for a wrong name, its message is the clear one
    tokenizer = _stored_tokenizer(name)
    return (other_tokenizer(variant, tokenizer) if variant else None) or tokenizer


def other_tokenizer(name: str, usual: PreTrainedTokenizerBase) -> PreTrainedTokenizerBase | None:
    """Return the tokenizer that was saved with a model or adapter, if its tokens are not the `usual` ones."""
    own = _stored_tokenizer(name) if has_tokenizer(name) else usual
    return own if own.get_vocab() != usual.get_vocab() else None


def _stored_tokenizer(name: str) -> PreTrainedTokenizerBase:
    with loading("model", name):
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **WITH_CHAT_TEMPLATE)
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:  # transformers makes an empty one where files are missing
        raise RectifyError(f"{name!r} lacks its tokenizer's vocabulary. Save the tokenizer beside the weights.")
    return tokenizer


def checked_from_pretrained(auto_class: ModelClass, name: str, **kwargs: Any) -> PreTrainedModel:
    """Call `from_pretrained`, and refuse weights that are cut short, missing, of another shape or not numbers."""
    folder = partial(local_folder, name, **{key: kwargs[key] for key in HUB_ARGUMENTS if key in kwargs})
    reporting = {"output_loading_info": True, "ignore_mismatched_sizes": True}  # so that our message names the tensor
    with loading("model", name), naming_damaged_file(folder):
        model, info = auto_class.from_pretrained(name, **kwargs | reporting)
    check_complete(info, folder)
    check_numbers(model.named_parameters(), folder)
    return model


def loaded_like(name: str, settings: object) -> ModelSettings:
    """Return how to load a writer or a judge: with the `dtype` and `load_in_4bit` of `settings`, where it has them."""
    shared = {option: getattr(settings, option) for option in ("dtype", "load_in_4bit") if hasattr(settings, option)}
    return ModelSettings(model=name, **shared)


def load_model(settings: ModelSettings, on_host: bool = False) -> PreTrainedModel:
    if not settings.model:
        raise RectifyError("Name a model with --model.")
    device, dtype = torch.device("cpu") if on_host else processes().device, getattr(torch, dtype_name(settings.dtype))
    options: dict[str, Any] = {"dtype": dtype, "trust_remote_code": False}
    packed = (load_config(settings.model).to_dict().get("quantization_config") or {}).get("quant_method")
    if packed in UNPACKING:
        if settings.load_in_4bit:
            raise RectifyError(f"{settings.model} is in {packed}, which cannot be loaded in 4 bits. Leave that out.")
        options["quantization_config"] = UNPACKING[packed](dequantize=True)
    if settings.load_in_4bit:
        if importlib.util.find_spec("bitsandbytes") is None:
            raise RectifyError("Loading in 4 bits needs bitsandbytes: pip install bitsandbytes")
        four_bits = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype)
        options["quantization_config"] = four_bits
    # transformers crashes if it changes the weights' type on their way to Apple's GPU, so they go there afterwards.
    if device.type not in ("cpu", "mps") or settings.load_in_4bit:
        options["device_map"] = {"": device}
    with without_weight_bars():
        model = checked_from_pretrained(_model_class(settings), settings.model, **options)
    model = model if "device_map" in options else model.to(device)
    return (with_adapter(model, settings.adapter) if settings.adapter else model).eval()


def _model_class(settings: ModelSettings) -> ModelClass:
    """Return the auto class. An adapter that was made on a multimodal checkpoint's text class loads only on that."""
    config = load_config(str(settings.model))
    has_text_class = is_multimodal(config) and type(config) in MODEL_FOR_CAUSAL_LM_MAPPING
    if settings.adapter and has_text_class and not _of_multimodal_class(_adapter_weights(settings.adapter)):
        return AutoModelForCausalLM
    return auto_class(config)


def _of_multimodal_class(keys: Iterable[str]) -> bool:
    return any("language_model" in key for key in keys)


def copied(model: PreTrainedModel) -> PreTrainedModel:
    """Return a deep copy that runs its own weights.

    A TRL trainer gives a model a `forward` that closes over that very model, which a copy would go on calling.
    """
    model = copy.deepcopy(model)
    for module in model.modules():
        if isinstance(forward := vars(module).get("forward"), MethodType) and forward.__func__.__closure__:
            del module.forward
    return model


def _adapter_weights(name: str, **hub_kwargs: Any) -> dict[str, torch.Tensor]:
    from peft import load_peft_weights  # slow to import

    folder = partial(local_folder, name, **hub_kwargs)
    with loading("adapter", name), naming_damaged_file(folder):
        weights: dict[str, torch.Tensor] = load_peft_weights(name, device="cpu", **hub_kwargs)
    check_numbers(weights.items(), folder)
    return weights


def _fit_vocabulary(model: PreTrainedModel, adapter: str, weights: dict[str, torch.Tensor], **hub_kwargs: Any) -> None:
    """Resize the embeddings to those that an adapter brings, as it does if tokens were added for its training."""
    table = model.get_input_embeddings()
    name = next(name for name, module in model.named_modules() if module is table)
    whole = (weight for key, weight in weights.items() if f".{name}." in key and key.endswith(".weight"))
    rows, width = next(whole, table.weight).shape
    if rows != len(table.weight) and width == table.weight.shape[1]:
        if not has_tokenizer(adapter, **hub_kwargs):
            raise RectifyError(
                f"The adapter {adapter!r} has embeddings for {rows} tokens, and the model for {len(table.weight)}. "
                "If you added tokens, save that tokenizer in the adapter's folder."
            )
        model.resize_token_embeddings(rows, mean_resizing=False)  # the adapter then fills every row


def with_adapter(model: PreTrainedModel, adapter: str, **hub_kwargs: Any) -> PreTrainedModel:
    from peft import PeftModel  # slow to import

    from .. import PatchConfig  # noqa: F401  # lets peft load patches

    _fit_vocabulary(model, adapter, _adapter_weights(adapter, **hub_kwargs), **hub_kwargs)
    with loading("adapter", adapter):
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("error", ".*(missing|unexpected) adapter keys")  # peft would go on without them
                return PeftModel.from_pretrained(
                    model, adapter, is_trainable=True, torch_device="cpu", **hub_kwargs
                ).eval()
        except (RuntimeError, UserWarning) as error:
            raise RectifyError(f"The adapter {adapter!r} was made for another model: {str(error)[:200]}") from None


def as_peft_model(model: PreTrainedModel) -> PreTrainedModel:
    """Wrap a model whose adapter came from transformers' `load_adapter` as a `PeftModel`. Others stay as they are."""
    if not has_loaded_adapter(model):
        return model
    from peft import get_peft_model, set_peft_model_state_dict  # slow to import

    if len(model.peft_config) != 1:
        raise RectifyError(f"The model holds the adapters {', '.join(model.peft_config)}. Delete all but one.")
    ((name, config),) = model.peft_config.items()
    weights = {f"base_model.model.{key}": value.clone() for key, value in model.get_adapter_state_dict(name).items()}
    model.delete_adapter(name)
    forget_adapter_key_names(model)
    config.inference_mode = False
    with warnings.catch_warnings(action="ignore"):  # peft warns of the emptied adapter layers, which it reuses
        wrapped = get_peft_model(model, config)
    set_peft_model_state_dict(wrapped, weights)
    return wrapped.train(model.training)


def base_model(model: PreTrainedModel) -> PreTrainedModel:
    """Return the transformers model inside a PEFT wrapper, with its adapter layers in place."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


@contextmanager
def seeded(device: torch.device) -> Iterator[None]:
    """Draw the same random numbers on a device each time, and none of the run's. `manual_seed` reseeds all devices."""
    others = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(others, device_type=device.type if others else None):
        torch.default_generator.manual_seed(0)
        for own in others:
            torch.get_device_module(own).set_rng_state(torch.Generator(own).manual_seed(0).get_state(), own)
        yield


@contextmanager
def evaluating(model: PreTrainedModel) -> Iterator[None]:
    training = model.training
    model.eval()
    try:
        yield
    finally:
        model.train(training)


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """cuDNN's attention builds a graph for every new shape, and few of our passes have the same."""
    before = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(before)


def local_folder(name: str, *files: str, **hub_kwargs: Any) -> Path:
    """Return the folder of a model or adapter, with its configs and `files`. A Hub id's is named by its commit."""
    if Path(name).is_dir():
        return Path(name)
    patterns = ["config.json", "adapter_config.json", *files]
    with loading("model or adapter", name), disable_progress_bars():
        return Path(snapshot_download(name, allow_patterns=patterns, **hub_kwargs))


def holds_multimodal(folder: Path) -> bool:
    """Say whether a saved model or adapter is of a multimodal class."""
    if not (weights := folder / "adapter_model.safetensors").exists():
        return is_multimodal(load_config(str(folder)))
    with safe_open(weights, "pt") as file:
        return _of_multimodal_class(file.keys())


def is_adapter(name: str) -> bool:
    return (local_folder(name) / "adapter_config.json").exists()


def check_changes_something(name: str) -> None:
    if is_adapter(name) and not any(w.any() for key, w in _adapter_weights(name).items() if ".lora_A." not in key):
        raise RectifyError(f"The adapter {name!r} changes nothing: all that it would add is zero.")


def is_patch(folder: Path) -> bool:
    config = folder / "adapter_config.json"
    return config.exists() and json.loads(config.read_bytes()).get("peft_type") == "PATCH"


def kind_of(folder: Path) -> str:
    return "patch" if is_patch(folder) else "adapter" if is_adapter(str(folder)) else "model"


def identity(source: str | PreTrainedModel) -> str:
    """Return a fingerprint of a named or loaded model or adapter, which changes whenever the weights do."""
    hasher = xxhash.xxh64()
    if not isinstance(source, str):
        for name, tensor in source.state_dict().items():
            hasher.update(name.encode())
            hasher.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy())
        hasher.update(json.dumps(source.config.to_diff_dict(), sort_keys=True, default=str).encode())
    elif not Path(source).is_dir():
        return local_folder(source).name
    else:
        for path in sorted(Path(source).iterdir()):
            if path.suffix in (".safetensors", ".bin", ".json", ".jinja", ".model", ".txt"):
                with path.open("rb") as file:
                    while block := file.read(2**24):
                        hasher.update(block)
    return str(hasher.hexdigest())
