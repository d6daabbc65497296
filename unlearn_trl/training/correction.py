"""Trains one variant with a run's settings."""

import re
from pathlib import Path
from typing import Any

from peft import LoraConfig, PeftModel
from transformers import PrinterCallback, TrainerCallback

from ..errors import RectifyError
from ..models import first_top_layer, processes
from ..settings import AnswerSettings, SearchSettings, Settings, UnlearningSettings, values
from ..targets.curriculum import Curriculum
from ..terminal import Progress
from ..training import checkpoints
from ..training.config import BeliefUnlearningConfig
from ..training.trainer import BeliefUnlearningTrainer

SAVE_STEPS = 40
BELIEFS_AT_ONCE = 24  # on each side; a step with more is taken in several passes, with the same result


class ShowProgress(TrainerCallback):
    def __init__(self, label: str, trainer: Any) -> None:
        self.label, self.trainer = label, trainer

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.progress = Progress(
            f"Training {self.label}, round {self.trainer.round + 1}", state.max_steps, state.global_step
        )

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.progress.update(state.global_step)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.progress.close()


def lora(model: Any, settings: Settings) -> LoraConfig:
    """On every linear layer, or on those in the top layers, where the backward pass can stop early."""
    lower = "|".join(map(str, range(first_top_layer(model, settings.lora_layers))))
    targets: Any = "all-linear"
    if lower:
        linear = [name for name, module in model.named_modules() if re.search("Linear|Conv1D", type(module).__name__)]
        found = [m for name in linear if (m := re.fullmatch(rf"(\D+)\.(?!(?:{lower})\.)(\d+)\.(.+)", name))]
        targets = r"\.".join(f"({'|'.join(dict.fromkeys(re.escape(m[i]) for m in found))})" for i in (1, 2, 3))
    return LoraConfig(
        task_type="CAUSAL_LM", r=settings.lora_rank, lora_alpha=2 * settings.lora_rank, target_modules=targets
    )


def fit(model: Any, curriculum: Curriculum, settings: Settings, label: str, scratch: Path) -> Any:
    """The trainer, after training. It carries on from a checkpoint in `scratch` if there is one."""
    world, adapted = processes().num_processes, isinstance(model, PeftModel)
    if settings.batch_size % world:
        raise RectifyError(f"`batch_size` is {settings.batch_size}. Make it a multiple of the {world} processes.")
    if adapted:
        model.set_requires_grad(model.active_adapters)
    elif not settings.lora_rank:
        if settings.load_in_4bit:
            raise RectifyError("Weights in 4 bits cannot be trained themselves. Leave `lora_rank` above 0.")
        model.float()  # in 16 bits, small updates round to nothing
    batch = settings.batch_size // world
    most = max(BELIEFS_AT_ONCE, batch) // settings.num_beliefs
    at_once = max(size for size in range(1, batch + 1) if batch % size == 0 and size <= max(most, 1))
    config = BeliefUnlearningConfig(
        str(scratch),
        **values(settings, UnlearningSettings, SearchSettings, AnswerSettings),
        learning_rate=settings.learning_rate,
        lr_scheduler_type=settings.lr_scheduler_type,
        num_train_epochs=settings.num_train_epochs,
        max_grad_norm=settings.max_grad_norm,
        per_device_train_batch_size=at_once,
        per_device_eval_batch_size=8 if at_once == batch else at_once,
        gradient_accumulation_steps=batch // at_once,
        bf16=False if settings.dtype != "bfloat16" else None,
        seed=settings.seed,
        max_length=None,
        logging_steps=2,
        save_steps=SAVE_STEPS,
        save_total_limit=2,
        disable_tqdm=True,
        report_to="none",
    )
    config._n_gpu = min(config.n_gpu, 1)  # one process uses one GPU, however many it sees
    trainer = BeliefUnlearningTrainer(
        model,
        config,
        train_dataset=curriculum,
        processing_class=curriculum.examiner.tokenizer,
        peft_config=lora(model, settings) if settings.lora_rank and not adapted else None,
    )
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(ShowProgress(label, trainer))
    trainer.train(checkpoints.latest(str(scratch)))
    return trainer
