import pytest
import torch
from oracle import plain
from searching import STOPS, assert_same, sample, search
from tiny import tiny

from fbbs_generate.engine import node_bytes
from fbbs_generate.runner import new_search, scheduler_for
from fbbs_generate.scheduler import grouped
from fbbs_generate.settings import Settings


def scheduled(model, count, budget=None, **settings):
    prompts, suffixes = sample(lengths=[10] * count)
    settings = Settings(max_new_tokens=8, **settings)
    jobs = [new_search(p, s, plain(STOPS), settings) for p, s in zip(prompts, suffixes, strict=True)]
    return scheduler_for(model, jobs, max_cache_bytes=budget), jobs


@pytest.mark.parametrize("name", ["llama", "bloom"])
@pytest.mark.parametrize("slots", [26, 60, 300])
@pytest.mark.parametrize("fast", [False, True])
def test_any_budget_that_holds_one_sequence_gives_the_same_result(name, slots, fast):
    model, rows = tiny(name), sample()
    assert_same(
        search(model, *rows, fast=fast, max_cache_bytes=slots * node_bytes(model)), search(model, *rows, fast=fast)
    )


@pytest.mark.parametrize(
    ("name", "slots", "most_at_once"), [("gemma3_text", 2000, 999), ("llama", 43, 999), ("llama", 2000, 15)]
)
def test_a_beginning_that_all_prompts_share_is_computed_once(name, slots, most_at_once):
    model, (prompts, suffixes), beginnings = tiny(name), sample(), []
    prompts = [[*range(2, 22), *prompt] for prompt in prompts]
    small = {"max_new_tokens": 3, "num_beams": 2}
    truth = [search(model, [prompt], [suffix], **small)[0] for prompt, suffix in zip(prompts, suffixes, strict=True)]

    def watch(module, args, kwargs):
        if kwargs["input_ids"].numel() > most_at_once:
            raise torch.OutOfMemoryError
        beginnings.append(int((kwargs["position_ids"] == 0).sum()))

    model.base_model.register_forward_pre_hook(watch, with_kwargs=True)
    assert_same(search(model, prompts, suffixes, max_cache_bytes=slots * node_bytes(model), **small), truth)
    assert sum(beginnings) == 1


def test_a_smaller_budget_is_refused():
    with pytest.raises(ValueError, match="max_cache_bytes"):
        search(tiny(), *sample(), max_cache_bytes=1000)


@pytest.mark.parametrize("depth", [1, 2])
def test_the_cache_keeps_to_its_budget_and_every_slot_comes_back(depth):
    model = tiny()
    scheduler, jobs = scheduled(model, 20, budget=400 * node_bytes(model))
    scheduler.engine.depth, scheduler.engine.pass_size = depth, 64
    assert len(list(scheduler.run(grouped(jobs)))) == len(jobs)
    assert sum(pool.nbytes for pool in scheduler.engine.pools.values()) == 400 * node_bytes(model)
    assert sorted(scheduler.free) == list(range(scheduler.fresh))
    roomy, again = scheduled(model, 20)
    list(roomy.run(grouped(again)))
    assert [[r.tokens for r in job.results] for job in jobs] == [[r.tokens for r in job.results] for job in again]


def test_ten_times_the_questions_take_ten_times_the_tokens_and_no_more_slots():
    used = []
    for count in (15, 150):
        scheduler, jobs = scheduled(tiny(), count)
        scheduler.engine.pass_size, scheduler.engine.cheap_size = 64, 0
        list(scheduler.run(grouped(jobs)))
        used.append((scheduler.tokens, scheduler.fresh))
    assert 7 < used[1][0] / used[0][0] < 13
    assert used[1][1] < 1.5 * used[0][1] and used[1][1] < used[1][0] / 10


@pytest.mark.parametrize("name", ["llama", "bloom"])
def test_running_out_of_memory_shrinks_the_batch_and_goes_on(name):
    model, rows, refused = tiny(name), sample(), []
    truth = search(model, *rows)

    def small_device(module, args):
        if args[0].numel() > 40:
            refused.append(args[0].numel())
            raise torch.OutOfMemoryError

    model.get_input_embeddings().register_forward_pre_hook(small_device)
    assert_same(search(model, *rows), truth)
    assert refused


def test_a_device_that_fits_nothing_raises():
    def full(module, args):
        raise torch.OutOfMemoryError

    model = tiny()
    model.get_input_embeddings().register_forward_pre_hook(full)
    with pytest.raises(torch.OutOfMemoryError):
        search(model, *sample())
