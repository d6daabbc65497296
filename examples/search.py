"""Find the beliefs that lead a model to each of two answers."""

from transformers import AutoModelForCausalLM, AutoTokenizer

import fbbs_generate  # makes the name "fbbs" known to generate

name = "HuggingFaceTB/SmolLM2-135M-Instruct"
tokenizer = AutoTokenizer.from_pretrained(name)
model = AutoModelForCausalLM.from_pretrained(name)

answers = ["gills", "lungs"]
prompt = "What do whales breathe with? The concise fact to solve the problem is that"
inputs = tokenizer([prompt] * 2, return_tensors="pt")
suffixes = [f". Therefore, the answer is {answer}." for answer in answers]
out = model.generate(
    **inputs,
    custom_generate="fbbs",
    tokenizer=tokenizer,
    suffix=suffixes,
    rival_suffix=suffixes[::-1],
    max_new_tokens=16,
)
for answer, belief in zip(answers, out[:, inputs.input_ids.shape[1] :], strict=True):
    print(f"{answer}:{tokenizer.decode(belief, skip_special_tokens=True)}")

print(fbbs_generate.fill(model, tokenizer, "She poured the ___ into her cup.")[0])
