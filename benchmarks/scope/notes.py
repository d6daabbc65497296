"""How often the right correction is among the three notes that a customer's message is offered.

    python benchmarks/scope/notes.py banking.jsonl --wordings 1 8
    python benchmarks/scope/notes.py banking.jsonl --questions questions.jsonl
    python benchmarks/scope/notes.py banking.jsonl --rewordings rewordings.jsonl

A row has `text`, `intent` (null if it has none) and `split`. Every intent is a correction, with so many of its `train`
messages as wordings, and the `test` messages are asked. The rival takes the three nearest by the encoder alone.

`--questions` writes the first draw's rows for a writer to complete. `--rewordings` reads them back, each with `id`,
`question` and `rewordings` or `lessons`, and measures them with and without those.
"""

import argparse
import json
import random
from pathlib import Path
from statistics import mean

from sets import by_intent, general, read

from unlearn_trl import Scope
from unlearn_trl.scope.encoders import load_encoder

NOTES = 3


def drawn(path, wordings, seed):
    rng = random.Random(1000 + seed)
    given = {intent: rng.sample(own, min(wordings, len(own))) for intent, own in by_intent(path, "train").items()}
    return [{"id": intent, "question": first, "rewordings": rest} for intent, (first, *rest) in given.items()]


def offered(scope, texts):
    return scope.relevant(([{"role": "user", "content": text}] for text in texts), NOTES)


def nearest(scope, texts):
    """Return the corrections of the nearest wordings."""
    encoder = load_encoder(scope.encoder)
    owners = [name for name, own in scope.wordings.items() for _ in own]
    wordings = encoder.embed([text for own in scope.wordings.values() for text in own])
    ranked = (encoder.embed(texts) @ wordings.T).argsort(descending=True).tolist()
    return [list(dict.fromkeys(owners[place] for place in places))[:NOTES] for places in ranked]


def measured(rows, asked):
    """Return the shares that the scope and its rival get right, and the share of general prompts that get a note."""
    scope, (intents, texts) = Scope.build(rows), zip(*asked, strict=True)
    found = offered(scope, texts), nearest(scope, texts)
    right = [mean(intent in ids for intent, ids in zip(intents, own, strict=True)) for own in found]
    return [*right, mean(map(bool, offered(scope, [text for _, text, _ in general()])))]


def main(args):
    if args.questions:
        lines = (json.dumps(row) + "\n" for row in drawn(args.messages, 1, 0))
        Path(args.questions).write_text("".join(lines), encoding="utf-8")
        return
    asked = [(intent, text) for intent, own in by_intent(args.messages, "test").items() if intent for text in own]
    draws = {f"{n} wordings": [drawn(args.messages, n, seed) for seed in range(args.draws)] for n in args.wordings}
    if args.rewordings:
        rows = read(args.rewordings)
        draws = {"the questions": [[{key: row[key] for key in ("id", "question")} for row in rows]], "reworded": [rows]}
    for name, own in draws.items():
        right, rival, unrelated = map(mean, zip(*(measured(rows, asked) for rows in own), strict=True))
        print(f"| {name} | {right:.1%} of {len(asked)} | the encoder alone {rival:.1%} | general {unrelated:.0%} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("messages")
    parser.add_argument("--wordings", type=int, nargs="+", default=[1, 8])
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--questions")
    parser.add_argument("--rewordings")
    main(parser.parse_args())
