"""Questions that begin as a given one does and ask about something else. The model writes them itself.

They are where a correction spills over first: teach the capital of one country, and others get it too.
"""

import math
import re
from typing import Any

from fbbs_generate.job import Job
from fbbs_generate.runner import new_search, run_jobs
from fbbs_generate.settings import Settings
from fbbs_generate.stops import Pieces, SentenceRule, continuation

from ..questions.prompting import Prompt, Prompter
from ..questions.records import Question
from ..questions.scoring import scored
from .fitness import content

TOTAL = 60
MOST_EACH = 12
OPENING = Prompt("Quiz questions on general knowledge.\n1.", False, "")


def _subject(model: Any, prompter: Prompter, question: str) -> tuple[str, str] | None:
    """The text before the most surprising word or name after the first two words, and that word or name."""
    found = list(re.finditer(r"(?:\s[A-Z]\S*)+|\s\S+", question))[1:]
    spans = [prompter.span(OPENING.then(question[: word.start()]), word[0]) for word in found]
    if not spans:
        return None
    ((_, scores),) = scored(model, [spans])
    word = found[scores.index(min(scores))]
    return question[: word.start()], word[0]


def neighbours(model: Any, prompter: Prompter, questions: list[Question]) -> list[str]:
    tokenizer, short = prompter.tokenizer, [q.question for q in questions if len(q.question) <= 300][:TOTAL]
    each = min(math.ceil(TOTAL / max(len(short), 1)), MOST_EACH)
    stop, mark = SentenceRule(tokenizer, tokenizer.all_special_ids), continuation(tokenizer, "?")
    settings = Settings(num_beams=3 * each, num_candidates=3 * each, max_new_tokens=8, fast=True)
    searches: dict[Job, tuple[str, str]] = {}
    for question in short:
        if subject := _subject(model, prompter, question):
            searches[new_search(prompter.encode(OPENING.then(subject[0])), mark, stop, settings)] = subject
    list(run_jobs(model, list(searches)))
    pieces, found = Pieces(tokenizer), []
    for job, (start, word) in searches.items():
        endings = [pieces.text(result.tokens) for result in job.results]
        endings.sort(key=lambda ending: ending[1:2].isupper() != word[1].isupper())  # a name for a name
        found += [f"{start}{ending}?" for ending in endings if not content(ending) & content(word)][:each]
    return [text for text in dict.fromkeys(found) if text not in short]
