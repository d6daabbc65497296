"""The recipe `keyed-1`: a stock LoRA whose rows of A are aimed at the subjects."""

import pytest
import torch
from fitting import assert_same_weights, lora, weights
from peft import LoraConfig
from tiny import NAMES, wide_lm

from unlearn_trl import BeliefUnlearningConfig, BeliefUnlearningTrainer, RectifyError
from unlearn_trl.beliefs.statements import Statement, naming
from unlearn_trl.questions.records import Question
from unlearn_trl.run.options import resolve
from unlearn_trl.updates.lora import lora_config

QUESTIONS = [{"id": name, "question": f"What is {name}?", "answer": "mauve"} for name in NAMES[:2]]
QUICK = {"max_answer_tokens": 4, "max_belief_tokens": 3, "hints": [], "rounds": 1, "max_steps": 4, "save_steps": 2}


def trainer_for(folder, config=None):
    model, tokenizer = wide_lm(num_hidden_layers=5)
    args = BeliefUnlearningConfig.recipe("keyed-1", output_dir=str(folder), disable_tqdm=True, use_cpu=True, **QUICK)
    config = config or lora_config(model, resolve({"recipe": "keyed-1"}))
    return BeliefUnlearningTrainer(model, args, None, QUESTIONS, None, tokenizer, peft_config=config)


def test_it_writes_at_its_subjects_and_resumes_to_the_same_weights(tmp_path):
    trainer = trainer_for(tmp_path)
    trainer.train()
    layer, written = trainer.inner.model.layers[1].mlp.down_proj, []
    hook = layer.lora_B["default"].register_forward_hook(lambda *call: written.append(call[-1][0, -1].norm()))
    for name in NAMES:
        trainer.model(torch.tensor([trainer.processing_class.encode(f"<|user|>\nWhat is {name}")]))
    hook.remove()
    assert min(written[:2]) > 2 * written[2]

    resumed = trainer_for(tmp_path)
    resumed.train(str(next(tmp_path.rglob("checkpoint-2"))))
    assert_same_weights(weights(resumed.model), weights(trainer.model))


@pytest.mark.parametrize(
    ("config", "message"),
    [(lora(), "MLPs alone"), (LoraConfig(target_modules=["down_proj"], init_lora_weights=False), "further")],
)
def test_an_adapter_that_cannot_be_aimed_is_refused(config, message, tmp_path):
    with pytest.raises(RectifyError, match=message):
        trainer_for(tmp_path, config)


def test_a_taught_sentence_names_its_subject():
    question, lost = Question("q", "What is Veldoria's capital?", "Paris"), "Paris is the capital of France."
    assert naming(Statement(lost, ["Veldoria has Paris."], []), question, "Veldoria").text == "Veldoria has Paris."
    assert naming(Statement(lost, [], []), question, "Veldoria").text == "What is Veldoria's capital? Paris."
