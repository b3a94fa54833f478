"""The invented files in `exports`, which have the layouts of real exports, through the command line."""

import io
import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import stand_in

from hf_absa.cli.main import main
from hf_absa.schema import Span, make_tuple
from hf_absa.text.sentences import split_sentences

EXPORTS = Path(__file__).with_name("exports")
REVIEWS = [
    "The checkout was confusing.",
    "Friendly staff, but parking is expensive.",
    "The lockers are broken.",
    "The app is slow.",
]
OPINIONS = "good|smart|friendly|nice|comfy|great|low|long|slow|poor"


def predict_pairs(texts, implicit):
    """Praise each noun after an opinion word, and repeat two errors of released models."""

    def extract_tuples(text):
        for start, end in split_sentences(text):
            for match in re.compile(rf"({OPINIONS}) (\w+)", re.IGNORECASE).finditer(text, start, end):
                yield make_tuple(text, Span(*match.span(2)), Span(*match.span(1)), polarity="positive", score=0.5)
        for match in re.finditer(r"(bed) (Friendly)|(No) (Negative|Positive)", text):
            spans = [Span(*match.span(group)) for group in range(1, 5) if match[group]]
            yield make_tuple(text, *spans, polarity="positive")

    return [list(extract_tuples(text)) for text in texts]


@pytest.fixture(autouse=True)
def _use_stub_model(tmp_path, monkeypatch):
    loading = SimpleNamespace(load_predictor=lambda task, **options: stand_in.Pipeline(predict_pairs))
    monkeypatch.setitem(sys.modules, "hf_absa.loading", loading)
    monkeypatch.chdir(tmp_path)


def run_analyze(name, *options):
    assert main(["analyze", name if name == "-" else str(EXPORTS / name), *options]) == 0
    (output,) = Path().glob("*.tuples.jsonl")
    assert output.name == f"{'stdin' if name == '-' else name.partition('.')[0]}.tuples.jsonl"
    return [json.loads(line) for line in output.read_text(encoding="utf-8").splitlines()]


def get_pairs(row, column):
    tuples = [item for item in row["tuples"] if item["column"] == column]
    assert all(row[column][item["aspect_start"] : item["aspect_end"]] == item["aspect"] for item in tuples)
    return [(item["aspect"], item["opinion"]) for item in tuples]


@pytest.mark.parametrize(
    ("name", "options", "column"),
    [
        ("array.json", [], "content"),
        ("reviews.csv.gz", [], "review"),
        ("survey_three_header_rows.csv", ["--text-column", "Q2"], "Q2"),
        ("survey_three_header_rows.csv", ["--text-column", "What was good or bad about our service?"], "Q2"),
    ],
)
def test_analyze_reads_four_reviews(name, options, column):
    assert [row[column] for row in run_analyze(name, *options)] == REVIEWS


def test_analyze_reads_json_array_from_standard_input(monkeypatch):
    content = (EXPORTS / "array.json").read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    rows = run_analyze("-")
    assert [{key: row[key] for key in ("reviewId", "content", "score", "at")} for row in rows] == json.loads(content)


@pytest.mark.parametrize("path", ["content.label", "feed.entry.content.label"])
def test_analyze_and_report_read_dotted_path(path):
    options = ["--text-column", path, "--report", "first.html", "--by", "id.label", "--label-studio", "tasks.json"]
    assert [row["content"]["label"] for row in run_analyze("nested_feed.json", *options)] == REVIEWS
    assert REVIEWS[1] in Path("tasks.json").read_text()
    assert main(["report", "nested_feed.tuples.jsonl", "--by", "id.label", "--output", "second.html"]) == 0
    assert "parking is expensive" in Path("second.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "column", "encoding"), [("utf16.csv", "Review Text", "UTF-16"), ("cp1252.csv", "review", "Windows-1252")]
)
def test_analyze_detects_and_logs_encoding(capsys, name, column, encoding):
    assert [row[column] for row in run_analyze(name)] == [*REVIEWS[:3], "The café isn’t clean."]
    assert f"Reading the file as {encoding}. If letters are garbled, pass its --encoding." in capsys.readouterr().err


def test_analyze_rejects_encoding_that_contradicts_byte_order_mark(capsys):
    assert main(["analyze", str(EXPORTS / "utf8_bom.csv"), "--encoding", "cp1252"]) == 1
    assert "byte-order mark of UTF-8, so it is not cp1252" in capsys.readouterr().err


def test_analyze_follows_column_order_of_repeated_header(capsys):
    assert [(row["id"], row["review"]) for row in run_analyze("repeated_header.csv")] == list(
        zip("1234", REVIEWS, strict=True)
    )
    assert "repeated, first in line 4" in capsys.readouterr().err


def test_analyze_repeats_merged_cells():
    assert [row["product"] for row in run_analyze("merged_cells.xlsx")] == ["Watch", "Watch", "Phone", "Phone"]


def test_analyze_reads_repeated_text_column():
    row = run_analyze("pros_and_cons.csv", "--text-column", "pros", "--text-column", "cons")[2]
    assert get_pairs(row, "pros") == [("pay", "good"), ("team", "friendly"), ("office", "nice")]
    assert get_pairs(row, "cons") == [("pay", "low"), ("hours", "long"), ("promotions", "slow")]


def test_analyze_applies_polarity_of_complaint_and_praise_columns():
    rows = run_analyze("pros_and_cons.csv", "--praise-column", "pros", "--complaint-column", "cons")
    assert get_pairs(rows[1], "cons") == [("Pay", None), ("management", None), ("work life balance", None)]
    assert (get_pairs(rows[3], "pros"), get_pairs(rows[3], "cons")) == ([("The people", None)], [])
    polarities = {(item["column"], item["polarity"]) for row in rows for item in row["tuples"]}
    assert polarities == {("pros", "positive"), ("cons", "negative")}


@pytest.mark.parametrize("flags", [("--complaint-column", "--praise-column"), ("--text-column", "--text-column")])
def test_analyze_ignores_placeholders_and_separates_run_on_items(flags):
    rows = run_analyze("hotel_two_columns.csv", flags[0], "Negative_Review", flags[1], "Positive_Review")
    complaints, praise = ([get_pairs(row, name) for row in rows] for name in ("Negative_Review", "Positive_Review"))
    assert complaints[0] == complaints[3] == praise[2] == []
    assert praise[1] == [("bed", "Comfy"), ("staff", "Friendly"), ("location", "Great")]
    assert complaints[4] == ([("Price of parking", None)] if flags[0] == "--complaint-column" else [])
