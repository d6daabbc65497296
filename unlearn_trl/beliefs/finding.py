"""The one way from wrong answers to beliefs, for runs and for the trainer."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from transformers import PreTrainedModel

from ..answering.chat_model import Writer
from ..data.records import Answered, Json, Question, digest
from ..models.cache import LazyModel, sharded
from .search import BeliefFinder
from .writing import write_records


class Finder(Protocol):
    """A source of beliefs: the search, or attribution to evidence."""

    journal_name: str
    title: str

    def key(self, model: LazyModel) -> str:
        """Return a digest of the model and the settings that the beliefs depend on."""

    def load(self, model: LazyModel) -> Any:
        """Return the model in the form that `find` needs."""

    def find(self, model: PreTrainedModel, answered: Sequence[Answered]) -> Iterator[Json]:
        """Yield a row of `beliefs.jsonl` for each question, in order."""


def find_beliefs(finder: Finder, model: LazyModel, answered: Sequence[Answered]) -> dict[str, Json]:
    """Return each question's row of beliefs, by id. The processes share the work that is not stored yet."""
    if not answered:
        return {}

    def work(todo: dict[str, Answered]) -> Iterable[tuple[str, Any]]:
        return zip(todo, finder.find(finder.load(model), list(todo.values())), strict=True)

    keys = {question.id: digest(question.key, question.evidence, wrong.prediction) for question, wrong in answered}
    journal = model.journal(f"{finder.journal_name}-{finder.key(model)}")
    found = sharded({keys[pair[0].id]: pair for pair in answered}, work, finder.title, journal)
    return {name: found[key] | {"id": name} for name, key in keys.items()}


def _joined(written: Json, searched: Json, with_own_spurious: bool) -> Json:
    """Put each side's stated belief before the searched ones."""
    row = written | searched | {"discarded": written["discarded"] + searched["discarded"]}
    row["true"] = written["true"] + searched["true"]
    row["spurious"] = (written["spurious"] if with_own_spurious else []) + searched["spurious"]
    return row


def record_rows(
    finder: BeliefFinder, writer: Writer, model: LazyModel, answered: Sequence[Answered],
    wants_lessons: Callable[[Question], bool], given: Mapping[str, Json] | None = None,
) -> dict[str, Json]:  # fmt: skip
    """Return each wrong answer's row of `beliefs.jsonl`: its written record, with what the search has found."""
    searched = find_beliefs(finder, model, [pair for pair in answered if finder.has_work(pair[0])])
    if not finder.states_beliefs:
        return searched
    rows = write_records(writer, answered, wants_lessons, given, finder.evaluator.settings.system_prompt)
    own = finder.settings.belief_search == "own"
    return {name: _joined(row, searched[name], own) if name in searched else row for name, row in rows.items()}
