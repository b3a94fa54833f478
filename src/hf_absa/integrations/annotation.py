"""The columns that `add_tuples` appends, computed as `analyze` computes them, for any table library."""

from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Number
from typing import Any

import pandas as pd
import pyarrow as pa

from hf_absa.analysis.column_prediction import ColumnPredictor
from hf_absa.analysis.job import CHUNK_CHARACTERS, CHUNK_ROWS
from hf_absa.analysis.sentence_cache import Predictor
from hf_absa.batching import batch_by_size
from hf_absa.errors import InputError, InvalidValueError
from hf_absa.io.columns import select_text_column
from hf_absa.io.output import COLUMN_KEY, ROW_COLUMN, TUPLE_KEYS, TUPLES_COLUMN, resolve_added_names
from hf_absa.io.parquet import build_array, build_result_schema
from hf_absa.io.reviews import ColumnNames
from hf_absa.io.rows import Row
from hf_absa.schema import DIMENSIONS, MAX_TEXT_LENGTH, TASKS, validate_task

SOURCE_NAME = "add_tuples"


def load_model(model: Any, task: str, implicit: bool | None, **options: Any) -> Predictor:
    """Return the predictor for a model's name or a pipeline. As in `analyze`, it keeps implicit terms by default."""
    if not callable(model):
        from hf_absa.loading import load_predictor

        model = load_predictor(task, model and str(model), **options)
    elif names := [name for name, value in options.items() if value is not None]:
        raise InvalidValueError(f"`{names[0]}` applies to a model's name, but `model` is a loaded pipeline.")
    if implicit is None:
        implicit = getattr(model, "default_parameters", {}).get("implicit", bool(model.model.config.implicit_terms))
    return partial(model, implicit=implicit)


class ColumnLayout:
    """The text columns of a table, and the schema of its added columns, which is independent of the predictions."""

    def __init__(
        self,
        names: Sequence[str],
        task: str,
        text_column: ColumnNames,
        complaint_column: ColumnNames,
        praise_column: ColumnNames,
    ) -> None:
        if TASKS[validate_task(task)].has_given_aspects:
            raise InvalidValueError(
                f"The task {task} classifies given aspects. Call its pipeline on the table instead."
            )
        if TUPLES_COLUMN in names:
            raise InputError(
                SOURCE_NAME, f"the results would replace the column {TUPLES_COLUMN!r}. Rename or remove it."
            )
        polarities: dict[str, str | None] = {}
        for requested, polarity in ((text_column, None), (complaint_column, "negative"), (praise_column, "positive")):
            for alias in [requested] if isinstance(requested, str | int) else requested or ():
                name = select_text_column(SOURCE_NAME, names, str(alias))
                if polarities.get(name) not in (None, polarity):
                    raise InvalidValueError(f"{name!r} cannot be both a `complaint_column` and a `praise_column`.")
                polarities[name] = polarity
        self.column_polarities = polarities or {select_text_column(SOURCE_NAME, names, None): None}
        self.text_columns = [name for name in names if name in self.column_polarities]
        self.input_names = list(names)
        keys = [*TUPLE_KEYS, *(key for key in ("category", "kind", *DIMENSIONS) if key in TASKS[task].tuple_keys)]
        self.schema = build_result_schema(names, keys + [COLUMN_KEY] * (len(self.text_columns) > 1))

    def get_texts(self, row: Row) -> dict[str, str]:
        return row.columns

    def build_rows(self, columns: Mapping[str, Sequence[Any]]) -> list[Row]:
        """Validate the values of the text columns, and return them as rows of strings."""
        texts = [_convert_texts(name, columns[name]) for name in self.text_columns]
        return [
            Row(number, dict(zip(self.text_columns, cells, strict=True)), cells[0], sum(map(len, cells)))
            for number, cells in enumerate(zip(*texts, strict=True), 1)
        ]

    def explode_results(self, results: pa.Table, first_index: int = 0) -> tuple[list[int], pa.Table]:
        """Return the input row's index and the added columns for each tuple, and for each row that has no tuple."""
        rows = results[TUPLES_COLUMN].to_pylist()
        indices = [index for index, tuples in enumerate(rows) for _ in tuples or [None]]
        tuple_type = self.schema.field(TUPLES_COLUMN).type.value_type
        items = pa.array([item for tuples in rows for item in tuples or [None]], tuple_type)
        row_numbers = pa.array([first_index + index + 1 for index in indices], pa.int64())
        languages = results.drop_columns(TUPLES_COLUMN).take(pa.array(indices, pa.int64()))
        row_name, *key_names = resolve_added_names(self.input_names, [ROW_COLUMN, *tuple_type.names])
        arrays = [row_numbers, *languages.columns, *items.flatten()]
        return indices, pa.table(arrays, names=[row_name, *languages.column_names, *key_names])


class Annotator:
    """Predicts the added columns of consecutive batches. Each distinct sentence is predicted once."""

    def __init__(self, predict: Predictor, layout: ColumnLayout) -> None:
        self._predict = predict
        self._layout = layout
        self._predict_rows = ColumnPredictor(predict, layout)

    def __reduce__(self) -> tuple[Any, ...]:
        return Annotator, (self._predict, self._layout)

    def annotate_rows(self, rows: list[Row], on_progress: Any = lambda row_count: None) -> pa.Table:
        """Return a table with the layout's schema, and pass each finished chunk's row count to `on_progress`."""
        schema, batches = self._layout.schema, []
        for chunk in batch_by_size(rows, lambda row: row.size, CHUNK_ROWS, CHUNK_CHARACTERS):
            tuples, languages, support_flags = zip(*self._predict_rows(chunk), strict=True)
            arrays = list(map(build_array, (languages, support_flags, tuples), schema.types))
            batches.append(pa.record_batch(arrays, schema=schema))
            on_progress(len(chunk))
        return pa.Table.from_batches(batches, schema)

    def annotate_table(self, table: pa.Table, first_index: int = 0, explode: bool = False) -> pa.Table:
        """Return `table` with the added columns. `first_index` is its offset in the entire input."""
        columns = {name: table[name].to_pylist() for name in self._layout.text_columns}
        results = self.annotate_rows(self._layout.build_rows(columns))
        if explode:
            indices, results = self._layout.explode_results(results, first_index)
            table = table.take(pa.array(indices, pa.int64()))
        return pa.table([*table.columns, *results.columns], schema=pa.schema([*table.schema, *results.schema]))


def _convert_texts(name: str, values: Sequence[Any]) -> list[str]:
    """Convert missing values to empty strings. A number among strings is an answer that a spreadsheet parsed."""
    has_strings = any(isinstance(value, str) for value in values)
    texts = []
    for value in values:
        if not isinstance(value, str):
            is_missing = pd.isna(value) is True
            if not (is_missing or (has_strings and isinstance(value, Number))):
                reason = f"{name!r} contains {type(value).__name__} values. Pass a column of strings as `text_column`."
                raise InputError(SOURCE_NAME, reason)
            value = "" if is_missing else str(value)
        if len(value) > MAX_TEXT_LENGTH:
            reason = f"the text {value[:40]!r} in {name!r} has {len(value):,} characters"
            raise InputError(SOURCE_NAME, f"{reason}, and the limit is {MAX_TEXT_LENGTH:,}.")
        texts.append(value)
    return texts
