"""Makes one correction with a run's settings. A run knows nothing of the trainer but what this returns."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from peft import PeftConfig, PeftModel, get_peft_model
from transformers import (
    PreTrainedModel,
    PreTrainedTokenizerBase,
    PrinterCallback,
    TrainerCallback,
    TrainerControl,
    TrainerState,
    TrainingArguments,
)

from ..answering.diagnosis import Diagnosis
from ..answering.evaluator import Evaluator
from ..config import BeliefUnlearningConfig
from ..data.records import Json
from ..errors import RectifyError
from ..models.cache import processes
from ..models.loading import load_config
from ..patch.config import PatchConfig
from ..settings import Settings, TrainerSettings, values
from ..terminal import Progress
from ..trainer import BeliefUnlearningTrainer, curriculum_class
from ..training import rounds
from ..training.lora import lora_config
from ..training.methods import Method
from ..training.revision import EarlierAdapter, RevisionCurriculum

CHECKPOINT_STEPS = 40
BELIEFS_AT_ONCE = 24  # on each side; a step with more is taken in several passes, with the same result


class ShowProgress(TrainerCallback):
    def __init__(self, label: str, trainer: BeliefUnlearningTrainer) -> None:
        self.label, self.trainer = label, trainer

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        self.progress = Progress(
            f"Training {self.label}, round {self.trainer.round + 1}", state.max_steps, state.global_step
        )

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        self.progress.update(state.global_step)

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        self.progress.close()


@dataclass
class Correction:
    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    summary: Json  # what happened in training, for `run.json`

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        if not isinstance(self.model, PeftModel):
            self.tokenizer.save_pretrained(folder)


def _config(settings: Settings, scratch: Path) -> BeliefUnlearningConfig:
    world = processes().num_processes
    if settings.batch_size % world:
        raise RectifyError(f"`batch_size` is {settings.batch_size}. Make it a multiple of the {world} processes.")
    batch = settings.batch_size // world
    most = max(BELIEFS_AT_ONCE, batch) // settings.num_beliefs
    at_once = max(size for size in range(1, batch + 1) if batch % size == 0 and size <= max(most, 1))
    return BeliefUnlearningConfig(
        str(scratch),
        **values(settings, TrainerSettings),
        recipe_name=settings.recipe,
        optim=settings.optim,
        learning_rate=settings.learning_rate,
        lr_scheduler_type=settings.lr_scheduler_type,
        num_train_epochs=settings.num_train_epochs,
        max_grad_norm=settings.max_grad_norm,
        per_device_train_batch_size=at_once,
        per_device_eval_batch_size=8 if at_once == batch else at_once,
        gradient_accumulation_steps=batch // at_once,
        bf16=False if settings.dtype != "bfloat16" else None,
        fp16=settings.dtype == "float16" and processes().device.type == "cuda",  # or small gradients would vanish
        seed=settings.seed,
        max_length=None,
        logging_steps=2,
        save_steps=CHECKPOINT_STEPS,
        save_total_limit=2,
        disable_tqdm=True,
        report_to="none",
    )


def _peft_config(model: PreTrainedModel, settings: Settings) -> PeftConfig | None:
    """Return the config of the new adapter, or None where all of the model's own weights are trained."""
    if settings.update != "full":
        return PatchConfig() if settings.update == "patch" else lora_config(model, settings)
    if getattr(model, "is_quantized", False):
        raise RectifyError("Weights in 4 bits cannot be trained themselves. Use the update `lora`.")
    model.float()  # in 16 bits, small updates round to nothing
    return None


def unchanged(model: PreTrainedModel, evaluator: Evaluator, settings: Settings) -> Correction:
    """Return a correction that changes nothing, for a run in which every row has been withdrawn."""
    config = lora_config(model, settings)
    return Correction(get_peft_model(model, config), evaluator.tokenizer, {"log": []})


def correct(
    model: PreTrainedModel, evaluator: Evaluator, diagnosis: Diagnosis, method: Method, beliefs: dict[str, Json],
    settings: Settings, label: str, scratch: Path, earlier: EarlierAdapter | None = None,
) -> Correction:  # fmt: skip
    """Train `model`, or the adapter that it has. Training carries on from a checkpoint in `scratch` if there is one."""
    config, peft_config = _config(settings, scratch), None
    if isinstance(model, PeftModel):
        model.set_requires_grad(model.active_adapters)
    else:
        peft_config = _peft_config(model, settings)
    kind = partial(RevisionCurriculum, earlier=earlier) if earlier else curriculum_class(peft_config, settings.recipe)
    curriculum = kind(evaluator, settings, method, diagnosis, beliefs)
    trainer = BeliefUnlearningTrainer(
        model, config, train_dataset=diagnosis.questions, processing_class=evaluator.tokenizer,
        curriculum=curriculum, peft_config=peft_config,
    )  # fmt: skip
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(ShowProgress(label, trainer))
    began = time.monotonic()
    trainer.train(rounds.latest(str(scratch)))
    if settings.learning_rate and not trainer.guard.stopped and trainer.original.is_current():
        raise RectifyError(f"Training {label} changed no weight. Check `learning_rate` and the weights of the loss.")
    logs = [log for log in trainer.state.log_history if "loss" in log]
    summary = {
        "seconds": round(time.monotonic() - began),
        "guard": trainer.guard.verdict,
        "too_long": trainer.too_long,
        "without_beliefs": curriculum.without_beliefs(),
        "without_spurious": curriculum.without_spurious(),
        "log": [{k: v for k, v in log.items() if k in ("step", "round") or k.endswith("loss")} for log in logs],
    }
    summary |= curriculum.summary(trainer.model)
    if settings.update == "full" and not isinstance(trainer.model, PeftModel):
        stored = load_config(settings.model).dtype if settings.model else None
        trainer.model.to(stored or getattr(torch, settings.dtype))
    return Correction(trainer.model, evaluator.tokenizer, summary)
