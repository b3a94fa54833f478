"""Conversion between triplets and a grid that has one of ten labels for each word pair (i, j) with i <= j."""

from collections.abc import Iterable
from enum import IntEnum
from itertools import product

import numpy as np

from hf_absa.errors import InvalidValueError
from hf_absa.schema import POLARITIES, Span, WordTuple


class Label(IntEnum):
    """The grid labels. The polarities are last, in the order of precedence for a tied vote."""

    NONE = 0
    BEGIN_ASPECT = 1
    INSIDE_ASPECT = 2
    SAME_ASPECT = 3
    BEGIN_OPINION = 4
    INSIDE_OPINION = 5
    SAME_OPINION = 6
    POSITIVE = 7
    NEUTRAL = 8
    NEGATIVE = 9


ASPECT_LABELS = (Label.BEGIN_ASPECT, Label.INSIDE_ASPECT, Label.SAME_ASPECT)
OPINION_LABELS = (Label.BEGIN_OPINION, Label.INSIDE_OPINION, Label.SAME_OPINION)


def encode_grid(num_words: int, triplets: Iterable[WordTuple]) -> np.ndarray:
    """Return the labels `[num_words, num_words]`, with `NONE` below the diagonal.

    A triplet is skipped if it has an implicit term, a term that overlaps a different term, or a second polarity for
    the same pair. The grid cannot represent these, and a partial encoding would corrupt other triplets.
    """
    grid = np.zeros((num_words, num_words), dtype=np.int64)
    terms: set[tuple[Span, tuple[Label, Label, Label]]] = set()
    for aspect, opinion, polarity, *_ in triplets:
        if polarity not in POLARITIES:
            raise InvalidValueError(f"FSSI requires a polarity in every label, but a tuple has polarity={polarity!r}.")
        if aspect is None or opinion is None or aspect.overlaps(opinion):
            continue
        new_terms = {(aspect, ASPECT_LABELS), (opinion, OPINION_LABELS)}
        block = _get_block_slices(aspect, opinion)
        if any(a != b and a[0].overlaps(b[0]) for a, b in product(new_terms, terms)) or grid[block].any():
            continue
        terms |= new_terms
        grid[block] = Label[polarity.upper()]
    for span, (begin, inside, same) in terms:
        cells = grid[_get_block_slices(span, span)]
        cells[:] = same
        np.fill_diagonal(cells, inside)
        cells[0, 0] = begin
    return np.triu(grid)


def decode_grid(probabilities: np.ndarray) -> list[WordTuple]:
    """Decode `[num_words, num_words, num_labels]` from the diagonal and the cells between aspects and opinions.

    A triplet's score is its polarity's mean probability in those cells, times the lowest confidence of its words.
    """
    diagonal = probabilities.diagonal().T
    labels, confidences = diagonal.argmax(-1).tolist(), diagonal.max(-1)
    triplets = []
    for aspect, opinion in product(_decode_spans(labels, ASPECT_LABELS), _decode_spans(labels, OPINION_LABELS)):
        cells = probabilities[_get_block_slices(aspect, opinion)].reshape(-1, len(Label))
        votes = np.bincount(cells.argmax(-1), minlength=len(Label))[Label.POSITIVE :]
        if votes.any():
            polarity = Label(Label.POSITIVE + int(votes.argmax()))
            score = cells[:, polarity].mean() * min(confidences[slice(*span)].min() for span in (aspect, opinion))
            triplets.append(WordTuple(aspect, opinion, polarity.name.lower(), float(score)))
    return triplets


def _get_block_slices(first: Span, second: Span) -> tuple[slice, slice]:
    """Return the row and column slices of the cells between two spans, in the upper triangle."""
    return slice(*min(first, second)), slice(*max(first, second))


def _decode_spans(diagonal: list[int], term_labels: tuple[Label, ...]) -> list[Span]:
    begin, inside, _ = term_labels
    spans: list[Span] = []
    for index, label in enumerate(diagonal):
        if label == begin:
            spans.append(Span(index, index + 1))
        elif label == inside and spans and spans[-1].end == index:
            spans[-1] = Span(spans[-1].start, index + 1)
    return spans
