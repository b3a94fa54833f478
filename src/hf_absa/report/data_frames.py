"""Read the output of `analyze`, or a pipeline's results, from a DataFrame."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hf_absa.errors import InputError
from hf_absa.io.cells import unescape_formula
from hf_absa.io.output import TUPLES_COLUMN
from hf_absa.io.rows import Reader, Row

SOURCE_NAME = "DataFrame"


class DataFrameReader(Reader[str]):
    """The rows of `frame`, with the Python types of a parsed output file. A row's `line` is its 1-based position.

    Raises:
        InputError: `frame` has duplicate column names, or neither the column `tuples` nor one row per tuple.
    """

    unit = "row"

    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__(SOURCE_NAME)
        self._frame = frame
        self.names = [str(name) for name in frame.columns]
        self.text_column = TUPLES_COLUMN if TUPLES_COLUMN in self.names else "aspect_start"
        if self.text_column not in self.names:
            advice = "Add it, as in df['tuples'] = pipeline('aste')(df['review'].tolist(), implicit=True)."
            raise InputError(SOURCE_NAME, f"the column {TUPLES_COLUMN!r} is missing. {advice}")
        if len(set(self.names)) < len(self.names):
            raise InputError(SOURCE_NAME, "several columns have the same name. Rename or remove them.")

    def __iter__(self) -> Iterator[Row]:
        is_nested = self.text_column == TUPLES_COLUMN
        for position, values in enumerate(self._frame.itertuples(index=False, name=None), 1):
            cells = [_convert_value(value) for value in values]
            if not is_nested:
                # `pd.read_csv` keeps the apostrophe that `analyze` writes before a formula.
                cells = [unescape_formula(cell) if isinstance(cell, str) else cell for cell in cells]
            columns = dict(zip(self.names, cells, strict=True))
            value = columns[self.text_column]
            yield Row(position, columns, [] if is_nested and value is None else value, 0)


def _convert_value(value: Any) -> Any:
    """Convert arrays to lists and missing values to `None`. pandas stores a nullable integer as a float."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return {key: _convert_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_convert_value(item) for item in value]
    if pd.isna(value) is True:
        return None
    value = value.item() if isinstance(value, np.generic) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value
