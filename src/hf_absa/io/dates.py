"""Parse a column of dates strictly. The field order is inferred from the whole column, or given by the caller."""

import datetime
import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NoReturn

import pandas as pd

from hf_absa.errors import InputError, InvalidValueError

ORDERS = ("dmy", "mdy", "ymd")
# An unreadable value costs about 50 ms, so parsing stops when they outnumber the readable ones by this many.
_MAX_UNREADABLE_EXCESS = 100
_MAX_DATE_LENGTH = 100
_YEARS = range(1900, 2200)
_EXCEL_EPOCH = datetime.date(1899, 12, 30)
_TIME = re.compile(
    r"(?:(?<=\d)t|\b(?:at|um|à)\s)?(?<!\d)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[ap]\.?m\b\.?)?\s*(?:z\b|utc|gmt|uhr)?"
    r"(?:[+-]\d\d?(?::?\d\d)?)?(?: \([a-z ]+\))?",
    re.IGNORECASE,
)
_COMPACT_DATE = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:T?(?:\d\d){1,3})?(?:\.\d+)?(?:Z|[+-]\d{4})?")
_UNIX_TIME = re.compile(r"(\d{9,10})(?:\d{3}){0,3}(?:\.\d+)?")
_EXCEL_SERIAL = re.compile(r"([2-6]\d{4})(?:[.,]\d+)?")
# Words around three numbers are a weekday or a time zone.
_NUMERIC_DATE = re.compile(r"(?:\D*\W)?(\d{1,4})[-/._\s年년]+(\d\d?)[-/._\s月월]+(\d{1,4})(?:[日일z]|\W\D*)?")
_YEAR = r"(?P<year>\d{4})"
_PERIOD_PATTERNS = [
    re.compile(pattern)
    for field in (r"q(?P<quarter>[1-4])", r"w(?P<week>\d\d?)", r"(?P<month>\d\d?)")
    for pattern in (rf"{_YEAR}[-/.\s年]*{field}月?", rf"{field}[-/.,\s]+{_YEAR}")
]


def strip_time(cell: str) -> str:
    """Remove the time of day, so that a column has few distinct values. Return `""` if no digit remains.

    >>> [strip_time(cell) for cell in ("31/01/2025 3:45 PM", "1738366200", "N/A")]
    ['31/01/2025', '2025-01-31', '']
    """
    cell = cell.strip()
    if match := _COMPACT_DATE.fullmatch(cell):
        return "-".join(match.groups())
    if match := _UNIX_TIME.fullmatch(cell):
        return datetime.datetime.fromtimestamp(int(match[1]), datetime.UTC).date().isoformat()
    if match := _EXCEL_SERIAL.fullmatch(cell):
        return (_EXCEL_EPOCH + datetime.timedelta(int(match[1]))).isoformat()
    date = _TIME.sub(" ", cell).strip(", \t")
    return date if any(map(str.isdigit, date)) else ""


def parse_dates(
    first_rows: Mapping[str, int], order: str | None, source: object, column: str
) -> dict[str, pd.Period | None]:
    """Map each non-blank date to its day, ISO week, month, quarter or year, or to `None` if it is unreadable.

    Args:
        first_rows: The first row number of each result of `strip_time`.
        order: One of `ORDERS`, or `None` to infer it.
        source: The file name, for error messages, as is `column`.

    Raises:
        InputError: Most distinct values are unreadable, or the field order is ambiguous or inconsistent.
    """

    def reject_date(date: str, reason: str) -> NoReturn:
        raise InputError(source, f"{date[:40]!r} in the column {column!r} {reason}", first_rows[date], "row")

    if order not in (None, *ORDERS):
        raise InvalidValueError(f"`date_order` must be one of {', '.join(ORDERS)}, not {order!r}.")
    candidates: dict[str, dict[str, pd.Period]] = {}
    unreadable: list[str] = []
    for date in filter(None, first_rows):
        if periods := _parse_by_order(date.lower()):
            candidates[date] = periods
        else:
            unreadable.append(date)
            if len(unreadable) > len(candidates) + _MAX_UNREADABLE_EXCESS:
                break
    if len(unreadable) > len(candidates):
        reject_date(unreadable[0], "is not a date, nor are most of the column's values. Write them as 2025-01-31.")
    if not candidates:
        raise InputError(source, f"the column {column!r} contains no dates.")
    valid_orders = {order} if order else set(ORDERS)
    order_source = f"`date_order={order!r}`"
    for date, periods in candidates.items():
        if not valid_orders & periods.keys():
            reject_date(date, f"has a different field order than {order_source}. Write the dates as 2025-01-31.")
        if valid_orders - periods.keys():
            valid_orders, order_source = valid_orders & periods.keys(), f"{date!r} in row {first_rows[date]}"
    for date, periods in candidates.items():
        if len({periods[name] for name in valid_orders}) > 1:
            choices = " or ".join(f"`date_order={name!r}` ({periods[name]})" for name in sorted(valid_orders))
            reject_date(date, f"is ambiguous, and no other row determines the field order. Pass {choices}.")
    return dict.fromkeys(unreadable) | {date: periods[min(valid_orders)] for date, periods in candidates.items()}


def _parse_by_order(date: str) -> dict[str, pd.Period]:
    """Return the period of the lower-case `date` for each field order under which it is valid."""
    if len(date) > _MAX_DATE_LENGTH:
        return {}
    periods: dict[str, pd.Period | None]
    if match := _NUMERIC_DATE.fullmatch(date):
        first, second, third = match.groups()
        fields = {"dmy": (third, second, first), "mdy": (third, first, second), "ymd": (first, second, third)}
        periods = {order: _parse_day(*fields["ymd" if len(first) == 4 else order]) for order in ORDERS}
    else:
        try:
            periods = dict.fromkeys(ORDERS, _parse_period(date))
        except ValueError:
            return {}
    return {order: period for order, period in periods.items() if period is not None and period.year in _YEARS}


def _parse_day(year: str, month: str, day: str) -> pd.Period | None:
    try:
        # Two-digit years are 1969 to 2068, as in POSIX.
        date = datetime.datetime.strptime(f"{year}-{month}-{day}", "%Y-%m-%d" if len(year) == 4 else "%y-%m-%d")
    except ValueError:
        return None
    return pd.Period(date, "D")


def _parse_period(date: str) -> pd.Period | None:
    """Parse a year, a quarter, a week, a month, or a date with a month name. Raise `ValueError` if out of range."""
    if re.fullmatch(r"\d{4}(\.0)?", date):
        return pd.Period(year=int(date[:4]), freq="Y")
    if match := next(filter(None, (pattern.fullmatch(date) for pattern in _PERIOD_PATTERNS)), None):
        fields = {name: int(value) for name, value in match.groupdict().items()}
        if "week" in fields:
            return pd.Period(datetime.date.fromisocalendar(fields["year"], fields["week"], 1), "W")
        if "month" in fields:
            return pd.Period(datetime.date(fields["year"], fields["month"], 1), "M")
        return pd.Period(year=fields["year"], quarter=fields["quarter"], freq="Q")
    if not any(map(str.isalpha, date)):
        return None
    # Excel writes a month as "Jan-25", and Amazon writes "Reviewed in Canada on January 31, 2025".
    if match := re.fullmatch(r"(\D+)-(\d\d)", date):
        date = f"{match[1]} {datetime.datetime.strptime(match[2], '%y').year}"
    date = re.sub(r"^\D+ on ", "", date)
    parsed = _load_parser().get_date_data(date)
    # If the month is not named, there is one more number, as in "T3 2025", which may be no month.
    frequency = {("day", 2): "D", ("month", 1): "M"}.get((parsed.period, len(re.findall(r"\d+", date))))
    return pd.Period(parsed.date_obj, frequency) if parsed.date_obj and frequency else None


@cache
def _load_parser() -> Any:
    from dateparser.date import DateDataParser

    return DateDataParser(
        settings={
            "PARSERS": ["absolute-time"],
            "DATE_ORDER": "DMY",
            "REQUIRE_PARTS": ["month", "year"],
            "PREFER_DAY_OF_MONTH": "first",
            "RETURN_AS_TIMEZONE_AWARE": False,
        }
    )
