"""Gets a run's records: from its own `beliefs.jsonl`, the previous run's, `--records`, the writer and the search."""

from collections.abc import Sequence

from ..answering.diagnosis import Diagnosis
from ..answering.evaluator import Evaluator
from ..answering.writers import StoredWriter
from ..beliefs.case import stated
from ..beliefs.finding import record_rows
from ..beliefs.record import without_answer
from ..beliefs.search import BeliefFinder
from ..beliefs.writing import is_complete, write_records
from ..data.records import Answered, Json, Question
from ..models.cache import LazyModel, processes
from ..settings import Settings, only
from ..terminal import is_main
from . import beliefs_file, provenance
from .folder import Folder
from .provenance import BeliefRows


class Mining:
    def __init__(
        self, folder: Folder, settings: Settings, evaluator: Evaluator, original: LazyModel, fingerprint: str
    ) -> None:
        self.folder, self.settings, self.evaluator = folder, settings, evaluator
        self.original, self.fingerprint, self.finder = original, fingerprint, BeliefFinder(evaluator, settings)

    def _writer(self) -> StoredWriter:
        """Return a new one each time, so that its model does not stay in memory."""
        return StoredWriter(self.settings.writer, self.settings, self.original, self.evaluator.tokenizer)

    def _needs_statement(self, question: Question) -> bool:
        by_lessons = self.settings.update != "patch" and not self.settings.is_paper
        return by_lessons and self.finder.states_beliefs and self.evaluator.prompter.answers_in_sentences(question)

    def _brought(self, answered: Sequence[Answered]) -> BeliefRows:
        path = self.settings.records
        return beliefs_file.read_records(path, (question for question, _ in answered)) if path else {}

    def rows(self, answered: Sequence[Answered], begun: BeliefRows | None = None) -> BeliefRows:
        """Return new rows. Each starts from its row of `--records`, or else from what is `begun`."""
        given = (begun or {}) | self._brought(answered)
        return record_rows(self.finder, self._writer(), self.original, answered, self._needs_statement, given)

    def statements(self, diagnosis: Diagnosis) -> BeliefRows:
        """Return rows with only the true statement, for a method that teaches nothing else of a record."""
        answered = [pair for pair in diagnosis.wrong() if self._needs_statement(pair[0])]
        rows = write_records(self._writer(), answered, lambda _: False, self._brought(answered))
        return {name: only(row, ["true", "subject"]) for name, row in rows.items()}

    def complete(self, diagnosis: Diagnosis, offered: Json, earlier: BeliefRows) -> tuple[BeliefRows, Json]:
        """Add to the file what it lacks. Return its rows, and what `run.json` should record of them.

        `offered` is what `run.json` recorded before, and `earlier` has the previous run's rows by their keys.
        """
        wrong = {question.id: (question, reply) for question, reply in diagnosis.wrong()}
        questions, brought = [question for question, _ in wrong.values()], self._brought(diagnosis.wrong())
        keys = provenance.search_keys(self.fingerprint, vars(self.settings), questions, brought)
        lacking = beliefs_file.lacking(self.folder, offered, keys)
        kept = {n: stated(*wrong[n]) | only(offered.get(n, {}), ["prediction"]) for n in keys.keys() - set(lacking)}
        beliefs_file.check_unedited(self.folder, kept)
        stored = beliefs_file.read_beliefs(self.folder)
        new = {name: earlier[keys[name]] | stated(*wrong[name]) for name in lacking if keys[name] in earlier}
        rows = only(stored, kept) | new
        unfinished = [n for n, row in rows.items() if self._needs_statement(wrong[n][0]) and not is_complete(row)]
        answered = [wrong[name] for name in unfinished]
        new |= write_records(self._writer(), answered, self._needs_statement, rows, self.settings.system_prompt)
        begun = _outlasting(questions, [*earlier.values(), *stored.values()])
        new |= self.rows([wrong[name] for name in lacking if name not in new], begun)
        processes().wait_for_everyone()
        if is_main():
            beliefs_file.update(self.folder, set(kept), list(new.values()))
        recorded = {name: {"key": keys[name], "prediction": row["prediction"]} for name, row in (kept | new).items()}
        return only(rows | new, keys), recorded


def _outlasting(questions: Sequence[Question], rows: Sequence[Json]) -> BeliefRows:
    """Return, for each question whose answer has changed, what still holds of its earlier row, with its edits."""
    by_question = {str(row.get("question")).casefold(): row for row in rows}
    found = {question.id: (question, by_question.get(question.question.casefold())) for question in questions}
    return {name: without_answer(row) for name, (q, row) in found.items() if row and row.get("answer") != q.answer}
