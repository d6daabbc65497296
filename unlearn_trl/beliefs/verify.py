"""Tests by experiment whether a belief leads the model to its answer."""

from typing import Any

from fbbs_generate import score_completions

from ..questions.prompting import Prompter, Span
from ..settings import SearchSettings
from .case import Case
from .template import Template


def answer_spans(prompter: Prompter, template: Template, case: Case, belief: str | None) -> list[Span]:
    """Return each side's answer after this belief."""
    context = template.up_to_answer(prompter.prompt(case.question), belief)
    return [prompter.span(context, template.ending(answer)) for answer in case.answers.values()]


def measure_effects(model: Any, prompter: Prompter, settings: SearchSettings, cases: list[Case]) -> None:
    """Set each belief's `margin`, its own answer's log-odds against the other's, and `effect`, its part in that."""
    template = Template(settings.belief_template)
    tested = [[(s, b) for s, pool in c.pools.items() for b in pool.values() if "reason" not in b] for c in cases]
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
