"""Gets a model ready for training, and refuses what the trainer cannot honour."""

from types import SimpleNamespace

from peft import PeftConfig
from transformers import AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase, TrainerCallback
from trl import SFTConfig
from trl.trainer.utils import create_model_from_path

from ..errors import RectifyError
from ..models.loading import (
    HUB_ARGUMENTS,
    WITH_CHAT_TEMPLATE,
    base_model,
    checked_from_pretrained,
)
from ..settings import only
from ..upstream import keep_4bit_gradients


def load_for_training(
    name: str, tokenizer: PreTrainedTokenizerBase | None, args: SFTConfig, quantization: object
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """Load a model as `SFTTrainer` does, but refuse weights that are missing or damaged."""
    options = {"trust_remote_code": args.trust_remote_code, **(args.model_init_kwargs or {})}
    options |= {"quantization_config": quantization} if quantization else {}
    options |= {"device_map": None} if args.world_size > 1 else {}
    model = checked_from_pretrained(SimpleNamespace(from_pretrained=create_model_from_path), name, **options)
    source = only(options, ["trust_remote_code", *HUB_ARGUMENTS]) | WITH_CHAT_TEMPLATE
    return model, tokenizer or AutoTokenizer.from_pretrained(name, **source)  # a processor would need torchvision


def check_head(peft_config: PeftConfig | None) -> None:
    if "lm_head" in (getattr(peft_config, "target_modules", None) or ()):
        raise RectifyError("TRL cannot train an adapter on `lm_head`. Leave that layer out, or merge the adapter.")


def check_arguments(**given: object) -> None:
    for name in ("data_collator", "compute_loss_func", "compute_metrics", "formatting_func"):
        if given.get(name) is not None:
            raise RectifyError(f"BeliefUnlearningTrainer builds its own rows and loss, so it cannot use `{name}`.")


def prepare_weights(model: PreTrainedModel) -> None:
    if getattr(model, "is_quantized", False):  # TRL has put the adapter in bfloat16, where small steps round away
        for weight in (weight for weight in model.parameters() if weight.requires_grad):
            weight.data = weight.data.float()
    keep_4bit_gradients(model)


class SkipFrozenLayers(TrainerCallback):
    """Ends the backward pass at the lowest layer that is trained.

    With checkpointing, transformers asks for gradients from the embeddings on, which only the reentrant kind needs.
    """

    def on_step_begin(self, args: SFTConfig, *_: object, model: PreTrainedModel, **__: object) -> None:
        options = getattr(args, "activation_checkpointing_kwargs", None) or args.gradient_checkpointing_kwargs or {}
        if not options.get("use_reentrant"):
            base_model(model).disable_input_require_grads()
