"""Scores for customer feedback, whose tuples include events and requests with no single correct boundary."""

from collections.abc import Mapping, Sequence
from statistics import fmean, harmonic_mean
from typing import Any

from hf_absa.metrics.tuples import Rows, is_partial_match, zip_rows
from hf_absa.schema import KINDS, TERMS, get_term_span


def score_feedback(predictions: Rows, references: Rows) -> dict[str, float]:
    """Score one sentence per row, including tuples with an implicit aspect. All values are from 0 to 1.

    Returns:
        `tuple_precision`, `tuple_recall` and `tuple_f1`, where a tuple is correct if `find_match` finds it in the other
        input; the same three for `complaint`, a sentence with a negative tuple; `<kind>_recall`, by opinion and
        polarity; and `kind_accuracy` of the correct tuples, if both inputs have kinds.
    """
    rows = list(zip_rows(predictions, references))
    matches = [(item, find_match(item, expected)) for predicted, expected in rows for item in predicted]
    recalled = [find_match(item, predicted) is not None for predicted, expected in rows for item in expected]
    scores = _compute_scores("tuple", [match is not None for _, match in matches], recalled)
    complaints = [[any(item["polarity"] == "negative" for item in tuples) for tuples in row] for row in rows]
    scores |= _compute_scores(
        "complaint",
        [expected for predicted, expected in complaints if predicted],
        [predicted for predicted, expected in complaints if expected],
    )
    for kind in KINDS:
        pairs = [(item, predicted) for predicted, expected in rows for item in expected if item.get("kind") == kind]
        if pairs:
            scores[f"{kind}_recall"] = fmean(find_match(item, row, ("opinion",)) is not None for item, row in pairs)
    kind_pairs = [(item.get("kind"), match.get("kind")) for item, match in matches if match]
    is_same_kind = [predicted == expected for predicted, expected in kind_pairs if predicted and expected]
    return scores | ({"kind_accuracy": fmean(is_same_kind)} if is_same_kind else {})


def find_match(
    item: Mapping[str, Any], others: Sequence[Mapping[str, Any]], terms: Sequence[str] = TERMS
) -> Mapping[str, Any] | None:
    """Return the first of `others` with the polarity of `item` whose `terms` overlap or are both implicit."""
    for other in others:
        has_overlap = all(is_partial_match(get_term_span(item, term), get_term_span(other, term)) for term in terms)
        if has_overlap and other["polarity"] == item["polarity"]:
            return other
    return None


def _compute_scores(prefix: str, correct: list[bool], recalled: list[bool]) -> dict[str, float]:
    precision, recall = fmean(correct or [0]), fmean(recalled or [0])
    f1 = float(harmonic_mean([precision, recall]))
    return {f"{prefix}_precision": precision, f"{prefix}_recall": recall, f"{prefix}_f1": f1}
