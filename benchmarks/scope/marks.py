"""What 100 marks add to a scope that starts from one wording, with the messages chosen by `rectify sheet` or at random.

    python benchmarks/scope/marks.py banking.jsonl --sheets 1 5

A row has `text`, `intent` and `split`. In each draw, ten intents are corrections with one `train` message each, and one
of every other intent is given as outside. The other `train` messages are the log, and their labels give the marks. The
corrections' `test` messages are asked, and a sample of the others. `--development` asks a part of the `train` messages
instead, under other draws. `reach.py --wordings 1` measures the scope before any marks.

A marker either says only yes or no, or also names the right correction where the sheet shows another.
"""

import argparse
import json
import logging
import random
from functools import partial
from pathlib import Path
from statistics import mean

import torch

from unlearn_trl import Scope
from unlearn_trl.data.records import Question
from unlearn_trl.run.marking import marked_outside, rows_to_mark
from unlearn_trl.scope.encoders import Encoder
from unlearn_trl.writing.marks import Mark, Marks, row_to_mark

CORRECTIONS, MARKS, HELD_BACK = 10, 100, 3


def remember_embeddings():
    """Have the encoder work once on each text, since the draws meet the same ones many times."""
    embed, known = Encoder.embed, {}

    def remembered(self, texts):
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(new, embed(self, new), strict=True))
        return torch.stack([known[text] for text in texts])

    Encoder.embed = remembered


def at_random(rng, scope, log, count):
    texts = rng.sample(log, count)
    names = [scope.ids[0] if nearest is None else nearest[0] for nearest in scope.nearest(texts)]
    return [row_to_mark(text, 1, name, scope.wordings[name][0]) for text, name in zip(texts, names, strict=True)]


def scope_after(marks, questions, outside):
    """Build the scope as a run does."""
    found = Marks(marks, questions)
    rows = [vars(question) for question in found.reworded()]
    return Scope.build(rows, outside + marked_outside(found.refused(), partial(Scope.build, rows, outside)))


def draw(messages, seed, choose, sheets, names, args):
    rng, train, intents = random.Random(seed), {}, {m["text"]: m["intent"] for m in messages}
    intents |= {" ".join(text.split()): intent for text, intent in intents.items()}
    for message in messages:
        if message["split"] == "train":
            train.setdefault(message["intent"], []).append(message["text"])
    corrected = rng.sample([intent for intent, texts in train.items() if len(texts) >= 3], CORRECTIONS)
    first = {intent: rng.choice(texts) for intent, texts in train.items()}
    rest = [[text for text in texts if text != first[intent]] for intent, texts in train.items()]
    asked = [text for texts in rest for text in rng.sample(texts, len(texts))[:HELD_BACK]] if args.development else []
    log = [text for texts in rest for text in texts if text not in asked]
    asked = asked or [message["text"] for message in messages if message["split"] == "test"]
    others = [text for text in asked if intents[text] not in corrected]
    asked = [t for t in asked if intents[t] in corrected] + rng.sample(others, min(args.others, len(others)))
    questions = [Question(intent, first[intent], "") for intent in corrected]
    outside = [text for intent, text in first.items() if intent not in corrected]
    marks, scope = [], scope_after([], questions, outside)
    for _ in range(sheets):
        if choose == "sheet":
            rows = rows_to_mark(scope, log, MARKS // sheets)
        else:
            rows = at_random(rng, scope, [t for t in log if t not in {m.message for m in marks}], MARKS // sheets)
        for row in rows:
            intent = intents[row["message"]]
            mark = "yes" if intent == row["id"] else first[intent] if names and intent in corrected else "no"
            marks.append(Mark("", row["message"], row["correction"], row["id"], mark))
        scope = scope_after(marks, questions, outside)
    opened = list(zip(asked, map(bool, scope.match(asked)), strict=True))
    return [mean(opens for text, opens in opened if (intents[text] in corrected) == side) for side in (True, False)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("messages")
    parser.add_argument("--sheets", type=int, nargs="+", default=[1, 5], help="how many sheets share the 100 marks")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--others", type=int, default=200, help="messages of other intents to ask in each draw")
    parser.add_argument("--development", action="store_true")
    args = parser.parse_args()
    messages = list(map(json.loads, Path(args.messages).read_text(encoding="utf-8").splitlines()))
    logging.disable(logging.WARNING)
    remember_embeddings()
    choices = [("random", 1), *(("sheet", count) for count in args.sheets)]
    for choose, sheets, names in ((*choice, names) for names in (True, False) for choice in choices):
        seeds = [seed + 100 * args.development for seed in range(args.draws)]
        draws = [draw(messages, seed, choose, sheets, names, args) for seed in seeds]
        reached, spilt = map(mean, zip(*draws, strict=True))
        marker = "names others" if names else "yes or no"
        print(f"| {choose} | {sheets} sheets | {marker} | {reached:.1%} reached | {spilt:.1%} spilt |", flush=True)
