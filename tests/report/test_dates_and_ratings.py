"""The report's periods, unreadable cells, and rating effects."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from report_samples import OPTIONS, make_review, simulate_reviews
from scipy import stats

from hf_absa.analysis import InputError
from hf_absa.analysis.report import load_report
from hf_absa.cli.main import main
from hf_absa.report import ratings
from hf_absa.report.periods import select_unit

CRASH = ("Crashes daily.", {"topic": "Crashes"})


def make_frame(**columns):
    return pd.DataFrame([make_review(CRASH)] * len(next(iter(columns.values())))).assign(**columns)


@pytest.mark.parametrize(
    ("frequency", "period_count", "review_count", "expected"),
    [
        *(("D", 20, 50, "day"), ("D", 90, 50, "week"), ("D", 400, 50, "month"), ("D", 2000, 50, "quarter")),
        *(("D", 30, 2, "week"), ("M", 3, 50, "month"), ("Q", 3, 50, "quarter"), ("Y", 3, 50, "year")),
    ],
)
def test_select_unit_suits_span_precision_and_count(frequency, period_count, review_count, expected):
    dates = pd.period_range("2020-01-01", periods=period_count, freq=frequency)
    assert select_unit(Counter(dict.fromkeys(dates, review_count))) == expected


def test_period_trends_cover_listed_topics_and_ignore_placeholder_date():
    frame = simulate_reviews(topic_count=15)
    frame.loc[0, "date"] = pd.Timestamp("1970-01-01")
    report = load_report(frame, date_column="date")
    assert report.timeline.charted_keys == [f"2025-W{week}" for week in range(10, 18)]
    assert report.timeline.span == "3 Mar 2025 to 27 Apr 2025"
    assert set(report.period_trends["group"]) >= set(report.aspects["group"])
    assert report.period_changes[["group", "since"]].to_numpy().tolist() == [["Topic 0", "2025-W14"]]
    assert report.changes[["group", "since"]].to_numpy().tolist() == [["Topic 0", "2025-04"]]


@pytest.mark.parametrize(
    ("cell", "month", "label"),
    [
        *(("2025-Q3", "2025-07", "Q3 2025"), ("Q3 2025", "2025-07", "Q3 2025"), ("2025-W05", "2025-01", "27 Jan 2025")),
        *(("3. Okt. 2025", "2025-10", "3 Oct 2025"), ("Jan-25", "2025-01", "Jan 2025")),
        *(
            (cell, "2025-01", "31 Jan 2025")
            for cell in ("202501311015", "2025/01/31 3:45:12 PM GMT-5", "1738366200000.0")
        ),
    ],
)
def test_report_assigns_date_to_its_period(cell, month, label):
    report = load_report(make_frame(date=[cell]), date_column="date")
    assert (set(report.trends["month"]), report.timeline.span) == ({month}, label)


def test_report_command_counts_and_names_unreadable_cells(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    dates, stars = ["2025-01-31", "2 weeks ago", "yesterday", "2025-02-03", "N/A"], ["1", "2/5", "good", "", "4 stars"]
    make_frame(date=dates, stars=stars).to_json("out.jsonl", orient="records", lines=True)
    assert main(["report", "out.jsonl", "--date-column", "date", "--rating-column", "stars"]) == 0
    assert capsys.readouterr().err.splitlines() == [
        "Note: Unreadable dates in 'date', counted as undated: 2 ('yesterday' in row 3, '2 weeks ago' in row 2).",
        "Note: Unreadable ratings in 'stars', counted as unrated: 1 ('good' in row 3).",
    ]
    page = Path("out.html").read_text(encoding="utf-8")
    assert "2 weeks ago" in page and "left out of the trends: 3." in page


def test_load_report_rejects_column_without_ratings():
    with pytest.raises(InputError, match="most cells of the column 'stars' are not ratings"):
        load_report(make_frame(stars=["good", "bad", "3"]), rating_column="stars")


def test_rating_effects_match_dense_regression(monkeypatch):
    monkeypatch.setattr(ratings, "_BATCH_SIZE", 64)
    frame = simulate_reviews()
    effects = load_report(frame, **OPTIONS).rating_effects.sort_values("group")
    topics = [{item["topic"] for item in tuples} for tuples in frame["tuples"]]
    design = np.array([[*(group in row for group in effects["group"]), 1] for row in topics], float)
    projection = np.linalg.pinv(design)
    coefficients = projection @ frame["stars"]
    residuals = (frame["stars"] - design @ coefficients) / (1 - np.diag(design @ projection))
    margins = stats.t.ppf(0.975, design.sum(0) - 1) * np.sqrt(projection**2 @ residuals**2)
    assert effects["effect"].tolist() == pytest.approx(coefficients[:-1])
    assert effects["high"].tolist() == pytest.approx((coefficients + margins)[:-1])
    assert effects["effect"].tolist() == pytest.approx([-2, 0, 0], abs=0.2)


def test_rating_effects_are_missing_for_rare_and_collinear_topics():
    collinear = [make_review(CRASH, ("Lags.", {"topic": "Speed"}), stars=1 + index % 2) for index in range(10)]
    rows = [*collinear, make_review(("Dear.", {"topic": "Price"}), stars=2), *[make_review(stars=5)] * 10]
    report = load_report(pd.DataFrame(rows), rating_column="stars")
    assert report.rating_effects["effect"].isna().tolist() == [True] * 3
    assert "No effect can be estimated" in report.to_html()


def test_agreement_counts_complaints_by_rating_and_excludes_outlier():
    rows = [(1, True)] * 60 + [(2, False)] * 20 + [(3, True)] * 10 + [(5, False)] * 30 + [(99, True)]
    frame = pd.DataFrame([make_review(*[CRASH] * has_complaint, stars=stars) for stars, has_complaint in rows])
    report = load_report(frame, rating_column="stars")
    assert report.agreement[["reviews", "total"]].to_numpy().tolist() == [[60, 80], [10, 40], [60, 70]]
    assert report.ratings["share"].tolist() == [1, 0, 1, 0]
    assert report.notes == ["Ratings above 5 in 'stars', counted as unrated: 1."]
