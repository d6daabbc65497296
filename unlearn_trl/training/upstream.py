"""The private hooks of `Trainer` and `SFTTrainer` that our trainer needs. `tests/test_upstream.py` checks each."""

from abc import ABC, abstractmethod
from pathlib import Path

from torch.nn import Module
from transformers import PreTrainedTokenizerBase, Trainer
from trl import SFTTrainer


class HookedTrainer(SFTTrainer, ABC):
    """Gives public names to those hooks."""

    _name = "BeliefUnlearning"
    _tag_names = ["trl", "belief-rectify"]  # noqa: RUF012

    @abstractmethod
    def checkpoint_parent(self) -> Path: ...

    @abstractmethod
    def save_checkpoint(self) -> None: ...

    @abstractmethod
    def push_checkpoint(self, folder: Path) -> None: ...

    @abstractmethod
    def save_scope(self, folder: str) -> None: ...

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Save the model, and beside a new adapter its scope, which an upload leaves out.

        Args:
            output_dir: The folder. By default, `args.output_dir`.
            _internal_call: Set by `Trainer` for checkpoints and uploads, which need no scope.
        """
        super().save_model(output_dir, _internal_call)
        if not _internal_call and self.args.should_save:
            self.save_scope(output_dir or self.args.output_dir)

    def _send_telemetry(self) -> None:
        """Send nothing, since nothing leaves the machine unless the user asks."""

    def _get_output_dir(self, trial: object) -> str:
        return str(self.checkpoint_parent())

    def _save_checkpoint(self, model: Module, trial: object) -> None:
        self.save_checkpoint()

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        self.push_checkpoint(Path(checkpoint_folder))

    def save_stock_checkpoint(self) -> None:
        Trainer._save_checkpoint(self, self.model, None)

    def load_best_checkpoint(self) -> None:
        self._load_best_model()

    def text_tokenizer(self) -> PreTrainedTokenizerBase:
        return self._tokenizer

    def add_to_log(self, name: str, values: list[float]) -> None:
        """Add values whose mean appears in the next log entry."""
        self._metrics["train" if self.model.training else "eval"][name] += values

    def save_without_pushing(self) -> None:
        self.save_model(_internal_call=True)
