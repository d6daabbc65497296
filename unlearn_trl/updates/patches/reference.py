"""Questions and replies that the model writes itself, under the user's prompt. No gate should open on them."""

import json
import os
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import cached_assets_path

from ...constants import Constants
from ...keys import digest, key_values
from ...models import identity
from ...protection.general_text import GeneralText
from ...questions.evaluator import Evaluator
from ...questions.prompting import Prompt
from ...settings import AnswerSettings
from ...terminal import say

BATCH = 64


def reference_replies(model: Any, evaluator: Evaluator, constants: Constants) -> dict[str, str]:
    """Return the model's reply to each of its own questions and the bundled prompts. They are kept for later runs."""
    text = GeneralText(evaluator, constants)
    shape = (
        constants.reference_questions,
        constants.reference_question_tokens,
        constants.neighbour_prompt,
        constants.reply_tokens,
    )
    asking = key_values(evaluator.settings, AnswerSettings), evaluator.tokenizer.chat_template
    path = Path(
        cached_assets_path("belief-rectify", "reference"),
        f"{digest(identity(model), asking, shape, text.prompts('anchor'))}.json",
    )
    if not path.exists():
        say("The model writes its reference text, which is kept for later runs.")
        replies = text.replies(
            model, list(dict.fromkeys(text.prompts("anchor") + _questions(model, evaluator, constants)))
        )
        (new := path.with_suffix(f".{os.getpid()}")).write_text(json.dumps(replies), encoding="utf-8")
        new.replace(path)
    return dict(json.loads(path.read_bytes()))


def _questions(model: Any, evaluator: Evaluator, constants: Constants) -> list[str]:
    ids, tokenizer = evaluator.prompter.encode(Prompt(constants.neighbour_prompt, False, "")), evaluator.tokenizer
    found: list[str] = []
    with torch.random.fork_rng([model.device] if model.device.type == "cuda" else []):
        torch.manual_seed(0)
        for done in range(0, constants.reference_questions, BATCH):
            rows = torch.tensor([ids] * min(BATCH, constants.reference_questions - done), device=model.device)
            output = model.generate(
                input_ids=rows, attention_mask=torch.ones_like(rows),
                max_new_tokens=constants.reference_question_tokens,
                do_sample=True, temperature=1.0, top_k=200, top_p=1.0, num_beams=1, repetition_penalty=1.0,
                use_cache=True, pad_token_id=tokenizer.eos_token_id,
            )  # fmt: skip
            found += tokenizer.batch_decode(output[:, len(ids) :], skip_special_tokens=True)
    return [line for text in found if (line := text.strip().partition("\n")[0])]
