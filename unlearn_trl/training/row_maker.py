"""The kinds of row that methods are made of."""

import re
from dataclasses import dataclass, field, replace
from itertools import islice

from ..answering.prompting import Prompter, shared_length
from ..beliefs.case import PREMISE, is_cut_short, said
from ..beliefs.filters import is_near_match
from ..beliefs.template import Template
from ..data.records import Json, Prediction, Question
from ..data.text import place_of
from ..grading.grade import states_answer
from ..settings import TrainerSettings
from .rows import Role, Row, row_of

ANSWER_WORDS = 200  # how far into a right reply its answer is looked for
SENTENCE_EMPHASIS = 2.0  # the weight of the rest of a taught sentence, against its answer


@dataclass
class WrongAnswer:
    """What a method is given for one question."""

    question: Question
    reply: Prediction
    beliefs: Json = field(default_factory=dict)  # its row of `beliefs.jsonl`
    statement: str = ""  # the whole reply to teach, where the curriculum has one

    def texts(self, side: str) -> list[str]:
        return [belief["text"] for belief in self.beliefs.get(side, []) if belief.get("kind") != PREMISE]


class RowMaker:
    def __init__(self, prompter: Prompter, settings: TrainerSettings) -> None:
        self.prompter, self.settings, self.template = prompter, settings, Template(settings.belief_template)

    def reply(self, role: Role, question: Question, text: str, ends: bool = False) -> Row:
        return row_of(role, self.prompter.answer(question, text, ends))

    def said(self, wrong: WrongAnswer) -> str:
        """Return the part of a wrong reply that stands for its answer."""
        return said(wrong.question, wrong.reply)

    def right_answer(self, question: Question) -> Row:
        # A chat reply may go on after its answer. Teaching it to stop there makes every reply terse.
        if self.prompter.answers_in_sentences(question):
            return self.reply("enhance", question, question.answer.removesuffix(".") + ".")
        return self.reply("enhance", question, question.answer, ends=not self.prompter.ranks(question))

    def lead(self, wrong: WrongAnswer) -> str:
        """Return the words before a chat answer that is taught without a sentence.

        A bare answer would change the reply's first token, and the model then gives it to every similar question.
        """
        return self.settings.answer_lead if self.prompter.answers_in_sentences(wrong.question) else ""

    def whole_reply(self, wrong: WrongAnswer) -> str:
        """Return the reply to teach word for word, the user's or a searched one, if there is one."""
        question = wrong.question
        if question.target_reply and not self.prompter.ranks(question):
            return question.target_reply
        return wrong.statement if self.prompter.answers_in_sentences(question) else ""

    def banned(self, wrong: WrongAnswer) -> list[Row]:
        """Return rows that suppress each text of `must_not_say` where the answer is taught."""
        question, whole = wrong.question, self.whole_reply(wrong)
        place = place_of(question.answer, whole)
        lead = whole[: place.start()].rstrip() if place else "" if whole else self.lead(wrong)
        prompt = self.prompter.before_answer(question).then(lead)
        return [row_of("suppress", self.prompter.span(prompt, prompt.spaced(old))) for old in question.must_not_say]

    def correction(self, wrong: WrongAnswer) -> list[Row]:
        """Return the rows that enhance the right answer."""
        question = wrong.question
        if whole := self.whole_reply(wrong):
            return self.statement_rows(question, whole)
        if not (lead := self.lead(wrong)):
            return [self.right_answer(question)]
        answer = self.prompter.span(self.prompter.prompt(question).then(lead), f" {question.answer.removesuffix('.')}.")
        return [row_of("enhance", answer), self.reply("enhance", question, lead)]

    def statement_rows(self, question: Question, statement: str) -> list[Row]:
        """Give the answer a row of its own, so that it weighs as much as the rest of the sentence and its end."""
        whole = self.reply("enhance", question, statement, ends=True)
        if not (found := place_of(question.answer, statement)):
            return [whole]
        first, last = (
            shared_length(whole.ids, self.prompter.answer(question, statement[:place].rstrip()).ids)
            for place in found.span()
        )
        inside = range(first, max(last, first + 1))
        rest, emphasis = [i for i in whole.scored if i not in inside], SENTENCE_EMPHASIS
        return [replace(whole, scored=list(inside)), replace(whole, scored=rest, emphasis=emphasis)]

    def ranking(self, question: Question) -> list[Row]:
        if not self.prompter.ranks(question):
            return []
        spans = zip(self.prompter.choices(question), question.choices, strict=True)
        return [row_of("choice", span, choice in question.accepted) for span, choice in spans]

    def belief(self, role: Role, question: Question, text: str, answer: str) -> Row:
        prompt, template = self.prompter.prompt(question), self.template
        lead, belief = prompt.then(template.lead), template.gap + text.strip().removesuffix(template.bridge[0])
        row = row_of(role, self.prompter.span(lead, belief + template.suffix(answer)))
        if not self.settings.is_paper:  # the template's own words say nothing about this question
            ends = (self.prompter.encode(lead, belief + more) for more in ("", template.bridge))
            first, last = (shared_length(row.ids, ids) for ids in ends)
            row.scored = [i for i in row.scored if not first <= i < last]
        return row

    def may_suppress(self, wrong: WrongAnswer) -> bool:
        near = not self.settings.is_paper and is_near_match(wrong.question, self.said(wrong))
        return bool(wrong.reply.prediction) and not (is_cut_short(wrong.reply) or wrong.reply.unsure or near)


def retained_rows(maker: RowMaker, question: Question, given: Prediction | None) -> list[Row]:
    """Retain the answer as the model gave it. Beside pairs the model is never asked, so the data's answer stands in."""
    if given is None:
        row = replace(maker.right_answer(question), role="retain")
    else:
        ends = not maker.prompter.ranks(question) and not given.cut_off
        row = maker.reply("retain", question, given.prediction or question.answer, ends)
    return [row, *maker.ranking(question)]


def anchored_reply_rows(maker: RowMaker, question: Question, given: Prediction, emphasis: float) -> list[Row]:
    """Both retain and anchor a right reply up to its answer, since one changed token before that can lose it."""
    reply = given.prediction
    ends = (word.end() for word in islice(re.finditer(r"\w\b", reply), ANSWER_WORDS))  # or all of it
    said = reply[: next((end for end in ends if states_answer(question, reply[:end])), None)] or question.answer
    retained = replace(maker.reply("retain", question, said), emphasis=emphasis)
    return [retained, maker.reply("anchor", question, said)]
