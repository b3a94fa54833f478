"""The column layout that the writers of all formats share."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from hf_absa.io.columns import normalize_name
from hf_absa.io.rows import Reader, Row, RowResult

#: The version of the output layout. Parquet and xlsx files record it under `VERSION_KEY`.
FORMAT_VERSION = 1
VERSION_KEY = "hf_absa.format_version"
TUPLES_COLUMN = "tuples"
ROW_COLUMN = "row"
#: The columns for `RowResult.language` and `RowResult.is_supported`.
LANGUAGE_COLUMNS = ("detected_language", "language_supported")
#: The tuple keys that Parquet files and spreadsheets always have, even if no tuple is predicted.
TUPLE_KEYS = ("aspect", "aspect_start", "aspect_end", "opinion", "opinion_start", "opinion_end", "polarity", "score")
#: The tuple key that names the tuple's text column. It is present only if a run has several text columns.
COLUMN_KEY = "column"
#: Prepended to the name of an added column that collides with an input column, such as `score`.
COLLISION_PREFIX = "tuple_"
SPREADSHEET_SUFFIXES = (".csv", ".xlsx")

Results = Iterable[tuple[Row, RowResult]]


class OutputTable(NamedTuple):
    """The data that a writer serialises. `results` is consumed once."""

    reader: Reader
    column_types: dict[str, set[type]]
    tuple_keys: list[str]
    results: Results

    def resolve_column_names(self, names: Iterable[str]) -> Iterator[str]:
        return resolve_added_names(self.column_types, names)

    def get_input_cells(self, row: Row) -> list[Any]:
        return [row.value if name == self.reader.text_column else row.columns.get(name) for name in self.column_types]

    def iter_spreadsheet_rows(self) -> Iterator[list[Any]]:
        """Yield the header, then one row per tuple. An input row without tuples is yielded once."""
        yield [*self.column_types, *self.resolve_column_names((ROW_COLUMN, *LANGUAGE_COLUMNS, *self.tuple_keys))]
        for row_number, (row, (tuples, language, is_supported)) in enumerate(self.results, 1):
            cells = [*self.get_input_cells(row), row_number, language, is_supported]
            yield from ([*cells, *map(item.get, self.tuple_keys)] for item in tuples or [{}])


def resolve_added_names(input_names: Iterable[str], names: Iterable[str]) -> Iterator[str]:
    """Yield the `names` of added columns, each prefixed until it differs from every input column."""
    normalized_names = set(map(normalize_name, input_names))
    for name in names:
        while name in normalized_names:
            name = COLLISION_PREFIX + name
        yield name


def is_spreadsheet_number(value: Any) -> bool:
    """Return whether Excel, which stores 15 significant digits, can represent `value` as a number."""
    return (type(value) is int and abs(value) < 10**15) or (type(value) is float and math.isfinite(value))
