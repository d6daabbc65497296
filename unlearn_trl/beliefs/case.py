"""One wrong answer, and the beliefs that are being considered for it."""

from dataclasses import dataclass, field
from typing import Any

from ..questions.records import Prediction, Question
from ..questions.sentences import first_sentence
from ..questions.words import words

Belief = dict[str, Any]


def stated(question: Question, wrong: Prediction) -> dict[str, Any]:
    """Return the keys with which a row of `beliefs.jsonl` begins."""
    return {"id": question.id, "question": question.question, "answer": question.answer, "prediction": wrong.prediction}


@dataclass
class Case:
    """A question with the model's answer, and the pool of beliefs for each side that has an answer."""

    question: Question
    prediction: Prediction
    longest_answer: int | None = None  # characters of the wrong reply's first sentence
    answers: dict[str, str] = field(init=False)
    pools: dict[str, dict[str, Belief]] = field(init=False)

    def __post_init__(self) -> None:
        answers = {
            "spurious": first_sentence(self.prediction.prediction, self.longest_answer),
            "true": self.question.answer,
        }
        self.answers = {side: answer for side, answer in answers.items() if answer}
        self.pools = {side: {} for side in self.answers}

    def rival(self, side: str) -> str | None:
        return self.answers.get("true" if side == "spurious" else "spurious")

    def offer(self, side: str, text: str, **details: Any) -> None:
        if text:
            self.pools[side].setdefault(" ".join(words(text)), {"text": text, **details})

    def row(self) -> dict[str, Any]:
        """Return its row of `beliefs.jsonl`."""
        row: dict[str, Any] = stated(self.question, self.prediction)
        row |= {"spurious": [], "true": [], "discarded": []}
        for side, pool in self.pools.items():
            for belief in sorted(pool.values(), key=lambda b: (b["source"] != "evidence", -b.get("score", 0))):
                entry = {k: round(v, 3) if isinstance(v, float) else v for k, v in belief.items() if k != "cut_off"}
                if "reason" in entry:
                    row["discarded"].append({"text": entry["text"], "side": side, "reason": entry["reason"]})
                else:
                    row[side].append(entry)
        return row
