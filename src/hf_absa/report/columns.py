"""Resolve the columns that a report reads, and parse their dates and ratings."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import pandas as pd

from hf_absa.errors import InputError
from hf_absa.io.cells import format_cell
from hf_absa.io.columns import normalize_name, select_column
from hf_absa.io.dates import parse_dates, strip_time
from hf_absa.text.sentences import replace_surrogates

MAX_RATING = 100
_MAX_EXAMPLES = 3
_ID_NAME = re.compile(r"(?:review|comment|response|ticket)?[ _-]?id")
_NUMBER = r"\d{1,3}(?:[.,]\d+)?"
# As in "4", "4/5", "4 stars", "4 - Satisfied" and "Rated 4.0 out of 5 stars". A second number is the scale's maximum.
_RATING = re.compile(rf"[^\d-]*({_NUMBER})(?:\s*(?:/|out of|of|von|sur|de|su|van)\s*{_NUMBER})?\D*", re.IGNORECASE)
_STARS = re.compile(r"((?:[★⭐*]\ufe0f?){1,10})☆*")
_MISSING_VALUES = frozenset({"", "-", "n/a", "na", "nan", "nat", "none", "null"})


class Columns(NamedTuple):
    """The names of the columns that a report reads, as spelled in the file."""

    texts: Sequence[str]
    by: str | None
    date: str | None
    rating: str | None
    id: str | None


def resolve_columns(source: object, names: Sequence[str], texts: Sequence[str], options: Mapping[str, Any]) -> Columns:
    """Match `by`, `date_column` and `rating_column` of `options` to the `names` in `source`, and detect the id."""
    by, date, rating = (
        select_column(source, names, options[key], f"`{key}`") if options.get(key) else None
        for key in ("by", "date_column", "rating_column")
    )
    id_name = next((name for name in names if _ID_NAME.fullmatch(normalize_name(name))), None)
    return Columns(texts, by, date, rating, id_name)


def get_cell(cells: Mapping[str, Any], name: str | None) -> str:
    return "" if name is None else replace_surrogates(format_cell(cells.get(name)))


@lru_cache(maxsize=2**10)
def parse_rating(cell: str) -> float | None:
    """Return the rating in `cell`, or `None` if it has no number from 0 to `MAX_RATING`.

    >>> [parse_rating(cell) for cell in ("4", "4,5", "2.0 out of 5 stars", "★★★☆☆", "good", "2025-01-31")]
    [4.0, 4.5, 2.0, 3.0, None, None]
    """
    if match := _STARS.fullmatch(cell):
        return float(len(match[1].replace("\ufe0f", "")))
    match = _RATING.fullmatch(cell)
    return rating if match and (rating := float(match[1].replace(",", "."))) <= MAX_RATING else None


class CellParser:
    """Parses the date and the rating of each row, and records the unreadable cells.

    Attributes:
        notes: A message for each column that has unreadable cells. Complete after `finish`.
    """

    def __init__(self, source: object, columns: Columns, date_order: str | None) -> None:
        self._source, self._columns, self._date_order = source, columns, date_order
        self._first_rows: dict[str, int] = {}
        self._date_counts: Counter[str] = Counter()
        self._wordy_dates, self._bad_ratings = _UnreadableCells(), _UnreadableCells()
        self._row_count = self._rating_count = 0
        self.notes: list[str] = []

    def parse_row(self, row_number: int, cells: Mapping[str, Any]) -> tuple[str, float | None]:
        """Return the row's key in the result of `finish`, and its rating."""
        self._row_count += 1
        cell = get_cell(cells, self._columns.date).strip()
        if date := cell and strip_time(cell):
            self._first_rows.setdefault(date, row_number)
            self._date_counts[date] += 1
        else:
            self._wordy_dates.add(cell, row_number)
        cell = get_cell(cells, self._columns.rating).strip()
        if (rating := parse_rating(cell[:100])) is None:
            self._bad_ratings.add(cell, row_number)
        self._rating_count += rating is not None
        return date, rating

    def finish(self) -> dict[str, pd.Period]:
        """Return the period of each readable date.

        Raises:
            InputError: Most dates or ratings are unreadable, or the dates' field order is ambiguous or inconsistent.
        """
        columns, dates = self._columns, {}
        if columns.date and self._row_count:
            unreadable = self._wordy_dates
            for date, period in parse_dates(self._first_rows, self._date_order, self._source, columns.date).items():
                if period is None:
                    unreadable.add(date, self._first_rows[date], self._date_counts[date])
                else:
                    dates[date] = period
            if unreadable.count:
                self.notes.append(f"Unreadable dates in {columns.date!r}, counted as undated: {unreadable}.")
        if columns.rating and self._row_count:
            if self._bad_ratings.count >= self._rating_count:
                reason = f"most cells of the column {columns.rating!r} are not ratings from 0 to {MAX_RATING}"
                examples = f" Unreadable: {self._bad_ratings}." if self._bad_ratings.count else ""
                raise InputError(self._source, f"{reason}.{examples} Pass a column of numbers as `rating_column`.")
            if self._bad_ratings.count:
                self.notes.append(f"Unreadable ratings in {columns.rating!r}, counted as unrated: {self._bad_ratings}.")
        return dates


class _UnreadableCells:
    """A count of cells, with the first distinct ones as examples. Placeholders for a missing value do not count."""

    def __init__(self) -> None:
        self.count = 0
        self._first_rows: dict[str, int] = {}

    def add(self, cell: str, row_number: int, count: int = 1) -> None:
        if cell.lower() not in _MISSING_VALUES:
            self.count += count
            if len(self._first_rows) < _MAX_EXAMPLES:
                self._first_rows.setdefault(cell[:40], row_number)

    def __str__(self) -> str:
        examples = ", ".join(f"{cell!r} in row {row_number:,}" for cell, row_number in self._first_rows.items())
        return f"{self.count:,} ({'such as ' * (self.count > len(self._first_rows))}{examples})"
