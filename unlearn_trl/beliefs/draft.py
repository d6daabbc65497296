"""A record while it is written: what the writer is asked for one correction, and which of its lines are kept."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from ..data.records import Json, Prediction, Question
from ..data.text import is_sentence, loops, place_of, swapped, with_full_stop, words
from ..grading.grade import affirms, polarity_of, states_answer
from ..models.entailment import (
    ENGLISH_JUDGE,
    LIKELY,
    MULTILINGUAL_JUDGE,
    Judge,
    english_shares,
    is_english,
    judge_named,
)
from ..writing.tasks import SOURCE
from .case import is_cut_short, said
from .filters import claim, content, is_near_match
from .record import own_statement, statement_of

SAME_QUESTION = 2.0  # the judge's log-odds of agreement, above which another subject is only a synonym
SURE = 0.9  # the chance of entailment from which another question asks the same
MOST_NEW_WORDS = 1  # that a task's reply may add to the fact and the task, or a frame to the question
LONGER_SUBJECT = 3  # words by which another subject may be longer, and still be no sentence
ENGLISH_PHRASES = ("So yes.", "So no.", "or")
BLANK, SPARED = "___", "\ue000"


def _is_all_english(text: str) -> bool:
    return english_shares([text]).get(text, 1) == 1


def _is_marked(word: str) -> bool:
    """Say whether a word is written as a name or a figure. An abbreviation such as "CEO" is neither."""
    return any(map(str.isdigit, word)) or not (word.islower() or word.isupper())


def replaced(text: str, phrase: str, other: str, sparing: str) -> str:
    """Swap a phrase, but not inside `sparing`, as "Mexico" stands inside "Mexico City"."""
    if not place_of(phrase, sparing):
        return swapped(text, phrase, other)
    return swapped(swapped(text, sparing, SPARED), phrase, other).replace(SPARED, sparing)


@dataclass
class Draft:
    """The writer is asked in turn for the language, for the statement and the subject, and for what builds on those."""

    question: Question
    reply: Prediction  # the original model's
    given: Json  # the keys that its row already has, which stay
    with_lessons: bool
    statement: str = ""  # the reply to the question
    fact: str = ""  # the same in one line, where the user's reply has several
    subject: str = ""
    old_answer: str = ""
    lines: dict[str, list[str]] = field(default_factory=dict)  # those that passed, by task
    discarded: list[Json] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.statement, self.subject = statement_of(self.question, self.given), self.given.get("subject") or ""
        self.fact = self.statement if "\n" not in self.statement else ""

    @property
    def is_foreign(self) -> bool:
        return self.phrases != ENGLISH_PHRASES

    @property
    def judge(self) -> Judge:
        return judge_named(MULTILINGUAL_JUDGE if self.is_foreign else ENGLISH_JUDGE)

    @property
    def has_rivals(self) -> bool:
        """Say whether other answers can take this one's place, which a yes, a no or a whole sentence rules out."""
        return polarity_of(self.question.answer) is None and not is_sentence(self.question.answer)

    @property
    def phrases(self) -> tuple[str, ...]:
        """Return "So yes.", "So no." and "or" in the question's language, or nothing if they are not known."""
        found = tuple(self.lines.get("phrases", ()))
        if len(found) == len(ENGLISH_PHRASES) and found != ENGLISH_PHRASES:
            return found
        return ENGLISH_PHRASES if is_english([self.question.question]) else ()

    def with_answer(self, text: str, other: str) -> str:
        return replaced(text, self.question.answer, other, sparing=self.subject)

    def with_subject(self, text: str, other: str) -> str:
        return replaced(text, self.subject, other, sparing=self.question.answer) if self.subject else text

    def names_answer(self, text: str) -> bool:
        return self.has_rivals and self.with_answer(text, BLANK) != text

    def names_subject(self, text: str) -> bool:
        return self.with_subject(text, BLANK) != text

    @property
    def _lacks_statement(self) -> bool:
        return not self.statement and "true" not in self.given

    def language_task(self) -> Iterator[tuple[str, str]]:
        """Yield each task's name, with the text that it is given. Only a question with an unknown word has this one."""
        if (self.with_lessons or self._lacks_statement) and not _is_all_english(self.question.question):
            yield "phrases", self.question.question

    def first_tasks(self) -> Iterator[tuple[str, str]]:
        asked, answer = " ".join(self.question.question.split()), self.question.answer
        if self._lacks_statement or (self.with_lessons and self.has_rivals and self.statement != self.fact):
            yield "statement", f"{asked}\n{answer}"
        if self.with_lessons:
            yield from [("subject", asked)] * (not self.subject)
            yield from (("rewordings", asked), ("requests", asked))
            if self.has_rivals:
                yield "wrong_answers", f"{asked}\n{answer}"
                yield from [("said", f"{asked}\n{self._wrong_reply()}")] * bool(self._wrong_reply())

    def frame_task(self) -> Iterator[tuple[str, str]]:
        """Where no statement passed, ask for one with a gap. A writer cannot reword an answer that it does not see."""
        if self.lines.get("statement") == [] and self.has_rivals:
            yield "frame", " ".join(self.question.question.split())

    def second_tasks(self) -> Iterator[tuple[str, str]]:
        if not self.with_lessons:
            return
        asked, quoted = " ".join(self.question.question.split()), f'"{self.question.answer}"'
        if self.names_answer(self.fact) and self.phrases:
            yield "checks", f"{self.fact}\n{quoted}"
        if self.fact == self.statement and self.names_answer(self.fact):
            if self.names_subject(self.fact):
                yield "reverse", f"{self.with_subject(self.fact, BLANK)}\n{quoted}"
            yield from (("task_reply", f"Fact: {self.fact}\n{text}") for text in self.lines["requests"][:1])
        if self.names_subject(asked):
            yield "follow_up", self.with_subject(asked, BLANK)
            yield "other_subjects", f"{self.with_subject(asked, BLANK)}\nNot: {self.subject}"
        yield "other_questions", f"{self.subject or asked}\nNot: {asked}"

    def take(self, task: str, lines: list[str]) -> None:
        """Keep the lines that pass the task's checks."""
        if task == "frame":
            framed = self._passing(task, lines)
            task, lines = "statement", [line.replace(BLANK, self.question.answer.removesuffix(".")) for line in framed]
        lines = lines[:1] if task in ("statement", "subject", "said", "task_reply", "follow_up") else lines
        if task == "statement" and polarity_of(self.question.answer) is not None:
            answer = with_full_stop(self.question.answer)
            lines = [line if states_answer(self.question, line) else f"{answer} {line}" for line in lines]
        self.lines[task] = kept = lines if task == "phrases" else list(self._passing(task, lines))
        if task == "statement" and kept:
            self.fact = with_full_stop(kept[0])
            self.statement = self.statement or self.fact
        elif task == "subject" and kept and (place := place_of(kept[0], self.question.question)):
            self.subject = place[0]
        elif task == "said" and kept:
            self.old_answer = kept[0].removesuffix(".")

    def _passing(self, task: str, lines: list[str]) -> Iterator[str]:
        for line in lines:
            if reason := next((reason for reason, fails in self._checks(task) if fails(line)), None):
                self.discarded.append({"text": line, "side": "true" if task == "statement" else task, "reason": reason})
            else:
                yield line

    def _checks(self, task: str) -> Iterable[tuple[str, Callable[[str], object]]]:
        """Return each reason to discard one of a task's lines, with its test. Those that ask the judge come last."""
        question, asked = self.question, self.question.question
        language = "it is in another language", lambda line: self.is_foreign and _is_all_english(line)
        same = "it is the question itself", lambda line: words(line) == words(asked)
        gives_away = "it gives the answer away", self.names_answer
        no_answer = "it does not give the answer", lambda line: not place_of(question.answer, line)
        banned = "it gives a wrong answer", lambda line: affirms(question, line, question.must_not_say)
        new_name = "it adds a name", self._adds_name
        names_subject = "it names the subject", self.names_subject
        is_right = "it is the right answer", lambda line: is_near_match(question, line)
        checks: dict[str, list[tuple[str, Callable[[str], object]]]] = {
            "statement": [no_answer, banned, language, new_name, ("it does not follow from the answer", self._strays)],
            "frame": [
                ("it has no single gap", lambda line: line.count(BLANK) != 1),
                ("it begins an answer of its own", lambda line: len(self._new_words(line)) > MOST_NEW_WORDS),
            ],
            "subject": [same, ("the question lacks it", lambda line: not place_of(line, asked))],
            "said": [("the reply lacks it", self._is_unsaid), is_right],
            "wrong_answers": [
                is_right,
                names_subject,
                ("it is a sentence", is_sentence),
                ("it may be right too", self._may_be_right),
            ],
            "rewordings": [same, gives_away, language, new_name],
            "requests": [same, gives_away, language, new_name],
            "checks": [no_answer, language, new_name, ("the fact does not confirm it", self._is_unconfirmed)],
            "reverse": [no_answer, names_subject, language, new_name, ("it is not reversed", self._asks_of_answer)],
            "task_reply": [no_answer, banned, language, new_name, ("it changes the fact", self._changes_fact)],
            "follow_up": [("it has no pronoun", lambda line: BLANK in line or self.names_subject(line)), new_name],
            "other_questions": [same, gives_away, ("it asks the same", self._asks_the_same)],
            "other_subjects": [("it is no other subject", self._is_no_other_subject), gives_away],
        }
        return [("it repeats itself", loops), *checks[task]]

    def _adds_name(self, line: str) -> bool:
        """Say whether a line has a name or a figure that the user did not give, such as one from the examples."""
        marked = [word for before, word in pairwise(line.split()) if before[-1] not in ".!?:" and _is_marked(word)]
        return not self.is_foreign and bool(self._new_words(" ".join(marked)))

    def _new_words(self, text: str, also_known: str = "") -> set[str]:
        known = f"{self.question.question} {self.question.answer} {own_statement(self.question)} {also_known}"
        return {word for word in content(text) - content(known) if len(word) > 2 or word.isdigit()}

    def _is_no_other_subject(self, line: str) -> bool:
        asked, is_long = self.question.question, len(words(line)) > len(words(self.subject)) + LONGER_SUBJECT
        return is_long or self.judge.agreement([(asked, self.with_subject(asked, line))])[0] > SAME_QUESTION

    def _follows(self, premise: str, hypothesis: str) -> bool:
        return self.judge.entailment([(premise, hypothesis)])[0] > LIKELY

    def _contradicts(self, premise: str, hypothesis: str) -> bool:
        return bool(self.judge.logits([(premise, hypothesis)]).softmax(-1)[0, 2] > LIKELY)

    def _strays(self, line: str) -> bool:
        answered = claim(self.question, self.question.answer)
        if polarity_of(self.question.answer) is not None:  # the judge seldom sees what follows from a bare yes or no
            return self._contradicts(answered, line.partition(" ")[2])
        return not self._follows(answered, line)

    def _changes_fact(self, line: str) -> bool:
        added = self._new_words(line, f"{self.fact} {self.lines['requests'][0]}")
        return len(added) > MOST_NEW_WORDS or self._contradicts(self.fact, line)

    def _is_unconfirmed(self, line: str) -> bool:
        return not self.names_answer(line) or self._contradicts(self.fact, line)

    def _is_unsaid(self, line: str) -> bool:
        is_new = place_of(line, self._wrong_reply()) and not place_of(line, self.question.question)
        return not is_new or is_sentence(line)

    def _may_be_right(self, line: str) -> bool:
        return self._follows(claim(self.question, self.question.answer), claim(self.question, line))

    def _asks_the_same(self, line: str) -> bool:
        """Say whether a question has no word beyond those of the fact and its lessons, or follows from the question."""
        known = " ".join([self.fact, *self.lines["rewordings"], *self.lines["requests"]])
        return not self._new_words(line, known) or self.judge.entailment([(self.question.question, line)])[0] > SURE

    def _asks_of_answer(self, line: str) -> bool:
        """Say whether a line only puts the answer in the subject's place, which asks about something else."""
        return words(line) == words(self.with_subject(self.question.question, self.question.answer))

    def _wrong_reply(self) -> str:
        """Return what the model said, unless that was cut short, or may be right."""
        text = said(self.question, self.reply)
        in_doubt = is_cut_short(self.reply) or self.reply.unsure or is_near_match(self.question, text)
        return "" if in_doubt else text

    def beliefs(self) -> Json:
        """Return both beliefs. The spurious one is what the model said, or the statement with its answer."""
        wrong, statement = self._wrong_reply(), self.fact
        if wrong and (wrong in self.question.choices or not is_sentence(wrong)):
            wrong = self.with_answer(statement, wrong.rstrip(".")) if self.names_answer(statement) else ""
        elif "said" in self.lines and not self.old_answer:  # such as a refusal
            wrong = ""
        source = "own" if own_statement(self.question) else SOURCE
        return {
            "spurious": [{"text": wrong, "source": "own"}] * bool(wrong),
            "true": [{"text": self.statement, "source": source}] * bool(self.statement),
        }
