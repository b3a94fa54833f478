"""`evaluate_model`: scores, subtask scores and errors on labelled data, and a comparison with a baseline model."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from hf_absa.data.examples import select_usable_examples
from hf_absa.data.loading import read_labels
from hf_absa.data.validation import Labels
from hf_absa.errors import InvalidValueError
from hf_absa.evaluation.comparison import Comparison, compare_predictions, find_shared_task
from hf_absa.evaluation.prediction import load_model_tasks, predict_dataset
from hf_absa.evaluation.scoring import EvaluationDataset
from hf_absa.metrics.errors import PredictionError, classify_errors
from hf_absa.metrics.tuples import score_subtasks
from hf_absa.schema import TASKS, TERMS

_SUBTASK_TITLES = {"ae": "aspects", "oe": "opinions", "aesc": "aspects with polarity", "aoe": "aspect-opinion pairs"}
_EXCERPT_LENGTH = 100


@dataclass(frozen=True)
class Evaluation:
    """`comparison` has the primary metric's interval. `errors` are by class, and their `row` indexes `texts`."""

    model: str
    against: str | None
    split: str
    task: str
    texts: list[str] = field(repr=False)
    scores: dict[str, float]
    comparison: Comparison
    subtasks: dict[str, dict[str, float]]
    errors: dict[str, list[PredictionError]] = field(repr=False)

    def format_lines(self, examples: int = 3) -> Iterator[str]:
        """Yield the lines of the printed report, with up to `examples` errors of each class."""
        yield f"{len(self.texts):,} texts of the split {self.split}, as {self.task}."
        yield from (f"  {name:<18} {value:.4f}" for name, value in self.scores.items())
        yield ""
        baseline_name = f"{self.against} (other)" if self.against == self.model else self.against or ""
        yield from self.comparison.format_lines(baseline_name, self.model)
        if self.comparison.is_significant:
            yield f"{self.model if self.comparison.gain > 0 else self.against} is better."
        elif self.against:
            yield "The difference is not statistically significant."
        if self.subtasks:
            yield from ("", f"{'Sub-task':<24} Precision  Recall      F1")
        for name, scores in self.subtasks.items():
            yield f"  {_SUBTASK_TITLES[name]:<24}" + "".join(f"{100 * value:>8.1f}" for value in scores.values())
        for name, errors in (item for item in self.errors.items() if item[1]):
            yield from ("", f"Errors of the class {name}: {len(errors)}")
            for row, predicted, reference in errors[:examples]:
                yield f"  text {row + 1}: {_format_excerpt(self.texts[row], reference or predicted or {})}"
                yield f"    predicted {self._format_tuple(predicted)}; gold {self._format_tuple(reference)}"

    def _format_tuple(self, item: Mapping[str, Any] | None) -> str:
        return f"({', '.join(str(item[name]) for name in TASKS[self.task].elements)})" if item else "nothing"

    def __str__(self) -> str:
        return "\n".join(self.format_lines())


def evaluate_model(
    model: str | os.PathLike[str],
    data: str | os.PathLike[str] | Labels,
    *,
    against: str | os.PathLike[str] | None = None,
    split: str | None = None,
    task: str | None = None,
    device: str | None = None,
    backend: str | None = None,
) -> Evaluation:
    """Score a model on labelled data.

    Args:
        model: A bundled model's name, a Hub id or a directory.
        data: A source that `read_labels` accepts, or its result.
        against: A baseline model, to compare with by a paired bootstrap.
        split: By default the first of `test`, `validation` and `train` that exists.
        task: By default the largest subtask of the labels' task that the models support.
        device: By default the fastest available.
        backend: `"onnx"` for int8 or `"torch"` for float32 on a CPU. By default the fastest, as in a pipeline.

    Returns:
        The scores and the errors. `str()` formats them as `hf-absa evaluate` does.

    Raises:
        InvalidValueError: If the labels are invalid, `split` does not exist, or a model does not support the task.
    """
    labels = data if isinstance(data, Labels) else read_labels(data)
    split = split or next((name for name in ("test", "validation") if name in labels.splits), "train")
    if split not in labels.splits:
        raise InvalidValueError(f"The labels have no split {split!r}, only: {', '.join(labels.splits) or 'none'}.")
    models = [os.fspath(name) for name in (model, against) if name is not None]
    is_task_fixed, task = task is not None, task or labels.task
    for name in models:
        task = _resolve_task(name, task, is_task_fixed)[0]
    dataset = EvaluationDataset(split, select_usable_examples(labels.splits[split], "the labels", task), task=task)
    predictions = [
        predict_dataset(name, _resolve_task(name, task)[1], dataset, device=device, backend=backend) for name in models
    ]
    candidate, references, subtasks, errors = predictions[0], dataset.references, {}, {}
    if task == "asc":
        errors["polarity"] = [
            PredictionError(index, predicted, reference)
            for index, rows in enumerate(zip(candidate, references, strict=True))
            for predicted, reference in zip(*rows, strict=True)
            if predicted["polarity"] != reference["polarity"]
        ]
    elif not dataset.has_given_aspects:
        subtasks = score_subtasks(candidate, references, TASKS[task].match_mode)
        if TASKS[task].elements[:2] == TERMS:
            errors = classify_errors(candidate, references, TASKS[task].match_mode)
    results = dataset.texts, dataset.score(candidate), compare_predictions(dataset, *predictions), subtasks, errors
    return Evaluation(models[0], models[1] if against else None, split, task, *results)


def _resolve_task(model: str, task: str, is_task_fixed: bool = True) -> tuple[str, str]:
    """Return the task to score `model` on, which is `task` if `is_task_fixed`, and the task to run it as."""
    model_tasks = load_model_tasks(model)
    # The aspects in the labels of any task can serve as given aspects.
    given_aspect_tasks = (name for name in model_tasks if TASKS[name].has_given_aspects)
    fallbacks = ((name, name) for name in given_aspect_tasks if {*TASKS[name].elements} <= {*TASKS[task].elements})
    tasks = find_shared_task(task, model_tasks) or next(fallbacks, None)
    if not tasks or (is_task_fixed and tasks[0] != task):
        raise InvalidValueError(f"{model} cannot be scored on {task}. Its tasks: {', '.join(model_tasks) or 'none'}.")
    return tasks


def _format_excerpt(text: str, item: Mapping[str, Any]) -> str:
    start = max(0, (item.get("aspect_start") or item.get("opinion_start") or 0) - _EXCERPT_LENGTH // 2)
    end = start + _EXCERPT_LENGTH
    return "..." * (start > 0) + " ".join(text[start:end].split()) + "..." * (end < len(text))
