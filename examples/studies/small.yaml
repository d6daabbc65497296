# The whole study at a size for two CPU cores: rectify study examples/studies/small.yaml
output_dir: runs/small-study
settings:
  recipe: paper
  dtype: float32
  max_questions: 40
  max_eval_questions: 60
  max_answer_tokens: 24
  shortlist: 20
models:
  SmolLM2-135M:
    model: HuggingFaceTB/SmolLM2-135M-Instruct
    corpus: evidence  # a stand-in: name an index of the pretraining text if you have one
data:
  SciQ: allenai/sciq:validation
  OpenBookQA: allenai/openbookqa:additional:validation
  HotpotQA: hotpotqa/hotpot_qa:distractor:validation
methods:
  - answer
  - knowledge
  - belief
  - sft
  - {method: control, retain_weight: 0.5}  # the recipe retains nothing, and control does nothing else
attributions: [grad_dot, grad_cos, hif, untrac, untrac_inv]
seeds: [0]
ablations:
  data: [SciQ]
  searches: [fbbs, forward, backward, post_hoc]
  top: [1, 4, 8, 16]
grid:
  data: [SciQ]
  points:
    - {learning_rate: 5e-5, batch_size: 8}  # the paper's choice
    - {learning_rate: 1e-4, batch_size: 1}  # the corner of its grid that trains most
paraphrases:
  SmolLM2-360M: {model: HuggingFaceTB/SmolLM2-360M-Instruct}
rubric:
  sample: 10
  judge: HuggingFaceTB/SmolLM2-360M-Instruct
