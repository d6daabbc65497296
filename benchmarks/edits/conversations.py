"""A help desk's realistic conversations, answered as they are served. It resumes when run again.

    python benchmarks/edits/conversations.py runs/desk --desk benchmarks/edits/desks/report.json

A desk has a `system` prompt, `corrections`, and `tests`, of which the product sees none. A reply is right if it matches
each pattern in `must` and none in `never`, does not loop, and its first yes or no is the test's `verdict`. A test of
the kind `control` needs no correction. `--records` takes complete records in place of the default writer's.
"""

import argparse
import json
import re
from collections import Counter
from functools import partial
from pathlib import Path

from compare import STAGES, staged, stored
from replies import chat_of, repeats, served_replies, verdict

TOKENS = 96


def is_right(test, reply):
    matched = {kind: [re.search(own, reply, re.IGNORECASE) for own in test.get(kind, [])] for kind in ("must", "never")}
    sound = all(matched["must"]) and not any(matched["never"]) and not repeats(reply)
    return sound and test.get("verdict") in (None, verdict(reply))


def main(args):
    args.folder.mkdir(parents=True, exist_ok=True)
    desk, data = json.loads(args.desk.read_bytes()), args.folder / "corrections.jsonl"
    data.write_text("".join(json.dumps(row) + "\n" for row in desk["corrections"]), encoding="utf-8")
    prompts = [" ".join(filter(None, (desk["system"], test.get("system")))) for test in desk["tests"]]
    chats = [chat_of(*test["turns"], system=own) for own, test in zip(prompts, desk["tests"], strict=True)]
    for variant in args.variants:
        cost, path, options = {}, args.model, {"data": data}
        if variant != "notes":
            flags = ["--system_prompt", desk["system"], *(["--records", args.records] if args.records else [])]
            cost = staged(args.model, data, args.folder / "run", flags, args.stages)
            path, options = args.folder / "run/models/belief", {"check": variant == "default"}
            if "train" not in args.stages:
                return
        ask = partial(served_replies, path, args.dtype, chats, TOKENS, system_prompt=desk["system"], **options)
        right, total = Counter(), Counter()
        for test, reply in zip(desk["tests"], stored(args.folder / f"{variant}-replies.json", ask), strict=True):
            kinds = {test["kind"], "control" if test["kind"] == "control" else "all that need a fact"}
            total.update(kinds)
            right.update(kinds if is_right(test, reply) else ())
        cells = [f"{kind} {right[kind]}/{total[kind]}" for kind in sorted(total)]
        print("|", " | ".join([variant, *cells, *(f"{k} {v}" for k, v in cost.items())]), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--desk", type=Path, required=True)
    parser.add_argument("--records", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", default="float32", help="in which the replies are written")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES, help="eval changes no reply")
    parser.add_argument(
        "--variants", nargs="+", choices=("default", "unchecked", "notes"), default=["default", "notes"]
    )
    main(parser.parse_args())
