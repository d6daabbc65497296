"""Loads a run's untouched model and its variants, each with the key under which its results are stored."""

from dataclasses import replace
from typing import Any

from ..keys import digest, key_values
from ..models import LazyModel, as_peft_model, copied, identity, is_adapter, load_model, loading, with_adapter
from ..questions.evaluator import Evaluator
from ..questions.grading import grader_names
from ..settings import AnswerSettings, Settings
from ..upstream import has_loaded_adapter
from .folder import Folder


class ModelLoader:
    def __init__(self, folder: Folder, settings: Settings, evaluator: Evaluator, model: Any) -> None:
        """`model` is a loaded one, which is copied and never changed, or None for the one that the settings name."""
        self.folder, self.settings, self.given = folder, settings, model
        grader, _ = evaluator.grader, evaluator.settler  # a misspelt grader fails here
        # A second grader's verdicts are stored apart, so adding one keeps the replies, the beliefs and the variants.
        asked = key_values(settings, AnswerSettings) | {"grader": grader_names(settings.grader)[0]}
        tokenizer = evaluator.tokenizer
        asking = digest(asked, getattr(grader, "source", None), tokenizer.chat_template, len(tokenizer))
        self.fingerprint = identity(settings.model if model is None else model)
        adapter = settings.adapter and identity(settings.adapter)
        key = digest((self.fingerprint, adapter, settings.dtype, settings.load_in_4bit), asking)
        self.vanilla = LazyModel(lambda **how: self.load(settings.adapter, **how), "vanilla", key, folder.cache)

    def load(self, adapter: str | None, on_host: bool = False, **changes: Any) -> Any:
        """Return a new copy of the model. `adapter` takes the place of any that it has."""
        if self.given is None:
            return load_model(replace(self.settings, adapter=adapter, **changes), on_host)
        model = as_peft_model(copied(self.given).eval())
        if adapter:
            model = with_adapter(model.unload() if hasattr(model, "unload") else model, adapter)
        return model

    def saved(self, label: str, path: str) -> LazyModel:
        """Return a saved model or adapter, to be loaded as its user would load it."""

        def load() -> Any:
            return self.load(path) if is_adapter(path) else load_model(replace(self.settings, model=path, adapter=None))

        return LazyModel(load, label, digest(self.vanilla.key, identity(path)), self.folder.cache)

    def starting_adapter(self) -> Any:
        """Return the config of the adapter that training would continue, or None if there is none."""
        if self.settings.adapter:
            from peft import PeftConfig  # slow to import

            from .. import PatchConfig  # noqa: F401  # lets peft read a patch's config

            with loading("adapter", self.settings.adapter):
                return PeftConfig.from_pretrained(self.settings.adapter)
        if self.given is not None and has_loaded_adapter(self.given):
            return next(iter(self.given.peft_config.values()))
        return getattr(self.given, "active_peft_config", None)
