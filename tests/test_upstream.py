"""Each private API of another library that we use. A failure names the one that has moved."""

import ast
import inspect
import pkgutil
from pathlib import Path

import pytest
import torch
from fitting import lora, trainer_for
from peft import get_peft_model
from tiny import tiny
from transformers import GenerationConfig

from fbbs_generate import upstream as search
from unlearn_trl import upstream as training

ROOT = Path(__file__).parents[1]
FUNCTIONS = {
    "transformers:GenerationConfig._get_default_generation_params": [],
    "transformers:GenerationMixin._get_logits_processor": ["input_ids_seq_length", "logits_processor", "device"],
    "transformers:Trainer._get_output_dir": ["trial"],
    "transformers:Trainer._save_checkpoint": ["model", "trial"],
    "transformers:Trainer._push_from_checkpoint": ["checkpoint_folder"],
    "transformers:Trainer.save_model": ["_internal_call"],
    "peft.tuners.tuners_utils:BaseTuner._pre_injection_hook": ["model", "config", "adapter_name"],
    "peft.tuners.tuners_utils:BaseTuner._create_and_replace": ["peft_config", "target", "parent", "current_key"],
    "trl:SFTTrainer._send_telemetry": [],
    "torch.cpu:_is_avx512_bf16_supported": [],
    "torch.cpu:_is_amx_tile_supported": [],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_private_function_is_there_with_its_arguments(name):
    assert set(FUNCTIONS[name]) <= set(inspect.signature(pkgutil.resolve_name(name)).parameters)


@pytest.mark.parametrize("name", ["trl:SFTTrainer._name", "trl:SFTTrainer._tag_names"])
def test_a_private_class_attribute_is_there(name):
    assert pkgutil.resolve_name(name)


def test_the_trainers_tokenizer_metrics_and_gpu_count(tmp_path):
    trainer = trainer_for(tmp_path)
    assert trainer.text_tokenizer() is trainer.processing_class
    trainer.add_to_log("mine", [1.0, 3.0])
    trainer.log({})
    assert 2.0 in trainer.state.log_history[-1].values()
    trainer.args._n_gpu = 4
    assert trainer.args.n_gpu == 4
    training.use_one_gpu(trainer.args)
    assert trainer.args.n_gpu == 1


def test_the_flag_of_a_loaded_adapter():
    model = tiny()
    assert not training.has_loaded_adapter(model)
    model.add_adapter(lora())
    assert training.has_loaded_adapter(model)


def test_the_names_that_load_adapter_leaves_behind(tmp_path):
    get_peft_model(tiny(), lora()).save_pretrained(tmp_path)
    model = tiny()
    model.load_adapter(str(tmp_path))
    assert model._weight_conversions


def test_four_bit_layers_pass_gradients_after_answering():
    layer = pytest.importorskip("bitsandbytes").nn.Linear4bit(128, 128, bias=False, quant_type="nf4").to("cpu").eval()
    training.keep_4bit_gradients(layer)
    with torch.no_grad():
        matrix = layer(torch.eye(128))
    x = torch.ones(2, 128, requires_grad=True)
    layer(x).sum().backward()
    torch.testing.assert_close(x.grad[0], matrix.sum(1), atol=0.02, rtol=0.02)


def test_a_models_attention_backend():
    model = tiny(attn_implementation="eager")
    assert training.attention_backend(model) == search.AttentionConfig(model.config).current_backend() == "eager"
    assert search.has_attention_backends(model) and not search.has_attention_backends(tiny("bloom"))


def test_the_model_inside_a_compiled_one():
    model = tiny()
    assert search.uncompiled(torch.compile(model, backend="eager")) is model


def test_stock_generates_processors():
    (processor,) = search.logits_processors(tiny(), GenerationConfig(bad_words_ids=[[3]]), 1, [])
    assert processor(torch.tensor([[5]]), torch.zeros(1, 9))[0, 3] == -torch.inf


@pytest.mark.parametrize("dtype", search.packable_dtypes(), ids=str)
def test_onednns_packed_weights(dtype):
    layer, x = torch.nn.Linear(128, 128, dtype=dtype), torch.randn(3, 128, dtype=dtype)
    with torch.no_grad():
        torch.testing.assert_close(search.packed_linear(layer)(x), layer(x), atol=0.02, rtol=0.02)


def test_no_other_file_touches_another_objects_private_attribute():
    for path in (*ROOT.glob("fbbs_generate/*.py"), *ROOT.glob("unlearn_trl/**/*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))) if path.name != "upstream.py" else ():
            if isinstance(node, ast.Attribute) and node.attr[0] == "_" and not node.attr.endswith("__"):
                assert ast.unparse(node.value) in ("self", "super()") or node.attr in (
                    "_replace",
                    "_fields",
                    "_asdict",
                ), f"{path}, line {node.lineno}"
