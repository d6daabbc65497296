"""A run's scope: what it is made from, and how its variants come to have it."""

from pathlib import Path

from ..answering.diagnosis import Diagnosis
from ..beliefs.forms import Fact
from ..scope import RECORD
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
        known = {
            name: {"subject": fact.subject, "statement": fact.statement, "must_not_say": fact.old}
            for name, fact in facts.items()
        }
        rows = (vars(question) | known.get(name, {}) for name, question in taught.items())
        return Scope.build(rows, shut + outside, model=settings.scope_model)


def stored_scope(path: str) -> Scope | None:
    return Scope.from_pretrained(path) if Path(path, RECORD).exists() else None
