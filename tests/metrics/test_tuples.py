"""Tuple scoring on worked examples."""

from itertools import permutations

import evaluate
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import example

from hf_absa import metric_path, score_tuples
from hf_absa.metrics.tuples import compute_false_positive_rate, match_overlapping
from hf_absa.schema import Span, make_tuple

TEXT = "Very good battery life, dull screen, Screen cracked"


def make_row(*labels):
    return example(TEXT, *labels)["tuples"]


GOLD = [make_row(("battery life", "Very good", "positive"), ("screen", "dull", "negative")), []]
PREDICTED = [
    make_row(("battery", "good", "positive"), ("Screen", "dull", "negative"), ("screen", "dull", "neutral")),
    [],
]


@pytest.mark.parametrize(
    ("options", "precision", "recall"),
    [
        ({}, 0, 0),
        ({"match": "string"}, 1 / 3, 1 / 2),
        ({"overlap": True}, 1 / 3, 1 / 2),
        ({"match": "string", "overlap": True}, 2 / 3, 1),
        ({"elements": ["aspect", "opinion"]}, 1 / 3, 1 / 2),
        ({"elements": ["opinion"]}, 1 / 2, 1 / 2),
        ({"elements": ["polarity"]}, 2 / 3, 1),
    ],
)
def test_score_tuples_matches_worked_example(options, precision, recall):
    f1 = precision and 2 * precision * recall / (precision + recall)
    expected = pytest.approx({"precision": precision, "recall": recall, "f1": f1})
    assert score_tuples(PREDICTED, GOLD, **options) == expected


def test_score_tuples_uses_maximum_matching_for_overlap():
    def make_aspects(*spans):
        return [[make_tuple(TEXT, Span(*span), None) for span in spans]]

    options = {"elements": ["aspect", "opinion"], "overlap": True}
    assert score_tuples(make_aspects((0, 2), (2, 4)), make_aspects((0, 4)), **options)["precision"] == 0.5
    assert score_tuples(make_aspects((0, 9), (0, 2)), make_aspects((1, 3), (7, 9)), **options)["f1"] == 1


SPANS = st.sets(
    st.builds(lambda start, size: Span(start, start + size), st.integers(0, 6), st.integers(1, 3)), max_size=4
)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(SPANS, SPANS)
def test_match_overlapping_equals_brute_force_size(predicted, gold):
    matching = match_overlapping([(span,) for span in predicted], [(span,) for span in gold])
    shorter, longer = sorted((predicted, gold), key=len)
    expected_size = max(sum(map(Span.overlaps, shorter, order, strict=False)) for order in permutations(longer))
    assert len(matching) == len(set(matching.values())) == expected_size
    assert all(gold_span.overlaps(predicted_span) for (gold_span,), (predicted_span,) in matching.items())


def test_score_tuples_matches_implicit_term_only_with_implicit_term():
    implicit = [make_row((None, "dull", "negative"))]
    assert score_tuples(implicit, implicit, overlap=True)["f1"] == 1
    assert score_tuples(implicit, GOLD[:1], overlap=True)["f1"] == 0


@pytest.mark.parametrize(
    ("predictions", "options", "message"),
    [
        (PREDICTED[:1], {}, "1 rows of predictions for 2"),
        (PREDICTED, {"elements": "aspect"}, "must be a list"),
        (PREDICTED, {"elements": ["category"]}, "no category"),
        (PREDICTED, {"match": "exact"}, "'span' or 'string'"),
        ([[{"aspect": "screen", "opinion": "dull", "polarity": "negative"}], []], {}, "has no offsets"),
    ],
)
def test_score_tuples_rejects_invalid_input(predictions, options, message):
    with pytest.raises(ValueError, match=message):
        score_tuples(predictions, GOLD, **options)


def test_evaluate_metric_equals_score_tuples(tmp_path):
    metric = evaluate.load(metric_path("tuple_f1"), cache_dir=str(tmp_path))
    predictions = [[item | {"score": 0.9} for item in tuples] for tuples in PREDICTED]
    expected = score_tuples(PREDICTED, GOLD, overlap=True)
    assert metric.compute(predictions=predictions, references=GOLD, overlap=True) == expected
    for prediction, reference in zip(predictions[::-1], GOLD[::-1], strict=True):
        metric.add(prediction=prediction, reference=reference)
    assert metric.compute(overlap=True) == expected


def test_false_positive_rate_counts_sentences_without_explicit_reference():
    text = "Nice view. It broke. We left early. The bus came."
    gold = example(text, ("view", "Nice", "positive"), (None, "broke", "negative"))["tuples"]
    predicted = example(text, ("view", "Nice", "positive"), ("bus", "came", "neutral"))["tuples"]
    assert compute_false_positive_rate([text], [predicted], [gold]) == 1 / 3
    assert compute_false_positive_rate([text], [predicted], [gold], min_negative_count=4) is None
