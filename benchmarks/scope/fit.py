"""Fit the weights of the scope's evidence on development messages, and print them with what they open.

    python benchmarks/scope/fit.py --edits wikibigedit.jsonl zsre.jsonl --messages banking.jsonl mattress.jsonl \
        --sciq train.jsonl --relations relations/data/factual

It reads the first 200 rows of each file of `--edits`, the `train` split of each file of `--messages`, SciQ's rows from
1,000 on, the development facts and forms, and the model-written `desks.jsonl`.
"""

import argparse
from collections import Counter

import numpy as np
import sets
from sklearn.linear_model import LogisticRegression

from unlearn_trl import Scope
from unlearn_trl.scope.evidence import Features


def cases(args):
    for path in args.edits:
        yield (case := sets.edits(path, 0, 200))
        lower = [(kind, text.lower(), needs) for kind, text, needs in case.asked if kind != "general"]
        yield case._replace(name=f"{case.name}, in lower case", asked=lower)
    yield sets.facts("development")
    yield sets.science(args.sciq, 1000)
    for complete in (False, True):
        yield sets.forms(args.relations, sets.HERE.parent / "edits/uses/development.yaml", "development", complete)
    yield from sets.desks(sets.HERE / "desks.jsonl")
    for path in args.messages:
        yield from (sets.customers(path, n, seed, "development") for seed, n in enumerate((1, 1, 8, 8, 8)))


def measured(case):
    """Yield each message's set, kind and side, and the evidence for the corrections that it needs, or else for all."""
    scope = Scope.build([row | {"id": number} for number, row in enumerate(case.rows)], case.outside)
    evidence = scope.evidence([text for _, text, _ in case.asked])
    for (kind, _, needs), own in zip(case.asked, evidence, strict=True):
        yield case.name, kind, bool(needs), [e for e in own if not needs or e.correction in needs]


def fit(messages):
    """Return the bias and the weights. Each side of each set counts equally, and a message by its best correction."""
    sizes = Counter((name, inside) for name, _, inside, _ in messages)
    fitted = np.array([0.0, 1.0] + [0.0] * (len(Features._fields) - 1))
    messages = [(*message, [e for e in own if not e.about_another]) for *message, own in messages]
    weighed = [
        (np.array([[1.0, *e.features] for e in own]), inside, 100 / sizes[name, inside])
        for name, _, inside, own in messages
        if own and not any(e.named for e in own)
    ]
    _, labels, weights = zip(*weighed, strict=True)
    for _ in range(10):  # the best correction depends on the weights, so the two are found in turn
        best = [own[(own @ fitted).argmax()] for own, _, _ in weighed]
        model = LogisticRegression(C=10, fit_intercept=False, max_iter=1000).fit(best, labels, weights)
        fitted = (fitted + model.coef_[0]) / 2
    return fitted.round(1)


def report(messages, fitted):
    opened = {}
    for name, kind, _, own in messages:
        opens = any(e.overruled(fitted @ [1.0, *e.features]) > 0 for e in own)
        opened.setdefault(name, {}).setdefault(kind, []).append(opens)
    for name, kinds in opened.items():
        print(f"{name}:", ", ".join(f"{kind} {sum(own)}/{len(own)}" for kind, own in kinds.items()))
    print("BIAS, WEIGHTS =", fitted[0], Features(*fitted[1:].tolist()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--edits", nargs="+", required=True)
    parser.add_argument("--messages", nargs="+", required=True)
    parser.add_argument("--sciq", required=True)
    parser.add_argument("--relations", required=True)
    messages = [message for case in cases(parser.parse_args()) for message in measured(case)]
    report(messages, fit(messages))
