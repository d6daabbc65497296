"""Models and adapters that would silently do nothing."""

import pytest
import torch
from fitting import trainer_for
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from tiny import tiny, tiny_lm

from unlearn_trl import RectifyError
from unlearn_trl.models import copied, with_adapter


def test_the_copy_of_a_model_that_a_trainer_has_touched_runs_its_own_weights(tmp_path):
    model, ids = tiny_lm()[0], torch.tensor([[5, 9, 4]])
    trainer_for(tmp_path, model=model)
    copy = copied(model)
    copy.lm_head.weight.data.zero_()
    assert not copy(ids).logits.any() and model(ids).logits.any()


def test_an_adapter_whose_keys_name_other_modules_is_refused(tmp_path):
    get_peft_model(tiny(), LoraConfig(target_modules=["v_proj"])).save_pretrained(tmp_path)
    weights = load_file(path := tmp_path / "adapter_model.safetensors")
    save_file({name.replace(".layers.", ".tower.layers."): w.clone() for name, w in weights.items()}, path)
    with pytest.raises(RectifyError, match="made for another model"):
        with_adapter(tiny(), str(tmp_path))
