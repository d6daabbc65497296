"""Decides what each round trains on. The trainer and `rectify run` both get their examples here."""

import math
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from itertools import cycle, islice
from typing import Any, TypeVar

from accelerate.utils import gather_object

from ..errors import RectifyError
from ..models import processes
from ..questions.answering import Examiner, evaluating
from ..questions.records import Prediction, Question
from ..terminal import say, tracked
from . import general
from .beliefs import BeliefFinder
from .methods import Beliefs, RowMaker, belief_rows, method_named, usable_beliefs
from .neighbours import Subjects, subjects, swapped
from .rows import Example, Row

T = TypeVar("T")
LEAST_REPLAY = 16  # right questions in a round, however few are wrong
PROBES = 48  # right questions that the guard watches
# Where right answers are sentences, a round has so many times the corrections and the replay: at first, and later.
PINNED_ROUNDS = (3, 12), (2, 1)
CALMING = 0.4  # and each round's learning rate is this share of the last one's, or it breaks as many as it mends
TWINS = 2  # for each correction in a round


def shared_out(items: Sequence[T], work: Callable[[Sequence[T]], Iterable[Any]], label: str) -> list[Any]:
    """Each process does its share, and all get every result."""
    state = processes()
    mine = items[state.process_index :: state.num_processes]
    return list(gather_object(list(tracked(work(mine), label, len(mine)))))


@dataclass
class Curriculum:
    """Questions to fix and to keep. `first` and `beliefs` are worked out when needed, unless they are given."""

    examiner: Examiner
    settings: Any
    questions: list[Question]
    retained: list[Question] = field(default_factory=list)  # replayed if they were right, and never corrected
    method: str = "belief"
    first: dict[str, Prediction] | None = None  # the original model's answers, by id
    beliefs: dict[str, Beliefs] | None = None
    latest: dict[str, Prediction] = field(default_factory=dict)
    replies: dict[str, str] | None = None  # the original model's, to prompts that must not change
    subjects: Subjects = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.maker, self.way = RowMaker(self.examiner.prompter, self.settings), method_named(self.method)

    def state(self) -> dict[str, Any]:
        answers = {name: [asdict(p) for p in getattr(self, name).values()] for name in ("first", "latest")}
        return answers | {"beliefs": self.beliefs, "replies": self.replies, "subjects": self.subjects}

    def restore(self, state: dict[str, Any]) -> None:
        self.first, self.latest = ({p["id"]: Prediction(**p) for p in state[name]} for name in ("first", "latest"))
        self.beliefs, self.replies, self.subjects = state["beliefs"], state["replies"], state["subjects"]

    def prepare(self, model: Any) -> None:
        """Everything that needs the original model."""
        if self.first is None:
            answers = shared_out(
                self.questions + self.retained, lambda qs: self.examiner.first_answers(model, qs), "Answering"
            )
            self.first = {prediction.id: prediction for prediction in answers}
        wrong = [(q, self.first[q.id]) for q in self.questions if not self.first[q.id].correct]
        if not wrong:
            raise RectifyError("The model already answers every question right. Give it questions that it gets wrong.")
        if self.method == "control" and not self.right():
            raise RectifyError(
                "`control` trains on right answers, and there are none. Leave it out, or add `retain_data`."
            )
        if self.way.source == "search" and self.beliefs is None:
            finder = BeliefFinder(self.examiner.prompter, self.settings)
            self.beliefs = {row["id"]: row for row in shared_out(wrong, lambda c: finder.find(model, c), "Searching")}
        if bare := self.without_beliefs():
            fate = "train on their answers alone" if self.settings.train_answers else "are left out"
            say(f"{bare} of {len(wrong)} wrong questions have no usable belief, and {fate}.")
        if self.replies is None:
            watched = general.watches_replies(self.examiner.prompter, self.questions, bool(self.right()))
            self.replies = {}
            if watched and self.settings.anchor_weight:
                self._note_replies(model, [q for q, _ in wrong])
        self.latest = self.latest or dict(self.first)

    def _note_replies(self, model: Any, wrong: list[Question]) -> None:
        """To the bundled prompts. With few right answers to replay, also to a quarter of the wrong ones' neighbours."""
        with evaluating(model):
            if len(self.right()) < LEAST_REPLAY:
                self.subjects = subjects(model, self.examiner.prompter, wrong)
            own = [(q.question, self.subjects[q.id]) for q in wrong if q.id in self.subjects]
            near = [swapped(text, names[0], other) for text, names in own for other in names[1::4]]
            self.replies = general.replies(self.examiner, model, general.prompts("anchor") + near)

    def without_beliefs(self) -> int:
        assert self.first is not None
        wrong = [self.first[q.id] for q in self.questions if not self.first[q.id].correct]
        usable = (usable_beliefs(self.settings, reply, (self.beliefs or {}).get(reply.id, {})) for reply in wrong)
        return sum(not any(sides) for sides in usable) if self.way.rows is belief_rows else 0

    def right(self) -> list[Question]:
        assert self.first is not None
        return [q for q in self.questions + self.retained if self.first[q.id].correct]

    def in_play(self) -> list[Question]:
        right = self.right()
        return right if self.method == "control" else list({q.id: q for q in self.questions + right}.values())

    def pins(self) -> bool:
        """Whether there are enough right replies in sentences to replay."""
        return bool(self.settings.replay) and sum(map(self.maker.in_sentences, self.right())) >= LEAST_REPLAY

    def pace(self, number: int) -> float:
        """Round `number`'s share of the learning rate."""
        return CALMING**number if self.pins() else 1.0

    def review(self, model: Any) -> bool:
        """Answer again, and say whether anything is left to fix."""
        answers = shared_out(self.in_play(), lambda qs: self.examiner.answer(model, qs), "Checking")
        self.latest = {prediction.id: prediction for prediction in answers}
        return not all(prediction.correct for prediction in answers)

    def examples(self, number: int, least: int) -> list[Example]:
        """Round `number`: what is wrong now, and the right answers nearest to flipping. At least `least` examples."""
        assert self.first is not None
        rng, questions = random.Random(f"{self.settings.seed} {number}"), self.in_play()
        wrong = [q for q in questions if not self.latest[q.id].correct]
        right = [q for q in questions if self.latest[q.id].correct]
        rng.shuffle(right)
        right.sort(key=lambda q: self.latest[q.id].margin or 0.0)
        to_fix = len(wrong) if number else sum(not self.first[q.id].correct for q in self.questions)
        pins = self.pins()
        repeats, wider = PINNED_ROUNDS[number > 0] if pins else (1, 1)
        replayed = max(math.ceil(self.settings.replay * wider * to_fix), LEAST_REPLAY if self.settings.replay else 0)
        replayed += to_fix - len(wrong)  # `control` gets as many questions as the other methods
        wrong *= repeats
        replayed = min(replayed, len(right))
        least *= 2 if self.subjects else 1  # telling a subject from its twins takes longer than learning an answer
        times = math.ceil(max(least, 1) / max(len(wrong) + replayed, 1))
        # More right ones, rather than the same again.
        chosen = [*wrong * times, *islice(cycle(right), replayed * times)]
        examples = [Example(q.id, self._rows(q, pins)) for q in chosen]
        if self.settings.anchor_weight:
            general.anchor(examples[:: 3 if pins else 1], self.examiner.prompter, self.replies or {}, rng)
            for question, example in zip(chosen, examples, strict=True):
                example.rows += self._twins(question, rng)
        return examples

    def _twins(self, question: Question, rng: random.Random) -> list[Row]:
        assert self.first is not None
        own, *others = self.subjects.get(question.id, [""])
        if not others:
            return []
        lead = self.maker.lead(question, self.first[question.id], (self.beliefs or {}).get(question.id, {}))
        return [self.maker.twin(question, lead, own, other) for other in rng.sample(others, min(TWINS, len(others)))]

    def _rows(self, question: Question, pins: bool) -> list[Row]:
        assert self.first is not None
        first = self.first[question.id]
        if first.correct:
            return (self.maker.pinned if pins and self.maker.in_sentences(question) else self.maker.kept)(
                question, first
            )
        beliefs = (self.beliefs or {}).get(question.id, {})
        return self.maker.guarded(question, self.way.rows(self.maker, question, first, beliefs))

    def probes(self) -> list[Example]:
        assert self.first is not None
        right = self.right()
        some = random.Random(self.settings.seed).sample(right, min(PROBES, len(right)))
        return [Example(q.id, self.maker.kept(q, self.first[q.id])) for q in some]
