"""Questions that differ from a given one only in their subject. The model proposes the other subjects itself.

They are where a correction spills over first: teach the capital of one country, and others get it too.
"""

import math
import re
from collections.abc import Sequence
from typing import Any

import torch

from ..questions.prompting import Prompt, Prompter
from ..questions.records import Question
from ..questions.scoring import scored
from .fitness import content

QUESTIONS, TOTAL, MOST_EACH = 60, 240, 48  # questions that get neighbours, and how many they get
OPENING = Prompt("Quiz questions on general knowledge.\n1.", False, "")
Subjects = dict[str, list[str]]  # by question id: its own subject, then the others


def swapped(text: str, subject: str, other: str) -> str:
    return re.sub(rf"(?<!\w){re.escape(subject)}(?!\w)", lambda _: other, text, flags=re.IGNORECASE)


def _subject(model: Any, prompter: Prompter, question: str) -> tuple[str, str] | None:
    """The text before the most surprising word or name after the first two words, and that word or name."""
    found = list(re.finditer(r"(?:\s[A-Z][\w-]*)+|\s\w[\w-]*", question))[1:]
    spans = [prompter.span(OPENING.then(question[: word.start()]), word[0]) for word in found]
    if not spans:
        return None
    ((_, scores),) = scored(model, [spans])
    word = found[scores.index(min(scores))]
    return question[: word.start()], word[0].strip()


@torch.no_grad()
def _others(model: Any, prompter: Prompter, start: str, subject: str, count: int) -> list[str]:
    """One word or name for each of the likeliest first tokens: a name for a name."""
    ids, decode = prompter.encode(OPENING.then(start)), prompter.tokenizer.decode
    shape = re.compile(r"(?: [A-Z][\w-]*)+" if subject[0].isupper() else r" (?![A-Z])\w[\w-]*")

    def word(tokens: list[int]) -> str:
        found = shape.match(decode(ids[-1:] + tokens).removeprefix(decode(ids[-1:])))
        return found[0].strip() if found else ""

    ranked = model(input_ids=torch.tensor([ids], device=model.device)).logits[0, -1].argsort(descending=True)
    rows = [[*ids, token] for token in ranked[: 40 * count].tolist() if word([token])][:count]
    if not rows:
        return []
    batch = torch.tensor(rows, device=model.device)
    output = model.generate(
        input_ids=batch, attention_mask=torch.ones_like(batch), max_new_tokens=4, do_sample=False, num_beams=1,
        repetition_penalty=1.0, use_cache=True, pad_token_id=prompter.tokenizer.eos_token_id,
    )  # fmt: skip
    found = dict.fromkeys(word(row) for row in output[:, len(ids) :].tolist())
    return [other for other in found if content(other) - content(subject)]


def subjects(model: Any, prompter: Prompter, questions: Sequence[Question]) -> Subjects:
    short = [question for question in questions if len(question.question) <= 300][:QUESTIONS]
    each, asked = min(math.ceil(TOTAL / max(len(short), 1)), MOST_EACH), {q.question.casefold() for q in questions}
    found = {}
    for question in short:
        if place := _subject(model, prompter, question.question):
            start, own = place
            others = _others(model, prompter, start, own, each)
            found[question.id] = [
                own,
                *(o for o in others if swapped(question.question, own, o).casefold() not in asked),
            ]
    return found
