"""The scope, which says which messages a correction is about, and the model that uses an adapter only for those."""

from ..models.hub import SCOPE_FILES

RECORD, EMBEDDINGS = SCOPE_FILES
NOTES = "notes.json"  # beside a scope whose corrections are served as notes. It names the model.
