"""Has a writer turn passages that ask nothing, such as a changelog's entries, into corrections.

For each sentence the writer asks a question, copies its answer from the passage, and copies the old answer.
A value that the passage does not hold is never used, and a row that fails a check says so in its `note`.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from ..answering.chat_model import Writer
from ..data.cells import wording
from ..data.records import Json
from ..data.text import sentence_spans, shortened, words
from ..terminal import in_chunks
from .faq import QUESTION_MARKS, Passage, first_fact
from .tasks import SOURCE, ask

TASKS = "sheet.yaml"
AROUND = 600  # characters that the writer reads on each side of a sentence
LONGEST = 2000  # characters that it reads of a sentence, or of a passage that is not split


@dataclass(eq=False)
class _Fact:
    """A sentence of a passage, and what the writer has made of it."""

    passage: Passage
    text: str
    start: int  # in the passage's text
    question: str = ""
    answer: str = ""
    old: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    @property
    def before(self) -> str:
        return f"{self.passage.title[:AROUND]}\n{self.passage.text[max(self.start - AROUND, 0) : self.start]}".strip()

    @property
    def surroundings(self) -> str:
        """Return the sentence among its neighbours, since the old value may stand in one of them."""
        return self.passage.text[max(self.start - AROUND, 0) : self.start + min(len(self.text), LONGEST) + AROUND]

    @property
    def asked(self) -> str:
        return f"Note: {self.surroundings}\nQuestion: {self.question}"

    def row(self) -> Json:
        """A sentence that names the old value is no reply to teach, so such a row leaves its reply to the run."""
        answer = self.answer or first_fact(self.text)
        reply = "" if self.old or answer == self.text else self.text
        return (
            {"question": self.question, "answer": answer, "must_not_say": self.old, "target_reply": reply}
            | {"note": " ".join(self.doubts), "source": f"{self.passage.title}\n{self.text}".strip()}
            | {"question_source": SOURCE if self.question else ""}
        )


def _sentences(passage: Passage) -> list[_Fact]:
    """Split a paragraph. A passage of several lines, such as steps or a command, stays whole."""
    if "\n" in passage.text:
        return [_Fact(passage, passage.text, 0)]
    return [_Fact(passage, passage.text[start:end], start) for start, end in sentence_spans(passage.text)]


def _holds(text: str, value: str) -> bool:
    """Say whether a value stands whole in a text: "5" is not in "15", nor in "5.5"."""
    spelt = r"\s+".join(map(re.escape, value.split()))
    pattern = rf"(?i)(?<![a-z\d])(?<!\d[.,:]){spelt}(?![a-z\d]|[.,:]\d)"
    return bool(spelt and re.search(pattern, text.replace("`", "")))


def _copied(line: str, text: str) -> str:
    """Return the writer's value if the text has each of its words, as "from 15 to 30 minutes" has "15 minutes"."""
    value = line.replace("`", "").removesuffix(".").strip()
    return value if all(_holds(text, word.rstrip(",")) for word in value.split()) else ""


def _first_lines(writer: Writer, task: str, texts: list[str]) -> list[str]:
    return [next(iter(lines), "") for lines in ask(writer, task, texts, TASKS)]


def _add_questions(writer: Writer, facts: list[_Fact]) -> None:
    texts = [f"Context: {fact.before}\n" * bool(fact.before) + f"Sentence: {fact.text[:LONGEST]}" for fact in facts]
    for fact, line in zip(facts, _first_lines(writer, "question", texts), strict=True):
        if line.endswith(QUESTION_MARKS):
            fact.question = line
        else:
            fact.doubts.append("The writer wrote no question.")


def _add_answers(writer: Writer, facts: list[_Fact]) -> None:
    for fact, line in zip(
        facts, _first_lines(writer, "answer", [f"{fact.asked}\nCopied words:" for fact in facts]), strict=True
    ):
        fact.answer = _copied(line, fact.surroundings)
        if not fact.answer:
            fact.doubts.append(
                f"The writer's answer {shortened(line, 80)!r} is not in the source, so the sentence is used."
            )


def _old_value(fact: _Fact, line: str) -> str:
    """Return the writer's old value, if the passage holds it and banning it would not ban the answer."""
    old = _copied(line, fact.surroundings)
    if not _holds(fact.surroundings, old):  # "$19" bans more than the "$19 per month" that the writer made of it
        old = " ".join(word for word in old.split() if not _holds(fact.answer, word))
    return "" if _holds(fact.answer, old) or _holds(old, fact.answer) else old


def _add_old_answers(writer: Writer, facts: list[_Fact]) -> None:
    """Ban a value only if two tasks agree. Alone, a small writer takes a child's price for an adult's old one."""

    def old_values(task: str, asked: list[_Fact]) -> dict[_Fact, str]:
        lines = _first_lines(writer, task, [f"{fact.asked}\nNow: {fact.answer}\nBefore:" for fact in asked])
        return {fact: _old_value(fact, line) for fact, line in zip(asked, lines, strict=True)}

    found, kinds = old_values("old_answer", facts), _first_lines(writer, "kind", [fact.surroundings for fact in facts])
    changes = [fact for fact, kind in zip(facts, kinds, strict=True) if words(kind)[:1] == ["change"]]
    found |= old_values("old_answer_of_change", [fact for fact in changes if not found[fact]])
    for fact, old in found.items():
        is_change = fact in changes
        if old and is_change:
            fact.old.append(old)
        elif old:
            fact.doubts.append(f"If {shortened(old, 80)!r} is the old value, put it in `must_not_say`.")
        elif is_change:
            fact.doubts.append("This may tell of a change, but the writer found no old value to ban.")


def _read(writer: Writer, facts: Sequence[_Fact]) -> list[_Fact]:
    _add_questions(writer, list(facts))
    _add_answers(writer, [fact for fact in facts if fact.question])
    _add_old_answers(writer, [fact for fact in facts if fact.answer])
    return list(facts)


def _without_repeats(facts: list[_Fact]) -> list[_Fact]:
    """Leave out a sentence that only gives a neighbour's old value, as "It used to be 9" does."""
    banned: dict[Passage, list[tuple[_Fact, str]]] = defaultdict(list)
    kept = []
    for fact in facts:
        banned[fact.passage] += [(fact, old) for old in fact.old if not _holds(fact.text, old)]
    for fact in facts:
        is_own = not fact.answer or bool(_copied(fact.answer, fact.text))
        told = [old for other, old in banned[fact.passage] if other is not fact and _holds(fact.text, old)]
        if told and (not is_own or any(_holds(fact.answer, old) for old in told)):
            continue
        if not is_own:
            fact.question, fact.answer, fact.old = "", "", []
            fact.doubts = ["The writer's question was about a neighbouring sentence."]
        kept.append(fact)
    return kept


def _latest(facts: list[_Fact]) -> list[_Fact]:
    """Leave out a value that has changed again since, and have its successor ban all the earlier ones.

    Changelogs run in either order, so a successor is known by its old value. If it asks in other words, it may be about
    something else, and both rows stay for the user to decide.
    """
    banning = defaultdict(list)
    for fact in facts:
        for old in fact.old:
            banning[wording(old)].append(fact)
    successors: dict[_Fact, _Fact] = {}
    for fact in (fact for fact in facts if fact.answer):
        answer = wording(fact.answer)  # a later entry may give its first word alone, as in "(was 100)"
        later = [other for old in {answer, *answer.split()[:1]} for other in banning[old] if other is not fact]
        same = [other for other in later if wording(other.question) == wording(fact.question)]
        if same:
            successors[fact] = same[0]
        elif later:
            fact.doubts.append(f"Its answer may be the old value of {shortened(later[0].text, 80)!r}.")
    kept = []
    for fact in facts:
        chain = [fact]
        while chain[-1] in successors and successors[chain[-1]] not in chain:
            chain.append(successors[chain[-1]])
        if chain[-1] in successors:  # the value went back to an earlier one, so only the order could tell
            fact.doubts.append("Another row gives this question another answer. Keep the latest.")
            kept.append(fact)
        elif len(chain) == 1:
            kept.append(fact)
        else:
            chain[-1].old += [old for old in fact.old if old not in chain[-1].old and not _holds(chain[-1].answer, old)]
    return kept


def drafted_rows(writer: Writer, passages: Sequence[Passage]) -> dict[Passage, list[Json]]:
    """Return the rows of each passage. One whose value has since changed again has none."""
    facts = [fact for passage in passages for fact in _sentences(passage)]
    facts = list(in_chunks(partial(_read, writer), facts, "Reading sentences"))
    rows: dict[Passage, list[Json]] = {passage: [] for passage in passages}
    for fact in _latest(_without_repeats(facts)):
        if any(_holds(fact.question, value) for value in (fact.answer, *fact.old)):
            fact.doubts.append("The question names the answer or an old value.")
        rows[fact.passage].append(fact.row())
    return rows
