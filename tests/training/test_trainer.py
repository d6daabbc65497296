import math
import sys
from pathlib import Path

import pytest
import torch
from datasets import Dataset
from fitting import PAIRS, UNEVEN, assert_same_weights, in_two_processes, lora, trained, trainer_for, weights
from oracle import log_prob
from peft import LoraConfig, get_peft_model
from tiny import CHAT, quiz, tiny_lm, tiny_tokenizer
from transformers import TrainerCallback
from trl import SFTConfig

from unlearn_trl import BeliefUnlearningConfig, BeliefUnlearningTrainer, RectifyError
from unlearn_trl.answering.prompting import Prompter
from unlearn_trl.settings import AnswerSettings
from unlearn_trl.training.pairs import PAIR, pair_examples

QUICK = {"recipe": "default", "max_belief_tokens": 3, "num_beams": 1, "num_candidates": 1, "hints": []}
THINKING = CHAT.replace("<|assistant|>\n{% endif", "<|assistant|>\n<think>\n{% endif")
THOUGHT = CHAT.replace("{{ m.content }}", "{{ '<think>\\n\\n</think>\\n\\n' if m.role == 'assistant' }}{{ m.content }}")


def test_paper_has_the_papers_settings():
    args = BeliefUnlearningConfig.paper(output_dir="unused")
    assert (args.learning_rate, args.lr_scheduler_type, args.per_device_train_batch_size) == (5e-5, "constant", 8)
    assert (args.max_grad_norm, args.weight_decay, args.enhance_weight, args.guard) == (0, 0, 0.5, "warn")


@pytest.mark.parametrize("setting", [{"packing": True}, {"loss_type": "dft"}, {"suppress_loss": "dpo"}, {"rounds": 0}])
def test_a_setting_that_cannot_be_honoured_raises(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        BeliefUnlearningConfig("unused", **setting)


def test_a_model_name_and_a_plain_sft_config_work(tmp_path, tiny_folder):
    args = SFTConfig(str(tmp_path), bf16=False, max_steps=2, learning_rate=0.01, save_strategy="no", use_cpu=True)
    trainer = BeliefUnlearningTrainer(tiny_folder, args, train_dataset=Dataset.from_list(UNEVEN), peft_config=lora())
    assert trainer.train().global_step == 2 and trainer.args.learning_rate == 0.01
    assert not trainer.model.training and trainer.model.config.use_cache


@pytest.mark.parametrize("template", [CHAT, THINKING, THOUGHT])
def test_labels_cover_the_completion_of_a_conversation_and_nothing_else(template):
    tokenizer = tiny_tokenizer(template)
    sides = {
        side: [{"role": "assistant", "content": text}]
        for side, text in (("rejected", "red"), ("chosen", "It is blue."))
    }
    pair = {"prompt": [{"role": "user", "content": "Is it red? It is blue."}], **sides}
    (example,) = pair_examples([pair], PAIR, Prompter(tokenizer, AnswerSettings()), mask_shared=False)
    assert [tokenizer.decode([row.ids[i] for i in row.scored]) for row in example.rows] == ["red", "It is blue."]
    context = tokenizer.decode(example.rows[0].ids[: example.rows[0].scored[0]])
    assert context.count("<think>") == context.count("</think>") == (template == THINKING)


def test_suppression_spares_eos_and_shared_tokens_but_enhancement_keeps_an_eos_that_is_also_padding():
    tokenizer = tiny_tokenizer()
    pair = {"prompt": "cat", "rejected": " is red.<|end|>", "chosen": " is blue.<|end|>"}
    for mask_shared, suppressed in ((True, " red"), (False, " is red.")):
        (example,) = pair_examples([pair], PAIR, Prompter(tokenizer, AnswerSettings()), mask_shared)
        assert [tokenizer.decode([row.ids[i] for i in row.scored]) for row in example.rows] == [
            suppressed,
            pair["chosen"],
        ]


def test_generators_lose_no_row(tmp_path):
    kept = [{"prompt": "The owl", "completion": " is grey"}, {"prompt": "The fox", "completion": " is red"}]
    lists, generators = (
        trainer_for(
            tmp_path, form(PAIRS), extra={"retain_dataset": form(kept), "eval_dataset": form(PAIRS)}, retain_weight=1
        )
        for form in (list, lambda rows: (row for row in rows))
    )
    assert_same_weights(trained(generators), trained(lists), atol=0)
    assert (
        generators.evaluate()["eval_loss"]
        == generators.evaluate(iter(PAIRS))["eval_loss"]
        == lists.evaluate()["eval_loss"]
    )


def test_predict_scores_pairs_and_answers_questions(tmp_path):
    trainer = trainer_for(tmp_path, answer_mode="auto")
    model, encode = trainer.model, trainer.processing_class.encode
    output = trainer.predict(UNEVEN)
    for pair, scores in zip(UNEVEN, output.predictions, strict=True):
        sides = [pair["rejected"], pair["chosen"]]
        truth = [log_prob(model, encode(pair["prompt"]), encode(side)) if side else math.nan for side in sides]
        assert scores.tolist() == pytest.approx(truth, abs=1e-3, nan_ok=True)
    assert output.metrics["test_loss"] == pytest.approx(trainer.evaluate(UNEVEN)["eval_loss"])
    output = trainer.predict(quiz(8))
    right = [answer == row["answer"] for answer, row in zip(output.predictions, quiz(8), strict=True)]
    assert output.metrics["test_accuracy"] == sum(right) / 8 > 0


def test_an_adapter_from_load_adapter_is_trained_further(tmp_path):
    wrapped, model = get_peft_model(tiny_lm()[0], lora(init_lora_weights=False)), tiny_lm()[0]
    wrapped.save_pretrained(tmp_path / "start")
    model.load_adapter(str(tmp_path / "start"))
    assert_same_weights(trained(trainer_for(tmp_path, model=model)), trained(trainer_for(tmp_path, model=wrapped)))


def test_a_row_that_is_too_long_is_named_counted_and_left_out(tmp_path, capsys):
    long = {"prompt": "cat " * 90, "chosen": " blue", "rejected": None}
    trainer = trainer_for(tmp_path, [*PAIRS, long], max_length=64)
    assert_same_weights(trained(trainer), trained(trainer_for(tmp_path)))
    assert "1 left out for being longer than 64 tokens (`max_length`): row 8" in capsys.readouterr().err


@pytest.mark.parametrize("absent", ["chosen", "rejected"])
def test_one_side_alone_gives_finite_losses_and_logs(tmp_path, absent):
    trainer = trainer_for(tmp_path, [pair | {absent: None} for pair in PAIRS], logging_steps=1, suppress_loss="npo")
    trainer.train()
    log = trainer.state.log_history[0]
    assert all(map(math.isfinite, log.values())) and ("enhance_loss" in log) == (absent == "rejected")


def test_with_lora_and_checkpointing_every_adapter_matrix_moves_and_no_base_weight(tmp_path):
    trainer = trainer_for(tmp_path, extra={"peft_config": lora()}, gradient_checkpointing=True, max_steps=3)
    before, after = weights(trainer.model), trained(trainer)
    assert {name for name in before if not torch.equal(before[name], after[name])} == {
        n for n in before if "lora_" in n
    }


def test_with_checkpointing_the_backward_pass_ends_at_the_lowest_adapter(tmp_path):
    config = LoraConfig(r=2, target_modules=["up_proj"], layers_to_transform=[1])
    trainer, needed = trainer_for(tmp_path, extra={"peft_config": config}, gradient_checkpointing=True), []
    trainer.inner.model.layers[0].mlp.register_forward_hook(lambda _, __, output: needed.append(output.requires_grad))
    before, after = weights(trainer.model), trained(trainer)
    assert needed == [False] and any(not torch.equal(before[name], after[name]) for name in before)


def test_the_data_set_stays_as_it_was_given_through_all_rounds(tmp_path):
    trainer = stubborn(tmp_path)
    trainer.train()
    assert trainer.round == 2 and trainer.train_dataset == quiz(6)


def test_the_reference_is_the_model_as_passed_with_its_adapter(tmp_path):
    model = get_peft_model(tiny_lm()[0], lora(init_lora_weights=False))
    trainer = trainer_for(tmp_path, model=model, suppress_loss="npo", learning_rate=1e-4, logging_steps=1, max_steps=2)
    trainer.train()
    first, second = (log["suppress_loss"] for log in trainer.state.log_history[:2])
    assert first == pytest.approx(2 / 0.5 * math.log(2), abs=1e-4) and second < first


@pytest.mark.parametrize("step", [2, 3])
def test_four_steps_equal_some_a_resume_and_the_rest(tmp_path, step):
    def make():
        settings = {"suppress_loss": "npo", "anchor_weight": 1, "optim": "adamw_torch", "learning_rate": 0.01}
        saving = {"max_steps": 4, "save_strategy": "steps", "save_steps": 1, "per_device_train_batch_size": 3}
        return trainer_for(tmp_path, extra={"peft_config": lora()}, **settings, **saving)

    whole = trained(make())
    assert_same_weights(trained(make(), resume_from_checkpoint=str(tmp_path / f"checkpoint-{step}")), whole)


def test_a_resume_in_a_later_round_equals_an_unbroken_run(tmp_path):
    class Crash(TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            if broken.round == 1 and state.global_step == 3:
                raise KeyboardInterrupt

    def make(name):
        settings = {"max_steps": -1, "rounds": 3, "save_strategy": "steps", "save_steps": 2, "optim": "adamw_torch"}
        return trainer_for(
            tmp_path / name, quiz(), extra={"peft_config": lora()}, learning_rate=0.003, **settings, **QUICK
        )

    whole, broken, resumed = make("whole"), make("broken"), make("broken")
    broken.add_callback(Crash)
    with pytest.raises(KeyboardInterrupt):
        broken.train()
    assert_same_weights(trained(resumed, resume_from_checkpoint=True), trained(whole))
    assert resumed.round == whole.round == 2
    assert [log["step"] for log in resumed.state.log_history] == [log["step"] for log in whole.state.log_history]


def stubborn(folder, **settings):
    """Three rounds on questions that stay wrong."""
    settings = QUICK | {"rounds": 3, "max_steps": -1, "min_steps": 2, "learning_rate": 1e-4, "extra": {}} | settings
    return trainer_for(folder, quiz(6), **settings)


@pytest.mark.parametrize("steps", [2, 5, 30])
def test_max_steps_counts_all_rounds(tmp_path, steps):
    trainer = stubborn(tmp_path, max_steps=steps, logging_steps=1)
    assert trainer.train().global_step == trainer.state.global_step == steps
    assert sum("loss" in log for log in trainer.state.log_history) == steps


def test_save_total_limit_counts_all_rounds(tmp_path):
    trainer = stubborn(tmp_path, save_strategy="steps", save_steps=1, save_total_limit=1)
    trainer.train()
    assert [path.parent.name for path in tmp_path.rglob("checkpoint-*")] == ["_round-3"]


def test_the_best_checkpoint_of_all_rounds_is_loaded_and_kept(tmp_path):
    class Note(TrainerCallback):
        def on_evaluate(self, args, state, control, metrics, model, **_):
            seen.append((metrics["eval_loss"], weights(model)))

    seen, every = [], {"eval_strategy": "steps", "eval_steps": 1, "save_strategy": "steps", "save_steps": 1}
    best = {"load_best_model_at_end": True, "metric_for_best_model": "loss", "greater_is_better": True}
    trainer = stubborn(
        tmp_path, extra={"eval_dataset": quiz(6), "callbacks": [Note]}, save_total_limit=1, **every, **best
    )
    after, (loss, then) = trained(trainer), max(seen, key=lambda pair: pair[0])
    assert trainer.round == 2 and trainer.state.best_metric == loss == seen[0][0]
    assert_same_weights(after, then, atol=0)
    assert list(tmp_path.rglob("checkpoint-*")) == [tmp_path / "checkpoint-1"]


def test_an_own_optimizer_says_why_only_one_round_runs(tmp_path, capsys):
    model = tiny_lm()[0]
    stubborn(tmp_path, model=model, extra={"optimizers": (torch.optim.SGD(model.parameters(), lr=1e-4), None)}).train()
    assert "only one round runs with your own `optimizers`" in capsys.readouterr().err


def test_weights_that_are_no_longer_numbers_are_an_error(tmp_path):
    with pytest.raises(ValueError, match="diverged"):
        trainer_for(tmp_path, learning_rate=1e30, max_steps=3).train()


def test_raw_questions_get_fixed_with_evaluation_and_logs_of_each_term(tmp_path):
    settings = {
        "max_steps": 60,
        "optim": "adamw_torch",
        "learning_rate": 0.01,
        "anchor_weight": 0.1,
        "eval_strategy": "steps",
        "eval_steps": 60,
    }
    trainer = trainer_for(
        tmp_path,
        Dataset.from_list(quiz(8)),
        extra={"eval_dataset": {"own": quiz(8), "pairs": PAIRS}},
        **settings,
        **QUICK,
    )
    before = trainer.evaluate()
    trainer.train()
    logs = {key: value for log in trainer.state.log_history for key, value in log.items()}
    assert before["eval_own_accuracy"] < 0.8 and logs["eval_own_accuracy"] == 1
    assert {
        "suppress_loss",
        "enhance_loss",
        "retain_loss",
        "rank_loss",
        "anchor_loss",
        "eval_pairs_loss",
    } <= logs.keys()


@pytest.mark.parametrize("mode", ["stop", "warn"])
def test_the_guard_notices_a_run_that_destroys_the_model(tmp_path, capsys, mode):
    class Ruin(TrainerCallback):
        def on_step_begin(self, args, state, control, optimizer, **_):
            for group in optimizer.param_groups:
                group["lr"] = 1e-3 if state.global_step < 10 else 3.0

    trainer = trainer_for(tmp_path, guard=mode, max_steps=30, extra={"callbacks": [Ruin]})
    if mode == "stop":
        after = trained(trainer)
        assert trainer.state.global_step == 20 and "kept the weights of step 10" in capsys.readouterr().err
        assert_same_weights(after, trained(trainer_for(tmp_path, max_steps=10, learning_rate=1e-3)))
    else:
        with pytest.raises(RectifyError, match="diverged"):
            trainer.train()
        assert trainer.state.global_step == 30 and "destroying the model" in capsys.readouterr().err


def test_the_guard_notices_lost_answers_at_an_unchanged_perplexity(tmp_path, monkeypatch):
    monkeypatch.setattr("unlearn_trl.training.guard.MOST_PERPLEXITY", 1e30)
    kept = [{"prompt": pair["prompt"], "completion": " red"} for pair in PAIRS]
    teacher = trainer_for(
        tmp_path, [{"prompt": k["prompt"], "chosen": " red"} for k in kept], max_steps=40, learning_rate=0.5
    )
    teacher.train()
    settings = {"guard": "stop", "max_steps": 30, "learning_rate": 0.5}
    trainer = trainer_for(tmp_path, model=teacher.model, extra={"retain_dataset": kept}, **settings)
    trainer.train()
    assert "keeps 0% of its right answers" in trainer.guard.verdict


def two_process_trainer(folder, world):
    settings = {"suppress_loss": "npo", "anchor_weight": 1, "gradient_checkpointing": True, "guard": "stop"}
    sizes = {"per_device_train_batch_size": 6 // world, "max_steps": -1, "num_train_epochs": 2}
    return trainer_for(folder, UNEVEN, extra={"peft_config": lora()}, **settings, **sizes)


def test_two_processes_equal_one(tmp_path):
    in_two_processes(__file__, tmp_path, timeout=240)
    assert_same_weights(torch.load(tmp_path / "two.pt"), trained(two_process_trainer(tmp_path, 1)))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_gpu_trains_as_the_cpu_does(tmp_path):
    settings = {"max_steps": 4, "bf16": False, "rounds": 2, **QUICK}
    on_gpu = trainer_for(tmp_path, quiz(), use_cpu=False, **settings)
    after = trained(on_gpu)
    assert on_gpu.model.device.type == "cuda"
    from accelerate.state import AcceleratorState

    AcceleratorState._reset_state(reset_partial_state=True)
    assert_same_weights(after, trained(trainer_for(tmp_path, quiz(), **settings)), atol=1e-4)


if __name__ == "__main__":
    worker = two_process_trainer(sys.argv[1], 2)
    result = trained(worker)
    assert worker.args.world_size == 2
    if worker.is_world_process_zero():
        torch.save(result, Path(sys.argv[1], "two.pt"))
