"""Subtask scores and error classes on worked examples."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import example

from hf_absa import classify_errors, score_subtasks
from hf_absa.schema import POLARITIES, Span, make_tuple

TEXT = "Very good battery life, dull screen, loud fan"
BATTERY, SCREEN = ("battery life", "Very good", "positive"), ("screen", "dull", "negative")


def make_rows(*labels):
    return [example(TEXT, *labels)["tuples"]]


def remove_keys(rows, *keys):
    return [[{key: value for key, value in item.items() if key not in keys} for item in row] for row in rows]


def count_errors(*args, **options):
    return {name: len(errors) for name, errors in classify_errors(*args, **options).items() if errors}


def test_score_subtasks_projects_tuples():
    predicted = make_rows(
        ("battery life", "good", "positive"), ("screen", "dull", "neutral"), ("screen", "loud", "neutral")
    )
    scores = score_subtasks(predicted, make_rows(BATTERY, SCREEN))
    expected = {"ae": (1, 1), "oe": (1 / 3, 1 / 2), "aesc": (1 / 2, 1 / 2), "aoe": (1 / 3, 1 / 2)}
    assert {name: (value["precision"], value["recall"]) for name, value in scores.items()} == expected
    assert list(score_subtasks(predicted, remove_keys(make_rows(SCREEN), "polarity"))) == ["ae", "oe", "aoe"]


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        ([BATTERY, SCREEN, SCREEN], {}),
        ([BATTERY], {"missed": 1}),
        ([BATTERY, SCREEN, ("fan", "loud", "negative")], {"spurious": 1}),
        ([BATTERY, ("screen", "dull", "neutral")], {"polarity": 1}),
        ([BATTERY, SCREEN, ("screen", "dull", "neutral")], {"polarity": 1}),
        ([("battery", "good", "neutral"), SCREEN], {"boundary": 1}),
        ([BATTERY, ("battery", "good", "positive"), SCREEN], {"boundary": 1}),
        ([BATTERY, SCREEN, ("screen", "good", "positive")], {"pairing": 1}),
        ([("battery life", "dull", "negative"), ("screen", "Very good", "positive")], {"pairing": 4}),
        ([BATTERY, ("screen", "loud", "negative")], {"missed": 1, "spurious": 1}),
    ],
)
def test_classify_errors_assigns_expected_classes(predicted, expected):
    predicted, gold = make_rows(*predicted), make_rows(BATTERY, SCREEN)
    assert count_errors(predicted, gold) == count_errors(predicted, gold, match="string") == expected
    assert count_errors(remove_keys(predicted, "aspect", "opinion"), gold) == expected  # The format of recorded runs.


def test_classify_errors_returns_row_and_tuples_and_validates_input():
    predicted, gold = [[], *make_rows(("screen", "dull", "neutral"))], [[], *make_rows(SCREEN)]
    assert classify_errors(predicted, gold)["polarity"] == [(1, predicted[1][0], gold[1][0])]
    assert count_errors(predicted, remove_keys(gold, "polarity")) == {}
    with pytest.raises(ValueError, match="an aspect and an opinion"):
        classify_errors(predicted, remove_keys(gold, "opinion", "opinion_start"))
    with pytest.raises(ValueError, match="2 rows of predictions for 1"):
        classify_errors(predicted, gold[1:])


SPANS = st.none() | st.builds(lambda start, size: Span(start, start + size), st.integers(0, 4), st.integers(1, 2))
ROWS = st.sets(st.tuples(SPANS, SPANS, st.sampled_from(POLARITIES)), max_size=5)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(ROWS, ROWS)
def test_classify_errors_reports_each_incorrect_tuple_once(predicted, gold):
    def make_tuples(labels):
        return [make_tuple(TEXT, aspect, opinion, polarity=polarity) for aspect, opinion, polarity in labels]

    errors = [
        error for group in classify_errors([make_tuples(predicted)], [make_tuples(gold)]).values() for error in group
    ]
    for field, expected in (("predicted", predicted - gold), ("gold", gold - predicted)):
        actual = [getattr(error, field) for error in errors if getattr(error, field)]
        assert sorted(actual, key=str) == sorted(make_tuples(expected), key=str)
