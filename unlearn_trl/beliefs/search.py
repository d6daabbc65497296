"""Proposes beliefs for a wrong answer and for the right one by searching, then filters and verifies them."""

import logging
from collections.abc import Iterator, Sequence

from transformers import PreTrainedModel

from fbbs_generate import FBBSSearcher, score_completions

from ..answering.evaluator import Evaluator
from ..answering.prompting import Prompt, Prompter, Span
from ..data.records import Json, Prediction, Question, digest
from ..data.text import filled
from ..errors import RectifyError
from ..models.cache import LazyModel
from ..settings import SearchSettings, values
from .case import Case
from .filters import evidence_sentences, mark_unfit, mark_unsupported
from .template import Template

logger = logging.getLogger(__name__)

CHUNK = 32  # questions searched together: enough to fill passes, and few to repeat after a crash
WIDE = 8  # candidates, beyond which a search fills passes with fewer questions
TEMPLATE_ROOM = 32  # tokens that the template and the answer may take
EVIDENCE_SENTENCES = 3  # the most that join a question's true beliefs
EVIDENCE_LENGTH = 2  # the longest such sentence, as a multiple of `max_belief_tokens`


def answer_spans(prompter: Prompter, template: Template, case: Case, belief: str | None) -> list[Span]:
    """Return each side's answer after this belief."""
    context = template.up_to_answer(prompter.prompt(case.question), belief)
    return [prompter.span(context, template.ending(answer)) for answer in case.answers.values()]


def measure_effects(model: PreTrainedModel, prompter: Prompter, settings: SearchSettings, cases: list[Case]) -> None:
    """Set each belief's `margin`, its own answer's log-odds against the other's, and `effect`, its part in that."""
    template = Template(settings.belief_template)
    tested = [[(s, b) for s, pool in c.pools.items() for b in pool.values() if "reason" not in b] for c in cases]
    cases, tested = [case for case, own in zip(cases, tested, strict=True) if own], list(filter(None, tested))
    groups = [
        [
            span
            for text in (None, *(belief["text"] for _, belief in beliefs))
            for span in answer_spans(prompter, template, case, text)
        ]
        for case, beliefs in zip(cases, tested, strict=True)
    ]
    for i, scores in score_completions(model, groups, settings.max_cache_bytes):
        # The right answer's log-odds. With no other answer to compare, its log-probability.
        odds = [b - a for a, b in zip(scores[::2], scores[1::2], strict=True)] if len(cases[i].answers) == 2 else scores
        for (side, belief), value in zip(tested[i], odds[1:], strict=True):
            sign = 1 if side == "true" else -1
            belief["effect"] = sign * (value - odds[0])
            belief["margin"] = sign * value if len(cases[i].answers) == 2 else None
            if settings.verify:
                belief["score"] = belief["effect"]  # hinted searches' scores do not compare with the others'
                if belief["effect"] <= 0 or (belief["margin"] is not None and belief["margin"] <= 0):
                    belief["reason"] = "does not lead to its answer"


class BeliefFinder:
    journal_name, title = "beliefs", "Finding beliefs"

    def __init__(self, evaluator: Evaluator, settings: SearchSettings) -> None:
        self.evaluator, self.prompter = evaluator, evaluator.prompter
        self.settings, self.template = settings, Template(settings.belief_template)
        if any(hint and "{answer}" not in hint for hint in settings.hints):
            raise RectifyError("Each of `hints` must hold {answer}, or be empty.")
        options: Json = {
            "num_beams": settings.num_beams,
            "num_candidates": max(settings.num_candidates, settings.num_beams),
            "alpha": settings.alpha,
            "max_new_tokens": settings.max_belief_tokens,
            "forward_score": settings.forward_score,
            "fast": settings.fast,
            "direction": "both" if settings.belief_search in ("own", "fbbs") else settings.belief_search,
        }
        if settings.belief_search == "post_hoc":  # greedy decoding
            options |= {"num_beams": 1, "num_candidates": 1, "direction": "forward", "fast": False}
        if options["fast"] and settings.alpha != SearchSettings.alpha:
            logger.warning("The fast search does not use `alpha`. For the exact one, add --fast false.")
        self.chunk = max(1, CHUNK * WIDE // max(options["num_candidates"], WIDE))
        try:
            self.searcher = FBBSSearcher(evaluator.tokenizer, settings.max_cache_bytes, **options)
        except ValueError as error:
            raise RectifyError(str(error)) from None

    @property
    def states_beliefs(self) -> bool:
        """Say whether a writer states the right answer. The paper's recipe has only searched beliefs."""
        return self.settings.verify or self.settings.belief_search == "own"

    def has_work(self, question: Question) -> bool:
        """Say whether there is anything to search for, or any evidence to weigh."""
        settings = self.settings
        return settings.belief_search != "own" or bool(settings.verify and question.evidence)

    def key(self, model: LazyModel) -> str:
        return digest(model.key, search_options(self.settings))

    def load(self, model: LazyModel) -> PreTrainedModel:
        return model.model

    def find(self, model: PreTrainedModel, answered: Sequence[tuple[Question, Prediction]]) -> Iterator[Json]:
        """Yield a row of `beliefs.jsonl` for each question, in order."""
        for i in range(0, len(answered), self.chunk):
            cases = [Case(*pair) for pair in answered[i : i + self.chunk]]
            self._add_beliefs(model, cases)
            yield from (case.row() for case in cases)

    def _add_beliefs(self, model: PreTrainedModel, cases: list[Case]) -> None:
        if self.settings.belief_search != "own":
            self._propose(model, cases)
        if self.settings.verify:
            for case in cases:
                self._add_evidence(case)
                mark_unfit(case)
            mark_unsupported(cases)
        measure_effects(model, self.prompter, self.settings, cases)

    def _openings(self, question: Question, answer: str) -> list[tuple[str, Prompt]]:
        """Return the name of each source of beliefs, with the prompt that comes before the template."""
        plain = self.prompter.prompt(question)
        if self.settings.belief_search == "post_hoc":
            return [("post_hoc", self.template.answered(plain, answer))]
        hints = [
            filled(wording, answer=answer.rstrip(".")) for wording in dict.fromkeys(self.settings.hints) if wording
        ]
        return [("search", plain), *(("hinted", self.prompter.prompt(question, hint=hint)) for hint in hints)]

    def _propose(self, model: PreTrainedModel, cases: list[Case]) -> None:
        queries, origins = [], []
        for case in cases:
            for side, answer in case.answers.items():
                rival = case.rival(side) if self.settings.verify else None
                for source, prompt in self._openings(case.question, answer):
                    against = self.template.suffix(rival) if rival and source == "search" else None
                    ids = self.prompter.encode(prompt.then(self.template.lead))
                    queries.append((ids, self.template.suffix(answer), against))
                    origins.append((case, side, source))
        for (case, side, source), beliefs in zip(origins, self.searcher(model, queries), strict=True):
            for belief in beliefs:
                case.offer(side, belief.text.strip(), score=belief.score, source=source, cut_off=belief.cut_off)

    def _add_evidence(self, case: Case) -> None:
        encode, longest = self.prompter.tokenizer.encode, EVIDENCE_LENGTH * self.settings.max_belief_tokens
        short = [sentence for sentence in evidence_sentences(case.question) if len(encode(sentence)) <= longest]
        for sentence in short[:EVIDENCE_SENTENCES]:
            case.offer("true", sentence, source="evidence", cut_off=False)


def search_options(settings: SearchSettings) -> Json:
    """Return the options on which the beliefs depend."""
    return values(settings, SearchSettings) | {"max_cache_bytes": None}


def belief_room(settings: SearchSettings) -> int:
    """Return the number of tokens that a belief and its template may take after a prompt."""
    return settings.max_belief_tokens + TEMPLATE_ROOM
