"""Cross-validation on a small labelled dataset: the folds, and an unbiased threshold."""

import math
import random
from collections import defaultdict
from collections.abc import Sequence

from hf_absa.data.decontamination import make_sentence_key
from hf_absa.errors import InvalidValueError
from hf_absa.evaluation.scoring import THRESHOLDS, EvaluationDataset, Predictions, filter_by_score, select_threshold
from hf_absa.schema import Example
from hf_absa.text.sentences import split_sentences

_MIN_TEXT_COUNT = 10
_MAX_FOLD_COUNT = 5
_MIN_HELD_OUT_SENTENCE_COUNT = 200


def count_sentences(examples: Sequence[Example]) -> int:
    return sum(len(split_sentences(example["text"])) for example in examples)


def split_folds(examples: Sequence[Example], seed: int, fold_count: int | None) -> list[list[int]]:
    """Return the example indices of the first `fold_count` of five folds. Duplicate texts share a fold."""
    groups = defaultdict(list)
    for index, example in enumerate(examples):
        groups[make_sentence_key(example["text"])].append(index)
    if len(groups) < _MIN_TEXT_COUNT:
        raise InvalidValueError(f"The labels have {len(groups)} distinct texts: at least {_MIN_TEXT_COUNT} are needed.")
    if fold_count is None:
        required_count = math.ceil(_MAX_FOLD_COUNT * _MIN_HELD_OUT_SENTENCE_COUNT / count_sentences(examples))
        fold_count = min(_MAX_FOLD_COUNT, required_count)
    if not 1 <= fold_count <= _MAX_FOLD_COUNT:
        raise InvalidValueError(f"`folds` must be from 1 to {_MAX_FOLD_COUNT}, not {fold_count}.")
    shuffled = random.Random(seed).sample(list(groups.values()), len(groups))
    return [[index for group in shuffled[fold::_MAX_FOLD_COUNT] for index in group] for fold in range(fold_count)]


def tune_threshold(
    dataset: EvaluationDataset, predictions: Predictions, max_threshold: float
) -> tuple[float | None, Predictions]:
    """Return the best threshold, and `predictions` with each half filtered by the threshold tuned on the other half."""
    if dataset.has_given_aspects:
        return None, predictions
    thresholds = [threshold for threshold in THRESHOLDS if threshold <= max_threshold]
    best_threshold, *half_thresholds = (
        select_threshold([dataset._replace(examples=dataset.examples[rows])], [predictions[rows]], thresholds)[0]
        for rows in (slice(None), slice(1, None, 2), slice(0, None, 2))
    )
    filtered = [filter_by_score([row], half_thresholds[index % 2])[0] for index, row in enumerate(predictions)]
    return best_threshold, filtered
