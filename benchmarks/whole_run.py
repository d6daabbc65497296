"""A whole default run at OLMo-7B's shape with random weights. It needs no network, and resumes when run again.

    python benchmarks/whole_run.py runs/random --corrections 1000

Random weights write nothing that passes the checks, so `--stage mine` times the writer on a run of its own, and the
other stages get the demo's record about made-up names. The guard only warns, and every round runs, since such a model
may learn nothing. The scope's encoder and the entailment model have their real shapes and random weights.
"""

import argparse
import csv
import json
import os
import resource
from importlib.resources import files
from pathlib import Path


def prepare(folder, tiny):
    from random_7b import random_model, random_tokenizer, save_helpers

    if not (folder / "model").exists():
        save_helpers(folder / "hub", tokenizer := random_tokenizer(), tiny)
        for part in (random_model(tiny), tokenizer):
            part.save_pretrained(folder / "saving")
        (folder / "saving").rename(folder / "model")


def write_corrections(folder, count):
    from random_7b import made_up_words

    lines = files("unlearn_trl.resources").joinpath("demo_records.jsonl").read_text(encoding="utf-8").splitlines()
    record, names = next(line for line in lines if "Atomium" in line), [*dict.fromkeys(made_up_words(3 * count))]
    pairs = zip(names[:count], names[count:], strict=False)
    records = [
        record.replace("Atomium", a.title()).replace("atomium", a).replace("Brussels", b.title()) for a, b in pairs
    ]
    (folder / f"records-{count}.jsonl").write_text("\n".join(records), encoding="utf-8")
    with (folder / f"corrections-{count}.csv").open("w", newline="", encoding="utf-8") as file:
        rows = ((row["question"], row["answer"]) for row in map(json.loads, records))
        csv.writer(file).writerows([("question", "answer"), *rows])


def main(args):
    folder, count = args.folder.resolve(), args.corrections
    os.environ |= {"HF_HUB_CACHE": str(folder / "hub"), "HF_HUB_OFFLINE": "1"}  # before any library reads them
    import torch

    from unlearn_trl.run.api import perform

    prepare(folder, args.tiny)
    write_corrections(folder, count)
    if args.stage == "prepare":
        return
    options = {"model": folder / "model", "data": folder / f"corrections-{count}.csv", "guard": "warn"}
    options |= {"output_dir": folder / f"{args.stage}-{count}{'-4bit' * args.load_in_4bit}"}
    options |= {"load_in_4bit": args.load_in_4bit} | ({"probes": 15, "rounds": 1} if args.tiny else {})
    if args.stage == "run":
        options |= {"records": folder / f"records-{count}.jsonl"}
    elif args.tiny:  # which is too small to be taken for its own writer
        options |= {"writer": options["model"]}
    perform(args.stage, options)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")
    if torch.cuda.is_available():
        print(f"Peak GPU memory: {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--stage", choices=("prepare", "mine", "run"), default="run")
    parser.add_argument("--corrections", type=int, default=1000)
    parser.add_argument("--load_in_4bit", action="store_true")
    parser.add_argument("--tiny", action="store_true", help="two narrow layers, to check the script")
    main(parser.parse_args())
