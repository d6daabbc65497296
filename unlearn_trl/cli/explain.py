"""Prints the beliefs behind a model's answers."""

from typing import TYPE_CHECKING

from ..beliefs.case import PREMISE, Case
from ..data.records import Json
from ..data.text import shortened
from .display import SAMPLES, show

if TYPE_CHECKING:
    from ..beliefs.premises import Reason
    from ..run.explain import Explanation

UNCHECKED = "Whether a premise is true is not checked."


def _belief(belief: Json) -> str:
    effect = belief.get("effect")
    return shortened(belief["text"]) + (f"  (effect {effect:+.1f})" if isinstance(effect, int | float) else "")


def show_beliefs(rows: list[Json]) -> None:
    for row in sorted(rows, key=lambda row: -bool(row["spurious"]) - bool(row["true"]))[:SAMPLES]:
        show(shortened(str(row.get("question", row["id"]))))
        for side, title, key in (("spurious", "said", "prediction"), ("true", "right", "answer")):
            show(f"  {title}: {shortened(str(row.get(key, '')), 100)}")
            kind = row[side][0].get("kind", "belief") if row[side] else "belief"
            show(f"    {side} {kind}: {_belief(row[side][0]) if row[side] else 'none usable'}")
        show()


def show_explanation(explanation: "Explanation", answer: str | None) -> None:
    _show_answer(explanation, answer, "The model answers")
    if explanation.after:
        _show_answer(explanation.after, answer, "With the adapter, it answers")
    show(_next_step(explanation.after or explanation, answer))


def _show_answer(explanation: "Explanation", answer: str | None, title: str) -> None:
    marks = {True: " (right)", False: " (wrong)", None: ""}[explanation.correct] + " (cut off)" * explanation.cut_off
    show(f"{title}{marks}: {shortened(explanation.prediction, 600)}")
    _show_sides(explanation, answer)
    if explanation.premise or explanation.no_reason:
        _show_reason(explanation)
    show()


def _next_step(last: "Explanation", answer: str | None) -> str:
    if last.correct is None:
        return "Next: if that answer is wrong, give the right one with --answer."
    if last.correct:
        return "The answer is right, so there is nothing to correct."
    step = "Next: put the question and its answer in a CSV file, and correct the model with `rectify run --data FILE`."
    if last.premise:
        return f"{step} If the premise is false, add a row that corrects it too, since other answers may rest on it."
    if not last.behind_answer:
        return f"{step} The writer could not say {answer!r} in a sentence, so add a `target_reply` that does."
    return step


def _show_reason(explanation: "Explanation") -> None:
    if not (premise := explanation.premise):
        show(f"  {explanation.no_reason}")
        return
    _show_premise(premise)
    show(f"  {UNCHECKED}")


def _show_premise(premise: Json) -> None:
    show(f"  Its premise: {shortened(premise['text'])}  (held {premise['held']:.0%}, effect {premise['effect']:+.1f})")
    if "because" in premise:
        show(f"    which rests on: {shortened(premise['because'])}")


def show_wrong_answer(case: Case, reason: "Reason") -> None:
    show(f"{shortened(case.question.question)}\n  said: {shortened(case.prediction.prediction, 100)}")
    if reason.premise:
        _show_premise(reason.premise)
    else:
        show(f"  {reason.no_premise}")
    show()


def show_causes(causes: list[Json]) -> None:
    for cause in causes:
        show(f"Premise: {shortened(cause['premise'])}")
        if cause["because"]:
            show(f"  which rests on: {shortened(cause['because'])}")
        for question in cause["explains"]:
            show(f"  is behind the wrong answer to: {shortened(question)}")
        for other in cause["sways"]:
            show(
                f"  also sways the {'right' if other['correct'] else 'wrong'} answer to: {shortened(other['question'])}"
            )
        show()
    explained = sum(len(cause["explains"]) for cause in causes)
    show(f"{explained} of the wrong answers have a premise. {UNCHECKED * bool(causes)}")


def _show_sides(explanation: "Explanation", answer: str | None) -> None:
    sides = [("its answer", explanation.behind_prediction, "spurious" if explanation.correct is False else "true")]
    if explanation.correct is False:
        sides.append((f"the right answer, {answer}", explanation.behind_answer, "true"))
    for name, beliefs, side in sides:
        show(f"  Beliefs behind {name}:")
        discarded = [
            f"{shortened(b['text'])}  (unfit: {b['reason']})" for b in explanation.discarded if b["side"] == side
        ]
        stated = [_belief(belief) for belief in beliefs if belief.get("kind") != PREMISE]
        for line in stated[:4] or discarded[:2] or ["none found"]:
            show(f"    {line}")
