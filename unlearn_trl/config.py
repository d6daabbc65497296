"""The trainer's config: TRL's, with our settings."""

import copy
import logging
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import torch
from transformers import TrainingArguments
from trl import SFTConfig

from .errors import RectifyError
from .models.cache import PATIENCE
from .settings import FULL_LEARNING_RATE, FitSettings, TrainerSettings, recipe_settings, switch_recipe, validate

logger = logging.getLogger(__name__)

MUON = "muon"
# Each of these changes how TRL builds its rows or its loss, and we build our own.
UNSUPPORTED = {
    "packing": False, "eval_packing": False, "padding_free": False, "assistant_only_loss": False, "loss_type": "nll",
    "label_smoothing_factor": 0, "use_liger_kernel": False, "train_sampling_strategy": "random",
    "completion_only_loss": True, "router_aux_loss_coef": 0, "auto_find_batch_size": False,
}  # fmt: skip


@dataclass
class BeliefUnlearningConfig(TrainerSettings, SFTConfig):
    """`SFTConfig` with the settings of unlearning, and those for answering and searching raw questions.

    The defaults are the default recipe's. `recipe` and `paper` give those of another.

    Args:
        output_dir: Where checkpoints and the trained model are saved.
        suppress_loss: `"npo"` or `"gradient_ascent"`.
        suppress_weight: The weight of the loss on spurious beliefs and wrong answers.
        enhance_weight: The weight of the loss on true beliefs and right answers, the paper's beta.
        retain_weight: The weight of the loss on replayed right answers.
        rank_weight: The weight of ranking a question's right choice first.
        anchor_weight: The weight of the KL anchor to the original model.
        rounds: The most rounds. Later ones train on what is wrong by then.
        guard: `"stop"`, `"warn"` or `"off"`: what to do when training destroys the model.
        optim: `"muon"`, which is AdamW where more than LoRA's matrices are trained, or one of transformers' names.
        recipe_name: The recipe whose way of teaching is used. `recipe` sets it.
        **others: `SFTConfig`'s arguments, and the other answering, searching and unlearning options of
            `rectify run --help`.
    """

    optim: str = FitSettings.optim
    learning_rate: float = FitSettings.learning_rate
    lr_scheduler_type: str = FitSettings.lr_scheduler_type
    num_train_epochs: float = FitSettings.num_train_epochs
    max_grad_norm: float = FitSettings.max_grad_norm
    per_device_train_batch_size: int = FitSettings.batch_size
    ddp_timeout: int = int(PATIENCE.total_seconds())
    recipe_name: str = field(default="", kw_only=True)

    if TYPE_CHECKING:  # inherited, and declared again only for the type checker
        use_cpu: bool = False
        bf16: bool | None = None
        ddp_find_unused_parameters: bool | None = None

    def __post_init__(self) -> None:
        validate(self, TrainerSettings)
        recipe_settings(self.recipe_name or "default")
        for name, harmless in UNSUPPORTED.items():
            if getattr(self, name, None) not in (None, harmless):
                raise RectifyError(
                    f"BeliefUnlearningTrainer cannot honour `{name}={getattr(self, name)!r}`. Leave it out."
                )
        if self.fsdp or self.deepspeed:
            raise RectifyError(
                "The search and the guard need whole weights in each process. Use LoRA with plain torchrun."
            )
        # TRL turns on mixed precision and checkpointing everywhere. On a CPU one raises, and the other wastes time.
        on_gpu = torch.cuda.is_available() and not self.use_cpu
        self.use_cpu = self.use_cpu or not torch.accelerator.is_available()
        if self.bf16 is None:
            self.bf16 = on_gpu and not self.fp16 and torch.cuda.is_bf16_supported(including_emulation=False)
        checkpointing = "activation_checkpointing"
        checkpointing = checkpointing if hasattr(self, checkpointing) else "gradient_checkpointing"  # its older name
        if not on_gpu and self.gradient_checkpointing is None and getattr(self, checkpointing) is None:
            setattr(self, checkpointing, False)
        self.dataloader_pin_memory = self.remove_unused_columns = False  # batches are lists of examples
        self.prediction_loss_only = True
        if self.ddp_find_unused_parameters is None:
            self.ddp_find_unused_parameters = False
        with_muon = self.optim == MUON  # a name that transformers does not know
        self.optim = SFTConfig.optim if with_muon else self.optim
        super().__post_init__()
        self.optim = MUON if with_muon else self.optim

    def with_default_recipe(self, name: str) -> "BeliefUnlearningConfig":
        """Unless a recipe was named, return a copy with this recipe's values in place of the defaults."""
        if self.recipe_name:
            return self
        config, own = copy.copy(self), vars(self) | {"batch_size": self.per_device_train_batch_size}
        changed = switch_recipe(own, "default", name)
        changed["per_device_train_batch_size"] = changed["batch_size"]
        for key in vars(self):
            setattr(config, key, changed[key])
        config.recipe_name = name
        return config

    @classmethod
    def recipe(cls, name: str, **overrides: Any) -> "BeliefUnlearningConfig":
        """Return the config of a recipe.

        Args:
            name: The recipe: `"default"`, `"paper"` or `"patch-1"`.
            **overrides: Arguments of this class, which replace the recipe's values.
        """
        settings, known = recipe_settings(name) | {"recipe_name": name}, {setting.name for setting in fields(cls)}
        settings["per_device_train_batch_size"] = settings["batch_size"]
        chosen: dict[str, Any] = {key: value for key, value in settings.items() if key in known} | overrides
        return cls(**chosen)

    @classmethod
    def paper(cls, **overrides: Any) -> "BeliefUnlearningConfig":
        """Return the config for the paper's Equation 9 and nothing else.

        Args:
            **overrides: Arguments of this class, which replace the paper's values.
        """
        return cls.recipe("paper", **overrides)


def as_config(args: TrainingArguments | None) -> BeliefUnlearningConfig:
    if args is None or isinstance(args, BeliefUnlearningConfig):
        return args or BeliefUnlearningConfig("belief-rectified")
    if not isinstance(args, TrainingArguments):
        raise RectifyError("`args` must be a BeliefUnlearningConfig.")
    return BeliefUnlearningConfig(**{f.name: getattr(args, f.name) for f in fields(args) if f.init})


def for_whole_weights(args: BeliefUnlearningConfig) -> BeliefUnlearningConfig:
    """The default learning rate is LoRA's, which would wreck a model's own weights."""
    if args.learning_rate == FitSettings.learning_rate:
        logger.warning(f"All weights are trained, so the learning rate is {FULL_LEARNING_RATE} and not LoRA's.")
        (args := copy.copy(args)).learning_rate = FULL_LEARNING_RATE
    return args
