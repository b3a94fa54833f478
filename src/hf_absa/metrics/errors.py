"""Classification of a model's false positive and false negative triplets."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from hf_absa.errors import InvalidValueError
from hf_absa.metrics.tuples import Key, Rows, get_common_elements, index_tuples, is_partial_match, match_overlapping
from hf_absa.schema import TERMS

_ERROR_CLASSES = ("pairing", "missed", "spurious", "boundary", "polarity")


class PredictionError(NamedTuple):
    """A false positive, a false negative, or a matched pair of both."""

    row: int
    predicted: Mapping[str, Any] | None
    gold: Mapping[str, Any] | None


def classify_errors(predictions: Rows, references: Rows, match: str = "span") -> dict[str, list[PredictionError]]:
    """Assign each false positive and false negative to one class. The arguments are as for `score_tuples`.

    Returns:
        The errors by class. A tuple is compared with the other input, and gets the first class that applies:
        `polarity`, if a tuple there has the same terms; `boundary`, if one overlaps it in both terms; `pairing`, if
        its terms overlap those of different tuples; otherwise `spurious` for a prediction, `missed` for a reference.

    Raises:
        InvalidValueError: As `score_tuples` does, or if a tuple has no aspect key or no opinion key.
    """
    elements = get_common_elements(predictions, references)
    if elements[:2] != TERMS:
        raise InvalidValueError("Error classification requires tuples with an aspect and an opinion.")
    errors: dict[str, list[PredictionError]] = {name: [] for name in _ERROR_CLASSES}
    for row, (predicted, gold) in enumerate(index_tuples(predictions, references, elements, match)):
        for name, predicted_key, gold_key in _classify_row(predicted, gold):
            errors[name].append(PredictionError(row, predicted.get(predicted_key), gold.get(gold_key)))
    return errors


def _classify_row(predicted: Collection[Key], gold: Collection[Key]) -> Iterator[tuple[str, Key, Key]]:
    """Yield each error's class, predicted key and gold key. An unmatched error has one empty key."""
    false_positives = [key for key in predicted if key not in gold]
    false_negatives = [key for key in gold if key not in predicted]
    for key in list(false_positives):
        if gold_key := next((other for other in false_negatives if other[:2] == key[:2]), None):
            false_positives.remove(key)
            false_negatives.remove(gold_key)
            yield "polarity", key, gold_key
    matching = match_overlapping(false_positives, false_negatives, length=2)
    yield from (("boundary", key, gold_key) for gold_key, key in matching.items())
    matched_keys = {*matching, *matching.values()}
    yield from ((_classify_key(key, gold, "spurious"), key, ()) for key in false_positives if key not in matched_keys)
    yield from (
        (_classify_key(key, predicted, "missed"), (), key) for key in false_negatives if key not in matched_keys
    )


def _classify_key(key: Key, others: Collection[Key], default: str) -> str:
    """Return the class of an unmatched error, which may duplicate a tuple that is correct or already matched."""
    if any(other[:2] == key[:2] for other in others):
        return "polarity"
    if any(all(map(is_partial_match, key[:2], other)) for other in others):
        return "boundary"
    has_both_terms = all(any(is_partial_match(key[index], other[index]) for other in others) for index in (0, 1))
    return "pairing" if has_both_terms else default
