"""The tasks with given aspects, `asc` and `dimasr`: inputs, windows, benchmarks and metrics."""

import json
import math

import evaluate
import pandas as pd
import pytest
from datasets import Dataset
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import write_examples
from transformers import pipeline

import hf_absa
from hf_absa.inference.prediction import pool_predictions
from hf_absa.schema import Span
from hf_absa.text.aspect_queries import Aspect, AspectWindows, Query, locate_aspects

TEXT = "Pizza at noon was fine, the pizza at night was burnt; start with the art."


@pytest.fixture(scope="module")
def dimasr(trained_folder):
    return pipeline("dimasr", model=str(trained_folder("quadai")))


@pytest.mark.parametrize(
    ("aspects", "starts"),
    [
        (["pizza"], [28]),
        (["PIZZA", "PIZZA", "PIZZA"], [0, 28, 28]),
        (["art", "at  night"], [69, 34]),
        ([(0, 5), [28, 33], {"aspect": "pizza", "aspect_start": 28, "aspect_end": 33}], [0, 28, 28]),
        (["prices", "tar", {"aspect": None}], [None, None, None]),
    ],
)
def test_pipeline_locates_aspects_in_order(dimasr, aspects, starts):
    results = dimasr({"text": TEXT, "aspects": aspects})
    assert [item["aspect_start"] for item in results] == starts
    for item, requested in zip(results, aspects, strict=True):
        if item["aspect_start"] is None:
            assert item["aspect"] == (requested if isinstance(requested, str) else None)
        else:
            assert TEXT[item["aspect_start"] : item["aspect_end"]] == item["aspect"]


def test_locate_aspects_supports_script_without_spaces():
    assert locate_aspects("这个屏幕很好", ["屏幕"]) == [Aspect("屏幕", Span(2, 4))]


def test_query_marks_only_repeated_aspect():
    assert Query("tea, cold\ntea", "tea", Span(10, 13)).mark_aspect() == ("tea, cold [tea]", "[tea]")
    assert Query("tea, steam", "tea", Span(0, 3)).mark_aspect() == ("tea, steam", "tea")


def test_pipeline_accepts_collections_of_rows(dimasr):
    rows = [{"text": TEXT, "aspects": ["pizza"]}, {"text": "", "aspects": ["pizza"]}]
    expected = dimasr(rows)
    assert dimasr(Dataset.from_list(rows)) == dimasr(pd.DataFrame(rows)) == list(dimasr(iter(rows))) == expected
    assert dimasr([TEXT, ""], aspects=["pizza"]) == expected
    assert dimasr([]) == []


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (TEXT, "names no aspect"),
        ({"text": TEXT, "aspects": []}, "names no aspect"),
        ({"review": TEXT, "aspects": ["a"]}, "has no `text`"),
        ({"text": TEXT, "aspects": "pizza"}, "are str, not a list"),
        ({"text": TEXT, "aspects": [" "]}, "blank"),
        ({"text": TEXT, "aspects": [None]}, "None is not an aspect"),
        ({"text": TEXT, "aspects": [(5, 500)]}, "not the offsets"),
        ({"text": TEXT, "aspects": [{"aspect": "art", "aspect_start": 0, "aspect_end": 3}]}, "not at the offsets"),
        ({"text": TEXT, "aspects": ["a" * 201]}, "limit is 200"),
        ({"text": TEXT, "aspects": ["a"] * 1001}, "limit is 1,000"),
    ],
)
def test_pipeline_error_names_invalid_row(dimasr, row, message):
    with pytest.raises((TypeError, ValueError), match=f"(?i)input 1.*{message}"):
        dimasr([{"text": TEXT, "aspects": ["art"]}, row])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.text(min_size=1, max_size=80), st.integers(1, 12), st.data())
def test_window_contains_its_aspect(text, limit, data):
    start = data.draw(st.integers(0, len(text) - 1))
    span = Span(start, data.draw(st.integers(start + 1, len(text))))
    [query] = AspectWindows(text, lambda word: 1).build_queries(Aspect(text[slice(*span)], span), limit)
    assert query.text in text and query.text[slice(*query.span)] == query.aspect


def test_windows_cover_long_text():
    text = " ".join(f"w{index}" for index in range(100))
    windows = AspectWindows(text, lambda word: 1)
    middle, last, absent = (windows.build_queries(aspect, 5) for aspect in locate_aspects(text, ["w50", "w99", "x"]))
    assert [query.text for query in middle + last] == ["w48 w49 w50 w51 w52", "w95 w96 w97 w98 w99"]
    assert {word for query in absent for word in query.text.split()} == set(text.split())


def test_pipeline_enforces_token_limits(dimasr):
    for text in ("x" * 100_000 + " screen", "é😀" * 3000, "\ud800 screen"):
        assert len(dimasr({"text": text, "aspects": ["screen", "price"]})) == 2
    with pytest.raises(ValueError, match="limit of 128 tokens"):
        dimasr({"text": TEXT, "aspects": ["😀" * 200]})


def test_pool_predictions_combines_windows():
    votes = [{"polarity": name, "score": score} for name, score in (("neutral", 0.9), *[("negative", 0.6)] * 2)]
    assert pool_predictions(votes) == {"polarity": "negative", "score": pytest.approx(0.4)}
    assert pool_predictions([{"valence": 2, "arousal": 4}, {"valence": 4, "arousal": 8}]) == {
        "valence": 3,
        "arousal": 6,
    }


def test_polarity_accuracy_matches_worked_example():
    gold = [[{"polarity": "positive"}, {"polarity": "neutral", "implicit_sentiment": True}], [{"polarity": "neutral"}]]
    predictions = [[{"polarity": "positive"}, {"polarity": "positive"}], [{"polarity": "neutral"}]]
    scores = evaluate.load(hf_absa.metric_path("polarity_accuracy")).compute(predictions=predictions, references=gold)
    expected = {"accuracy": 2 / 3, "macro_f1": 2 / 3, "neutral_recall": 0.5}
    assert scores == pytest.approx(expected | {"implicit_accuracy": 0, "implicit_macro_f1": 0})
    with pytest.raises(ValueError, match="Row 1 has 0 predictions for 1"):
        hf_absa.score_polarities([predictions[0], []], gold)
    with pytest.raises(ValueError, match="'tea' in the place of 'soup'"):
        hf_absa.score_polarities(*([[{"aspect": name, "polarity": "neutral"}]] for name in ("tea", "soup")))


def build_points(*values):
    return [[{"aspect": "a", "valence": valence, "arousal": arousal} for valence, arousal in values]]


def test_rmse_va_matches_worked_example():
    metric = evaluate.load(hf_absa.metric_path("rmse_va"))
    scores = metric.compute(predictions=build_points((4, 5), (8, 5)), references=build_points((1, 1), (5, 9)))
    expected = {"rmse_va": 5, "rmse_pooled": 5 / math.sqrt(2), "rmse_valence": 3, "rmse_arousal": 4}
    assert scores == pytest.approx(expected | {"pearson_valence": 1})


def test_continuous_f1_matches_worked_example():
    def build_tuple(aspect, valence, arousal, category="A"):
        return {"aspect": aspect, "opinion": "ok", "category": category, "valence": valence, "arousal": arousal}

    gold = [[build_tuple("Tea", 5, 5), build_tuple("cake", 5, 5), build_tuple("bun", 5, 5), build_tuple("jam", 5, 5)]]
    predicted = [
        [
            build_tuple("tea", 8, 9, "B"),
            build_tuple("cake", 5, 5),
            build_tuple("cake", 5, 5),
            build_tuple("bun", 9.5, 5),
            build_tuple("x", 5, 5),
        ]
    ]
    true_positive_score = 1 - 5 / math.sqrt(128)
    scores = evaluate.load(hf_absa.metric_path("continuous_f1")).compute(predictions=predicted, references=gold)
    assert scores == pytest.approx(
        {
            "precision": true_positive_score / 5,
            "recall": true_positive_score / 4,
            "continuous_f1": 2 * true_positive_score / 9,
        }
    )
    assert hf_absa.score_continuous(predicted, gold, ["aspect", "opinion", "category"])["continuous_f1"] == 0


def test_write_submission_formats_and_validates_rows(tmp_path):
    hf_absa.write_submission(tmp_path / "a.jsonl", ["r1"], build_points((9.7, 3.456)), "dimasr")
    line = {"ID": "r1", "Aspect_VA": [{"Aspect": "a", "VA": "9.00#3.46"}]}
    assert json.loads((tmp_path / "a.jsonl").read_text()) == line
    with pytest.raises(ValueError, match="has no opinion"):
        hf_absa.write_submission(tmp_path / "b.jsonl", ["r1"], build_points((1, 1)), "dimaste")
    assert [file.name for file in tmp_path.iterdir()] == ["a.jsonl"]


def test_load_benchmark_accepts_aspect_outside_text(tmp_path):
    row = {"text": "Build more wind farms.", "tuples": [{"aspect": "energy", "valence": 7, "arousal": 5}]}
    assert hf_absa.load_benchmark(write_examples(tmp_path / "a.jsonl", [row]))["train"][0]["tuples"] == row["tuples"]
    row["tuples"][0]["valence"] = 0
    with pytest.raises(ValueError, match="valence 0 is not a number from 1 to 9"):
        hf_absa.load_benchmark(write_examples(tmp_path / "a.jsonl", [row]))


@pytest.mark.parametrize(
    ("name", "training", "test", "implicit"),
    [("restaurant", [2164, 805, 633], [728, 196, 196], 267), ("laptop", [987, 866, 460], [341, 128, 169], 175)],
)
def test_semeval14_matches_published_counts(shared_data, name, training, test, implicit):
    data = {split: rows.to_list() for split, rows in hf_absa.load_benchmark(f"semeval14/{name}").items()}
    items = {split: [item for row in rows for item in row["tuples"]] for split, rows in data.items()}
    for tuples, counts in ((items["train"] + items["validation"], training), (items["test"], test)):
        assert [
            sum(item["polarity"] == label for item in tuples) for label in ("positive", "negative", "neutral")
        ] == counts
    assert sum(item["implicit_sentiment"] for item in items["test"]) == implicit
    assert 150 <= len(items["validation"]) < 160
    assert not {row["text"] for row in data["train"]} & {row["text"] for row in data["validation"]}


@pytest.mark.parametrize(
    ("name", "counts"),
    {
        "dimasr/laptop": [(4076, 5773), (200, 275), (1000, 1421)],
        "dimasr/restaurant": [(2284, 3659), (200, 340), (1000, 1504)],
        "dimasr/environment": [(922, 2059), (200, 339), (1020, 1813)],
        "dimaste/laptop": [(4076, 5773), (200, 317), (1000, 1974)],
        "dimasqp/restaurant": [(2284, 3659), (200, 408), (1000, 2129)],
    }.items(),
)
def test_dimabsa_matches_counts_and_round_trips_as_submission(shared_data, tmp_path, name, counts):
    data = hf_absa.load_benchmark(name)
    assert [(len(rows), sum(map(len, rows["tuples"]))) for rows in data.values()] == counts
    task, _, subset = name.partition("/")
    hf_absa.write_submission(tmp_path / "a.jsonl", data["test"]["id"], data["test"]["tuples"], task)
    number = ["dimasr", "dimaste", "dimasqp"].index(task) + 1
    [source] = shared_data.glob(f"DimABSA/**/eng_{subset}*_test_task{number}.jsonl")
    actual, expected = (
        [json.loads(line) for line in file.open(encoding="utf-8")] for file in (tmp_path / "a.jsonl", source)
    )
    assert actual == [{key: value for key, value in row.items() if key != "Text"} for row in expected]
