"""Turns a record's lessons into rows, each time with another wrong answer, and as people really write."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice, zip_longest

from ..answering.prompting import shared_length
from ..beliefs.record import Exchange, Record, asked_as
from ..data.text import place_of, word_spans, words
from .row_maker import RowMaker
from .rows import Row

COPIES = {"reverse": 3}  # of each such lesson in one pass. Other forms have one.
PAIRS = 8  # of a yes and a no in one pass, unless the record has more
QUESTION_COPIES = 2
ENDING_EMPHASIS = 3.0  # the weight of the yes or no that follows the statement, against that of its answer
OPENING_TOKENS, OPENING_EMPHASIS = 6, 2.0  # of a long reply, which decide whether it is given at all
LONG_REPLY = 20  # tokens
DECIDING_FORMS = ("confirm", "deny", "insist")
LOWER_CASE_SHARE, TYPO_SHARE, TERSE_SHARE, LATER_TURN_SHARE = 0.2, 0.15, 0.5, 0.15  # of the lessons
OTHER_SYSTEM_SHARE = 0.15  # of the lessons, whose system prompt says something more that does not bear on them
DOUBTING_SHARE = 0.2  # of the yes-or-no lessons, which follow the statement itself
TERSE_FORMS = ("confirm", "deny", "reverse")  # which the answer in them marks, whatever other words they lose
DROPPED_SHARE = 0.4  # of a terse message's words
LEAST_TYPO_LETTERS = 4  # in a word that may get one
OLD_SHARE = 0.3  # of the wrong answers that are offered, which are the old one
BORROWED_SHARE = 0.3  # of them, which are another correction's

Turns = tuple[str, str]  # a message and its reply
Lesson = tuple[Exchange, ...]  # one conversation, or a yes and a no that differ only in the answer that they offer


def one_pass(record: Record) -> list[Lesson]:
    """Return the lessons of one pass over a record. A yes and its no share a step, where only the difference counts."""
    by_form: dict[str, list[Exchange]] = {"confirm": [], "deny": []}
    for lesson in record.lessons:
        by_form.setdefault(lesson.form, []).append(lesson)
    pairs = [tuple(filter(None, pair)) for pair in zip_longest(by_form.pop("confirm"), by_form.pop("deny"))]
    others: list[Lesson] = [(own,) for form, all_ in by_form.items() for own in all_ * COPIES.get(form, 1)]
    return (
        [(Exchange(turns=(record.question.question,)),)] * QUESTION_COPIES
        + list(islice(cycle(pairs), max(PAIRS, len(pairs))))
        + others
    )


def mistyped(text: str, kept: Sequence[str], rng: random.Random) -> str:
    """Swap two letters of a word, or drop one. The phrases in `kept`, and all figures, stay as they are."""
    spared = [place.span() for phrase in kept if (place := place_of(phrase, text))]
    spans = [(a, b) for a, b in word_spans(text) if b - a >= LEAST_TYPO_LETTERS and text[a:b].isalpha()]
    if not (spans := [(a, b) for a, b in spans if not any(a < end and b > start for start, end in spared)]):
        return text
    start, end = rng.choice(spans)
    i = rng.randrange(start + 1, end - 1)
    return text[:i] + text[i + 1] + text[i] * (rng.random() < 0.5) + text[i + 2 :]


def terse(text: str, kept: Sequence[str], rng: random.Random) -> str:
    """Leave out some words, as in a search box. Those of the phrases in `kept` stay, and so does the last."""
    spared, (*front, last) = set(words(" ".join(kept))), text.split(" ")
    return " ".join([*(w for w in front if rng.random() >= DROPPED_SHARE or spared.intersection(words(w))), last])


class LessonRows:
    """`own_turns` has by id the original's replies to other questions about the subject, and `general` to anything."""

    def __init__(
        self, maker: RowMaker, records: Sequence[Record], own_turns: dict[str, list[Turns]], general: list[Turns]
    ) -> None:
        self.maker, self.records, self.own_turns, self.general = maker, records, own_turns, general

    def _wrong_answer(self, record: Record, rng: random.Random) -> str:
        """Another correction's answer is offered too, or the model would agree to whatever it has been taught."""
        draw, other = rng.random(), rng.choice(self.records)
        is_rival = other.wrong_answers and not place_of(other.question.answer, record.statement)
        if draw < BORROWED_SHARE and is_rival and not place_of(record.question.answer, other.question.answer):
            return other.question.answer
        return rng.choice(record.wrong_answers[: 1 if draw > 1 - OLD_SHARE else None] or [""])

    def _other_turns(self, record: Record, rng: random.Random) -> Turns | None:
        """Return an exchange about something else: another correction, the subject's other sides, or anything."""
        other = rng.choice(self.records)
        taught = [] if other is record else [(other.question.question, other.statement)]
        kinds = list(filter(None, (taught, self.own_turns.get(record.question.id), self.general)))
        return rng.choice(rng.choice(kinds)) if kinds else None

    def _as_written(self, record: Record, exchange: Exchange, wrong: str, rng: random.Random) -> Exchange:
        *earlier, message = exchange.turns
        shares = LOWER_CASE_SHARE, TYPO_SHARE, TERSE_SHARE, LATER_TURN_SHARE
        lowers, has_typo, is_terse, comes_later = (rng.random() < share for share in shares)
        doubts = rng.random() < DOUBTING_SHARE
        if exchange.form == "follow_up" and not earlier:
            earlier = list(rng.choice(self.own_turns.get(record.question.id) or [(record.subject, "…")]))
        elif exchange.form in ("confirm", "deny") and doubts and not earlier:
            earlier = [record.question.question, record.statement]
        elif comes_later and not earlier:
            earlier = list(self._other_turns(record, rng) or ())
        if is_terse and record.subject and exchange.form in TERSE_FORMS:
            message = terse(message, [record.subject, record.question.answer, wrong], rng)
        message = mistyped(message, [record.question.answer, wrong], rng) if has_typo else message
        system = exchange.system
        if rng.random() < OTHER_SYSTEM_SHARE and not system and self.general:
            system = rng.choice(self.general)[1]
        return exchange.model_copy(
            update={"turns": (*earlier, message.lower() if lowers else message), "system": system}
        )

    def rows(self, record: Record, lesson: Lesson, rng: random.Random) -> list[Row]:
        wrong, seed = self._wrong_answer(record, rng), rng.random()
        filled = (own.filled(record.statement, wrong) for own in lesson)
        written = (self._as_written(record, own, wrong, random.Random(seed)) for own in filled)
        return [row for exchange in written for row in self._taught(record, exchange)]

    def beside_another(self, record: Record, rng: random.Random) -> list[Row]:
        """Ask the question in one message with another, and teach both replies in their order."""
        if not (other := self._other_turns(record, rng)):
            return []
        wordings = [own.turns[0] for own in record.lessons if own.form == "rewording" and len(own.turns) == 1]
        both = rng.sample([(rng.choice([record.question.question, *wordings]), record.statement), other], 2)
        message, reply = (" ".join(texts) for texts in zip(*both, strict=True))
        return list(self._taught(record, Exchange(turns=(message,), reply=reply)))

    def _taught(self, record: Record, exchange: Exchange) -> Iterator[Row]:
        """A long reply's opening has a row of its own, and so has what follows the statement, to weigh as much."""
        asked = asked_as(record.question, exchange, self.maker.prompter.settings.system_prompt)
        rows = self.maker.statement_rows(asked, exchange.reply)
        if len(scored := sorted(i for row in rows for i in row.scored)) > LONG_REPLY:
            yield Row("enhance", rows[0].ids, scored[:OPENING_TOKENS], emphasis=OPENING_EMPHASIS)
        if not exchange.reply.startswith(record.statement):
            yield from rows
            return
        end = shared_length(rows[0].ids, self.maker.prompter.answer(asked, record.statement).ids)
        yield from (replace(row, scored=own) for row in rows if (own := [i for i in row.scored if i < end]))
        emphasis = ENDING_EMPHASIS if exchange.form in DECIDING_FORMS else 1.0
        yield Row("enhance", rows[0].ids, list(range(end, len(rows[0].ids))), emphasis=emphasis)
