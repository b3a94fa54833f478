"""The `evaluate` metric `continuous_f1`."""

from hf_absa.metrics import wrapping
from hf_absa.metrics.continuous import score_continuous


class ContinuousF1(wrapping.TupleMetric):
    """DimABSA's continuous F1 of tuples with a valence and an arousal."""

    function = score_continuous
