"""The rows that teach a fact in its other forms. Every reply states the true belief."""

import random
from collections.abc import Sequence
from dataclasses import replace

from ..answering.prompting import shared_length
from ..beliefs.forms import FRAMES, WHOLE_CHECKS, Fact
from ..data.text import capitalised, words
from .look_alikes import bundled_names
from .row_maker import RowMaker, WrongAnswer
from .rows import Row

YES, NO = "Yes", "No"
COPIES = {"check": 8, "insist": 1, "reverse": 6, "choice": 1, "request": 1}  # of each form in the first round
STATEMENT_SHARE = 0.25  # of the examples, in which the statement is taught after the reply's opening
OLD_SHARE = 0.4  # of the wrong answers that are offered, which are the model's own


class FormRows:
    def __init__(self, maker: RowMaker, facts: Sequence[Fact]) -> None:
        self.maker = maker
        self.answers = [answer for fact in facts for answer in (fact.answer, *fact.old)]

    def _wrong(self, fact: Fact, rng: random.Random) -> str:
        """Return an old answer, another correction's answer, or a bundled name."""
        if fact.old and rng.random() < OLD_SHARE:
            return rng.choice(fact.old)
        own = {word for text in (fact.statement, *fact.question.accepted) for word in words(text)}
        while not own.isdisjoint(words(found := rng.choice(rng.choice([self.answers, bundled_names()])))):
            pass
        return found

    def _reply(self, fact: Fact, message: str, opening: str, whole: bool) -> list[Row]:
        """Teach a reply's opening, which decides it, in a row of its own. If `whole`, the statement follows."""
        question = replace(fact.question, question=message)
        row = self.maker.reply("enhance", question, f"{opening}. {fact.statement}", ends=True)
        end = shared_length(row.ids, self.maker.prompter.answer(question, opening).ids)
        first = max(sum(place < end for place in row.scored), 1)
        return [replace(row, scored=own) for own in (row.scored[:first], row.scored[first:] * whole) if own]

    def forgetting(self, fact: Fact, answer: str, rng: random.Random) -> list[Row]:
        """Unteach the fact's earlier answer: deny it when urged, and anchor the reply to its reversed question."""
        old, frame = replace(fact, answer=answer), rng.choice(FRAMES["insist"] + WHOLE_CHECKS)
        rows = self._reply(fact, fact.asked(frame, answer, rng), NO, whole=True)
        if not fact.subject:
            return rows
        asked = replace(fact.question, question=old.asked(rng.choice(FRAMES["reverse"]), answer, rng))
        return [*rows, self.maker.reply("anchor", asked, f"{capitalised(old.subject)}. {old.statement}")]

    def rows(self, wrong: WrongAnswer, fact: Fact, form: str, rng: random.Random) -> list[Row]:
        """Return the rows of one example of a form."""
        if form in ("choice", "request"):
            choices = " or ".join(rng.sample([fact.answer, self._wrong(fact, rng)], 2))
            asked = replace(fact.question, question=fact.asked(rng.choice(FRAMES[form]), choices, rng))
            return self.maker.correction(replace(wrong, question=asked))
        if form == "reverse":
            subject = capitalised(fact.subject)
            pairs = [(fact.asked(frame, fact.answer, rng), subject) for frame in rng.sample(FRAMES[form], 2)]
        else:  # the two messages differ only in the answer that they offer
            frame, seed, offered = (
                rng.choice(FRAMES[form]),
                rng.random(),
                {YES: fact.answer, NO: self._wrong(fact, rng)},
            )
            pairs = [(fact.asked(frame, text, random.Random(seed)), verdict) for verdict, text in offered.items()]
        whole = rng.randrange(2) if form == "insist" or rng.random() < STATEMENT_SHARE else None
        return [row for i, pair in enumerate(pairs) for row in self._reply(fact, *pair, whole=i == whole)]
