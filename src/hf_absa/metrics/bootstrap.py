"""Bootstrap confidence intervals and paired tests, for a score that is a ratio of sums over texts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_RESAMPLE_COUNT = 2000
#: The maximum number of resampled indices in memory.
_MAX_BATCH_INDICES = 2**20

Transform = Callable[[np.ndarray], np.ndarray]


class Estimate(NamedTuple):
    """A value and its 95% percentile interval."""

    value: float
    low: float
    high: float


class Difference(NamedTuple):
    """The second score minus the first, and the two-sided p-value under the null hypothesis of equal scores."""

    estimate: Estimate
    p_value: float


def estimate_score(counts: np.ndarray, transform: Transform = np.asarray) -> Estimate:
    """Estimate `transform(numerator / denominator)`. `counts` is `[num_texts, 2]`: each text's term of both sums."""
    return _run_bootstrap(lambda indices: transform(_compute_ratio(counts, indices)), len(counts))[0]


def estimate_difference(first: np.ndarray, second: np.ndarray, transform: Transform = np.asarray) -> Difference:
    """Estimate the difference between the scores of two `counts` arrays on the same resamples."""
    estimate, differences = _run_bootstrap(
        lambda indices: transform(_compute_ratio(second, indices)) - transform(_compute_ratio(first, indices)),
        len(first),
    )
    tail_count = int(min((differences <= 0).sum(), (differences >= 0).sum()))
    return Difference(estimate, min(1.0, 2 * (tail_count + 1) / (_RESAMPLE_COUNT + 1)))


def _compute_ratio(counts: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return counts[indices, 0].sum(-1) / np.maximum(counts[indices, 1].sum(-1), 1)


def _run_bootstrap(statistic: Transform, text_count: int) -> tuple[Estimate, np.ndarray]:
    from scipy.stats import bootstrap

    # SciPy requires two observations, and duplicating a single text does not change a ratio.
    indices = np.arange(text_count) if text_count > 1 else np.array([0, 0])
    result = bootstrap(
        (indices,),
        lambda resamples, axis: statistic(resamples),
        n_resamples=_RESAMPLE_COUNT,
        batch=max(1, _MAX_BATCH_INDICES // len(indices)),
        method="percentile",
        rng=0,
    )
    return Estimate(*map(float, (statistic(indices), *result.confidence_interval))), result.bootstrap_distribution
