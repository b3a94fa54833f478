"""Date parsing: formats, precision, field order and unreadable cells."""

import pandas as pd
import pytest

from hf_absa.errors import InputError
from hf_absa.io.dates import parse_dates, strip_time


def parse_cells(*cells, order=None):
    first_rows = {strip_time(cell): row for row, cell in enumerate(cells, 1)}
    periods = parse_dates(first_rows, order, "in.csv", "date")
    return [periods.get(strip_time(cell)) for cell in cells]


def parse_days(*cells, order=None):
    return list(map(str, parse_cells(*cells, order=order)))


@pytest.mark.parametrize(
    "cell",
    [
        *("2025-01-31", "2025/1/31", "20250131", "202501311015", "20250131T101500Z", "2025年1月31日"),
        *("2025-01-31T23:59:59.5-07:00", "2025-01-31 9:05Z", "2025/01/31 3:45:12 PM GMT-5", "2025-01-31 23:30 EST"),
        *("31-01-2025 9:47", "1/31/25", "31.01.2025", "Fri, 31/01/2025", "31-Jan-25", "31 JANUARY 2025"),
        *("January 31st, 2025 at 3:05 PM", "Fri Jan 31 20:19:24 +0000 2025", "Fri, 31 Jan 2025 23:30:00 PST"),
        *("Reviewed in Canada on January 31, 2025", "31. Januar 2025 um 10:15 Uhr", "31 de enero de 2025"),
        *("1738366200", "1738366200000", "1738366200000.0", "1738366200000000000", "45688", "45688.75"),
    ],
)
def test_parse_dates_accepts_day_format(cell):
    assert parse_cells(cell, "", "n/a") == [pd.Period("2025-01-31", "D"), None, None]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2025-Q3", "Q3 2025", "2025q3"], pd.Period("2025-07-01", "Q")),
        (["2025-W05", "2025W05", "W5 2025"], pd.Period("2025-01-27", "W")),
        (["2025-01", "01/2025", "202501", "Jan 2025", "Jan-25"], pd.Period("2025-01", "M")),
        (["2025", "2025.0"], pd.Period("2025", "Y")),
        (["3. Okt. 2025"], pd.Period("2025-10-03", "D")),
    ],
)
def test_parse_dates_keeps_precision(cells, expected):
    assert parse_cells(*cells) == [expected] * len(cells)


@pytest.mark.parametrize("cell", ["2 weeks ago", "2025-02-30", "2025-13", "2025-W60", "T3 2025", "Jan 25", "7", "0000"])
def test_parse_dates_maps_unreadable_cell_to_none(cell):
    assert parse_dates({"2025-01-31": 1, cell: 2}, None, "in.csv", "date")[cell] is None


def test_parse_dates_infers_field_order_or_uses_argument():
    assert parse_days("01/02/2025", "13/02/2025", "2025-03-04") == ["2025-02-01", "2025-02-13", "2025-03-04"]
    assert parse_days("01/02/2025", "02/13/2025") == ["2025-01-02", "2025-02-13"]
    assert parse_days("07/07/2025") == ["2025-07-07"]
    assert parse_days("01/02/2025", order="mdy") == parse_days("25-01-02", order="ymd") == ["2025-01-02"]


@pytest.mark.parametrize(
    ("cells", "order", "message"),
    [
        (["2025-01-01", "01/02/2025"], None, r"row 2: .*'dmy'` \(2025-02-01\) or `date_order='mdy'` \(2025-01-02\)"),
        (["25-01-02"], None, "is ambiguous"),
        (["Sat 01/02/2025"], None, "is ambiguous"),
        (["13/02/2025", "02/13/2025"], None, "row 2: .* than '13/02/2025' in row 1"),
        (["13/02/2025"], "mdy", "than `date_order='mdy'`"),
        (["2025-01-01", "4.5", "3.5"], None, "row 2: '4.5' in the column 'date' is not a date, nor are most"),
        (["", "Watch"], None, "contains no dates"),
    ],
)
def test_parse_dates_rejects_ambiguous_or_unreadable_column(cells, order, message):
    with pytest.raises(InputError, match=message):
        parse_cells(*cells, order=order)
