"""Greedy replies, against plain forward passes."""

import random

import pytest
import torch
from tiny import EOS, tiny, tiny_lm

from unlearn_trl.answering.decoding import greedy
from unlearn_trl.answering.prefixes import can_share_prefixes, greedy_with_prefixes

ROWS = [[2, 9, 4, *range(5, 5 + n)] for n in (0, 1, 3, 40)] + [[7]]


def one_token_at_a_time(model, row, limit):
    new = []
    while len(new) < limit and new[-1:] != [EOS]:
        new.append(int(model(torch.tensor([row + new])).logits[0, -1].argmax()))
    return new


@pytest.mark.parametrize("name", ["llama", "gemma3_text", "bloom", "qwen3_5_text"])
def test_replies_are_greedy_whatever_the_models_generation_config_says(name):
    model = tiny(name)
    leaks = {"no_repeat_ngram_size": 1, "stop_strings": ["a"], "return_dict_in_generate": True, "do_sample": True}
    vars(model.generation_config).update(leaks, num_return_sequences=2, suppress_tokens=list(range(30)))
    found = dict(greedy(model, ROWS, 6, lambda i, new: new[-1] == EOS))
    assert found == {i: one_token_at_a_time(model, row, 6) for i, row in enumerate(ROWS)}
    assert model.generation_config.stop_strings == ["a"]


def test_a_reply_is_given_as_soon_as_it_ends():
    model, passes = tiny("llama"), []
    model.register_forward_hook(lambda *_: passes.append(1))
    replies = greedy(model, [[2, 9], [3, 9]], 20, lambda i, new: i == 1)
    assert (next(replies)[0], len(passes)) == (1, 1)
    assert (next(replies)[0], len(passes)) == (0, 20)


@pytest.mark.parametrize("name", ["llama", "olmo2", "gpt_neox", "gpt2"])
def test_shared_beginnings_give_what_each_row_gets_alone(name):
    model, rng = tiny_lm(name)[0].eval(), random.Random(0)

    def tokens(count):
        return [rng.randrange(5, 200) for _ in range(count)]

    rows = [start + tokens(rng.randrange(1, 9)) for start in (tokens(70), tokens(90)) for _ in range(4)] + [tokens(5)]
    limit = 10**12  # which no memory could hold, if it were set aside before it is written
    found = dict(greedy_with_prefixes(model, rows, limit, lambda i, new: len(new) > 5 * i))
    assert can_share_prefixes(model, 140) and len(found) == len(rows)
    for i, row in enumerate(rows):
        for token in found[i]:
            assert token == model(torch.tensor([row])).logits[0, -1].argmax()
            row = [*row, token]
        assert len(found[i]) == 5 * i + 1
    assert dict(greedy_with_prefixes(model, rows, 3, lambda *_: False))[8] == found[8][:3]
