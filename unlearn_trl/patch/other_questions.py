"""Other questions about a correction's subject. Their replies are anchored, so that only what was asked changes."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from transformers import PreTrainedModel

from fbbs_generate import FBBSSearcher, context_length

from ..answering.evaluator import Evaluator
from ..answering.prompting import Prompt
from ..beliefs.subjects import RARE_WORD, Rarity, SubjectSpan
from ..data.records import Question
from ..data.text import filled, first_sentence
from ..resources import read_resource

QUESTIONS_EACH = 7  # other questions about each subject
QUIZ = "Quiz questions about {subject}.\n1. {question}\n2."
BEAMS = 4  # the most of them that the model proposes
QUESTION_TOKENS = 20
REPLY_TOKENS = 16
FRAMES_SKIPPED = 4  # those nearest to the question, which may ask the same thing


def read_frames() -> list[str]:
    return read_resource("frames.txt").splitlines()


class OtherQuestions:
    """Asks about a subject in two ways: with the questions that the model would ask next, and with bundled frames."""

    def __init__(self, model: PreTrainedModel, evaluator: Evaluator, rarity: Rarity) -> None:
        self.model, self.evaluator, self.rarity = model, evaluator, rarity
        self.table, self.frames = model.get_input_embeddings().weight.detach(), read_frames()
        self.centre = self.table.mean(0).float()
        self.meanings = torch.stack([self._meaning(filled(frame, subject="")) for frame in self.frames])

    def replies(self, targets: Sequence[tuple[Question, SubjectSpan, str]]) -> list[dict[str, str]]:
        """Return for each question, subject and wrong reply a few other questions, with the model's replies to them.

        One whose reply holds the right answer or the wrong one may ask the same thing, and is left out.
        """
        asked = []
        for number, ((question, subject, _), own) in enumerate(zip(targets, self._proposed(targets), strict=True)):
            texts = [*own, *self._framed(question, subject)][:QUESTIONS_EACH]
            asked += [(number, replace(question, question=text)) for text in texts]
        prompts = [self.evaluator.prompter.before_answer(question) for _, question in asked]
        found: list[dict[str, str]] = [{} for _ in targets]
        for i, reply, *_ in sorted(self.evaluator.replies(self.model, prompts, REPLY_TOKENS)):
            number, other = asked[i]
            question, _, wrong = targets[number]
            claimed = self._telling(first_sentence(wrong)) - self._telling(f"{question.question} {other.question}")
            if reply.strip() and other.answer.casefold() not in reply.casefold() and not claimed & self._telling(reply):
                found[number][other.question] = reply
        return found

    def _proposed(self, targets: Sequence[tuple[Question, SubjectSpan, str]]) -> Iterator[list[str]]:
        """Yield the likeliest next questions of a quiz. Each names the subject, and shares no other telling word."""
        prompter = self.evaluator.prompter
        beams, longest = BEAMS, QUESTION_TOKENS
        searcher = FBBSSearcher(
            prompter.tokenizer, num_beams=2 * beams, num_candidates=2 * beams, max_new_tokens=longest, fast=True,
            direction="forward",
        )  # fmt: skip
        quizzes = [filled(QUIZ, subject=s.text, question=q.question) for q, s, _ in targets]
        encoded = [prompter.encode(Prompt(quiz, False, "")) for quiz in quizzes]
        room = (context_length(self.model) or math.inf) - longest - 2
        found = iter(searcher(self.model, [(ids, "?", None) for ids in encoded if len(ids) <= room]))
        for (question, subject, _), ids in zip(targets, encoded, strict=True):
            used, own = self._telling(question.question.replace(subject.text, " ")), []
            for belief in next(found) if len(ids) <= room else ():
                words = self._telling(belief.text.replace(subject.text, " "))
                if subject.stem in belief.text and not belief.cut_off and words and not words & used:
                    used |= words
                    own.append(belief.text.strip().removesuffix("?") + "?")
            yield own[:beams]

    def _framed(self, question: Question, subject: SubjectSpan) -> list[str]:
        """Return the frames in a seeded order, but for those nearest to the question, which may ask the same thing."""
        nearness = torch.cosine_similarity(
            self.meanings, self._meaning(question.question.replace(subject.text, ""))[None]
        )
        others = sorted(nearness.argsort(descending=True)[FRAMES_SKIPPED:].tolist())
        random.Random(question.question).shuffle(others)
        return [filled(self.frames[i], subject=subject.text) for i in others]

    def _meaning(self, text: str) -> torch.Tensor:
        ids = self.evaluator.tokenizer.encode(" " + text.lower(), add_special_tokens=False)
        return torch.as_tensor((self.table[ids].float() - self.centre).sum(0))

    def _telling(self, text: str) -> set[str]:
        return {word for word, nats in self.rarity.words(text) if nats > RARE_WORD}
