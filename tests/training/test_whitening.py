"""Whitening a LoRA's inputs, against an exact singular value decomposition."""

import pytest
import torch
from fitting import lora, trainer_for
from torch.linalg import svdvals

from unlearn_trl.training import whitening
from unlearn_trl.training.muon import COMMON


def test_the_strongest_directions_become_as_weak_as_the_next_and_the_others_stay():
    torch.manual_seed(0)
    sizes = torch.tensor([700.0, 90, 30, 10, 5] + [0.1] * 11)
    inputs = torch.linalg.qr(torch.randn(400, 16)).Q * sizes @ torch.linalg.qr(torch.randn(16, 16)).Q
    after = svdvals(whitening.whitened(inputs, whitening.common_directions(inputs)))
    torch.testing.assert_close(after, sizes.clamp(max=5), rtol=0.01, atol=0.01)


@pytest.mark.parametrize("inputs", [torch.eye(5, 64), torch.zeros(100, 64)], ids=["few", "zeros"])
def test_inputs_that_show_no_common_direction_leave_a_step_whole(inputs):
    step = torch.ones(2, 64)
    assert torch.equal(whitening.whitened(step, whitening.common_directions(inputs)), step)


def test_measuring_draws_none_of_the_runs_random_numbers_and_reseeds_no_other_device(monkeypatch):
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda seed: pytest.fail("Every GPU was reseeded."))
    inputs, before = torch.randn(100, 16), torch.get_rng_state()
    assert torch.equal(whitening.common_directions(inputs), whitening.common_directions(inputs))
    assert torch.equal(torch.get_rng_state(), before)


def test_a_new_adapter_is_whitened_and_one_that_has_learnt_keeps_its_weights(tmp_path):
    for is_new in (True, False):
        extra = {"peft_config": lora(init_lora_weights=is_new)}
        trainer = trainer_for(tmp_path, extra=extra, optim="muon", learning_rate=0.0)
        own = [weight for name, weight in trainer.model.named_parameters() if "lora_A" in name]
        before = [weight.detach().clone() for weight in own]
        trainer.train()
        for weight, start in zip(own, before, strict=True):
            common = trainer.optimizer.state[weight][COMMON]
            assert common.any()
            torch.testing.assert_close(weight, whitening.whitened(start, common) if is_new else start)
        assert trainer.original.is_current()
