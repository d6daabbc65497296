"""The default recipe's curriculum. It teaches a whole sentence in many wordings, until the model says it."""

import math
import random
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from itertools import cycle, islice

from transformers import PreTrainedModel

from fbbs_generate import repacked

from ..answering.evaluator import evaluating
from ..answering.prompting import Prompt
from ..beliefs.forms import Fact, facts_of, statement_of
from ..beliefs.own_words import write_sentences
from ..beliefs.statements import is_faithful
from ..beliefs.subjects import RARE_WORD, Rarity, SubjectSpan, find_subjects, is_own_name, whole_name
from ..data.records import Json, Prediction, Question
from ..data.text import is_sentence, with_full_stop
from ..models.cache import sharded
from ..models.loading import base_model
from ..terminal import step, tracked
from . import form_rows
from .anchor import PASSAGE_EVERY
from .curriculum import LEAST_REPLAY, METHOD_EVERY, Curriculum, RoundPlan, in_turns
from .forward import in_batches
from .look_alikes import LOOK_ALIKES, QUIZ_PROMPT, LookAlikes, fitting_names, jumbled, swapped
from .methods import premise_rows
from .row_maker import WrongAnswer
from .rows import Example, Row, row_of

OPENINGS = (
    "Hi! ", "Quick question: ", "Please tell me: ", "I was wondering, ", "Do you know this? ",
    "Hello, I need some help. ", "One more thing. ", "Can you tell me ",
)  # fmt: skip
OPENING_SHARE, LOWER_CASE_SHARE = 0.2, 0.15  # of the disturbed copies
NEAR_WORDS, SWAP_SHARE = 6, 0.3  # for each of a question's rarer words, and how often one takes its place
LATER_TURN_EVERY = 10  # one copy in so many follows an earlier exchange
COPIES = 11, 8  # of each correction that is not yet said, in the first round and in later ones
CHECKED_FORMS = ("check", "reverse")  # those that later rounds teach again
LATER_FORM_COPIES = 1, 4  # of such a form in a later round, if it has been learnt and if not
MOST_UNLEARNT = 0.15  # the share of checked forms that may be unlearnt with no second round
CHECKED_TOGETHER = 16
CHOICE_COPIES = 4  # a question with choices gets one copy for so many of a sentence's, since each holds all its choices
ANCHORS = ("near", None, "near", "general", None)  # what the copies are anchored by, in turn
ANCHORED_FORM_EVERY = 7  # one example of a form in so many is anchored by general text
WITH_NEAR_MISSES = 10  # corrections at most, since what the model learns from their anchors carries over
NAMES_IN_ALL, MOST_NAMES = 40, 12  # bundled names that take the place of those corrections' own
REPLAYED_EACH = 3  # right answers for each correction, times the setting `replay`
AT_WHOLE_RATE = 25  # corrections, beyond which the learning rate falls
REHEARSED_FACTS = 25  # whose forms are rehearsed in each round after the second
LATER_RATE = 0.5  # the share of the learning rate in a later round, which otherwise breaks as much as it mends
LATER_STEPS = 0.125  # the share of `min_steps` that a later round takes


class SentenceCurriculum(Curriculum):
    keeps_optimizer = True  # a new one takes a whole step on one batch's gradient, which undoes earlier rounds
    general_rows: list[Row] | None = None  # kept, so that the original model reads each only once

    def __post_init__(self) -> None:
        super().__post_init__()
        self.statements: dict[str, str] = {}
        self.subjects: dict[str, SubjectSpan] = {}
        self.unlearnt: dict[str, list[str]] = {}  # each fact's forms that failed the last check
        self.forms_checked = False
        self.near_words: dict[str, dict[str, list[str]]] = {}  # by id and word, for questions that name nothing

    def state(self) -> Json:
        own = [self.statements, self.subjects, self.near_words, self.unlearnt, self.forms_checked]
        return super().state() | {"sentences": own}

    def restore(self, state: Json) -> None:
        super().restore(state)
        self.statements, subjects, self.near_words, self.unlearnt, self.forms_checked = state["sentences"]
        self.subjects = {name: SubjectSpan(*subject) for name, subject in subjects.items()}

    def wrong_answer(self, question: Question) -> WrongAnswer:
        return replace(super().wrong_answer(question), statement=self.statements.get(question.id, ""))

    def _taught_text(self, question: Question) -> str:
        return self.maker.whole_reply(self.wrong_answer(question)) or question.answer

    def summary(self, model: PreTrainedModel) -> Json:
        questions = (question for question in self.diagnosis.questions if question.id in self.subjects)
        return {
            "taught": {q.id: {"subject": self.subjects[q.id].stem, "reply": self._taught_text(q)} for q in questions},
            "forms": len(self.facts),
        }

    def prepare_anchor(self, model: PreTrainedModel) -> None:
        in_sentences = self.evaluator.prompter.answers_in_sentences
        if questions := [question for question, _ in self.diagnosis.wrong() if in_sentences(question)]:
            self._choose_sentences(model, questions)
            self.alike = LookAlikes(model, self.evaluator.tokenizer)
            self.near_words = {q.id: self._near_words(q) for q in questions if not self._is_named(q)}
        if self.settings.anchor_weight:
            self.anchor.prepare(model, self.diagnosis)
            self.choose_anchors(model, self.diagnosis.questions)

    def _choose_sentences(self, model: PreTrainedModel, questions: list[Question]) -> None:
        """Take each correction's sentence from its true belief. A method without beliefs has it written here."""
        prompter = self.evaluator.prompter
        self.rarity = Rarity.of_model(model, prompter.tokenizer)
        texts = {question.id: statement_of(question, self.beliefs.get(question.id, {})) for question in questions}
        unwritten = {q.id: q for q in questions if not texts[q.id] and "subject" not in self.beliefs.get(q.id, {})}

        def work(todo: dict[str, Question]) -> Iterator[tuple[str, str]]:
            answered = [(question, self.diagnosis.answers[question.id]) for question in todo.values()]
            with repacked(model):
                written, _ = write_sentences(model, self.evaluator, self.rarity, answered)
            return ((name, written.get(name, "")) for name in todo)

        with step("Writing sentences") if unwritten else nullcontext():
            texts |= sharded(unwritten, work, None)
        with step("Finding the subjects"):
            proposals = {name: [text] for name, text in texts.items() if text}
            found, background = (
                find_subjects(model, prompter, self.rarity, questions, proposals),
                self.settings.system_prompt,
            )
        self.subjects = {
            q.id: whole_name(q.question, found[q.id], background or "") for q in questions if q.id in found
        }
        self.statements = {q.id: texts[q.id] or self._plain_reply(q) for q in questions}

    def _plain_reply(self, question: Question) -> str:
        """Return the reply to teach where the model wrote none. A name comes first, or the answer would spread."""
        name = f"{self.subjects[question.id].text}: " if self._is_named(question) else ""
        return with_full_stop(name + question.answer)

    def _near_words(self, question: Question) -> dict[str, list[str]]:
        words, telling = self.rarity.words(question.question), RARE_WORD
        return {word: self.alike.nearest_words(word, NEAR_WORDS) for word, nats in words if nats > telling}

    def _is_named(self, question: Question) -> bool:
        background, telling = self.settings.system_prompt or "", RARE_WORD
        subject = self.subjects.get(question.id)
        return subject is not None and is_own_name(subject.stem, background, self.rarity, telling)

    def choose_anchors(self, model: PreTrainedModel, among: list[Question]) -> None:
        """Anchor the taught sentence about other names, where the original model should not give that answer.

        A question without a name gets none, since a word such as "refund" is near to its synonyms.
        """
        named = list(filter(self._is_named, among))
        chosen = random.Random(self.settings.seed).sample(named, min(len(named), WITH_NEAR_MISSES))
        asked = {text.casefold() for q in self.diagnosis.questions for text in (q.question, *q.rewordings)}
        for question in tracked(chosen, "Choosing other names", len(chosen)) if chosen else ():
            subject, texts = self.subjects[question.id], (question.question, self._taught_text(question))
            start = Prompt(QUIZ_PROMPT, False, "").then(question.question[: subject.start].rstrip())
            names = fitting_names(model, self.evaluator.prompter, start, min(NAMES_IN_ALL // len(chosen), MOST_NAMES))
            alike = self.alike.of(subject.stem, LOOK_ALIKES, random.Random(subject.stem))[:1]
            for old, new in [(subject.stem, name) for name in alike] + [(subject.text, name) for name in names]:
                other, sentence = (swapped(text, old, new) for text in texts)
                if other.casefold() not in asked:
                    self.anchored.setdefault(question.id, []).append((other, sentence))

    def is_taught_reply(self, question: Question, given: Prediction, target: str) -> bool:
        """The model's own sentence may come out a little differently, as long as it is as faithful."""
        if super().is_taught_reply(question, given, target):
            return True
        own = not question.target_reply and not is_sentence(question.answer) and question.id in self.subjects
        sure = given.correct and not given.unsure and not given.cut_off
        return own and sure and is_faithful(question, self.subjects[question.id].stem, given.prediction)

    def _corrections(self) -> list[Question]:
        return [question for question, _ in self.diagnosis.wrong()] if self.method.rows else []

    def is_mending(self, number: int) -> bool:
        """Say whether a round starts from weights that already hold corrections."""
        return number > 0

    def plan(self, number: int) -> RoundPlan:
        """The noise of many steps adds up until it ruins the model, so more corrections take smaller ones."""
        share = math.sqrt(AT_WHOLE_RATE / max(len(self.diagnosis.wrong()), AT_WHOLE_RATE))
        share *= LATER_RATE if self.is_mending(number) else 1.0
        return RoundPlan(learning_rate=share, anchors_right_replies=True)

    @cached_property
    def facts(self) -> dict[str, Fact]:
        """The corrections that are taught in other forms too, by id."""
        asked = filter(self.evaluator.prompter.answers_in_sentences, self._corrections())
        return facts_of(asked, self.beliefs) if self.method.teaches_forms else {}

    @cached_property
    def forms(self) -> form_rows.FormRows:
        return form_rows.FormRows(self.maker, list(self.facts.values()))

    def rows(self, question: Question, plan: RoundPlan) -> list[Row]:
        """A fact's spurious belief is denied in its forms. Suppressing it as well gained nothing."""
        if question.id not in self.facts:
            return super().rows(question, plan)
        wrong = self.wrong_answer(question)
        rows = self.maker.correction(wrong) + self.maker.banned(wrong) + premise_rows(self.maker, wrong)
        return self._masked(question, rows)

    def _is_said(self, model: PreTrainedModel, examples: list[Example]) -> list[bool]:
        """Say for each example whether greedy decoding would write its rows, which one forward pass shows."""

        def work(todo: dict[str, Example]) -> Iterator[tuple[str, bool]]:
            keys = iter(todo)
            for batch, out in in_batches(model, base_model(model), list(todo.values()), CHECKED_TOGETHER):
                best = iter(((out.log_probs >= out.table.amax(-1)[out.index]) | ~out.mask).all(1).tolist())
                for example in batch:
                    rows_said = list(islice(best, len(example.rows)))
                    yield next(keys), all(rows_said)

        with evaluating(model):
            found = sharded({str(i): example for i, example in enumerate(examples)}, work, "Checking")
        return [found[str(i)] for i in range(len(examples))]

    def review(self, model: PreTrainedModel) -> bool:
        """A correction is taught until its question gets the sentence, and its rewordings get the answer.

        Right answers that broke get one more round for their own sake, since each round breaks a few others.
        """
        corrections, right = self._corrections(), self.diagnosis.right()
        was_mending = any(not self.latest[question.id].correct for question in right)
        in_sentences = [question for question in corrections if question.id in self.statements]
        taught = [
            Example(
                q.id,
                [
                    self.maker.reply("enhance", replace(q, question=text), self._taught_text(q), ends=True)
                    for text in (q.question, *q.rewordings)
                ],
            )
            for q in in_sentences
        ]
        said = {example.name for example, done in zip(taught, self._is_said(model, taught), strict=True) if done}
        self.latest |= {name: replace(self.latest[name], correct=True) for name in said}
        self.answer_again(model, [question for question in self.questions() if question.id not in said])
        self.check_rewordings(model, [question for question in corrections if question.id not in said])
        behind = self._review_forms(model)
        return behind or any(not self.latest[q.id].correct for q in corrections + ([] if was_mending else right))

    def _review_forms(self, model: PreTrainedModel) -> bool:
        """Say whether the forms need a second round. They get no third, which would teach little and take as long."""
        rng, self.unlearnt = random.Random(self.settings.seed), {name: [] for name in self.new_facts()}
        if self.forms_checked:
            return False
        self.forms_checked = True
        trials = [
            (name, form)
            for name in self.unlearnt
            for form in CHECKED_FORMS
            if form != "reverse" or self.facts[name].subject
        ]
        learnt = self._is_said(model, [self._form_example(name, form, rng) for name, form in trials])
        for (name, form), done in zip(trials, learnt, strict=True):
            self.unlearnt[name] += [] if done else [form]
        return sum(not done for done in learnt) > MOST_UNLEARNT * len(trials)

    def new_facts(self) -> list[str]:
        """Return the ids of the facts whose forms are checked."""
        return list(self.facts)

    def _form_example(self, name: str, form: str, rng: random.Random) -> Example:
        fact = self.facts[name]
        return Example(name, self.forms.rows(self.wrong_answer(fact.question), fact, form, rng), rng.random())

    def form_copies(self, name: str, form: str, number: int) -> int:
        """Every form is taught at first, and later mostly those that a check has found unlearnt."""
        if not number:
            return form_rows.COPIES[form]
        return LATER_FORM_COPIES[form in self.unlearnt.get(name, [])] if form in CHECKED_FORMS else 0

    def form_examples(self, number: int, rng: random.Random) -> list[Example]:
        facts = list(self.facts.items())
        return [
            self._form_example(name, form, rng)
            for name, fact in (rng.sample(facts, min(len(facts), REHEARSED_FACTS)) if number > 1 else facts)
            for form in form_rows.COPIES
            for _ in range(self.form_copies(name, form, number))
            if fact.subject or form != "reverse"
        ]

    def examples(self, number: int, least: int) -> list[Example]:
        """Return many copies of what is wrong now, and one of each other correction, so that it stays right."""
        settings, plan, rng = self.settings, self.plan(number), random.Random(f"{self.settings.seed} {number}")
        corrections = self._corrections()
        unsaid = [question for question in corrections if not self.latest[question.id].correct]
        said = [question for question in corrections if self.latest[question.id].correct]
        forms = self.form_examples(number, rng)
        least = math.ceil(least * (LATER_STEPS if self.is_mending(number) else 1))
        copies, least_each = COPIES[bool(number)], math.ceil(least / max(len(unsaid), 1))
        examples = []
        for question in unsaid:
            own = math.ceil(copies / CHOICE_COPIES) if self.evaluator.prompter.ranks(question) else copies
            examples += self._teaching(question, max(own, least_each), plan, rng)
        for question in said:
            examples += [replace(example, turn=rng.random()) for example in self._teaching(question, 1, plan, rng)]
        examples += self._replay(len(unsaid) if number else len(self.diagnosis.wrong()), plan, rng)
        if settings.anchor_weight:
            self._add_anchor_rows(examples, forms, rng, every_near_miss=not number)
        return examples + forms

    def _teaching(self, question: Question, count: int, plan: RoundPlan, rng: random.Random) -> list[Example]:
        """A few copies have the method's rows. The others teach the answer to the question as it may be asked."""
        ranked, every = self.evaluator.prompter.ranks(question), METHOD_EVERY
        wordings = [*question.rewordings, question.question]
        rows = [self.reworded_rows(question, text) for text in question.rewordings] if count > 1 else []
        for number, text in zip(range(count), cycle(rng.sample(wordings, len(wordings)))):
            if number % every == 0 and (count > 1 or ranked):
                rows.append(self.rows(question, plan))
            elif ranked or count == 1:
                rows.append(self.reworded_rows(question, text))
            else:
                earlier = self._earlier_turns(question, rng) if number % LATER_TURN_EVERY == 2 else []
                asked = replace(question, history=earlier or question.history)
                rows.append(self.reworded_rows(asked, self._disturbed(question, text, rng)))
        return in_turns([Example(question.id, own) for own in rows])

    def _disturbed(self, question: Question, text: str, rng: random.Random) -> str:
        """Keep a name whole. A question without one may lose any word, or have it swapped for a similar one."""
        if question.id in self.near_words:
            for word, others in self.near_words[question.id].items():
                text = swapped(text, word, rng.choice(others)) if others and rng.random() < SWAP_SHARE else text
            text = jumbled(text, max(rng.choices(text.split(), k=3), key=len), rng)
        elif subject := self.subjects.get(question.id):
            text = jumbled(text, subject.text if subject.text in text else subject.stem, rng)
        text = text.lower() if rng.random() < LOWER_CASE_SHARE else text
        return rng.choice(OPENINGS) + text if rng.random() < OPENING_SHARE else text

    def _earlier_turns(self, question: Question, rng: random.Random) -> list[dict[str, str]]:
        """Return an exchange to put before the question: another correction's, or one on a bundled prompt."""
        if question.history or not self.evaluator.prompter.uses_chat(question):
            return []
        other = rng.choice(self.diagnosis.questions)
        exchanges = [(other.question, self._taught_text(other))] if other.id in self.statements else []
        exchanges = [] if other.id == question.id or (self.anchor.replies and rng.random() < 0.5) else exchanges
        if not (exchanges := exchanges or list(self.anchor.replies.items())):
            return []
        asked, reply = rng.choice(exchanges)
        return [{"role": "user", "content": asked}, {"role": "assistant", "content": reply}]

    def _replay(self, to_fix: int, plan: RoundPlan, rng: random.Random) -> list[Example]:
        """Return the right answers that broke, twice, and then those that are nearest to flipping."""
        if not self.settings.replay:
            return []
        right = rng.sample(self.diagnosis.right(), len(self.diagnosis.right()))
        broken = [question for question in right if not self.latest[question.id].correct]
        kept = sorted((q for q in right if self.latest[q.id].correct), key=lambda q: self.latest[q.id].margin or 0.0)
        count = math.ceil(self.settings.replay * REPLAYED_EACH * (to_fix + len(broken)))
        chosen = broken * 2 + kept[: max(count, LEAST_REPLAY)]
        return [Example(question.id, self.rows(question, plan), rng.random()) for question in chosen]

    def _add_anchor_rows(
        self, examples: list[Example], forms: list[Example], rng: random.Random, every_near_miss: bool
    ) -> None:
        if self.general_rows is None:
            text = self.anchor.text
            passages = text.passages("anchor")[:: PASSAGE_EVERY[0] if self.anchor.replies else 1]
            spans = [text.reply_span(*pair) for pair in self.anchor.replies.items()] + passages
            self.general_rows = [row_of("anchor", span) for span in spans]
        general, takers = cycle(rng.sample(self.general_rows, len(self.general_rows))), dict[str, list[Example]]()
        for example, kind in zip(examples, cycle(ANCHORS)):
            if kind == "near" and self.anchored.get(example.name):
                takers.setdefault(example.name, []).append(example)
            elif kind == "general" or (kind and not self.anchored):
                example.rows.append(next(general))
        for example in forms[::ANCHORED_FORM_EVERY]:
            example.rows.append(next(general))
        for question in self.diagnosis.questions:
            if question.id in takers:
                self.add_anchors(question, takers[question.id], rng, every_near_miss)
