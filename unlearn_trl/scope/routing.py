"""Decides what is put to the model for a conversation. The user's turns always reach it whole and once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..data.records import Question
from .check import Bans, Check, Named
from .context import Context, Overruling
from .corrections import Correction
from .learnt import Learnt, scope_row
from .notes import NOTE_TOKENS, SYSTEM_ROLES, answer_of, with_notes, within_budget
from .scope import Conversation, Scope, user_turns

MOST_NOTES = 3


@dataclass(frozen=True)
class Route:
    """What to send for one conversation."""

    messages: Conversation  # with the notes
    adapted: bool  # whether the adapter is on
    opens: tuple[str, ...] = ()  # the ids of the corrections that apply, best first
    notes: tuple[str, ...] = ()  # those of them that are in the prompt
    check: Check | None = None  # what the reply is held against, if anything

    def checked(self, reply: str) -> str:
        """Return what the user gets for a finished reply."""
        fault = self.check.whole(reply) if self.check else None
        return fault.reply if fault else reply


def last_message(conversation: Conversation) -> str:
    return (user_turns(conversation) or [""])[-1]


@dataclass
class Router:
    """The one route of the server, `CorrectedModel`, `rectify chat` and the verdict. Threads can share it.

    Args:
        learnt: A run's corrections.
        adapter: When the adapter is on. With "none", what the run has learnt is served as notes.
        system_prompt: The deployment's standing prompt. Whatever a request adds to it outranks a correction.
        note_tokens: The budget of the notes in one request.
        check: Whether replies are checked.
        encoder: The sentence encoder for `rows`. By default the run's, or else one that suits their language.
        rows: Today's corrections, which take the place of the run's.
        sheet: The scope of the earlier rows, whose embeddings are used again.
    """

    learnt: Learnt | None = None
    adapter: Literal["scoped", "always", "none"] = "none"
    system_prompt: str | None = None
    note_tokens: int = NOTE_TOKENS
    check: bool = True
    encoder: str | None = None
    rows: Sequence[Question] | None = None
    sheet: Scope | None = None

    def __post_init__(self) -> None:
        learnt, has_adapter = self.learnt, self.adapter != "none"
        self.corrections: Mapping[str, Correction] = learnt.corrections if learnt else {}
        self.served = {name: name for name in self.corrections if has_adapter}  # from the adapter's ids to today's
        if self.rows is not None:
            rows = map(learnt.completed if learnt else scope_row, self.rows)
            encoder = self.encoder or (learnt.scope.encoder.name if learnt else None)
            self.sheet = Scope.build(rows, model=encoder, reusing=self.scope)
            self.corrections = self.sheet.corrections
            self.served = {n: row.id for row in self.rows if learnt and has_adapter and (n := learnt.unchanged(row))}
        elif learnt and not has_adapter:
            self.sheet = learnt.scope
        # The adapter has learnt the stale corrections, which have since changed or gone.
        stale = {n: own for n, own in learnt.corrections.items() if n not in self.served} if learnt else {}
        self.stale = stale if has_adapter else {}
        self.notes = self.corrections.keys() - self.served.values()
        self._bans = Bans(Named(*pair) for pair in self.corrections.items() if self.check)
        current = {(own.wordings[0], answer_of(own)) for own in self.corrections.values()}
        gone = (pair for pair in self.stale.items() if (pair[1].wordings[0], answer_of(pair[1])) not in current)
        self._withdrawn = Bans(Named(n, replace(own, values=("", answer_of(own)), statement="")) for n, own in gone)

    @property
    def scope(self) -> Scope | None:
        """The scope of today's corrections."""
        return self.sheet or (self.learnt.scope if self.learnt else None)

    def nearest(self, message: str) -> tuple[str, float] | None:
        """Return the likeliest correction and its log-odds. For a row that the adapter serves, its scope decides."""
        found = self.scope.nearest([message])[0] if self.scope else None
        if found and self.learnt and self.sheet and found[0] not in self.notes:
            found = self.learnt.scope.nearest([message])[0]
            return (self.served[found[0]], found[1]) if found and found[0] in self.served else None
        return found

    def route(self, conversations: Iterable[Conversation]) -> list[Route]:
        return [self._route(conversation) for conversation in conversations]

    def _route(self, conversation: Conversation) -> Route:
        context = Context(conversation, self.system_prompt)
        opened, meets_stale = self._opened(conversation)
        near = list[str]()
        if self.sheet is not None and (self.notes or meets_stale):
            (near,) = self.sheet.relevant([conversation], MOST_NOTES)
        overruled = {name: own for name in {*opened, *near} if (own := context.overrules(self.corrections[name]))}
        # An adapter knows no better than what it has learnt, so it gives way wherever something newer is as near.
        gives_way = meets_stale or not overruled.keys().isdisjoint(opened) or (bool(near) and near[0] in self.notes)
        adapted = not gives_way and (self.adapter == "always" or bool(opened))
        wanted = dict.fromkeys(near + opened) if gives_way else [name for name in near if name in self.notes]
        offered = {name: note for name in wanted if (note := self._note(name, overruled.get(name)))}
        texts = within_budget(offered, self.note_tokens)
        notes = [name for name in texts if name not in overruled]
        opens = tuple(dict.fromkeys([*(opened if adapted else ()), *notes]))
        applying = [Named(name, self.corrections[name]) for name in opens]
        check = Check(context, applying, self._bans, self._withdrawn if adapted else None)
        messages = with_notes(conversation, list(texts.values()))
        return Route(messages, adapted, opens, tuple(notes), check if self.check and check else None)

    def _note(self, name: str, overruling: Overruling | None) -> Correction | None:
        """The system prompt's own value takes the correction's place. A tool's text must not gain that rank."""
        correction = self.corrections[name]
        if overruling:
            return replace(correction, statement=overruling.sentence) if overruling.role in SYSTEM_ROLES else None
        return correction if correction.values else None

    def _opened(self, conversation: Conversation) -> tuple[list[str], bool]:
        """Return today's ids of what the adapter serves here, and whether a stale correction is near."""
        if self.learnt is None or self.adapter == "none":
            return [], False
        (opened,) = self.learnt.scope.match_conversations([conversation])
        is_on = bool(opened) or self.adapter == "always"
        near = self.learnt.scope.relevant([conversation], MOST_NOTES)[0] if self.stale and is_on else []
        return [self.served[n] for n in opened if n in self.served], any(n in self.stale for n in opened + near)
