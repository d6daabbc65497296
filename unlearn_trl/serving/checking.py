"""Applies the check to a response in OpenAI's format. A sound one keeps its bytes."""

import json
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, AsyncIterator, Iterator

from ..data.records import Json
from ..scope.check import Check, Fault, Watch
from .protocol import DONE, EVENTS, Head, event

COMMON = ("id", "object", "created", "model")  # the fields that all chunks of a stream share


def _choices(data: bytes, key: str) -> tuple[Json, list[tuple[Json, str]]]:
    """Return a body or an event, and its choices with their texts. What is no completion has none."""
    try:
        whole = json.loads(data)
        found = [(choice, (choice.get(key) or {}).get("content") or "") for choice in whole["choices"]]
        return whole, [(c, t if isinstance(t, str) else "".join(p.get("text", "") for p in t)) for c, t in found]
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}, []


class Checked:
    """One response. `faults` has what was replaced in it.

    Where the client has asked for `structured` output, the statement comes as a refusal, since it would not parse.
    """

    def __init__(self, check: Check, structured: bool) -> None:
        self.check, self.faults = check, list[Fault]()
        self.field, self.reason = ("refusal", "content_filter") if structured else ("content", "stop")

    @property
    def replaced(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(fault.id for fault in self.faults))

    async def response(self, items: AsyncIterator[Head | bytes]) -> AsyncGenerator[Head | bytes, None]:
        head = await anext(items)
        assert isinstance(head, Head)
        if not head.content_type.startswith(EVENTS):
            body = self._whole(b"".join([item async for item in items if isinstance(item, bytes)]))
            yield head._replace(replaced=self.replaced)
            yield body
            return
        stream, began = _Stream(self), False
        while not stream.is_over:
            item = await anext(items, None)
            assert not isinstance(item, Head)
            if ready := b"".join(stream.add(item)):
                if not began:  # the head has waited for the first sentence, so that it can tell of that one
                    yield head._replace(replaced=self.replaced)
                began = True
                yield ready
        if not began:
            yield head

    def _whole(self, body: bytes) -> bytes:
        whole, choices = _choices(body, "message")
        for choice, text in choices:
            if fault := self.check.whole(text):
                self.faults.append(fault)
                calls = {"tool_calls": own} if (own := choice["message"].get("tool_calls")) else {}
                message = {"role": "assistant", "content": None, self.field: fault.reply} | calls
                choice.update(message=message, logprobs=None, finish_reason="tool_calls" if calls else self.reason)
        return json.dumps(whole).encode() if self.faults else body


class _Stream:
    """Holds each line of a stream back until all the text in it is cleared."""

    def __init__(self, checked: Checked) -> None:
        self.checked, self.common, self.is_over = checked, Json(), False
        self.watches: dict[int, Watch] = defaultdict(lambda: Watch(checked.check))  # by the index of the choice
        self.held: deque[tuple[bytes, dict[int, int]]] = deque()  # each line, with how far it takes each choice's text
        self.sent: dict[int, int] = defaultdict(int)
        self.has_begun = self.has_more_than_text = False

    def add(self, lines: bytes | None) -> Iterator[bytes]:
        """Take some whole lines, or None at the end, and yield what may now be sent."""
        for line in (lines or b"").splitlines(keepends=True):
            self.held.append((line, self._read(line[len("data:") :]) if line.startswith(b"data:") else {}))
        if lines is None:
            self.is_over = True
            for watch in self.watches.values():
                watch.add("", ends=True)
        self.checked.faults = [watch.fault for watch in self.watches.values() if watch.fault]
        if self.checked.faults:
            self.is_over = True
            yield from self._ending()
        elif self.is_over or self.has_more_than_text or any(watch.cleared for watch in self.watches.values()):
            while self.held and all(end <= self.watches[i].cleared for i, end in self.held[0][1].items()):
                line, ends = self.held.popleft()
                self.sent |= ends
                self.has_begun = True
                yield line

    def _read(self, data: bytes) -> dict[int, int]:
        chunk, choices = _choices(data, "delta")
        self.common |= {name: chunk[name] for name in COMMON if name in chunk}
        ends = {}
        for choice, text in choices:
            watch = self.watches[index := choice.get("index", 0)]
            watch.add(text, ends=bool(choice.get("finish_reason")))
            ends[index] = len(watch.text)
            others = (value for name, value in (choice.get("delta") or {}).items() if name not in ("role", "content"))
            self.has_more_than_text = self.has_more_than_text or any(others)  # such as reasoning or a tool call
        return ends

    def _ending(self) -> Iterator[bytes]:
        """End every choice with the statement, after the sentences that were cleared."""
        checked = self.checked
        yield b"\n" * self.has_begun  # the last event may still lack its empty line
        for index, watch in self.watches.items():
            before = watch.text[self.sent[index] : watch.cleared] if self.has_begun else ""
            is_open = self.has_begun and watch.text[: watch.cleared].count("```") % 2
            gap = "\n```" * is_open + "\n\n" * bool(self.has_begun and watch.cleared)
            reply = (watch.fault or checked.faults[0]).reply
            delta = {"content": before + gap + reply} if checked.field == "content" else {checked.field: reply}
            choice = {"index": index, "delta": {"role": "assistant"} | delta, "finish_reason": None}
            yield event(self.common | {"choices": [choice], "rectify_replaced": checked.replaced})
            yield event(self.common | {"choices": [{"index": index, "delta": {}, "finish_reason": checked.reason}]})
        yield DONE
