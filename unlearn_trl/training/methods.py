"""The methods: what each suppresses and enhances for one wrong answer. `METHODS` lists the values of `--method`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from ..data.records import SIDES
from ..data.user_code import OwnFunction
from ..errors import RectifyError
from .pairs import PAIR, pair_examples
from .paper import belief_rows
from .row_maker import RowMaker, WrongAnswer
from .rows import Row

OFFERED = ("question", "answer", "prediction", "choices", "evidence", *SIDES)  # to a user's own method


@dataclass(frozen=True)
class Method:
    rows: Callable[[RowMaker, WrongAnswer], list[Row]] | None  # None if it trains on right answers alone
    beliefs: Literal["search", "evidence"] | None = None  # where its beliefs come from
    has_lessons: bool = False  # whether a correction that is asked in chat is taught by its record's lessons
    code: str | None = None  # the source of a user's own method


def answer_rows(maker: RowMaker, wrong: WrongAnswer) -> list[Row]:
    """Answer-SR: suppress the wrong answer and enhance the right one."""
    suppressed = [maker.reply("suppress", wrong.question, maker.said(wrong))] if maker.may_suppress(wrong) else []
    return [*maker.correction(wrong), *maker.ranking(wrong.question), *suppressed]


def belief_and_answer_rows(maker: RowMaker, wrong: WrongAnswer) -> list[Row]:
    """Belief-SR: suppress the spurious belief and enhance the true one."""
    answers = [] if maker.settings.is_paper else answer_rows(maker, wrong)
    return belief_rows(maker, wrong) + answers


METHODS = {
    "belief": Method(belief_and_answer_rows, beliefs="search", has_lessons=True),
    "answer": Method(answer_rows),
    "knowledge": Method(belief_and_answer_rows, beliefs="evidence"),  # blamed evidence takes the beliefs' place
    "sft": Method(RowMaker.correction),
    "control": Method(rows=None),  # shows what the answer format alone gains
}


def method_named(name: str) -> Method:
    if name in METHODS:
        return METHODS[name]
    own = OwnMethod(name)
    return Method(own, "search" if own.uses_beliefs else None, code=own.function.source)


class OwnMethod:
    """A method that the user wrote: a function from one wrong question to pairs."""

    def __init__(self, name: str) -> None:
        self.function = OwnFunction(name, "method", OFFERED)
        self.uses_beliefs = any(side in self.function.takes for side in SIDES)

    def __call__(self, maker: RowMaker, wrong: WrongAnswer) -> list[Row]:
        question = wrong.question
        returned = self.function(
            question=question.question, answer=question.answer, prediction=wrong.reply.prediction,
            choices=list(question.choices), evidence=list(question.evidence),
            **{side: wrong.texts(side) for side in SIDES},
        )  # fmt: skip
        several = isinstance(returned, Iterable) and not isinstance(returned, dict | str)
        rows = []
        for pair in returned if several else [] if returned is None else [returned]:
            known = isinstance(pair, dict) and set(pair) <= {"prompt", *PAIR}
            if known and "prompt" in pair:
                rows += pair_examples([pair], PAIR, maker.prompter, mask_shared=False)[0].rows
            elif known and all(isinstance(text, str | None) for text in pair.values()):
                rows += [maker.reply(role, question, pair[side]) for side, role in PAIR.items() if pair.get(side)]
            else:
                raise RectifyError(
                    f"The method {self.function.name!r} gave {pair!r:.200}. It must give dicts with the texts "
                    "`rejected` and `chosen`, and optionally a `prompt`."
                )
        return [row for row in rows if row.role != "suppress" or not wrong.reply.cut_off]
