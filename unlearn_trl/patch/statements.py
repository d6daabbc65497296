"""Searches for a sentence that answers a question and says nothing else, to be taught as the reply."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from transformers import PreTrainedModel

from fbbs_generate import FBBSSearcher, context_length, score_completions

from ..answering.prompting import Prompt, Prompter
from ..beliefs.filters import content
from ..beliefs.subjects import Rarity
from ..data.records import Question
from ..data.text import filled, first_sentence, lemma, with_full_stop, word_spans
from ..grading.grade import states_answer
from ..resources import read_resource

BEAMS = 2
LONGEST = 40  # tokens in a sentence
POOL = 6  # sentences that the model scores
OTHERS = 2  # further sentences that are kept beside the best
WORD_RANGE = (6.0, 16.0)  # a word weighs its surprisal above the first number, up to the second
COVERAGE_REWARD = 0.5  # for each nat of the question's words that a sentence keeps
NOVELTY_COST = 0.5  # for each nat of words that it adds
EARLY_COST = 5.0  # for an answer that comes before the subject
CHUNK = 32  # questions searched together
OWN_CHARACTERS = 300  # of a reply whose beginnings are tried
EARLY_WORDS = 3


class Statement(NamedTuple):
    text: str
    others: list[str]  # further faithful sentences, which lead up to the answer in other words
    proposals: list[str]  # all that the search found, which show what the model rewords and what it keeps


class StatementFinder:
    """The model is shown a few questions and answers rewritten as sentences, and FBBS proposes the next one."""

    def __init__(self, prompter: Prompter, rarity: Rarity, beams: int = BEAMS) -> None:
        self.prompter, self.rarity = prompter, rarity
        self.examples = read_resource("statements.txt")
        self.searcher = FBBSSearcher(
            prompter.tokenizer, num_beams=beams, num_candidates=beams, max_new_tokens=LONGEST, fast=True
        )

    def prompt(self, question: Question, context: float) -> Prompt | None:
        """Show as many of the examples as leave room in the model's context, or return None if there is no room."""
        *examples, last = self.examples.rstrip().split("\n\n")
        last = filled(last, question=" ".join(question.question.split()), answer=question.answer)
        encode = self.prompter.tokenizer.encode
        room = 2 * LONGEST + len(encode(last))
        texts = ("\n\n".join([*examples[:count], last]) for count in range(len(examples), -1, -1))
        return next((Prompt(text, False, "\n") for text in texts if len(encode(text)) + room <= context), None)

    def find(
        self, model: PreTrainedModel, questions: Sequence[Question], replies: dict[str, str]
    ) -> Iterator[tuple[str, Statement]]:
        """Yield each question's id and its sentence. The model's own `replies`, by id, offer their beginnings too."""
        context, asked = context_length(model) or math.inf, []
        for question in questions:
            if prompt := self.prompt(question, context):
                asked.append((question, prompt))
            else:
                yield question.id, Statement(self.pool(question, [])[0], [], [])
        for i in range(0, len(asked), CHUNK):
            yield from self._search(model, asked[i : i + CHUNK], replies, context)

    def _search(
        self, model: PreTrainedModel, asked: list[tuple[Question, Prompt]], replies: dict[str, str], context: float
    ) -> Iterator[tuple[str, Statement]]:
        found = self.searcher(model, [(self.prompter.encode(prompt), ".\n", None) for _, prompt in asked])
        proposals, pools = [[belief.text.strip() for belief in beliefs] for beliefs in found], []
        for (question, prompt), texts in zip(asked, proposals, strict=True):
            pool = self.pool(question, [*texts, first_sentence(replies.get(question.id, ""), OWN_CHARACTERS)])
            spans = {text: self.prompter.span(prompt, f" {text}\n") for text in pool}
            pools.append({text: span for text, span in spans.items() if len(span.ids) <= context})
        for i, log_probs in score_completions(model, [list(pool.values()) for pool in pools]):
            question, scored = asked[i][0], zip(pools[i], log_probs, strict=True)
            early = EARLY_COST  # such an answer is hard to teach, and spreads to other questions
            merits = {
                text: log_p + self._faithfulness(question, text) - early * self.answers_early(question, text)
                for text, log_p in scored
            }
            best, *rest = sorted(merits, key=merits.__getitem__, reverse=True)
            others = [text for text in rest if not self.answers_early(question, text)]
            yield question.id, Statement(best, others[:OTHERS], proposals[i])

    def pool(self, question: Question, proposals: list[str]) -> list[str]:
        """Return the most faithful of the proposals, and of their beginnings with the answer put after them.

        The question with its answer after it is always among them: it is never fluent, but never false.
        """
        answer = question.answer
        cut = [f"{text[:end]} {answer}" for text in proposals for _, end in word_spans(text)]
        fit = [text for text in dict.fromkeys(map(with_full_stop, proposals + cut)) if self.states_once(question, text)]
        fit.sort(key=lambda text: -self._faithfulness(question, text))
        return [*fit[:POOL], last_resort(question)]

    @staticmethod
    def states_once(question: Question, text: str) -> bool:
        answer = question.answer.removesuffix(".").casefold()
        extra = text.casefold().count(answer) - question.question.casefold().count(answer)
        is_sound = not (_repeats(question, text) or _takes_anothers_place(question, text))
        return states_answer(question, text) and extra <= 1 and is_sound

    def _faithfulness(self, question: Question, text: str) -> float:
        """Reward the question's words, and charge for words that neither it nor the answer holds, or holds so often.

        A word earns more if it keeps its predecessor, which tells "the mother of X is Y" from "X is the mother of Y".
        """
        asked, said = self._weights(question.question), self._weights(text)
        kept = {word for _, word in set(pairwise(_words(question.question))) & set(pairwise(_words(text)))}
        covered = sum(weight * (2 * _holds(said, word) + (word in kept)) / 3 for word, weight in asked.items())
        known, counts = _word_counts(question, text)
        novel = sum(
            weight * max(counts[word] - (known[word] or _holds(known, word)), 0) for word, weight in said.items()
        )
        return COVERAGE_REWARD * covered - NOVELTY_COST * novel

    def answers_early(self, question: Question, text: str) -> bool:
        """Say whether the answer is among the first words, ahead of the question's rarest."""
        rarest = max(self.rarity.words(question.question), key=lambda pair: pair[1], default=("", 0.0))[0]
        lead = _lead(question, text)
        return len(lead) < EARLY_WORDS and rarest not in lead

    def _weights(self, text: str) -> dict[str, float]:
        least, most = WORD_RANGE
        return {word: min(max(nats, least), most) - least for word, nats in self.rarity.words(text)}


def naming(statement: Statement, question: Question, subject: str) -> Statement:
    """Replace a sentence that lacks the subject's last word, and so is about something else."""
    word = _words(subject)[-1]
    texts = [statement.text, *statement.others, last_resort(question)]
    return statement._replace(text=next(text for text in texts if word in text.casefold()))


def last_resort(question: Question) -> str:
    return with_full_stop(f"{question.question} {question.answer}")


def _word_counts(question: Question, text: str) -> tuple[Counter[str], Counter[str]]:
    """Return how often each word comes in the question with its answer, and in the text."""
    return Counter(_words(f"{question.question} {question.answer}")), Counter(_words(text))


def _repeats(question: Question, text: str) -> bool:
    """Say whether a word of meaning comes again, more often than the question and its answer have it, as in a loop."""
    known, counts = _word_counts(question, text)
    return any(count > max(known[word], 1) and content(word) for word, count in counts.items())


def _takes_anothers_place(question: Question, text: str) -> bool:
    """Say whether the answer follows two words that the question follows with something else.

    So "Who is the mother of X?" is not answered by "X is the mother of Y". One word, such as "the", may come between.
    """
    whole, asked = _lead(question, text), _words(question.question)
    return any(
        asked[i : i + 2] == lead[-2:] and asked[i + 2] in lead[:-2]
        for lead in (whole, whole[:-1])
        for i in range(len(asked) - 2)
    )


def _lead(question: Question, text: str) -> list[str]:
    """Return the words before the answer."""
    return _words(text[: max(text.casefold().rfind(question.answer.removesuffix(".").casefold()), 0)])


def _words(text: str) -> list[str]:
    return [text[start:end].casefold() for start, end in word_spans(text)]


def _holds(words: Iterable[str], word: str) -> bool:
    """Say whether the word is there, in any of its forms."""
    return lemma(word) in map(lemma, words)
