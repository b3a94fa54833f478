"""Select the period of the trends, and compute the trends and their change points."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

import pandas as pd

from hf_absa.report import rates
from hf_absa.report.store import IS_ANALYZED, ReviewStore


class _Unit(NamedTuple):
    frequency: str
    #: The most periods that a chart shows before the next unit is selected.
    max_count: int
    key_format: str
    label_format: str


UNITS = {
    "day": _Unit("D", 31, "%Y-%m-%d", "%d %b %Y"),
    "week": _Unit("W", 26, "%G-W%V", "%d %b %Y"),
    "month": _Unit("M", 36, "%Y-%m", "%b %Y"),
    "quarter": _Unit("Q", 40, "%Y-Q{quarter}", "Q{quarter} %Y"),
    "year": _Unit("Y", 300, "%Y", "%Y"),
}
#: The share in a period with fewer reviews is too uncertain to show a trend.
MIN_REVIEWS = 30
_FREQUENCIES = [unit.frequency for unit in UNITS.values()]
#: This fraction of the reviews may be outliers: at each end of the span, or with dates coarser than the unit.
_OUTLIER_FRACTION = 0.01
_MIN_PERIOD_COUNT = 4


class Timeline(NamedTuple):
    """The periods of a report's trends.

    Attributes:
        unit: A key of `UNITS`.
        periods: Each period that has reviews, in order, by its key: `2025-01-31`, `2025-W05`, `2025-01` or `2025-Q1`.
        charted_keys: The keys of `periods`, without distant outliers such as a placeholder date.
        span: The first and the last date of the charted periods, as text.
    """

    unit: str
    periods: dict[str, pd.Period]
    charted_keys: list[str]
    span: str

    def format_period(self, key: str) -> str:
        """Return the label of a period. That of a week is its first day."""
        return _format_date(self.periods[key], UNITS[self.unit].label_format)


def assign_periods(store: ReviewStore, dates: Mapping[str, pd.Period]) -> Timeline | None:
    """Set the `date`, `month` and `period` of each review. Return `None` if no analysed review has a date."""
    counts: Counter[pd.Period] = Counter()
    for date, count in store.connection.execute(f"SELECT date, COUNT(*) FROM reviews WHERE {IS_ANALYZED} GROUP BY 1"):
        if date in dates:
            counts[dates[date]] += count
    if not counts:
        store.connection.execute("UPDATE reviews SET date = NULL")
        return None
    unit = select_unit(counts)
    frequency, _, key_format, _ = UNITS[unit]
    periods = {
        date: date.asfreq(frequency, "start") for date in counts if _get_rank(date) <= _FREQUENCIES.index(frequency)
    }
    keys = {date: _format_key(period, key_format) for date, period in periods.items()}
    store.map_column("reviews", "date", "period", {cell: keys[date] for cell, date in dates.items() if date in keys})
    store.map_column("reviews", "date", "month", {cell: _format_key(date, "%Y-%m") for cell, date in dates.items()})
    own_keys = {cell: _format_key(date, _get_unit(date).key_format) for cell, date in dates.items()}
    store.map_column("reviews", "date", "date", own_keys)

    first, last = (date.asfreq(frequency, "start").ordinal for date in _find_span(counts))
    margin = max(last - first, _MIN_PERIOD_COUNT)
    charted = [date for date, period in periods.items() if first - margin <= period.ordinal <= last + margin]
    charted.sort(key=lambda date: date.start_time)
    span = dict.fromkeys(_format_date(date, _get_unit(date).label_format) for date in (charted[0], charted[-1]))
    periods_by_key = dict(sorted((keys[date], period) for date, period in periods.items()))
    return Timeline(unit, periods_by_key, sorted({keys[date] for date in charted}), " to ".join(span))


def select_unit(counts: Mapping[pd.Period, int]) -> str:
    """Return the finest key of `UNITS` that suits the span, the precision and the number of the dates in `counts`."""
    total, names = sum(counts.values()), list(UNITS)
    first, last = _find_span(counts)
    # Spreadsheets store a month as its first day.
    is_monthly = len(counts) > 1 and all(_get_rank(date) == 0 and date.day == 1 for date in counts)
    lengths = [last.asfreq(name, "start").ordinal - first.asfreq(name, "start").ordinal + 1 for name in _FREQUENCIES]
    for rank in range(names.index("month") if is_monthly else 0, len(names) - 1):
        coarser_count = sum(count for date, count in counts.items() if _get_rank(date) > rank)
        is_sparse = total / lengths[rank] < MIN_REVIEWS and lengths[rank + 1] >= _MIN_PERIOD_COUNT
        is_valid = lengths[rank] <= UNITS[names[rank]].max_count and coarser_count <= _OUTLIER_FRACTION * total
        if is_valid and (not is_sparse or names[rank] == "quarter"):
            return names[rank]
    return names[-1]


def compute_trends(store: ReviewStore, topics: pd.DataFrame, key: str) -> pd.DataFrame:
    """Return the rate of each of `topics` in each `month` or `period`, as `key` names."""
    return rates.add_rates(store.count_topics_by(topics, key))


def compute_changes(store: ReviewStore, trends: pd.DataFrame, key: str) -> pd.DataFrame:
    """Return the significant changes in a result of `compute_trends`, overall and within each value."""
    topics = trends[rates.TOPIC].drop_duplicates()
    has_values = store.query_value(f"SELECT MIN(value) < MAX(value) FROM reviews WHERE {IS_ANALYZED}")
    by_value = store.count_topics_by(topics, "value", key).rename(columns={key: "period"}) if has_values else None
    return rates.find_change_points(trends.rename(columns={key: "period"}), by_value)


def _find_span(counts: Mapping[pd.Period, int]) -> tuple[pd.Period, pd.Period]:
    """Return the first and the last date, without the outliers at each end."""
    dates = sorted(counts, key=lambda date: date.start_time)
    outlier_count = _OUTLIER_FRACTION * sum(counts.values())
    cumulative_counts = list(accumulate(counts[date] for date in dates))
    first_index = bisect_right(cumulative_counts, outlier_count)
    return dates[first_index], dates[bisect_left(cumulative_counts, cumulative_counts[-1] - outlier_count)]


def _get_rank(date: pd.Period) -> int:
    return _FREQUENCIES.index(date.freqstr[0])


def _get_unit(date: pd.Period) -> _Unit:
    return list(UNITS.values())[_get_rank(date)]


def _format_key(period: pd.Period, pattern: str) -> str:
    start = period.start_time
    return start.strftime(pattern.format(quarter=start.quarter))


def _format_date(period: pd.Period, pattern: str) -> str:
    return _format_key(period, pattern).lstrip("0")
