"""Asks the original model as it is served with notes: through the same route, and with the same check."""

import copy
from dataclasses import dataclass, replace

from ..answering.evaluator import Evaluator
from ..answering.prompting import Prompter
from ..beliefs.record import Record, asked_as
from ..data.records import Json, Prediction, Question
from ..scope.notes import for_template
from ..scope.routing import Route, Router
from ..terminal import in_chunks
from .forms import form_row
from .kinds import Probe
from .probes import Prober
from .responders import Responder


def _with_notes(prompter: Prompter, question: Question, route: Route) -> Question:
    """Return the question as it is asked. Without notes it stays as it is, and so keeps the original's stored reply."""
    if route.messages == prompter.messages(question):
        return question
    *history, last = for_template(prompter.tokenizer, route.messages)
    # A template without a system role has the notes before the user's text, which is where a context goes.
    before = last["content"].removesuffix(route.messages[-1]["content"]).strip()
    context = "\n\n".join(filter(None, (before, question.context))) or None
    return replace(question, history=list(map(dict, history)), context=context)


@dataclass
class NotedResponder:
    original: Responder
    router: Router
    label: str

    def _routed(self, prompter: Prompter, questions: list[Question]) -> tuple[list[Question], list[Route]]:
        chats = list(map(prompter.messages, questions))
        routes = list(in_chunks(self.router.route, chats, f"Choosing the notes ({self.label})"))
        return [_with_notes(prompter, *pair) for pair in zip(questions, routes, strict=True)], routes

    def answers(self, evaluator: Evaluator, questions: list[Question]) -> list[Prediction]:
        asked, routes = self._routed(evaluator.prompter, questions)
        answers = self.original.answers(evaluator, asked)
        written = (i for i, question in enumerate(asked) if not evaluator.prompter.ranks(question))
        checked = {
            i: reply for i in written if (reply := routes[i].checked(answers[i].prediction)) != answers[i].prediction
        }
        graded = evaluator.grading.grade(
            [(asked[i], Prediction(asked[i].id, own, False)) for i, own in checked.items()]
        )
        replaced = dict(zip(checked, graded, strict=True))
        return [replaced.get(i, answer) for i, answer in enumerate(answers)]

    def replies(self, prober: Prober, probes: list[Probe]) -> dict[Probe, str]:
        asked, routes = self._routed(prober.prompter, list(map(prober.question, probes)))
        own = copy.copy(prober)
        own.asked_as = dict(zip(probes, asked, strict=True))
        vars(own).pop("prompts", None)
        replies = self.original.replies(own, probes)
        return {p: route.checked(replies[p]) for p, route in zip(probes, routes, strict=True) if p in replies}

    def forms(self, evaluator: Evaluator, records: list[Record]) -> list[Json]:
        """Return a row for each of the records' tests."""
        trials = [(record, test) for record in records for test in record.first_filled(record.tests)]
        asked = [asked_as(record.question, test, evaluator.settings.system_prompt) for record, test in trials]
        answers = self.answers(evaluator, asked) if asked else []
        return [form_row(self.label, *trial, own.prediction) for trial, own in zip(trials, answers, strict=True)]

    def perplexity(self, prompter: Prompter) -> float | None:
        """The weights are the original's."""
        return self.original.perplexity(prompter)

    def release(self) -> None:
        self.original.release()
