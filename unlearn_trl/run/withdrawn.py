"""Keeps the answers that have been withdrawn since the previous run out of the new run's folder."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..data.conflicts import prompt_key
from ..data.records import Json, Question
from .files import Files

MASK = "[withdrawn]"


def _answers(question: Question) -> list[str]:
    return [text for text in (*question.accepted, question.target_reply) if text]


class Withdrawn:
    """The answers of the rows that were there `before`, and are not `now`. One that a row still has is no secret."""

    def __init__(self, before: Sequence[Question], now: Sequence[Question]) -> None:
        asked = set(map(prompt_key, now))
        in_use = {text.casefold() for question in now for text in (*_answers(question), *question.must_not_say)}
        gone = (text for question in before if prompt_key(question) not in asked for text in _answers(question))
        self.texts = sorted({text for text in gone if text.casefold() not in in_use}, key=len, reverse=True)

    def other_lines(self, journal: Path) -> Iterator[str]:
        """Yield a journal's whole lines that hold none of the answers. Work that is left out is only done again."""
        written = [json.dumps(text, ensure_ascii=False)[1:-1].casefold() for text in self.texts]
        for line in journal.read_bytes().split(b"\n")[:-1]:
            text = line.decode()
            if not any(map(text.casefold().__contains__, written)):
                yield text + "\n"

    def remove_from(self, folder: Files, replies: Iterable[Json]) -> None:
        """Mask the answers in the rows of the previous model, which still knows them, and drop them from the cache."""
        if not self.texts:
            return
        pattern = re.compile(rf"(?<![a-z\d])(?:{'|'.join(map(re.escape, self.texts))})(?![a-z\d])", re.IGNORECASE)
        for row in (row for row in replies if row["variant"].partition("+")[0] == "previous"):
            row |= {name: pattern.sub(MASK, row[name]) for name in ("prediction", "after", "withheld") if row.get(name)}
        for journal in folder.cache.glob("*.jsonl"):
            folder.write_text(f"{folder.cache.name}/{journal.name}", self.other_lines(journal))
