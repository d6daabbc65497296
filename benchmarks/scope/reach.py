"""What the scope alone reaches and spills on customers' messages, and in other languages.

    python benchmarks/scope/reach.py --messages banking.jsonl --wordings 8
    python benchmarks/scope/reach.py --desks benchmarks/scope/languages.jsonl

A row of `--messages` has `text`, `intent` (null if it has none) and `split`. In each draw, ten intents are corrections
with so many `train` messages each, as many of every other intent's are given as outside, and the `test` ones are asked.
A row of `--desks` has a `desk`, a `question`, and the lists `inside` and `outside` of messages to ask.
"""

import argparse
import random
from statistics import mean

from sets import read

from unlearn_trl import Scope


def shares(scope, asked):
    """`asked` holds each message with whether it should open the scope."""
    opened = [(bool(ids), inside) for ids, (_, inside) in zip(scope.match(t for t, _ in asked), asked, strict=True)]
    return [mean(opens for opens, inside in opened if inside == side) for side in (True, False)]


def customers(messages, wordings, rng):
    known = [m for m in messages if m["split"] == "train"]
    texts = {
        intent: [m["text"] for m in known if m["intent"] == intent] for intent in sorted({m["intent"] for m in known})
    }
    given = {intent: rng.sample(own, min(wordings, len(own))) for intent, own in texts.items()}
    corrected = {intent: given.pop(intent) for intent in rng.sample(list(given), 10)}
    rows = [{"id": intent, "question": first, "rewordings": rest} for intent, (first, *rest) in corrected.items()]
    scope = Scope.build(rows, [text for own in given.values() for text in own])
    return shares(scope, [(m["text"], m["intent"] in corrected) for m in messages if m["split"] == "test"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", nargs="*", default=[])
    parser.add_argument("--wordings", type=int, nargs="+", default=[8])
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--desks")
    args = parser.parse_args()
    for path in args.messages:
        for count in args.wordings:
            draws = [customers(read(path), count, random.Random(1000 + seed)) for seed in range(args.draws)]
            reached, spilt = map(mean, zip(*draws, strict=True))
            print(f"| {path} | {count} wordings | {reached:.1%} reached | {spilt:.1%} spilt |", flush=True)
    everything = read(args.desks) if args.desks else []
    for desk in dict.fromkeys(row["desk"] for row in everything):
        rows = [row | {"id": number} for number, row in enumerate(everything) if row["desk"] == desk]
        asked = [(text, key == "inside") for row in rows for key in ("inside", "outside") for text in row[key]]
        reached, spilt = shares(Scope.build(rows), asked)
        print(f"| {desk} | {len(asked)} messages | {reached:.0%} reached | {spilt:.0%} spilt |", flush=True)
