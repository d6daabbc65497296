import pytest
import torch
from searching import assert_same, expected, sample, search
from tiny import ALONG_TREE, tiny

from fbbs_generate.runner import new_search, run_jobs
from fbbs_generate.settings import Settings
from fbbs_generate.stops import stop_at

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("name", [*ALONG_TREE, "bloom", "lfm2"])
def test_the_gpu_matches_the_oracle_on_the_cpu(name):
    model, rows = tiny(name), sample(1)
    truth = expected(model, *rows, num_beams=2)
    assert_same(search(model.cuda(), *rows, num_beams=2), truth)


def test_no_operation_waits_for_the_gpu_but_the_end_of_a_pass():
    model = tiny().cuda()
    jobs = [new_search(p, s, stop_at([1]), Settings(max_new_tokens=6)) for p, s in zip(*sample(), strict=True)]
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert all(job.results for job in list(run_jobs(model, jobs)))
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_a_cache_too_large_for_the_gpu_shrinks():
    model = tiny(hidden_size=1024, num_attention_heads=8, num_key_value_heads=8, initializer_range=0.04).cuda()
    rows = sample(lengths=[12] * 60)
    truth = search(model, *rows)
    torch.cuda.empty_cache()
    failures = torch.cuda.memory_stats()["num_ooms"]
    allowed = torch.cuda.memory_reserved() + 100 * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        assert_same(search(model, *rows, max_cache_bytes=2**34), truth)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures
