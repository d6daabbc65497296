"""`Scope`: which corrections a conversation may need."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ..errors import RectifyError
from ..models.entailment import Source, hub_cache
from . import storage
from .corrections import Correction, texts_of
from .encoders import default_encoder, load_encoder
from .evidence import Evidence
from .matching import Matcher
from .messages import Conversation, Exchange, fingerprint, user_turns

__all__ = ["Conversation", "Scope", "user_turns"]


class Scope:
    """Says which corrections a conversation may need. Make one with `build` or `from_pretrained`.

    It does not depend on the corrected model. Threads can share it.
    """

    def __init__(self, contents: storage.Contents) -> None:
        self.contents, self.ids = contents, list(contents.corrections)
        self.outside, self.embeddings, self.encoder = contents.outside, contents.embeddings, contents.encoder
        self.corrections: Mapping[str, Correction] = contents.corrections
        self.wordings = {name: list(correction.wordings) for name, correction in contents.corrections.items()}
        self.matcher = Matcher(contents)

    @classmethod
    def build(
        cls, rows: Iterable[Mapping[str, Any]], outside: Iterable[str] = (), *, model: str | None = None,
        reusing: "Scope | None" = None,
    ) -> "Scope":  # fmt: skip
        """Make the scope of some corrections.

        Args:
            rows: Each has `id` and `question`. It may have the texts `answer`, `statement` and `subject`, and the
                lists `must_not_say`, `rewordings`, `contrasts`, `lessons`, `other_questions` and `other_subjects`.
                Other keys are ignored.
            outside: Other messages that no correction is about. One that is also a wording counts as the wording.
            model: A sentence-transformers encoder. By default, one that suits the language of the questions.
            reusing: An earlier scope, so that only the texts that it lacks are embedded.
        """
        corrections, shut, others = dict[str, Correction](), texts_of(outside, "`outside`"), list[str]()
        unchanged = {own: own for own in reusing.matcher.corrections} if reusing else {}  # these know their words
        for number, row in enumerate(rows, 1):
            if not isinstance(row, Mapping) or row.get("id") is None or not texts_of(row.get("question"), "Questions"):
                raise RectifyError(f"Row {number} of the scope needs an `id` and a `question`.")
            if (name := str(row["id"])) in corrections:
                raise RectifyError(f"Two rows of the scope have the id {name!r}. Give each its own.")
            correction = Correction.from_row(row)
            corrections[name] = unchanged.get(correction, correction)
            shut += texts_of(row.get("contrasts"), "`contrasts`")
            others += texts_of(row.get("other_subjects"), "`other_subjects`")
        wordings = [text for correction in corrections.values() for text in correction.wordings]
        taken = set(map(fingerprint, wordings)) if shut or others else set()
        hard = {digest: text for text in shut if (digest := fingerprint(text)) not in taken}
        soft = {digest: text for text in others if (digest := fingerprint(text)) not in taken and digest not in hard}
        model = model or default_encoder(wordings, quietly=reusing is not None)
        encoder = reusing.encoder if reusing and reusing.encoder.name == model else Source.of(model)
        texts = [(text, text) for correction in corrections.values() for text in correction.texts]
        embeddings = _embedded([*texts, *hard.items(), *soft.items()], encoder, reusing.contents if reusing else None)
        return cls(storage.Contents(corrections, list(hard), list(soft), embeddings, encoder))

    def narrowed(self) -> "Scope":
        """Return a copy for an adapter that recites its sentence whenever it is on."""
        return Scope(replace(self.contents, narrow=True))

    def load_models(self) -> None:
        """Load the encoder now, rather than at the first message that needs it."""
        load_encoder(self.encoder)

    def evidence(self, texts: Sequence[str]) -> list[list[Evidence]]:
        """Return for each text, read whole, what is known about it and each correction that it may need."""
        return self.matcher.evidence(texts)

    def _named(self, numbers: Iterable[int]) -> list[str]:
        return [self.ids[number] for number in numbers]

    def nearest(self, texts: Sequence[str]) -> list[tuple[str, float] | None]:
        """Return for each text the likeliest correction and its log-odds, which open it above 0.

        A stored wording has infinite log-odds. A text that is empty or known to be outside gets None.
        """
        best = [
            max(self.matcher.scores(Exchange(text)).items(), key=lambda pair: pair[1], default=None) for text in texts
        ]
        return [pair and (self.ids[pair[0]], pair[1]) for pair in best]

    def match(self, texts: Iterable[str]) -> list[list[str]]:
        """Return for each text the ids of the corrections for which the adapter is switched on, best first.

        Args:
            texts: Messages. Each is read whole, and sentence by sentence.
        """
        if isinstance(texts, str):
            raise RectifyError("`match` takes a list of texts. Put the one text in a list.")
        return [self._named(self.matcher.opened(Exchange(text))) for text in texts]

    def match_conversations(self, conversations: Iterable[Conversation]) -> list[list[str]]:
        """Return for each conversation the ids of the corrections that its last user turn opens, best first.

        A turn that opens nothing by itself may follow up on a subject that either side named a few turns before.

        Args:
            conversations: Lists of messages, each with `role` and `content`.
        """
        return [self._named(self.matcher.opened(Exchange.of(conversation))) for conversation in conversations]

    def relevant(self, conversations: Iterable[Conversation], most: int = 3) -> list[list[str]]:
        """Return for each conversation the ids of the corrections to offer as notes, best first.

        It is wider than `match_conversations`, since a note that does not apply does little harm.

        Args:
            conversations: Lists of messages, each with `role` and `content`.
            most: How many ids a conversation gets at most.
        """
        return [self._named(self.matcher.relevant(Exchange.of(own))[:most]) for own in conversations]

    def with_numbers_for_ids(self) -> "Scope":
        """Return a copy to publish, since an id may be a ticket's or a customer's."""
        numbered = {str(number): own for number, own in enumerate(self.contents.corrections.values(), 1)}
        return Scope(replace(self.contents, corrections=numbered))

    def save_pretrained(self, path: str | Path) -> None:
        """Write `scope.json` and `scope.safetensors`.

        Args:
            path: A folder, usually the adapter's.
        """
        storage.write(self.contents, path)

    @classmethod
    def from_pretrained(cls, path: str | Path, **hub_kwargs: Any) -> "Scope":
        """Load a scope that `save_pretrained` wrote.

        Args:
            path: A folder or a Hub id.
            **hub_kwargs: Arguments of `hf_hub_download`, such as `revision` and `token`. `cache_dir` and
                `local_files_only` apply to the encoder too.
        """
        scope = cls(storage.read(path, **hub_kwargs))
        if hub_kwargs.get("cache_dir") or hub_kwargs.get("local_files_only"):
            with hub_cache(hub_kwargs):
                scope.load_models()
        return scope


def _embedded(texts: list[tuple[str, str]], encoder: Source, earlier: storage.Contents | None) -> torch.Tensor:
    """Return the embeddings of texts, each given after the key under which an earlier scope would have it."""
    if not texts:
        return torch.zeros(0, 0)
    keys, pieces = list[str](), []
    if earlier and earlier.encoder == encoder and len(earlier.embeddings):
        keys = [text for correction in earlier.corrections.values() for text in correction.texts]
        keys, pieces = keys + earlier.outside + earlier.other_subjects, [earlier.embeddings]
    known = set(keys)
    if new := {key: text for key, text in texts if key not in known}:
        pieces.append(load_encoder(encoder).embed(list(new.values())))
    places = {key: place for place, key in enumerate([*keys, *new])}
    return torch.cat(pieces)[[places[key] for key, _ in texts]]
