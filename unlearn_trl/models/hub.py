"""Uploads a model or adapter with our card. Only files on an allow-list go up, and no local path does."""

import json
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import CommitInfo, HfApi, snapshot_download
from huggingface_hub.errors import HfHubHTTPError, HTTPError, LocalTokenNotFoundError

from ..data.records import Json
from ..errors import RectifyError
from .families import PROCESSOR_FILES
from .loading import loading, local_folder
from .saving import TOKENIZER_FILES, VOCABULARY_FILES

SCOPE_FILES = "scope.json", "scope.safetensors"  # never on the allow-list, since they hold the user's questions
ALLOWED = (
    "adapter_config.json", "adapter_model.safetensors", "config.json", "generation_config.json", "model.safetensors",
    "model-*-of-*.safetensors", "model.safetensors.index.json", *TOKENIZER_FILES, *VOCABULARY_FILES, *PROCESSOR_FILES,
)  # fmt: skip


def is_repo_name(name: object) -> bool:
    return isinstance(name, str) and bool(re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name, re.ASCII))


def public_name(name: str | None) -> str | None:
    """Return the name if it is a Hub id, and None if it is or could be a local path."""
    return name if name and is_repo_name(name) and not Path(name).exists() else None


def is_commit(fingerprint: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{40}", fingerprint))


def at_revision(name: str, revision: str) -> str:
    """Return the name of a model on the Hub, or the folder of an earlier revision if the model has since moved on."""
    if local_folder(name).name == revision:
        return name
    with loading("model", name):
        return str(snapshot_download(name, revision=revision, allow_patterns=list(ALLOWED)))


@contextmanager
def reaching_hub() -> Iterator[None]:
    try:
        yield
    except (HfHubHTTPError, LocalTokenNotFoundError) as error:
        raise RectifyError(f"The Hub refused the upload. Check the name, and `hf auth login`. ({error})") from None
    except (HTTPError, ConnectionError, RuntimeError) as error:  # the last is how a large file's transfer fails
        raise RectifyError(
            f"The Hub cannot be reached. Check the connection and HF_HUB_OFFLINE, and push again. ({error})"
        ) from None


def is_public(repo: str, token: str | None = None) -> bool:
    """Ask the Hub, since creating a repository that exists leaves its visibility as it was."""
    with reaching_hub():
        return not HfApi(token=token).model_info(repo).private


def _without_paths(config: Json, base: str | None) -> Json:
    public = {key: base if key.endswith("name_or_path") else value for key, value in config.items()}
    return {
        key: _without_paths(value, base) if isinstance(value, dict) else value
        for key, value in public.items()
        if not key.endswith("_file")
    }


def _without_ids(config: Json) -> Json:
    """Number the corrections that own a patch's neurons, since an id may be a ticket's or a customer's."""
    if config.get("peft_type") != "PATCH":
        return config
    ids = dict.fromkeys(owner for owners in config["neurons"].values() for owner in owners)
    numbers = {owner: str(number) for number, owner in enumerate(ids, 1)}
    return config | {"neurons": {mlp: [numbers[name] for name in owners] for mlp, owners in config["neurons"].items()}}


@contextmanager
def _staged(folder: Path, base: str | None, card: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as temporary:
        stage = Path(temporary)
        for path in {path for pattern in ALLOWED for path in folder.glob(pattern)}:
            (staged := stage / path.relative_to(folder)).parent.mkdir(exist_ok=True)
            if path.name.endswith("config.json"):
                cleaned = _without_ids(_without_paths(json.loads(path.read_bytes()), base))
                staged.write_text(json.dumps(cleaned, indent=2), encoding="utf-8")
            else:
                staged.symlink_to(path.resolve())
        (stage / "README.md").write_text(card, encoding="utf-8")
        yield stage


def upload(
    folder: Path, repo: str, base: str | None, card: str, message: str, token: str | None = None,
    revision: str | None = None, save_scope: Callable[[Path], None] | None = None,
) -> CommitInfo:  # fmt: skip
    """Put the folder's model in the place of the repository's, of which no file stays for a loader to mix in."""
    if base and repo.casefold() == base.casefold() and (folder / "adapter_config.json").exists():
        raise RectifyError(f"{repo} holds the model that this adapter needs, and would lose it. Name another one.")
    with _staged(folder, base, card) as stage:
        if save_scope:
            save_scope(stage)
        with reaching_hub():
            return HfApi(token=token).upload_folder(
                repo_id=repo, folder_path=stage, commit_message=message, revision=revision,
                delete_patterns=[*ALLOWED, *SCOPE_FILES],
            )  # fmt: skip
