"""All that needs a GPU, for a machine with no network. Run it again until it prints its results.

    make gpu
    make gpu OPTIONS="--model WEIGHTS --relations relations/data/factual --sciq train.jsonl validation.jsonl"
    make gpu OPTIONS=--tiny      # checks the command on a CPU

Each step's output is kept in the folder, and its time is summed over the calls. A step that fails is tried again at
the next call, and does not hold up the others. Real weights need the encoder and the entailment model in the Hub cache.
The exit status is 0 when all is done, 1 if a step has failed, and 75 if time ran out.
"""

import argparse
import importlib.util
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import yaml

HERE = Path(__file__).parent
UNFINISHED = 75
TABLE_1_QUESTIONS = 1500


def random_steps(folder, tiny):
    """Yield each step's name, what it should reach, and its command."""
    size, many, few = (["--tiny"], 2, 1) if tiny else ([], 1000, 100)
    tests = [HERE.parent / "tests" / name for name in ("search/test_cuda.py", "test_gpu.py")]
    whole, model = [HERE / "whole_run.py", folder / "random", *size, "--corrections"], folder / "random/model"
    yield "tests", "", ["-m", "pytest", "-q", *tests]
    searched = ["--questions", 1, "--sample", 1] if tiny else ["--sample", 2]
    yield "search", "20 times stock", [HERE / "speed.py", "--random_7b", *size, *searched]
    stepped = ["--steps", 1, "--system_tokens", 20] * tiny
    yield "step", "twice SFTTrainer's rate", [HERE / "training.py", "--random_7b", *size, *stepped]
    yield "prepare", "", [*whole, many, "--stage", "prepare"]
    yield "writer", "15 minutes with the run", [*whole, many, "--stage", "mine"]
    yield "run", "15 minutes with the writer", [*whole, many]
    data = folder / f"random/corrections-{many}.csv"
    yield "stock-run", "", [HERE / "edits/plain_sft.py", model, data, folder / "stock"]
    if importlib.util.find_spec("bitsandbytes"):
        yield "run-in-4-bits", "16 GB", [*whole, few, "--load_in_4bit"]
    else:
        print("The run in 4 bits is left out, since bitsandbytes is not installed.")


def real_steps(args):
    folder, model = args.folder, ["--model", args.model, "--dtype", "float32" if args.tiny else "bfloat16"]
    desk = ["--desk", HERE / "edits/desks/report.json"]
    yield "desk", "80%, controls 90%", [HERE / "edits/conversations.py", folder / "desk", *desk, *model]
    if args.relations:
        facts = ["--relations", args.relations, "--facts", 30, "--variants", "belief", "always-on", "notes"]
        yield "forms", "85%", [HERE / "edits/uses.py", folder / "forms", *facts, *model]
    if args.sciq:
        study = yaml.safe_load((HERE.parent / "examples/studies/table1.yaml").read_bytes())
        study["settings"] |= {"max_questions": 4 if args.tiny else TABLE_1_QUESTIONS, "dtype": "auto"}
        study |= {"models": {"model": args.model}, "output_dir": str(folder / "table1")}
        study["data"] = {"sciq": dict(zip(("data", "eval_data"), args.sciq, strict=True))}
        (folder / "table1.yaml").write_text(yaml.safe_dump(study, sort_keys=False), encoding="utf-8")
        yield "table1", "", ["-m", "unlearn_trl", "study", folder / "table1.yaml"]


def attempt(command, output, seconds):
    """Return the command's exit status, or None if it was stopped with its children."""
    with output.open("w") as results, output.with_suffix(".log").open("a") as log:
        process = subprocess.Popen(
            [sys.executable, *map(str, command)], stdout=results, stderr=log, start_new_session=True,
            env=os.environ | {"HF_HUB_OFFLINE": "1"},
        )  # fmt: skip
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def main(args):
    args.folder.mkdir(parents=True, exist_ok=True)
    deadline, path = time.monotonic() + 60 * args.minutes, args.folder / "steps.json"
    done = json.loads(path.read_bytes()) if path.exists() else {}
    steps = [*random_steps(args.folder, args.tiny), *(real_steps(args) if args.model else ())]
    for name, target, command in steps:
        step, output = done.setdefault(name, {"seconds": 0, "status": None}), args.folder / f"{name}.txt"
        if step["status"] != 0:
            began = time.monotonic()
            step["status"] = attempt(command, output, max(deadline - began, 0))
            step["seconds"] += time.monotonic() - began
            path.write_text(json.dumps(done))
        if step["status"] is None:
            print(f"Time ran out in the step `{name}`. Run the same command again.")
            return UNFINISHED
        state = f"FAILED, see {output.with_suffix('.log')}" if step["status"] else f"{step['seconds'] / 60:.1f} minutes"
        print(f"## {name}: {state}{f' (target: {target})' * bool(target)}\n{output.read_text()[-4000:]}", flush=True)
    return int(any(done[name]["status"] for name, *_ in steps))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=9)
    parser.add_argument("--tiny", action="store_true", help="two narrow layers and a few rows")
    parser.add_argument("--model", help="a folder with real weights")
    parser.add_argument("--relations", help="the facts of Hernandez et al., as for edits/uses.py")
    parser.add_argument("--sciq", nargs=2, metavar=("TRAIN", "VALIDATION"), help="files of SciQ")
    sys.exit(main(parser.parse_args()))
