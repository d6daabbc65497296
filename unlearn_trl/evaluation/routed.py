"""Asks a model as it is served: through the server's own route, and with its check."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from ..answering.evaluator import Evaluator
from ..answering.prompting import Prompter
from ..data.records import Prediction, Question, digest
from ..scope.notes import for_template
from ..scope.routing import Route, Router
from ..terminal import in_chunks
from .kinds import Probe
from .probes import Prober
from .responders import Responder


def _with_notes(prompter: Prompter, question: Question, route: Route) -> Question:
    """Return the question as it is asked. Without notes it stays as it is, and so keeps its stored reply."""
    if route.messages == prompter.messages(question):
        return question
    *history, last = for_template(prompter.tokenizer, route.messages)
    # A template without a system role has the notes before the user's text, which is where a context goes.
    before = last["content"].removesuffix(route.messages[-1]["content"]).strip()
    context = "\n\n".join(filter(None, (before, question.context))) or None
    return replace(question, history=list(map(dict, history)), context=context)


@dataclass
class RoutedResponder:
    """`adapted` is the model with its adapter on. Notes have none."""

    original: Responder
    router: Router
    label: str
    adapted: Responder | None = None
    withheld: dict[Probe, str] = field(default_factory=dict)  # the replies to probes that the check replaced
    _routes: dict[str, Route] = field(default_factory=dict)

    def routes(self, prompter: Prompter, questions: Sequence[Question]) -> list[Route]:
        chats = list(map(prompter.messages, questions))
        if new := {key: chat for chat in chats if (key := digest(chat)) not in self._routes}:
            found = in_chunks(self.router.route, list(new.values()), f"Routing ({self.label})")
            self._routes |= zip(new, found, strict=True)
        return [self._routes[digest(chat)] for chat in chats]

    def _shares(self, routes: list[Route]) -> list[tuple[Responder, list[int]]]:
        """Return each of the two models with the places of the conversations that go to it."""
        models = ((self.adapted, True), (self.original, False))
        shares = ((model, [i for i, route in enumerate(routes) if route.adapted == on]) for model, on in models)
        return [(model, places) for model, places in shares if model and places]

    def _served(
        self,
        prompter: Prompter,
        questions: list[Question],
        ask: Callable[[Responder, list[Question]], list[Prediction]],
    ) -> list[Prediction]:
        routes, found = self.routes(prompter, questions), dict[int, Prediction]()
        for model, places in self._shares(routes):
            asked = [_with_notes(prompter, questions[i], routes[i]) for i in places]
            found |= zip(places, ask(model, asked), strict=True)
        for i, own in found.items():
            if not prompter.ranks(questions[i]) and (reply := routes[i].checked(own.prediction)) != own.prediction:
                found[i] = Prediction(own.id, reply, False, withheld=own.prediction)
        return [found[i] for i in range(len(questions))]

    def answers(self, evaluator: Evaluator, questions: list[Question]) -> list[Prediction]:
        answers = self._served(evaluator.prompter, questions, lambda model, own: model.answers(evaluator, own))
        replaced = [i for i, answer in enumerate(answers) if answer.withheld is not None]
        graded = evaluator.grading.grade([(questions[i], answers[i]) for i in replaced])
        regraded = dict(zip(replaced, graded, strict=True))
        return [regraded.get(i, answer) for i, answer in enumerate(answers)]

    def chat(self, evaluator: Evaluator, questions: list[Question], limit: int) -> list[Prediction]:
        return self._served(evaluator.prompter, questions, lambda model, own: model.chat(evaluator, own, limit))

    def replies(self, prober: Prober, probes: list[Probe]) -> dict[Probe, str]:
        questions = list(map(prober.question, probes))
        routes, noted, found = self.routes(prober.prompter, questions), copy.copy(prober), dict[Probe, str]()
        asked = (_with_notes(prober.prompter, *pair) for pair in zip(questions, routes, strict=True))
        noted.asked_as = dict(zip(probes, asked, strict=True))
        vars(noted).pop("prompts", None)
        for model, places in self._shares(routes):
            found |= model.replies(noted, [probes[i] for i in places])
        served = {p: route.checked(found[p]) for p, route in zip(probes, routes, strict=True) if p in found}
        self.withheld |= {probe: found[probe] for probe, reply in served.items() if reply != found[probe]}
        return served

    def perplexity(self, prompter: Prompter) -> float | None:
        """Ordinary text is the original's to read."""
        return self.original.perplexity(prompter)

    def release(self) -> None:
        for model in filter(None, (self.adapted, self.original)):
            model.release()
