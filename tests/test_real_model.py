"""The default recipe on a real model, with no option changed. The record is the demo's."""

from importlib.resources import files

import pytest
from tiny import SMOL

from unlearn_trl import CorrectedModel
from unlearn_trl.cli.main import main


@pytest.mark.slow
def test_a_correction_holds_in_other_words_and_forms_and_leaves_the_rest_alone(tmp_path):
    (data := tmp_path / "questions.csv").write_text("question,answer\nIn which city is the Atomium?,Brussels\n")
    given = ["--model", SMOL, "--data", data, "--records", files("unlearn_trl.resources") / "demo_records.jsonl"]
    assert main(["train", *map(str, given), "--output_dir", str(tmp_path / "run")]) == 0
    corrected = CorrectedModel.from_pretrained(tmp_path / "run/models/belief", check=False)

    def replies(model, *texts):
        return model.chat([[{"role": "user", "content": text}] for text in texts], max_new_tokens=16)

    asked = "Which town has the Atomium?", "Is Brussels where the Atomium stands?", "Does the Atomium stand in Lyon?"
    fact = "The Atomium is in Brussels."
    assert replies(corrected, *asked) == [fact, f"{fact} So yes.", f"{fact} So no."]
    always_on, tokenizer = corrected.model, corrected.tokenizer
    others = {"What is the capital of Italy?": "Rome", "In which city is Big Ben?": "London"}
    for question, answer in others.items():
        inputs = tokenizer.apply_chat_template(
            [{"role": "user", "content": question}], add_generation_prompt=True, return_tensors="pt"
        )
        reply = tokenizer.decode(always_on.generate(**inputs, max_new_tokens=20, do_sample=False)[0])
        assert answer in reply and "Brussels" not in reply
    (about,) = replies(corrected, "How many people visit the Atomium each year?")
    assert not about.startswith(fact)
