"""The rows that keep a right answer right."""

import re
from dataclasses import replace
from itertools import islice

from ..loss.rows import Row
from ..methods.row_maker import RowMaker
from ..questions.records import Prediction, Question
from ..questions.words import holds_answer


def retained_rows(maker: RowMaker, question: Question, given: Prediction | None) -> list[Row]:
    """Retain the answer as the model gave it. Beside pairs the model is never asked, so the data's answer stands in."""
    if given is None:
        row = replace(maker.right_answer(question), role="retain")
    else:
        ends = not maker.prompter.ranks(question) and not given.cut_off
        row = maker.reply("retain", question, given.prediction or question.answer, ends)
    return [row, *maker.ranking(question)]


def anchored_reply_rows(maker: RowMaker, question: Question, given: Prediction) -> list[Row]:
    """Both retain and anchor a right reply up to its answer, since one changed token before that can lose it."""
    constants, reply = maker.settings.constants, given.prediction
    ends = (word.end() for word in islice(re.finditer(r"\w\b", reply), constants.chat_answer_words))  # or all of it
    said = reply[: next((end for end in ends if holds_answer(question, reply[:end])), None)] or question.answer
    retained = replace(maker.reply("retain", question, said), emphasis=constants.chat_retain_emphasis)
    return [retained, maker.reply("anchor", question, said)]
