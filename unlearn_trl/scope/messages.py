"""Reads conversations, and chooses the parts of a message that the scope weighs."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ..data.text import first_sentence, sentences_of
from ..errors import RectifyError
from .words import WORD, keys

Conversation = Sequence[Mapping[str, Any]]
# These bound the work on a message of any length.
LONGEST_WHOLE, LONGEST_PART, MOST_CHARACTERS, MOST_PARTS = 400, 200, 1000, 9
ENDS = 4000  # the characters at either end of a message whose sentences are considered
RECENT_TURNS = 6
_OWN_TOKEN = re.compile(r"[^a-z ]")  # such a character often takes a whole token, and so counts threefold


def fingerprint(text: str) -> str:
    """Return a digest that ignores case, spacing and the final punctuation."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(" .!?。")
    return hashlib.sha256(plain.encode(errors="replace")).hexdigest()[:16]


def turns(conversation: Conversation) -> list[tuple[str, str]]:
    """Return the role and the text of each turn. Its `content` may be a list of parts, as in OpenAI's API."""
    if isinstance(conversation, str | Mapping) or not all(isinstance(turn, Mapping) for turn in conversation):
        raise RectifyError('Each conversation must be a list of messages, such as [{"role": "user", "content": "Hi"}].')
    contents = [(turn.get("role", ""), turn.get("content") or "") for turn in conversation]
    return [(role, c if isinstance(c, str) else "\n".join(p.get("text") or "" for p in c)) for role, c in contents]


def user_turns(conversation: Conversation) -> list[str]:
    """Return the text of each user turn."""
    return [text for role, text in turns(conversation) if role == "user"]


class Exchange(NamedTuple):
    """A user's last turn, with what the scope reads of the conversation before it."""

    last: str
    earlier: Sequence[str] = ()  # the beginnings of the last few turns of both sides, the latest first
    familiar: frozenset[str] = frozenset()  # the words in which the system prompt says whose assistant this is

    @classmethod
    def of(cls, conversation: Conversation) -> "Exchange":
        everything = turns(conversation)
        said = [(role, text) for role, text in everything if role in ("user", "assistant") and text.strip()]
        while said and said[-1][0] != "user":
            said.pop()
        if not said or not user_turns(conversation)[-1].strip():
            return cls("")
        system = next((text for role, text in everything if role in ("system", "developer")), "")
        earlier = [_encodable(text.strip()[:LONGEST_PART]) for _, text in reversed(said[-RECENT_TURNS - 1 : -1])]
        return cls(said[-1][1], earlier, frozenset(keys(first_sentence(system[:LONGEST_PART]))))


def _encodable(text: str) -> str:
    """The encoder refuses half of a surrogate pair, which JSON can carry."""
    return text.encode(errors="replace").decode()


def parts(message: str, telling_words: Callable[[set[str]], list[str]]) -> list[str]:
    """Return a short message whole, and as many of its sentences as there is time for.

    Of a long one, the last and the first sentence come first. Then come the places of the words that `telling_words`
    chooses from the message's, then the questions, and then the other sentences from both ends inwards.
    """
    message = _encodable(message.strip())
    ends = message if len(message) <= 2 * ENDS else f"{message[:ENDS]}\n{message[-ENDS:]}"
    if not (sentences := list(dict.fromkeys(sentences_of(ends)))):
        return []
    if len(message) <= LONGEST_WHOLE:
        chosen = [message, sentences[-1], sentences[0]]
    else:
        chosen, lower = [sentences[-1][-LONGEST_PART:], sentences[0][:LONGEST_PART]], message.lower()
        for word in telling_words(set(WORD.findall(lower)))[: MOST_PARTS // 3]:
            found = re.search(rf"{re.escape(word)}(?!\w)", lower)
            near = sentences_of(message[max(found.start() - LONGEST_PART // 2, 0) :][:LONGEST_PART]) if found else []
            chosen += [sentence for sentence in near if word in sentence.lower()][:1]
    inwards = [sentence for pair in zip(reversed(sentences), sentences, strict=True) for sentence in pair]
    inwards.sort(key=lambda sentence: not sentence.endswith(("?", "？")))
    kept, room = [], MOST_CHARACTERS
    for part in dict.fromkeys([*chosen, *(sentence[-LONGEST_PART:] for sentence in inwards[: 2 * MOST_PARTS])]):
        cost = len(part) + 2 * len(_OWN_TOKEN.findall(part))
        if cost <= room or part in chosen[:3]:
            kept.append(part)
            room -= cost
    return kept[:MOST_PARTS]
