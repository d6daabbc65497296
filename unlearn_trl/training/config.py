"""The trainer's config: TRL's, with our settings."""

from dataclasses import dataclass, fields
from typing import Any

import torch
from trl import SFTConfig

from ..errors import RectifyError
from ..settings import DEFAULTS, AnswerSettings, SearchSettings, UnlearningSettings, check, recipe_settings

# Each of these changes how TRL builds its rows or its loss, and we build our own.
UNSUPPORTED = {
    "packing": False, "eval_packing": False, "padding_free": False, "assistant_only_loss": False, "loss_type": "nll",
    "label_smoothing_factor": 0, "use_liger_kernel": False, "train_sampling_strategy": "random",
    "completion_only_loss": True, "router_aux_loss_coef": 0, "auto_find_batch_size": False,
}  # fmt: skip


@dataclass
class BeliefUnlearningConfig(UnlearningSettings, SearchSettings, AnswerSettings, SFTConfig):
    """`SFTConfig` with the settings of unlearning, and those for answering and searching raw questions.

    The defaults are the default recipe's.
    """

    learning_rate: float = DEFAULTS["learning_rate"]
    lr_scheduler_type: str = DEFAULTS["lr_scheduler_type"]
    num_train_epochs: float = DEFAULTS["num_train_epochs"]
    max_grad_norm: float = DEFAULTS["max_grad_norm"]

    def __post_init__(self: Any) -> None:
        check(self, UnlearningSettings, SearchSettings, AnswerSettings)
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
        if (
            not on_gpu
            and self.gradient_checkpointing is None
            and getattr(self, "activation_checkpointing", None) is None
        ):
            setattr(
                self,
                "activation_checkpointing" if hasattr(self, "activation_checkpointing") else "gradient_checkpointing",
                False,
            )
        self.dataloader_pin_memory = self.remove_unused_columns = False  # batches are lists of examples
        self.prediction_loss_only = True
        if self.ddp_find_unused_parameters is None:
            self.ddp_find_unused_parameters = False
        super().__post_init__()

    @classmethod
    def recipe(cls, name: str, **overrides: Any) -> "BeliefUnlearningConfig":
        """A named set of settings, which never changes."""
        settings, known = recipe_settings(name), {setting.name for setting in fields(cls)}
        settings["per_device_train_batch_size"] = settings["batch_size"]
        return cls(**{key: value for key, value in settings.items() if key in known} | overrides)

    @classmethod
    def paper(cls, **overrides: Any) -> "BeliefUnlearningConfig":
        """Equation 9 and nothing else."""
        return cls.recipe("paper", **overrides)
