"""Add tuples to a Spark DataFrame. This needs the extra `spark`, and this package on every executor."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import pyarrow as pa

from hf_absa.analysis.sentence_cache import Predictor
from hf_absa.errors import import_extra
from hf_absa.integrations.annotation import Annotator, ColumnLayout, load_model
from hf_absa.io.reviews import ColumnNames


def add_tuples(
    frame: Any,
    text_column: ColumnNames = None,
    *,
    model: str | None = None,
    task: str = "aste",
    complaint_column: ColumnNames = None,
    praise_column: ColumnNames = None,
    implicit: bool | None = None,
    backend: str | None = None,
    device: str | None = None,
) -> Any:
    """Return a lazy DataFrame with the columns of `hf_absa.add_tuples`, which documents the other arguments.

    Args:
        frame: A `pyspark.sql.DataFrame`.
        model: A bundled model's name, a Hub id, or a directory that every executor can read.

    Raises:
        TypeError: If `model` is not a string.
        ValueError: If a text column is missing, the task has given aspects, or the column `tuples` exists.
    """
    if not isinstance(model, str | None):
        raise TypeError(f"`model` must be a name or a path as a string, not {type(model).__name__}.")
    layout = ColumnLayout(frame.columns, task, text_column, complaint_column, praise_column)
    added_schema = import_extra("pyspark.sql.pandas.types", "spark").from_arrow_schema(layout.schema)

    def annotate_partition(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        annotator = Annotator(_load_worker_model(model, task, implicit, backend, device), layout)
        for batch in batches:
            yield from annotator.annotate_table(pa.table(batch)).to_batches()

    return frame.mapInArrow(annotate_partition, type(added_schema)([*frame.schema, *added_schema]))


@lru_cache(maxsize=1)
def _load_worker_model(
    model: str | None, task: str, implicit: bool | None, backend: str | None, device: str | None
) -> Predictor:
    """Spark reuses a Python worker across partitions and pickles this function by name, so the cache persists."""
    return load_model(model, task, implicit, backend=backend, device=device)
