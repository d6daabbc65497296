"""The tests that a premise must pass. Each reads the model's probabilities, and none decides whether it is true."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from statistics import mean
from typing import NamedTuple

from transformers import PreTrainedModel

from fbbs_generate import context_length, score_completions

from ..answering.prompting import Prompt, Prompter, Span
from ..data.records import Question
from ..data.text import filled
from ..settings import SearchSettings
from .claims import NOBODY, RECALL_QUESTIONS, Claim, Inquiry, cuts, recall_prompt
from .filters import content
from .subjects import Rarity
from .template import Template

HELD = (0.05, 0.5)  # the least probability of each of a premise's words, and of its last word
SPECIFIC = 0.5  # the most of that probability that may remain when the subject is `NOBODY`
COMPLETE = 0.005  # the least probability of a full stop after a premise
LEAST_EFFECT = 1.0  # of a premise on the answer, in nats
QUESTION_FRAMES = ("{question}", "Here is a quiz question. {question}", "{question} I need to know for my work.")
GROUP = 64  # spans that compute their common beginning once


class Trial(NamedTuple):
    question: Question
    answer: str
    claim: Claim
    rivals: list[str]  # to the claim's last word


class Experiments:
    def __init__(self, model: PreTrainedModel, prompter: Prompter, settings: SearchSettings) -> None:
        self.model, self.prompter, self.settings = model, prompter, settings
        self.template = Template(settings.belief_template)
        self._recall_prompt = cache(partial(recall_prompt, prompter))

    def _scores(self, spans: Sequence[Span]) -> list[float]:
        """Return each completion's log-probability. One that does not fit the model's context has none."""
        alike, limit = defaultdict[int, list[int]](list), context_length(self.model) or math.inf
        for i, span in enumerate(spans):
            if len(span.ids) <= limit:
                alike[span.ids[0]].append(i)
        parts = [own[i : i + GROUP] for own in alike.values() for i in range(0, len(own), GROUP)]
        groups, found = [[spans[i] for i in part] for part in parts], dict[int, float]()
        for number, scores in score_completions(self.model, groups, self.settings.max_cache_bytes):
            found |= dict(zip(parts[number], scores, strict=True))
        return [found.get(i, -math.inf) for i in range(len(spans))]

    def recall(self, subject: str, wording: int = 0) -> Prompt:
        return self._recall_prompt(RECALL_QUESTIONS[wording], subject)

    def fits(self, claims: list[tuple[Inquiry, Claim]]) -> list[float]:
        """Return the log-probability of each claim's last word, were it about nobody in particular."""
        prompt, nobody = self.recall(NOBODY), NOBODY
        return self._scores([claim.about(nobody, i.subject).span(self.prompter, prompt) for i, claim in claims])

    def _stops(self, claims: list[tuple[Inquiry, Claim]]) -> list[float]:
        """Return the probability of a full stop after each claim, where the template asks for a concise fact."""
        stated = [self.recall(i.subject).then(self.template.lead).then(claim.text) for i, claim in claims]
        return [math.exp(score) for score in self._scores([self.prompter.span(prompt, ".") for prompt in stated])]

    def held(self, claims: list[tuple[Inquiry, Claim]]) -> dict[tuple[Inquiry, Claim], float]:
        """Return the claims that the model makes with the question absent, with their least likely word's probability.

        A last word that it would supply for any subject, as "States" after "United", does not count. Nor does one
        after which the sentence could not end, as in "Vaduz is the capital".
        """
        steps = list(dict.fromkeys((i, cut) for i, claim in claims for cut in i.after_subject(claim.text)))
        scores = self._scores([cut.span(self.prompter, self.recall(i.subject)) for i, cut in steps])
        last = {pair: math.exp(score) for pair, score in zip(steps, scores, strict=True)}
        least = {(i, claim): min(last[i, cut] for cut in i.after_subject(claim.text)) for i, claim in claims}
        likely = [p for p in claims if last[p] >= HELD[1] and least[p] >= HELD[0]]
        likely = [p for p, stop in zip(likely, self._stops(likely), strict=True) if stop >= COMPLETE]
        again = self._scores([claim.span(self.prompter, self.recall(i.subject, 1)) for i, claim in likely])
        return {
            pair: least[pair]
            for pair, score, fit in zip(likely, again, self.fits(likely), strict=True)
            if math.exp(score) >= HELD[1] and math.exp(fit) <= SPECIFIC * last[pair]
        }

    def _wordings(self, question: Question, asked: Prompt, answer: str, statement: str) -> list[Span]:
        """Return the answer after the statement in the template, and after it as the reply's first sentence."""
        prompter = self.prompter
        reasoned = self.template.up_to_answer(asked, statement)
        told = asked.then(statement + ".")
        told = told.then(prompter.settings.answer_lead if prompter.ranks(question) else "")
        return [prompter.span(reasoned, self.template.ending(answer)), prompter.span(told, told.spaced(answer))]

    def effects(self, trials: Sequence[Trial]) -> list[float]:
        """Return how far rival words lower each answer's log-probability, under the wording where they do so less.

        Some rivals lead to the same answer, as "Spain" for "France" to "Europe". So only the stronger half count.
        """
        prompts = [self.prompter.prompt(trial.question) for trial in trials]
        spans = [
            span
            for (question, answer, claim, rivals), asked in zip(trials, prompts, strict=True)
            for word in (claim.word, *rivals)
            for span in self._wordings(question, asked, answer, claim.lead + word)
        ]
        scores, found = iter(self._scores(spans)), []
        for trial in trials:
            own, *others = every = [(next(scores), next(scores)) for _ in range(1 + len(trial.rivals))]
            measured = others and all(math.isfinite(sum(pair)) for pair in every)
            falls = sorted(min(own[i] - other[i] for i in (0, 1)) for other in others)
            found.append(mean(falls[len(falls) // 2 :]) if measured else 0.0)
        return found

    def confidences(self, inquiries: list[Inquiry], rarity: Rarity) -> dict[Inquiry, float]:
        """Return the mean probability of each answer's rarest new word, over several wordings of the question."""
        frames, spans = QUESTION_FRAMES, dict[Inquiry, list[Span]]()
        for inquiry in inquiries:
            question, every = inquiry.question, cuts(inquiry.answer)
            if new := [cut for cut in every if content(cut.word) - content(question.question)] or every:
                claim = max(new, key=lambda cut: rarity.of(cut.word))
                asked = (replace(question, question=filled(frame, question=question.question)) for frame in frames)
                spans[inquiry] = [claim.span(self.prompter, self.prompter.before_answer(q)) for q in asked]
        scores = iter(self._scores([span for own in spans.values() for span in own]))
        return {inquiry: mean(math.exp(next(scores)) for _ in frames) for inquiry in spans}
