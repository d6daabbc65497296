"""The trainer's ways to the Hub, all through the allow-list."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .. import hub
from ..families import is_multimodal
from ..updates.patches.config import PatchConfig


class Publishing:
    """Replaces `Trainer`'s uploads, which would publish everything in `output_dir`."""

    def _card(self: Any) -> tuple[str | None, str]:
        base, results = hub.public_name(self.inner.name_or_path), {}
        last = {key: value for log in self.state.log_history for key, value in log.items()}
        for key, name in (
            ("eval_accuracy", "Accuracy on the evaluation questions"),
            ("eval_loss", "Loss on the evaluation set"),
            ("guard/kept", "Share kept, of a sample of right answers"),
            ("guard/perplexity_ratio", "Perplexity on general text, as a multiple of the original's"),
        ):
            # After the guard has stopped, the last figures are of discarded weights.
            if key in last and not self.guard.stopped and (key != "guard/kept" or self.guard.probes):
                results[name] = f"{last[key]:.3f}"
        repo = self.hub_model_id or self.args.hub_model_id or Path(self.args.output_dir).resolve().name
        patch = isinstance(self.update_config, PatchConfig)
        kind = "patch" if patch else "model" if self.inner is self.model else "adapter"
        return base, hub.model_card(repo, base, kind, "belief", results, multimodal=is_multimodal(self.inner.config))

    def create_model_card(self: Any, **_: Any) -> None:
        if self.is_world_process_zero():
            Path(self.args.output_dir).mkdir(parents=True, exist_ok=True)
            Path(self.args.output_dir, "README.md").write_text(self._card()[1], encoding="utf-8")

    def push_to_hub(
        self: Any, commit_message: str = "End of training", blocking: bool = True, token: str | None = None,
        revision: str | None = None, private: bool | None = None,
    ) -> Any:  # fmt: skip
        """Upload the weights, their configs, the tokenizer and our model card. Nothing else goes up.

        Args:
            commit_message: The message of the commit on the Hub.
            blocking: Whether to wait for the upload. Otherwise a future is returned.
            token: A token with write access. By default, `args.hub_token` or the one that is logged in.
            revision: The branch to commit to.
            private: Whether a new repository is private.
        """
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        token = token or self.args.hub_token
        if self.hub_model_id is None:
            self.args.hub_private_repo = self.args.hub_private_repo if private is None else private
            self.init_hf_repo(token=token)
        self.save_without_pushing()
        if not self.is_world_process_zero():
            return None
        self.create_model_card()
        arguments: Any = Path(self.args.output_dir), self.hub_model_id, *self._card(), token
        options: Any = {"commit_message": commit_message, "revision": revision or self.args.hub_revision}
        future = ThreadPoolExecutor(1).submit(hub.upload, *arguments, **options)
        return future.result() if blocking else future

    def push_checkpoint(self: Any, checkpoint_folder: str) -> None:
        """Upload only the weights, since a checkpoint's other files hold the questions and local paths."""
        if self.is_world_process_zero() and self.args.hub_strategy != "end":
            arguments: Any = Path(checkpoint_folder), self.hub_model_id, *self._card(), self.args.hub_token
            hub.upload(*arguments, commit_message=f"Step {self.state.global_step}", revision=self.args.hub_revision)
