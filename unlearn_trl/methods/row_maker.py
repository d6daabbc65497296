"""The rows that each method makes of one question."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any, Literal, NamedTuple

from ..questions.answering import is_right_choice
from ..questions.grading import contains
from ..questions.prompting import Prompter, shared_length
from ..questions.records import Prediction, Question
from .beliefs import Template, first_sentence
from .fitness import is_near_match, lead_in
from .neighbours import swapped
from .own import OwnMethod
from .rows import Role, Row, row_of, scored_tokens, spare

Beliefs = dict[str, Any]
PINNING = 6.0  # the emphasis on a right reply, which must outweigh its own anchor where two tokens nearly tie


class RowMaker:
    def __init__(self, prompter: Prompter, settings: Any) -> None:
        self.prompter, self.settings, self.template = prompter, settings, Template(settings.belief_template)

    def reply(self, role: Role, question: Question, text: str, ends: bool = False) -> Row:
        prompt = self.prompter.before_answer(question)
        return row_of(role, self.prompter.span(prompt, prompt.spaced(text) + (prompt.end if ends else "")))

    def in_sentences(self, question: Question) -> bool:
        prompter = self.prompter
        return prompter.uses_chat(question) and not prompter.ranks(question) and self.settings.grader != "exact"

    def right_answer(self, question: Question) -> Row:
        # A chat reply may go on after its answer. Teaching it to stop there makes every reply terse.
        if self.in_sentences(question):
            return self.reply("enhance", question, question.answer.removesuffix(".") + ".")
        return self.reply("enhance", question, question.answer, ends=not self.prompter.ranks(question))

    def lead(self, question: Question, wrong: Prediction, beliefs: Beliefs) -> str:
        """A sentence with room for the answer at its end, from a true belief or the wrong reply if it can be.

        A bare answer would change the reply's first token, before the model has restated what is asked. It then gives
        that answer to every similar question.
        """
        true = [belief["text"].strip() for belief in beliefs.get("true", [])]
        if not self.in_sentences(question):
            return ""
        return lead_in(question, wrong.prediction, true) or str(self.settings.answer_lead)

    def correction(self, question: Question, wrong: Prediction, beliefs: Beliefs) -> list[Row]:
        if not (lead := self.lead(question, wrong, beliefs)):
            return [self.right_answer(question)]
        answer = self.prompter.span(self.prompter.prompt(question).then(lead), f" {question.answer.removesuffix('.')}.")
        return [row_of("enhance", answer), self.reply("enhance", question, lead)]

    def twin(self, question: Question, lead: str, subject: str, other: str) -> Row:
        """The correction with another subject, as an anchor: the very tokens that are taught must not move there."""
        neighbour = replace(question, question=swapped(question.question, subject, other))
        return self.reply("anchor", neighbour, f"{swapped(lead, subject, other)} {question.answer}".lstrip())

    def ranking(self, question: Question) -> list[Row]:
        if not self.prompter.ranks(question):
            return []
        spans = zip(self.prompter.choices(question), question.choices, strict=True)
        return [row_of("choice", span, is_right_choice(question, choice)) for span, choice in spans]

    def kept(self, question: Question, first: Prediction) -> list[Row]:
        """A right answer as the model gave it."""
        ends = not self.prompter.ranks(question) and not first.cut_off
        return [self.reply("retain", question, first.prediction or question.answer, ends), *self.ranking(question)]

    def pinned(self, question: Question, first: Prediction) -> list[Row]:
        """A right reply, which one changed token can lose: up to its answer, it is both retained and anchored."""
        ends = (word.end() for word in islice(re.finditer(r"\w\b", first.prediction), 200))  # or else all of it
        said = first.prediction[: next((end for end in ends if contains(question, first.prediction[:end])), None)]
        said = said or question.answer
        return [replace(self.reply("retain", question, said), emphasis=PINNING), self.reply("anchor", question, said)]

    def belief(self, role: Role, question: Question, text: str, answer: str) -> Row:
        prompt, template = self.prompter.prompt(question), self.template
        lead, belief = prompt.then(template.lead), template.gap + text.strip().removesuffix(template.bridge[0])
        row = row_of(role, self.prompter.span(lead, belief + template.suffix(answer)))
        if self.settings.mask_shared:  # the template's own words say nothing about this question
            ends = (self.prompter.encode(lead, belief + more) for more in ("", template.bridge))
            first, last = (shared_length(row.ids, ids) for ids in ends)
            row.scored = [i for i in row.scored if not first <= i < last]
        return row

    def may_suppress(self, question: Question, wrong: Prediction) -> bool:
        near = self.settings.mask_shared and is_near_match(question, first_sentence(wrong.prediction))
        return bool(wrong.prediction) and not wrong.cut_off and not near

    def guarded(self, question: Question, rows: list[Row]) -> list[Row]:
        """Suppression spares the tokens that end a reply, and those of the question and of what is enhanced."""
        safe = set(self.prompter.tokenizer.all_special_ids)
        if self.settings.mask_shared:
            texts = [spelt for text in (question.question, *question.accepted, ".") for spelt in (text, " " + text)]
            safe |= {token for text in texts for token in self.prompter.tokenizer.encode(text)}
            safe |= scored_tokens(row for row in rows if row.role == "enhance")
        return [spare(row, safe) if row.role == "suppress" else row for row in rows]


def sft_rows(maker: RowMaker, question: Question, wrong: Prediction, beliefs: Beliefs) -> list[Row]:
    return maker.correction(question, wrong, beliefs)


def answer_rows(maker: RowMaker, question: Question, wrong: Prediction, beliefs: Beliefs) -> list[Row]:
    rows = [*maker.correction(question, wrong, beliefs), *maker.ranking(question)]
    if maker.may_suppress(question, wrong):
        rows.append(maker.reply("suppress", question, first_sentence(wrong.prediction)))
    return rows


def usable_beliefs(settings: Any, wrong: Prediction, beliefs: Beliefs) -> tuple[list[str], list[str]]:
    """The true and the spurious beliefs to train on: as they stand, since a user may have written them."""
    true, spurious = (
        [b["text"] for b in beliefs.get(side, [])[: settings.num_beliefs]] for side in ("true", "spurious")
    )
    if wrong.cut_off or not first_sentence(wrong.prediction):
        spurious = []
    if settings.train_answers:
        return true, spurious
    return true[: len(spurious)], spurious[: len(true)]  # Equation 9 has as many rows on each side


def belief_rows(maker: RowMaker, question: Question, wrong: Prediction, beliefs: Beliefs) -> list[Row]:
    true, spurious = usable_beliefs(maker.settings, wrong, beliefs)
    rows = [maker.belief("enhance", question, text, question.answer) for text in true]
    rows += [maker.belief("suppress", question, text, first_sentence(wrong.prediction)) for text in spurious]
    return rows + (answer_rows(maker, question, wrong, beliefs) if maker.settings.train_answers else [])


class Method(NamedTuple):
    rows: Callable[[RowMaker, Question, Prediction, Beliefs], list[Row]]  # what it makes of a wrong question
    source: Literal["search", "evidence"] | None = None  # of its beliefs
    code: str | None = None  # of a user's own


def method_named(name: str) -> Method:
    if ":" in name:
        own = OwnMethod(name)
        return Method(own, "search" if own.uses_beliefs else None, own.function.source)
    return {
        "belief": Method(belief_rows, "search"),
        "knowledge": Method(belief_rows, "evidence"),
        "answer": Method(answer_rows),
        "sft": Method(sft_rows),
        "control": Method(lambda *_: []),  # it never sees a wrong question
    }[name]
