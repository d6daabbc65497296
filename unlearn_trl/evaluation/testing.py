"""Puts the corrections' tests and the user's own to each model that the verdict may choose."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from transformers import PretrainedConfig

from ..answering.evaluator import Evaluator
from ..answering.judge import Decide
from ..answering.reasoning import SWITCH
from ..beliefs.record import Record
from ..data.own_tests import OwnTest
from ..data.records import Json, Prediction, Question
from ..data.text import loops
from .forms import Trial, form_rows, trials_of, with_reasoning
from .kinds import NEEDING_THE_FACT
from .own_tests import REPLY_TOKENS, own_test_rows
from .responders import Responder

EXTRA_TOKENS = 16  # that a reply may take beyond the length of the longest statement


class Testing:
    """`forms` and `tests` gather the rows of every model that has been asked."""

    def __init__(
        self, evaluator: Evaluator, config: PretrainedConfig | None, records: Sequence[Record], own: Sequence[OwnTest],
        cache: Path | None = None, judge: Decide | None = None,
    ) -> None:  # fmt: skip
        """`config` tells how long a conversation may be. A server's is not known."""
        self.evaluator = Evaluator(evaluator.tokenizer, replace(evaluator.settings, answer_mode="generate"))
        self.grading, self.cache, self.judge, self.config = evaluator.grading, cache, judge, config
        self.trials, self.own = trials_of(records, evaluator.settings.system_prompt), own
        variables = evaluator.prompter.variables
        can_reason = variables.get(SWITCH) is False and SWITCH in str(evaluator.tokenizer.chat_template)
        self.reasoning: list[Trial] = with_reasoning([own for own in records if own.tests]) if can_reason else []
        settings = replace(self.evaluator.settings, chat_template_kwargs=json.dumps(variables | {SWITCH: True}))
        self.reasoner = Evaluator(evaluator.tokenizer, settings)
        self.statement_tokens = max((len(evaluator.tokenizer.encode(r.statement)) for r in records), default=0)
        self.forms: list[Json] = []
        self.tests: list[Json] = []

    def _replies(self, model: Responder, asked: list[Question], wanted: int, reasons: bool = False) -> list[Prediction]:
        limit = self.evaluator.room_left(self.config, asked, wanted) if self.config else wanted
        return model.chat(
            self.reasoner if reasons else self.evaluator, asked, max(limit, self.evaluator.settings.max_answer_tokens)
        )

    def ask_forms(self, model: Responder, original: Responder) -> None:
        """Where a test does not need the fact, a loop that the original has too is not the correction's doing."""
        if not self.trials:
            return
        trials, wanted = list(self.trials), self.statement_tokens + EXTRA_TOKENS
        replies = self._replies(model, [trial.asked for trial in trials], wanted)
        looping = [
            i for i, own in enumerate(trials) if own.form not in NEEDING_THE_FACT and loops(replies[i].prediction)
        ]
        for i, before in zip(looping, self._replies(original, [trials[i].asked for i in looping], wanted), strict=True):
            trials[i] = trials[i]._replace(may_loop=loops(before.prediction))
        replies += self._replies(model, [trial.asked for trial in self.reasoning], wanted, reasons=True)
        rows = form_rows(trials + self.reasoning, replies, self.grading, self.cache, self.judge)
        self.forms += [{"variant": model.label} | row for row in rows]

    def ask_own(self, model: Responder) -> None:
        if self.own:
            replies = self._replies(model, [test.asked for test in self.own], REPLY_TOKENS)
            self.tests += [{"variant": model.label} | row for row in own_test_rows(self.own, replies, self.grading)]
