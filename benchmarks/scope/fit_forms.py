"""Fit the weights by which the scope knows a fact in other forms, and print them with what they reach and spill.

    python benchmarks/scope/fit_forms.py runs/forms --relations relations/data/factual

It puts facts from the first quarter of each relation (Hernandez et al., 2024) into the wordings of `forms.yaml`.
A message counts as reached if these weights open it, or the scope already does without them.
"""

import argparse
import json
import random
from pathlib import Path

import numpy as np
import yaml
from sklearn.linear_model import LogisticRegression

from unlearn_trl import Scope
from unlearn_trl.beliefs.forms import Fact
from unlearn_trl.models.entailment import load_judge
from unlearn_trl.scope.encoders import load_encoder
from unlearn_trl.scope.facts import FactTerms, features

INSIDE = "confirm", "insist", "request", "reversed"
OUTSIDE = "other_questions", "other_checks", "other_requests", "about_answer"
FACTS_EACH = 2  # of each relation
SPILL_COSTS = {"subject": 6.0, "answer": 3.0}  # of opening by mistake, against missing, by the end that is named


def cases(folder):
    """Yield each fact's question and terms, and its messages with their kinds. Every candidate is a wrong answer."""
    rng = random.Random(0)
    for relation, own in yaml.safe_load(Path(__file__).with_name("forms.yaml").read_bytes()).items():
        samples = json.loads((folder / f"{relation}.json").read_bytes())["samples"]
        usable = [sample for sample in samples[: len(samples) // 4] if sample["object"] not in sample["subject"]]
        for sample in rng.sample(usable, FACTS_EACH):
            subject, answer = sample["subject"], sample["object"]
            others = [other for other in samples if other["object"] != answer and other["subject"] != subject]
            before, _, after = own["statement"].format(subject=subject, answer=answer).rpartition(answer)
            fact = Fact(None, before, answer, after, subject, ())
            asked = [
                (kind, text.format(subject=subject, answer=answer, candidate=rng.choice(others)["object"]))
                for kind in INSIDE + OUTSIDE
                for text in own[kind]
            ]
            asked += [
                ("another_subject", text.format(subject=rng.choice(others)["subject"], candidate=answer))
                for text in rng.sample(own["confirm"], 2)
            ]
            terms = FactTerms(subject, [answer], fact.statement, fact.reversed() + "?")
            yield own["question"].format(subject=subject), terms, asked


def measured(question, terms, asked):
    row, texts = {"id": 0, "question": question}, [text for _, text in asked]
    scope, opened = Scope.build([row | {"fact": terms}]), Scope.build([row]).match(texts)
    mentions = [mention for text in texts for mention in scope.fact_index.mentions(text)]
    values = features(load_encoder(scope.encoder), load_judge(scope.judge), mentions).tolist()
    found = {
        mention.message: {"end": mention.end, "values": own} for mention, own in zip(mentions, values, strict=True)
    }
    return [
        {"kind": kind, "text": text, "opened": bool(ids)} | found.get(text, {"end": None})
        for (kind, text), ids in zip(asked, opened, strict=True)
    ]


def fit(messages):
    weights = {}
    for end, cost in SPILL_COSTS.items():
        own = [message for message in messages if message["end"] == end]
        values, inside = [message["values"] for message in own], np.array([m["kind"] in INSIDE for m in own])
        model = LogisticRegression(C=10, fit_intercept=False, max_iter=1000)
        weights[end] = model.fit(values, inside, np.where(inside, 1, cost)).coef_[0].round(2)
    for kind in dict.fromkeys(message["kind"] for message in messages):
        own = [message for message in messages if message["kind"] == kind]
        opened = sum(m["opened"] or bool(m["end"] and weights[m["end"]] @ m["values"] > 0) for m in own)
        print(
            f"{kind}: opens for {opened} of {len(own)}, and for {sum(m['opened'] for m in own)} without these weights"
        )
    print("WEIGHTS =", {end: tuple(own.tolist()) for end, own in weights.items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--relations", type=Path, required=True)
    args, messages = parser.parse_args(), []
    args.folder.mkdir(parents=True, exist_ok=True)
    for number, case in enumerate(cases(args.relations)):
        if not (path := args.folder / f"{number}.json").exists():
            path.write_text(json.dumps(measured(*case)), encoding="utf-8")
        messages += json.loads(path.read_text(encoding="utf-8"))
    fit(messages)
