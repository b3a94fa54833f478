"""The `evaluate` metric `tuple_f1`."""

from hf_absa.metrics import wrapping
from hf_absa.metrics.tuples import score_tuples


class TupleF1(wrapping.TupleMetric):
    """Precision, recall and F1 of sentiment tuples."""

    function = score_tuples
