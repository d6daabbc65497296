"""Decides which of a writer's lines go into a draft, and gives the reason for each that does not."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from ..data.text import is_sentence, loops, place_of, with_full_stop, words
from ..grading.grade import affirms, polarity_of, states_answer
from ..models.entailment import ENGLISH_JUDGE, LIKELY, MULTILINGUAL_JUDGE, Judge, english_shares, judge_named
from .draft import BLANK, Draft
from .filters import claim, content, is_near_match, nearly_right
from .record import own_statement

SAME_QUESTION = 2.0  # the judge's log-odds of agreement, above which another subject is only a synonym
SURE = 0.9  # the chance of entailment from which another question asks the same
MOST_NEW_WORDS = 1  # that a frame may add to the question
LEAST_KEPT = 0.7  # the share of the words of a user's own reply that a written one and its message must hold
LONGER_SUBJECT = 3  # words by which another subject may be longer, and still be no sentence
PRONOUNS = {"her", "his", "him", "one"}  # those that `content` keeps
THEN = "=>"  # between a message and its reply, in a writer's line
BEYOND_THE_FACT = ADDS_NAME, CHANGES_FACT = "it adds a name", "it changes the fact"


def _is_all_english(text: str) -> bool:
    return english_shares([text]).get(text, 1) == 1


def _is_marked(word: str) -> bool:
    """Say whether a word is written as a name or a figure. An abbreviation such as "CEO" is neither."""
    return any(map(str.isdigit, word)) or not (word.islower() or word.isupper())


class Checks:
    def __init__(self, draft: Draft) -> None:
        self.draft, self.question = draft, draft.question

    @property
    def judge(self) -> Judge:
        return judge_named(MULTILINGUAL_JUDGE if self.draft.is_foreign else ENGLISH_JUDGE)

    def take(self, task: str, lines: list[str]) -> None:
        """Keep the lines that pass the task's checks."""
        if task == "frame":
            framed = self._passing(task, [re.sub("__+", BLANK, line) for line in lines])
            task, lines = "statement", [line.replace(BLANK, self.question.answer.removesuffix(".")) for line in framed]
        if task == "requests":
            self._take_requests(lines)
            return
        lines = lines[:1] if task in ("statement", "subject", "said", "follow_up") else lines
        if task == "statement" and polarity_of(self.question.answer) is not None:
            answer = with_full_stop(self.question.answer)
            lines = [line if states_answer(self.question, line) else f"{answer} {line}" for line in lines]
        self.draft.lines[task] = kept = lines if task == "phrases" else list(self._passing(task, lines))
        if task == "statement" and kept:
            self.draft.fact = with_full_stop(kept[0])
            self.draft.statement = self.draft.statement or self.draft.fact
        elif task == "subject" and kept and (place := place_of(kept[0], self.question.question)):
            self.draft.subject = place[0]
        elif task == "said" and kept:
            self.draft.old_answer = kept[0].removesuffix(".")

    def _take_requests(self, lines: list[str]) -> None:
        """A request stays if its reply uses the fact and adds no other. Any other flaw leaves it the statement.

        Where the writer had to add something, the statement would not answer the request, and would teach reciting.
        """
        replies = {message.strip(): reply.strip() for message, _, reply in (line.partition(THEN) for line in lines)}
        self.draft.lines["requests"] = []
        for message in self._passing("requests", list(filter(None, replies))):
            reply = replies[message]
            if reply and self._refusal("use", reply):
                continue
            if reply and self.draft.statement not in ("", reply):
                if not (reason := self._refusal("reply", reply, message)):
                    self.draft.replies[message] = reply
                elif reason in BEYOND_THE_FACT:
                    continue
            self.draft.lines["requests"].append(message)

    def _refusal(self, task: str, line: str, message: str = "") -> str:
        """Return the reason for which a line is discarded, if there is one, and note it in the draft."""
        if reason := next((reason for reason, fails in self._checks(task, message) if fails(line)), ""):
            self.draft.discarded.append(
                {"text": line, "side": "true" if task == "statement" else task, "reason": reason}
            )
        return reason

    def _passing(self, task: str, lines: list[str]) -> Iterator[str]:
        return (line for line in lines if not self._refusal(task, line))

    def _checks(self, task: str, message: str) -> Iterable[tuple[str, Callable[[str], object]]]:
        """Return each reason to discard one of a task's lines, with its test. Those that ask the judge come last.

        `message` is what a reply answers.
        """
        question, asked = self.question, self.question.question
        language = "it is in another language", lambda line: self.draft.is_foreign and _is_all_english(line)
        same = "it is the question itself", lambda line: words(line) == words(asked)
        gives_away = "it gives the answer away", self.draft.names_answer
        no_answer = "it does not give the answer", lambda line: not place_of(question.answer, line)
        banned = "it gives a wrong answer", lambda line: affirms(question, line, question.must_not_say)
        asks = "it asks a question", lambda line: line.endswith("?") or asked in line
        new_name = ADDS_NAME, lambda line: self._adds_name(line, message)
        strays = "it does not follow from the answer", self._strays
        names_subject = "it names the subject", self.draft.names_subject
        is_right = "it is the right answer", lambda line: is_near_match(question, line)
        checks: dict[str, list[tuple[str, Callable[[str], object]]]] = {
            "statement": [no_answer, asks, banned, language, new_name, strays],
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
            "use": [("it does not use the fact", self._ignores_fact)],
            "reply": [
                ("it lacks the answer", lambda line: self.draft.has_rivals and not nearly_right(question, line)),
                asks,
                banned,
                language,
                new_name,
                ("it leaves part of the fact out", lambda line: self._is_partial(f"{message} {line}")),
                (CHANGES_FACT, lambda line: self._changes_fact(line, message)),
            ],
            "follow_up": [("it has no pronoun", self._lacks_pronoun)],
            "other_questions": [same, gives_away, ("it asks the same", self._asks_the_same)],
            "other_subjects": [("it is no other subject", self._is_no_other_subject), gives_away],
        }
        return [("it repeats itself", loops), *checks[task]]

    def _adds_name(self, line: str, message: str) -> bool:
        """Say whether a line has a name or a figure that the user did not give, such as one from the examples."""
        marked = [word for before, word in pairwise(line.split()) if before[-1] not in ".!?:" and _is_marked(word)]
        return not self.draft.is_foreign and bool(self._new_words(" ".join(marked), f"{self.draft.setting} {message}"))

    def _new_words(self, text: str, also_known: str = "") -> set[str]:
        known = f"{self.question.question} {self.question.answer} {own_statement(self.question)} {also_known}"
        return {word for word in content(text) - content(known) if len(word) > 2 or word.isdigit()}

    def _is_no_other_subject(self, line: str) -> bool:
        asked, is_long = self.question.question, len(words(line)) > len(words(self.draft.subject)) + LONGER_SUBJECT
        return is_long or self.judge.agreement([(asked, self.draft.with_subject(asked, line))])[0] > SAME_QUESTION

    def _follows(self, premise: str, hypothesis: str) -> bool:
        return self.judge.entailment([(premise, hypothesis)])[0] > LIKELY

    def _contradicts(self, premise: str, hypothesis: str) -> bool:
        return bool(self.judge.logits([(premise, hypothesis)]).softmax(-1)[0, 2] > LIKELY)

    def _strays(self, line: str) -> bool:
        answered = claim(self.question, self.question.answer)
        if polarity_of(self.question.answer) is not None:  # the judge seldom sees what follows from a bare yes or no
            return self._contradicts(answered, line.partition(" ")[2])
        return not self._follows(answered, line)

    def _lacks_pronoun(self, line: str) -> bool:
        added = {word for word in content(line) - content(self.question.question) if len(word) > 2}
        return BLANK in line or self.draft.names_subject(line) or bool(added - PRONOUNS)

    def _ignores_fact(self, line: str) -> bool:
        added = content(f"{self.question.answer} {own_statement(self.question)}") - content(self.question.question)
        return bool(added) and added.isdisjoint(content(line))

    def _is_partial(self, text: str) -> bool:
        """Say whether a text lacks much of what the user's own reply adds, such as a how-to's later steps."""
        added = content(own_statement(self.question)) - content(self.question.question)
        return len(added & content(text)) < LEAST_KEPT * len(added)

    def _changes_fact(self, line: str, message: str) -> bool:
        """A reply with words of its own must follow from the statement. One without must only not contradict it."""
        if self._new_words(line, f"{self.draft.statement} {message}"):
            return not self._follows(self.draft.statement, line)
        return self._contradicts(self.draft.statement, line)

    def _is_unconfirmed(self, line: str) -> bool:
        return not self.draft.names_answer(line) or self._contradicts(self.draft.fact, line)

    def _is_unsaid(self, line: str) -> bool:
        is_new = place_of(line, self.draft.wrong_reply()) and not place_of(line, self.question.question)
        return not is_new or is_sentence(line)

    def _may_be_right(self, line: str) -> bool:
        return self._follows(claim(self.question, self.question.answer), claim(self.question, line))

    def _asks_the_same(self, line: str) -> bool:
        """Say whether a question has no word beyond those of the fact and its lessons, or follows from the question."""
        known = " ".join([self.draft.fact, *self.draft.lines["rewordings"], *self.draft.lines["requests"]])
        return not self._new_words(line, known) or self.judge.entailment([(self.question.question, line)])[0] > SURE

    def _asks_of_answer(self, line: str) -> bool:
        """Say whether a line only puts the answer in the subject's place, which asks about something else."""
        return words(line) == words(self.draft.with_subject(self.question.question, self.question.answer))
