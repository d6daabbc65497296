"""The one way from wrong answers to beliefs, for runs and for the trainer."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

from ..models import LazyModel
from ..questions.records import Prediction, Question
from ..sharding import sharded

Answered = tuple[Question, Prediction]


class Finder(Protocol):
    """A source of beliefs: the search, or attribution to evidence."""

    journal_name: str
    title: str

    def key(self, model: LazyModel) -> str:
        """Return a digest of the model and the settings that the beliefs depend on."""

    def case_key(self, key: str, question: Question, wrong: Prediction) -> str:
        """Return the key of one question's row in the journal."""

    def load(self, model: LazyModel) -> Any:
        """Return the model in the form that `find` needs."""

    def find(self, model: Any, answered: Sequence[Answered]) -> Iterator[dict[str, Any]]:
        """Yield a row of `beliefs.jsonl` for each question, in order."""


def case_keys(finder: Finder, model: LazyModel, answered: Sequence[Answered]) -> dict[str, str]:
    """Map each question's id to the key of its row."""
    key = finder.key(model)
    return {question.id: finder.case_key(key, question, wrong) for question, wrong in answered}


def find_beliefs(finder: Finder, model: LazyModel, answered: Sequence[Answered]) -> dict[str, dict[str, Any]]:
    """Return each question's row of beliefs, by id. The processes share the work that is not stored yet."""

    def work(todo: dict[str, Answered]) -> Iterable[tuple[str, Any]]:
        return zip(todo, finder.find(finder.load(model), list(todo.values())), strict=True)

    keys, journal = case_keys(finder, model, answered), model.journal(f"{finder.journal_name}-{finder.key(model)}")
    found = sharded({keys[pair[0].id]: pair for pair in answered}, work, finder.title, journal)
    return {name: found[key] | {"id": name, "search": key} for name, key in keys.items()}
