"""Answers to a question that asks for complaints."""

import pytest

from hf_absa.analysis.survey_answers import apply_question_polarity, remove_crossing_tuples
from hf_absa.schema import Span, make_tuple


def build_tuples(text, triplets):
    def find_span(term):
        return term and Span(text.index(term), text.index(term) + len(term))

    return [
        make_tuple(text, find_span(aspect), find_span(opinion), polarity=polarity)
        for aspect, opinion, polarity in triplets
    ]


def apply_complaint_question(text, *triplets):
    tuples = apply_question_polarity(text, build_tuples(text, triplets), "negative")
    return [(item["aspect"], item["opinion"], item["polarity"]) for item in tuples]


@pytest.mark.parametrize(
    "text",
    [
        "",
        " - ",
        "0",
        "N/A",
        "No",
        "Nothing at all!",
        "None that I can think of",
        "I can't think of anything",
        "Nichts.",
    ],
)
def test_question_polarity_ignores_declined_answer(text):
    assert apply_complaint_question(text) == []


@pytest.mark.parametrize(
    ("text", "aspects"),
    [
        (" Price of parking ", ["Price of parking"]),
        ("No parking", ["No parking"]),
        ("- Pay\n- The commute.", ["Pay", "The commute"]),
        ("1. Pay\n2. Hours", ["Pay", "Hours"]),
        ("Pay; hours, and the 1,000 meetings", ["Pay", "hours", "the 1,000 meetings"]),
        ("The lift Distance to Hyde Park", ["The lift", "Distance to Hyde Park"]),
    ],
)
def test_question_polarity_makes_each_bare_phrase_an_aspect(text, aspects):
    assert apply_complaint_question(text) == [(aspect, None, "negative") for aspect in aspects]


@pytest.mark.parametrize(
    ("text", "predicted", "expected"),
    [
        ("No complaints", [(None, "No complaints", "positive")], []),
        ("Cheaper rooms", [("rooms", "Cheaper", "positive")], [("rooms", "Cheaper", "negative")]),
        ("The bed was okay", [("bed", "okay", "neutral")], [("bed", "okay", "negative")]),
        ("The bed was great", [("bed", "great", "positive")], [("bed", "great", "positive")]),
        ("Nothing, great stay. Thanks", [("stay", "great", "positive")], [("stay", "great", "positive")]),
        ("Pay, hours", [("hours", ",", "positive")], [("Pay", None, "negative"), ("hours", None, "negative")]),
        ("Stress, pay", [(None, "Stress", "negative")], [("Stress", None, "negative"), ("pay", None, "negative")]),
        ("Small, dark room", [("room", "Small", "negative")], [("room", "Small", "negative")]),
        ("We had to wait. Loud bar", [("bar", "Loud", "negative")], [("bar", "Loud", "negative")]),
        ("We had to wait.", [], [(None, "We had to wait", "negative")]),
    ],
)
def test_question_polarity_combines_with_predicted_tuples(text, predicted, expected):
    assert apply_complaint_question(text, *predicted) == expected


def test_remove_crossing_tuples_retains_only_tuple_of_aspect():
    text = "Comfy bed Great staff and Wifi"
    tuples = build_tuples(
        text, [("bed", "Great", "positive"), ("staff", "Great", "positive"), ("Wifi", "Great", "positive")]
    )
    assert remove_crossing_tuples(text, tuples) == tuples
