"""Scoring of predictions on an evaluation dataset, and threshold selection."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from hf_absa.base.modeling import AbsaModel
from hf_absa.base.processing import BaseProcessor
from hf_absa.inference.inputs import validate_requests
from hf_absa.metrics.aspects import score_polarities, score_valence_arousal
from hf_absa.metrics.continuous import score_continuous
from hf_absa.metrics.feedback import find_match, score_feedback
from hf_absa.metrics.tuples import compute_false_positive_rate, score_tuples
from hf_absa.pipelines.predictor import predict_inputs
from hf_absa.schema import (
    DIMENSIONS,
    MAX_DISTANCE,
    TASKS,
    Example,
    SentimentTuple,
    filter_explicit_tuples,
    project_to_task,
)

Predictions = list[list[SentimentTuple]]

THRESHOLDS = tuple(step / 20 for step in range(3, 19))
# ASTE-V2 has only a few negative sentences, all fragments of labelled rows, and a rate over them would be meaningless.
_MIN_NEGATIVE_COUNT = 50


def project_predictions(predictions: Predictions, task: str) -> Predictions:
    """Return the tuples that `task` scores, with only its elements."""
    rows = [[project_to_task(item, task) for item in row] for row in predictions]
    scores_all_tuples = TASKS[task].is_implicit_by_default or TASKS[task].has_given_aspects
    return rows if scores_all_tuples else list(map(filter_explicit_tuples, rows))


class EvaluationDataset(NamedTuple):
    """A validation or test split. `loose_borders`, `feedback` and `weight` are those of its `Source`.

    `training_dataset` is its public name, if the model is trained on another split of it.
    """

    name: str
    examples: list[Example]
    loose_borders: bool = False
    task: str = "aste"
    training_dataset: str | None = None
    feedback: bool = False
    weight: float = 1.0

    @property
    def has_given_aspects(self) -> bool:
        return TASKS[self.task].has_given_aspects

    @property
    def primary_metric(self) -> str:
        return "tuple_f1" if self.feedback else TASKS[self.task].primary_metric

    @property
    def texts(self) -> list[str]:
        return [example["text"] for example in self.examples]

    @property
    def inputs(self) -> list[Any]:
        """The inputs of the task's pipeline."""
        if not self.has_given_aspects:
            return self.texts
        return [{"text": example["text"], "aspects": example["tuples"]} for example in self.examples]

    @property
    def references(self) -> Predictions:
        rows = [example["tuples"] for example in self.examples]
        return rows if self.has_given_aspects or self.feedback else project_predictions(rows, self.task)

    @property
    def _discrete_elements(self) -> list[str]:
        return [element for element in TASKS[self.task].elements if element not in DIMENSIONS]

    def predict(self, model: AbsaModel, processor: BaseProcessor, threshold: float | None = None) -> Predictions:
        """Return the tuples of each example. `threshold` does not apply to given aspects."""
        options: dict[str, Any] = {"task": self.task, "dataset": self.training_dataset}
        if self.has_given_aspects:
            return predict_inputs(model, processor, list(validate_requests(self.inputs)), **options)
        options |= {"threshold": threshold, "implicit": self.feedback or None}
        return predict_inputs(model, processor, self.texts, **options)

    def _score_tuples(self, predictions: Predictions, references: Predictions, overlap: bool) -> dict[str, float]:
        return score_tuples(predictions, references, self._discrete_elements, TASKS[self.task].match_mode, overlap)

    def label_correctness(self, predictions: Predictions) -> list[tuple[float, bool]]:
        """Return `(score, is_correct)` for each predicted tuple. With `loose_borders`, a partial match is correct."""
        labels = []
        for row, references in zip(predictions, self.references, strict=True):
            for index, item in enumerate(row):
                if self.has_given_aspects:
                    is_correct = item["polarity"] == references[index]["polarity"]
                elif self.feedback:
                    is_correct = find_match(item, references) is not None
                else:
                    is_correct = self._score_tuples([[item]], [references], self.loose_borders)["f1"] > 0
                labels.append((item["score"], is_correct))
        return labels

    def compute_selection_score(self, predictions: Predictions) -> float:
        """Return the score in [0, 1] that selection maximises: the task's F1, or 1 - RMSE_VA / √128 for `dimasr`."""
        if self.primary_metric == "f1":
            return self._score_tuples(predictions, self.references, self.loose_borders)["f1"]
        scores = self.score(predictions)
        if self.feedback:
            return (scores["tuple_f1"] + scores["complaint_f1"]) / 2
        if self.task == "dimasr":
            return 1 - scores["rmse_va"] / MAX_DISTANCE
        return scores["macro_f1" if self.task == "asc" else self.primary_metric]

    def score(self, predictions: Predictions) -> dict[str, float]:
        """Return all metrics of the task, by name."""
        references = self.references
        if self.feedback:
            return score_feedback(predictions, references)
        if self.has_given_aspects:
            return (score_polarities if self.task == "asc" else score_valence_arousal)(predictions, references)
        if self.primary_metric == "continuous_f1":
            return score_continuous(predictions, references, self._discrete_elements)
        scores = self._score_tuples(predictions, references, overlap=False)
        scores["overlap_f1"] = self._score_tuples(predictions, references, overlap=True)["f1"]
        if not TASKS[self.task].is_implicit_by_default:
            scores["string_f1"] = score_tuples(predictions, references, self._discrete_elements, "string")["f1"]
            rate = compute_false_positive_rate(self.texts, predictions, references, _MIN_NEGATIVE_COUNT)
            scores |= {} if rate is None else {"false_alarm_rate": rate}
        return scores


def filter_by_score(predictions: Predictions, threshold: float) -> Predictions:
    return [[item for item in row if item["score"] >= threshold] for row in predictions]


def select_threshold(
    datasets: Sequence[EvaluationDataset],
    predictions: Sequence[Predictions],
    thresholds: Sequence[float],
    max_false_positive_rate: float = 1.0,
) -> tuple[float, float]:
    """Return the threshold with the highest weighted mean selection score on `datasets`, and that score.

    If all `thresholds` exceed `max_false_positive_rate`, the one with the lowest rate is selected.
    """
    texts = [text for dataset in datasets if not dataset.has_given_aspects for text in dataset.texts]
    references = [row for dataset in datasets if not dataset.has_given_aspects for row in dataset.references]
    candidates = []
    for threshold in thresholds:
        scores, extracted_rows = [], []
        for dataset, rows in zip(datasets, predictions, strict=True):
            if not dataset.has_given_aspects:
                rows = filter_by_score(rows, threshold)
                extracted_rows += rows
            scores.append(dataset.compute_selection_score(rows))
        rate = max_false_positive_rate < 1 and compute_false_positive_rate(texts, extracted_rows, references)
        score = fmean(scores, [dataset.weight for dataset in datasets])
        # Ties are resolved towards 0.5, where a threshold is most robust.
        candidates.append((min(max_false_positive_rate - (rate or 0), 0), score, -abs(threshold - 0.5), threshold))
    _, score, _, threshold = max(candidates)
    return threshold, score
