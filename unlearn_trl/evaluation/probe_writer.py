"""Makes near misses of corrections. The original model writes them, and training and the scope never see them."""

import math
import random
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from statistics import mean

import torch
from transformers import PreTrainedModel

from fbbs_generate import context_length, score_completions

from ..answering.evaluator import Evaluator
from ..answering.prompting import Prompt
from ..beliefs.subjects import Rarity, SubjectSpan, find_subjects, is_own_name
from ..data.records import Question
from ..data.text import filled, lemma, lemmas, word_spans
from ..resources import read_resource
from ..training.look_alikes import ANCHORED_LOOK_ALIKES, LOOK_ALIKES, LookAlikes, bundled_names

RARITY_TEXTS = 40  # of the general questions
SCENE_CHARACTERS = 200  # of the system prompt, that set the scene for the questions
SPARE = 1.3  # beginnings that are tried for each probe that is wanted, since some lead nowhere or are the user's own
COMMON = 0.65  # of a random token's surprisal, below which a word such as "the" cannot begin a subject
LOOKED_AT = 500  # of the likeliest next words
SYNONYMS = 4  # words nearest to a common one, with which a question may still ask the same thing
SUBJECT_TOKENS, QUESTION_TOKENS = 4, 14
ABOUT = Prompt("I would like to know more about", False, "")


@cache
def bundled(name: str) -> list[str]:
    return read_resource(f"probe_{name}.txt").splitlines()


def _with_compounds(text: str, subject: SubjectSpan) -> SubjectSpan:
    """Widen a subject over its hyphens, so that "check-out" is replaced whole."""
    end = subject.start + len(subject.text)
    before, after = re.search(r"(\w+-)+$", text[: subject.start]), re.match(r"(-\w+)+", text[end:])
    start, end = before.start() if before else subject.start, end + (after.end() if after else 0)
    return SubjectSpan(start, text[start:end], subject.key + subject.start - start)


class ProbeWriter:
    """The model is shown a question as the first of a list, and writes the second."""

    def __init__(self, model: PreTrainedModel, evaluator: Evaluator) -> None:
        self.model, self.evaluator, self.tokenizer = model, evaluator, evaluator.tokenizer
        self.rarity = Rarity(model, self.tokenizer, bundled("general")[:RARITY_TEXTS])
        self.look_alikes = LookAlikes(model, self.tokenizer)
        self.common = COMMON * math.log(len(self.tokenizer))

    def make(self, questions: dict[str, Question], each: int) -> Iterator[tuple[str, dict[str, list[str]]]]:
        """Yield each question's key, with texts of each kind, best first. It tries for more than `each`."""
        prompter, room = self.evaluator.prompter, context_length(self.model) or math.inf
        subjects = find_subjects(self.model, prompter, self.rarity, [*questions.values()], {})
        subjects = {q.id: _with_compounds(q.question, subjects[q.id]) for q in questions.values() if q.id in subjects}
        asked = [(q, subjects[q.id]) for q in questions.values() if q.id in subjects]
        fitting = [(q, s) for q, s in asked if 2 * len(prompter.encode(self._list(q, s.text))) + QUESTION_TOKENS < room]
        # Probes that the user has moved to those columns are made again, so as many more are needed.
        counts = {q.id: math.ceil(SPARE * each) + len(q.contrasts) + len(q.rewordings) for q, _ in fitting}
        others = self._other_subjects([(q, self._replaceable(q, s)) for q, s in fitting], counts)
        same, topics = self._other_questions(fitting, counts), self._topics(asked)
        for key, question in questions.items():
            frames = random.Random(question.question).sample(bundled("frames"), len(bundled("frames")))
            framed = [filled(frame, subject=topics[question.id]) for frame in frames if question.id in topics]
            yield (
                key,
                {"other_subject": others.get(question.id, []), "same_subject": same.get(question.id, []) + framed},
            )

    def _topics(self, asked: list[tuple[Question, SubjectSpan]]) -> dict[str, str]:
        """Return the part of each subject that reads best after "about": "yoga" of "teaches yoga", but never "Who"."""
        ids, parts, openers = [], [], {line.split()[0] for line in bundled("general")}
        for question, subject in asked:
            text, spans = subject.text, word_spans(subject.text)
            own = [text, text[spans[1][0] :], text[: spans[-2][1]]] if spans[1:] else [text]
            if telling := [part for part in dict.fromkeys(own) if part.capitalize() not in openers]:
                ids.append(question.id)
                parts.append(telling)
        groups = [[self.evaluator.prompter.span(ABOUT, f" {part}.") for part in own] for own in parts]
        found = {}
        for i, scores in score_completions(self.model, groups):
            gains = [p + sum(nats for _, nats in self.rarity.words(t)) for t, p in zip(parts[i], scores, strict=True)]
            found[ids[i]] = parts[i][gains.index(max(gains))]
        return found

    def _replaceable(self, question: Question, subject: SubjectSpan) -> list[SubjectSpan]:
        """Return the subject, and after one that is no name also the last word, which may be what is asked about."""
        start, end = word_spans(question.question)[-1]
        last = SubjectSpan(start, question.question[start:end], end - start)
        named = is_own_name(subject.text, self.evaluator.settings.system_prompt or "", self.rarity, self.common)
        apart = start >= subject.start + len(subject.text) and self.rarity.of(last.text) >= self.common
        return [subject, last] if apart and not named else [subject]

    def _list(self, question: Question, about: str = "") -> Prompt:
        scene = (self.evaluator.settings.system_prompt or "")[:SCENE_CHARACTERS]
        title = f"Different questions about {about}" if about else "Questions that people ask"
        return Prompt(f"{scene}\n\n{title}:\n1. {question.question}\n2.".lstrip(), False, "")

    @torch.no_grad()
    def _next_words(
        self, prompt: Prompt, joined: bool, shunned: set[str], count: int, rarity: float = 0.0
    ) -> list[str]:
        """Return the likeliest beginnings of a next word. Only a `joined` one may come without a space."""
        ids = self.evaluator.prompter.encode(prompt)
        inputs = torch.tensor([ids], device=self.model.device)
        logits = self.model(input_ids=inputs, use_cache=False).logits[0, -1, : len(self.tokenizer)]
        last, ranked = self.tokenizer.decode(ids[-1:]), logits.argsort(descending=True).tolist()
        texts = (self.tokenizer.decode([ids[-1], token]).removeprefix(last) for token in ranked)
        begun = (text for text in texts if re.fullmatch(r" ?\w+" if joined else r" \w+", text))
        fresh = (text for text in begun if not any(s.startswith(lemma(text.strip())) for s in shunned))
        return list(
            islice((text for text in islice(fresh, LOOKED_AT) if self.rarity.of(text.strip()) >= rarity), count)
        )

    def _other_subjects(
        self, asked: list[tuple[Question, list[SubjectSpan]]], counts: dict[str, int]
    ) -> dict[str, list[str]]:
        """Ask each question about other subjects, those first with which the model finds it likeliest."""
        starts = []
        for question, subject, ways in ((q, span, len(spans)) for q, spans in asked for span in spans):
            head, tail = question.question[: subject.start], question.question[subject.start + len(subject.text) :]
            alike = self.look_alikes.of(subject.stem, LOOK_ALIKES, random.Random(subject.stem))
            trained = alike[:ANCHORED_LOOK_ALIKES] + bundled_names()
            prompt, joined = self._list(question).then(head.rstrip()), bool(head.rpartition(" ")[2])
            common = [word for word in subject.text.split() if not self.rarity.as_name(word)]
            synonyms = [other for word in common for other in self.look_alikes.nearest_words(word, SYNONYMS)]
            shunned = lemmas(" ".join([subject.text, *trained, *synonyms]))
            words = self._next_words(prompt, joined, shunned, math.ceil(counts[question.id] / ways), self.common)
            starts += [(question.id, prompt, head.rstrip(), word, tail, lemmas(subject.stem)) for word in words]
        prompts = [prompt._replace(text=prompt.text + word) for _, prompt, _, word, *_ in starts]
        fillings, groups = [], []
        for reply in sorted(self.evaluator.replies(self.model, prompts, SUBJECT_TOKENS)):
            i, rest = reply.place, reply.continuation
            _, prompt, _, word, tail, own = starts[i]
            text = re.split(r"[^\w '’-]", word + rest)[0]
            ends = [end for _, end in word_spans(text)]  # a filling stops before it would name the subject again
            fillings.append(
                [text[:end] + tail for end in ends[:1] + [end for end in ends[1:] if not own <= lemmas(text[:end])]]
            )
            groups.append([self.evaluator.prompter.span(prompt, f"{ending}\n") for ending in fillings[-1]])
        found: dict[str, list[tuple[float, str]]] = {}
        for i, scores in score_completions(self.model, groups):
            score, ending = max(zip(scores, fillings[i], strict=True))
            found.setdefault(starts[i][0], []).append((score, (starts[i][2] + ending).strip()))
        return {name: [text for _, text in sorted(texts, reverse=True)] for name, texts in found.items()}

    def _other_questions(
        self, asked: list[tuple[Question, SubjectSpan]], counts: dict[str, int]
    ) -> dict[str, list[str]]:
        """Ask other things about each subject. A question with one of the correction's rarer words is dropped."""
        starts = []
        for question, subject in asked:
            prompt, first = self._list(question, subject.text), lemmas(question.question.split()[0])
            starts += [
                (question, subject, prompt, word)
                for word in self._next_words(prompt, False, first, counts[question.id])
            ]
        prompts = [prompt._replace(text=prompt.text + word) for _, _, prompt, word in starts]
        found: dict[str, list[str]] = {}
        for reply in sorted(self.evaluator.replies(self.model, prompts, QUESTION_TOKENS)):
            i, rest = reply.place, reply.continuation
            question, subject, _, word = starts[i]
            rarities = self.rarity.words(question.question.replace(subject.text, " "))
            telling = {lemma(own) for own, nats in rarities if nats >= mean(nats for _, nats in rarities)}
            text = re.match(r".*?[?？؟]", (word + rest).strip())
            if text and lemmas(subject.stem) <= lemmas(text[0]) and not telling & lemmas(text[0]):
                found.setdefault(question.id, []).append(text[0])
        return found
