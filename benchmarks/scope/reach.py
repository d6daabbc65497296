"""For how many messages of each kind the scope opens, on rows that chose no setting.

    python benchmarks/scope/reach.py --edits wikibigedit.jsonl zsre.jsonl --facts --sciq train.jsonl
    python benchmarks/scope/reach.py --relations relations/data/factual --forms benchmarks/edits/uses/development.yaml
    python benchmarks/scope/reach.py --messages banking.jsonl --wordings 8
    python benchmarks/scope/reach.py --desks benchmarks/scope/languages.jsonl

`sets.py` describes each set. A row of `--messages` has `text`, `intent` (null if it has none) and `split`. A row of
`--desks` has a `desk`, a `question`, and the lists `inside` and `outside` of messages to ask.
"""

import argparse

import sets

from unlearn_trl import Scope


def cases(args):
    yield from (sets.edits(path, 250, 300) for path in args.edits)
    if args.facts:
        yield sets.facts("report")
    if args.sciq:
        yield sets.science(args.sciq, 0)
    if args.relations:
        yield from (sets.forms(args.relations, args.forms, "report", complete) for complete in (False, True))
    for path in args.messages:
        yield from (sets.customers(path, n, 1000 + seed, "report") for n in args.wordings for seed in range(args.draws))
    if args.desks:
        yield from sets.desks(args.desks)


def main(args):
    opened = {}
    for case in cases(args):
        scope = Scope.build([row | {"id": number} for number, row in enumerate(case.rows)], case.outside)
        for (kind, _, _), ids in zip(case.asked, scope.match(text for _, text, _ in case.asked), strict=True):
            opened.setdefault(case.name, {}).setdefault(kind, []).append(bool(ids))
    for name, kinds in opened.items():
        print(f"| {name} |", " | ".join(f"{kind} {sum(own)} of {len(own)}" for kind, own in kinds.items()), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--edits", nargs="*", default=[])
    parser.add_argument("--facts", action="store_true")
    parser.add_argument("--sciq")
    parser.add_argument("--relations")
    parser.add_argument("--forms", default=sets.HERE.parent / "edits/uses/development.yaml")
    parser.add_argument("--messages", nargs="*", default=[])
    parser.add_argument("--wordings", type=int, nargs="+", default=[8])
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--desks")
    main(parser.parse_args())
