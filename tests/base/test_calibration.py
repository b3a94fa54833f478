"""Platt scaling."""

import random

import pytest

from hf_absa.inference.calibration import Calibration


def test_fit_recovers_parameters():
    expected, generator = Calibration(0.5, -0.4), random.Random(0)
    scores = [generator.random() for _ in range(20_000)]
    fitted = Calibration.fit(scores, [generator.random() < expected(score) for score in scores])
    assert fitted == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("is_correct", [True, False])
def test_fit_stays_finite_if_all_labels_are_equal(is_correct):
    assert 0.05 < Calibration.fit([0.6, 0.8, 1.0], [is_correct] * 3)(0.8) < 0.95


def test_calibration_has_inverse_and_handles_extreme_scores():
    calibration = Calibration(0.7, 0.3)
    assert calibration(0.5) == pytest.approx(0.5744, abs=1e-4)
    assert calibration.inverse(calibration(0.9)) == pytest.approx(0.9)
    assert calibration(0) == 0 and 0.99 < calibration(1) < 1
    assert [Calibration()(score) for score in (0, 0.3, 1)] == [0, 0.3, 1]
