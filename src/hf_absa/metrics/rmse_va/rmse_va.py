"""The `evaluate` metric `rmse_va`."""

from hf_absa.metrics import wrapping
from hf_absa.metrics.aspects import score_valence_arousal


class RmseVa(wrapping.TupleMetric):
    """RMSE_VA and Pearson correlations of the valence and arousal of given aspects."""

    function = score_valence_arousal
