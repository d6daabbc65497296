"""Calls the real search, and holds it to the oracle."""

import math
import random

import pytest
import torch
from oracle import Found, Oracle, plain
from tiny import PAD, VOCAB

import fbbs_generate  # noqa: F401

STOPS = [PAD, 1, 5, 9, 17, 23]


def sample(seed=0, lengths=(3, 10, 15)):
    """Prompts and suffixes. The last two rows share a prompt, and their suffixes a beginning."""
    rng = random.Random(seed)
    prompts = [[rng.randrange(2, VOCAB) for _ in range(length)] for length in lengths]
    suffixes = [[rng.randrange(2, VOCAB) for _ in range(rng.randint(2, 5))] for _ in lengths]
    return [*prompts, prompts[-1]], [*suffixes, [*suffixes[-1][:2], 7]]


def padded(prompts, device="cpu"):
    width = max(map(len, prompts))
    return {
        "input_ids": torch.tensor([[PAD] * (width - len(p)) + p for p in prompts], device=device),
        "attention_mask": torch.tensor([[0] * (width - len(p)) + [1] * len(p) for p in prompts], device=device),
    }


def search(model, prompts, suffixes, **options):
    options = {"stop_token_ids": STOPS, "max_new_tokens": 6, "custom_generate": "fbbs", "pad_token_id": -1} | options
    inputs, count = padded(prompts, model.device), options.get("num_beams", 4)
    out = model.generate(
        **inputs, suffix_ids=suffixes, num_return_sequences=count, return_dict_in_generate=True, **options
    )
    beliefs = [tuple(t for t in row if t != -1) for row in out.sequences[:, inputs["input_ids"].shape[1] :].tolist()]
    columns = out.sequences_scores.tolist(), beliefs, out.forward_scores.tolist(), out.backward_scores.tolist()
    found = [Found(*values) for values in zip(*columns, strict=True)]
    return [[f for f in found[i : i + count] if f.score > -math.inf] for i in range(0, len(found), count)]


def expected(model, prompts, suffixes, stop_token_ids=STOPS, max_new_tokens=6, **options):
    rows = zip(prompts, suffixes, strict=True)
    return [Oracle(model, p, s, plain(stop_token_ids), max_new_tokens, **options).search() for p, s in rows]


def assert_same(ours, theirs):
    assert [[f.belief for f in row] for row in ours] == [[f.belief for f in row] for row in theirs]
    scores = [[x for row in rows for f in row for x in (f.score, f.forward, f.backward)] for rows in (ours, theirs)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)
