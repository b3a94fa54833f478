"""Decoding of SpanPair's output to tuples."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hf_absa.inference.methods.span_pair.rescoring import compute_sigmoid, compute_softmax, score_pairs
from hf_absa.inference.processing import AspectPrediction
from hf_absa.schema import DIMENSIONS, KINDS, POLARITIES, SCALE, TASKS, Span, WordTuple

#: The fields of `SpanPairOutput` that are not `None`.
Output = Mapping[str, np.ndarray]


def encode_span(span: Span | None) -> tuple[int, int]:
    """Return the 1-based indices of the first and last word. (0, 0) is an implicit term."""
    return (span.start + 1, span.end) if span else (0, 0)


def decode_span(first: int, last: int) -> Span | None:
    return Span(first - 1, last) if first else None


def decode_tuples(
    output: Output, batch_size: int, task: str, categories: dict[int, str], threshold: float, config: Any
) -> list[list[WordTuple]]:
    """Select tuples by descending score, skipping those with a term that partly overlaps a selected term.

    `categories` maps the head index of each of the task's categories to its name.
    """
    elements = TASKS[task].elements
    if "opinion" in elements:
        candidates = _decode_pairs(output, score_pairs(output, task, config), elements, categories, threshold)
    else:
        candidates = _decode_aspects(output, categories, threshold)
    results: list[list[WordTuple]] = [[] for _ in range(batch_size)]
    for sentence, candidate in sorted(candidates, key=lambda row: -row[1].score):
        if not any(_has_conflict(candidate, selected) for selected in results[sentence]):
            results[sentence].append(candidate)
    return results


def decode_given_aspects(output: Output, task: str) -> list[AspectPrediction]:
    if task == "dimasr":
        return [dict(zip(DIMENSIONS, row, strict=True)) for row in output["aspect_dimensions"].clip(*SCALE).tolist()]
    rows = compute_softmax(output["aspect_logits"][:, 0, 1:]).tolist()
    return [{"polarity": POLARITIES[row.index(max(row))], "score": max(row)} for row in rows]


def _decode_pairs(
    output: Output, probabilities: np.ndarray, elements: Sequence[str], categories: dict[int, str], threshold: float
) -> Iterator[tuple[int, WordTuple]]:
    scores, polarities = probabilities.max(-1), probabilities.argmax(-1)
    scores = (scores if "polarity" in elements else probabilities.sum(-1))[:, None]
    if categories:
        # A pair gets its most probable category, and any other with a probability of at least 0.5.
        logits = output["category_logits"][:, list(categories)]
        weights = np.maximum(compute_sigmoid(logits), compute_softmax(logits))
        scores = np.where((weights >= 0.5) | (weights == weights.max(-1, keepdims=True)), scores * weights, -1)
    rows, names, values = _filter_scores(scores, categories, threshold)
    points = output["dimensions"][rows].clip(*SCALE).tolist() if "valence" in elements else [()] * len(rows)
    kinds: list[str | None] = [None] * len(rows)
    if "kind_logits" in output:
        kinds = [KINDS[index] for index in output["kind_logits"][rows].argmax(-1).tolist()]
    cells = zip(output["pairs"][rows].tolist(), polarities[rows].tolist(), values, names, points, kinds, strict=True)
    for (sentence, *words), polarity, score, name, point, kind in cells:
        terms = decode_span(*words[:2]), decode_span(*words[2:])
        yield sentence, WordTuple(*terms, POLARITIES[polarity], score, name, *point)._replace(kind=kind)


def _decode_aspects(output: Output, categories: dict[int, str], threshold: float) -> Iterator[tuple[int, WordTuple]]:
    logits = output["aspect_logits"][:, [1 + index for index in categories] or [0]]
    probabilities = compute_softmax(logits)[..., 1:]
    scores, polarities = probabilities.max(-1), probabilities.argmax(-1)
    rows, names, values = _filter_scores(scores, categories, threshold)
    cells = zip(output["aspects"][rows].tolist(), polarities[scores >= threshold].tolist(), values, names, strict=True)
    for (sentence, *words), polarity, score, name in cells:
        yield sentence, WordTuple(decode_span(*words), None, POLARITIES[polarity], score, name)


def _filter_scores(
    scores: np.ndarray, categories: dict[int, str], threshold: float
) -> tuple[np.ndarray, list[Any], list[float]]:
    """Return the row, category and score of each cell of `[candidates, categories or 1]` that reaches the threshold."""
    rows, columns = (scores >= threshold).nonzero()
    names: list[str | None] = [*categories.values()] or [None]
    return rows, [names[column] for column in columns.tolist()], scores[rows, columns].tolist()


def _has_conflict(candidate: WordTuple, selected: WordTuple) -> bool:
    # An implicit tuple never displaces an explicit one, so `implicit=True` only adds tuples.
    if None in selected[:2] and None not in candidate[:2]:
        return False
    term_pairs = zip(candidate[:2], selected[:2], strict=True)
    return any(span and other and span != other and span.overlaps(other) for span, other in term_pairs)
