"""Micro-averaged precision, recall and F1 over sets of tuples."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from hf_absa.errors import InvalidValueError
from hf_absa.schema import TASKS, TERMS, Span, filter_explicit_tuples, get_term_span
from hf_absa.text.sentences import split_sentences

Rows = Sequence[Sequence[Mapping[str, Any]]]
Key = tuple[Any, ...]

_ELEMENTS = (*TERMS, "category", "polarity")
_SUBTASKS = {"ae": ("aspect",), "oe": ("opinion",), "aesc": ("aspect", "polarity"), "aoe": TERMS}


def score_tuples(
    predictions: Rows,
    references: Rows,
    elements: Sequence[str] = TASKS["aste"].elements,
    match: str = "span",
    overlap: bool = False,
) -> dict[str, float]:
    """Return the `precision`, `recall` and `f1` of `predictions` against `references`: one list of tuples per text.

    Args:
        elements: The elements to compare: any of `aspect`, `opinion`, `category` and `polarity`. The tuples of a row
            are deduplicated by these.
        match: `"span"` compares terms by offsets. `"string"` compares their text, ignoring case and whitespace runs.
        overlap: Terms match if they have a common character (spans) or word (strings). Each reference matches at most
            one prediction, and an implicit term matches only an implicit term.

    Raises:
        InvalidValueError: If the row counts differ, an option is invalid, or a tuple is missing a compared value.
    """
    correct_count = predicted_count = gold_count = 0
    for predicted, gold in index_tuples(predictions, references, elements, match):
        correct_count += len(match_overlapping(predicted, gold) if overlap else predicted.keys() & gold.keys())
        predicted_count += len(predicted)
        gold_count += len(gold)
    return compute_f1(correct_count, predicted_count, gold_count)


def compute_f1(correct_count: float, predicted_count: int, gold_count: int, name: str = "f1") -> dict[str, float]:
    return {
        "precision": correct_count / max(predicted_count, 1),
        "recall": correct_count / max(gold_count, 1),
        name: 2 * correct_count / max(predicted_count + gold_count, 1),
    }


def score_subtasks(predictions: Rows, references: Rows, match: str = "span") -> dict[str, dict[str, float]]:
    """Apply `score_tuples`, with the same arguments and errors, to each subtask whose elements every tuple has.

    Returns:
        The scores of `ae` (aspects), `oe` (opinions), `aesc` (aspects with polarity) and `aoe` (aspect-opinion pairs).
    """
    common_elements = set(get_common_elements(predictions, references))
    subtasks = {name: elements for name, elements in _SUBTASKS.items() if set(elements) <= common_elements}
    return {name: score_tuples(predictions, references, elements, match) for name, elements in subtasks.items()}


def get_common_elements(predictions: Rows, references: Rows) -> tuple[str, ...]:
    """Return the triplet elements for which every tuple has a value or offsets."""
    key_sets = [item.keys() for row in (*predictions, *references) for item in row]
    return tuple(name for name in TASKS["aste"].elements if all(keys & {name, f"{name}_start"} for keys in key_sets))


def zip_rows(predictions: Rows, references: Rows) -> Iterator[tuple[Any, Any]]:
    if len(predictions) != len(references):
        raise InvalidValueError(f"Got {len(predictions)} rows of predictions for {len(references)} rows of references.")
    return zip(predictions, references, strict=True)


def index_tuples(
    predictions: Rows, references: Rows, elements: Sequence[str], match: str
) -> Iterator[tuple[dict[Key, Any], ...]]:
    """Yield each row's predicted and gold tuples as two dictionaries, keyed by the values of `elements`."""
    if match not in ("span", "string"):
        raise InvalidValueError(f"`match` must be 'span' or 'string', not {match!r}.")
    if isinstance(elements, str) or not elements or set(elements) - set(_ELEMENTS):
        raise InvalidValueError(f"`elements` must be a list of names from {', '.join(_ELEMENTS)}, not {elements!r}.")
    for rows in zip_rows(predictions, references):
        yield tuple({tuple(_get_value(item, name, match) for name in elements): item for item in row} for row in rows)


def _get_value(item: Mapping[str, Any], element: str, match: str) -> Any:
    value = item.get(element)
    if element not in TERMS:
        if value is None:
            raise InvalidValueError(f"A tuple has no {element}. Remove it from `elements` to score without it.")
        return value
    if match == "string":
        if value is None and get_term_span(item, element):
            raise InvalidValueError(f'An {element} has offsets but no text. Score it with `match="span"`.')
        return None if value is None else tuple(value.casefold().split())
    if (span := get_term_span(item, element)) is None and value is not None:
        raise InvalidValueError(f'The {element} {value!r} has no offsets. Score it with `match="string"`.')
    return span


def compute_false_positive_rate(
    texts: Sequence[str], predictions: Rows, references: Rows, min_negative_count: int = 1
) -> float | None:
    """Return the fraction of negative sentences with an explicit prediction, or `None` if there are too few.

    A sentence is negative if it contains no explicit reference tuple.
    """
    is_false_positive = [
        _contains_tuple(sentence, predicted)
        for text, predicted, gold in zip(texts, predictions, references, strict=True)
        for sentence in split_sentences(text)
        if not _contains_tuple(sentence, gold)
    ]
    return sum(is_false_positive) / len(is_false_positive) if len(is_false_positive) >= min_negative_count else None


def _contains_tuple(sentence: Span, tuples: Sequence[Any]) -> bool:
    return any(
        all(sentence.contains(get_term_span(item, term) or sentence) for term in TERMS)
        for item in filter_explicit_tuples(tuples)
    )


def is_partial_match(first: Any, second: Any) -> bool:
    """Return whether two values of a key overlap, for terms, or are equal, for other elements."""
    if isinstance(first, Span) and isinstance(second, Span):
        return first.overlaps(second)
    if isinstance(first, tuple) and isinstance(second, tuple):
        return not set(first).isdisjoint(second)
    return bool(first == second)


def match_overlapping(predicted: Collection[Key], gold: Collection[Key], length: int | None = None) -> dict[Key, Key]:
    """Return a maximum matching from gold keys to the predicted keys that partially match in `key[:length]`."""
    edges = [(other, key) for key in predicted for other in gold if all(map(is_partial_match, key[:length], other))]
    # In most rows no two edges have a common key, so the solver and its import are unnecessary.
    if len(set((matching := dict(edges)).values())) == len(edges):
        return matching
    from scipy.optimize import linear_sum_assignment

    edge_set, gold, predicted = set(edges), list(gold), list(predicted)
    rows, columns = linear_sum_assignment([[(other, key) not in edge_set for other in gold] for key in predicted])
    assignment = ((gold[column], predicted[row]) for row, column in zip(rows, columns, strict=True))
    return dict(edge for edge in assignment if edge in edge_set)
