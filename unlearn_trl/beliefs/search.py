"""Proposes beliefs for a wrong answer and for the right one by searching, then filters and verifies them."""

from collections.abc import Iterator, Sequence
from typing import Any

from fbbs_generate import FBBSSearcher

from ..constants import BeliefConstants, PremiseConstants
from ..errors import RectifyError
from ..keys import digest, key_values
from ..models import LazyModel
from ..questions.prompting import Prompt, Prompter, filled
from ..questions.records import Prediction, Question
from ..settings import DEFAULTS, SearchSettings
from ..terminal import say
from .case import Case
from .filters import evidence_sentences, mark_unfit
from .premises import PremiseFinder
from .template import Template
from .verify import measure_effects

CHUNK = 32  # questions searched together: enough to fill passes, and few to repeat after a crash
WIDE = 8  # candidates, beyond which a search fills passes with fewer questions
TEMPLATE_ROOM = 32  # tokens that the template and the answer may take


class BeliefFinder:
    journal_name, title = "beliefs", "Searching beliefs"

    def __init__(self, prompter: Prompter, settings: SearchSettings, restatements: bool = True) -> None:
        """Without `restatements`, only premises are searched for, and the rows are not to be stored or trained on."""
        self.restatements = restatements
        self.prompter, self.settings, self.template = prompter, settings, Template(settings.belief_template)
        if any(hint and "{answer}" not in hint for hint in settings.hints):
            raise RectifyError("Each of `hints` must hold {answer}, or be empty.")
        options: dict[str, Any] = {
            "num_beams": settings.num_beams,
            "num_candidates": max(settings.num_candidates, settings.num_beams),
            "alpha": settings.alpha,
            "max_new_tokens": settings.max_belief_tokens,
            "forward_score": settings.forward_score,
            "fast": settings.fast,
            "direction": "both" if settings.belief_search == "fbbs" else settings.belief_search,
        }
        if settings.belief_search == "post_hoc":  # greedy decoding
            options |= {"num_beams": 1, "num_candidates": 1, "direction": "forward", "fast": False}
        if options["fast"] and settings.alpha != DEFAULTS["alpha"]:
            say("The fast search does not use `alpha`. For the exact one, add --fast false.")
        self.chunk = max(1, CHUNK * WIDE // max(options["num_candidates"], WIDE))
        try:
            self.searcher = FBBSSearcher(prompter.tokenizer, settings.max_cache_bytes, **options)
        except ValueError as error:
            raise RectifyError(str(error)) from None

    def key(self, model: LazyModel) -> str:
        return digest(
            model.key,
            key_values(self.settings, SearchSettings, BeliefConstants, PremiseConstants) | {"max_cache_bytes": None},
        )

    def case_key(self, key: str, question: Question, wrong: Prediction) -> str:
        return digest(key, question.key, question.evidence, wrong.prediction)

    def load(self, model: LazyModel) -> Any:
        return model.model

    def find(self, model: Any, answered: Sequence[tuple[Question, Prediction]]) -> Iterator[dict[str, Any]]:
        """Yield a row of `beliefs.jsonl` for each question, in order."""
        constants = self.settings.constants
        premises = PremiseFinder(model, self.prompter, self.settings, self.searcher) if self.settings.premises else None
        for i in range(0, len(answered), self.chunk):
            cases = [Case(*pair, constants) for pair in answered[i : i + self.chunk]]
            if self.restatements:
                self._add_beliefs(model, cases)
            if premises:
                premises.add_to(cases)
            yield from (case.row() for case in cases)

    def _add_beliefs(self, model: Any, cases: list[Case]) -> None:
        self._propose(model, cases)
        for case in cases:
            if self.settings.adds_evidence:
                self._add_evidence(case)
            if self.settings.filters_beliefs:
                mark_unfit(case, self.settings.hints, self.settings.constants)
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

    def _propose(self, model: Any, cases: list[Case]) -> None:
        queries, origins = [], []
        for case in cases:
            for side, answer in case.answers.items():
                rival = case.rival(side) if self.settings.contrast else None
                for source, prompt in self._openings(case.question, answer):
                    against = self.template.suffix(rival) if rival and source == "search" else None
                    ids = self.prompter.encode(prompt.then(self.template.lead))
                    queries.append((ids, self.template.suffix(answer), against))
                    origins.append((case, side, source))
        for (case, side, source), beliefs in zip(origins, self.searcher(model, queries), strict=True):
            for belief in beliefs:
                case.offer(side, belief.text.strip(), score=belief.score, source=source, cut_off=belief.cut_off)

    def _add_evidence(self, case: Case) -> None:
        constants = self.settings.constants
        encode, longest = self.prompter.tokenizer.encode, constants.evidence_length * self.settings.max_belief_tokens
        short = [sentence for sentence in evidence_sentences(case.question) if len(encode(sentence)) <= longest]
        for sentence in short[: constants.evidence_sentences]:
            case.offer("true", sentence, source="evidence", cut_off=False)


def belief_room(settings: SearchSettings) -> int:
    """Return the number of tokens that a belief and its template may take after a prompt."""
    return settings.max_belief_tokens + TEMPLATE_ROOM
