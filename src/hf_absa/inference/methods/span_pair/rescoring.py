"""Rescoring of pairs whose boundaries are uncertain, so that no single variant reaches the threshold.

`pairs` is `SpanPairOutput.pairs`, and `probabilities` is `[pairs, polarities]`.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hf_absa.inference.processing import get_implicit_terms
from hf_absa.schema import TERMS

_MIN_MERGED_PROBABILITY = 0.005
# Below 1, so that a tuple with certain boundaries scores higher than one with the same total probability.
_VARIANT_WEIGHT = 0.5


def compute_softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def compute_sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def score_pairs(output: Mapping[str, np.ndarray], task: str, config: Any) -> np.ndarray:
    """Return the probabilities of the pairs of `output`, rescored as `config` specifies."""
    probabilities, pairs = compute_softmax(output["logits"])[:, 1:], output["pairs"]
    if not config.merge_overlaps and "sentence_logits" not in output:
        return probabilities
    # A pair with an implicit term that the model was not trained on must not absorb the scores of other pairs.
    implicit_terms = get_implicit_terms(config, task)
    is_allowed = [term in implicit_terms for term in TERMS]
    probabilities = probabilities * ((pairs[:, [1, 3]] > 0) | is_allowed).all(-1, keepdims=True)
    if config.merge_overlaps:
        probabilities = merge_overlaps(pairs, probabilities)
    if "sentence_logits" in output and "aspect" in implicit_terms:
        minimums = config.sentence_score_weight * compute_sigmoid(output["sentence_logits"])
        probabilities = apply_sentence_scores(pairs, probabilities, minimums)
    return probabilities


def merge_overlaps(pairs: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Move a part of each pair's probability to the most probable pair of the same polarity that it is a variant of."""
    is_merged = probabilities >= _MIN_MERGED_PROBABILITY
    order = np.argsort(-probabilities[is_merged], kind="stable")
    rows, polarities = (indices[order] for indices in is_merged.nonzero())
    representatives: dict[tuple[int, int], list[tuple[int, list[int]]]] = defaultdict(list)
    targets = []
    for row, polarity, (sentence, *words) in zip(rows.tolist(), polarities.tolist(), pairs[rows].tolist(), strict=True):
        group = representatives[sentence, polarity]
        target = next((index for index, other in group if _is_variant(words, other)), row)
        if target == row:
            group.append((row, words))
        targets.append(target)
    merged, target_rows = np.where(is_merged, 0, probabilities), np.array(targets, np.int64)
    scores = probabilities[rows, polarities] * np.where(target_rows == rows, 1, _VARIANT_WEIGHT)
    np.add.at(merged, (target_rows, polarities), scores)
    return np.minimum(merged, 1)


def _is_variant(first: Sequence[int], second: Sequence[int]) -> bool:
    """Return whether the opinions overlap, and the aspects overlap too or one of them is implicit."""
    opinions_overlap = first[2] <= second[3] and second[2] <= first[3]
    return opinions_overlap and (not first[0] or not second[0] or (first[0] <= second[1] and second[0] <= first[1]))


def apply_sentence_scores(pairs: np.ndarray, probabilities: np.ndarray, minimums: np.ndarray) -> np.ndarray:
    """Raise the best pair of each sentence and polarity to `minimums`, which is `[batch, polarities]`."""
    sentence = pairs[:, 0]
    # A pair has one polarity, so a sentence-level prediction never reverses it.
    eligible = probabilities * (probabilities == probabilities.max(-1, keepdims=True))
    best = np.zeros_like(minimums)
    np.maximum.at(best, sentence, eligible)
    is_best = (eligible == best[sentence]) & (eligible > 0)
    return np.where(is_best, np.maximum(probabilities, minimums[sentence]), probabilities)
