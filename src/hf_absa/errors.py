"""The exceptions that report a problem with the caller's input or environment.

A message names a parameter in backticks, as in `text_column` or `overwrite=True`. The CLI replaces it with the option.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import Any


class AbsaError(Exception):
    """Base class of the errors that the CLI prints without a traceback, as it does an `OSError`."""


class InvalidValueError(AbsaError, ValueError):
    """An argument, a setting or a value in the data is invalid."""


class InputError(InvalidValueError):
    """A file is malformed or ambiguous. The message starts with `source`, and with `line` if that is given."""

    def __init__(self, source: object, reason: str, line: int | None = None, unit: str = "line") -> None:
        super().__init__(f"{source}, {unit} {line}: {reason}" if line else f"{source}: {reason}")


class LabelError(InvalidValueError):
    """Labelled data failed validation. `problems` lists its errors and warnings."""

    def __init__(self, problems: Sequence[Any]) -> None:
        self.problems = problems
        count = sum(problem.is_error for problem in problems)
        advice = "Fix the rows, or skip their texts with `skip_errors=True`."
        self.summary = f"The labels have {count} error{'s' * (count > 1)}. {advice}"
        super().__init__("\n".join([self.summary, *map(str, problems)]))


class TrainingFailed(AbsaError, RuntimeError):
    """Training diverged or collapsed, so no model was saved."""


class MissingExtraError(AbsaError, ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, extra: str) -> Any:
    """Import `module`, or raise a `MissingExtraError` that names the `extra` to install."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(f"This needs {error.name}: pip install 'hf-absa[{extra}]'.") from error
