"""Gives a merged or fully trained model the files and config keys of its original, which transformers drops."""

import copy
import json
import logging
import shutil
from pathlib import Path

from transformers import PretrainedConfig

from ..data.records import Json
from ..errors import RectifyError
from .families import PROCESSOR_FILES
from .loading import load_config, load_tokenizer, local_folder

logger = logging.getLogger(__name__)

VOCABULARY_FILES = ("tokenizer*.model*", "spiece.model", "tekken.json", "vocab.json", "vocab.txt", "merges.txt")
TOKENIZER_FILES = (
    "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "chat_template.jinja",
    "chat_template.json", "additional_chat_templates/*.jinja",
)  # fmt: skip
CODE_FILES = ("configuration_*.py", "modeling_*.py", "tokenization_*.py")  # which a config's `auto_map` names
LICENCE_FILES = ("LICEN[SC]E*", "NOTICE*", "USE_POLICY*")
UNCHANGED_FILES = (*VOCABULARY_FILES, *PROCESSOR_FILES, *CODE_FILES, *LICENCE_FILES)  # no training alters these


def _matching(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern) if path.is_file()]


def _with_changes(written: Json, before: Json, after: Json) -> Json:
    """Return a config as it was `written`, with each value in which `after` differs from `before`."""
    result = {key: value for key, value in written.items() if key in after or key not in before}
    for key, value in after.items():
        if key not in ("_name_or_path", "transformers_version") and value != before.get(key):
            nested = all(isinstance(part.get(key), dict) for part in (written, before, after))
            result[key] = _with_changes(written[key], before[key], value) if nested else value
    if "torch_dtype" in result and after.get("dtype"):  # the earlier name of `dtype`
        result["torch_dtype"] = after["dtype"]
    return result


def _keep_config(original: Path, folder: Path) -> None:
    """Keep the keys as they were. transformers renames some, such as `rope_theta`, which other readers then miss."""
    written, after = json.loads((original / "config.json").read_bytes()), load_config(str(folder))
    if written.get("model_type") != after.model_type:  # only the text model of a multimodal one was saved
        written = written.get("text_config", written) | {"model_type": after.model_type}
    before: PretrainedConfig = type(after).from_dict(copy.deepcopy(written))
    kept = _with_changes(written, *(json.loads(config.to_json_string(use_diff=False)) for config in (before, after)))
    if not getattr(after, "quantization_config", None):  # the weights were unpacked
        kept.pop("quantization_config", None)
    (folder / "config.json").write_text(json.dumps(kept, indent=2) + "\n", encoding="utf-8")


def _has_same_tokenizer(original: Path, folder: Path) -> bool:
    if not _matching(original, (*VOCABULARY_FILES, "tokenizer.json")):
        return False
    old, new = (load_tokenizer(str(path)) for path in (original, folder))
    return bool((old.get_vocab(), old.chat_template) == (new.get_vocab(), new.chat_template))


def keep_original_files(model: str, folder: Path) -> None:
    """Complete the whole model in `folder` from the `model` that it was made from.

    The tokenizer's files become the original's, unless the run was given other tokens or another chat template.
    """
    try:
        original = local_folder(model, *UNCHANGED_FILES, *TOKENIZER_FILES)
    except RectifyError:
        logger.warning(f"The Hub cannot be reached, so only those files of {model} that are cached here are copied.")
        original = local_folder(model)
    _keep_config(original, folder)
    replaced = TOKENIZER_FILES if _has_same_tokenizer(original, folder) else ()
    for path in _matching(folder, replaced):
        path.unlink()
    for path in _matching(original, (*UNCHANGED_FILES, *replaced)):
        (kept := folder / path.relative_to(original)).parent.mkdir(exist_ok=True)
        shutil.copyfile(path, kept)
