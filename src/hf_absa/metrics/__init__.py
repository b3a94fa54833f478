"""Scoring functions, and their `evaluate` metrics."""

from pathlib import Path

from hf_absa.errors import InvalidValueError


def list_metrics() -> list[str]:
    return sorted(file.stem for file in Path(__file__).parent.glob("*/*.py") if file.stem == file.parent.name)


def metric_path(name: str) -> str:
    """Return the directory of the metric `name` for `evaluate.load`, or raise `InvalidValueError` if it is unknown."""
    if name not in (names := list_metrics()):
        raise InvalidValueError(f"Unknown metric {name!r}. The metrics are {', '.join(names)}.")
    return str(Path(__file__).with_name(name))
