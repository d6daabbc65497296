"""Uploads one variant of a run, with its measured results on the card."""

from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError, LocalTokenNotFoundError

from .. import hub
from ..errors import RectifyError
from ..models import holds_multimodal, kind_of
from ..settings import PushSettings
from .account import table
from .api import read_outcome
from .folder import Folder
from .outcome import ORIGINAL


def push(settings: PushSettings) -> str:
    if not hub.is_repo_name(settings.hub_model_id):
        raise RectifyError("Name the repository with --hub_model_id OWNER/NAME.")
    folder = Folder(settings.output_dir)
    outcome = read_outcome(folder)
    own = [label for label in outcome.edited if "path" not in outcome.record["variants"][label]]
    label = settings.variant or (own[0] if len(own) == 1 else "belief")
    if label not in own:
        raise RectifyError(
            f"Choose what to upload with --variant. This run has: {', '.join(own) or 'nothing trained'}."
        )
    path, base = folder.path / "models" / label, hub.public_name(outcome.record["settings"]["model"])
    header, *rows = table(outcome)
    before, after = (next(row for row in rows if row[0] == name) for name in (ORIGINAL, label))
    results = {title: f"{new}, from {old}" for title, old, new in list(zip(header, before, after, strict=True))[1:]}
    method = outcome.record["variants"][label]["method"]
    with folder.locked():
        try:
            repo = HfApi().create_repo(str(settings.hub_model_id), private=settings.private or None, exist_ok=True)
            card = hub.model_card(repo.repo_id, base, kind_of(path), method, results, multimodal=holds_multimodal(path))
            hub.upload(path, repo.repo_id, base, card, commit_message=f"Upload {label}")
        except (HfHubHTTPError, LocalTokenNotFoundError) as error:
            raise RectifyError(f"The Hub refused the upload. Check the name, and `hf auth login`. ({error})") from None
    return str(repo)
