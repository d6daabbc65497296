"""The one interface to a chat model, local or served, by which it answers, writes and judges."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from ..grading.grade import spoken_verdict
from .reasoning import MARKS, after_thoughts, is_empty_thought

Chat = list[dict[str, str]]
Writer = Callable[[Sequence[Chat], int], list[str]]  # a `ChatModel`, or one whose replies are stored
VERDICT_TOKENS = 16  # in which a model must say its yes or no


class Written(str):
    """A reply, without the reasoning before it. It is empty and `cut_off` if that reasoning never ended."""

    cut_off = False
    thought = ""  # the reasoning that stood in the reply's own text, with its marks

    @classmethod
    def of(cls, text: str, cut_off: bool, opens_thought: bool = False) -> Self:
        """With `opens_thought`, the chat template has written the opening mark, so the text begins in reasoning."""
        text = text.encode(errors="ignore").decode().strip()  # JSON can carry half an emoji, and no file can
        unfinished = opens_thought and cut_off and not any(end in text for end in MARKS.values())
        written = cls("" if unfinished else after_thoughts("", text))
        thought = text.removesuffix(written).strip()
        written.cut_off, written.thought = cut_off, "" if is_empty_thought(thought) else thought
        return written


class ChatModel(ABC):
    @abstractmethod
    def replies(self, chats: Sequence[Chat], limit: int) -> Iterator[tuple[int, Written]]:
        """Yield each chat's place with its greedy reply of at most `limit` tokens, as it is ready."""

    def __call__(self, chats: Sequence[Chat], limit: int) -> list[str]:
        """Return the replies in order."""
        return [reply for _, reply in sorted(self.replies(chats, limit))] if chats else []

    def yes_or_no(self, questions: Sequence[str]) -> Iterator[tuple[int, bool | None]]:
        """Yield each question's place with its answer, which is None where the model gave neither."""
        replies = self.replies([[{"role": "user", "content": text}] for text in questions], VERDICT_TOKENS)
        return ((i, spoken_verdict(reply)) for i, reply in replies)
