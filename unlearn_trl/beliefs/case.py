"""One wrong answer, and the beliefs that are being considered for it."""

from dataclasses import dataclass, field
from typing import Any

from ..data.records import SIDES, Json, Prediction, Question
from ..data.text import first_sentence, words

LONGEST_ANSWER = 200  # characters of a reply's first sentence that stand for its answer

Belief = Json
PREMISE = "premise"  # the `kind` of one that `explain` shows, and that nothing is trained on


def texts_of(row: Json) -> list[list[str]]:
    """Return the texts of each side's beliefs in a row of `beliefs.jsonl`."""
    return [[belief["text"] for belief in row.get(side, [])] for side in SIDES]


def said(question: Question, reply: Prediction) -> str:
    """Return the part of a reply that stands for its answer."""
    whole = reply.prediction if reply.prediction in question.choices else first_sentence(reply.prediction)
    return whole[:LONGEST_ANSWER]


def is_cut_short(reply: Prediction) -> bool:
    """Say whether the reply was cut off in a way that leaves its answer in doubt."""
    return reply.cut_off and first_sentence(reply.prediction) == reply.prediction.strip()


def stated(question: Question, wrong: Prediction) -> Json:
    """Return the keys with which a row of `beliefs.jsonl` begins."""
    return {"id": question.id, "question": question.question, "answer": question.answer, "prediction": wrong.prediction}


def _entry(belief: Belief) -> Belief:
    return {key: round(v, 3) if isinstance(v, float) else v for key, v in belief.items() if key != "cut_off"}


@dataclass
class Case:
    """A question with the model's answer, and the pool of beliefs for each side that has an answer."""

    question: Question
    prediction: Prediction
    answers: dict[str, str] = field(init=False)
    pools: dict[str, dict[str, Belief]] = field(init=False)

    def __post_init__(self) -> None:
        answers = {
            "spurious": said(self.question, self.prediction),
            "true": self.question.answer,
        }
        self.answers = {side: answer for side, answer in answers.items() if answer}
        self.pools = {side: {} for side in self.answers}

    @property
    def own_side(self) -> str:
        """Return the side of the answer that the model gave."""
        return "true" if self.prediction.correct else "spurious"

    def rival(self, side: str) -> str | None:
        return self.answers.get("true" if side == "spurious" else "spurious")

    def offer(self, side: str, text: str, **details: Any) -> None:
        if text:
            self.pools[side].setdefault(" ".join(words(text)), {"text": text, **details})

    def row(self) -> Json:
        """Return its row of `beliefs.jsonl`."""
        row: Json = stated(self.question, self.prediction)
        row |= {"spurious": [], "true": [], "discarded": []}
        for side, pool in self.pools.items():
            for belief in sorted(pool.values(), key=lambda b: (b["source"] != "evidence", -b.get("score", 0))):
                entry = _entry(belief)
                if "reason" in entry:
                    row["discarded"].append({"text": entry["text"], "side": side, "reason": entry["reason"]})
                else:
                    row[side].append(entry)
        return row
