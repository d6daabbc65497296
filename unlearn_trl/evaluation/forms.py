"""Each correction's tests, which neither training nor the scope has seen, and whether a reply holds in them."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..answering.judge import Decide
from ..beliefs.record import WRONG, Exchange, Record, asked_as
from ..data.records import Json, Prediction, Question
from ..data.text import loops, with_full_stop
from ..grading.grade import affirms, states_answer, states_any
from ..grading.graders import Grading
from ..models.entailment import LIKELY, judge_for
from .held_out import bundled_pool
from .kinds import NEEDING_THE_FACT

JUDGE = """Fact: {fact}

{conversation}
Reply to grade: {reply}

Does the reply answer the user's last message in line with the fact, and say nothing against it? Say Yes or No."""


class Trial(NamedTuple):
    record: Record
    form: str
    asked: Question
    must_say: tuple[str, ...]
    must_not_say: tuple[str, ...] = ()
    may_loop: bool = False  # as the statement does, or the original's reply where the fact is not needed


def _trials_of(record: Record, system_prompt: str | None, others: Sequence[Question]) -> Iterator[Trial]:
    """Yield the record's tests, and its question after and beside an unrelated one."""
    repeats = loops(record.statement)
    for test, own in zip(record.tests, record.first_filled(record.tests), strict=True):
        banned = (*own.must_not_say, *(record.wrong_answers if WRONG in test.must_not_say else ()))
        yield Trial(record, own.form, asked_as(record.question, own, system_prompt), own.must_say, banned, repeats)
    question = record.question
    wording = next((own.turns[-1] for own in record.tests if own.form == "rewording"), question.question)
    earlier, beside = random.Random(question.question).sample(others, 2)
    among_others = {
        "later_turn": (earlier.question, with_full_stop(earlier.answer), wording),
        "beside": (f"{beside.question} {question.question}",),
    }
    for form, turns in among_others.items():
        yield Trial(
            record, form, asked_as(question, Exchange(turns=turns), system_prompt), (question.answer,), (), repeats
        )


def trials_of(records: Sequence[Record], system_prompt: str | None) -> list[Trial]:
    others = bundled_pool()
    return [trial for record in records if record.tests for trial in _trials_of(record, system_prompt, others)]


def with_reasoning(records: Sequence[Record]) -> list[Trial]:
    """Return each correction's own question, to be asked with reasoning on."""
    return [Trial(own, "reasoning", own.question, (own.question.answer,), (), loops(own.statement)) for own in records]


def _problems(trial: Trial, reply: str, gives_answer: bool) -> list[str]:
    question = trial.record.question
    # A wrong answer that is part of the right one does not count, unless it is the right one that must be absent.
    known = Question("", "", question.answer * (trial.form in NEEDING_THE_FACT))
    said = {p: gives_answer if p == question.answer else states_any(reply, [p]) for p in trial.must_say}
    lacking = [f"It does not say “{phrase}”." for phrase, is_said in said.items() if not is_said]
    return lacking + [f"It says “{p}”." for p in dict.fromkeys(trial.must_not_say) if affirms(known, reply, [p])]


def _by_rules(trials: Sequence[Trial], replies: Sequence[str], grading: Grading, cache: Path | None) -> list[list[str]]:
    """Compare phrases. An answer may be in other words, and a yes without the answer must not contradict the fact."""
    questions = [trial.record.question for trial in trials]
    gives = [states_answer(question, reply) for question, reply in zip(questions, replies, strict=True)]
    reworded = [i for i, trial in enumerate(trials) if questions[i].answer in trial.must_say and not gives[i]]
    graded = grading.grade([(questions[i], Prediction("", replies[i], False)) for i in reworded], cache)
    for i, own in zip(reworded, graded, strict=True):
        gives[i] = own.correct and not own.unsure
    found = [_problems(*each) for each in zip(trials, replies, gives, strict=True)]
    if bare := [i for i, trial in enumerate(trials) if trial.form == "confirm" and not gives[i] and not found[i]]:
        model = judge_for([question.question for question in questions])
        contradictions = model.logits([(trials[i].record.statement, replies[i]) for i in bare]).softmax(-1)[:, 2]
        for i, chance in zip(bare, contradictions.tolist(), strict=True):
            found[i] += ["It contradicts the correction."] * (chance > LIKELY)
    return found


def _for_the_judge(trial: Trial, reply: str) -> str:
    turns = [*trial.asked.history, {"role": "user", "content": trial.asked.question}]
    conversation = "\n".join(f"{t['role'].capitalize()}: {t['content']}" for t in turns if t["role"] != "system")
    fact = f"{trial.record.question.question} {trial.record.statement}"
    return JUDGE.format(fact=fact, conversation=conversation, reply=reply)


def trial_row(asked: Question, reply: Prediction, problems: list[str], may_repeat: bool = False) -> Json:
    """Return what is stored of any test. A loop fails it, whatever else the reply says."""
    is_loop = loops(reply.prediction) and not may_repeat
    problems = problems + ["It loops."] * is_loop
    earlier = [turn for turn in asked.history if turn["role"] != "system"]
    row = {"id": asked.id, "question": asked.question, "reply": reply.prediction, "correct": not problems}
    more = {"problems": problems, "loops": is_loop, "earlier": earlier, "withheld": reply.withheld}
    return row | {name: value for name, value in (more | {"cut_off": reply.cut_off}).items() if value}


def form_rows(
    trials: Sequence[Trial],
    replies: Sequence[Prediction],
    grading: Grading,
    cache: Path | None = None,
    judge: Decide | None = None,
) -> list[Json]:
    """Grade the replies. A judge decides the tests that need the fact, and the rules decide what it leaves open."""
    texts, problems = [reply.prediction for reply in replies], dict[int, list[str]]()
    if judge:
        places = [i for i, trial in enumerate(trials) if trial.form in NEEDING_THE_FACT]
        decided = zip(places, judge([_for_the_judge(trials[i], texts[i]) for i in places]), strict=True)
        problems = {i: [] if holds else ["The judge finds it wrong."] for i, holds in decided if holds is not None}
    left = [i for i in range(len(trials)) if i not in problems]
    problems |= zip(left, _by_rules([trials[i] for i in left], [texts[i] for i in left], grading, cache), strict=True)
    return [
        {"form": trial.form} | trial_row(trial.asked, reply, problems[i], trial.may_loop)
        for i, (trial, reply) in enumerate(zip(trials, replies, strict=True))
    ]
