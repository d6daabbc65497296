"""A run's scope: what it is made from, and how its variants come to have it."""

from pathlib import Path

from ..answering.diagnosis import Diagnosis
from ..beliefs.forms import Fact
from ..scope import RECORD
from ..scope.facts import FactTerms
from ..scope.scope import Scope
from ..settings import Settings
from ..terminal import step


def build_scope(diagnosis: Diagnosis, facts: dict[str, Fact], outside: list[str], settings: Settings) -> Scope:
    """Put the corrections inside, and the training and must-keep questions that need none outside.

    Held-out questions, paraphrases and probes are left out, since they test the scope.
    """
    taught = {question.id: question for question, _ in diagnosis.wrong()}
    others = [question for question in diagnosis.questions + diagnosis.retained if question.id not in taught]
    shut = [text for question in others for text in (question.question, *question.contrasts)]
    with step("Building the scope"):
        terms = {n: FactTerms(f.subject, [f.answer, *f.old], f.statement, f.reversed() + "?") for n, f in facts.items()}
        rows = (vars(question) | {"fact": terms.get(name)} for name, question in taught.items())
        return Scope.build(rows, shut + outside, model=settings.scope_model, judge=settings.scope_judge)


def stored_scope(path: str) -> Scope | None:
    return Scope.from_pretrained(path) if Path(path, RECORD).exists() else None
