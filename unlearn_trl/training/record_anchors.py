"""The rows that hold the model to the original on a record's anchors."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from transformers import PreTrainedModel

from fbbs_generate import repacked

from ..answering.evaluator import Evaluator
from ..answering.prompting import Prompt, shared_length
from ..beliefs.record import SAME_SUBJECT, STATEMENT, Exchange, Record, asked_as
from ..data.records import Question, digest
from ..data.text import filled, first_sentence, is_sentence, place_of
from ..models.cache import sharded
from ..models.loading import evaluating
from ..resources import read_resource
from .row_maker import RowMaker
from .rows import Row

REPLY_TOKENS = 16  # of the original's reply to an anchor
STATEMENT_EMPHASIS = 1.5  # the weight of an anchor along the statement, against one along that reply
QUOTED = 2  # anchors of each record that only quote its question
LATER_TURN_EVERY = 4  # one anchor in so many is also held after the correction's own question and statement


def first_sentences(turns: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Return each message with the first sentence of its reply, where that sentence was finished."""
    return [(message, first) for message, reply in turns if is_sentence(first := first_sentence(reply))]


def anchors_of(record: Record) -> list[Exchange]:
    """Return a record's anchors, and its question where it is only quoted, inside bundled, model-written tasks."""
    asked = record.question.question
    tasks = random.Random(asked).sample(read_resource("quoting.txt").splitlines(), QUOTED * bool(record.anchors))
    return record.anchors + [Exchange(form=SAME_SUBJECT, turns=(filled(task, question=asked),)) for task in tasks]


class RecordAnchors:
    def __init__(self, evaluator: Evaluator, maker: RowMaker) -> None:
        self.evaluator, self.maker, self.system_prompt = evaluator, maker, evaluator.settings.system_prompt
        self.replies: dict[str, str] = {}  # the original's, by a digest of the prompt
        self.made: dict[str, list[list[Row]]] = {}  # by id, so that the original reads each row only once

    def _prompt(self, record: Record, anchor: Exchange) -> Prompt:
        return self.evaluator.prompter.before_answer(self._asked(record, anchor))

    def prepare(self, model: PreTrainedModel, records: Sequence[Record]) -> None:
        """Record the beginning of the original model's reply to each anchor."""

        def work(todo: dict[str, Prompt]) -> Iterator[tuple[str, str]]:
            keys, replies = list(todo), self.evaluator.replies(model, list(todo.values()), REPLY_TOKENS)
            return ((keys[reply.place], reply.text) for reply in replies)

        prompts = [self._prompt(record, own) for record in records for own in anchors_of(record)]
        with evaluating(model), repacked(model):
            self.replies = sharded({digest(prompt.text): prompt for prompt in prompts}, work, "Answering the anchors")

    def _reply(self, record: Record, anchor: Exchange) -> str:
        return self.replies.get(digest(self._prompt(record, anchor).text), "")

    def turns(self, record: Record, form: str) -> list[tuple[str, str]]:
        """Return the anchors of one form as exchanges that a lesson may follow."""
        return first_sentences((a.turns[-1], self._reply(record, a)) for a in record.anchors if a.form == form)

    def _asked(self, record: Record, exchange: Exchange) -> Question:
        return asked_as(record.question, record.first_filled([exchange])[0], self.system_prompt)

    def along(self, record: Record, exchange: Exchange) -> list[Row]:
        """Hold the original's probabilities along the exchange's `reply`, which is what must not be recited.

        The statement itself is true, so it is held only up to its answer. In another text the answer has a row of its
        own, as it has in a lesson, which would otherwise outweigh it.
        """
        (text,) = (own.reply for own in record.first_filled([exchange]))
        asked, place = self._asked(record, exchange), place_of(record.question.answer, text)
        lead = text[: place.start()].rstrip() if place else text
        rows = [self.maker.reply("anchor", asked, lead)] if lead else []
        if place and not (lead and text == record.statement):
            whole = self.maker.reply("anchor", asked, text[: place.end()])
            first = shared_length(whole.ids, rows[0].ids) if rows else 0
            rows.append(replace(whole, scored=[i for i in whole.scored if i >= first]))
        return [replace(row, scored=row.scored[:REPLY_TOKENS], emphasis=STATEMENT_EMPHASIS, firm=True) for row in rows]

    def rows(self, record: Record) -> list[list[Row]]:
        """Return the rows of each anchor: along the original's reply, and along the one that it must not get."""
        if (name := record.question.id) not in self.made:
            held = [(anchor, self._reply(record, anchor)) for anchor in anchors_of(record)]
            held += [
                (anchor.model_copy(update={"turns": (record.question.question, STATEMENT, *anchor.turns)}), reply)
                for anchor, reply in held[1::LATER_TURN_EVERY]
            ]
            self.made[name] = [
                [self.maker.reply("anchor", self._asked(record, anchor), reply), *self.along(record, anchor)]
                for anchor, reply in held
            ]
        return self.made[name]
