"""Other questions about a correction's subject. Their replies are anchored, so that only what was asked changes."""

import random
from dataclasses import replace
from importlib.resources import files
from typing import Any

import torch

from ..constants import Constants
from ..questions.evaluator import Evaluator
from ..questions.prompting import filled
from ..questions.records import Question
from ..questions.subjects import SubjectSpan


def read_frames(constants: Constants) -> list[str]:
    return files("unlearn_trl").joinpath("data", constants.frames_file).read_text(encoding="utf-8").splitlines()


@torch.no_grad()
def same_subject_replies(
    model: Any, evaluator: Evaluator, targets: list[tuple[Question, SubjectSpan]], constants: Constants
) -> list[dict[str, str]]:
    """Return for each target a few other questions about its subject, with the beginnings of the model's replies."""
    table, frames = model.get_input_embeddings().weight, read_frames(constants)
    centre = table.mean(0).float()

    def meaning(text: str) -> torch.Tensor:
        return (table[evaluator.tokenizer.encode(" " + text.lower(), add_special_tokens=False)].float() - centre).sum(0)

    meanings, asked = torch.stack([meaning(filled(frame, subject="")) for frame in frames]), []
    for number, (question, subject) in enumerate(targets):
        nearness = torch.cosine_similarity(meanings, meaning(question.question.replace(subject.text, ""))[None])
        others = nearness.argsort(descending=True)[constants.frames_skipped :].tolist()
        chosen = random.Random(question.question).sample(sorted(others), constants.frames_each)
        asked += [(number, replace(question, question=filled(frames[i], subject=subject.text))) for i in chosen]
    prompts = [evaluator.prompter.before_answer(question) for _, question in asked]
    found: list[dict[str, str]] = [{} for _ in targets]
    for i, reply, _ in sorted(evaluator.replies(model, prompts, constants.frame_reply_tokens)):
        number, question = asked[i]
        if reply.strip() and question.answer.casefold() not in reply.casefold():
            found[number][question.question] = reply
    return found
