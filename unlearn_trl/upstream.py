"""The private APIs of torch, transformers and TRL that this package uses. `tests/test_upstream.py` checks each."""

from typing import Any

import torch


def cpu_has_bf16() -> bool:
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def attention_backend(model: Any) -> str:
    return str(model.config._attn_implementation)


def has_loaded_adapter(model: Any) -> bool:
    """Say whether transformers' own `load_adapter` or `add_adapter` has put an adapter into the model."""
    return bool(vars(model).get("_hf_peft_config_loaded"))


def forget_adapter_key_names(model: Any) -> None:
    """Undo a side effect of `load_adapter`, after which the model would save its own weights under an adapter's names."""
    vars(model).pop("_weight_conversions", None)


def use_one_gpu(args: Any) -> None:
    """Keep `Trainer` from spreading one process over all the GPUs that it sees."""
    args._n_gpu = min(args.n_gpu, 1)


class TrainerHooks:
    """Connects the private hooks of `Trainer` and `SFTTrainer` to methods that our trainer defines."""

    _name = "BeliefUnlearning"
    _tag_names = ["trl", "belief-rectify"]  # noqa: RUF012

    def _send_telemetry(self) -> None:
        """Send nothing, since nothing leaves the machine unless the user asks."""

    def _get_train_sampler(self: Any, train_dataset: Any = None) -> Any:
        return self.train_sampler()

    def _get_output_dir(self: Any, trial: Any) -> str:
        return str(self.round_folder())

    def _save_checkpoint(self: Any, model: Any, trial: Any) -> None:
        from transformers import Trainer  # slow to import

        if self.begin_checkpoint():
            Trainer._save_checkpoint(self, model, trial)

    def _push_from_checkpoint(self: Any, checkpoint_folder: str) -> None:
        self.push_checkpoint(checkpoint_folder)

    def text_tokenizer(self: Any) -> Any:
        return self._tokenizer

    def add_to_log(self: Any, name: str, values: list[float]) -> None:
        """Add values whose mean appears in the next log entry."""
        self._metrics["train" if self.model.training else "eval"][name] += values

    def save_without_pushing(self: Any) -> None:
        self.save_model(_internal_call=True)
