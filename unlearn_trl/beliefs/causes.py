"""Groups wrong answers by the premise behind them, and finds the other questions that each premise sways."""

from collections.abc import Mapping, Sequence

from ..data.records import Answered, Json
from ..data.text import words
from .case import Belief, said
from .claims import Claim
from .premise_tests import LEAST_EFFECT, Experiments, Trial

SWAYED_TESTED = 20  # the most other questions about a premise's subject that are tested


def shared_causes(experiments: Experiments, premises: Mapping[str, Belief], answered: Sequence[Answered]) -> list[Json]:
    """Group the `premises`, which are by question. Those behind the most wrong answers come first.

    Premises are one if they end in the same word about the same subject. Of the `answered` questions, only those that
    name that subject are tested for its effect.
    """
    groups: dict[tuple[str, str], tuple[Belief, list[str]]] = {}
    for asked, premise in premises.items():
        key = premise["subject"].casefold(), Claim.of(premise["text"]).word.casefold()
        groups.setdefault(key, (premise, []))[1].append(asked)
    causes = []
    spaced = [f" {' '.join(words(question.question))} " for question, _ in answered]
    for premise, explained in sorted(groups.values(), key=lambda group: -len(group[1])):
        subject, claim = f" {' '.join(words(premise['subject']))} ", Claim.of(premise["text"])
        naming = (pair for pair, text in zip(answered, spaced, strict=True) if subject in text)
        others = [(q, reply) for q, reply in naming if reply.prediction and q.question not in explained]
        others = others[:SWAYED_TESTED]
        trials = [Trial(q, said(q, reply), claim, premise.get("rivals", [])) for q, reply in others]
        swayed = [
            {"question": trial.question.question, "reply": trial.answer, "correct": reply.correct, "effect": effect}
            for trial, (_, reply), effect in zip(trials, others, experiments.effects(trials), strict=True)
            if effect >= LEAST_EFFECT
        ]
        causes.append(
            {"premise": premise["text"], "because": premise.get("because"), "explains": explained, "sways": swayed}
        )
    return causes
