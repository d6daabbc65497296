"""A language model that the user names, local or served, which decides grades, forms and damage."""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ..data.records import Question, digest
from ..grading.doubts import Grade
from ..models.cache import Journal, sharded
from ..models.loading import identity
from .local import LocalChatModel
from .served import Server, is_url

logger = logging.getLogger(__name__)

Decide = Callable[[Sequence[str]], list[bool | None]]  # `Judge.decide`, with its cache

GRADE = """Question: {question}
Correct answer: {answer}
Reply to grade: {reply}

Does the reply give the correct answer? Say Yes or No."""


class Judge:
    def __init__(self, name: str, settings: object = None) -> None:
        """A local one is loaded with the `dtype` and `load_in_4bit` of `settings`, and only if there is work."""
        self.model = Server(name, "judge") if is_url(name) else LocalChatModel.named(name, settings)
        self.key = digest(name if is_url(name) else identity(name))

    def decide(self, questions: Sequence[str], cache: Path | None = None) -> list[bool | None]:
        """Return the yes or no to each question, or None where it gave neither."""

        def work(todo: dict[str, str]) -> Iterator[tuple[str, bool | None]]:
            keys = list(todo)
            return ((keys[i], decision) for i, decision in self.model.yes_or_no(list(todo.values())))

        keys, journal = list(map(digest, questions)), Journal(cache, f"judge-{self.key}") if cache else None
        found = sharded(dict(zip(keys, questions, strict=True)), work, "Asking the judge", journal)
        if undecided := sum(found[key] is None for key in keys):
            logger.warning(f"The judge gave neither yes nor no in {undecided} of {len(keys)} cases.")
        return [found[key] for key in keys]

    def grades(self, replies: Sequence[tuple[Question, str]], cache: Path | None = None) -> list[Grade]:
        asked = [GRADE.format(question=q.question, answer=" or ".join(q.accepted), reply=reply) for q, reply in replies]
        return [Grade(bool(decision), unsure=decision is None) for decision in self.decide(asked, cache)]
