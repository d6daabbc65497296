"""Measures the original model and each variant in the same way.

A variant with a scope has two uses: always on, as any program would load it, and with its scope, as it is served. They
share the replies that they have in common. A variant is compared with its baseline, which is `vanilla` unless it is a
server with an original of its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..answering.diagnosis import logged_answers, misses_target
from ..answering.evaluator import Evaluator
from ..answering.judge import Decide
from ..answering.prompting import Prompter
from ..data.records import Json, Prediction, Question, Splits
from ..models.cache import LazyModel
from ..scope.routing import Router
from ..settings import Settings
from . import damage
from .kinds import Probe, is_over_limit, is_unjudged
from .outcome import TAUGHT, WITH_SCOPE
from .probes import Prober
from .responders import LocalResponder, Responder, rounded
from .results import summarise
from .routed import RoutedResponder
from .soundness import Change, SoundnessJudge
from .testing import Testing

Answers = dict[str, list[Prediction]]  # by split


@dataclass
class Measurements:
    variants: Json  # as `results.json` holds them
    predictions: list[Json]
    probed: list[Json]


class Evaluation:
    def __init__(
        self, evaluator: Evaluator, settings: Settings, original: LazyModel, splits: Splits, taught: list[Question],
        outside: Sequence[str] = (), testing: Testing | None = None, judge: Decide | None = None,
    ) -> None:  # fmt: skip
        self.evaluator, self.original, self.splits, self.taught = evaluator, original, splits, taught
        self.prober = Prober(evaluator, settings, original, splits, taught, outside)
        asked = [question.question for question in taught or self.prober.questions]
        self.judge = SoundnessJudge(original, self.prober.prompter, asked, judge)
        self.testing = testing or Testing(evaluator, None, [], [])
        self.originals: dict[str, Responder] = {}
        self.baselines: dict[str, str] = {}  # each variant's, by label
        self.answers: dict[str, Answers] = {}  # these four are by label too
        self.extras: dict[str, Json] = {}
        self.replies: dict[str, dict[Probe, str]] = {}
        self.routed: dict[str, RoutedResponder] = {}
        self.ruled_out: set[str] = set()  # the uses always on that their near misses refuse, of which less is asked
        self.by_wording: dict[str, set[str]] = {}  # by baseline: the questions that it gets right in the wrong words

    def _answers(self, model: Responder, splits: Splits, baseline: str) -> Answers:
        """Return the model's own answers, whatever the user's logs say."""
        answers = iter(model.answers(self.evaluator, [question for split in splits.values() for question in split]))
        found = {name: [next(answers) for _ in split] for name, split in splits.items()}
        by_wording = self.by_wording.setdefault(baseline, set())
        for i, question in enumerate(splits.get("train", [])):
            reply = found["train"][i]
            if reply.correct and misses_target(question, reply):
                if model.label == baseline:
                    by_wording.add(question.id)
                if question.id in by_wording:
                    found["train"][i] = replace(reply, correct=False, unsure=False)
        return found

    def _ask(self, model: Responder, baseline: str) -> None:
        """Ask the questions, and the probes that are near the corrections."""
        self.extras[model.label] = {"perplexity": model.perplexity(self.evaluator.prompter)}
        if baseline != "vanilla":
            self.extras[model.label]["baseline"] = baseline
        self.answers[model.label] = self._answers(model, self.splits, baseline)
        self.replies[model.label] = model.replies(self.prober, [p for p in self.prober.probes if p.kind != "general"])

    def add_original(self, model: Responder) -> None:
        """Add a baseline. The first is `vanilla`."""
        self.originals[model.label] = model
        self._ask(model, model.label)
        self.testing.ask_own(model)
        self.original.release()

    def add_variant(
        self, model: Responder, router: Router | None = None, baseline: str = "vanilla", tested: bool = True
    ) -> None:
        """Add a model, and with a `router` also its use with its scope. One only to compare with is not `tested`."""
        general = [probe for probe in self.prober.probes if probe.kind == "general"]
        self._ask(model, baseline)
        served = router and RoutedResponder(self.originals[baseline], router, model.label + WITH_SCOPE, model)
        if served and is_over_limit(damage.counts(list(self._compared(self.replies[model.label], baseline).values()))):
            self.ruled_out.add(model.label)
            routes = served.routes(self.prober.prompter, list(map(self.prober.question, general)))
            general = [probe for probe, route in zip(general, routes, strict=True) if route.opens]
        self._ask_the_rest(model, baseline, general, tested)
        if served:
            self._ask(served, baseline)
            self._ask_the_rest(served, baseline, general, tested)

    def _ask_the_rest(self, model: Responder, baseline: str, general: list[Probe], tested: bool) -> None:
        self.baselines[model.label] = baseline
        self.replies[model.label] |= model.replies(self.prober, general)
        if isinstance(model, RoutedResponder):
            self.routed[model.label] = model
        if tested:
            self.testing.ask_forms(model, self.originals[baseline])
            self.testing.ask_own(model)
        model.release()
        self.originals[baseline].release()

    def _opens(self, label: str, questions: list[Question], prompter: Prompter) -> list[Json]:
        """Return what each question's row says of its route: the ids of the corrections that apply to it."""
        if label not in self.routed:
            return [{} for _ in questions]
        return [{"opens": list(route.opens)} for route in self.routed[label].routes(prompter, questions)]

    def _compared(self, replies: dict[Probe, str], baseline: str) -> dict[Probe, Json]:
        before = [self.replies[baseline].get(probe, "") for probe in replies]
        rows = damage.compared(list(replies), before, list(replies.values()), self.taught, self.judge.ask_the_same)
        for row in rows:
            row["cut_off"] = [side for side in ("before", "after") if self.prober.is_cut_off(row[side])]
        return dict(zip(replies, rows, strict=True))

    def finish(self) -> Measurements:
        """Count the damage in each use of each variant, measure the noise floor, and return everything."""
        probed: dict[str, dict[Probe, Json]] = {}
        for name, original in self.originals.items():
            probed |= self._probe_against(name, original)
            original.release()
        if isinstance(self.originals["vanilla"], LocalResponder) and self.prober.probes:
            self._add_noise_floor()
        predictions = list(self._rows())
        for label, rows in probed.items():
            own = [row for row in predictions if row["variant"] == label]
            by_split = {name: [row for row in own if row["split"] == name] for name in self.splits}
            self.extras[label]["harms"] = {name: damage.answer_counts(split) for name, split in by_split.items()}
            if rows:
                self.extras[label]["probes"] = damage.counts(list(rows.values()))
        probe_rows = [{"variant": label} | row for label, rows in probed.items() for row in rows.values()]
        return Measurements(summarise(self.answers, self.extras), predictions, probe_rows)

    def _probe_against(self, baseline: str, original: Responder) -> dict[str, dict[Probe, Json]]:
        """Return the rows of the probes for each use of a baseline's variants.

        The baseline is asked only the general probes that its variants were. A use that the quick checks already rule
        out, in favour of one with a scope, is judged no further.
        """
        labels = [label for label, own in self.baselines.items() if own == baseline]
        asked = dict.fromkeys(probe for label in labels for probe in self.replies[label])
        self.replies[baseline] |= original.replies(self.prober, [p for p in asked if p not in self.replies[baseline]])
        probed = {label: self._probe_rows(label, baseline) for label in labels}
        self._judge([rows for label, rows in probed.items() if label not in self.ruled_out], original)
        return probed

    def _probe_rows(self, label: str, baseline: str) -> dict[Probe, Json]:
        replies = self.replies[label]
        if label in self.ruled_out:
            replies = {probe: reply for probe, reply in replies.items() if probe.kind != "general"}
        if label not in self.routed:
            return self._compared(replies, baseline)
        untouched = {probe: self.replies[baseline].get(probe, "") for probe in self.prober.probes}
        rows = self._compared(untouched | replies, baseline)
        opens = self._opens(label, list(map(self.prober.question, rows)), self.prober.prompter)
        for probe, reply in self.routed[label].withheld.items():
            rows[probe]["withheld"] = reply
        return {probe: row | own for (probe, row), own in zip(rows.items(), opens, strict=True)}

    def _judge(self, uses: list[dict[Probe, Json]], original: Responder) -> None:
        """Mark each changed reply that passed the quick checks as sound or as damaged."""
        pending = [(probe, row) for rows in uses for probe, row in rows.items() if is_unjudged(row)]
        changes = [Change(p.text, self.prober.prompts[p], row["before"], row["after"]) for p, row in pending]
        decisions = self.judge.sound(changes, local=isinstance(original, LocalResponder))
        for (_, row), sound in zip(pending, decisions, strict=True):
            row |= damage.judgement(sound)

    def _add_noise_floor(self) -> None:
        """Ask the rounded model the right answers of each split where a use turned any wrong."""
        own = [label for label, baseline in self.baselines.items() if baseline == "vanilla"]
        judged = [self.answers[label] for label in own if label not in self.ruled_out]
        right = {}
        for name, questions in self.splits.items():
            was_right = [i for i, reply in enumerate(self.answers["vanilla"][name]) if reply.correct]
            if not all(answers[name][i].correct for answers in judged for i in was_right):
                right[name] = [questions[i] for i in was_right]
        if right:
            model = LocalResponder(rounded(self.original))
            answers = self._answers(model, right, "vanilla")
            broken = {name: sum(not answer.correct for answer in split) for name, split in answers.items()}
            self.extras["vanilla"]["noise"] = {"broken": broken}
            model.release()

    def _rows(self) -> Iterator[Json]:
        for label, by_split in self.answers.items():
            baseline = self.extras[label].get("baseline", "vanilla")
            for name, predictions in by_split.items():
                logged = logged_answers(self.evaluator, self.splits[name]) if label == "vanilla" else {}
                opens = self._opens(label, self.splits[name], self.evaluator.prompter)
                for i, (q, p) in enumerate(zip(self.splits[name], predictions, strict=True)):
                    row: Json = {
                        "variant": label,
                        "split": name,
                        "id": q.id,
                        "question": q.question,
                        "answer": q.answer,
                    }
                    if q.id in logged:
                        row |= {"logged": q.prediction, "logged_correct": logged[q.id].correct}
                    if label != baseline:
                        before = self.answers[baseline][name][i]
                        row |= damage.answer_harms(q, before, p, taught=name in TAUGHT and not before.correct)
                    yield row | vars(p) | opens[i]
