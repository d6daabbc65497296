import random
from statistics import mean

import pytest
import torch
from oracle import Oracle, log_prob, plain
from searching import STOPS, assert_same, expected, sample, search
from tiny import ALONG_TREE, BY_ROWS, MULTIMODAL, VOCAB, tiny

from fbbs_generate.readout import top_tokens
from fbbs_generate.stops import SentenceRule
from fbbs_generate.tree_engine import attends_along_tree


@pytest.mark.parametrize("name", ["llama", "gpt2"])
@pytest.mark.parametrize("direction", ["both", "forward", "backward"])
@pytest.mark.parametrize("forward_score", ["sequence", "token"])
def test_a_batch_and_each_row_alone_match_the_oracle(name, direction, forward_score):
    model, (prompts, suffixes) = tiny(name), sample(lengths=(3, 15))
    options = {"direction": direction, "forward_score": forward_score}
    truth = expected(model, prompts, suffixes, **options)
    batch = search(model, prompts, suffixes, **options)
    alone = [search(model, [p], [s], **options)[0] for p, s in zip(prompts, suffixes, strict=True)]
    if direction == "backward":  # candidates with one lookahead tie exactly, and only rounding orders them here
        truth, batch, alone = ([row[:1] for row in rows] for rows in (truth, batch, alone))
    assert_same(batch, truth)
    assert_same(alone, truth)


@pytest.mark.parametrize("name", [*ALONG_TREE, *BY_ROWS, *MULTIMODAL])
def test_every_architecture_matches_the_oracle(name):
    model, rows = tiny(name), sample(1, lengths=(3, 10))
    if not name.startswith("falcon") or model._supports_attention_backend:
        assert attends_along_tree(model, 30) == (MULTIMODAL.get(name, [name])[0] in ALONG_TREE)
    assert_same(search(model, *rows, num_beams=2), expected(model, *rows, num_beams=2))


@pytest.mark.parametrize("seed", range(12))
def test_random_settings_match_the_oracle(seed):
    rng = random.Random(seed)
    m = rng.randint(1, 5)
    options = {
        "num_beams": m,
        "num_candidates": m + rng.choice([0, 1, 6]),
        "alpha": rng.choice([0, 0.3, 5]),
        "max_new_tokens": rng.choice([1, 2, 5, 8]),
        "min_new_tokens": rng.choice([1, 1, 3]),
        "stop_token_ids": rng.sample(range(VOCAB), rng.choice([0, 1, 12, VOCAB - 3])),
    }
    model, rows = tiny(seed=seed), sample(seed, lengths=(1, 7))
    assert_same(search(model, *rows, **options), expected(model, *rows, **options))


def test_a_prompt_longer_than_a_pass_matches_the_oracle():
    model, rows = tiny(max_position_embeddings=1024), sample(lengths=(600,))
    options = {"num_beams": 2, "max_new_tokens": 3}
    assert_same(search(model, *rows, **options), expected(model, *rows, **options))


def test_the_contrastive_score_matches_the_oracle():
    model, (prompts, suffixes) = tiny(), sample()
    rivals = suffixes[::-1]
    rows = zip(prompts, suffixes, rivals, strict=True)
    truth = [Oracle(model, p, s, plain(STOPS), 6, rival=r).search() for p, s, r in rows]
    assert_same(search(model, prompts, suffixes, rival_suffix_ids=rivals), truth)


@pytest.mark.parametrize("name", ["llama", "bloom"])
def test_fast_returns_distinct_whole_beliefs_with_their_true_scores(name):
    model, (prompts, suffixes) = tiny(name), sample()
    for prompt, suffix, row in zip(prompts, suffixes, search(model, prompts, suffixes, fast=True), strict=True):
        assert len({found.belief for found in row}) == 4
        assert [found.score for found in row] == sorted((found.score for found in row), reverse=True)
        for found in row:
            assert found.belief and not set(found.belief) & set(STOPS)
            assert found.backward == pytest.approx(log_prob(model, [*prompt, *found.belief], suffix), abs=1e-3)
            tails = [[stop] for stop in STOPS] if len(found.belief) < 6 else [[]]
            forward = max(log_prob(model, prompt, [*found.belief, *tail]) for tail in tails)
            assert found.forward == pytest.approx(forward, abs=1e-3)


def test_fast_beliefs_explain_their_suffix_better_than_the_likeliest_and_about_as_well_as_exact_ones():
    model, rows = tiny(), sample(lengths=[6] * 23)

    def mean_backward(**options):
        best = [row[0].belief for row in search(model, *rows, **options)]
        return mean(log_prob(model, [*p, *belief], s) for p, s, belief in zip(*rows, best, strict=True))

    fast = mean_backward(fast=True)
    assert fast > mean_backward(direction="forward") + 1 and fast > mean_backward() - 0.5


def test_a_real_model_matches_the_oracle_under_the_sentence_rule(smol, smol_tokenizer):
    prompt = smol_tokenizer.encode("To two decimals, the number pi is")
    suffix = smol_tokenizer.encode(". So it exceeds three.")
    options = {"num_beams": 2, "num_candidates": 2, "max_new_tokens": 7}
    truth = Oracle(
        smol, prompt, suffix, SentenceRule(smol_tokenizer, smol_tokenizer.all_special_ids), **options
    ).search()
    ours = search(smol, [prompt], [suffix], tokenizer=smol_tokenizer, stop_token_ids=None, **options)
    assert_same(ours, [truth])
    assert "3.14" in smol_tokenizer.decode(ours[0][0].belief)


@pytest.mark.parametrize("size", [50, 4096, 50257])
def test_top_tokens_equals_topk(size):
    rows = torch.randn(5, size, generator=torch.Generator().manual_seed(size))
    rows[0, -1] = rows[1, :9] = 9 + torch.rand(())
    rows[1, :9] += torch.arange(9)
    values, tokens = top_tokens(rows, 12)
    assert torch.equal(values, rows.topk(12).values) and torch.equal(tokens, rows.topk(12).indices)
