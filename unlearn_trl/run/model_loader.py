"""Loads a run's untouched model and its variants, each with the key under which its results are stored."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from transformers import PretrainedConfig, PreTrainedModel

from ..answering.evaluator import Evaluator
from ..answering.reasoning import default_variables
from ..data.records import digest
from ..evaluation.responders import SavedModel
from ..models.cache import LazyModel
from ..models.families import merged
from ..models.loading import (
    as_peft_model,
    copied,
    identity,
    is_adapter,
    load_config,
    load_model,
    loading,
    other_tokenizer,
    with_adapter,
)
from ..settings import AnswerSettings, Settings, values
from ..upstream import has_loaded_adapter
from .folder import Folder

if TYPE_CHECKING:
    from peft import PeftConfig


class ModelLoader:
    def __init__(self, folder: Folder, settings: Settings, evaluator: Evaluator, model: PreTrainedModel | None) -> None:
        """`model` is a loaded one, which is copied and never changed, or None for the one that the settings name."""
        self.folder, self.settings, self.given = folder, settings, model
        self.tokenizer = evaluator.tokenizer
        self.fingerprint = identity(settings.model if model is None else model)
        # Replies are stored ungraded, but the grader `exact` also changes the prompt.
        asked = values(settings, AnswerSettings) | {"grader": settings.grader == "exact"}
        asked |= default_variables(evaluator.tokenizer.chat_template)
        adapter, tokenizer = settings.adapter and identity(settings.adapter), evaluator.tokenizer
        loaded = self.fingerprint, adapter, settings.dtype, settings.load_in_4bit
        key = digest(loaded, asked, tokenizer.chat_template, len(tokenizer))
        self.vanilla = LazyModel(lambda **how: self.load(settings.adapter, **how), "vanilla", key, folder.cache)

    def config(self) -> PretrainedConfig:
        return load_config(str(self.settings.model)) if self.given is None else self.given.config

    def load(self, adapter: str | None, on_host: bool = False, **changes: Any) -> PreTrainedModel:
        """Return a new copy of the model. `adapter` takes the place of any that it has."""
        if self.given is None:
            return load_model(replace(self.settings, adapter=adapter, **changes), on_host)
        model = as_peft_model(copied(self.given).eval())
        if adapter:
            model = with_adapter(model.unload() if hasattr(model, "unload") else model, adapter)
        return model

    def saved(self, label: str, path: str) -> SavedModel:
        """Return a saved model or adapter, to be loaded as its user would load it."""

        def load() -> PreTrainedModel:
            return self.load(path) if is_adapter(path) else load_model(replace(self.settings, model=path, adapter=None))

        key = digest(self.vanilla.key, identity(path))
        return SavedModel(load, label, key, self.folder.cache, other_tokenizer(path, self.tokenizer))

    def save_merged(self, adapter: str, folder: Path) -> None:
        """Save the model with an adapter merged into its weights, which are never quantised for this."""
        merged(self.load(adapter, on_host=True, load_in_4bit=False)).save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def starting_adapter(self) -> "PeftConfig | None":
        """Return the config of the adapter that training would continue, or None if there is none."""
        if self.settings.adapter:
            from peft import PeftConfig  # slow to import

            from .. import PatchConfig  # noqa: F401  # lets peft read a patch's config

            with loading("adapter", self.settings.adapter):
                return PeftConfig.from_pretrained(self.settings.adapter)
        if self.given is not None and has_loaded_adapter(self.given):
            return next(iter(self.given.peft_config.values()))
        return getattr(self.given, "active_peft_config", None)
