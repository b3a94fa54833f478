"""The report by topic: grouping, requests, quotes, DataFrame input, review selection and the terminal summary."""

import ast
import html
import pickle
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
import stand_in
from report_samples import OPTIONS, make_review, simulate_reviews

from hf_absa.analysis import InputError, Summary, analyze_file
from hf_absa.analysis.report import ReportFile, load_report
from hf_absa.cli.main import main
from hf_absa.cli.summary import format_report_summary, format_summary
from hf_absa.errors import InvalidValueError
from hf_absa.report import tables
from hf_absa.report.labels import NO_TOPIC
from hf_absa.report.store import ReviewStore
from hf_absa.schema import GENERAL_TOPIC

REVIEWS = [
    make_review(("Crashes daily.", {"topic": "Crashes"}), ("Freezes too.", {"topic": "Crashes"})),
    make_review(("Crashes again.", {"topic": "Crashes"}), ("Add tabs.", {"topic": "Tabs", "kind": "request"})),
    *[make_review(("Terrible app.", {"topic": GENERAL_TOPIC}))] * 4,
    *[make_review(("Smells odd.", {"topic": None}))] * 3,
    make_review(),
]


@pytest.fixture(autouse=True)
def _change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def get_counts(table):
    return list(zip(table["group"], table["reviews"], strict=True))


def write_jsonl(rows):
    pd.DataFrame(rows).to_json("out.jsonl", orient="records", lines=True)


def predict_categories(texts):
    return [[item | {"category": "HARDWARE"} for item in tuples] for tuples in stand_in.predict(texts)]


def test_report_ranks_topics_apart_from_general_and_null_topics():
    report = load_report(pd.DataFrame(REVIEWS), topic_names=["Crashes", "Tabs", "Refunds"])
    assert get_counts(report.top("negative")) == [("Crashes", 2), ("Tabs", 1)]
    assert get_counts(report.get_unranked("negative")) == [(GENERAL_TOPIC, 4), (NO_TOPIC, 3)]
    assert get_counts(report.requests) == [("Tabs", 1)]
    assert set(report.aspects["total"]) == {10} and set(report.aspects["polarity"]) == {"negative"}
    assert report.unmatched == ["Refunds"] and report.get_reviews("Refunds").empty
    assert "Topics that match no review: 'Refunds'." in html.unescape(report.to_html())


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "csv", "xlsx"])
def test_report_groups_by_category_unless_groups_file_is_passed(suffix):
    Path("in.csv").write_text("review\nstrap is bad. case is weak\nstrap is weak\n")
    analyze_file("in.csv", f"out.{suffix}", lambda: predict_categories, progress=False)
    assert get_counts(load_report(f"out.{suffix}").aspects) == [("HARDWARE", 2)]
    Path("groups.csv").write_text("aspect,group\nstrap,Band\ndelay,Shipping\n")
    report = load_report(f"out.{suffix}", groups="groups.csv")
    assert get_counts(report.aspects) == [("Band", 2), ("case", 1)]
    assert report.notes == ["Entries of groups.csv that match no review: 'delay'."]


def test_report_file_does_not_apply_default_groups_to_topics():
    Path("page.groups.csv").write_text("aspect,group\nstrap,Band\n")
    page, notes = ReportFile("page.html"), []
    page.write(load_report(pd.DataFrame(REVIEWS), **page.options), on_note=notes.append)
    assert notes == [
        "page.groups.csv is not used, because the report is by topic. Pass it as `groups` to report by aspect."
    ]


@pytest.mark.parametrize(
    ("suffix", "read"),
    [("jsonl", lambda path: pd.read_json(path, lines=True)), ("parquet", pd.read_parquet), ("csv", pd.read_csv)],
)
def test_load_report_on_data_frame_matches_file(suffix, read):
    texts = ["- It is bad. strap is weak", "", "Der Kundendienst antwortet nie.", "The screen is sharp and very bright"]
    pd.DataFrame({"id": range(4), "review": texts, "stars": [1, None, 2, 5]}).to_csv("in.csv", index=False)
    predict = stand_in.Pipeline(languages=["en"])
    predictor = partial(predict, implicit=True)
    analyze_file("in.csv", output := f"out.{suffix}", lambda: predictor, progress=False)
    expected = load_report(output, rating_column="stars")
    assert expected.coverage["rows"].tolist() == [1, 1, 0, 0, 2]
    assert load_report(read(output), rating_column="stars").to_html() == expected.to_html().replace(output, "DataFrame")


def test_load_report_rejects_data_frame_without_tuples():
    with pytest.raises(InputError, match="the column 'tuples' is missing"):
        load_report(pd.DataFrame({"review": ["Fine"]}))


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_report_quotes_each_tuple_from_its_column(suffix):
    Path("in.csv").write_text("pros,cons\nscreen is sharp,Sadly strap is weak\n,case is bad\n")
    options = {"text_column": ["pros", "cons"], "report": ReportFile("page.html"), "progress": False}
    summary = analyze_file("in.csv", f"out.{suffix}", lambda: stand_in.predict, **options)
    for report in (summary.report, load_report(f"out.{suffix}")):
        assert sorted(report.quotes["quote"]) == ["Sadly strap is weak", "case is bad", "screen is sharp"]
        assert report.get_reviews()["text"].tolist() == ["screen is sharp\nSadly strap is weak", "case is bad"]


@pytest.mark.parametrize("ending", ["for fuck's sake", "what a sh*tty update", "- Ann Lee", "write to ann@example.org"])
def test_quotes_avoid_profanity_and_signatures_if_possible(ending):
    unsuitable = make_review((f"Crashes whenever I try to open the settings {ending}", {"topic": "Crashes"}))
    clean = make_review(("Crashes daily.", {"topic": "Crashes", "score": 0.4}))
    assert load_report(pd.DataFrame([unsuitable, clean])).quotes["row"].tolist() == [2]
    assert load_report(pd.DataFrame([unsuitable])).quotes["row"].tolist() == [1]


def test_get_reviews_returns_reviews_behind_each_linked_number():
    frame = simulate_reviews(2, 300)
    report = pickle.loads(pickle.dumps(load_report(frame, **OPTIONS)))
    has_topic = frame["tuples"].map(lambda tuples: any(item["topic"] == "Topic 0" for item in tuples))
    assert report.get_reviews("Topic 0")["row"].tolist() == list(frame.index[has_topic] + 1)
    page = html.unescape(report.to_html())
    calls = re.findall(r"of ([\d,]+) reviews. For all of them:\s*<code>report.get_reviews\((.*?)\)</code>", page)
    assert {"period", "since", "before", "value", "min_rating", "opinion", "status"} <= set(
        re.findall(r"(\w+)=", str(calls))
    )
    for count, arguments in calls:
        call = ast.parse(f"f({arguments})", mode="eval").body
        filters = {keyword.arg: keyword.value.value for keyword in call.keywords}
        assert f"{len(report.get_reviews(*(node.value for node in call.args), **filters)):,}" == count
    assert len(report.get_reviews(min_rating=frame["stars"].max())) == (frame["stars"] == 5).sum()


@pytest.mark.parametrize("arguments", [{"group": "crash"}, {"polarity": "bad"}, {"product": "A"}])
def test_get_reviews_rejects_unknown_argument(arguments):
    with pytest.raises(InvalidValueError, match="must be one of"):
        load_report(pd.DataFrame(REVIEWS)).get_reviews(**arguments)


def test_terminal_summary_has_counts_of_report(capsys):
    summary = Summary()
    for review in REVIEWS:
        summary.add(review["tuples"])
    expected = list(format_report_summary(load_report(pd.DataFrame(REVIEWS))))
    assert list(format_summary(summary, None)) == expected
    assert [line.split()[:2] for line in expected[3:6]] == [["Top", "complaints"], ["Crashes", "2"], ["Tabs", "1"]]
    write_jsonl(REVIEWS)
    assert main(["report", "out.jsonl"]) == 0
    assert capsys.readouterr().out.splitlines() == [*expected, "Wrote out.html"]
    assert not Path("out.groups.csv").exists()


def test_analyze_summary_uses_groups_of_report():
    Path("in.csv").write_text("review\nbattery is bad\nbatteries is bad\n")
    summary = analyze_file("in.csv", "out.jsonl", lambda: stand_in.predict, report=ReportFile("a.html"), topics="none")
    assert ["batteries", "2", "bad"] in [line.split() for line in format_summary(summary, None)]


def test_load_report_raises_os_error_if_database_is_full(monkeypatch):
    store = ReviewStore()
    store.connection.execute("PRAGMA max_page_count = 10")
    monkeypatch.setattr(tables, "ReviewStore", lambda: store)
    with pytest.raises(OSError, match="TMPDIR"):
        load_report(simulate_reviews())


def test_report_imports_no_model_library():
    write_jsonl(REVIEWS)
    code = """import sys; from hf_absa.analysis.report import load_report; load_report("out.jsonl").to_html()
assert not {"torch", "transformers"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)
