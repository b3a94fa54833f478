"""FSSI's metrics: the slices of the paper's case study, and the upper bound of the grid representation."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hf_absa.base.processing import AnnotationScheme, align_tuples
from hf_absa.metrics.tuples import compute_f1, index_tuples, score_tuples
from hf_absa.models.fssi.grid import Label, decode_grid, encode_grid
from hf_absa.schema import TASKS, TERMS, SentimentTuple, Span, filter_explicit_tuples, make_tuple
from hf_absa.text.segments import split_segments
from hf_absa.text.words import split_words

Rows = Sequence[Sequence[SentimentTuple]]


def score_slices(predictions: Rows, references: Rows) -> dict[str, dict[str, float]]:
    """Return the precision, recall, F1 and gold triplet count (`support`) of two slices of the explicit triplets.

    The same filter applies to predictions and references. `multi_word`: the aspect or the opinion has several words.
    `shared_term`: the aspect or the opinion occurs in several gold triplets of the row.
    """
    counts: dict[str, Counter[str]] = {"multi_word": Counter(), "shared_term": Counter()}
    predictions, references = ([filter_explicit_tuples(row) for row in rows] for rows in (predictions, references))
    for predicted, gold in index_tuples(predictions, references, TASKS["aste"].elements, "span"):
        term_counts = Counter(term for pair in {key[:2] for key in gold} for term in enumerate(pair))
        for key, item in (predicted | gold).items():
            outcome = {"predicted": key in predicted, "gold": key in gold, "correct": key in predicted and key in gold}
            if any(len(split_words(item[term], Span(0, len(item[term])))) > 1 for term in TERMS):
                counts["multi_word"].update(outcome)
            if any(term_counts[term] > 1 for term in enumerate(key[:2])):
                counts["shared_term"].update(outcome)
    return {
        name: compute_f1(count["correct"], count["predicted"], count["gold"]) | {"support": int(count["gold"])}
        for name, count in counts.items()
    }


def grid_ceiling(examples: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    """Score a model that predicts every cell correctly, by encoding each sentence's gold triplets and decoding them.

    Args:
        examples: Rows with `text` and `tuples`, such as a split from `load_benchmark`.

    Returns:
        The `precision`, `recall` and `f1` on the explicit triplets.
    """
    predictions, references = [], []
    for example in examples:
        text, gold = example["text"], filter_explicit_tuples(example["tuples"])
        decoded = []
        for segment in split_segments(text, len, len(text)):
            grid = encode_grid(len(segment.words), align_tuples(segment, gold, AnnotationScheme()))
            for item in decode_grid(np.eye(len(Label))[grid]):
                aspect, opinion = (span and segment.get_character_span(span) for span in (item.aspect, item.opinion))
                decoded.append(make_tuple(text, aspect, opinion, polarity=item.polarity))
        predictions.append(decoded)
        references.append(gold)
    return score_tuples(predictions, references)
