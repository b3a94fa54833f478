"""DimABSA's continuous F1, for tuples with a valence and an arousal."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from hf_absa.errors import InvalidValueError
from hf_absa.metrics.tuples import Rows, compute_f1, zip_rows
from hf_absa.schema import DIMENSIONS, MAX_DISTANCE, SCALE, TERMS


def score_continuous(predictions: Rows, references: Rows, elements: Sequence[str] = TERMS) -> dict[str, float]:
    """Return `precision`, `recall` and `continuous_f1`. `predictions` and `references` have one list per text.

    A reference that matches exactly one prediction scores 1 - d/√128, where d is their Euclidean distance in valence
    and arousal. Duplicate predictions, and values outside 1 to 9, score 0.

    Args:
        elements: The elements that must be equal in lower case for two tuples to match. Add `category` for quads.

    Raises:
        InvalidValueError: If the row counts differ, or a scored tuple has no valence or arousal.
    """

    def make_key(item: Mapping[str, Any]) -> tuple[str | None, ...]:
        return tuple(item.get(name) and item[name].lower() for name in elements)

    total_score = 0.0
    for predicted, gold in zip_rows(predictions, references):
        points = defaultdict(list)
        for item in predicted:
            points[make_key(item)].append(_get_point(item))
        for item in gold:
            matches = points[make_key(item)]
            if len(matches) == 1 and all(SCALE[0] <= value <= SCALE[1] for value in matches[0]):
                total_score += 1 - math.dist(matches[0], _get_point(item)) / MAX_DISTANCE
    return compute_f1(total_score, sum(map(len, predictions)), sum(map(len, references)), "continuous_f1")


def _get_point(item: Mapping[str, Any]) -> list[float]:
    if any(item.get(name) is None for name in DIMENSIONS):
        raise InvalidValueError("Continuous F1 requires a valence and an arousal in every tuple.")
    return [item[name] for name in DIMENSIONS]
