"""Correct a few answers with the trainer, and save the adapter."""

from datasets import Dataset
from peft import LoraConfig

from unlearn_trl import BeliefUnlearningConfig, BeliefUnlearningTrainer

questions = Dataset.from_list(
    [
        {"question": "What do whales breathe with?", "answer": "lungs", "choices": ["gills", "lungs"]},
        {"question": "Which planet is the hottest?", "answer": "Venus", "choices": ["Mercury", "Mars", "Venus"]},
        {"question": "What is the capital of Australia?", "answer": "Canberra", "choices": ["Sydney", "Canberra"]},
        {"question": "What is the capital of France?", "answer": "Paris", "choices": ["Paris", "Lyon"]},
    ]
)
trainer = BeliefUnlearningTrainer(
    model="HuggingFaceTB/SmolLM2-135M-Instruct",
    args=BeliefUnlearningConfig(output_dir="runs/example"),
    train_dataset=questions,
    eval_dataset=questions,
    peft_config=LoraConfig(target_modules="all-linear"),
)
before = trainer.evaluate()["eval_accuracy"]
trainer.train()
print(f"Accuracy went from {before:.0%} to {trainer.evaluate()['eval_accuracy']:.0%}")
trainer.save_model()  # or trainer.push_to_hub()
