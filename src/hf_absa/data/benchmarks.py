"""Labelled data as a `DatasetDict`."""

import logging
import os

from datasets import DatasetDict

from hf_absa.data.examples import build_dataset
from hf_absa.data.loading import load_source
from hf_absa.data.splits import SPLITS
from hf_absa.errors import InvalidValueError, LabelError

logger = logging.getLogger(__name__)


def load_benchmark(name: str | os.PathLike[str]) -> DatasetDict:
    """Load labelled data. Canonical rows are returned unchanged, and other data is converted as by `read_labels`.

    Args:
        name: A benchmark such as `"aste-v2/14res"`, or any other source that `read_labels` accepts.

    Returns:
        A dataset for each split, with the columns `id`, `text` and `tuples`.

    Raises:
        FileNotFoundError: If the source does not exist.
        ValueError: If the labels are invalid. The message lists every error with its row.
    """
    try:
        labels = load_source(name, keep_canonical=True)
    except LabelError as error:  # Its message suggests `skip_errors`, which is not a parameter of this function.
        raise InvalidValueError("\n".join(str(issue) for issue in error.problems if issue.is_error)) from None
    for issue in labels.problems:
        logger.warning("%s", issue)
    ordered_splits = dict.fromkeys(split for split in (*SPLITS, *labels.splits) if split in labels.splits)
    return DatasetDict({split: build_dataset(labels.splits[split]) for split in ordered_splits})
