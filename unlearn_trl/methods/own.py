"""A method that the user wrote: a function from one wrong question to pairs."""

from collections.abc import Iterable

from ..errors import RectifyError
from ..loss.rows import Row
from ..questions.records import SIDES
from ..user_code import OwnFunction
from .pairs import PAIR, pair_examples
from .row_maker import RowMaker, WrongAnswer

OFFERED = ("question", "answer", "prediction", "choices", "evidence", *SIDES)


class OwnMethod:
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
