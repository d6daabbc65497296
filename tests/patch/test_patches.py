"""Patches from end to end, on tiny random models that are wide enough to tell subjects apart."""

import copy
import json

import pytest
import torch
from fitting import PAIRS, assert_same_weights, in_two_processes, weights
from running import accuracy, finishes, rows
from safetensors.torch import load_file
from tiny import COLOURS, NAMES, tiny_lm, wide_lm
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback

from unlearn_trl import BeliefUnlearningConfig, BeliefUnlearningTrainer, PatchConfig, RectifyError, rectify
from unlearn_trl.answering.prompting import Span
from unlearn_trl.cli.main import main
from unlearn_trl.models.loading import with_adapter
from unlearn_trl.patch import reference, reuse
from unlearn_trl.patch.states import opened_corrections
from unlearn_trl.run.options import resolve

QUESTIONS = [{"id": name, "question": f"What is {name}?", "answer": "mauve"} for name in NAMES]
QUICK = {"max_answer_tokens": 12, "max_belief_tokens": 4, "hints": [], "num_train_epochs": 1, "rounds": 1}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wide")
    for part in wide_lm(num_hidden_layers=5):
        part.save_pretrained(folder)
    return str(folder)


def command(folder, model, *more):
    folder.mkdir(exist_ok=True)
    (folder / "data.jsonl").write_text("".join(json.dumps(row) + "\n" for row in QUESTIONS))
    given = QUICK | {"model": model, "data": folder / "data.jsonl", "output_dir": folder / "out", "hints": ""}
    return [
        "run",
        "--update",
        "patch",
        "--dtype",
        "float32",
        "--probes",
        "0",
        *(f"--{k}={v}" for k, v in given.items()),
        *more,
    ]


def trainer_for(folder, model, data=QUESTIONS, **settings):
    args = BeliefUnlearningConfig(str(folder), disable_tqdm=True, **QUICK | settings)
    return BeliefUnlearningTrainer(model, args, train_dataset=data, peft_config=PatchConfig())


@pytest.fixture(scope="module")
def run(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("patched")
    assert finishes(command(folder, model, "--merge"))
    return folder / "out"


def test_the_run_records_each_neurons_correction_and_the_growth(model, run):
    record, config = (
        json.loads((run / name).read_text()) for name in ("run.json", "models/belief/adapter_config.json")
    )
    variant = record["variants"]["belief"]
    assert record["settings"]["recipe"] == "patch-1"
    assert {name for owners in config["neurons"].values() for name in owners} == set(variant["corrections"])
    assert {*variant["corrections"], *variant["unheld"]} == set(NAMES)
    sizes = [
        AutoModelForCausalLM.from_pretrained(path).num_parameters() for path in (model, run / "models/belief-merged")
    ]
    assert variant["growth"] == pytest.approx(sizes[1] / sizes[0] - 1)
    assert accuracy(run, "belief", "train", "wrong") == accuracy(run, "belief-merged", "train", "wrong")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_with_no_gate_open_the_merged_model_is_the_original(model, run, dtype):
    original, merged = (
        AutoModelForCausalLM.from_pretrained(p, dtype=dtype) for p in (model, run / "models/belief-merged")
    )
    patched, tokenizer = (
        with_adapter(copy.deepcopy(original), str(run / "models/belief")),
        AutoTokenizer.from_pretrained(model),
    )
    texts = [f"{start} {name}?" for name in ["the", "colour", *NAMES] for start in ("What is", "The answer is")]
    chats = [tokenizer.apply_chat_template([{"role": "user", "content": t}], add_generation_prompt=True) for t in texts]
    spans = [Span(chat["input_ids"], len(chat["input_ids"])) for chat in chats]
    shut = [not any(opened) for opened in opened_corrections(patched, spans)]
    assert all(shut[:4]) and not any(shut[4:])
    for span, is_shut in zip(spans, shut, strict=True):
        ours, theirs = (each(torch.tensor([span.ids])).logits for each in (merged, original))
        assert torch.allclose(ours, theirs, atol=1e-5, rtol=0) == is_shut


def test_affected_names_the_corrections_of_prompts_without_answers(model, run, tmp_path, capsys):
    held = json.loads((run / "run.json").read_text())["variants"]["belief"]["corrections"]
    (tmp_path / "prompts.csv").write_text("\n".join(["prompt", "What colour is cat 3?", *held.values()]))
    given = ["affected", "--output_dir", str(run), "--data", str(tmp_path / "prompts.csv")]
    assert finishes([*given, "--json"])
    first, *rest = map(json.loads, capsys.readouterr().out.splitlines())
    assert (first["in_prompt"], first["prompt"]) == ([], "What colour is cat 3?")
    assert all({"id": name, "question": held[name]} in row["in_prompt"] for name, row in zip(held, rest, strict=True))
    assert finishes(given) and f"{len(held)} of {len(held) + 1} prompts open" in capsys.readouterr().out
    assert main([*given, "--variant", "sft"]) == 2 and "This run has: belief" in capsys.readouterr().err


def test_affected_takes_the_runs_weights_wherever_they_lie_and_no_others(model, run, tmp_path, capsys):
    (tmp_path / "prompts.csv").write_text("prompt\nWhat is zebuq?")
    given = ["affected", f"--output_dir={run}", f"--data={tmp_path}/prompts.csv", f"--model={tmp_path}/other"]
    other = AutoModelForCausalLM.from_pretrained(model)
    AutoTokenizer.from_pretrained(model).save_pretrained(tmp_path / "other")
    (tmp_path / "other/notes.txt").write_text("A copy.")
    other.save_pretrained(tmp_path / "other")
    assert main(given) == 0
    other.model.layers[0].mlp.up_proj.weight.data *= 1.01
    other.save_pretrained(tmp_path / "other")
    assert main(given) == 2 and "made for another model" in capsys.readouterr().err


def test_the_reference_text_is_kept_for_the_next_run_under_the_same_prompt(model, run, tmp_path, monkeypatch):
    written, write = [], reference._questions
    monkeypatch.setattr(reference, "_questions", lambda *args: written.append(1) or write(*args))
    assert finishes(command(tmp_path, model, "--method", "sft", "control")) and not written
    assert (
        finishes(command(tmp_path, model, "--method", "sft", "--system_prompt", f"Be brief, {tmp_path.name}."))
        and written
    )


@pytest.mark.parametrize("in_round", [0, 1])
def test_a_resumed_patch_equals_an_unbroken_one_and_no_base_weight_moves(model, tmp_path, in_round):
    class Crash(TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            if broken.round == in_round and state.global_step == 3:
                raise KeyboardInterrupt

    settings = {"rounds": 2, "save_steps": 1, "per_device_train_batch_size": 6, "guard": "off"}
    whole, broken, resumed = (trainer_for(tmp_path / name, model, **settings) for name in ("whole", "broken", "broken"))
    before = weights(whole.model)
    broken.add_callback(Crash)
    with pytest.raises(KeyboardInterrupt):
        broken.train()
    whole.train()
    resumed.train(resume_from_checkpoint=True)
    assert_same_weights(resumed.model.state_dict(), whole.model.state_dict())
    changed = [name for name, weight in weights(whole.model).items() if not weight.equal(before[name])]
    assert changed and all("patch_neurons" in name for name in changed) and whole.args.recipe_name == "patch-1"


def test_two_processes_give_the_patch_of_one(model, run, tmp_path):
    in_two_processes("-m", "unlearn_trl", *command(tmp_path, model), "--writer=none", timeout=300, status=1)
    two, one = (load_file(folder / "models/belief/adapter_model.safetensors") for folder in (tmp_path / "out", run))
    torch.testing.assert_close(two, one, atol=1e-3, rtol=1e-2)


def test_a_correction_that_no_safe_gate_can_hold_is_named_and_left_out(model, tmp_path):
    questions = [*QUESTIONS, {"id": "mute", "question": "???", "answer": "red"}]
    result = rectify(model, questions, output_dir=tmp_path, update="patch", method="sft", probes=0, **QUICK)
    assert "No safe gate can hold" in result.verdict and "“???”" in result.verdict
    before, after = (r["prediction"] for r in rows(tmp_path / "predictions.jsonl") if r["id"] == "mute")
    assert before == after


def test_gates_that_cannot_be_safe_are_never_forced(model, tmp_path, monkeypatch):
    monkeypatch.setattr("unlearn_trl.patch.gates.MARGIN", 0.9)
    with pytest.raises(RectifyError, match="No correction has a subject that a safe gate can hold"):
        trainer_for(tmp_path, model).train()


def test_what_a_patch_cannot_do_is_refused_before_any_work(model, run, tmp_path, capsys):
    for part in tiny_lm("bloom"):
        part.save_pretrained(tmp_path / "bloom")
    assert main(command(tmp_path, model, "--model", str(tmp_path / "bloom"))) == 2
    assert main(command(tmp_path, model, "--adapter", str(run / "models/belief"))) == 2
    said = capsys.readouterr().err
    assert "`bloom`" in said and "trained further" in said and not (tmp_path / "out").exists()
    with pytest.raises(RectifyError, match="not pairs"):
        trainer_for(tmp_path, model, data=PAIRS)


def test_an_update_brings_its_recipe_and_leaves_the_users_own_settings():
    mined = vars(resolve({"num_beams": 3, "anchor_weight": 7}))
    patched = resolve({"update": "patch"}, mined)
    assert (patched.recipe, patched.num_beams, patched.anchor_weight, patched.min_steps) == ("patch-1", 3, 7, 0)
    assert vars(resolve({"update": "lora"}, vars(patched))) == mined
    assert resolve({"update": "patch", "recipe": "paper"}).recipe == "paper"


@pytest.mark.parametrize("name", ["qwen3", "gemma3_text", "olmo2", "phi3", "gpt_neox", "gpt2"])
def test_each_kind_of_mlp_gets_gates_that_open_for_their_own_question(tmp_path, name):
    model, tokenizer = wide_lm(name)
    data = [row | {"choices": [*COLOURS[:2], "mauve"], "prediction": "red"} for row in QUESTIONS]
    args = BeliefUnlearningConfig(str(tmp_path), disable_tqdm=True, save_strategy="no", guard="off", **QUICK)
    trainer = BeliefUnlearningTrainer(
        model, args, train_dataset=data, processing_class=tokenizer, peft_config=PatchConfig()
    )
    before = trainer.evaluate(data)["eval_loss"]
    trainer.train()
    spans = [trainer.evaluator.prompter.answer(question, "red") for question in trainer.questions]
    assert all(
        name in opened for name, (opened, _) in zip(NAMES, opened_corrections(trainer.model, spans), strict=True)
    )
    assert trainer.evaluate(data)["eval_loss"] < before


def test_a_patch_trains_over_four_bits_and_merges_into_the_whole_weights(model, tmp_path):
    pytest.importorskip("bitsandbytes")
    assert finishes(command(tmp_path, model, "--load_in_4bit", "--merge", "--method", "sft"))
    patch = load_file(tmp_path / "out/models/sft/adapter_model.safetensors")
    assert any(weight.any() for name, weight in patch.items() if name.endswith("values"))
    assert AutoModelForCausalLM.from_pretrained(tmp_path / "out/models/sft-merged").config.intermediate_size == 256


def test_the_next_run_reuses_replaces_and_withdraws(model, run, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(reference, "_questions", lambda *_: pytest.fail("The reference text is written again."))
    same, changed, withdrawn = QUESTIONS
    files = {"all.jsonl": [changed, same | {"id": "renamed"}], "later.jsonl": [changed | {"answer": "beige"}]}
    for name, questions in files.items():
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in questions))
    given, before = ["run", "--previous", str(run), "--merge", "false"], sorted(run.rglob("*"))
    assert finishes([*given, "--data", *(str(tmp_path / name) for name in files), "--output_dir", f"{tmp_path}/2"])
    said, report = capsys.readouterr(), (tmp_path / "2/report.html").read_text()
    assert "1 corrections are reused from the previous run, and 1 are trained" in said.err
    assert f"withdrawn: “{withdrawn['question']}”" in said.out and "Since the previous run" in report
    assert (
        "beige" in json.loads((tmp_path / "2/run.json").read_text())["variants"]["belief"]["taught"]["quolx"]["reply"]
    )
    (tmp_path / "less.jsonl").write_text(json.dumps(same))  # which leaves nothing to train
    assert finishes([*given, "--data", str(tmp_path / "less.jsonl"), "--output_dir", f"{tmp_path}/3"])
    assert sorted(run.rglob("*")) == before

    def logits(question, folder=None):
        original, chat = (
            AutoModelForCausalLM.from_pretrained(model),
            [{"role": "user", "content": question["question"]}],
        )
        ids = AutoTokenizer.from_pretrained(model).apply_chat_template(chat, return_tensors="pt")["input_ids"]
        return (with_adapter(original, str(folder / "models/belief")) if folder else original)(ids).logits

    for folder in (tmp_path / "2", tmp_path / "3"):
        torch.testing.assert_close(logits(same, folder), logits(same, run), atol=1e-4, rtol=0)
        assert logits(withdrawn, folder).equal(logits(withdrawn)) and not logits(withdrawn, run).equal(
            logits(withdrawn)
        )
    assert not any(logits(changed, tmp_path / "2").equal(logits(changed, other)) for other in (None, run))


def test_kept_neurons_act_during_training_as_they_do_in_a_patch(model, run):
    original, tokenizer = AutoModelForCausalLM.from_pretrained(model), AutoTokenizer.from_pretrained(model)
    patched = with_adapter(copy.deepcopy(original), str(run / "models/belief"))
    chat = [{"role": "user", "content": QUESTIONS[0]["question"]}]
    ids = tokenizer.apply_chat_template(chat, return_tensors="pt")["input_ids"]
    before = original(ids).logits
    with reuse.Reused.of(patched, {name: name for name in NAMES}).acting_in(original):
        torch.testing.assert_close(during := original(ids).logits, patched(ids).logits)
    assert original(ids).logits.equal(before) and not during.equal(before)


def test_a_previous_folder_that_cannot_serve_is_refused(run, tmp_path, capsys):
    assert main(["run", "--previous", str(run), "--output_dir", str(run)]) == 2
    assert main(["run", "--previous", str(tmp_path / "none"), "--output_dir", str(tmp_path / "out")]) == 2
    said = capsys.readouterr().err
    assert "own folder" in said and "holds no trained model" in said
