"""Predictions of a model that is given by its bundled name, Hub id or directory."""

from typing import Any

from hf_absa.base.encoders import load_config
from hf_absa.evaluation.scoring import EvaluationDataset, Predictions, project_predictions
from hf_absa.loading import load_predictor, resolve_model_path
from hf_absa.schema import TASKS


def load_model_tasks(model: str) -> list[str]:
    """Return the tasks that `model` was trained for. A pretrained encoder has none."""
    return getattr(load_config(resolve_model_path(model)), "tasks", [])


def predict_dataset(model: str, model_task: str, dataset: EvaluationDataset, **options: Any) -> Predictions:
    """Run `model` as `model_task` with the `options` of `predict_tuples`, and project the tuples to `dataset.task`."""
    predictions = predict_tuples(model, model_task, dataset.inputs, **options)
    return predictions if TASKS[model_task].has_given_aspects else project_predictions(predictions, dataset.task)


def predict_tuples(
    model: str,
    task: str,
    inputs: list[Any],
    threshold: float | None = None,
    device: str | None = None,
    backend: str | None = "torch",
) -> Predictions:
    """Return all tuples that `model` predicts for `task`, including implicit ones.

    The default backend needs no export, since training predicts with many temporary checkpoints.
    """
    pipe = load_predictor(task, model, backend, device)
    if TASKS[task].has_given_aspects:
        return pipe(inputs)
    return pipe(inputs, implicit=bool(pipe.model.config.implicit_terms), threshold=threshold)
