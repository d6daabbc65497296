"""Notes on a help desk: the right replies with and without the check, and the sound replies that it replaces.

    python benchmarks/serving/notes.py benchmarks/edits/desks/report.json --output replies.jsonl

A desk has `system`, `corrections` and `tests`. A reply is right if it matches every pattern of its test's `must` and
none of `never`, does not loop, and its first yes or no is the test's `verdict`. A control needs no correction. The
replies come from `rectify serve --check false`, and are then checked, so that both figures are of the same replies.
Those in `--output` are used again wherever their prompt is unchanged.
"""

import argparse
import asyncio
import json
import re
from collections import Counter
from pathlib import Path

from processes import rectify_serve, send_all

from unlearn_trl.data.loading import usable_questions
from unlearn_trl.scope.routing import Router

TOKENS = 96


def is_right(test, reply):
    patterns = [(pattern, True) for pattern in test.get("must", [])] + [(own, False) for own in test.get("never", [])]
    spoken = re.search(r"(?i)\b(yes|no)\b(?! \w)", reply)
    agrees = "verdict" not in test or (spoken and spoken[1].lower()) == test["verdict"]
    loops = re.search(r"(?s)(\S.{2,}?)\s*\1\s*\1", re.sub(r"[-`=#*\d]", "", reply))
    return agrees and not loops and all(bool(re.search(own, reply, re.I)) == wanted for own, wanted in patterns)


def conversation_of(desk, test):
    turns = [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(test["turns"])]
    return [{"role": "system", "content": " ".join(filter(None, (desk["system"], test.get("system"))))}, *turns]


def main(args):
    desk = json.loads(args.desk.read_bytes())
    conversations = [conversation_of(desk, test) for test in desk["tests"]]
    routes = Router(rows=usable_questions(desk["corrections"])).route(conversations)
    prompts = [json.dumps([args.model, route.messages]) for route in routes]
    stored = map(json.loads, args.output.read_bytes().splitlines()) if args.output.exists() else ()
    written = {row["prompt"]: row["written"] for row in stored}
    if new := [i for i, prompt in enumerate(prompts) if prompt not in written]:
        with rectify_serve(desk["corrections"], "--model", args.model, "--dtype", args.dtype, "--check", False) as ours:
            bodies = [{"messages": conversations[i], "max_tokens": TOKENS} for i in new]
            replies = asyncio.run(send_all(ours, bodies, len(bodies)))
        written |= {prompts[i]: reply["text"] for i, reply in zip(new, replies, strict=True)}
    rows = []
    for test, route, prompt in zip(desk["tests"], routes, prompts, strict=True):
        own, reply = written[prompt], route.checked(written[prompt])
        grades = {"right": bool(is_right(test, reply)), "right_unchecked": bool(is_right(test, own))}
        rows.append(test | grades | {"notes": route.notes, "reply": reply, "written": own, "prompt": prompt})
    args.output.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    report(rows)


def report(rows):
    groups = {"all that need a fact": [row for row in rows if row["kind"] != "control"]}
    groups |= {kind: [row for row in rows if row["kind"] == kind] for kind in dict.fromkeys(r["kind"] for r in rows)}
    for name, own in groups.items():
        right, unchecked = (sum(row[key] for row in own) for key in ("right", "right_unchecked"))
        print(f"{name}: {right} of {len(own)}, and {unchecked} without the check")
    replaced = Counter(row["right_unchecked"] for row in rows if row["reply"] != row["written"])
    sound = sum(row["right_unchecked"] for row in rows)
    print(f"The check replaced {replaced[False]} wrong replies, and {replaced[True]} of {sound} right ones.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("desk", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--output", type=Path, required=True, help="a file for the replies, to read them")
    main(parser.parse_args())
