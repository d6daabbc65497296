"""Uploads one variant of a run, with its measured results on the card."""

import logging

from huggingface_hub import HfApi

from ..errors import RectifyError
from ..evaluation.outcome import ORIGINAL, WITH_SCOPE, Outcome
from ..evaluation.summary import table, use_name
from ..evaluation.verdict import variant_decision
from ..models import hub
from ..models.card import model_card
from ..models.loading import holds_multimodal, kind_of
from ..scope.building import stored_scope
from ..settings import PushSettings
from .folder import Folder
from .results import read_outcome, variant_to_release

logger = logging.getLogger(__name__)

SCOPE_NOTICE = (
    "A scope holds your wordings as text: the corrected questions, their rewordings, and generated wordings that may "
    "give the answers."
)


def _figures(outcome: Outcome, label: str) -> dict[str, str]:
    """Return the variant's figures beside the original's, for each way in which it was judged."""
    header, *rows = table(outcome)
    cells = {row[0]: row for row in rows}
    uses = [use for use in (label + WITH_SCOPE, label) if use in outcome.variants]
    return {
        title + f" ({use_name(outcome, use)})" * (len(uses) > 1): f"{new}, from {old}"
        for use in uses
        for title, old, new in list(zip(header, cells[ORIGINAL], cells[use_name(outcome, use)], strict=True))[1:]
    }


def push(settings: PushSettings) -> str:
    """Upload the variant, and return the repository's address."""
    if not hub.is_repo_name(settings.hub_model_id):
        raise RectifyError("Name the repository with --hub_model_id OWNER/NAME.")
    folder = Folder(settings.output_dir)
    outcome = read_outcome(folder)
    label, run = variant_to_release(outcome, settings.variant, settings.force, "upload"), outcome.record["settings"]
    verdict = variant_decision(outcome, label)
    path, base = folder.path / "models" / label, hub.public_name(run["model"])
    scope = stored_scope(str(path)) if label + WITH_SCOPE in outcome.variants else None
    if scope and not scope.encoder.revision:
        raise RectifyError(
            "This scope's encoder is a local folder, which others cannot load. Give it a Hub id instead."
        )
    private = settings.private or (True if scope and settings.private is None else None)
    with folder.locked():
        with hub.reaching_hub():
            repo = HfApi().create_repo(str(settings.hub_model_id), private=private, exist_ok=True)
        if private and hub.is_public(repo.repo_id):
            raise RectifyError(
                f"{repo.repo_id} exists and is public, so nothing was uploaded. "
                + f"{SCOPE_NOTICE} " * bool(scope)
                + "Name another repository, or add --private false."
            )
        if scope:
            logger.warning(f"The scope goes up too. {SCOPE_NOTICE}")
        card = model_card(
            repo.repo_id, base, kind_of(path), outcome.entry(label)["method"], _figures(outcome, label),
            run.get("system_prompt"), holds_multimodal(path), bool(scope), verdict, hides_prompt=True,
        )  # fmt: skip
        save_scope = scope.with_numbers_for_ids().save_pretrained if scope else None
        hub.upload(path, repo.repo_id, base, card, f"Upload {label}", save_scope=save_scope)
    return str(repo)
