"""Measures the original model and each variant in the same way.

A variant with a scope has two uses, which are judged from one set of replies: where its scope stays shut, the reply is
the original's. A variant is compared with its baseline, which is `vanilla` unless it is a server with an original of
its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..answering.diagnosis import logged_answers, misses_target
from ..answering.evaluator import Evaluator
from ..data.records import Json, Prediction, Question, Splits
from ..models.cache import LazyModel
from ..scope.routing import adapter_switch
from ..scope.scope import Scope
from ..settings import Settings
from ..terminal import in_chunks
from . import damage
from .kinds import Probe, is_over_limit, is_unjudged
from .outcome import TAUGHT, WITH_SCOPE
from .probes import Prober
from .responders import LocalResponder, Responder, rounded
from .results import summarise
from .soundness import Change, SoundnessJudge

Answers = dict[str, list[Prediction]]  # by split


@dataclass
class ScopedUse:
    """The ids of the corrections that each question and probe opens."""

    questions: dict[str, list[list[str]]]  # by split
    probes: dict[Probe, list[str]]
    only_use: bool = False  # its near misses already rule out using it always on, so less is asked


@dataclass
class Measurements:
    variants: Json  # as `results.json` holds them
    predictions: list[Json]
    probed: list[Json]


class Evaluation:
    def __init__(
        self, evaluator: Evaluator, settings: Settings, original: LazyModel, splits: Splits, taught: list[Question],
        outside: Sequence[str] = (),
    ) -> None:  # fmt: skip
        self.evaluator, self.original, self.splits, self.taught = evaluator, original, splits, taught
        self.prober = Prober(evaluator, settings, original, splits, taught, outside)
        asked = [question.question for question in taught or self.prober.questions]
        self.judge = SoundnessJudge(original, self.prober.prompter, asked, settings.scope_judge)
        self.originals: dict[str, Responder] = {}
        self.baselines: dict[str, str] = {}  # each variant's, by label
        self.answers: dict[str, Answers] = {}  # these three are by label too
        self.extras: dict[str, Json] = {}
        self.replies: dict[str, dict[Probe, str]] = {}
        self.scoped: dict[str, ScopedUse] = {}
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
        self.original.release()

    def add_variant(self, model: Responder, scope: Scope | None = None, baseline: str = "vanilla") -> None:
        label, general = model.label, [probe for probe in self.prober.probes if probe.kind == "general"]
        self._ask(model, baseline)
        self.baselines[label] = baseline
        if scope:
            self.scoped[label] = use = self._match(label, scope)
            use.only_use = is_over_limit(damage.counts(list(self._compared(self.replies[label], baseline).values())))
            general = [probe for probe in general if use.probes[probe] or not use.only_use]
        self.replies[label] |= model.replies(self.prober, general)
        model.release()

    def _match(self, label: str, scope: Scope) -> ScopedUse:
        """Show the scope each message as it is sent to the model."""
        chats = [self.evaluator.prompter.messages(question) for split in self.splits.values() for question in split]
        chats += [self.prober.prompter.messages(self.prober.question(probe)) for probe in self.prober.probes]
        switch = adapter_switch(scope, self.evaluator.settings.system_prompt)
        opened = iter(list(in_chunks(switch, chats, f"Matching the scope ({label})")))
        questions = {name: [next(opened) for _ in split] for name, split in self.splits.items()}
        return ScopedUse(questions, dict(zip(self.prober.probes, opened, strict=True)))

    def _compared(self, replies: dict[Probe, str], baseline: str) -> dict[Probe, Json]:
        before = [self.replies[baseline].get(probe, "") for probe in replies]
        rows = damage.compared(list(replies), before, list(replies.values()), self.taught)
        for row in rows:
            row["cut_off"] = [side for side in ("before", "after") if self.prober.is_cut_off(row[side])]
        return dict(zip(replies, rows, strict=True))

    def finish(self) -> Measurements:
        """Count the damage in each use of each variant, measure the noise floor, and return everything."""
        probed: dict[str, dict[Probe, Json]] = {}
        for name, original in self.originals.items():
            probed |= self._probe_against(name, original)
            original.release()
        order = [use for label in self.replies for use in (label, label + WITH_SCOPE) if use in self.answers]
        self.answers = {use: self.answers[use] for use in order}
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
        probed, ruled_out = {}, {label for label, use in self.scoped.items() if use.only_use}
        for label in labels:
            replies = {p: r for p, r in self.replies[label].items() if p.kind != "general" or label not in ruled_out}
            probed[label] = self._compared(replies, baseline)
            if label in self.scoped:
                probed[label + WITH_SCOPE] = self._add_scoped(label, self.scoped[label])
        self._judge([rows for label, rows in probed.items() if label not in ruled_out], original)
        return probed

    def _judge(self, uses: list[dict[Probe, Json]], original: Responder) -> None:
        """Mark each changed reply that passed the quick checks as sound or as damaged."""
        pending = [(probe, row) for rows in uses for probe, row in rows.items() if is_unjudged(row)]
        changes = [Change(p.text, self.prober.prompts[p], row["before"], row["after"]) for p, row in pending]
        decisions = self.judge.sound(changes, local=isinstance(original, LocalResponder))
        for (_, row), sound in zip(pending, decisions, strict=True):
            row |= damage.judgement(sound)

    def _add_scoped(self, variant: str, use: ScopedUse) -> dict[Probe, Json]:
        """Put together a variant's use with its scope, and return the rows of its probes."""
        label = variant + WITH_SCOPE
        self.answers[label] = {
            name: [self.answers[variant if ids else "vanilla"][name][i] for i, ids in enumerate(opens)]
            for name, opens in use.questions.items()
        }
        self.extras[label] = {"perplexity": self.extras["vanilla"]["perplexity"]}
        replies = {p: self.replies[variant if ids else "vanilla"].get(p, "") for p, ids in use.probes.items()}
        return {probe: row | {"opens": use.probes[probe]} for probe, row in self._compared(replies, "vanilla").items()}

    def _add_noise_floor(self) -> None:
        """Ask the rounded model the right answers of each split where a use turned any wrong."""
        own = [label for label, baseline in self.baselines.items() if baseline == "vanilla"]
        always_on = [label for label in own if label not in self.scoped or not self.scoped[label].only_use]
        judged = [self.answers[label] for label in (*always_on, *(label + WITH_SCOPE for label in self.scoped))]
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
        opens = {label + WITH_SCOPE: use.questions for label, use in self.scoped.items()}
        for label, by_split in self.answers.items():
            baseline = self.extras[label].get("baseline", "vanilla")
            for name, predictions in by_split.items():
                logged = logged_answers(self.evaluator, self.splits[name]) if label == "vanilla" else {}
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
                    yield row | vars(p) | ({"opens": opens[label][name][i]} if label in opens else {})
