"""Where a belief ends, and how text that follows it becomes tokens."""

import re
from collections.abc import Callable, Iterable
from typing import Any

Tokens = tuple[int, ...]
# Given a belief and a next token: None if the belief goes on, or else the belief as it ends there.
StopRule = Callable[[Tokens, int], Tokens | None]

_MARK = re.compile(r"[.!?。！？\n\r]")
_CLOSERS = re.compile(r"[.!?]*([\"'”’)\]]*)")
_SHORTENED = re.compile(
    r"(?:\d|(?<![\w'’°])(?:[A-Za-z]|Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|Sr|Inc|Ltd|Co|No|Ph|vs|etc|approx))$"
)
_OPENERS = frozenset(
    "The This That These Those It Its He She They We You There Therefore Thus Hence So However But And If In When "  # noqa: SIM905
    "For As An Since Because What Which".split()
)


def continuation(tokenizer: Any, text: str) -> list[int]:
    """Return the tokens of `text` in the middle of a sequence: no BOS, and no space that the text does not have."""
    # mistral-common's tokenizers refuse the option. They never read a special token from text anyway.
    as_text = {"split_special_tokens": type(tokenizer).__name__ != "MistralCommonBackend"}
    for anchor in ("a", "\n", "1"):
        head = tokenizer.encode(anchor, add_special_tokens=False)
        joint: list[int] = tokenizer.encode(anchor + text, add_special_tokens=False, **as_text)
        if joint[: len(head)] == head:
            return joint[len(head) :]
    return list(tokenizer.encode(text, add_special_tokens=False, **as_text))


class Pieces(dict[int, str]):
    """Each token's text in the middle of a sequence, decoded on first use."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self.anchor = tokenizer.encode("a", add_special_tokens=False)
        self.skip = len(self._decode(self.anchor))

    def _decode(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def text(self, tokens: Iterable[int]) -> str:
        return self._decode([*self.anchor, *tokens])[self.skip :]

    def __missing__(self, token: int) -> str:
        self[token] = piece = self.text([token])
        return piece


def stop_at(tokens: Iterable[int]) -> StopRule:
    stops = frozenset(tokens)
    return lambda belief, token: belief if token in stops else None


class SentenceRule:
    """Stops at EOS, a newline or a sentence's end.

    A full stop after a digit, an initial or an abbreviation may not be one, so the token after it decides.
    """

    def __init__(self, tokenizer: Any, eos: Iterable[int]) -> None:
        self.tokenizer = tokenizer
        self.eos = frozenset(eos)
        self.pieces = Pieces(tokenizer)

    def __call__(self, belief: Tokens, token: int) -> Tokens | None:
        piece = self.pieces[token]
        hard = token in self.eos or "\n" in piece or "\r" in piece
        if belief and self.pieces[belief[-1]].endswith(".") and self._opens_sentence(belief, piece, hard):
            return belief[:-1] + self._tokens(self.pieces[belief[-1]][:-1])
        if token in self.eos:
            return belief
        mark = _MARK.search(piece)
        if mark is None:
            return None
        head, rest = piece[: mark.start()], piece[mark.start() :]
        if not hard and (rest[1:2].isalnum() or (rest == "." and _SHORTENED.search(self._tail(belief) + head))):
            return None
        closers = _CLOSERS.match(rest)
        return belief + self._tokens(head.rstrip() + (closers[1] if closers else ""))

    def _opens_sentence(self, belief: Tokens, piece: str, hard: bool) -> bool:
        if hard or not piece[:1].isspace():
            return hard and not piece.strip()[:1].isalnum()
        return self._tail(belief)[-2:-1].isdigit() or piece.strip() in _OPENERS

    def _tail(self, belief: Tokens) -> str:
        return "".join(self.pieces[token] for token in belief[-8:])

    def _tokens(self, text: str) -> Tokens:
        return tuple(continuation(self.tokenizer, text)) if text else ()
