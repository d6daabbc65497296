"""The search beside stock transformers, in one run.

    python benchmarks/speed.py [--data allenai/sciq:validation]
    python benchmarks/speed.py --random_7b       # OLMo-7B's shape with random weights and prompts, for a GPU

Each question gives two rows: one for a wrong answer and one for the right one.
"""

import argparse
import random
import threading
import time

import psutil
import torch
from baseline import Stock
from random_7b import random_model
from transformers import AutoTokenizer

import fbbs_generate  # noqa: F401
from unlearn_trl.answering.decoding import plain_score
from unlearn_trl.answering.prompting import Span
from unlearn_trl.data.loading import read_questions
from unlearn_trl.models.loading import load_model
from unlearn_trl.settings import ModelSettings, ReadSettings

LIMIT = 24
TARGETS = {"exact, batch": 20 if torch.cuda.is_available() else 30, "exact, lone": 8, "fast, batch": 80}  # times stock


def real(args):
    model, tokenizer = (
        load_model(ModelSettings(model=args.model, dtype=args.dtype)),
        AutoTokenizer.from_pretrained(args.model),
    )
    pieces = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
    stops = [token for token, piece in enumerate(pieces) if "\n" in piece or piece.lstrip().startswith(tuple(".!?"))]
    rows = []
    for q in read_questions(args.data, ReadSettings(), limit=args.questions).questions:
        prompt = tokenizer.encode(q.question + " The concise fact to solve the problem is that")
        for answer in (next(choice for choice in q.choices if choice != q.answer), q.answer):
            rows.append((prompt, tokenizer.encode(f". Therefore, the answer is {answer}.", add_special_tokens=False)))
    return model, rows, [tokenizer.eos_token_id, *stops]


def random_7b(args):
    """One token in twelve is a stop, so that beliefs are about as long as real ones."""
    model, rng = random_model(args.tiny), random.Random(0)

    def tokens(count):
        return [rng.randrange(4200, 50000) for _ in range(count)]

    bridge, prompts = tokens(6), [tokens(rng.randint(20, 40)) for _ in range(args.questions)]
    return model, [(prompt, bridge + tokens(3)) for prompt in prompts for _ in range(2)], list(range(1, 4200))


class Meter:
    """Seconds, tokens through the model, and the peak of memory above that at the start."""

    def __init__(self, model):
        self.model, self.gpu = model, model.device.type == "cuda"

    def used(self):
        return torch.cuda.memory_allocated() if self.gpu else psutil.Process().memory_info().rss

    def sample(self):
        while not self.over.wait(0.2):
            self.peak = max(self.peak, self.used())

    def __enter__(self):
        self.sizes, self.over = [], threading.Event()
        self.hook = self.model.get_input_embeddings().register_forward_pre_hook(
            lambda _, x: self.sizes.append(x[0].numel())
        )
        self.peak = self.base = self.used()
        torch.cuda.reset_peak_memory_stats() if self.gpu else threading.Thread(target=self.sample).start()
        self.began = time.perf_counter()
        return self

    def __exit__(self, *_):
        if self.gpu:
            torch.cuda.synchronize()
            self.peak = torch.cuda.max_memory_allocated()
        self.seconds, self.tokens = time.perf_counter() - self.began, sum(self.sizes)
        self.over.set()
        self.hook.remove()


@torch.inference_mode()
def dense_rate(model):
    """Tokens a second in the model's own forward pass, at the better of two batch sizes."""
    rates = []
    for rows in (8, 16) if model.device.type == "cpu" else (64, 256):
        ids = torch.randint(1000, (rows, 32), device=model.device)
        model(ids, use_cache=False)
        with Meter(model) as meter:
            for _ in range(6):
                model(ids, use_cache=False)
        rates.append(meter.tokens / meter.seconds)
    return max(rates)


def main(args):
    model, rows, stops = (random_7b if args.random_7b else real)(args)
    pad = stops[0]
    stock = Stock(model, stops, LIMIT, pad)

    def inputs(rows):
        width = max(len(prompt) for prompt, _ in rows)
        ids = torch.tensor([[-1] * (width - len(prompt)) + prompt for prompt, _ in rows], device=model.device)
        return {"input_ids": ids.where(ids >= 0, pad), "attention_mask": (ids >= 0).long()}

    def ours(rows, **options):
        given = inputs(rows)
        out = model.generate(
            **given, custom_generate="fbbs", suffix_ids=[suffix for _, suffix in rows], stop_token_ids=stops,
            max_new_tokens=LIMIT, pad_token_id=pad, max_cache_bytes=args.max_cache_bytes, **options,
        )  # fmt: skip
        return [[token for token in row if token != pad] for row in out[:, given["input_ids"].shape[1] :].tolist()]

    few = rows[:: len(rows) // args.sample][: args.sample]
    searches = {
        "stock FBBS": (few, lambda rows: [stock.fbbs(*row) for row in rows]),
        "exact, lone": (few, lambda rows: [ours([row])[0] for row in rows]),
        "exact, batch": (rows, ours),
        "fast, batch": (rows, lambda rows: ours(rows, fast=True)),
        "stock beam search": (rows[:64], lambda rows: stock.beam_search(inputs(rows))),
    }
    ours(rows[:2], fast=True)  # warm up
    dense, base = dense_rate(model), None
    print(f"{model.device.type}, {model.dtype}, dense rate {dense:.0f} tokens/s\n")
    print(
        "| Search | Rows | s/belief | Times stock (target) | Tokens/belief | Of dense rate | Peak MiB | "
        "Equation 4 | Backward |"
    )
    print("|---" * 9 + "|")
    for name, (some, search) in searches.items():
        with Meter(model) as meter:
            beliefs = search(some)
        seconds, count = meter.seconds / len(some), min(len(some), 64)
        base = base or seconds
        spans = [(p + belief + s, len(p), len(p) + len(belief)) for (p, s), belief in zip(some, beliefs, strict=True)][
            :count
        ]
        whole, back = (sum(plain_score(model, Span(span[0], span[i])) for span in spans) / count for i in (1, 2))
        cells = [
            name,
            len(some),
            f"{seconds:.3g}",
            f"{base / seconds:.1f}" + (f" ({TARGETS[name]})" if name in TARGETS else ""),
        ]
        cells += [
            meter.tokens // len(some),
            f"{meter.tokens / meter.seconds / dense:.0%}",
            (meter.peak - meter.base) >> 20,
        ]
        print("| " + " | ".join(map(str, cells)) + f" | {whole:.2f} | {back:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--data", default="allenai/sciq:validation")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--questions", type=int, default=32)
    parser.add_argument("--sample", type=int, default=5, help="rows on which stock and the lone search are timed")
    parser.add_argument("--max_cache_bytes", type=int)
    parser.add_argument("--random_7b", action="store_true")
    parser.add_argument("--tiny", action="store_true", help="with --random_7b: two narrow layers, to check the script")
    main(parser.parse_args())
