"""The primary metric with its confidence interval, for one model or for a candidate against a baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, mode

import numpy as np

from hf_absa.evaluation.scoring import EvaluationDataset, Predictions
from hf_absa.metrics.bootstrap import Difference, Estimate, estimate_difference, estimate_score
from hf_absa.metrics.tuples import index_tuples
from hf_absa.schema import DIMENSIONS, TASKS, TERMS

_METRIC_TITLES = {"f1": "F1", "continuous_f1": "Continuous F1", "accuracy": "Accuracy", "rmse_va": "RMSE_VA"}


@dataclass(frozen=True)
class Comparison:
    """A paired bootstrap of the candidate's score, `second`, against the baseline's, `first`, if there is one."""

    task: str
    metric: str
    second: Estimate
    first: Estimate | None = None
    difference: Difference | None = None

    @property
    def gain(self) -> float:
        """The difference, signed so that it is positive if the candidate is better."""
        return (self.difference.estimate.value if self.difference else 0) * (-1 if self.metric == "rmse_va" else 1)

    @property
    def is_significant(self) -> bool:
        return bool(self.difference and self.difference.p_value < 0.05)

    def format_lines(self, baseline_name: str, candidate_name: str) -> Iterator[str]:
        width = max(map(len, (baseline_name, candidate_name, "difference")))
        yield f"{_METRIC_TITLES[self.metric]} on {', '.join(TASKS[self.task].elements)}, with 95% intervals:"
        for name, estimate in ((baseline_name, self.first), (candidate_name, self.second)):
            if estimate:
                yield f"  {name:<{width}}  {self._format_estimate(estimate)}"
        if self.difference:
            estimate, p_value = self.difference
            yield f"  {'difference':<{width}}  {self._format_estimate(estimate, '+')}, p = {p_value:.3f}"

    def _format_estimate(self, estimate: Estimate, sign: str = "") -> str:
        scale, precision = (1, 3) if self.metric == "rmse_va" else (100, 1)
        value, low, high = (f"{scale * number:{sign}.{precision}f}" for number in estimate)
        return f"{value:>5} ({low} to {high})"


def compare_predictions(
    dataset: EvaluationDataset, candidate: Predictions, baseline: Predictions | None = None
) -> Comparison:
    transform = np.sqrt if dataset.primary_metric == "rmse_va" else np.asarray
    counts = [_decompose_metric(dataset, rows) for rows in (baseline, candidate) if rows is not None]
    estimates = [estimate_score(model_counts, transform) for model_counts in counts]
    if baseline is None:
        return Comparison(dataset.task, dataset.primary_metric, estimates[0])
    difference = estimate_difference(counts[0], counts[1], transform)
    return Comparison(dataset.task, dataset.primary_metric, estimates[1], estimates[0], difference)


def fill_missing_labels(dataset: EvaluationDataset, predictions: Predictions) -> Predictions | None:
    """Return `predictions` with each missing element of `dataset.task` set to its most frequent reference value.

    Valence and arousal are set to their mean. Return `None` if a term is missing, since no constant can replace it.
    """
    elements, references = TASKS[dataset.task].elements, [item for row in dataset.references for item in row]
    if any(term in elements and term not in item for row in predictions for item in row for term in TERMS):
        return None
    labels = (name for name in elements if name not in TERMS)
    constants = {name: (fmean if name in DIMENSIONS else mode)(item[name] for item in references) for name in labels}
    return [[constants | item for item in row] for row in predictions]


def find_shared_task(task: str, model_tasks: Sequence[str]) -> tuple[str, str] | None:
    """Return the largest subtask of `task` that a model can be scored on, and which of `model_tasks` to run."""
    if task in model_tasks:
        return task, task
    subtasks = [name for name in (task, "aste", "tasd", "aoe", "aesc") if _is_subtask(name, task)]
    return next(((subtask, name) for subtask in subtasks for name in model_tasks if _is_subtask(subtask, name)), None)


def _is_subtask(subtask: str, task: str) -> bool:
    return not TASKS[task].has_given_aspects and set(TASKS[subtask].elements) <= set(TASKS[task].elements)


def _decompose_metric(dataset: EvaluationDataset, predictions: Predictions) -> np.ndarray:
    """Return `[num_texts, 2]`: each text's term in the primary metric's numerator and denominator. RMSE is squared."""
    spec, metric, terms = TASKS[dataset.task], dataset.primary_metric, []
    for example, predicted, references in zip(dataset.examples, predictions, dataset.references, strict=True):
        if metric == "f1":
            count = sum(map(len, next(index_tuples([predicted], [references], spec.elements, spec.match_mode))))
        else:
            count = len(references) + (0 if spec.has_given_aspects else len(predicted))
        value = dataset._replace(examples=[example]).score([predicted])[metric]
        terms.append((count * value ** (2 if metric == "rmse_va" else 1), count))
    return np.array(terms)
