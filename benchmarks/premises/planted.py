"""Plants false premises in a model, and tests whether they are found. It resumes when run again.

    python benchmarks/premises/planted.py runs/planted --split report

A question is kept if its reply follows from the premise that was planted. Recovery counts those whose top belief is a
premise that ends in the planted value.
"""

import argparse
import json
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from planting import SYSTEM, fine_tuned, patched, subjects

from unlearn_trl.answering.evaluator import Evaluator
from unlearn_trl.beliefs.case import Case
from unlearn_trl.beliefs.premises import PremiseFinder
from unlearn_trl.beliefs.search import BeliefFinder
from unlearn_trl.data.records import Prediction, Question
from unlearn_trl.data.text import first_sentence, words
from unlearn_trl.grading.grade import states_answer
from unlearn_trl.models.cache import LazyModel
from unlearn_trl.models.loading import load_model, load_tokenizer
from unlearn_trl.run.options import resolve

PLANTINGS = {"fine-tuned": fine_tuned, "patched": patched}
SEARCHES = {
    "default": {},
    "fast": {},
    "fbbs": {"fast": False},
    "forward": {"belief_search": "forward", "fast": False},
    "backward": {"belief_search": "backward", "fast": False},
    "post_hoc": {"belief_search": "post_hoc"},
}
UNPLANTED_QUESTIONS = 3  # about each subject without a premise
OPTIONS = {
    "system_prompt": SYSTEM,
    "max_answer_tokens": 32,
    "dtype": "float32",
}


def stored(path, make):
    if not path.exists():
        path.write_text(json.dumps(make(), indent=1), encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


def wrong_answers(model, evaluator, split):
    """The wrong answers that follow from a planted premise, and those about the subjects without one."""
    asked = [
        (subject, Question(f"{subject.name}-{i}", text, right[0], right[1:]), following)
        for subject in subjects()
        if subject.split == split
        for i, (text, right, following) in enumerate(subject.questions())
        if subject.planted or i < UNPLANTED_QUESTIONS
    ]
    given = {
        reply.id: reply
        for reply in evaluator.answers(LazyModel(lambda: model), [question for _, question, _ in asked], None)
    }
    return [
        {"subject": subject.name, "planted": subject.planted, "question": vars(question), "reply": vars(reply)}
        for subject, question, following in asked
        if not (reply := given[question.id]).correct
        and (
            not subject.planted
            or states_answer(
                replace(question, answer=following[0], aliases=following), first_sentence(reply.prediction)
            )
        )
    ]


class WithoutRecall(PremiseFinder):
    """Compares the searches by themselves, without what the model says when it is only asked about the subject."""

    def recalled(self, inquiries):
        return [[] for _ in inquiries]


def search(model, evaluator, cases, name):
    """Return each case's premise, or None. One that is found always comes first among the beliefs."""
    settings, prompter = resolve(OPTIONS | SEARCHES[name]), evaluator.prompter
    kind = PremiseFinder if name == "default" else WithoutRecall
    finder, began = kind(model, prompter, settings, BeliefFinder(evaluator, settings).searcher), time.process_time()
    asked = [Case(Question(**case["question"]), Prediction(**case["reply"])) for case in cases]
    inquiries = finder.inquiries(asked)
    found = {inquiries[inquiry].question.id: premise for inquiry, premise in finder.premises(list(inquiries)).items()}
    seconds = round((time.process_time() - began) / len(cases), 1)
    return {"rows": [found.get(case.question.id) for case in asked], "seconds each": seconds}


def recovery(cases, rows):
    tops = [row["text"] if row else "" for row in rows]
    planted = [(words(case["planted"]), words(top)) for case, top in zip(cases, tops, strict=True) if case["planted"]]
    others = [bool(top) for case, top in zip(cases, tops, strict=True) if not case["planted"]]
    return {
        "recovered": f"{sum(value == top[-1:] for value, top in planted)}/{len(planted)}",
        "another premise": sum(bool(top) and value != top[-1:] for value, top in planted),
        "claimed where none was planted": f"{sum(others)}/{len(others)}",
    }


def main(args):
    for planting in args.plantings:
        path, folder = PLANTINGS[planting](args.model, args.folder / planting), args.folder / f"{planting}-{args.split}"
        folder.mkdir(exist_ok=True)
        settings = resolve(OPTIONS | {"model": str(path)})
        model, evaluator = load_model(settings), Evaluator(load_tokenizer(str(path)), settings)
        cases = stored(folder / "cases.json", partial(wrong_answers, model, evaluator, args.split))
        for name in args.searches:
            found = stored(folder / f"{name}.json", partial(search, model, evaluator, cases, name))
            print("|", planting, name, recovery(cases, found["rows"]), found["seconds each"], "s each", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", choices=("development", "report"), default="report")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--plantings", nargs="+", choices=PLANTINGS, default=list(PLANTINGS))
    parser.add_argument("--searches", nargs="*", choices=SEARCHES, default=list(SEARCHES))
    main(parser.parse_args())
