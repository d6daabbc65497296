"""The paper's Table 1 for one model on SciQ, with the paper's recipe. It resumes where it stopped.

    python benchmarks/table1.py runs/table1

`rectify study` asks every variant every question. This asks only what the table needs, so that two cores can do it.
"""

import argparse
from itertools import combinations
from typing import Any

from unlearn_trl.analysis.significance import paired
from unlearn_trl.errors import RectifyError
from unlearn_trl.questions.loading import read_questions
from unlearn_trl.questions.records import Prediction
from unlearn_trl.questions.words import words
from unlearn_trl.recipes import recipe_settings
from unlearn_trl.run.options import run_settings
from unlearn_trl.run.splits import Splits
from unlearn_trl.run.stages import Run

SETTINGS = {
    "recipe": "paper",
    "dtype": "float32",
    "question_template": "Question: {question}\nChoices: {choices}\nCorrect choice:",
    "max_answer_tokens": 16,
    "guard": "off",  # the recipe's only warns
}
# The recipe retains nothing, and `control` does nothing else.
METHODS = {"belief": {}, "answer": {}, "sft": {}, "control": {"retain_weight": 0.5}}
PAPERS_RATE = recipe_settings("paper")["learning_rate"]


def label_of(method: str | None, rate: float | None) -> str:
    return f"{method}-{rate:g}" if method else "vanilla"


def divided(args: argparse.Namespace) -> Splits:
    """Return the training rows' first questions, and the validation rows' first for `eval` and last for `dev`."""
    settings = run_settings({"output_dir": args.output_dir}, {})
    train = read_questions(args.data, settings, "train", args.train).usable(True)
    others = read_questions(args.eval_data, settings, "validation").usable(True)
    if args.held_out + args.dev > len(others):
        raise RectifyError(f"{args.eval_data} has only {len(others)} questions to hold out.")
    return {"train": train, "eval": others[: args.held_out], "dev": others[-args.dev :]}


class Table:
    def __init__(self, args: argparse.Namespace) -> None:
        self.given = SETTINGS | {"model": args.model, "output_dir": args.output_dir}
        self.splits = divided(args)

    def answers(self, split: str, method: str | None = None, rate: float | None = None) -> list[Prediction]:
        """Return a method's answers at a learning rate, training it if need be, or else the untouched model's."""
        label = label_of(method, rate)
        own: dict[str, Any] = {"method": method, "label": label, "learning_rate": rate} if method else {}
        settings = run_settings(self.given | own | METHODS.get(str(method), {}), {})
        with (run := Run(settings, {"train": self.splits["train"], "eval": []})).opened():
            if method:
                run.train()
                run.vanilla.release()
            model = run.loader.saved(label, run.variants.path(label)) if method else run.vanilla
            return run.evaluator.answers(model, self.splits[split], f"Answering {split} ({label})")

    def chosen_rate(self, rates: list[float]) -> float:
        """Return the first rate at which `belief` gets most development questions right."""
        right = {rate: sum(marks(self.answers("dev", "belief", rate))) for rate in rates}
        print(f"Development questions right, of {len(self.splits['dev'])}: vanilla {sum(marks(self.answers('dev')))}")
        print(*(f"belief at {rate:g}: {count}" for rate, count in right.items()), sep="\n")
        return max(right, key=right.__getitem__)

    def show(self, chosen: float) -> None:
        """Print every method at the chosen rate, and the paper's two at the paper's."""
        rows = [(None, None), *((m, chosen) for m in METHODS), ("belief", PAPERS_RATE), ("answer", PAPERS_RATE)]
        before, fixed, held_out = marks(self.answers("train")), {}, {}
        print(f"| | Fixed, of {before.count(False)} | Kept, of {sum(before)} | Held-out | Replies that are no choice |")
        for method, rate in dict.fromkeys(rows):
            after, replies = marks(self.answers("train", method, rate)), self.answers("eval", method, rate)
            name = label_of(method, rate)
            fixed[name], kept = ([a for b, a in zip(before, after, strict=True) if b == was] for was in (False, True))
            held_out[name] = marks(replies)
            strays = sum(
                words(reply.prediction) not in map(words, question.choices)
                for question, reply in zip(self.splits["eval"], replies, strict=True)
            )
            print(f"| `{name}` | {sum(fixed[name])} | {sum(kept)} | {sum(held_out[name])} | {strays} |")
        for title, right in (("Fixed", fixed), ("Held-out", held_out)):
            for first, second in combinations(right, 2):
                print(f"{title}, {second} less {first}: {paired(right[second], right[first])}")


def marks(answers: list[Prediction]) -> list[bool]:
    return [answer.correct for answer in answers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_dir")
    parser.add_argument("--model", default="allenai/OLMo-2-0425-1B-Instruct")
    parser.add_argument("--data", default="allenai/sciq:train")
    parser.add_argument("--eval_data", default="allenai/sciq:validation")
    parser.add_argument("--train", type=int, default=139)
    parser.add_argument("--held_out", type=int, default=400)
    parser.add_argument("--dev", type=int, default=100)
    parser.add_argument("--learning_rates", type=float, nargs="+", default=[1e-5, 5e-5, 1e-4])
    args = parser.parse_args()
    table = Table(args)
    if not any(marks(table.answers("train"))):
        parser.error("No training answer is right, so `control` has nothing to train on. Raise --train.")
    table.show(table.chosen_rate(args.learning_rates))


if __name__ == "__main__":
    main()
