"""Finds premises: statements that lack the answer, that the model holds with the question absent, and that sway it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from transformers import PreTrainedModel

from fbbs_generate import FBBSSearcher

from ..answering.prompting import Prompt, Prompter
from ..data.records import Question
from ..data.text import capitalised, word_spans
from ..settings import SearchSettings
from .case import PREMISE, Belief, Case
from .claims import NOBODY, Claim, Inquiry
from .filters import content
from .premise_tests import HELD, LEAST_EFFECT, Experiments, Trial
from .subjects import Rarity, find_subjects, whole_name
from .template import Template

RIVALS = 6  # other last words, against which a premise's effect is measured
WORD_TOKENS = 3  # the longest such word
TESTED = 4  # candidates for each answer whose effect is measured
GUESS_BELOW = 0.5  # an answer without a premise is called a guess below this probability


class Reason(NamedTuple):
    """Why the model gives an answer."""

    premise: Belief | None
    confidence: float | None  # the answer's mean probability under several wordings

    @property
    def no_premise(self) -> str | None:
        """Return what to say in the place of a premise."""
        if self.premise:
            return None
        if self.confidence is None:
            return "No premise found."
        few, share = self.confidence < GUESS_BELOW, f"{self.confidence:.0%}"
        why = (
            f"few wordings ({share}), so it is guessing" if few else f"most wordings ({share}), so it has memorised it"
        )
        return f"No premise found. The model gives this answer under {why}."


class PremiseFinder:
    def __init__(
        self, model: PreTrainedModel, prompter: Prompter, settings: SearchSettings, searcher: FBBSSearcher
    ) -> None:
        self.model, self.prompter, self.settings, self.searcher = model, prompter, settings, searcher
        self.template = Template(settings.belief_template)
        self.experiments = Experiments(model, prompter, settings)
        self.rarity = Rarity.of_model(model, prompter.tokenizer)

    def inquiries(self, cases: Sequence[Case]) -> dict[Inquiry, Case]:
        """Leave out the cases with an empty answer, or a question with no words."""
        questions = [case.question for case in cases if case.own_side in case.answers]
        subjects = find_subjects(self.model, self.prompter, self.rarity, questions, {})
        return {
            Inquiry.of(
                case.question, case.answers[case.own_side], whole_name(case.question.question, subject).text
            ): case
            for case in cases
            if (subject := subjects.get(case.question.id))
        }

    def reasons(self, cases: Sequence[Case]) -> list[Reason]:
        """Return for each case the premise behind the model's answer, if there is one, and how sure the model is."""
        asked = self.inquiries(cases)
        found, confidences = self.premises(list(asked)), self.experiments.confidences(list(asked), self.rarity)
        further = {_further(inquiry, Claim.of(premise["text"])): premise for inquiry, premise in found.items()}
        for inquiry, deeper in self.premises(list(further)).items():
            if deeper["held"] >= HELD[1]:  # a second step multiplies the doubt
                further[inquiry]["because"] = deeper["text"]
        by_id = {case.question.id: Reason(found.get(own), confidences.get(own)) for own, case in asked.items()}
        return [by_id.get(case.question.id, Reason(None, None)) for case in cases]

    def _likeliest(self, prompts: list[tuple[Prompt, Inquiry]], count: int, tokens: int) -> list[list[str]]:
        """Return each prompt's likeliest continuations that hold no word which its inquiry bans."""
        searcher = FBBSSearcher(
            self.prompter.tokenizer, self.settings.max_cache_bytes, num_beams=count, num_candidates=count,
            max_new_tokens=tokens, direction="forward", fast=True,
        )  # fmt: skip
        queries = [(self.prompter.encode(prompt), ".", None) for prompt, _ in prompts]
        found = searcher(self.model, queries, [inquiry.refuses for _, inquiry in prompts])
        return [[belief.text for belief in beliefs] for beliefs in found]

    def searched(self, inquiries: list[Inquiry]) -> list[list[str]]:
        """Search between the question and its answer for what the model goes on to say of the subject."""
        queries = []
        for inquiry in inquiries:
            prompt = self.prompter.prompt(inquiry.question)
            if self.settings.belief_search == "post_hoc":
                prompt = self.template.answered(prompt, inquiry.answer)
            lead = prompt.then(self.template.lead).then(_named(inquiry))
            queries.append((self.prompter.encode(lead), self.template.suffix(inquiry.answer), None))
        found = self.searcher(self.model, queries, [inquiry.refuses for inquiry in inquiries])
        return [[belief.text for belief in beliefs] for beliefs in found]

    def recalled(self, inquiries: list[Inquiry]) -> list[list[str]]:
        """Return the same with the question absent."""
        prompts = [(self.experiments.recall(inquiry.subject).then(_named(inquiry)), inquiry) for inquiry in inquiries]
        return self._likeliest(prompts, self.settings.num_beams, self.settings.max_belief_tokens)

    def premises(self, inquiries: list[Inquiry]) -> dict[Inquiry, Belief]:
        """Return, for those that have one, the held statement with the greatest effect."""
        claims = {
            (inquiry, claim): source
            for source, propose in (("search", self.searched), ("recall", self.recalled))
            for inquiry, endings in zip(inquiries, propose(inquiries), strict=True)
            for ending in endings
            for claim in inquiry.claims(_named(inquiry) + ending)
        }
        held, tested = self.experiments.held(list(claims)), list[tuple[Inquiry, Claim]]()
        for inquiry in inquiries:
            own = sorted((pair for pair in held if pair[0] is inquiry), key=lambda pair: -held[pair])
            tested += own[:TESTED]
        # The model's next choices for the subject itself agree with the claim, as "Normandy" does with "France".
        rivals = self._other_words([(i, claim.about(NOBODY, i.subject)) for i, claim in tested])
        trials = [Trial(i.question, i.answer, claim, others) for (i, claim), others in zip(tested, rivals, strict=True)]
        found: dict[Inquiry, Belief] = {}
        for (inquiry, claim), others, effect in zip(tested, rivals, self.experiments.effects(trials), strict=True):
            if effect >= max(LEAST_EFFECT, found.get(inquiry, {}).get("effect", 0)):
                found[inquiry] = _entry(inquiry, claim, claims[inquiry, claim], effect)
                found[inquiry] |= {"held": held[inquiry, claim], "rivals": others}
        return found

    def _other_words(self, blanks: list[tuple[Inquiry, Claim]]) -> list[list[str]]:
        """Return the likeliest words that could stand in place of each claim's last."""
        found, prompt = [], self.experiments.recall(NOBODY)
        prompts = [(prompt.then(c.lead.rstrip()), i.without(c.text).without_subject()) for i, c in blanks]
        for texts in self._likeliest(prompts, 2 * RIVALS, WORD_TOKENS):
            firsts = (text[slice(*spans[0])] for text in texts if (spans := word_spans(text)))
            found.append([word for word in dict.fromkeys(firsts) if content(word)][:RIVALS])
        return found


def _entry(inquiry: Inquiry, claim: Claim, source: str, effect: float) -> Belief:
    scores = {"score": effect, "effect": effect, "margin": None}
    return {"text": claim.text, "kind": PREMISE, "source": source, "subject": inquiry.subject, **scores}


def _named(inquiry: Inquiry) -> str:
    """Return the subject as the question names it, with its article, to begin a sentence."""
    named = re.search(rf"(\b(?:an?|the) )?{re.escape(inquiry.subject)}", inquiry.question.question, re.IGNORECASE)
    return capitalised(named[0] if named else inquiry.subject)


def _further(inquiry: Inquiry, claim: Claim) -> Inquiry:
    """Ask in turn why the model ends the premise as it does."""
    question = Question(inquiry.question.id, f"Complete the sentence: {claim.lead.rstrip()}", claim.word)
    return replace(inquiry.without(claim.text), question=question, answer=claim.text)
