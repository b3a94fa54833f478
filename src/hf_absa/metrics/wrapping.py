"""The adapter from a scoring function to an `evaluate` metric."""

from collections.abc import Callable
from typing import Any, ClassVar

import datasets
import evaluate

from hf_absa.data.examples import TUPLE_FIELDS


class TupleMetric(evaluate.Metric):
    """A metric script imports this module instead of the class, because `evaluate.load` selects the first class."""

    function: ClassVar[Callable[..., dict[str, float]]]

    def _info(self) -> evaluate.MetricInfo:
        tuples = datasets.List(TUPLE_FIELDS)
        return evaluate.MetricInfo(
            description=type(self).__doc__,
            citation="",
            inputs_description=type(self).function.__doc__,
            features=datasets.Features(predictions=tuples, references=tuples),
        )

    def add_batch(self, *, predictions: Any, references: Any) -> None:
        """Add one list of predicted tuples and one list of reference tuples for each text."""
        # `evaluate` stores its inputs in an Arrow table, which rejects missing and extra keys.
        predictions, references = (
            [[{key: item.get(key) for key in TUPLE_FIELDS} for item in row] for row in rows]
            for rows in (predictions, references)
        )
        super().add_batch(predictions=predictions, references=references)

    def add(self, *, prediction: Any, reference: Any) -> None:
        """Add the predicted and the reference tuples of one text."""
        self.add_batch(predictions=[prediction], references=[reference])

    def _compute(self, predictions: Any, references: Any, **options: Any) -> dict[str, float]:
        return type(self).function(list(predictions), list(references), **options)
