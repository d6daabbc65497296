"""`Scope`: which messages each correction is about."""

import hashlib
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from ..errors import RectifyError
from ..models.entailment import Source, load_judge
from ..models.loading import loading
from . import EMBEDDINGS, RECORD
from .encoders import default_models, load_encoder
from .evidence import OUTSIDE, Evidence, gather_evidence, least_similarity
from .facts import FactIndex, FactTerms, plain_words, weighed

FORMAT_VERSION = 1
Conversation = Sequence[Mapping[str, Any]]
Scores = dict[int, float]  # the log-odds of each correction that opens, by its number
_SENTENCE_END = re.compile(r"(?<=\w\w[.!?])\s+|(?<=[。！？])")


def _fingerprint(text: str) -> str:
    """Return a digest that ignores case, spacing and the final punctuation."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(" .!?。")
    return hashlib.sha256(plain.encode(errors="replace")).hexdigest()[:16]


def _parts(message: str) -> list[str]:
    """Return a message whole, and then each of its lines and sentences."""
    lines = message.splitlines()
    parts = (message, *lines, *(sentence for line in lines for sentence in _SENTENCE_END.split(line)))
    return list(dict.fromkeys(part.strip() for part in parts if part.strip()))


def _texts(given: Any, what: str) -> list[str]:
    texts = [given] if isinstance(given, str) else [] if given is None else list(given)
    if not all(isinstance(text, str) for text in texts):
        raise RectifyError(f"{what} must be texts, but {texts!r:.100} holds something else.")
    return [text.strip() for text in texts if text.strip()]


def user_turns(conversation: Conversation) -> list[str]:
    """Return the text of each user turn. Its `content` may be a list of parts, as in OpenAI's API."""
    if isinstance(conversation, str | Mapping) or not all(isinstance(turn, Mapping) for turn in conversation):
        raise RectifyError('Each conversation must be a list of messages, such as [{"role": "user", "content": "Hi"}].')
    contents = [turn.get("content") or "" for turn in conversation if turn.get("role") == "user"]
    return [c if isinstance(c, str) else "\n".join(part.get("text", "") for part in c) for c in contents]


class Scope:
    """Says which corrections a message is about. Make one with `build` or `from_pretrained`.

    It holds each correction's wordings, and the embeddings and digests of messages that are known to be outside. It
    does not depend on the corrected model.
    """

    def __init__(
        self, wordings: dict[str, list[str]], outside: list[str], embeddings: Tensor, encoder: Source, judge: Source,
        facts: dict[str, FactTerms],
    ) -> None:  # fmt: skip
        self.wordings, self.outside, self.embeddings = wordings, outside, embeddings
        self.encoder, self.judge, self.ids = encoder, judge, list(wordings)
        self.facts = facts
        numbered = {number: facts[name] for number, name in enumerate(self.ids) if name in facts}
        self.fact_index = FactIndex(numbered, {number: wordings[self.ids[number]][0] for number in numbered})
        self._texts = [text for own in wordings.values() for text in own]
        numbers = [number for number, own in enumerate(wordings.values()) for _ in own]
        self._owners = torch.tensor(numbers + [OUTSIDE] * len(outside))
        self._known: dict[str, Scores] = {digest: {} for digest in outside}
        for text, number in zip(self._texts, numbers, strict=True):
            self._known.setdefault(_fingerprint(text), {})[number] = math.inf

    @classmethod
    def build(
        cls, rows: Iterable[Mapping[str, Any]], outside: Iterable[str] = (), *, model: str | None = None,
        judge: str | None = None,
    ) -> "Scope":  # fmt: skip
        """Make the scope of some corrections.

        Args:
            rows: Each has `id` and `question`, and may have the lists `rewordings` and `contrasts`. A run adds
                `fact`, by which a correction is known in other forms.
            outside: Other messages that no correction is about. One that is also a wording counts as the wording.
            model: A sentence-transformers encoder. By default, one that suits the language of the questions.
            judge: An NLI model, chosen in the same way by default.
        """
        wordings, others = dict[str, list[str]](), _texts(outside, "`outside`")
        facts: dict[str, FactTerms] = {}
        for number, row in enumerate(rows, 1):
            if not isinstance(row, Mapping) or row.get("id") is None or not _texts(row.get("question"), "Questions"):
                raise RectifyError(f"Row {number} of the scope needs an `id` and a `question`.")
            if (name := str(row["id"])) in wordings:
                raise RectifyError(f"Two rows of the scope have the id {name!r}. Give each its own.")
            own = [row["question"].strip(), *_texts(row.get("rewordings"), "`rewordings`")]
            wordings[name] = list(dict.fromkeys(own))
            others += _texts(row.get("contrasts"), "`contrasts`")
            if isinstance(row.get("fact"), FactTerms):
                facts[name] = row["fact"]
        texts = [text for own in wordings.values() for text in own]
        inside = set(map(_fingerprint, texts))
        shut = {digest: text for text in others if (digest := _fingerprint(text)) not in inside}
        if not (model and judge):
            default_model, default_judge = default_models(texts)
            model, judge = model or default_model, judge or default_judge
        encoder = Source.of(model)
        embeddings = load_encoder(encoder).embed([*texts, *shut.values()]) if texts or shut else torch.zeros(0, 0)
        return cls(wordings, list(shut), embeddings, encoder, Source.of(judge), facts)

    @cached_property
    def word_sets(self) -> list[set[str]]:
        """The words of each wording."""
        return [set(plain_words(text)) for text in self._texts]

    def is_stored(self, message: str) -> bool:
        """Say whether the message is one of the scope's own, inside or outside."""
        return _fingerprint(message) in self._known

    def load_models(self) -> None:
        """Load the encoder and the judge now, rather than at the first message that needs them."""
        load_encoder(self.encoder)
        load_judge(self.judge)

    def evidence(self, texts: Sequence[str]) -> list[list[Evidence]]:
        """Return what is known for each text and the corrections nearest to it, before the judge is asked."""
        encoder, least = load_encoder(self.encoder), least_similarity(len(self.ids))
        return [
            gather_evidence(encoder, text, embedding, self.embeddings, self._owners, self._texts, least)
            for text, embedding in zip(texts, encoder.embed(texts), strict=True)
        ]

    def _scores(self, texts: Iterable[str], least: float = 0.0) -> dict[str, Scores]:
        """Score each text as it stands. The judge is asked only where it can change the decision."""
        scores = {text: dict(self._known.get(_fingerprint(text), {})) for text in texts}
        new = [text for text in scores if _fingerprint(text) not in self._known and self.ids]
        near = [(text, e) for text, own in zip(new, self.evidence(new) if new else (), strict=True) for e in own]
        near = [(text, e._replace(names_both=self._names_both(e.correction, text))) for text, e in near]
        pairs = list(dict.fromkeys((e.wording, text) for text, e in near if e.depends_on_judge))
        agreements = dict(zip(pairs, load_judge(self.judge).agreement(pairs) if pairs else (), strict=True))
        for text, evidence in near:
            if (log_odds := evidence.log_odds(agreements.get((evidence.wording, text), 0.0))) > least:
                scores[text][evidence.correction] = log_odds
        shut = [text for text in new if max(scores[text].values(), default=0) <= 0]
        if mentions := [mention for text in shut for mention in self.fact_index.mentions(text)]:
            for mention, log_odds in weighed(load_encoder(self.encoder), load_judge(self.judge), mentions):
                if log_odds > max(least, scores[mention.message].get(mention.correction, -math.inf)):
                    scores[mention.message][mention.correction] = log_odds
        return scores

    def _names_both(self, number: int, text: str) -> bool:
        fact = self.facts.get(self.ids[number])
        return fact is not None and fact.names_subject(text) and fact.names_answer(text)

    def nearest(self, texts: Sequence[str]) -> list[tuple[str, float] | None]:
        """Return for each text, read whole, the likeliest correction and its log-odds, which open it above 0.

        A stored wording has infinite log-odds. A text that is known to be outside, or is near nothing, gets None.
        """
        scores = self._scores(texts, least=-math.inf)
        best = [max(scores[text].items(), key=lambda pair: pair[1], default=None) for text in texts]
        return [pair and (self.ids[pair[0]], pair[1]) for pair in best]

    def match(self, texts: Iterable[str]) -> list[list[str]]:
        """Return for each text the ids of the corrections that it opens, best first.

        Args:
            texts: Messages. Each is read whole, and line by line and sentence by sentence.
        """
        if isinstance(texts, str):
            raise RectifyError("`match` takes a list of texts. Put the one text in a list.")
        parts = [[] if self._known.get(_fingerprint(text)) == {} else _parts(text) for text in texts]
        scores, found = self._scores(part for own in parts for part in own), []
        for own in parts:
            opened = sorted((pair for part in own for pair in scores[part].items()), key=lambda pair: -pair[1])
            found.append(list(dict.fromkeys(self.ids[number] for number, _ in opened)))
        return found

    def match_conversations(self, conversations: Iterable[Conversation]) -> list[list[str]]:
        """Return for each conversation the ids of the corrections that its last user turn opens, best first.

        A turn that opens nothing may be a follow-up, such as "And on Sundays?". It is read again after the user's turn
        before it, and opens a correction that only the two together ask about, or whose right or old answer it names.

        Args:
            conversations: Lists of messages, each with `role` and `content`.
        """
        turns = [user_turns(conversation)[-2:] for conversation in conversations]
        found = self.match([own[-1] if own else "" for own in turns])
        again = [i for i, own in enumerate(turns) if len(own) == 2 and not found[i]]
        again = [i for i in again if _fingerprint(turns[i][1]) not in self._known]
        together = self._scores(" ".join(turns[i]) for i in again)
        again = [i for i in again if together[" ".join(turns[i])]]
        for i, earlier in zip(again, self.match(turns[i][0] for i in again), strict=True):
            scores = together[" ".join(turns[i])]
            opened = (self.ids[number] for number in sorted(scores, key=scores.__getitem__, reverse=True))
            disputed = [n for n in earlier if n in self.facts and self.facts[n].names_answer(turns[i][1])]
            found[i] = [name for name in opened if name not in earlier or name in disputed]
        return found

    def with_numbers_for_ids(self) -> "Scope":
        """Return a copy to publish, since an id may be a ticket's or a customer's."""
        numbers = {name: str(number) for number, name in enumerate(self.ids, 1)}
        wordings = {numbers[name]: own for name, own in self.wordings.items()}
        facts = {numbers[name]: fact for name, fact in self.facts.items()}
        return Scope(wordings, self.outside, self.embeddings, self.encoder, self.judge, facts)

    def save_pretrained(self, path: str | Path) -> None:
        """Write `scope.json` and `scope.safetensors`.

        Args:
            path: A folder, usually the adapter's.
        """
        embeddings = save({"embeddings": self.embeddings.contiguous()})
        record = {
            "format_version": FORMAT_VERSION,
            "encoder": asdict(self.encoder),
            "judge": asdict(self.judge),
            "wordings": self.wordings,
            "facts": {name: asdict(fact) for name, fact in self.facts.items()},
            "outside": self.outside,
            "embeddings_sha256": hashlib.sha256(embeddings).hexdigest(),
        }
        Path(path).mkdir(parents=True, exist_ok=True)
        for name, content in ((EMBEDDINGS, embeddings), (RECORD, json.dumps(record, indent=1).encode())):
            (new := Path(path, f".{name}.new")).write_bytes(content)
            new.replace(Path(path, name))

    @classmethod
    def from_pretrained(cls, path: str | Path, **hub_kwargs: Any) -> "Scope":
        """Load a scope that `save_pretrained` wrote.

        Args:
            path: A folder or a Hub id.
            **hub_kwargs: Arguments of `hf_hub_download`, such as `revision` and `token`.
        """
        if Path(path).is_dir() and not Path(path, RECORD).exists():
            raise RectifyError(f"{path} holds no scope. Name a run's models/<variant>, made with --scope on.")
        with loading("scope", str(path)):
            local = Path(path).is_dir()
            json_file, tensors = (
                Path(path, n) if local else Path(hf_hub_download(str(path), n, **hub_kwargs))
                for n in (RECORD, EMBEDDINGS)
            )
        try:
            record = json.loads(json_file.read_bytes())
            if record["format_version"] != FORMAT_VERSION:
                raise ValueError("it comes from a newer belief-rectify")
            if hashlib.sha256(tensors.read_bytes()).hexdigest() != record["embeddings_sha256"]:
                raise ValueError(f"{EMBEDDINGS} is not the file that {RECORD} was saved with")
            sources = Source(**record["encoder"]), Source(**record["judge"])
            facts = {name: FactTerms(**fact) for name, fact in record.get("facts", {}).items()}
            scope = cls(record["wordings"], record["outside"], load_file(tensors)["embeddings"], *sources, facts)
            if len(scope.embeddings) != sum(map(len, scope.wordings.values())) + len(scope.outside):
                raise ValueError(f"texts were added to {RECORD} or removed from it. Change the questions instead")
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise RectifyError(f"Cannot read the scope in {path}: {error}.") from None
        return scope
