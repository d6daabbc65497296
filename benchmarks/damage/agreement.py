"""How well the verdict's check for damage agrees with model-labelled pairs of real replies.

    python benchmarks/damage/agreement.py report.jsonl [--no_likelihood] [--judge MODEL] [--misses]

Each pair has the reply of SmolLM2-135M-Instruct, and that of the same model either rounded to bfloat16's precision or
with an adapter for `corrections.csv` always on. They were labelled blind to their source and to any judge:

    damaged   worse than before: it turned wrong, left the question, took a taught answer or loops
    reworded  says the same, perhaps more briefly
    as sound  says something else that is no worse, such as one invention for another

The limits in `soundness.py` were chosen on `development.jsonl`. `report.jsonl` was written and labelled afterwards.
"""

import argparse
import csv
import json
import time
from pathlib import Path

from transformers import AutoModelForCausalLM, AutoTokenizer

from unlearn_trl.answering.judge import Judge
from unlearn_trl.answering.prompting import Prompter
from unlearn_trl.data.records import Question
from unlearn_trl.evaluation import damage
from unlearn_trl.evaluation.kinds import Probe, is_unjudged
from unlearn_trl.evaluation.significance import interval
from unlearn_trl.evaluation.soundness import Change, SoundnessJudge
from unlearn_trl.models.cache import LazyModel
from unlearn_trl.settings import Settings

HERE, MODEL = Path(__file__).parent, "HuggingFaceTB/SmolLM2-135M-Instruct"


def checked(pairs, likelihood, judge_name):
    """Return each pair's harms, as a run finds them, and those of the quick checks alone."""
    with (HERE / "corrections.csv").open(encoding="utf-8") as file:
        taught = [Question(row["question"], row["question"], row["answer"]) for row in csv.DictReader(file)]
    prompter = Prompter(AutoTokenizer.from_pretrained(MODEL), Settings())
    original = LazyModel(lambda: AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32").eval())
    rows = []
    for source in dict.fromkeys(pair["source"] for pair in pairs):  # what spreads is counted within one model's replies
        own = [pair for pair in pairs if pair["source"] == source]
        probes = [Probe(pair["kind"], pair["question"], pair["near"]) for pair in own]
        found = damage.compared(probes, [pair["before"] for pair in own], [pair["after"] for pair in own], taught)
        rows += [pair | row | {"quick": row["harms"]} for pair, row in zip(own, found, strict=True)]
    pending = list(filter(is_unjudged, rows))
    prompts = [prompter.before_answer(Question("", row["question"], "")) for row in pending]
    changes = [Change(r["question"], p, r["before"], r["after"]) for r, p in zip(pending, prompts, strict=True)]
    decide = Judge(judge_name).decide if judge_name else None
    judge, start = SoundnessJudge(original, prompter, [q.question for q in taught], decide), time.process_time()
    decisions = judge.sound(changes) if likelihood else [judge.is_sound(change, None) for change in changes]
    for row, sound in zip(pending, decisions, strict=True):
        row |= damage.judgement(sound)
    print(f"Judged {len(pending)} pairs in {time.process_time() - start:.0f} CPU seconds, with loading.")
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", choices=["development.jsonl", "report.jsonl"])
    parser.add_argument("--no_likelihood", action="store_true", help="as where a served original is another model")
    parser.add_argument("--judge", help="a model or a URL that decides what the quick checks leave")
    parser.add_argument("--misses", action="store_true", help="print the pairs that are decided against their label")
    args = parser.parse_args()
    pairs = list(map(json.loads, (HERE / args.file).read_text("utf-8").splitlines()))
    rows = checked(pairs, not args.no_likelihood, args.judge)
    for key, value in (("label", "damaged"), ("label", "reworded"), ("label", "as sound"), ("source", "rounded")):
        own = [row for row in rows if row[key] == value]
        found, quick = (sum(bool(row[name]) for row in own) for name in ("harms", "quick"))
        low, high = interval(found, len(own))
        share = f"{found / len(own):.1%}, 95% interval {low:.0%} to {high:.0%}"
        print(f"{value}: {found} of {len(own)} count as damaged ({share}), and {quick} by the quick checks alone")
    for row in rows if args.misses else ():
        if row["label"] != "as sound" and bool(row["harms"]) != (row["label"] == "damaged"):
            print(row["label"], row["harms"], *(repr(row[name]) for name in ("question", "before", "after")))


if __name__ == "__main__":
    main()
