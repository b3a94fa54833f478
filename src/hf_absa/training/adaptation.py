"""The result of `train`: a comparison of the adapted model with the initial model."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hf_absa.data.examples import find_implicit_terms
from hf_absa.evaluation.comparison import Comparison, compare_predictions, fill_missing_labels
from hf_absa.evaluation.prediction import predict_tuples
from hf_absa.evaluation.scoring import EvaluationDataset, Predictions, project_predictions
from hf_absa.schema import TASKS, TERMS
from hf_absa.training.replay import Drift


@dataclass(frozen=True)
class Adaptation:
    """The result of adapting a model to labels.

    Attributes:
        folder: The saved model's directory, or `None` if the model was rejected.
        task: The task that the model was trained for.
        num_held_out: The number of texts that were scored.
        comparison: Before against after on `task`. An initial model without categories gets the most frequent one.
        shared_comparison: The same on only the elements that the initial model predicts, if it is missing any.
        drift: The change in predictions on general text, if a model was saved and both models extract tuples.
    """

    folder: Path | None
    task: str
    num_held_out: int
    comparison: Comparison
    shared_comparison: Comparison | None = None
    drift: Drift | None = None

    @property
    def score(self) -> Comparison:
        """The comparison on `task`, whose `second` is the adapted model's score."""
        return self.comparison

    @property
    def is_worse(self) -> bool:
        """Whether the score decreased on `task`, or on the shared elements if the initial model has no score on it."""
        return (self.comparison if self.comparison.first else self.shared_comparison or self.comparison).gain < 0

    @property
    def verdict(self) -> str:
        if self.is_worse:
            return "The adapted model is worse than the initial model."
        if self.comparison.first is None:
            return "The initial model has no score on this task to compare with."
        if self.comparison.is_significant:
            return "The adapted model is better."
        return "The improvement is not statistically significant. More labels would narrow the interval."

    def format_lines(self) -> Iterator[str]:
        yield f"Scored on {self.num_held_out:,} held-out texts."
        yield from self.comparison.format_lines("before", "after")
        if self.shared_comparison:
            if self.comparison.first:
                yield "  Elements that the initial model does not predict are set to their most frequent or mean value."
            yield from self.shared_comparison.format_lines("before", "after")
        if self.drift:
            yield from self.drift.format_lines()
        yield self.verdict

    def __str__(self) -> str:
        return "\n".join(self.format_lines())


def compare_with_initial_model(
    dataset: EvaluationDataset, after: Predictions, initial_model: str, shared_tasks: tuple[str, str] | None
) -> Adaptation:
    """Compare the adapted model's predictions, `after`, with `initial_model`'s. `find_shared_task` gives the tasks."""
    task = dataset.task
    if not shared_tasks:
        return Adaptation(None, task, len(after), compare_predictions(dataset, after))
    subtask, model_task = shared_tasks
    before = predict_tuples(initial_model, model_task, dataset.inputs)
    if not dataset.has_given_aspects:
        # The initial model is not penalised for a kind of implicit tuple that the labels do not annotate.
        explicit_terms = set(TERMS) & set(TASKS[task].elements) - set(find_implicit_terms(dataset.examples, task))
        before = [[item for item in row if all(item.get(term, True) for term in explicit_terms)] for row in before]
    baseline = fill_missing_labels(dataset, before)
    comparison = compare_predictions(dataset, after, baseline and project_predictions(baseline, task))
    projections = (project_predictions(rows, subtask) for rows in (after, before))
    shared_comparison = compare_predictions(dataset._replace(task=subtask), *projections) if subtask != task else None
    return Adaptation(None, task, len(after), comparison, shared_comparison)
