"""What a user would write without this package: `python plain_sft.py MODEL CORRECTIONS.csv OUTPUT`."""

import csv
import os
import sys

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import torch
from datasets import Dataset
from peft import LoraConfig
from trl import SFTConfig, SFTTrainer

model, data, output = sys.argv[1:]
with open(data, encoding="utf-8", newline="") as file:
    rows = [
        {
            "prompt": [{"role": "user", "content": row["question"]}],
            "completion": [{"role": "assistant", "content": row["answer"]}],
        }
        for row in csv.DictReader(file)
    ]
args = SFTConfig(
    output, learning_rate=1e-3, num_train_epochs=8, per_device_train_batch_size=8, save_strategy="no",
    use_cpu=not torch.cuda.is_available(), bf16=False, gradient_checkpointing=False,
    model_init_kwargs={"dtype": "bfloat16" if torch.cuda.is_available() else "float32"}, disable_tqdm=True,
)  # fmt: skip
lora = LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", task_type="CAUSAL_LM")
trainer = SFTTrainer(model, args, train_dataset=Dataset.from_list(rows), peft_config=lora)
trainer.train()
trainer.save_model()
if torch.cuda.is_available():
    print(f"Peak GPU memory: {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")
