"""Bootstrap estimates on degenerate inputs, and their reproducibility."""

import numpy as np
import pytest

from hf_absa.metrics import bootstrap

COUNTS = np.array([[index % 3, 2] for index in range(50)], dtype=float)


@pytest.mark.parametrize(("counts", "expected"), [([[1.0, 4.0]], 0.25), ([[0.0, 0.0]] * 3, 0)])
def test_estimate_score_handles_single_text_and_zero_denominator(counts, expected):
    assert bootstrap.estimate_score(np.array(counts)) == (expected,) * 3


def test_estimate_score_is_seeded_and_independent_of_batch_size(monkeypatch):
    expected = bootstrap.estimate_score(COUNTS)
    monkeypatch.setattr(bootstrap, "_MAX_BATCH_INDICES", 1000)
    assert bootstrap.estimate_score(COUNTS) == expected


def test_estimate_difference_is_zero_for_equal_counts():
    assert bootstrap.estimate_difference(COUNTS, COUNTS, np.sqrt) == ((0, 0, 0), 1)
