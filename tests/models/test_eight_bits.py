"""Products in 8 bits, against those in float32."""

import copy

import pytest
import torch
from peft import LoraConfig, get_peft_model
from tiny import tiny_lm
from transformers import LlamaConfig, LlamaForCausalLM

from unlearn_trl.answering.writers import writer_named
from unlearn_trl.models import eight_bits
from unlearn_trl.settings import ModelSettings

pytestmark = pytest.mark.skipif(not eight_bits.is_available(), reason="needs a CPU with AVX2")
IDS = torch.arange(24).view(2, 12)


def error(found, exact):
    return float((found - exact).norm() / exact.norm())


def llama(width=1024):
    torch.manual_seed(0)
    sizes = {"hidden_size": width, "intermediate_size": 128, "vocab_size": 64, "head_dim": 16}
    return LlamaForCausalLM(LlamaConfig(**sizes, num_hidden_layers=1, num_attention_heads=4, mlp_bias=True)).eval()


def test_a_product_is_close_for_rows_of_any_size_and_for_inputs_that_dwarf_the_others():
    torch.manual_seed(0)
    weight, x = torch.randn(96, 1024), torch.randn(3, 5, 1024) * torch.tensor([1e-9, 1.0, 1e4])[:, None, None]
    x[..., 7] *= 40
    found, exact = eight_bits.Matrix(weight)(x), x @ weight.T
    assert all(error(*pair) < 0.025 for pair in zip(found, exact, strict=True))
    assert not eight_bits.Matrix(weight)(torch.zeros(1, 1024)).any()


def test_the_largest_sums_are_not_clipped():
    spike = torch.zeros(1, 4096).index_fill(1, torch.arange(0, 4096, 64), 1.0)  # turned, every input is the largest
    assert float(eight_bits.Matrix(spike)(spike)) == pytest.approx(64, rel=1e-4)


def test_an_input_that_is_no_number_is_not_hidden():
    assert eight_bits.Matrix(torch.ones(2, 64))(torch.full((1, 64), torch.nan)).isnan().all()


def test_an_adapter_gets_nearly_the_same_gradient_and_the_model_is_left_as_it_was():
    model = get_peft_model(llama(), LoraConfig(target_modules="all-linear", init_lora_weights=False))

    def gradient():
        trained = [weight for weight in model.parameters() if weight.requires_grad]
        return torch.cat([own.flatten() for own in torch.autograd.grad(model(IDS, labels=IDS).loss, trained)])

    exact = gradient()
    with eight_bits.frozen_layers(model):
        assert 0 < error(gradient(), exact) < 0.05
    assert torch.equal(gradient(), exact)


def test_an_unlikely_tokens_gradient_is_not_rounded_away():
    model = llama().requires_grad_(False)
    model.lm_head = head = torch.nn.Linear(1024, 128, bias=False).requires_grad_(False)
    state, slopes = torch.zeros(1, 1024, requires_grad=True), torch.tensor([[-1.0] + [1e-4] * 127])
    with eight_bits.frozen_layers(model):
        head(state).backward(slopes)
    torch.testing.assert_close(state.grad, slopes @ head.weight)


def test_a_runs_writer_has_8_bits_where_the_run_has_float32(tmp_path):
    llama().save_pretrained(tmp_path)
    tiny_lm()[1].save_pretrained(tmp_path)
    for dtype, has_8_bits in (("float32", True), ("bfloat16", False)):
        model = writer_named(str(tmp_path), ModelSettings(dtype=dtype)).model.model
        assert (model.lm_head.weight.numel() == 0) == has_8_bits


@pytest.mark.parametrize("model", [llama(256).requires_grad_(False), llama()], ids=["narrow", "trained whole"])
def test_other_models_stay_exact(model):
    exact = model(IDS).logits
    with eight_bits.frozen_layers(model):
        assert torch.equal(model(IDS).logits, exact)


@torch.no_grad()
def test_a_converted_model_drops_its_weights_and_writes_nearly_the_same():
    stored = llama().bfloat16()
    exact, converted = copy.deepcopy(stored).float(), eight_bits.converted(stored)
    assert 0 < error(converted(IDS).logits, exact(IDS).logits) < 0.04
    assert converted.num_parameters(exclude_embeddings=True) < exact.num_parameters() / 100
