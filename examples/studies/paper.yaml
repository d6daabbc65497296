# The paper's study, for GPUs of 80 GB. It has not been run. List the work first:
#   rectify study examples/studies/paper.yaml --dry_run
#   rectify study examples/studies/paper.yaml
# It sends questions, answers and beliefs, as token ids, to the infini-gram web API.
output_dir: runs/paper-study
settings:
  recipe: paper
  skip_bad_rows: true
  shortlist: 100  # ours: the paper attributes to the whole pool
models:  # the paper names no Hub ids, and these are the likely ones
  OLMo:
    model: allenai/OLMo-7B-0724-Instruct-hf  # trained on Dolma 1.7, unlike the first OLMo-7B
    corpus: &web
      url: https://api.infini-gram.io/
      index: v4_dolma-v1_7_llama
      tokenizer: meta-llama/Llama-2-7b-hf  # gated: accept its licence, then `hf auth login`
  Pythia:
    model: allenai/open-instruct-pythia-6.9b-tulu
    corpus: {<<: *web, index: v4_piletrain_llama}
  RPJ:
    model: togethercomputer/RedPajama-INCITE-7B-Instruct
    corpus: {<<: *web, index: v4_rpj_llama_s4}
data:
  HotpotQA:
    - hotpotqa/hotpot_qa:distractor:train
    - hotpotqa/hotpot_qa:distractor:validation
  SciQ:
    - allenai/sciq:train
    - allenai/sciq:validation
    - allenai/sciq:test
  OpenBookQA:
    - allenai/openbookqa:additional:train
    - allenai/openbookqa:additional:validation
    - allenai/openbookqa:additional:test
split: corpus
methods: [answer, knowledge, belief]
attributions: [grad_dot, grad_cos, hif, untrac, untrac_inv]
seeds: [0]
ablations:
  searches: [fbbs, forward, backward, post_hoc]
  top: [1, 4, 8, 16]
grid:
  data: [OpenBookQA]  # the smallest; the paper does not say which it used
  points:
    - alpha: [0.3, 0.5, 0.7]
      learning_rate: [5e-5, 1e-4, 1e-5]
      batch_size: [8, 4, 1]
      enhance_weight: [0.5, 0.1, 1]
paraphrases:  # fill in the sheet that the study writes, save it under these names, and run again
  GPT-4: {file: gpt-4.csv}
  Claude 3: {file: claude-3.csv}
rubric:
  model: OLMo
  sample: 50
