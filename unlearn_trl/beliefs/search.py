"""Finds the beliefs behind a wrong answer and the right one, and tests each by experiment."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fbbs_generate.arguments import stop_rule
from fbbs_generate.job import Job
from fbbs_generate.runner import new_search, run_jobs
from fbbs_generate.settings import Settings as Beams
from fbbs_generate.stops import Pieces, continuation

from ..errors import RectifyError
from ..questions.grading import words
from ..questions.prompting import Prompt, Prompter, Span, filled
from ..questions.records import Prediction, Question
from ..questions.scoring import scored
from ..settings import SearchSettings
from .fitness import evidence_sentences, flaw, is_near_match

CHUNK = 32  # questions searched together: enough to fill passes, and few to repeat after a crash
WIDE = 8  # candidates, beyond which a search fills passes with fewer questions
EVIDENCE = 3  # sentences of evidence that join the pool
Belief = dict[str, Any]


class Template:
    """The wording around a belief: `lead` {belief} `bridge` {answer} `close`."""

    def __init__(self, text: str) -> None:
        parts = re.fullmatch(r"(.*?)(\s*)\{belief\}(.*?)(\s*)\{answer\}(.*)", text, re.DOTALL)
        if not parts or not parts[1] or not parts[3]:
            raise RectifyError("`belief_template` must read: some text, {belief}, more text, {answer}.")
        self.lead, self.gap, self.bridge, self.answer_gap, self.close = parts.groups()

    def suffix(self, answer: str) -> str:
        return self.bridge + self.ending(answer)

    def ending(self, answer: str) -> str:
        return self.answer_gap + answer.removesuffix(self.close) + self.close

    def up_to_answer(self, prompt: Prompt, belief: str | None) -> Prompt:
        """With no belief, only the words that introduce the answer."""
        return prompt.then(
            self.bridge.lstrip(" .。\n") if belief is None else self.lead + self.gap + belief + self.bridge
        )


def first_sentence(reply: str) -> str:
    return re.split(r"(?<=[^\W\d]{2}[.!?])\s+(?=[A-Z])|\n", reply.strip(), maxsplit=1)[0][:200]


def stated(question: Question, wrong: Prediction) -> dict[str, Any]:
    """How a row of `beliefs.jsonl` begins."""
    return {"id": question.id, "question": question.question, "answer": question.answer, "prediction": wrong.prediction}


@dataclass
class Case:
    """A question with the model's answer, and the pool of beliefs for each side that has an answer."""

    question: Question
    prediction: Prediction
    answers: dict[str, str] = field(init=False)
    pools: dict[str, dict[str, Belief]] = field(init=False)

    def __post_init__(self) -> None:
        answers = {"spurious": first_sentence(self.prediction.prediction), "true": self.question.answer}
        self.answers = {side: answer for side, answer in answers.items() if answer}
        self.pools = {side: {} for side in self.answers}

    def rival(self, side: str) -> str | None:
        return self.answers.get("true" if side == "spurious" else "spurious")

    def offer(self, side: str, text: str, **details: Any) -> None:
        if text:
            self.pools[side].setdefault(" ".join(words(text)), {"text": text, **details})


class BeliefFinder:
    def __init__(self, prompter: Prompter, settings: SearchSettings) -> None:
        self.prompter, self.settings, self.template = prompter, settings, Template(settings.belief_template)
        if any(hint and "{answer}" not in hint for hint in settings.hints):
            raise RectifyError("Each of `hints` must hold {answer}, or be empty.")
        try:
            self.beams = Beams(
                num_beams=settings.num_beams,
                num_candidates=max(settings.num_candidates, settings.num_beams),
                alpha=settings.alpha,
                max_new_tokens=settings.max_belief_tokens,
                forward_score=settings.forward_score,
                fast=settings.fast,
                direction="both" if settings.belief_search in ("fbbs", "post_hoc") else settings.belief_search,
            )
        except ValueError as error:
            raise RectifyError(str(error)) from None
        if settings.belief_search == "post_hoc":  # greedy decoding
            self.beams = replace(self.beams, num_beams=1, num_candidates=1, direction="forward", fast=False)

    @property
    def room(self) -> int:
        """The tokens that a belief and its template may take after a prompt."""
        return self.settings.max_belief_tokens + 32

    def find(self, model: Any, answered: Sequence[tuple[Question, Prediction]]) -> Iterator[dict[str, Any]]:
        """A row of `beliefs.jsonl` for each question, in order."""
        size = max(1, CHUNK * WIDE // max(self.beams.candidates, WIDE))
        for i in range(0, len(answered), size):
            cases = [Case(*pair) for pair in answered[i : i + size]]
            self._propose(model, cases)
            if self.settings.verify:
                for case in cases:
                    self._screen(case)
            self._measure(model, cases)
            yield from map(self._row, cases)

    def _openings(self, question: Question, answer: str) -> list[tuple[str, Prompt]]:
        """What comes before the template in each search, with the name of that source of beliefs."""
        plain = self.prompter.prompt(question)
        if self.settings.belief_search == "post_hoc":
            answered = self.template.up_to_answer(plain, None)
            return [("post_hoc", answered._replace(text=answered.text + self.template.ending(answer)))]
        hints = [
            filled(wording, answer=answer.rstrip(".")) for wording in dict.fromkeys(self.settings.hints) if wording
        ]
        return [("search", plain), *(("hinted", self.prompter.prompt(question, hint=hint)) for hint in hints)]

    def _propose(self, model: Any, cases: list[Case]) -> None:
        tokenizer = self.prompter.tokenizer
        stop, pieces = stop_rule(model, {"tokenizer": tokenizer}), Pieces(tokenizer)
        searches: dict[Job, tuple[Case, str, str]] = {}
        for case in cases:
            for side, answer in case.answers.items():
                suffix, rival = continuation(tokenizer, self.template.suffix(answer)), case.rival(side)
                contrast = (
                    continuation(tokenizer, self.template.suffix(rival)) if rival and self.settings.contrast else []
                )
                for source, prompt in self._openings(case.question, answer):
                    ids = self.prompter.encode(prompt.then(self.template.lead))
                    against = contrast if source == "search" else ()
                    searches[new_search(ids, suffix, stop, self.beams, against)] = case, side, source
        for _ in run_jobs(model, list(searches), max_cache_bytes=self.settings.max_cache_bytes):
            pass
        for job, (case, side, source) in searches.items():
            for result in job.results:
                cut_off = len(result.tokens) >= self.settings.max_belief_tokens
                case.offer(side, pieces.text(result.tokens).strip(), score=result.score, source=source, cut_off=cut_off)

    def _screen(self, case: Case) -> None:
        """Add the evidence nearest to the answer, and mark each belief that its text alone rules out."""
        question = case.question
        encode, longest = self.prompter.tokenizer.encode, 2 * self.settings.max_belief_tokens
        for sentence in [s for s in evidence_sentences(question) if len(encode(s)) <= longest][:EVIDENCE]:
            case.offer("true", sentence, source="evidence", cut_off=False)
        unsafe = case.prediction.cut_off or is_near_match(question, case.answers.get("spurious", ""))
        for side, pool in case.pools.items():
            for belief in pool.values():
                reason = (
                    "cut off"
                    if belief["cut_off"]
                    else flaw(belief["text"], question, case.answers[side], side == "spurious")
                )
                if not reason and side == "spurious" and unsafe:
                    reason = "its answer was cut off or is nearly right"
                if reason:
                    belief["reason"] = reason

    def spans(self, case: Case, belief: str | None, template: Template | None = None) -> list[Span]:
        """Each side's answer after this belief."""
        template = template or self.template
        context = template.up_to_answer(self.prompter.prompt(case.question), belief)
        return [self.prompter.span(context, template.ending(answer)) for answer in case.answers.values()]

    def _measure(self, model: Any, cases: list[Case]) -> None:
        """Set each belief's `margin`, its own answer's log-odds against the other's, and `effect`, its part in that."""
        tested = [[(s, b) for s, pool in c.pools.items() for b in pool.values() if "reason" not in b] for c in cases]
        groups = [
            [span for text in (None, *(belief["text"] for _, belief in beliefs)) for span in self.spans(case, text)]
            for case, beliefs in zip(cases, tested, strict=True)
        ]
        for i, scores in scored(model, groups, self.settings.max_cache_bytes):
            # The right answer's log-odds. With no other answer to compare, its log-probability.
            odds = (
                [b - a for a, b in zip(scores[::2], scores[1::2], strict=True)]
                if len(cases[i].answers) == 2
                else scores
            )
            for (side, belief), value in zip(tested[i], odds[1:], strict=True):
                sign = 1 if side == "true" else -1
                belief["effect"] = sign * (value - odds[0])
                belief["margin"] = sign * value if len(cases[i].answers) == 2 else None
                if self.settings.verify:
                    belief["score"] = belief["effect"]  # hinted searches' scores do not compare with the others'
                    if belief["effect"] <= 0 or (belief["margin"] is not None and belief["margin"] <= 0):
                        belief["reason"] = "does not lead to its answer"

    def _row(self, case: Case) -> dict[str, Any]:
        row: dict[str, Any] = stated(case.question, case.prediction)
        row |= {"spurious": [], "true": [], "discarded": []}
        for side, pool in case.pools.items():
            for belief in sorted(pool.values(), key=lambda b: (b["source"] != "evidence", -b.get("score", 0))):
                entry = {k: round(v, 3) if isinstance(v, float) else v for k, v in belief.items() if k != "cut_off"}
                if "reason" in entry:
                    row["discarded"].append({"text": entry["text"], "side": side, "reason": entry["reason"]})
                else:
                    row[side].append(entry)
        return row
