"""Several files or a glob pattern in one run."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import stand_in

from hf_absa.analysis import InputError, ReviewFile, analyze_file
from hf_absa.io.saved_output import SavedOutput


@pytest.fixture(autouse=True)
def _write_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("id,review\n1,tea is good\n")
    Path("b.csv").write_text("Export\nReview;stars;ID\napp is slow;2;7\n")


def run_analysis(sources, output="out.jsonl", **options):
    analyze_file(sources, output, lambda: stand_in.predict, progress=False, **options)
    return Path(output)


@pytest.mark.parametrize("sources", ["*.csv", ["a.csv", Path("b.csv")], ["a.csv", "?.csv"]])
def test_review_file_matches_columns_of_several_files_by_name(sources):
    reviews = ReviewFile(sources, "review")
    assert [row.columns for row in reviews] == [
        {"source_file": "a.csv", "id": "1", "review": "tea is good"},
        {"source_file": "b.csv", "id": "7", "review": "app is slow", "stars": "2"},
    ]
    assert reviews.log_messages[1] == "a.csv: No column 'stars', so those cells are empty."
    assert reviews.log_messages[2].startswith("b.csv: Using line 2 as the header.")


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "csv", "xlsx"])
def test_analyze_file_writes_source_file_of_mixed_formats(suffix):
    Path("c.jsonl").write_text('{"content": "fit is bad"}\n')
    saved = SavedOutput(run_analysis(["a.csv", "c.jsonl"], f"out.{suffix}"), None)
    assert [(row.columns["source_file"], row.columns["review"], row.tuples[0]["aspect"]) for row in saved] == [
        ("a.csv", "tea is good", "tea"),
        ("c.jsonl", "fit is bad", "fit"),
    ]


def test_analyze_file_preserves_raw_json_and_colliding_column():
    Path("c.jsonl").write_text('{"text": "a", "source_file": "x", "price": 1.10}\n{}\n')
    first, second = run_analysis("c*.jsonl").read_text().splitlines()
    assert first.startswith('{"tuple_source_file": "c.jsonl", "text": "a", "source_file": "x", "price": 1.10,')
    assert json.loads(second)["tuple_source_file"] == "c.jsonl"


def test_analyze_file_preserves_shared_parquet_schema():
    for name in ("a.parquet", "b.parquet"):
        pq.write_table(pa.table({"review": ["ok"], "stars": pa.array([1], pa.int8())}), name)
    table = pq.read_table(run_analysis("?.parquet", "out.parquet"))
    assert (table["source_file"].to_pylist(), table["stars"].type) == (["a.parquet", "b.parquet"], pa.int8())


def test_review_file_reads_existing_name_with_brackets_literally():
    Path("a.csv").rename("a [1].csv")
    assert [row.columns for row in ReviewFile("a [1].csv")] == [{"id": "1", "review": "tea is good"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("review,tuples\nfine,x\n", "^b.csv, line 2: the results would replace"),
        ("review,Review Text\n5,fine\n", "^b.csv: the text column is 'Review Text', but 'review' in the first file"),
    ],
)
def test_multiple_file_error_names_file(content, message):
    Path("b.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        ReviewFile("*.csv")


def test_analyze_file_rejects_empty_glob_and_output_among_inputs():
    with pytest.raises(InputError, match="no file matches"):
        run_analysis("*.tsv")
    with pytest.raises(ValueError, match="would replace the input"):
        run_analysis("*.csv", "b.csv", overwrite=True)
