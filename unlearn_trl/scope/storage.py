"""A scope's two files, and the migration of their earlier format."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from ..errors import RectifyError
from ..models.entailment import Source
from ..models.loading import loading
from . import EMBEDDINGS, RECORD
from .corrections import Correction

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Contents:
    """All that a scope stores."""

    corrections: dict[str, Correction]
    outside: list[str]  # the digests of messages that never open it
    other_subjects: list[str]  # the digests of texts that only count against their like
    embeddings: Tensor  # [texts, dimensions], of each correction's texts and then of those two
    encoder: Source
    narrow: bool = False  # for an adapter that recites its sentence whenever it is on


def write(contents: Contents, path: str | Path) -> None:
    embeddings = save({"embeddings": contents.embeddings.contiguous()})
    record = {
        "format_version": FORMAT_VERSION,
        "encoder": asdict(contents.encoder),
        "narrow": contents.narrow,
        "corrections": {name: asdict(correction) for name, correction in contents.corrections.items()},
        "outside": contents.outside,
        "other_subjects": contents.other_subjects,
        "embeddings_sha256": hashlib.sha256(embeddings).hexdigest(),
    }
    Path(path).mkdir(parents=True, exist_ok=True)
    for name, content in ((EMBEDDINGS, embeddings), (RECORD, json.dumps(record, indent=1).encode())):
        (new := Path(path, f".{name}.new")).write_bytes(content)
        new.replace(Path(path, name))


def _from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 came with adapters that were not taught to leave their subject's other questions alone."""
    corrections = {name: {"wordings": wordings} for name, wordings in record["wordings"].items()}
    for name, fact in record.get("facts", {}).items():
        corrections[name] |= {"subject": fact["subject"], "values": fact["answers"], "statement": fact["statement"]}
    return record | {"corrections": corrections, "other_subjects": [], "narrow": True}


def is_narrow(record: bytes) -> bool:
    """Say whether a stored `scope.json` is a narrow scope's. A spoilt one is not, so that it can be written anew."""
    try:
        return bool(json.loads(record).get("narrow", True))  # format 1 has no such key
    except (ValueError, AttributeError):
        return False


def _contents(record: dict[str, Any], embeddings: bytes) -> Contents:
    if record["format_version"] == 1:
        record = _from_format_1(record)
    elif record["format_version"] != FORMAT_VERSION:
        raise ValueError("it comes from a newer belief-rectify")
    if hashlib.sha256(embeddings).hexdigest() != record["embeddings_sha256"]:
        raise ValueError(f"{EMBEDDINGS} is not the file that {RECORD} was saved with")
    corrections = {}
    for name, fields in record["corrections"].items():
        lists: dict[str, Any] = {key: tuple(value) for key, value in fields.items() if isinstance(value, list)}
        corrections[name] = Correction(**fields | lists)
    outside, others, tensor = record["outside"], record["other_subjects"], load(embeddings)["embeddings"]
    if len(tensor) != sum(len(correction.texts) for correction in corrections.values()) + len(outside) + len(others):
        raise ValueError(f"texts were added to {RECORD} or removed from it. Change the questions instead")
    return Contents(corrections, outside, others, tensor, Source(**record["encoder"]), record["narrow"])


def read(path: str | Path, **hub_kwargs: Any) -> Contents:
    local = Path(path).is_dir()
    if local and not Path(path, RECORD).exists():
        raise RectifyError(f"{path} holds no scope. Name a run's models/<variant>, made with --scope on.")
    with loading("scope", str(path)):
        record, embeddings = (
            Path(path, name) if local else Path(hf_hub_download(str(path), name, **hub_kwargs))
            for name in (RECORD, EMBEDDINGS)
        )
    try:
        return _contents(json.loads(record.read_bytes()), embeddings.read_bytes())
    except (OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError) as error:
        raise RectifyError(f"Cannot read the scope in {path}: {error}.") from None
