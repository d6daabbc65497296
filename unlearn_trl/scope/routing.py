"""Decides what is put to the model for a conversation. The user's turns always reach it whole and once."""

from collections.abc import Iterable
from dataclasses import dataclass

from .scope import Conversation, Scope, user_turns


@dataclass(frozen=True)
class Route:
    """What to send for one conversation."""

    messages: Conversation
    adapted: bool  # whether the adapter is on
    opens: tuple[str, ...] = ()  # the ids of the corrections that apply, best first


def last_message(conversation: Conversation) -> str:
    return (user_turns(conversation) or [""])[-1]


def route(scope: Scope | None, conversations: Iterable[Conversation]) -> list[Route]:
    """Return the route of each conversation. An adapter without a scope is always on."""
    conversations = list(conversations)
    if scope is None:
        return [Route(own, adapted=True) for own in conversations]
    opened = scope.match_conversations(conversations)
    return [Route(own, bool(ids), tuple(ids)) for own, ids in zip(conversations, opened, strict=True)]
