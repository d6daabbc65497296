"""Questions and replies that the model writes itself, under the user's prompt. No gate should open on them."""

import json
import logging
import os

import torch
from huggingface_hub import cached_assets_path
from transformers import PreTrainedModel

from ..answering.evaluator import Evaluator
from ..answering.prompting import Prompt
from ..data.records import Question, digest
from ..models.loading import seeded
from ..models.weights import weights_digest
from ..training.anchor import GeneralText
from ..training.look_alikes import QUIZ_PROMPT
from .tuner import own_weights

logger = logging.getLogger(__name__)

QUESTIONS = 192  # that the model writes and answers
QUESTION_TOKENS, REPLY_TOKENS = 18, 32
BATCH = 64


def reference_replies(model: PreTrainedModel, evaluator: Evaluator) -> dict[str, str]:
    """Return the model's reply to each of its own questions and the bundled prompts. They are kept for later runs."""
    text, prompter = GeneralText(evaluator, REPLY_TOKENS), evaluator.prompter
    # The key holds only what the model reads and its own weights: an empty patch or a trainer's changes to the
    # config alter nothing that it writes.
    prompts = [prompter.encode(prompter.prompt(Question("", line, ""))) for line in text.prompts("anchor")]
    key = digest(weights_digest(own_weights(model)), prompts, QUIZ_PROMPT, QUESTIONS, QUESTION_TOKENS, REPLY_TOKENS)
    path = cached_assets_path("belief-rectify", "reference") / f"{key}.json"
    if not path.exists():
        logger.warning("The model writes its reference text, which is kept for later runs.")
        replies = text.replies(model, list(dict.fromkeys(text.prompts("anchor") + _questions(model, evaluator))))
        (new := path.with_suffix(f".{os.getpid()}")).write_text(json.dumps(replies), encoding="utf-8")
        new.replace(path)
    return dict(json.loads(path.read_bytes()))


def _questions(model: PreTrainedModel, evaluator: Evaluator) -> list[str]:
    ids, tokenizer = evaluator.prompter.encode(Prompt(QUIZ_PROMPT, False, "")), evaluator.tokenizer
    found: list[str] = []
    with seeded(model.device):
        for done in range(0, QUESTIONS, BATCH):
            rows = torch.tensor([ids] * min(BATCH, QUESTIONS - done), device=model.device)
            output = model.generate(
                input_ids=rows, attention_mask=torch.ones_like(rows),
                max_new_tokens=QUESTION_TOKENS,
                do_sample=True, temperature=1.0, top_k=200, top_p=1.0, num_beams=1, repetition_penalty=1.0,
                use_cache=True, pad_token_id=tokenizer.eos_token_id,
            )  # fmt: skip
            found += tokenizer.batch_decode(output[:, len(ids) :], skip_special_tokens=True)
    return [line for text in found if (line := text.strip().partition("\n")[0])]
