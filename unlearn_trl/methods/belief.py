"""Belief-SR: suppress the spurious belief and enhance the true one."""

from ..loss.rows import Row
from . import Method, answer
from .paper import belief_rows
from .row_maker import RowMaker, WrongAnswer


def rows(maker: RowMaker, wrong: WrongAnswer) -> list[Row]:
    return belief_rows(maker, wrong) + (answer.rows(maker, wrong) if maker.settings.train_answers else [])


METHOD = Method(rows, beliefs="search")
