"""Labelled rows as a format's reader parsed them, before validation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hf_absa.io.columns import find_columns, normalize_name, select_text_column
from hf_absa.schema import POLARITIES

_POLARITY_ALIASES = {alias: polarity for polarity in POLARITIES for alias in (polarity, polarity[:3])}
_POLARITY_ALIASES |= {"+": "positive", "-": "negative", "neut": "neutral"}


class ValidationIssue(NamedTuple):
    """An error, which excludes its text from training, or a warning, which describes how a row was interpreted."""

    location: str
    message: str
    is_error: bool = True

    def __str__(self) -> str:
        return f"{'Error' if self.is_error else 'Warning'}: {self.location}: {self.message}"


@dataclass
class RawRecord:
    """An unvalidated row. Its tuples have the standard keys, but offsets are optional and labels are not normalised."""

    location: str
    text: Any
    tuples: list[dict[str, Any]] = field(default_factory=list)
    split: str = "train"
    id: Any = None
    #: Whether other rows may contain more tuples of the same text, as in a spreadsheet.
    is_partial: bool = False
    #: False for a text that has not been annotated, as opposed to a text that was annotated with no tuple.
    is_labelled: bool = True
    issues: list[ValidationIssue] = field(default_factory=list)
    #: Warnings that are reported once for all records, with their row count in place of `{rows}`.
    counted_warnings: list[str] = field(default_factory=list)

    @property
    def has_error(self) -> bool:
        return any(issue.is_error for issue in self.issues)

    def add_error(self, message: str) -> None:
        self.issues.append(ValidationIssue(self.location, message))

    def add_warning(self, message: str) -> None:
        self.issues.append(ValidationIssue(self.location, message, is_error=False))


def select_label_text_column(source: object, names: Sequence[str], requested: str | None) -> str:
    """Select the text column. Beside `text`, a column such as doccano's `Comments` contains the annotator's remarks."""
    is_preferred = requested is None and "text" in map(normalize_name, find_columns(names, None))
    return select_text_column(source, names, "text" if is_preferred else requested)


def parse_polarity(label: Any) -> str | None:
    """Return the polarity that `label` names, if any. Numbers are ambiguous: 0 is neutral or negative by dataset."""
    return _POLARITY_ALIASES.get(normalize_name(str(label)).removesuffix("."))
