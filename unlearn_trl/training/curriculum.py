"""Decides what each round trains on. As it stands, it is the paper's: each wrong question once, as it was asked."""

import logging
import math
import random
from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace
from itertools import cycle, islice

from transformers import PreTrainedModel

from ..answering.diagnosis import Diagnosis, says
from ..answering.evaluator import Evaluator
from ..data.records import Json, Prediction, Question
from ..models.cache import LazyModel
from ..settings import TrainerSettings
from .anchor import REPLY_TOKENS, KLAnchor, contrast_replies
from .guard import WATCHED_ANSWERS
from .methods import Method
from .paper import usable_beliefs
from .row_maker import RowMaker, WrongAnswer, anchored_reply_rows, retained_rows
from .rows import Example, Row, mask_suppression

logger = logging.getLogger(__name__)

LEAST_REPLAY = 16  # right questions in a round, however few are wrong
METHOD_EVERY = 12  # one copy of a correction in so many has the method's own rows


@dataclass(frozen=True)
class RoundPlan:
    learning_rate: float = 1.0  # as a share of the peak
    anchors_right_replies: bool = False
    retain_emphasis: float = 1.0  # of a right reply against its own anchor


def in_turns(examples: list[Example]) -> list[Example]:
    """Spread one question's examples evenly over the epoch, so that few of them share a step."""
    return [replace(example, turn=i / len(examples)) for i, example in enumerate(examples)]


@dataclass(eq=False)
class Curriculum:
    evaluator: Evaluator
    settings: TrainerSettings
    method: Method
    diagnosis: Diagnosis
    beliefs: dict[str, Json] = field(default_factory=dict)  # rows of `beliefs.jsonl`, by id

    warm_up_rounds = 0  # that come before those of the setting `rounds`
    reply_tokens = REPLY_TOKENS
    keeps_optimizer = False  # whether the optimizer's state is carried from round to round

    def __post_init__(self) -> None:
        self.maker = RowMaker(self.evaluator.prompter, self.settings)
        self.anchor = KLAnchor(self.evaluator, self.reply_tokens)
        self.latest = dict(self.diagnosis.answers)  # the answers after the last round
        self.anchored: dict[str, list[tuple[str, str]]] = {}  # by id: other questions, each with the reply to anchor
        self.anchor_rows: dict[str, list[Row]] = {}  # the same, kept so that the original reads each only once

    def state(self) -> Json:
        """Return what a checkpoint needs, so that resuming repeats no work."""
        return {
            "first": [asdict(answer) for answer in self.diagnosis.answers.values()],
            "latest": [asdict(answer) for answer in self.latest.values()],
            "beliefs": self.beliefs,
            "replies": self.anchor.replies,
            "anchored": self.anchored,
        }

    def restore(self, state: Json) -> None:
        first, self.latest = (
            {answer["id"]: Prediction(**answer) for answer in state[name]} for name in ("first", "latest")
        )
        self.diagnosis, self.anchored = replace(self.diagnosis, answers=first), state["anchored"]
        self.beliefs, self.anchor.replies = state["beliefs"], state["replies"]

    def prepare(self, model: PreTrainedModel) -> None:
        """Start from the original model's answers, and record what the KL anchor needs of that model."""
        self.diagnosis.check_has_work()
        if bare := self.without_beliefs():
            fate = "are left out" if self.settings.is_paper else "train on their answers alone"
            logger.warning(
                f"{bare} of {len(self.diagnosis.wrong())} wrong questions have no usable belief, and {fate}."
            )
        if more := self.without_spurious() - bare:
            logger.warning(f"{more}{' more' * bool(bare)} have a true belief, but no spurious one to unlearn.")
        if self.settings.anchor_weight:
            wrong, limit = [question for question, _ in self.diagnosis.wrong()], self.reply_tokens
            self.anchored = contrast_replies(model, self.evaluator, wrong, limit)
        self.prepare_anchor(model)

    def _held_to_targets(self, answers: dict[str, Prediction]) -> dict[str, Prediction]:
        """Count a reply as wrong unless it is the one to teach, since another may hold the answer and be false."""
        held = dict(answers)
        for question in self.diagnosis.questions:
            if (given := answers.get(question.id)) and (target := self.maker.whole_reply(self.wrong_answer(question))):
                held[question.id] = replace(given, correct=self.is_taught_reply(question, given, target))
        return held

    def is_taught_reply(self, question: Question, given: Prediction, target: str) -> bool:
        return says(given, target)

    def prepare_anchor(self, model: PreTrainedModel) -> None:
        if self.settings.anchor_weight:
            self.anchor.prepare(model, self.diagnosis)

    def arrange(self, model: PreTrainedModel, resumed: bool) -> None:
        """Give the model the weights from which training starts, unless a checkpoint will."""

    def summary(self, model: PreTrainedModel) -> Json:
        """Return what `run.json` should record beyond the trainer's log."""
        return {}

    def wrong_answer(self, question: Question) -> WrongAnswer:
        return WrongAnswer(question, self.diagnosis.answers[question.id], self.beliefs.get(question.id, {}))

    def _usable_beliefs(self) -> list[tuple[list[str], list[str]]]:
        """Return each wrong answer's true and spurious beliefs, if the method is a built-in one that uses any."""
        wrong = self.diagnosis.wrong() if self.method.beliefs and not self.method.code else []
        return [usable_beliefs(self.maker, self.wrong_answer(question)) for question, _ in wrong]

    def without_beliefs(self) -> int:
        return sum(not true and not spurious for true, spurious in self._usable_beliefs())

    def without_spurious(self) -> int:
        return sum(not spurious for _, spurious in self._usable_beliefs())

    def questions(self) -> list[Question]:
        right = self.diagnosis.right()
        return list({q.id: q for q in self.diagnosis.questions + right}.values()) if self.method.rows else right

    def plan(self, number: int) -> RoundPlan:
        return RoundPlan()

    def review(self, model: PreTrainedModel) -> bool:
        """Answer again, and say whether anything is left to fix."""
        self.answer_again(model, self.questions())
        return not all(self.latest[question.id].correct for question in self.questions())

    def answer_again(self, model: PreTrainedModel, questions: list[Question]) -> None:
        answers = self.evaluator.answers(LazyModel(lambda: model), questions, "Answering again")
        self.latest |= self._held_to_targets({answer.id: answer for answer in answers})

    def check_rewordings(self, model: PreTrainedModel, questions: list[Question]) -> None:
        """Count as wrong any of these questions that has a rewording with a wrong answer."""
        asked = [replace(q, question=text) for q in questions if self.latest[q.id].correct for text in q.rewordings]
        replies = self.evaluator.answers(LazyModel(lambda: model), asked, "Checking rewordings")
        self.latest |= {reply.id: reply for reply in replies if not reply.correct}

    def examples(self, number: int, least: int) -> list[Example]:
        """Return at least `least` examples for round `number`."""
        rng, plan = random.Random(f"{self.settings.seed} {number}"), self.plan(number)
        chosen = self._choose(number, least, rng)
        examples = [Example(question.id, self.rows(question, plan)) for question in chosen]
        if self.settings.anchor_weight:
            self.anchor.spread(examples, rng)
        by_name: dict[str, list[Example]] = defaultdict(list)
        for example in examples:
            by_name[example.name].append(example)
        for question in {q.id: q for q in chosen if not self.diagnosis.answers[q.id].correct}.values():
            reworded = [Example(question.id, self.reworded_rows(question, text)) for text in question.rewordings]
            self.add_anchors(question, by_name[question.id] + reworded, rng)
            examples += reworded
        return examples

    def reworded_rows(self, question: Question, text: str) -> list[Row]:
        """Return the rows that teach a question's answer when it is asked as `text`."""
        wrong = replace(self.wrong_answer(question), question=replace(question, question=text))
        rows = [*self.maker.correction(wrong), *self.maker.ranking(wrong.question), *self.maker.banned(wrong)]
        return self._masked(question, rows)

    def contrast_rows(self, question: Question) -> list[Row]:
        if question.id not in self.anchor_rows:
            self.anchor_rows[question.id] = [
                self.maker.reply("anchor", replace(question, question=text), reply)
                for text, reply in self.anchored.get(question.id, [])
            ]
        return self.anchor_rows[question.id]

    def add_anchors(self, question: Question, examples: list[Example], rng: random.Random, every: bool = True) -> None:
        """Deal the question's anchored replies out, one to each example, and more if `every` one is to be used."""
        rows = self.contrast_rows(question)
        dealt = zip(cycle(examples), cycle(rng.sample(rows, len(rows))))
        for example, row in islice(dealt, max(len(examples), len(rows) * every)):
            example.rows.append(row)

    def _choose(self, number: int, least: int, rng: random.Random) -> list[Question]:
        """Return what is wrong now, then the right answers nearest to flipping."""
        settings, questions = self.settings, self.questions()
        wrong = [q for q in questions if not self.latest[q.id].correct]
        right = [q for q in questions if self.latest[q.id].correct]
        rng.shuffle(right)
        right.sort(key=lambda q: self.latest[q.id].margin or 0.0)
        to_fix = len(wrong) if number else len(self.diagnosis.wrong())
        replayed = math.ceil(settings.replay * to_fix)
        replayed = max(replayed, LEAST_REPLAY if settings.replay else 0)
        replayed = min(replayed + to_fix - len(wrong), len(right))  # `control` gets as many questions as the others
        times = math.ceil(max(least, 1) / max(len(wrong) + replayed, 1))
        return [*wrong * times, *islice(cycle(right), replayed * times)]  # more right ones before the same again

    def rows(self, question: Question, plan: RoundPlan) -> list[Row]:
        given, prompter = self.diagnosis.answers[question.id], self.evaluator.prompter
        if given.correct:
            if plan.anchors_right_replies and prompter.answers_in_sentences(question):
                return anchored_reply_rows(self.maker, question, given, plan.retain_emphasis)
            return retained_rows(self.maker, question, given)
        assert self.method.rows is not None
        wrong = self.wrong_answer(question)
        return self._masked(question, self.method.rows(self.maker, wrong) + self.maker.banned(wrong))

    def _masked(self, question: Question, rows: list[Row]) -> list[Row]:
        spared = [question.question, *question.accepted, "."]
        return mask_suppression(rows, self.evaluator.prompter.tokenizer, not self.settings.is_paper, spared)

    def probes(self) -> list[Example]:
        """Return a sample of the right answers, for the guard to watch."""
        right = self.diagnosis.right()
        some = random.Random(self.settings.seed).sample(right, min(WATCHED_ANSWERS, len(right)))
        return [Example(q.id, retained_rows(self.maker, q, self.diagnosis.answers[q.id])) for q in some]
