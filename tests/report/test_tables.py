"""The report's tables: counts, groups, significance tests, and quotes."""

import csv
import random
from fractions import Fraction
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import stand_in

from hf_absa.analysis import InputError, analyze_file
from hf_absa.errors import InvalidValueError
from hf_absa.report import rates
from hf_absa.report.files import ReportFile, load_report
from hf_absa.report.groups import group_aspects
from hf_absa.report.labels import NO_ASPECT
from hf_absa.schema import make_tuple

ROWS = [
    ("2025-01-05", "Watch", "Battery is bad. The batteries is weak. Screen is sharp."),
    ("2025-01-20", "watch ", "Sadly the battery is weak after just one day of light use. Oh well."),
    ("2025-02-01", "Reader", "It is broken"),
    ("2025-02-02", "Reader", "It came on Monday 👍"),
    ("", "", "Screen is sharp"),
    ("2025-02-03", "Reader", "  "),
    ("2025-02-04", "Reader", "Экран очень плохой и тусклый, app is bad"),
]
OPTIONS = {"by": "PRODUCT", "date_column": "date"}


@pytest.fixture(autouse=True)
def _change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_output(rows, output="out.jsonl", load_predictor=lambda: stand_in.predict, **options):
    with Path("in.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("date", "product", "words"), *rows])
    analyze_file("in.csv", output, load_predictor, text_column="words", progress=False, overwrite=True, **options)
    return output


def get_rows(table, *names):
    return list(table[list(names)].itertuples(index=False, name=None))


def test_report_counts_reviews_and_denominators():
    report = load_report(write_output(ROWS), **OPTIONS)
    assert dict(get_rows(report.coverage, "status", "rows")) == {
        "blank": 1,
        "other language": 0,
        "other script": 1,
        "no opinion": 1,
        "with an opinion": 4,
    }
    assert get_rows(report.aspects, "group", "polarity", "reviews", "total", "share") == [
        ("battery", "negative", 2, 5, 0.4),
        ("screen", "positive", 2, 5, 0.4),
        (NO_ASPECT, "negative", 1, 5, 0.2),
    ]
    assert get_rows(report.overall, "polarity", "reviews") == [("negative", 3), ("positive", 2)]
    assert get_rows(report.opinions.query("group == 'battery'"), "opinion", "reviews") == [("weak", 2), ("bad", 1)]
    assert get_rows(report.trends.query("group == 'battery'"), "month", "reviews", "total") == [
        ("2025-01", 2, 2),
        ("2025-02", 0, 2),
    ]
    battery = report.comparison.query("group == 'battery'")
    assert get_rows(battery, "value", "reviews", "total") == [("(blank)", 0, 1), ("Reader", 0, 2), ("Watch", 2, 2)]
    assert report.changes.empty
    assert not report.comparison["beyond_chance"].any()


def test_report_counts_rows_in_listed_scripts():
    assert load_report(write_output(ROWS), scripts=["Latin", "Cyrillic"]).aspects["total"].tolist() == [6] * 4


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "csv", "xlsx"])
def test_load_report_matches_page_written_by_analyze(suffix):
    output = write_output(ROWS, f"out.{suffix}", report=ReportFile("run.html", **OPTIONS))
    page = load_report(output, **OPTIONS).to_html()
    assert page.replace(output, "in.csv") == Path("run.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("texts", [[], [""], ["Nothing here"], ["It is bad"], ["Fit is good"]])
def test_report_handles_empty_and_minimal_input(texts):
    rows = [(f"2025-0{month}-01", product, text) for text in texts for month, product in ((1, "A"), (2, "B"))]
    report = load_report(write_output(rows, "out.csv"), text_column="words", **OPTIONS)
    assert report.coverage["rows"].sum() == len(rows)
    assert "None found." in report.to_html()


def test_quotes_are_distinct_and_have_row_numbers():
    rows = ROWS + [("", "", "Sadly the battery is weak after just one day of light use!")] * 3
    quotes = load_report(write_output(rows)).quotes.query("group == 'battery'")
    assert get_rows(quotes, "row", "quote") == [
        (2, "Sadly the battery is weak after just one day of light use."),
        (1, "Battery is bad."),
    ]


def test_report_counts_fully_implicit_tuple_without_quote():
    implicit_tuple = make_tuple("", None, None, polarity="negative", score=0.9)
    output = write_output(
        [("", "", "Hello. It logs me out.")], load_predictor=lambda: lambda texts: [[], [implicit_tuple]]
    )
    report = load_report(output, text_column="words")
    assert get_rows(report.aspects, "group", "reviews") == [(NO_ASPECT, 1)]
    assert report.quotes.empty


def test_quotes_truncate_long_sentence_at_spaces():
    (quote,) = load_report(write_output([("", "", "word " * 5000 + "app is bad" + " word" * 5000)])).quotes.itertuples()
    assert len(quote.quote) < 350
    assert set(quote.quote.split()) == {"word", "app", "is", "bad"}
    assert quote.html.startswith("… word")


def test_group_aspects_applies_rules():
    expected = {
        "battery": ["battery", "batteries", "battery life", "the battery"],
        "sound": ["sound", "sound quality", "quality of the sound", "sounds"],
        "setup": ["setup", "set up", "set-up"],
        "burger": ["burger", "chicken burgers"],
        "build quality": ["build quality"],
        "lens": ["lens", "lenses"],
        "glass": ["glass"],
        "quality": ["quality"],
        NO_ASPECT: ["", "it", "this"],
    }
    counts = {aspect: 5 if aspect == group else 1 for group, aspects in expected.items() for aspect in aspects}
    groups = group_aspects(counts | {"battery life": 9}, {})
    assert groups == {aspect: group for group, aspects in expected.items() for aspect in aspects}


def test_report_file_creates_groups_file_and_preserves_edits():
    output = write_output([*ROWS, ("", "", "= is bad")], report=ReportFile("page.html"), topics="none")
    groups = Path("page.groups.csv")
    assert ("batteries", "battery", 1) in get_rows(pd.read_csv(groups), "aspect", "group", "reviews")
    assert '"\'="' in groups.read_text(encoding="utf-8")

    edited = "My groups\nAspect;Group\nBattery;Hardware\n'=;hardware\nscreen;(ignore)\nunseen;Other\n"
    groups.write_text(edited)
    page = ReportFile("page.html")
    report = load_report(output, **page.options)
    assert get_rows(report.aspects, "group", "reviews") == [("Hardware", 3), (NO_ASPECT, 1)]
    page.write(report, overwrite=True)
    assert groups.read_text() == edited


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,group\na,b\n", "needs the columns 'aspect' and 'group'"),
        ("aspect,group\na,b\nA,c\n", "line 3: .* two groups"),
    ],
)
def test_load_report_rejects_invalid_groups_file(content, message):
    Path("groups.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        load_report(write_output(ROWS), groups="groups.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "shop"}, "no column 'shop'. Pass `by` with one of: 'date', 'product', 'words'"),
        ({"date_column": "product"}, "contains no dates"),
        ({"date_column": "date"}, "row 1: '01/02/2025' .* `date_order='dmy'`"),
        ({"groups": "absent.csv"}, "no such file"),
        ({"scripts": ["Klingon"]}, "`scripts` must be Unicode script names"),
    ],
)
def test_analyze_validates_report_options_before_loading_model(options, message):
    with pytest.raises(InvalidValueError, match=message):
        write_output(
            [("01/02/2025", "A", "Fine")],
            load_predictor=lambda: pytest.fail("loaded"),
            report=ReportFile("a.html", **options),
        )


def test_load_report_rejects_text_that_mismatches_offsets():
    path = Path(write_output(ROWS))
    path.write_bytes(path.read_bytes().replace(b"Sadly the", b"The"))
    with pytest.raises(InputError, match=r"row 2: .* not at its offsets"):
        load_report(path)


def test_add_rates_computes_wilson_interval():
    interval, zero_interval = rates.add_rates(pd.DataFrame({"reviews": [12, 0], "total": [80, 10]})).itertuples()
    for bound in (interval.low, interval.high):
        assert abs(12 / 80 - bound) / (bound * (1 - bound) / 80) ** 0.5 == pytest.approx(1.96, abs=1e-3)
    assert zero_interval.low == 0


def test_compute_p_values_matches_exact_sums_with_bonferroni_correction():
    rows = [(9, 10, 2, 12), (0, 40, 30, 100), (3, 3, 1, 900), (300, 2000, 90, 1000), (5, 50, 6, 50), (2, 9, 0, 0)]
    expected = []
    for count, total, other_count, other_total in rows:
        pooled_count = count + other_count
        terms = [comb(total, k) * comb(other_total, pooled_count - k) for k in range(pooled_count + 1)]
        smaller_tail = Fraction(min(sum(terms[: count + 1]), sum(terms[count:])), sum(terms))
        expected.append(float(min(1, 2 * smaller_tail * len(rows))))
    table = pd.DataFrame(rows)
    assert rates.compute_p_values(table[[0, 1]], table[[2, 3]]) == pytest.approx(expected, rel=1e-6)


def test_significance_tests_have_false_positive_rate_of_at_most_5_percent():
    rng = np.random.default_rng(0)
    true_rates = {"a": 0.3, "b": 0.1, "c": 0.03, "d": 0.005}
    cells = [(group, "negative", f"2025-{month:02}", 40 * month) for group in true_rates for month in range(1, 13)]
    table = pd.DataFrame(cells, columns=["group", "polarity", "period", "total"])
    change_count = difference_count = 0
    for _ in range(200):
        table["reviews"] = rng.binomial(table["total"], table["group"].map(true_rates))
        change_count += not rates.find_change_points(table, None).empty
        difference_count += rates.compare_values(table)["beyond_chance"].any()
    assert max(change_count, difference_count) <= 10


def test_find_change_points_breaks_ties_of_underflowed_p_values_by_effect_size():
    months = {"period": [f"2025-0{month}" for month in range(1, 6)], "reviews": [1000, 1000, 1000, 90_000, 90_000]}
    table = pd.DataFrame(months).assign(group="app", polarity="negative", total=200_000)
    assert get_rows(rates.find_change_points(table, None), "since", "p_value") == [("2025-04", 0)]


def simulate_report(get_battery_rate, get_fraction_of_a=lambda month: 0.5):
    rng = random.Random(0)
    rows = []
    for month in [*range(1, 9)] * 150:
        product = "A" if rng.random() < get_fraction_of_a(month) else "B"
        true_rates = {"battery": get_battery_rate(product, month), "app": 0.2, "strap": 0.1, "screen": 0.03}
        text = "".join(f"The {aspect} is bad. " for aspect, rate in true_rates.items() if rng.random() < rate)
        rows.append((f"2025-0{month}-15", product, text or "Hello"))
    return load_report(write_output(rows), **OPTIONS)


def test_changes_identify_month_and_product_of_simulated_increase():
    report = simulate_report(lambda product, month: 0.6 if product == "A" and month >= 6 else 0.1)
    named = report.changes.query("group == 'battery'").fillna({"value": "all"})
    assert get_rows(named, "group", "value", "since", "is_mix") == [
        ("battery", "A", "2025-06", False),
        ("battery", "all", "2025-06", False),
    ]
    assert set(report.comparison.query("beyond_chance")["group"]) <= {"battery", "(any aspect)"}
    assert report.comparison.query("group == 'battery'")["beyond_chance"].all()
    assert "since Jun 2025, above all for" in report.to_html()


def test_changes_mark_composition_effect():
    report = simulate_report(
        lambda product, month: 0.5 if product == "A" else 0.05, lambda month: 0.9 if month > 4 else 0.1
    )
    assert get_rows(report.changes.query("group == 'battery'"), "since", "is_mix") == [("2025-05", True)]
    assert "another mix" in report.to_html()
