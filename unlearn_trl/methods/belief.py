"""Belief-SR: suppress the spurious belief and enhance the true one."""

from ..beliefs.case import premise_of
from ..beliefs.inquiry import Claim, recall_prompt
from ..loss.rows import Role, Row, row_of
from . import Method, answer
from .paper import belief_rows
from .row_maker import RowMaker, WrongAnswer

ROLES: dict[str, Role] = {"true": "enhance", "spurious": "suppress"}


def premise_rows(maker: RowMaker, wrong: WrongAnswer) -> list[Row]:
    """Train each side's premise where the model holds it, with the question absent."""
    found, prompter = [], maker.prompter
    for side, role in ROLES.items():
        if premise := premise_of(wrong.beliefs.get(side, [])):
            prompt = recall_prompt(prompter, maker.settings.constants.recall_questions[0], premise["subject"])
            found.append(row_of(role, Claim.of(premise["text"]).span(prompter, prompt)))
    return found


def rows(maker: RowMaker, wrong: WrongAnswer) -> list[Row]:
    answers = answer.rows(maker, wrong) if maker.settings.train_answers else []
    return belief_rows(maker, wrong) + answers + premise_rows(maker, wrong)


METHOD = Method(rows, beliefs="search")
