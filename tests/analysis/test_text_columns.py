"""Several text columns, and columns whose question implies a polarity, with a stub model."""

import json
from pathlib import Path

import pytest
import stand_in

from hf_absa.analysis import ReviewFile, analyze_file
from hf_absa.io.saved_output import SavedOutput, has_valid_offsets


@pytest.fixture(autouse=True)
def _change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predict_with_topics(texts):
    rows = stand_in.predict(texts)
    return [[item | {"topic": "=Apps" if item["aspect"] == "app" else None} for item in row] for row in rows]


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "csv", "xlsx"])
def test_saved_output_round_trips_column_and_topic(suffix):
    Path("in.csv").write_text("column,title,topic,=body\nx,fit is good,y,The app is slow\nx,,y,tea is bad\nx,,y,\n")
    options = {"text_column": ["=body", "TITLE"], "progress": False}
    summary = analyze_file("in.csv", f"out.{suffix}", lambda: predict_with_topics, **options)
    saved = SavedOutput(Path(f"out.{suffix}"), None)
    assert (saved.text_column, saved.text_columns) == ("title", ["title", "=body"])
    assert saved.names == ["column", "title", "topic", "=body"]
    pairs = [(row, item) for row in saved for item in row.tuples]
    assert [(row.number, item["aspect"], item["column"], item["topic"]) for row, item in pairs] == [
        (1, "fit", "title", None),
        (1, "app", "=body", "=Apps"),
        (2, "tea", "=body", None),
    ]
    assert all(has_valid_offsets(row.columns[item["column"]], [item]) for row, item in pairs)
    assert (summary.num_rows, summary.num_blank) == (3, 1)


def test_review_file_finds_late_json_key_of_second_column():
    Path("in.jsonl").write_text('{"text": "a"}\n' * 1500 + json.dumps({"title": "app is slow"}))
    assert ReviewFile("in.jsonl", ["text", "title"]).text_columns == ["text", "title"]
    analyze_file("in.jsonl", "out.jsonl", lambda: stand_in.predict, text_column=["text", "title"], progress=False)
    assert SavedOutput(Path("out.jsonl"), None).text_columns == ["title"]
