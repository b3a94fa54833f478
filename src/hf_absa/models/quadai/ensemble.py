"""Fitting and evaluation of the ensemble's combiners, which are linear in the features of `build_features`."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from hf_absa.errors import InvalidValueError, import_extra
from hf_absa.metrics.aspects import score_valence_arousal
from hf_absa.models.quadai.configuration import QuadAiConfig
from hf_absa.schema import DIMENSIONS, SCALE

_VADER_SCORES = ("compound", "pos", "neu", "neg")
_RIDGE_PENALTIES = np.logspace(-5, 1, 13)
_GRID_STEPS = 10


def mix_heads(head_outputs: np.ndarray, regression_weight: float) -> np.ndarray:
    return (regression_weight * head_outputs[:, 0] + (1 - regression_weight) * head_outputs[:, 1]).clip(*SCALE)


@cache
def _load_vader() -> Any:
    return import_extra("vaderSentiment.vaderSentiment", "quadai").SentimentIntensityAnalyzer()


def build_features(outputs: np.ndarray, texts: Sequence[str], use_vader: bool) -> np.ndarray:
    """Convert `[members, queries, 2]` to `[queries, 2, features]`: the outputs, optional VADER scores, and a 1."""
    scores = {text: _load_vader().polarity_scores(text) for text in set(texts)} if use_vader else {}
    text_features = np.array([[*(scores[text][name] for name in _VADER_SCORES * use_vader), 1.0] for text in texts])
    return np.concatenate([outputs.transpose(1, 2, 0), np.stack([text_features] * outputs.shape[2], axis=1)], axis=2)


def fit_combiner(combiner: str, features: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """Return the weights, `[2, features]`. Only `ridge` supports VADER features."""
    if combiner == "ridge":
        # scikit-learn's `alpha` is relative to the sum of squared errors, and `_RIDGE_PENALTIES` to their mean.
        ridge = import_extra("sklearn.linear_model", "quadai").RidgeCV(alphas=len(gold) * _RIDGE_PENALTIES)
        fits = (ridge.fit(features[:, dimension, :-1], gold[:, dimension]) for dimension in range(len(DIMENSIONS)))
        return np.array([[*fit.coef_, fit.intercept_] for fit in fits])
    member_count = features.shape[2] - 1
    grid = product(range(_GRID_STEPS + 1), repeat=member_count)
    ratios = [[1] * member_count] if combiner == "average" else [row for row in grid if sum(row) == _GRID_STEPS]
    candidates = (np.array([[*row, 0]] * len(DIMENSIONS)) / sum(row) for row in ratios)
    return min(candidates, key=lambda weights: np.square((features * weights).sum(2) - gold).sum())


def predict_out_of_fold(
    combiner: str, features: np.ndarray, gold: np.ndarray, texts: Sequence[str], num_folds: int
) -> np.ndarray:
    """Predict each query with a combiner that was fitted without the queries of its text."""
    if len(set(texts)) < num_folds:
        raise InvalidValueError(f"`num_folds` is {num_folds}, but there are only {len(set(texts))} validation texts.")
    predictions = np.zeros_like(gold)
    splitter = import_extra("sklearn.model_selection", "quadai").GroupKFold(num_folds)
    for train, test in splitter.split(gold, groups=texts):
        predictions[test] = (features[test] * fit_combiner(combiner, features[train], gold[train])).sum(2)
    return predictions


def score_combiners(
    config: QuadAiConfig, outputs: np.ndarray, gold: np.ndarray, texts: Sequence[str]
) -> dict[str, dict[str, float]]:
    """Return the out-of-fold scores of every combiner, and the in-sample scores of `weighted`."""
    features = build_features(outputs, texts, use_vader=False)
    variants = {combiner: (combiner, features) for combiner in ("average", "weighted", "ridge")}
    if config.use_vader:
        variants["ridge with VADER"] = ("ridge", build_features(outputs, texts, use_vader=True))
    predictions = {name: predict_out_of_fold(*args, gold, texts, config.num_folds) for name, args in variants.items()}
    predictions["weighted, tuned on the same items"] = (features * fit_combiner("weighted", features, gold)).sum(2)
    return {name: score_points(points, gold) for name, points in predictions.items()}


def score_points(predicted: np.ndarray, gold: np.ndarray) -> dict[str, float]:
    return score_valence_arousal([convert_points(predicted)], [convert_points(gold)])


def convert_points(points: np.ndarray) -> list[dict[str, Any]]:
    """Convert `[queries, 2]` to dictionaries of valence and arousal, clipped to the scale."""
    return [dict(zip(DIMENSIONS, point, strict=True)) for point in points.clip(*SCALE).tolist()]
