"""The default recipe's curriculum: each record's lessons, beside its anchors, until the model gives its answer."""

import math
import random
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import compress, cycle, islice

from transformers import PreTrainedModel

from ..beliefs.record import SAME_SUBJECT, Record, records_of
from ..data.records import Json, Question
from ..models.cache import sharded
from ..models.loading import base_model, evaluating
from .anchor import PASSAGE_EVERY
from .curriculum import LEAST_REPLAY, Curriculum, RoundPlan
from .forward import in_batches
from .lessons import LessonRows, one_pass
from .record_anchors import RecordAnchors, first_sentences
from .row_maker import WrongAnswer
from .rows import Example, Row, row_of

ENOUGH_LESSONS, MOST_PASSES = 600, 2  # few corrections have their lessons repeated, up to so many in all
LEAST_LESSONS = 220  # in all. With fewer steps, the model has not yet learnt when to say yes.
BESIDE_ANOTHER = 4  # examples in each pass that ask a correction's question together with another
COPIES = 8  # of a question that is not yet answered right, in a later round or where it has no lessons
CHOICE_COPIES = 3  # the same, for a question with choices, since each copy holds them all
REHEARSED = 2  # lessons of each correction that is already learnt
GENERAL_EVERY = 4  # one example in so many is anchored by general text, and the others by their record's anchors
CHECKED_TOGETHER = 16
REPLAYED_EACH = 3  # right answers for each correction, times the setting `replay`
AT_WHOLE_RATE = 25  # corrections, beyond which the learning rate falls
LATER_RATE = 0.5  # the share of the learning rate in a later round, which otherwise breaks as much as it mends
LATER_STEPS = 0.125  # the share of `min_steps` that a later round takes
NO_LESSONS: Json = {"lessons": [], "anchors": []}


def _passes(records: list[Record], least_each: int) -> int:
    """Return how often to teach the records. With a yes to learn, they also meet `min_steps`, in place of copies."""
    lessons = max(sum(len(one_pass(record)) for record in records), 1)
    has_yes = any(own.form == "confirm" for record in records for own in record.lessons)
    least = max(least_each * len(records), LEAST_LESSONS) if has_yes else 0
    return max(min(round(ENOUGH_LESSONS / lessons), MOST_PASSES), round(least / lessons), 1)


class LessonCurriculum(Curriculum):
    keeps_optimizer = True  # a new one takes a whole step on one batch's gradient, which undoes earlier rounds

    def __post_init__(self) -> None:
        super().__post_init__()
        self.record_anchors = RecordAnchors(self.evaluator, self.maker)
        self.missed: dict[str, list[int]] = {}  # by id: the places in its statement's row that the last review missed

    def state(self) -> Json:
        return super().state() | {"anchor_replies": self.record_anchors.replies, "missed": self.missed}

    def restore(self, state: Json) -> None:
        super().restore(state)
        self.record_anchors.replies, self.missed = state["anchor_replies"], state["missed"]

    def _corrections(self) -> list[Question]:
        return [question for question, _ in self.diagnosis.wrong()] if self.method.rows else []

    @cached_property
    def records(self) -> dict[str, Record]:
        """The corrections that are answered in sentences, by id. A method without lessons gets only the user's."""
        asked = filter(self.evaluator.prompter.answers_in_sentences, self._corrections())
        rows = self.beliefs if self.method.has_lessons else {n: r | NO_LESSONS for n, r in self.beliefs.items()}
        return records_of(asked, rows)

    def wrong_answer(self, question: Question) -> WrongAnswer:
        record = self.records.get(question.id)
        return replace(super().wrong_answer(question), statement=record.statement if record else "")

    def summary(self, model: PreTrainedModel) -> Json:
        taught = {name: {"subject": own.subject, "reply": own.statement} for name, own in self.records.items()}
        return {"taught": taught, "lessons": self.method.has_lessons}

    def prepare_anchor(self, model: PreTrainedModel) -> None:
        super().prepare_anchor(model)
        if self.settings.anchor_weight:
            self.record_anchors.prepare(model, list(self.records.values()))

    def is_mending(self, number: int) -> bool:
        """Say whether a round starts from weights that already hold corrections."""
        return number > 0

    def plan(self, number: int) -> RoundPlan:
        """The noise of many steps adds up until it ruins the model, so more corrections take smaller ones."""
        share = math.sqrt(AT_WHOLE_RATE / max(len(self.diagnosis.wrong()), AT_WHOLE_RATE))
        share *= LATER_RATE if self.is_mending(number) else 1.0
        return RoundPlan(learning_rate=share, anchors_right_replies=True)

    def _has_lessons(self, question: Question) -> bool:
        return self.method.has_lessons and question.id in self.records

    def _usable_beliefs(self) -> list[tuple[list[str], list[str]]]:
        """Lessons need no searched belief, and the writer has already named the rows that lack a statement."""
        usable = zip(self._corrections(), super()._usable_beliefs(), strict=False)
        return [beliefs for question, beliefs in usable if not self._has_lessons(question)]

    def rows(self, question: Question, plan: RoundPlan) -> list[Row]:
        """Lessons deny the spurious belief. Suppressing it as well gained nothing."""
        if not self._has_lessons(question):
            return super().rows(question, plan)
        wrong = self.wrong_answer(question)
        return self._masked(question, self.maker.correction(wrong) + self.maker.banned(wrong))

    def _misses(self, model: PreTrainedModel, examples: list[Example]) -> list[list[list[int]]]:
        """Return the places in each example's rows where greedy decoding would write another token."""

        def work(todo: dict[str, Example]) -> Iterator[tuple[str, list[list[int]]]]:
            keys = iter(todo)
            for batch, out in in_batches(model, base_model(model), list(todo.values()), CHECKED_TOGETHER):
                is_missed = iter((~(out.log_probs >= out.table.amax(-1)[out.index])).tolist())
                for example in batch:
                    yield next(keys), [list(compress(row.scored, next(is_missed))) for row in example.rows]

        with evaluating(model):
            found = sharded({str(i): example for i, example in enumerate(examples)}, work, "Checking")
        return [found[str(i)] for i in range(len(examples))]

    def _whole_replies(self, record: Record) -> Example:
        question = record.question
        asked = (replace(question, question=text) for text in (question.question, *question.rewordings))
        return Example(question.id, [self.maker.reply("enhance", own, record.statement, ends=True) for own in asked])

    def review(self, model: PreTrainedModel) -> bool:
        """A correction is taught until its question gets the statement, and the user's rewordings get the answer.

        Right answers that broke get one more round for their own sake, since each round breaks a few others.
        """
        corrections, right = self._corrections(), self.diagnosis.right()
        was_mending = any(not self.latest[question.id].correct for question in right)
        taught = list(map(self._whole_replies, self.records.values()))
        misses = {example.name: own for example, own in zip(taught, self._misses(model, taught), strict=True)}
        said = {name for name, own in misses.items() if not any(own)}
        self.missed = {name: own[0] for name, own in misses.items() if own[0]}
        self.latest |= {name: replace(self.latest[name], correct=True) for name in said}
        self.answer_again(model, [question for question in self.questions() if question.id not in said])
        self.check_rewordings(model, [question for question in corrections if question.id not in said])
        return any(not self.latest[q.id].correct for q in corrections + ([] if was_mending else right))

    @cached_property
    def lesson_rows(self) -> LessonRows:
        records = list(self.records.values())
        own = {record.question.id: self.record_anchors.turns(record, SAME_SUBJECT) for record in records}
        return LessonRows(self.maker, records, own, first_sentences(self.anchor.replies.items()))

    def examples(self, number: int, least: int) -> list[Example]:
        """Return the lessons of what is new, copies of what is still wrong, and a little of the rest."""
        plan, rng = self.plan(number), random.Random(f"{self.settings.seed} {number}")
        corrections = self._corrections()
        unsaid = [question for question in corrections if not self.latest[question.id].correct]
        least_each = math.ceil(least * (LATER_STEPS if self.is_mending(number) else 1) / max(len(unsaid), 1))
        new = [self.records[question.id] for question in unsaid if self._has_lessons(question)]
        passes = 0 if number else _passes(new, least_each)
        examples = []
        for question in corrections:
            if self.latest[question.id].correct:
                own = self._rehearsal(question, plan, rng)
            else:
                own = self._lessons(question, passes, rng)
                copies = CHOICE_COPIES if self.evaluator.prompter.ranks(question) else COPIES
                count, stressed = max(max(copies, least_each) - len(own), 1), self._stressed(question, number)
                own += [rows + stressed for rows in self._copies(question, count, plan)]
                own += self._rehearsal(question, plan, rng) * bool(number)
            # A question's examples are spread evenly over the epoch, so that few of them share a step.
            turns = [(i + rng.random()) / len(own) for i in rng.sample(range(len(own)), len(own))]
            examples += [Example(question.id, list(rows), turn) for rows, turn in zip(own, turns, strict=True) if rows]
        examples += self._replay(len(unsaid) if number else len(self.diagnosis.wrong()), plan, rng)
        if self.settings.anchor_weight:
            self._add_anchor_rows(examples, rng)
        return examples

    def _lessons(self, question: Question, passes: int, rng: random.Random) -> list[list[Row]]:
        if not self._has_lessons(question):
            return []
        record = self.records[question.id]
        together = [self.lesson_rows.beside_another(record, rng) for _ in range(BESIDE_ANOTHER * passes)]
        return [self.lesson_rows.rows(record, lesson, rng) for lesson in one_pass(record) * passes] + together

    def _rehearsal(self, question: Question, plan: RoundPlan, rng: random.Random) -> list[list[Row]]:
        if not self._has_lessons(question):
            return self._copies(question, 1, plan)[:1]
        record = self.records[question.id]
        return [self.lesson_rows.rows(record, lesson, rng) for lesson in rng.sample(one_pass(record), REHEARSED)]

    def _copies(self, question: Question, count: int, plan: RoundPlan) -> list[list[Row]]:
        """The first copy has the method's own rows. The others teach the answer, in each of the user's wordings."""
        wordings = islice(cycle([*question.rewordings, question.question]), count - 1 + len(question.rewordings))
        return [self.rows(question, plan), *(self.reworded_rows(question, text) for text in wordings)]

    def _stressed(self, question: Question, number: int) -> list[Row]:
        """Give the tokens that are still missed a row of their own, which weighs more with each round that has failed.

        As one of many in its row, such a token may never outweigh the anchors.
        """
        if number < 2 or question.id not in self.missed:
            return []
        whole = self.maker.reply("enhance", question, self.records[question.id].statement, ends=True)
        return [replace(whole, scored=self.missed[question.id], emphasis=number - 1)]

    def _replay(self, to_fix: int, plan: RoundPlan, rng: random.Random) -> list[Example]:
        """Return the right answers that broke, twice, and then those that are nearest to flipping."""
        if not self.settings.replay:
            return []
        right = rng.sample(self.diagnosis.right(), len(self.diagnosis.right()))
        broken = [question for question in right if not self.latest[question.id].correct]
        kept = sorted((q for q in right if self.latest[q.id].correct), key=lambda q: self.latest[q.id].margin or 0.0)
        count = math.ceil(self.settings.replay * REPLAYED_EACH * (to_fix + len(broken)))
        chosen = broken * 2 + kept[: max(count, LEAST_REPLAY)]
        return [Example(question.id, self.rows(question, plan), rng.random()) for question in chosen]

    @cached_property
    def general_rows(self) -> list[Row]:
        """These are kept, so that the original model reads each only once."""
        text = self.anchor.text
        passages = text.passages("anchor")[:: PASSAGE_EVERY[0] if self.anchor.replies else 1]
        spans = [text.reply_span(*pair) for pair in self.anchor.replies.items()] + passages
        return [row_of("anchor", span) for span in spans]

    def _add_anchor_rows(self, examples: list[Example], rng: random.Random) -> None:
        def endless(rows: list[list[Row]]) -> Iterator[list[Row]]:
            return cycle(rng.sample(rows, len(rows)))

        general, own = endless([[row] for row in self.general_rows]), dict[str, Iterator[list[Row]]]()
        for question in self._corrections():
            written = self.record_anchors.rows(self.records[question.id]) if question.id in self.records else []
            own[question.id] = endless(written + [[row] for row in self.contrast_rows(question)])
        for i, example in enumerate(examples):
            if not i % GENERAL_EVERY:
                example.rows += next(general)
            elif example.name in own:
                example.rows += next(own[example.name], [])
