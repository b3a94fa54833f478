"""Read Parquet files and Hub datasets, and write Parquet. Values keep their types."""

import datetime
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hf_absa.batching import batch_by_size
from hf_absa.errors import InputError
from hf_absa.io.cells import format_cell
from hf_absa.io.columns import format_choices, select_text_column
from hf_absa.io.output import (
    FORMAT_VERSION,
    LANGUAGE_COLUMNS,
    TUPLES_COLUMN,
    VERSION_KEY,
    OutputTable,
    resolve_added_names,
)
from hf_absa.io.rows import InputFile, Reader, Row
from hf_absa.text.sentences import replace_surrogates

_READ_BATCH_SIZE = 1000
_READ_BUFFER_BYTES = 1 << 20
_MAX_GROUP_ROWS = 10_000
_MAX_GROUP_CHARACTERS = 10_000_000
#: A column with any other combination of Python types is written as strings.
_ARROW_TYPES = {
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
    frozenset({datetime.date}): pa.date32(),
    frozenset({datetime.datetime}): pa.timestamp("us"),
    frozenset({datetime.date, datetime.datetime}): pa.timestamp("us"),
}


class ArrowReader(Reader[object]):
    """The rows of the Arrow batches that `read_batches` returns."""

    unit = "row"

    def __init__(
        self, source: object, schema: pa.Schema, read_batches: Callable[[], Iterable[Any]], text_column: str | None
    ) -> None:
        super().__init__(source)
        self.schema = schema
        self.names = schema.names
        if len(set(self.names)) < len(self.names):
            raise self.make_error(f"two columns have the same name: {format_choices(self.names)}. Rename one of them.")
        self.text_column = select_text_column(source, self.names, text_column)
        self._read_batches = read_batches

    def __iter__(self) -> Iterator[Row]:
        row_number = 1
        try:
            for batch in self._read_batches():
                mean_size = batch.nbytes // max(batch.num_rows, 1)
                for columns in self._convert_batch(batch, row_number):
                    yield Row(row_number, columns, columns[self.text_column], mean_size)
                    row_number += 1
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise self.make_error(f"cannot read the batch that starts at this row ({error}).", row_number) from error

    def _convert_batch(self, batch: Any, first_row_number: int) -> list[dict[str, Any]]:
        try:
            return batch.to_pylist()
        except OverflowError:
            for index, name in product(range(batch.num_rows), self.names):
                try:
                    batch[name][index].as_py()
                except OverflowError as error:
                    reason = f"{name!r} has a date or duration outside the years 1 to 9999. Correct or remove it."
                    raise self.make_error(reason, first_row_number + index) from error
            raise


def open_parquet(file: InputFile, text_column: str | None) -> ArrowReader:
    def read_batches() -> Iterator[pa.RecordBatch]:
        # The default settings load an entire row group, which can be the entire file.
        with pq.ParquetFile(file.path, buffer_size=_READ_BUFFER_BYTES, pre_buffer=False) as parquet_file:
            yield from parquet_file.iter_batches(_READ_BATCH_SIZE, use_threads=False)

    try:
        schema = pq.read_schema(file.path)
    except pa.ArrowException as error:
        raise InputError(file, f"not a Parquet file ({error}).") from error
    return ArrowReader(file, schema, read_batches, text_column)


def open_hub_dataset(name: str, text_column: str | None, split: str | None) -> ArrowReader:
    """Download `org/name` or `org/name:subset` to the `datasets` cache, and open one split."""
    from datasets import load_dataset
    from datasets.exceptions import DatasetsError

    repo_id, _, subset = name.partition(":")
    try:
        splits = load_dataset(repo_id, subset or None)
    except (DatasetsError, OSError, RuntimeError, ValueError) as error:
        raise InputError(name, f"no such file, and it does not load as a Hub dataset: {error}") from error
    if split is None and len(splits) == 1:
        (split,) = splits
    if split not in splits:
        raise InputError(name, f"pass `split` with one of: {format_choices(list(map(str, splits)))}.")
    dataset = splits[split].with_format("arrow")
    return ArrowReader(name, dataset.data.schema, lambda: dataset.iter(_READ_BATCH_SIZE), text_column)


def write_parquet(path: Path, table: OutputTable) -> None:
    input_schema = table.reader.schema or pa.schema(
        (replace_surrogates(name), _ARROW_TYPES.get(frozenset(types - {type(None)}), pa.string()))
        for name, types in table.column_types.items()
    )
    # pandas restores nullable types and the index from the input's metadata.
    metadata = (input_schema.metadata or {}) | {VERSION_KEY.encode(): str(FORMAT_VERSION)}
    schema = pa.schema([*input_schema, *build_result_schema(table.column_types, table.tuple_keys)], metadata=metadata)
    with path.open("wb") as file, pq.ParquetWriter(file, schema) as writer:
        for group in batch_by_size(table.results, lambda pair: pair[0].size, _MAX_GROUP_ROWS, _MAX_GROUP_CHARACTERS):
            rows = [
                [*table.get_input_cells(row), language, is_supported, tuples]
                for row, (tuples, language, is_supported) in group
            ]
            arrays = list(map(build_array, zip(*rows, strict=True), schema.types))
            writer.write_batch(pa.record_batch(arrays, schema=schema))


def build_result_schema(input_names: Iterable[str], tuple_keys: Iterable[str]) -> pa.Schema:
    """Return the schema of the added columns: the language, whether it is supported, and the tuples."""
    language_fields = map(pa.field, resolve_added_names(input_names, LANGUAGE_COLUMNS), (pa.string(), pa.bool_()))
    tuple_type = pa.struct([(key, _get_key_type(key)) for key in tuple_keys])
    return pa.schema([*language_fields, pa.field(TUPLES_COLUMN, pa.list_(tuple_type))])


def _get_key_type(key: str) -> pa.DataType:
    if key.endswith(("_start", "_end")):
        return pa.int64()
    return pa.float64() if key in ("score", "valence", "arousal") else pa.string()


def build_array(values: tuple[Any, ...], data_type: pa.DataType) -> pa.Array:
    if data_type == pa.string():
        values = tuple(value if value is None else format_cell(value) for value in values)
    elif pa.types.is_timestamp(data_type):
        combine, midnight = datetime.datetime.combine, datetime.time()
        values = tuple(combine(value, midnight) if type(value) is datetime.date else value for value in values)
    try:
        return pa.array(values, data_type)
    except UnicodeEncodeError:
        return pa.array(_replace_nested_surrogates(values), data_type)


def _replace_nested_surrogates(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _replace_nested_surrogates(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_replace_nested_surrogates, value))
    return replace_surrogates(value) if isinstance(value, str) else value
