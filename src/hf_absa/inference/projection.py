"""Tasks that a model supports without training, because their tuples are projections of another task's."""

from collections.abc import Sequence

from hf_absa.errors import InvalidValueError
from hf_absa.schema import SentimentTuple, project_to_task

_SOURCE_TASKS = {"aesc": "aste", "aoe": "aste"}


def resolve_model_task(task: str, model_tasks: Sequence[str]) -> str:
    """Return the one of `model_tasks` to run for `task`, or raise `InvalidValueError` if there is none."""
    model_task = task if task in model_tasks else _SOURCE_TASKS.get(task, task)
    if model_task not in model_tasks:
        raise InvalidValueError(f"The model was not trained for {task}. Its tasks are: {', '.join(model_tasks)}.")
    return model_task


def project_tuples(tuples: list[SentimentTuple], task: str) -> list[SentimentTuple]:
    """Return the distinct projections of `tuples` that have an explicit term, each with its highest score."""
    projections: dict[tuple[object, ...], SentimentTuple] = {}
    for item in (project_to_task(item, task) for item in tuples):
        key = tuple(value for name, value in item.items() if name not in ("score", "kind"))
        if (item["aspect"] or item.get("opinion")) and item["score"] >= projections.get(key, item)["score"]:
            projections[key] = item
    return list(projections.values())
