"""Match column names, and select the text column."""

import re
import unicodedata
from collections.abc import Sequence

from hf_absa.errors import InputError

# In order of priority: next to "Review Text", a column named "Review" or "feedback" is usually a rating.
_TEXT_COLUMN_NAMES = (
    {"reviewtext", "reviewstext", "reviewbody", "reviewcontent", "reviewdescription", "verifiedreviews"},
    {"review", "reviews", "text", "comment", "comments", "feedback", "body", "content", "sentence"},
)
COMMON_TEXT_KEYS = frozenset[str]().union(*_TEXT_COLUMN_NAMES)
_NAME_SEPARATOR = re.compile(r"[ _.-]")
_MAX_CHOICES = 30


class MissingColumnError(InputError):
    """None of `names` matches the text column."""

    def __init__(self, source: object, names: Sequence[str], requested: str | None) -> None:
        reason = "cannot detect the text column" if requested is None else f"no column {requested!r}"
        super().__init__(source, f"{reason}. Pass `text_column` with one of: {format_choices(names)}.")
        self.names = names


def find_columns(names: Sequence[str], requested: str | None) -> list[str]:
    """Return the best matches for `requested` or, if it is `None`, for the common names of a text column.

    >>> [find_columns(["id", "Review", "Review Text"], requested) for requested in (None, "review")]
    [['Review Text'], ['Review']]
    """
    if requested is not None:
        exact_matches = [name for name in names if name == requested]
        return exact_matches or [name for name in names if normalize_name(name) == normalize_name(requested)]
    for common_names in _TEXT_COLUMN_NAMES:
        if matches := [name for name in names if normalize_key(name) in common_names]:
            return matches
    return []


def select_text_column(source: object, names: Sequence[str], requested: str | None) -> str:
    """Return the only result of `find_columns`, or raise an `InputError` that lists the choices."""
    matches = find_columns(names, requested)
    if not matches:
        raise MissingColumnError(source, names, requested)
    if len(matches) > 1:
        advice = "Rename one of them." if len(set(matches)) == 1 else "Pass the exact name as `text_column`."
        raise InputError(source, f"several columns match the text column: {format_choices(matches)}. {advice}")
    return matches[0]


def select_column(source: object, names: Sequence[str], requested: str, parameter: str) -> str:
    """Return the only name that matches `requested`, or raise an `InputError` that names `parameter`."""
    matches = find_columns(names, requested)
    if len(matches) != 1:
        choices = format_choices(matches or names)
        raise InputError(source, f"no column {requested!r}. Pass {parameter} with one of: {choices}.")
    return matches[0]


def normalize_name(name: str) -> str:
    """Apply NFKC normalisation and case folding, and collapse whitespace."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def normalize_key(name: str) -> str:
    """Apply `normalize_name`, and remove the separators between words."""
    return _NAME_SEPARATOR.sub("", normalize_name(name))


def format_choices(names: Sequence[str]) -> str:
    choices = ", ".join(repr(name[:60]) for name in names[:_MAX_CHOICES])
    return choices + (f" and {len(names) - _MAX_CHOICES} more" if len(names) > _MAX_CHOICES else "")
