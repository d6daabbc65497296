"""The paper's objective, Equation 9, and the rows that it is taken over."""

from torch import Tensor

from ..beliefs.case import is_cut_short
from .row_maker import RowMaker, WrongAnswer
from .rows import Row


def equation_9(
    spurious: Tensor, num_spurious: float, true: Tensor, num_true: float, beta: float, suppress_weight: float = 1.0
) -> Tensor:
    """Return -(E[L(y_inc, b | x)] - beta * E[L(y_cor, b | x)]), whose minimum is the paper's arg max.

    `spurious` holds L for each spurious belief b with the wrong answer, and `true` for each true belief with the right
    one. A step may take several batches, so the expectations divide by the numbers of rows in the whole step. A bounded
    `suppress_loss`, such as NPO, stands in for L in the first term.
    """
    suppress = suppress_weight * spurious.sum() / num_spurious
    enhance = beta * true.sum() / num_true
    return -(suppress - enhance)


def usable_beliefs(maker: RowMaker, wrong: WrongAnswer) -> tuple[list[str], list[str]]:
    """Return the true and the spurious beliefs to train on, unfiltered, since a user may have written them."""
    true, spurious = (wrong.texts(side)[: maker.settings.num_beliefs] for side in ("true", "spurious"))
    if is_cut_short(wrong.reply) or not maker.said(wrong):
        spurious = []
    if not maker.settings.is_paper:
        return true, spurious
    return true[: len(spurious)], spurious[: len(true)]  # Equation 9 has as many rows on each side


def belief_rows(maker: RowMaker, wrong: WrongAnswer) -> list[Row]:
    true, spurious = usable_beliefs(maker, wrong)
    enhanced = [maker.belief("enhance", wrong.question, text, wrong.question.answer) for text in true]
    return enhanced + [maker.belief("suppress", wrong.question, text, maker.said(wrong)) for text in spurious]
