"""`CorrectedModel`: a model that uses its adapter only for the messages in its scope."""

import threading
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from peft import PeftConfig, PeftModel
from transformers import AutoTokenizer, PreTrainedTokenizerBase

from ..errors import RectifyError
from ..models.families import auto_class
from ..models.loading import checked_from_pretrained, has_bf16, load_config, loading, with_adapter
from .routing import route
from .scope import Conversation, Scope

BATCH = 32
HUB_ARGUMENTS = ("token", "cache_dir", "local_files_only")  # these apply to the adapter and to its base model
MAX_NEW_TOKENS = 256  # unless the caller or the model's generation config sets a length


class CorrectedModel:
    """Outside its scope the adapter is switched off, so the reply is the original model's.

    Args:
        model: The original model with the adapter.
        tokenizer: Its tokenizer, which must have a chat template.
        scope: Which messages the adapter is for.
    """

    def __init__(self, model: PeftModel, tokenizer: PreTrainedTokenizerBase, scope: Scope) -> None:
        self.model, self.tokenizer, self.scope = model, tokenizer, scope
        self._lock = threading.Lock()  # the adapter's switch belongs to the whole model

    @classmethod
    def from_pretrained(cls, path: str | Path, **model_kwargs: Any) -> "CorrectedModel":
        """Load an adapter with its scope, and the original model that it names.

        Args:
            path: A run's `models/<variant>`, or a Hub id.
            **model_kwargs: Arguments for loading the original model, such as `dtype` and `device_map`. `revision` is
                that of `path`.
        """
        from .. import PatchConfig  # noqa: F401  # lets peft read a patch's config

        shared = {name: model_kwargs[name] for name in HUB_ARGUMENTS if name in model_kwargs}
        own = shared | {"revision": model_kwargs.pop("revision", None)}
        scope = Scope.from_pretrained(path, **own)
        with loading("adapter", str(path)):
            base = PeftConfig.from_pretrained(str(path), **own).base_model_name_or_path
        if not base:
            raise RectifyError(
                f"The adapter in {path} does not name its original model. Load that with the adapter yourself, and "
                "call CorrectedModel(model, tokenizer, Scope.from_pretrained(path))."
            )
        if "device_map" not in model_kwargs and not has_bf16(torch.device("cpu")):
            model_kwargs.setdefault("dtype", torch.float32)  # as the run did, since emulated 16 bits are slow
        original = checked_from_pretrained(auto_class(load_config(base, **shared)), base, **model_kwargs)
        with loading("model", base):
            tokenizer = AutoTokenizer.from_pretrained(base, **shared)
        scope.load_models()
        return cls(with_adapter(original, str(path), **own).requires_grad_(False), tokenizer, scope)

    def chat(self, conversations: Iterable[Conversation], **generate_kwargs: Any) -> list[str]:
        """Return the reply to each conversation, written with the adapter if its scope opens and without it if not.

        Args:
            conversations: Lists of messages, each with `role` and `content`. Include the system prompt that the model
                was corrected under.
            **generate_kwargs: Arguments of `generate`, and `chat_template_kwargs` for the chat template.
        """
        if not self.tokenizer.chat_template:
            raise RectifyError("This model has no chat template. Use `scope.match` and `model.disable_adapter()`.")
        if generate_kwargs.get("num_return_sequences", 1) != 1:
            raise RectifyError("`chat` gives one reply to each conversation. Repeat the conversation to get several.")
        routes = route(self.scope, conversations)
        replies = [""] * len(routes)
        for adapted in (True, False):
            places = [i for i, own in enumerate(routes) if own.adapted == adapted]
            for batch in (places[i : i + BATCH] for i in range(0, len(places), BATCH)):
                with self._lock, nullcontext() if adapted else self.model.disable_adapter():
                    written = self._generate([routes[i].messages for i in batch], **generate_kwargs)
                for i, reply in zip(batch, written, strict=True):
                    replies[i] = reply
        return replies

    def _generate(
        self, conversations: list[Conversation], chat_template_kwargs: dict[str, Any] | None = None, **options: Any
    ) -> list[str]:
        tokenizer, config = self.tokenizer, self.model.generation_config
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token
        inputs = tokenizer.apply_chat_template(
            conversations, add_generation_prompt=True, padding=True, return_tensors="pt", return_dict=True,
            tokenizer_kwargs={"padding_side": "left", "return_token_type_ids": False}, **chat_template_kwargs or {},
        ).to(self.model.device)  # fmt: skip
        if not options.keys() & {"max_new_tokens", "max_length", "generation_config"} and not config.max_new_tokens:
            options["max_new_tokens"] = MAX_NEW_TOKENS
        output = self.model.generate(**inputs, **options)
        written = getattr(output, "sequences", output)[:, inputs["input_ids"].shape[1] :]
        return list(tokenizer.batch_decode(written, skip_special_tokens=True))
