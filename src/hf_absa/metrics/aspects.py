"""Scores for given aspects. Each row has one prediction per reference tuple, in the same order."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from statistics import StatisticsError, correlation, fmean
from typing import Any

from hf_absa.errors import InvalidValueError
from hf_absa.metrics.tuples import Rows, zip_rows
from hf_absa.schema import DIMENSIONS

Pair = tuple[Mapping[str, Any], Mapping[str, Any]]


def score_polarities(predictions: Rows, references: Rows) -> dict[str, float]:
    """Score the polarities of `predictions` against `references`: one list per text, with the same aspects in order.

    Returns:
        `accuracy` and `macro_f1`, the mean F1 of the polarities in either input. Also `neutral_recall` if any reference
        is neutral, and `implicit_accuracy` and `implicit_macro_f1` if any has `implicit_sentiment`.

    Raises:
        InvalidValueError: If there is no reference, the aspects are not aligned, or a tuple has no polarity.
    """
    pairs = list(_zip_tuples(predictions, references, ("polarity",)))
    scores = _score_classification(pairs)
    if neutral_pairs := [pair for pair in pairs if pair[1]["polarity"] == "neutral"]:
        scores["neutral_recall"] = _score_classification(neutral_pairs)["accuracy"]
    if implicit_pairs := [pair for pair in pairs if pair[1].get("implicit_sentiment")]:
        scores |= {f"implicit_{name}": value for name, value in _score_classification(implicit_pairs).items()}
    return scores


def _score_classification(pairs: Sequence[Pair]) -> dict[str, float]:
    labels = [item["polarity"] for pair in pairs for item in pair]
    correct_labels = [gold["polarity"] for predicted, gold in pairs if predicted["polarity"] == gold["polarity"]]
    f1_scores = [2 * correct_labels.count(label) / labels.count(label) for label in set(labels)]
    return {"accuracy": len(correct_labels) / len(pairs), "macro_f1": fmean(f1_scores)}


def score_valence_arousal(predictions: Rows, references: Rows) -> dict[str, float]:
    """Score the valence and arousal of `predictions`. The arguments and errors are as for `score_polarities`.

    Returns:
        `rmse_va`, the shared task's √mean(Δv² + Δa²), on the scale of 1 to 9; `rmse_pooled`, which is `rmse_va` / √2;
        `rmse_valence` and `rmse_arousal`; and `pearson_valence` and `pearson_arousal`, unless an input is constant.
    """
    pairs = list(_zip_tuples(predictions, references, DIMENSIONS))
    errors = {name: fmean((predicted[name] - gold[name]) ** 2 for predicted, gold in pairs) for name in DIMENSIONS}
    scores = {"rmse_va": math.sqrt(sum(errors.values())), "rmse_pooled": math.sqrt(fmean(errors.values()))}
    scores |= {f"rmse_{name}": math.sqrt(error) for name, error in errors.items()}
    for name in DIMENSIONS:
        with suppress(StatisticsError):
            scores[f"pearson_{name}"] = correlation(*([pair[index][name] for pair in pairs] for index in (0, 1)))
    return scores


def _zip_tuples(predictions: Rows, references: Rows, elements: Sequence[str]) -> Iterator[Pair]:
    if not any(references):
        raise InvalidValueError("`references` contains no aspect to score.")
    for index, (predicted, gold) in enumerate(zip_rows(predictions, references)):
        if len(predicted) != len(gold):
            raise InvalidValueError(f"Row {index} has {len(predicted)} predictions for {len(gold)} reference aspects.")
        for pair in zip(predicted, gold, strict=True):
            names = [item.get("aspect") for item in pair]
            if len({"".join(name.casefold().split()) for name in names if name}) > 1:
                raise InvalidValueError(f"Row {index} has a prediction for {names[0]!r} in the place of {names[1]!r}.")
            if missing := [name for name in elements if any(item.get(name) is None for item in pair)]:
                raise InvalidValueError(f"A tuple of row {index} has no {missing[0]}.")
            yield pair
