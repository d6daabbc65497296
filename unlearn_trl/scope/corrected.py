"""`CorrectedModel`: a model with its corrections, as an adapter within its scope, as notes, or both."""

import json
import threading
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from peft import PeftConfig, PeftModel
from transformers import AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from ..answering.decoding import hidden_tokens
from ..answering.reasoning import default_variables, split_reasoning
from ..answering.served import is_url
from ..data.watched import WatchedRows
from ..errors import RectifyError
from ..models.entailment import hub_cache
from ..models.families import auto_class
from ..models.loading import (
    WITH_CHAT_TEMPLATE,
    checked_from_pretrained,
    has_bf16,
    load_config,
    loading,
    local_folder,
    with_adapter,
)
from ..settings import ReadSettings
from . import NOTES
from .learnt import Learnt
from .notes import for_template, with_system_prompt
from .routing import Router
from .scope import Conversation, Scope

BATCH = 32
HUB_ARGUMENTS = ("token", "cache_dir", "local_files_only")  # these apply to the adapter and to its base model
SAMPLING = ("temperature", "top_p", "top_k", "min_p")
MAX_NEW_TOKENS = 256  # unless the caller or the model's generation config sets a length


class CorrectedModel:
    """Where no correction applies, the model gets the conversation as it is, with any adapter off.

    Args:
        model: The original model, with or without the adapter.
        tokenizer: Its tokenizer, which must have a chat template.
        scope: Which messages the adapter is for. On a model without an adapter, its corrections are notes.
        data: Today's corrections: a file, a list of files, a `Dataset` or a list of dicts. Rows that the adapter has
            not learnt as they stand are notes. Files are read again when they change.
        check: Whether a reply that gives a banned answer, or loops, is replaced with the approved statement.
        system_prompt: For a conversation that has none. Whatever a conversation adds to it outranks a correction.
    """

    def __init__(
        self, model: PreTrainedModel | PeftModel, tokenizer: PreTrainedTokenizerBase, scope: Scope | None = None, *,
        data: Any = None, check: bool = True, system_prompt: str | None = None,
    ) -> None:  # fmt: skip
        has_adapter = isinstance(model, PeftModel)
        if scope is None and (has_adapter or data is None):
            raise RectifyError("Give an adapter its `scope`, and a model without one its corrections as `data`.")
        self.model, self.tokenizer = model, tokenizer
        several = isinstance(data, list | tuple) and not any(isinstance(item, Mapping) for item in data)
        self._files = None if data is None else WatchedRows(data if several else [data], ReadSettings())
        learnt, rows = Learnt.of(scope) if scope else None, self._files.rows if self._files else None
        self.router = Router(learnt, "scoped" if has_adapter else "none", system_prompt, check=check, rows=rows)
        self._lock = threading.Lock()  # the adapter's switch belongs to the whole model

    @property
    def scope(self) -> Scope:
        """The adapter's scope, or without one that of the notes."""
        scope = self.router.learnt.scope if self.router.learnt else self.router.sheet
        assert scope is not None
        return scope

    @scope.setter
    def scope(self, scope: Scope) -> None:
        self.router = replace(self.router, learnt=Learnt.of(scope))

    @classmethod
    def from_pretrained(
        cls, path: str | Path, *, data: Any = None, check: bool = True, system_prompt: str | None = None,
        **model_kwargs: Any,
    ) -> "CorrectedModel":  # fmt: skip
        """Load a correction with its scope and the original model that it names, or a plain model for notes.

        Args:
            path: A run's `models/<variant>` or a pushed correction's Hub id. With `data`, also any chat model.
            data: Today's corrections, as for the constructor.
            check: Whether replies are checked.
            system_prompt: For a conversation that has none.
            **model_kwargs: Arguments for loading the original model, such as `dtype` and `device_map`. `revision` is
                that of `path`.
        """
        from .. import PatchConfig  # noqa: F401  # lets peft read a patch's config

        shared = {name: model_kwargs[name] for name in HUB_ARGUMENTS if name in model_kwargs}
        own = shared | {"revision": model_kwargs.pop("revision", None)}
        scope, base, revision, notes = None, str(path), own["revision"], Path(path, NOTES)
        is_plain = data is not None and not (local_folder(base, **own) / "adapter_config.json").exists()
        has_adapter = not (notes.exists() or is_plain)
        if has_adapter or notes.exists():
            scope = Scope.from_pretrained(path, **own)
            with loading("adapter", base):
                config = (
                    vars(PeftConfig.from_pretrained(base, **own)) if has_adapter else json.loads(notes.read_bytes())
                )
            base, revision = config["base_model_name_or_path"], config.get("revision")
            scope.load_models()
        if not base or is_url(base):
            raise RectifyError(
                f"{path} does not name a model that can be loaded. Load that yourself, with any adapter, and "
                "call CorrectedModel(model, tokenizer, Scope.from_pretrained(path))."
            )
        if torch.cuda.is_available():
            model_kwargs.setdefault("device_map", "auto")
        if "device_map" not in model_kwargs and not has_bf16(torch.device("cpu")):
            model_kwargs.setdefault("dtype", torch.float32)  # as the run did, since emulated 16 bits are slow
        shared["revision"] = revision
        model = checked_from_pretrained(auto_class(load_config(base, **shared)), base, **model_kwargs | shared)
        with loading("model", base):
            tokenizer = AutoTokenizer.from_pretrained(base, **shared, **WITH_CHAT_TEMPLATE)
        model = with_adapter(model, str(path), **own) if has_adapter else model
        model.requires_grad_(False)
        with hub_cache(shared):
            return cls(model, tokenizer, scope, data=data, check=check, system_prompt=system_prompt)

    def chat(self, conversations: Iterable[Conversation], **generate_kwargs: Any) -> list[str]:
        """Return the reply to each conversation, with the adapter and the notes that it needs, and without reasoning.

        Args:
            conversations: Lists of messages, each with `role` and `content`. Include the system prompt that the model
                was corrected under.
            **generate_kwargs: Arguments of `generate`, and `chat_template_kwargs` for the chat template. Replies are
                greedy, as those that a verdict judges, unless these say how to sample.
        """
        if not self.tokenizer.chat_template:
            raise RectifyError("This model has no chat template. Use `scope.match` and `model.disable_adapter()`.")
        if generate_kwargs.get("num_return_sequences", 1) != 1:
            raise RectifyError("`chat` gives one reply to each conversation. Repeat the conversation to get several.")
        with self._lock:
            if self._files and self._files.refresh():
                self.router = replace(self.router, rows=self._files.rows)
        routes = self.router.route(with_system_prompt(own, self.router.system_prompt) for own in conversations)
        replies = [""] * len(routes)
        for adapted in (True, False):
            places = [i for i, own in enumerate(routes) if own.adapted == adapted]
            for batch in (places[i : i + BATCH] for i in range(0, len(places), BATCH)):
                messages = [for_template(self.tokenizer, routes[i].messages) for i in batch]
                with self._lock, self._switched(adapted):
                    written = self._generate(messages, **generate_kwargs)
                for i, reply in zip(batch, written, strict=True):
                    replies[i] = routes[i].checked(reply)
        return replies

    def _switched(self, adapted: bool) -> AbstractContextManager[object]:
        return nullcontext() if adapted or self.router.adapter == "none" else self.model.disable_adapter()

    def _generate(
        self, conversations: list[Conversation], chat_template_kwargs: dict[str, Any] | None = None, **options: Any
    ) -> list[str]:
        tokenizer, config = self.tokenizer, self.model.generation_config
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token
        variables = default_variables(tokenizer.chat_template) | (chat_template_kwargs or {})
        inputs = tokenizer.apply_chat_template(
            conversations, add_generation_prompt=True, padding=True, return_tensors="pt", return_dict=True,
            tokenizer_kwargs={"padding_side": "left", "return_token_type_ids": False}, **variables,
        ).to(self.model.device)  # fmt: skip
        if not options.keys() & {"max_new_tokens", "max_length", "generation_config"} and not config.max_new_tokens:
            options["max_new_tokens"] = MAX_NEW_TOKENS
        if not options.keys() & {"generation_config", *SAMPLING} and not options.get("do_sample"):
            options = {"do_sample": False, "repetition_penalty": 1.0} | options
        output = self.model.generate(**inputs, **options)
        written = getattr(output, "sequences", output)[:, inputs["input_ids"].shape[1] :]
        hidden = hidden_tokens(tokenizer)
        texts = tokenizer.batch_decode([[token for token in row if token not in hidden] for row in written.tolist()])
        openings = tokenizer.batch_decode(inputs["input_ids"])
        return [split_reasoning(*pair)[1] for pair in zip(openings, texts, strict=True)]
