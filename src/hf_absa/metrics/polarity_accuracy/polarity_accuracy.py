"""The `evaluate` metric `polarity_accuracy`."""

from hf_absa.metrics import wrapping
from hf_absa.metrics.aspects import score_polarities


class PolarityAccuracy(wrapping.TupleMetric):
    """Accuracy and macro-F1 of the polarities of given aspects."""

    function = score_polarities
