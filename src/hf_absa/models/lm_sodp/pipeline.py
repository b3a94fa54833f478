"""The LM-SODP pipeline."""

from hf_absa.pipelines.pipeline import AbsaPipeline


class LmSodpPipeline(AbsaPipeline):
    """Extracts tuples by a vote over views. A tuple's score is the fraction of the decoded views that contain it.

    Args:
        num_views: Use only this many of the highest-ranked element orders.
        early_exit: Skip a sentence's remaining views once they cannot change its tuples. With `False`, or a
            `threshold` above 0, all views are decoded.
    """

    method_parameters = ("num_views", "early_exit")
