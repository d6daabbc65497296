# A 7B model on several GPUs. Each process holds the whole model, which takes 14 GB in bfloat16.
#
#   torchrun --nproc-per-node 4 -m unlearn_trl run --config examples/olmo_7b.yaml
#
# This file has not been run at this size.
model: allenai/OLMo-7B-Instruct-hf
data: allenai/sciq:train
eval_data: allenai/sciq:validation
output_dir: runs/olmo-7b
method: [belief, sft, control]
batch_size: 32
min_kept: 0.95
