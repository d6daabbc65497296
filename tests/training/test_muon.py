"""The default optimizer, and when another takes its place."""

from dataclasses import replace

import pytest
import torch
from fitting import PAIRS, assert_same_weights, lora, trained, trainer_for, weights
from peft import LoraConfig, get_peft_model
from tiny import tiny_lm
from transformers.pytorch_utils import Conv1D
from trl import SFTConfig

from unlearn_trl import BeliefUnlearningConfig, BeliefUnlearningTrainer
from unlearn_trl.models.loading import load_model
from unlearn_trl.settings import ModelSettings
from unlearn_trl.training import muon


def optimizer_of(args, **extra):
    model, tokenizer = tiny_lm()
    trainer = BeliefUnlearningTrainer(model, args, train_dataset=PAIRS, processing_class=tokenizer, **extra)
    return type(trainer.create_optimizer())


def test_muon_trains_a_plain_lora_unless_another_optimizer_is_named(tmp_path):
    default, sgd = BeliefUnlearningConfig(tmp_path), (torch.optim.SGD, {"lr": 0.1})
    assert optimizer_of(default, peft_config=lora()) is muon.LowRankMuon
    assert optimizer_of(replace(default, seed=1), peft_config=lora()) is muon.LowRankMuon
    assert optimizer_of(default, peft_config=lora(), optimizer_cls_and_kwargs=sgd) is torch.optim.SGD
    for args, extra in [
        (default, {}),
        (default, {"peft_config": lora(use_dora=True)}),
        (replace(default, optim="adamw_torch_fused"), {"peft_config": lora()}),
        (BeliefUnlearningConfig.paper(output_dir=tmp_path), {"peft_config": lora()}),
        (SFTConfig(tmp_path, use_cpu=True, bf16=False), {"peft_config": lora()}),
    ]:
        assert optimizer_of(args, **extra) is torch.optim.AdamW


def test_a_wider_model_takes_smaller_steps_in_a_alone(tmp_path, monkeypatch):
    def steps(width):
        monkeypatch.setattr(muon, "WIDTH", width)
        torch.manual_seed(0)
        model = get_peft_model(tiny_lm()[0], lora(init_lora_weights=False))
        before, after = weights(model), trained(trainer_for(tmp_path, model=model, optim="muon"))
        return {name: after[name] - before[name] for name in before if "lora_" in name}

    hidden = tiny_lm()[0].config.hidden_size
    whole = steps(hidden)
    assert all(step.any() for step in whole.values())
    assert_same_weights(
        steps(hidden / 4), {name: step / (4 if "lora_A" in name else 1) for name, step in whole.items()}
    )


def test_a_model_with_smaller_weights_takes_smaller_steps_in_b_alone():
    def rates(scale):
        model = tiny_lm()[0]
        for weight in model.parameters():
            weight.data *= scale
        return [group["lr"] for group in muon.muon_for(get_peft_model(model, lora()), 0.01, 0.0).param_groups]

    (a, b), (smaller_a, smaller_b) = rates(1), rates(0.25)
    assert smaller_a == a and smaller_b == pytest.approx(b / 4) and rates(1000) == [0.01, 0.01]


@pytest.mark.parametrize("layer", [torch.nn.Linear(200, 300, bias=False), Conv1D(300, 200)])
def test_the_gain_is_what_a_matrix_does_to_random_inputs(layer):
    torch.manual_seed(0)
    model = get_peft_model(torch.nn.Sequential(layer), LoraConfig(target_modules=["0"]))
    assert muon.gain(model) == pytest.approx(model(torch.randn(2000, 200)).std().item(), rel=0.01)


def test_the_gain_is_the_same_in_four_bits(tiny_folder):
    pytest.importorskip("bitsandbytes")
    models = (load_model(ModelSettings(model=tiny_folder, load_in_4bit=small)) for small in (False, True))
    whole, quantised = (muon.gain(get_peft_model(model, lora())) for model in models)
    assert quantised == pytest.approx(whole, rel=0.03)


@pytest.mark.parametrize("step", [1, 3])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, step):
    def make():
        saving = {"max_steps": 4, "save_strategy": "steps", "save_steps": 1}
        return trainer_for(tmp_path, extra={"peft_config": lora()}, optim="muon", learning_rate=0.01, **saving)

    whole = trained(make())
    assert_same_weights(trained(make(), resume_from_checkpoint=str(tmp_path / f"checkpoint-{step}")), whole)


@pytest.mark.parametrize("shape", [(8, 200), (200, 8), (1, 30)])
def test_its_steps_are_those_of_torchs_muon(shape, monkeypatch):
    torch.manual_seed(0)
    start, gradients, ends = torch.randn(shape), torch.randn(4, *shape), []
    monkeypatch.setattr(muon, "STEP_SIZE", 0.2)
    for kind in (torch.optim.Muon, muon.LowRankMuon):
        weight = torch.nn.Parameter(start.clone())
        optimizer = kind([weight], 0.1, 0.05, muon.MOMENTUM, adjust_lr_fn="match_rms_adamw")
        for weight.grad in gradients:
            optimizer.step()
        ends.append(weight.detach() - start)
    assert (ends[0] - ends[1]).norm() < 0.05 * ends[0].norm()  # torch rounds to bfloat16


def test_a_gradient_of_low_rank_gives_no_step_beyond_the_usual_size():
    torch.manual_seed(0)
    group = torch.optim.Muon([torch.nn.Parameter(torch.zeros(2, 2))]).param_groups[0]
    for rank in (0, 1, 5):
        update = muon.orthogonalised(torch.randn(32, rank) @ torch.randn(rank, 8192), group)
        sizes = torch.linalg.svdvals(update)
        assert (sizes[:rank] > 0.6).all() and (sizes[:rank] < 1.3).all() and (sizes[rank:] < 0.05).all()
