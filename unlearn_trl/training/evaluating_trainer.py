"""The part of the trainer that evaluates and predicts, on pairs or on questions."""

from typing import Any

import numpy as np
from transformers import Trainer
from transformers.trainer_utils import PredictionOutput

from ..data.loading import usable_questions
from ..data.records import Prediction, Question
from ..errors import RectifyError
from ..models.cache import LazyModel
from ..models.loading import evaluating
from .forward import in_batches
from .loss_trainer import LossTrainer
from .losses import total
from .pairs import PAIR, DataSource, has_layout, pair_examples, rereadable
from .rows import Example


class EvaluatingTrainer(LossTrainer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.evaluation_sets: dict[int, tuple[DataSource, DataSource, list[Example], list[Question]]] = {}
        self.accuracy: dict[str, float] = {}  # of the evaluation in progress, until it is logged

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        logs |= self.accuracy
        self.accuracy = {}
        super().log(logs, start_time)

    def _evaluation_set(self, given: DataSource) -> tuple[DataSource, list[Example], list[Question]]:
        """Return the set in a form that can be read again, its examples, and its questions if it has any."""
        if id(given) not in self.evaluation_sets:
            dataset = rereadable(given)
            questions = [] if has_layout(dataset, PAIR) else usable_questions(dataset)
            examples = [Example(q.id, [self.maker.right_answer(q)]) for q in questions] or self._pairs(dataset, PAIR)
            self.evaluation_sets[id(given)] = given, dataset, self._with_references(self._usable(examples)), questions
        return self.evaluation_sets[id(given)][1:]

    def _answers(self, questions: list[Question], prefix: str) -> tuple[list[Prediction], dict[str, float]]:
        answers = self.evaluator.answers(LazyModel(lambda: self.model), questions, "Evaluating")
        return answers, {f"{prefix}_accuracy": sum(a.correct for a in answers) / len(answers)} if answers else {}

    def evaluate(
        self, eval_dataset: DataSource = None, ignore_keys: list[str] | None = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """Return the loss and its terms on pairs, or the right answers' loss and the accuracy on questions.

        Args:
            eval_dataset: Pairs or questions, or a dict of several such sets. By default, the trainer's own.
            ignore_keys: As in `Trainer.evaluate`.
            metric_key_prefix: What each metric's name begins with.
        """
        dataset = self.eval_dataset if eval_dataset is None else eval_dataset
        if dataset is None:
            raise RectifyError("There is no `eval_dataset` to evaluate.")
        if isinstance(dataset, dict):
            parts = [self.evaluate(part, ignore_keys, f"{metric_key_prefix}_{name}") for name, part in dataset.items()]
            return {key: value for part in parts for key, value in part.items()}
        _, examples, questions = self._evaluation_set(dataset)
        _, self.accuracy = self._answers(questions, metric_key_prefix)
        return dict(Trainer.evaluate(self, examples, ignore_keys, metric_key_prefix))

    def predict(
        self, test_dataset: DataSource, ignore_keys: list[str] | None = None, metric_key_prefix: str = "test"
    ) -> PredictionOutput:
        """Return a `PredictionOutput`, whose `metrics` hold the loss, and for questions the accuracy.

        For questions, `predictions` holds the model's answers. For pairs, it has a row for each with the summed
        log-probabilities of `rejected` and `chosen`, or NaN for a side that is absent or too long.

        Args:
            test_dataset: Pairs or questions.
            ignore_keys: As in `Trainer.predict`.
            metric_key_prefix: What each metric's name begins with.
        """
        dataset, examples, questions = self._evaluation_set(test_dataset)
        answers, accuracy = self._answers(questions, metric_key_prefix)
        metrics = Trainer.predict(self, examples, ignore_keys, metric_key_prefix).metrics | accuracy
        predictions = np.array([a.prediction for a in answers]) if questions else self._pair_scores(dataset)
        return PredictionOutput(predictions, None, metrics)

    def _pair_scores(self, dataset: DataSource) -> np.ndarray:
        pairs = pair_examples(dataset, PAIR, self.evaluator.prompter, mask_shared=False)
        usable, scores = self._usable(pairs, weighted=False), dict[tuple[str, str], float]()
        with evaluating(self.model):
            for batch, out in in_batches(self.model, self.inner, usable, self.args.per_device_eval_batch_size):
                sides = [(example.name, row.role) for example in batch for row in example.rows]
                scores |= zip(sides, total(out.log_probs, out.mask).tolist(), strict=True)
        return np.array([[scores.get((pair.name, role), np.nan) for role in PAIR.values()] for pair in pairs])
