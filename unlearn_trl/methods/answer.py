"""Answer-SR: suppress the wrong answer and enhance the right one."""

from ..loss.rows import Row
from . import Method
from .row_maker import RowMaker, WrongAnswer


def rows(maker: RowMaker, wrong: WrongAnswer) -> list[Row]:
    suppressed = [maker.reply("suppress", wrong.question, maker.said(wrong))] if maker.may_suppress(wrong) else []
    return [*maker.correction(wrong), *maker.ranking(wrong.question), *suppressed]


METHOD = Method(rows)
