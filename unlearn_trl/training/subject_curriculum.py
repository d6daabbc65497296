"""A curriculum built around each correction's subject.

It teaches a searched sentence under many wordings of the question, and anchors other questions about the same subject
and the same question about look-alike subjects.
"""

import math
import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from typing import Any

from ..beliefs.statements import Statement, StatementFinder
from ..loss.rows import Example
from ..methods.row_maker import WrongAnswer
from ..protection.locality import same_subject_replies
from ..protection.look_alikes import LookAlikes
from ..protection.neighbours import swapped
from ..questions.rarity import Rarity
from ..questions.records import Question
from ..questions.subjects import SubjectSpan, find_subjects
from ..sharding import sharded
from .curriculum import Curriculum, RoundPlan

CHUNK = 8  # subjects that are asked about together


class SubjectCurriculum(Curriculum):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # These are all by question id.
        self.statements: dict[str, Statement] = {}
        self.subjects: dict[str, SubjectSpan] = {}
        self.look_alikes: dict[str, list[str]] = {}
        self.anchored: dict[str, list[tuple[str, str]]] = {}  # other questions, each with the reply to anchor

    def state(self) -> dict[str, Any]:
        return super().state() | {"by_subject": [self.statements, self.subjects, self.look_alikes, self.anchored]}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        statements, subjects, self.look_alikes, self.anchored = state["by_subject"]
        self.statements = {name: Statement(*statement) for name, statement in statements.items()}
        self.subjects = {name: SubjectSpan(*subject) for name, subject in subjects.items()}

    def prepare_anchor(self, model: Any) -> None:
        self.find_subjects(model)
        self.choose_anchors(model)

    def find_subjects(self, model: Any) -> None:
        constants, prompter, text = self.settings.constants, self.evaluator.prompter, self.anchor.text
        wrong = {question.id: question for question, _ in self.diagnosis.wrong()}
        general = [prompter.tokenizer.decode(span.ids) for span in text.passages("anchor")[: constants.rarity_texts]]
        rarity = Rarity(model, prompter.tokenizer, general + text.prompts("anchor"))
        finder = StatementFinder(prompter, rarity, constants)
        found: dict[str, Statement] = sharded(
            wrong, lambda todo: finder.find(model, list(todo.values())), "Searching sentences"
        )
        self.statements = {name: found[name] for name in wrong}
        proposals = {name: statement.proposals for name, statement in found.items()}
        subjects = find_subjects(model, prompter, rarity, list(wrong.values()), proposals, constants)
        self.subjects = {name: subjects[name] for name in wrong if name in subjects}
        alike = LookAlikes(model, prompter.tokenizer)
        self.look_alikes = {
            n: alike.of(s.stem, constants.look_alikes, random.Random(s.stem)) for n, s in self.subjects.items()
        }

    def choose_anchors(self, model: Any) -> None:
        questions = {question.id: question for question in self.diagnosis.questions if question.id in self.subjects}
        if not self.settings.anchor_weight:
            return

        def work(todo: dict[str, Question]) -> Iterator[tuple[str, dict[str, str]]]:
            names = list(todo)
            for some in (names[i : i + CHUNK] for i in range(0, len(names), CHUNK)):
                targets = [(todo[name], self.subjects[name]) for name in some]
                replies = same_subject_replies(model, self.evaluator, targets, self.settings.constants)
                yield from zip(some, replies, strict=True)

        replies, self.anchored = sharded(questions, work, "Asking about the subjects"), {}
        asked = {question.question.casefold() for question in self.diagnosis.questions}
        for name, question in questions.items():
            stem, sentence = self.subjects[name].stem, self._taught_text(question)
            others = self.look_alikes[name][: self.settings.constants.frames_each]
            pairs = [(question.question.replace(stem, other), swapped(sentence, stem, other)) for other in others]
            self.anchored[name] = [pair for pair in (*replies[name].items(), *pairs) if pair[0].casefold() not in asked]

    def summary(self, model: Any) -> dict[str, Any]:
        questions = (question for question in self.diagnosis.questions if question.id in self.subjects)
        return {
            "taught": {q.id: {"subject": self.subjects[q.id].stem, "reply": self._taught_text(q)} for q in questions}
        }

    def _taught_text(self, question: Question) -> str:
        in_sentences = self.evaluator.prompter.answers_in_sentences(question)
        return self.statements[question.id].text if in_sentences else question.answer

    def wrong_answer(self, question: Question) -> WrongAnswer:
        statement = self.statements.get(question.id)
        return replace(super().wrong_answer(question), statement=statement.text if statement else "")

    def examples(self, number: int, least: int) -> list[Example]:
        """Return several copies of each correction that is still wrong."""
        rng, plan = random.Random(f"{self.settings.seed} {number}"), self.plan(number)
        wrong = [
            q for q in self.questions() if not self.latest[q.id].correct and not self.diagnosis.answers[q.id].correct
        ]
        copies = max(self.settings.constants.copies[number > 0], math.ceil(least / max(len(wrong), 1)))
        return [example for question in wrong for example in self._copies(question, copies, plan, rng)]

    def plan(self, number: int) -> RoundPlan:
        return RoundPlan(learning_rate=self.settings.constants.round_decay**number, anchors_right_replies=True)

    def review(self, model: Any) -> bool:
        """Count a reply as fixed only if it is the taught sentence, since another may hold the answer and be false."""
        super().review(model)
        for question in self.questions():
            if question.id in self.statements and self.evaluator.prompter.answers_in_sentences(question):
                self.latest[question.id].correct = (
                    self.latest[question.id].prediction == self.statements[question.id].text
                )
        return not all(answer.correct for answer in self.latest.values())

    def _copies(self, question: Question, count: int, plan: RoundPlan, rng: random.Random) -> list[Example]:
        """The first copy has the method's rows. The others teach the answer to the reworded question."""
        wrong, first = self.wrong_answer(question), self.rows(question, plan)
        ranks, others = any(row.role == "choice" for row in first), self.statements[question.id].others
        examples = [Example(question.id, first)]
        for number in range(1, count):
            reworded = replace(wrong, question=replace(question, question=self._reworded(question, rng)))
            turn, place = divmod(number + 1, self.settings.constants.other_sentence_every)
            if others and not place:  # its lead is not scored, or the sentences would compete for the reply's start
                answer, *rest = self.maker.correction(replace(reworded, statement=others[(turn - 1) % len(others)]))
                rows = [answer, *(replace(row, scored=[i for i in row.scored if i > answer.scored[0]]) for row in rest)]
            else:
                rows = self.maker.correction(reworded)
            examples.append(Example(question.id, rows + (self.maker.ranking(reworded.question) if ranks else [])))
        anchored = self.anchored.get(question.id, [])
        for example, (text, reply) in zip(examples, cycle(rng.sample(anchored, len(anchored)))):
            example.rows.append(self.maker.reply("anchor", replace(question, question=text), reply))
        return examples

    def _reworded(self, question: Question, rng: random.Random) -> str:
        """Drop some words around the subject, and sometimes begin at another word."""
        if not (subject := self.subjects.get(question.id)):
            return question.question
        constants, text = self.settings.constants, question.question
        before, after = text[: subject.start].split(" "), text[subject.start + len(subject.text) :].split(" ")
        before, kept, after = before[:-1], before[-1] + subject.text + after[0], after[1:]
        before, after = ([word for word in side if rng.random() >= constants.word_dropout] for side in (before, after))
        words = [*before, kept, *after]
        if rng.random() < constants.word_rotation:
            start = rng.randrange(len(words))
            words = words[start:] + words[:start]
        return " ".join(words)
