"""The check: it keeps a banned answer, a loop and a wrong yes or no from the user, and gives the statement instead."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from ..answering.reasoning import MARKS
from ..data.text import sentences_of, with_full_stop
from ..grading.mentions import quantity_in
from ..grading.terms import Terms, content, terms_of
from .assertions import Expected, Reading, old_texts, proposition, reading_of, verdict_in
from .context import Context
from .corrections import Correction
from .messages import LONGEST_WHOLE, Exchange
from .notes import answer_of, approved_reply, own_words

BANNED, LOOP, VERDICT = "banned", "loop", "verdict"
LONGEST_LOOP = 240  # characters that repeat
_LOOP = re.compile(rf"(.{{24,{LONGEST_LOOP}}}?)\1\1|(.{{3,23}}?)\2\2\2")
_ITEM_NUMBER = re.compile(r"^\s*\d+[.)]\s", re.MULTILINE)
_MAY_END = re.compile(r"[.!?。！？\n]")


class Fault(NamedTuple):
    reason: str  # BANNED, LOOP or VERDICT
    id: str  # of the correction
    reply: str  # what the user gets instead


class Named(NamedTuple):
    id: str
    correction: Correction


class Bans:
    """The corrections that have banned answers, by a word of each, so that a sentence is held against few."""

    def __init__(self, corrections: Iterable[Named]) -> None:
        self._by_key: dict[str, list[Named]] = {}
        for named in corrections:
            for key in {key for text in old_texts(named.correction) for key in _keys_of(text)}:
                self._by_key.setdefault(key, []).append(named)

    def __bool__(self) -> bool:
        return bool(self._by_key)

    def near(self, said: Terms) -> list[Named]:
        """Return those whose banned answer may be among some terms, and whose question shares a word with them."""
        found = {own.id: own for term in said for key in term.keys for own in self._by_key.get(key, ())}
        stems = {term.text.lower()[:4] for term in content(said)}
        return [own for own in found.values() if any(map(own.correction.wordings[0].lower().__contains__, stems))]


@lru_cache(maxsize=2**17)  # a changed sheet has mostly the same rows
def _keys_of(text: str) -> frozenset[str]:
    terms = content(terms_of(text)) or terms_of(text)
    return (quantity_in(terms_of(text)) or terms[-1]).keys if terms else frozenset()


class Check:
    """What the replies to one conversation are held against.

    Args:
        applying: The corrections that the conversation was routed to, best first.
        bans: All corrections. The ban of one that does not apply counts only in a sentence that names its subject.
        withdrawn: What the adapter has learnt and must no longer say, if it is on.
    """

    def __init__(self, context: Context, applying: Sequence[Named], bans: Bans, withdrawn: Bans | None = None) -> None:
        self.context, self.bans, self.withdrawn = context, bans, withdrawn
        self.applying = [own for own in applying if own.correction.values]

    def __bool__(self) -> bool:
        return bool(self.applying or self.bans)

    @cached_property
    def _exchange(self) -> Exchange:
        whole = Exchange.of(self.context.conversation)
        return whole._replace(last=whole.last[-LONGEST_WHOLE:].encode(errors="replace").decode())

    def _asks_about_another(self, reading: Reading) -> bool:
        """Say whether the user's turn is about another subject, or else the exchange that it follows up on."""
        last, earlier, familiar = self._exchange
        for text in (last, *earlier[:2]):
            if reading.is_about_another(text, familiar):
                return True
            if reading.is_topic_of(terms_of(text), loosely=True):
                break
        return False

    @cached_property
    def expected(self) -> tuple[Named, Expected] | None:
        """The correction that settles the user's yes-or-no question, and how."""
        put = proposition(self._exchange.last) if self.applying else ()
        found = [(own, verdict) for own in self.applying if (verdict := reading_of(own.correction).expected(put))]
        found = [pair for pair in found if not self._asks_about_another(reading_of(pair[0].correction))]
        return found[0] if len({expected.verdict for _, expected in found}) == 1 else None

    def fault(self, reason: str, named: Named) -> Fault:
        reply = approved_reply(named.correction)
        if self.expected and self.expected[0] == named and self.expected[1].sure and verdict_in(reply) is None:
            fact = own_words(named.correction) or f"It is {with_full_stop(answer_of(named.correction))}"
            reply = f"{'Yes' if self.expected[1].verdict else 'No'}. {fact}"
        return Fault(reason, named.id, reply)

    def banned(self, sentence: str, answered: set[str]) -> Fault | None:
        """Return the fault of a sentence that asserts a banned answer, and add the answers that it gives."""
        said = terms_of(sentence)
        answered.update(own.id for own in self.applying if reading_of(own.correction).gives_answer(said))
        if sentence.endswith("?") or any(sentence in own.correction.statement for own in self.applying if said[4:]):
            return None
        for named in dict.fromkeys([*self.applying, *self.bans.near(said)]):
            if self._asserts_old(named, sentence, named.id in answered):
                return self.fault(BANNED, named)
        if self.withdrawn and self.applying:
            for named in self.withdrawn.near(said):
                if self._asserts_old(named, sentence, False):
                    return self.fault(BANNED, self.applying[0])
        return None

    def _asserts_old(self, named: Named, sentence: str, has_answer: bool) -> bool:
        reading, said = reading_of(named.correction), terms_of(sentence)
        for span in reading.old_mentions(said, has_answer):
            # A name or a bare number turns up by chance, and a price or a command hardly does.
            is_distinct = any(t.unit or not t.word.isalnum() or ":" in t.word for t in said[span.start : span.stop])
            is_distinct = is_distinct or (len(span) > 2 and not said[span.start].named)
            clause = tuple(term for term in said if term.clause == said[span.start].clause)
            if self._is_anothers_answer(named, clause):
                continue
            applies, familiar = named in self.applying, self._exchange.familiar
            states_it = reading.is_topic_of(clause if has_answer else said, loosely=is_distinct)
            if states_it and (applies or reading.names or not reading.other_names(sentence, familiar)):
                return not self.context.overrules(named.correction)
            if applies and (is_distinct or (named == self.applying[0] and not has_answer)):
                is_denied = self.expected is not None and self.expected[0] == named
                echoes = reading.names_old(terms_of(self._exchange.last)) and not is_denied
                is_anothers = reading.is_about_another(sentence, familiar)
                if not (echoes or is_anothers or self._asks_about_another(reading)):
                    return True
        return False

    def _is_anothers_answer(self, named: Named, clause: Terms) -> bool:
        """Say whether a clause gives the right answer of a correction that it is at least as much about."""
        ours = reading_of(named.correction)
        others = (reading_of(own.correction) for own in self.applying if own != named)
        return any(
            ours.old_mentions(other.answer)
            and other.gives_answer(clause)
            and (other.is_topic_of(clause) or not ours.is_topic_of(clause))
            for other in others
        )

    def whole(self, reply: str) -> Fault | None:
        """Return the first fault of a finished reply."""
        watch = Watch(self)
        watch.add(reply, ends=True)
        return watch.fault


def loops_beyond_doubt(text: str) -> bool:
    """Say whether a text says the same words four times running, or a long stretch three times.

    This replaces a user's reply, so it asks for one repeat more than `loops`, by which a verdict only counts them.
    """
    plain = " ".join(_ITEM_NUMBER.sub("", text).split()) + " "
    return any(re.search(r"[^\W\d_]{2}", found[1] or found[2]) for found in _LOOP.finditer(plain))


class Watch:
    """Reads one reply as it is written. Its first `cleared` characters may be sent, and no more after a `fault`."""

    def __init__(self, check: Check) -> None:
        self.check, self.text, self.cleared = check, "", 0
        self.fault: Fault | None = None
        self._read, self._has_verdict = 0, False  # `_read` is ahead of `cleared` while sentences repeat
        self._answered, self._seen = set[str](), set[str]()

    def add(self, text: str, ends: bool = False) -> None:
        self.text += text
        if self.fault or not (ends or self._may_hold_news(len(text))):
            return
        for sentence, end in self._new_sentences(ends):
            if fault := self._fault_of(sentence, end):
                self.fault = fault
                return
            self.cleared = self.cleared if sentence in self._seen else end
            self._read = end
            self._seen.add(sentence)
        if len(self.text) - self._read > 4 * LONGEST_LOOP:  # a loop need never end its sentence
            self.fault = self._loop(len(self.text))
        if ends and not self.fault:
            self.cleared = len(self.text)

    def _may_hold_news(self, added: int) -> bool:
        passes_mark = len(self.text) // LONGEST_LOOP > (len(self.text) - added) // LONGEST_LOOP
        return passes_mark or bool(_MAY_END.search(self.text, max(len(self.text) - added - 3, self._read)))

    def _new_sentences(self, ends: bool) -> Iterator[tuple[str, int]]:
        """Yield each finished sentence with its end. Reasoning is let through unread, since it may weigh old values."""
        for opening, closing in MARKS.items():
            if self.text.lstrip().startswith(opening):
                end = self.text.find(closing)
                self._read = max(self._read, end + len(closing) if end >= 0 else 0)
                self.cleared = max(self.cleared, self._read if end >= 0 else len(self.text))
                if end < 0:
                    return
        place, sentences = self._read, sentences_of(self.text[self._read :])
        for sentence in sentences if ends else sentences[:-1]:
            place = self.text.index(sentence, place) + len(sentence)
            yield sentence, place

    def _fault_of(self, sentence: str, end: int) -> Fault | None:
        check, sentence = self.check, _ITEM_NUMBER.sub("", sentence).encode(errors="replace").decode()
        if check.expected and not self._has_verdict and (verdict := verdict_in(sentence)) is not None:
            self._has_verdict, (named, expected) = True, check.expected
            if verdict != expected.verdict:
                return check.fault(VERDICT, named)
        return self._loop(end) or check.banned(sentence, self._answered)

    def _loop(self, end: int) -> Fault | None:
        """Only a conversation that a correction applies to has a statement to give instead."""
        if self.check.applying and loops_beyond_doubt(self.text[max(end - 4 * LONGEST_LOOP, 0) : end]):
            return self.check.fault(LOOP, self.check.applying[0])
        return None
