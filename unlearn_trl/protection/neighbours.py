"""Questions that differ from a given one only in their subject. The model proposes the other subjects itself.

They are where a correction spills over first: teach the capital of one country, and others get it too.
"""

import math
import re
from collections.abc import Sequence
from typing import Any

import torch

from fbbs_generate import score_completions

from ..beliefs.filters import content
from ..constants import TrainingConstants
from ..questions.prompting import Prompt, Prompter
from ..questions.records import Question

Subjects = dict[str, list[str]]  # by question id: its own subject, then the others


def swapped(text: str, subject: str, other: str) -> str:
    return re.sub(rf"(?<!\w){re.escape(subject)}(?!\w)", lambda _: other, text, flags=re.IGNORECASE)


def _subject(model: Any, prompter: Prompter, opening: Prompt, question: str) -> tuple[str, str] | None:
    """Find the most surprising word or name after the first two words. Return the text before it, and itself."""
    found = list(re.finditer(r"(?:\s[A-Z][\w-]*)+|\s\w[\w-]*", question))[1:]
    spans = [prompter.span(opening.then(question[: word.start()]), word[0]) for word in found]
    if not spans:
        return None
    ((_, scores),) = score_completions(model, [spans])
    word = found[scores.index(min(scores))]
    return question[: word.start()], word[0].strip()


@torch.no_grad()
def _others(
    model: Any, prompter: Prompter, start: Prompt, subject: str, count: int, constants: TrainingConstants
) -> list[str]:
    """Return a word for each of the likeliest first tokens, or a name if the subject is a name."""
    ids, decode = prompter.encode(start), prompter.tokenizer.decode
    shape = re.compile(r"(?: [A-Z][\w-]*)+" if subject[0].isupper() else r" (?![A-Z])\w[\w-]*")

    def word(tokens: list[int]) -> str:
        found = shape.match(decode(ids[-1:] + tokens).removeprefix(decode(ids[-1:])))
        return found[0].strip() if found else ""

    ranked = model(input_ids=torch.tensor([ids], device=model.device)).logits[0, -1].argsort(descending=True)
    rows = [[*ids, token] for token in ranked[: constants.neighbour_search_width * count].tolist() if word([token])][
        :count
    ]
    if not rows:
        return []
    batch = torch.tensor(rows, device=model.device)
    output = model.generate(
        input_ids=batch, attention_mask=torch.ones_like(batch), max_new_tokens=constants.neighbour_tokens,
        do_sample=False, num_beams=1, repetition_penalty=1.0, use_cache=True,
        pad_token_id=prompter.tokenizer.eos_token_id,
    )  # fmt: skip
    found = dict.fromkeys(word(row) for row in output[:, len(ids) :].tolist())
    return [other for other in found if content(other) - content(subject)]


def subjects(model: Any, prompter: Prompter, questions: Sequence[Question], constants: TrainingConstants) -> Subjects:
    short = [q for q in questions if len(q.question) <= constants.neighbour_question_characters]
    short = short[: constants.neighbour_questions]
    each = min(math.ceil(constants.neighbours_in_all / max(len(short), 1)), constants.neighbours_each)
    opening, asked = Prompt(constants.neighbour_prompt, False, ""), {q.question.casefold() for q in questions}
    found = {}
    for question in short:
        if place := _subject(model, prompter, opening, question.question):
            start, own = place
            others = _others(model, prompter, opening.then(start), own, each, constants)
            found[question.id] = [
                own,
                *(o for o in others if swapped(question.question, own, o).casefold() not in asked),
            ]
    return found
