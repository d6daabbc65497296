"""Training beside TRL's `SFTTrainer`, on the same chat rows with the same LoRA, in one run.

python benchmarks/training.py
python benchmarks/training.py --random_7b      # for a GPU
"""

import argparse
import gc
import json
import os
import statistics
import tempfile
import time
from importlib.resources import files

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import torch
from datasets import Dataset
from peft import LoraConfig
from random_7b import random_model, random_tokenizer
from transformers import AutoTokenizer, PrinterCallback, TrainerCallback
from trl import SFTConfig, SFTTrainer

from unlearn_trl import BeliefUnlearningConfig, BeliefUnlearningTrainer
from unlearn_trl.models.loading import load_model
from unlearn_trl.settings import ModelSettings

TARGET = 2 if torch.cuda.is_available() else 2.5
WARM_UP, DATA = 2, files("unlearn_trl").joinpath("resources")


def now():
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


class Steps(TrainerCallback):
    """The seconds from the end of each step to the end of the next, so that making the batch counts."""

    def __init__(self):
        self.seconds = []

    def on_train_begin(self, *_, **__):
        self.last = now()

    def on_step_end(self, *_, **__):
        self.seconds.append(now() - self.last)
        self.last = now()


def chats(tokenizer, system_tokens):
    prose = tokenizer.encode(DATA.joinpath("passages.txt").read_text(encoding="utf-8")[:8000], add_special_tokens=False)
    system = {"role": "system", "content": tokenizer.decode(prose[:system_tokens])}
    for row in map(json.loads, DATA.joinpath("held_out.jsonl").read_text(encoding="utf-8").splitlines()):
        reply = {"role": "assistant", "content": f"The answer to that question is {row['answer']}."}
        yield [system, {"role": "user", "content": row["question"]}], [reply]


def timed(trainer):
    """The median step in seconds, the whole training, and a GPU's peak memory."""
    steps = Steps()
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(steps)
    gc.collect()
    if gpu := torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
    began = now()
    trainer.train()
    memory = f"{torch.cuda.max_memory_allocated() / 2**30:.1f}" if gpu else ""
    return statistics.median(steps.seconds[WARM_UP:]), now() - began, memory


def main(args, folder):
    def load():
        return (
            random_model(args.tiny) if args.random_7b else load_model(ModelSettings(model=args.model, dtype=args.dtype))
        )

    tokenizer = random_tokenizer() if args.random_7b else AutoTokenizer.from_pretrained(args.model)
    gpu = torch.cuda.is_available()
    quiet = {"output_dir": folder, "save_strategy": "no", "disable_tqdm": True, "use_cpu": not gpu, "bf16": gpu}
    common = quiet | {"max_steps": WARM_UP + args.steps, "per_device_train_batch_size": 8, "max_grad_norm": 1.0}
    common["gradient_checkpointing"] = False  # TRL's default would slow the baseline

    def parts():
        lora = LoraConfig(r=16, target_modules="all-linear", task_type="CAUSAL_LM")
        return {"model": load(), "processing_class": tokenizer, "peft_config": lora}

    print("| System prompt | SFTTrainer, s/step | GPU GiB | Ours | GPU GiB | Times its rate (target) |")
    print("|---" * 6 + "|")
    for length in args.system_tokens:
        rows = list(chats(tokenizer, length))
        plain = Dataset.from_list([{"prompt": prompt, "completion": reply} for prompt, reply in rows])
        theirs = timed(SFTTrainer(args=SFTConfig(**common), train_dataset=plain, **parts()))
        pairs = [{"prompt": prompt, "rejected": None, "chosen": reply} for prompt, reply in rows]
        config = BeliefUnlearningConfig.paper(guard="off", **common)
        ours = timed(BeliefUnlearningTrainer(args=config, train_dataset=pairs, **parts()))
        cells = f"{theirs[0]:.3f} | {theirs[2]} | {ours[0]:.3f} | {ours[2]} | {theirs[0] / ours[0]:.1f} ({TARGET})"
        print(f"| {length} tokens | {cells} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--system_tokens", type=int, nargs="*", default=[20, 100, 400])
    parser.add_argument("--steps", type=int, default=6)
    parser.add_argument("--random_7b", action="store_true")
    parser.add_argument("--tiny", action="store_true", help="with --random_7b: two narrow layers, to check the script")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), scratch)
