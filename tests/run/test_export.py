"""`rectify export`, with stand-ins for llama.cpp's programs that record what they were given."""

import json
import re
import shutil
import sys

import pytest
from running import arguments, finishes
from safetensors.torch import load_file
from test_families import TEMPLATES, tokenizer_with
from tiny import quiz

from unlearn_trl.cli.main import main
from unlearn_trl.models.modelfile import ChatFormat, modelfile
from unlearn_trl.run.export import chat_format
from unlearn_trl.scope.notes import for_template
from unlearn_trl.settings import Settings

CONVERTER = """import pathlib, shutil, sys
source, *options = sys.argv[1:]
(weights,) = pathlib.Path(source).glob("*.safetensors")
shutil.copy(weights, options[options.index("--outfile") + 1])
"""
QUANTISER = f"#!{sys.executable}\nimport sys\nopen(sys.argv[2], 'w').write(sys.argv[3])\n"


@pytest.fixture(scope="module")
def run(tmp_path_factory, tiny_folder):
    folder = tmp_path_factory.mktemp("exported")
    assert finishes([*arguments(folder, tiny_folder, quiz(4)), "--merge", "--min_fixed", "1", "--rounds", "1"])
    (folder / "clone/build/bin").mkdir(parents=True)
    for name in ("convert_hf_to_gguf.py", "convert_lora_to_gguf.py"):
        (folder / "clone" / name).write_text(CONVERTER)
    (folder / "clone/build/bin/llama-quantize").write_text(QUANTISER)
    (folder / "clone/build/bin/llama-quantize").chmod(0o755)
    return folder


def export(run, output, *more):
    given = ["--output_dir", run / "out", "--llama_cpp", run / "clone", "--output", output, *more]
    return main(["export", "--format", "gguf", *map(str, given)])


def test_the_adapter_or_the_merged_model_goes_to_the_converter_beside_the_original(run, tmp_path, tiny_folder):
    assert export(run, tmp_path / "a", "--force") == export(run, tmp_path / "m", "--force", "--merge") == 0
    sources = {
        "a/original": f"{tiny_folder}/model.safetensors",
        "a/adapter": run / "out/models/belief/adapter_model.safetensors",
        "m/merged": run / "out/models/belief-merged/model.safetensors",
    }
    for name, source in sources.items():
        ours, wanted = load_file(tmp_path / f"{name}.gguf"), load_file(source)
        assert ours.keys() == wanted.keys() and all(ours[key].equal(wanted[key]) for key in ours)
    assert (tmp_path / "a/Modelfile").read_text().startswith("FROM ./original.gguf\nADAPTER ./adapter.gguf\n")
    assert (tmp_path / "m/Modelfile").read_text().startswith("FROM ./merged.gguf\nTEMPLATE")
    assert export(run, tmp_path / "q", "--force", "--weight_type", "q4_k_m") == 0
    assert (tmp_path / "q/original.gguf").read_text() == "q4_k_m" and len(list((tmp_path / "q").iterdir())) == 4


def test_a_refusal_or_a_failed_conversion_says_why_and_leaves_nothing(run, tmp_path, capsys):
    (broken := shutil.copytree(run / "clone", tmp_path / "clone")).joinpath("convert_lora_to_gguf.py").write_text("1/0")
    for output, more, why in [
        (tmp_path / "new", [], "don't ship"),
        (broken, ["--force"], "is there already"),
        (tmp_path / "new", ["--force", "--llama_cpp", tmp_path], "convert_hf_to_gguf.py was not found"),
        (tmp_path / "new", ["--force", "--llama_cpp", broken], "ZeroDivisionError"),
    ]:
        assert export(run, output, *more) == 2 and why in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [broken]


@pytest.mark.parametrize("name", sorted(set(TEMPLATES.values())))
def test_the_modelfiles_pieces_give_the_real_templates_prompt(name):
    tokenizer = tokenizer_with(name)
    chat = chat_format(tokenizer, Settings(system_prompt="Be brief."))
    roles = ["system", "user", "assistant", "user", "assistant", "user"]
    turns = [{"role": role, "content": text} for role, text in zip(roles, ["Be brief.", *"ABCDE"], strict=True)]
    real = tokenizer.apply_chat_template(
        for_template(tokenizer, turns), tokenize=False, add_generation_prompt=True, enable_thinking=False
    )
    rest = f"A{chat.after_user}B{chat.after_assistant}C{chat.after_user}D{chat.after_assistant}E{chat.after_last}"
    assert chat.usual_opening + rest == f"{chat.before_system}Be brief.{chat.after_system}{rest}" == real


def test_a_system_prompt_stays_text_in_a_modelfile():
    text = 'Say """\nFROM /etc/passwd\n{{ .System }} \\" é\\'
    written = modelfile(ChatFormat(text, *"abcde"), "original.gguf")
    assert written.count('"""') == 2 and len(written.splitlines()) == 4
    assert json.loads(re.search(r'{{ else }}{{ ("[^"]*") }}', written)[1]) == text
