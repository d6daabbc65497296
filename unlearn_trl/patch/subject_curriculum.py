"""A curriculum built around each correction's subject.

It teaches a searched sentence under many wordings of the question, and anchors other questions about the same subject
and the same question about look-alike subjects.
"""

import math
import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle

from transformers import PreTrainedModel

from ..beliefs.subjects import RARE_WORD, Rarity, SubjectSpan, find_subjects, is_own_name
from ..data.records import Json, Question
from ..data.text import swapped
from ..models.cache import sharded
from ..training.curriculum import METHOD_EVERY, Curriculum, RoundPlan, in_turns
from ..training.look_alikes import ANCHORED_LOOK_ALIKES, LOOK_ALIKES, LookAlikes
from ..training.row_maker import WrongAnswer
from ..training.rows import Example, Row
from .jumbling import jumbled
from .other_questions import OtherQuestions
from .reading import Target
from .reference import REPLY_TOKENS
from .statements import Statement, StatementFinder, naming
from .topics import Topic, lemma_counts, topic_words

LEAST_QUESTIONS = 4  # with fewer in a round, each gets more copies
OTHER_SENTENCE_EVERY = 3  # one copy in so many teaches the answer in another sentence
ROUND_DECAY = 0.6  # of the learning rate, from each round to the next
COPIES = (4, 12, 8)  # of each correction in the detectors' round, the first round and later ones
RARITY_TEXTS = 32  # bundled passages over which word frequencies are estimated
SENTENCE_BEAMS = 4
RETAIN_EMPHASIS = 6.0  # a right reply must outweigh its own anchor where two tokens nearly tie
CHUNK = 16  # subjects that are asked about together


class SubjectCurriculum(Curriculum):
    reply_tokens = REPLY_TOKENS

    def __post_init__(self) -> None:
        super().__post_init__()
        # These are all by question id.
        self.statements: dict[str, Statement] = {}
        self.subjects: dict[str, SubjectSpan] = {}
        self.look_alikes: dict[str, list[str]] = {}
        self.further_subjects: dict[str, dict[str, SubjectSpan]] = {}  # of the rewordings that lack the question's
        self.topics: dict[str, Topic] = {}  # of those that name no subject. Their best words stand in for subjects.

    def state(self) -> Json:
        return super().state() | {
            "by_subject": [self.statements, self.subjects, self.further_subjects, self.look_alikes, self.topics]
        }

    def restore(self, state: Json) -> None:
        super().restore(state)
        statements, subjects, further, self.look_alikes, topics = state["by_subject"]
        self.statements = {name: Statement(*statement) for name, statement in statements.items()}
        self.subjects = {name: SubjectSpan(*subject) for name, subject in subjects.items()}
        self.further_subjects = {n: {text: SubjectSpan(*s) for text, s in own.items()} for n, own in further.items()}
        self.topics = {n: {t: [SubjectSpan(*w) for w in ws] for t, ws in own.items()} for n, own in topics.items()}

    def prepare_anchor(self, model: PreTrainedModel) -> None:
        self.find_subjects(model)
        self.choose_anchors(model)

    def measure_rarity(self, model: PreTrainedModel) -> Rarity:
        text, tokenizer = self.anchor.text, self.evaluator.tokenizer
        passages = text.passages("anchor")[:RARITY_TEXTS]
        return Rarity(model, tokenizer, [tokenizer.decode(span.ids) for span in passages] + text.prompts("anchor"))

    def find_subjects(self, model: PreTrainedModel) -> None:
        prompter = self.evaluator.prompter
        wrong = {question.id: question for question, _ in self.diagnosis.wrong()}
        self.rarity = rarity = self.measure_rarity(model)
        finder = StatementFinder(prompter, rarity, SENTENCE_BEAMS)
        replies = {question.id: reply.prediction for question, reply in self.diagnosis.wrong()}
        found = {n: Statement(q.target_reply, [], []) for n, q in wrong.items() if q.target_reply and q.rewordings}
        found |= sharded(
            {name: question for name, question in wrong.items() if name not in found},
            lambda todo: finder.find(model, list(todo.values()), replies), "Searching sentences",
        )  # fmt: skip
        self.statements = {name: found[name] for name in wrong}
        proposals = {name: statement.proposals for name, statement in found.items()}
        subjects = find_subjects(model, prompter, rarity, list(wrong.values()), proposals)
        self.subjects = {name: subjects[name] for name in wrong if name in subjects}
        self.statements |= {name: naming(found[name], wrong[name], s.stem) for name, s in self.subjects.items()}
        self._find_topics([wrong[name] for name in self.subjects])
        self.alike = LookAlikes(model, prompter.tokenizer)
        self.look_alikes = {n: [] if n in self.topics else self.look_alikes_of(s) for n, s in self.subjects.items()}
        reworded = [
            (name, Question(text, text, ""))
            for name, subject in self.subjects.items()
            for text in wrong[name].rewordings
            if subject.stem not in text and name not in self.topics
        ]
        subjects = find_subjects(model, prompter, rarity, [question for _, question in reworded], {})
        for name, question in reworded:
            if question.id in subjects:
                self.further_subjects.setdefault(name, {})[question.question] = subjects[question.id]

    def _find_topics(self, questions: list[Question]) -> None:
        """Key a question that has rewordings, and no name of its own, on the words that tell it from the others."""
        background = self.settings.system_prompt or ""
        counts = lemma_counts(self.diagnosis.questions + self.diagnosis.retained)
        for question in (question for question in questions if question.rewordings):
            if not is_own_name(self.subjects[question.id].stem, background, self.rarity, RARE_WORD):
                topic = topic_words(question, counts, background, self.rarity)
                if question.question in topic:
                    self.topics[question.id], self.subjects[question.id] = topic, topic[question.question][0]
                    self.further_subjects[question.id] = {text: words[0] for text, words in topic.items()}

    def look_alikes_of(self, subject: SubjectSpan) -> list[str]:
        return self.alike.of(subject.stem, LOOK_ALIKES, random.Random(subject.stem))

    def target(self, question: Question, wording: str) -> Target:
        subject = self.further_subjects.get(question.id, {}).get(wording) or self.subjects[question.id]
        topic = self.topics.get(question.id, {})
        return Target(replace(question, question=wording), subject, self._taught_text(question), topic=topic)

    def targets(self) -> list[Target]:
        """Return what to key on: one wording for each of a correction's subjects, since its key serves the others."""
        targets = []
        for question in (question for question, _ in self.diagnosis.wrong() if question.id in self.subjects):
            further = {subject.stem: text for text, subject in self.further_subjects.get(question.id, {}).items()}
            wordings = [question.question, *([] if question.id in self.topics else further.values())]
            targets += [self.target(question, wording) for wording in wordings]
        return [t if t.topic else replace(t, look_alikes=self.look_alikes_of(t.subject)) for t in targets]

    def choose_anchors(self, model: PreTrainedModel) -> None:
        # Other questions about a word such as "refund" often ask the same thing, so a topic has only its contrasts.
        named = self.subjects.keys() - self.topics.keys()
        questions = {question.id: question for question in self.diagnosis.questions if question.id in named}
        if not self.settings.anchor_weight:
            return

        def work(todo: dict[str, Question]) -> Iterator[tuple[str, dict[str, str]]]:
            names, others = list(todo), OtherQuestions(model, self.evaluator, self.rarity)
            for some in (names[i : i + CHUNK] for i in range(0, len(names), CHUNK)):
                targets = [(todo[name], self.subjects[name], self.latest[name].prediction) for name in some]
                yield from zip(some, others.replies(targets), strict=True)

        replies = sharded(questions, work, "Asking about the subjects")
        asked = {text.casefold() for q in self.diagnosis.questions for text in (q.question, *q.rewordings)}
        for name, question in questions.items():
            stem, sentence = self.subjects[name].stem, self._taught_text(question)
            others = self.look_alikes[name][:ANCHORED_LOOK_ALIKES]
            pairs = [(question.question.replace(stem, other), swapped(sentence, stem, other)) for other in others]
            own = [pair for pair in (*replies[name].items(), *pairs) if pair[0].casefold() not in asked]
            self.anchored[name] = self.anchored.get(name, []) + own

    def summary(self, model: PreTrainedModel) -> Json:
        questions = (question for question in self.diagnosis.questions if question.id in self.subjects)
        return {
            "taught": {q.id: {"subject": self.subjects[q.id].stem, "reply": self._taught_text(q)} for q in questions}
        }

    def _taught_text(self, question: Question) -> str:
        return self.maker.whole_reply(self.wrong_answer(question)) or question.answer

    def wrong_answer(self, question: Question) -> WrongAnswer:
        statement = self.statements.get(question.id)
        return replace(super().wrong_answer(question), statement=statement.text if statement else "")

    def examples(self, number: int, least: int) -> list[Example]:
        """Return several copies of each correction that is still wrong."""
        rng, plan = random.Random(f"{self.settings.seed} {number}"), self.plan(number)
        wrong = [
            q for q in self.questions() if not self.latest[q.id].correct and not self.diagnosis.answers[q.id].correct
        ]
        # With fewer questions than a batch holds, copies share a step. There are more of them, to take as many steps.
        sharing = math.ceil(LEAST_QUESTIONS / max(len(wrong), 1))
        copies = COPIES[min(number + 1 - self.warm_up_rounds, 2)] * sharing
        copies = max(copies, math.ceil(least / max(len(wrong), 1)))
        return [example for question in wrong for example in self._copies(question, copies, plan, rng)]

    def review(self, model: PreTrainedModel) -> bool:
        """A question that names no subject is not taught until its rewordings get the reply too."""
        self.answer_again(model, self.questions())
        self.check_rewordings(model, [q for q in self.questions() if q.id in self.topics and q.id in self.subjects])
        return not all(self.latest[question.id].correct for question in self.questions())

    def plan(self, number: int) -> RoundPlan:
        repairs = max(number - self.warm_up_rounds, 0)
        return RoundPlan(
            learning_rate=ROUND_DECAY**repairs, anchors_right_replies=True, retain_emphasis=RETAIN_EMPHASIS
        )

    def _copies(self, question: Question, count: int, plan: RoundPlan, rng: random.Random) -> list[Example]:
        """A few copies have the method's rows. The others teach the answer to the question in other words."""
        own = self.rows(question, plan)
        others = self.statements[question.id].others if self.maker.whole_reply(self.wrong_answer(question)) else []
        wordings, examples = cycle([*question.rewordings, question.question]), []
        for number in range(count + len(question.rewordings)):
            if number % METHOD_EVERY == 0:
                examples.append(Example(question.id, list(own)))
                continue
            text = self._jumbled(question, next(wordings), rng)
            turn, place = divmod(number + 1, OTHER_SENTENCE_EVERY)
            if others and not place and not question.target_reply:
                rows = self._answer_rows(replace(question, question=text), others[(turn - 1) % len(others)])
            else:
                rows = self.reworded_rows(question, text)
            examples.append(Example(question.id, rows))
        self.add_anchors(question, examples, rng)
        return in_turns(examples)

    def _answer_rows(self, question: Question, sentence: str) -> list[Row]:
        """Teach a sentence from its answer on. With its lead, it would compete with others for the reply's start."""
        answer, *rest = self.maker.correction(replace(self.wrong_answer(question), statement=sentence))
        return [answer, *(replace(row, scored=[i for i in row.scored if i > answer.scored[0]]) for row in rest)]

    def _jumbled(self, question: Question, text: str, rng: random.Random) -> str:
        """Drop some words around the subject in one of the question's wordings, and sometimes begin at another word."""
        if not (subject := self.further_subjects.get(question.id, {}).get(text) or self.subjects.get(question.id)):
            return text
        return jumbled(text, subject.text if subject.text in text else subject.stem, rng)
