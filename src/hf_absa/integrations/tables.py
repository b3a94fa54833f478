"""`add_tuples`, and its implementations for pandas and `datasets`."""

import math
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import pandas as pd
import pyarrow as pa
from tqdm.auto import tqdm

from hf_absa.analysis.fingerprint import compute_fingerprint
from hf_absa.analysis.job import CHUNK_ROWS
from hf_absa.analysis.sentence_cache import Predictor
from hf_absa.errors import InvalidValueError
from hf_absa.integrations.annotation import Annotator, ColumnLayout, load_model
from hf_absa.io.reviews import ColumnNames

_NULLABLE_DTYPES = {
    pa.string(): pd.StringDtype(na_value=math.nan),
    pa.int64(): pd.Int64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
}


def add_tuples(
    data: Any,
    text_column: ColumnNames = None,
    *,
    model: Any = None,
    task: str | None = None,
    explode: bool = False,
    complaint_column: ColumnNames = None,
    praise_column: ColumnNames = None,
    implicit: bool | None = None,
    backend: str | None = None,
    device: Any = None,
    num_proc: int | None = None,
    progress: bool = True,
) -> Any:
    """Return `data` with the columns `detected_language`, `language_supported` and `tuples`, as `analyze` writes them.

    Args:
        data: A `pandas.DataFrame` or a `datasets.Dataset`, which is not modified. A missing text is a blank review.
        text_column: The column of reviews, or several columns. By default, detected from the column names.
        model: A bundled model's name, a Hub id, a directory or a pipeline. By default, selected by each row's language.
        task: The default is the task of a pipeline, and otherwise `aste`.
        explode: Return one row per tuple, with a column per key and the 1-based `row`. A row with no tuple is kept.
        complaint_column: Text columns whose question asks for complaints.
        praise_column: Text columns whose question asks for praise.
        implicit: Keep tuples with an implicit term. By default, true if the model predicts them.
        backend: `"onnx"` or `"torch"`. The default is the fastest for the device.
        device: The default is a CUDA GPU if one is available.
        num_proc: For a `Dataset`, the number of processes.
        progress: Whether to show a progress bar.

    Raises:
        TypeError: If `data` has another type.
        ValueError: If an argument is invalid, a text column is missing or does not contain strings, a text exceeds the
            length limit, or the column `tuples` exists.
    """
    if isinstance(data, pd.DataFrame):
        if num_proc is not None:
            raise InvalidValueError("`num_proc` applies only to a datasets.Dataset.")
        names, annotate = list(map(str, data.columns)), _annotate_frame
    else:
        from datasets import Dataset

        if not isinstance(data, Dataset):
            advice = "Select one split of a DatasetDict, and use hf_absa.integrations.spark.add_tuples for Spark."
            raise TypeError(f"Expected a pandas DataFrame or a Dataset, but got {type(data).__name__}. {advice}")
        names, annotate = data.column_names, partial(_annotate_dataset, num_proc=num_proc)
    model_task = getattr(model, "task", task or "aste")
    if task not in (None, model_task):
        raise InvalidValueError(f"`task` is {task}, but `model` is a pipeline for {model_task}.")
    layout = ColumnLayout(names, model_task, text_column, complaint_column, praise_column)
    load_predictor = partial(load_model, model, model_task, implicit, backend=backend, device=device)
    return annotate(data, layout, load_predictor, explode, progress)


def _annotate_frame(
    frame: pd.DataFrame, layout: ColumnLayout, load_predictor: Callable[[], Predictor], explode: bool, progress: bool
) -> pd.DataFrame:
    """Only the added columns pass through Arrow, so the input's index and types are unchanged."""
    rows = layout.build_rows(
        {name: frame.iloc[:, layout.input_names.index(name)].tolist() for name in layout.text_columns}
    )
    annotator = Annotator(load_predictor(), layout)
    with tqdm(desc="Analyzing", total=len(rows), unit=" rows", smoothing=0, disable=not progress) as bar:
        results = annotator.annotate_rows(rows, bar.update)
    if explode:
        indices, results = layout.explode_results(results)
        frame = frame.take(indices)
    return frame.assign(**{name: _convert_column(results[name]) for name in results.column_names})


def _convert_column(column: pa.ChunkedArray) -> Any:
    # `to_pandas` would convert the tuples' nullable offsets to floats, and pandas cannot read its own Parquet metadata
    # for a nested `ArrowDtype`.
    if pa.types.is_list(column.type):
        return pd.Series(column.to_pylist(), dtype=object).array
    return column.to_pandas(types_mapper=_NULLABLE_DTYPES.get).array


def _annotate_dataset(
    dataset: Any,
    layout: ColumnLayout,
    load_predictor: Callable[[], Predictor],
    explode: bool,
    progress: bool,
    num_proc: int | None,
) -> Any:
    from datasets import Dataset, Features
    from datasets.fingerprint import Hasher
    from datasets.utils import are_progress_bars_disabled, disable_progress_bars, enable_progress_bars

    predict = load_predictor()
    empty_results = layout.schema.empty_table()
    added_schema = layout.explode_results(empty_results)[1].schema if explode else layout.schema
    features = Features({**dataset.features, **Features.from_arrow_schema(added_schema)})
    if not len(dataset):  # `map` returns an empty dataset unchanged.
        return Dataset.from_dict({name: [] for name in features}, features)
    # The default fingerprint would hash the pickled pipeline, and omit the version of this package.
    key = [dataset._fingerprint, compute_fingerprint(predict), layout.column_polarities, explode, version("hf-absa")]
    hides_bars = not (progress or are_progress_bars_disabled())
    if hides_bars:
        disable_progress_bars()
    try:
        result = dataset.with_format("arrow").map(
            partial(_annotate_batch, Annotator(predict, layout), explode),
            with_indices=True,
            batched=True,
            batch_size=CHUNK_ROWS,
            features=features,
            num_proc=num_proc,
            new_fingerprint=Hasher.hash(key),
            desc="Analyzing",
        )
    finally:
        if hides_bars:
            enable_progress_bars()
    return result.with_format(None)


def _annotate_batch(annotator: Annotator, explode: bool, table: pa.Table, indices: list[int]) -> pa.Table:
    return annotator.annotate_table(table, indices[0], explode)
