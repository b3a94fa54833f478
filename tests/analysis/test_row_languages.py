"""Languages and tuple kinds in the outputs of `analyze`, in the report and in label files, with a stub model."""

import json
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import stand_in

from hf_absa.analysis import analyze_file
from hf_absa.cli.main import main
from hf_absa.data.loading import read_labels
from hf_absa.io.saved_output import SavedOutput
from hf_absa.report.files import ReportFile, load_report

TEXTS = [
    "The battery is weak after one day.",
    "app is gud",
    "Die Lieferung war leider viel zu langsam, und der Akku is kaputt.",
    "Der Kundendienst antwortet nie.",
    "屏幕太暗了。",
    "The parcel came on Monday.",
    "",
]
SUFFIXES = ["jsonl", "parquet", "csv", "xlsx"]


@pytest.fixture(autouse=True)
def _change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predict_events(texts, implicit):
    return [[item | {"kind": "event"} for item in row] for row in stand_in.predict(texts, implicit)]


def write_input(**columns):
    Path("in.jsonl").write_text("".join(json.dumps({"text": text, **columns}) + "\n" for text in TEXTS))


def run_analysis(output, languages, predict_function=predict_events, **options):
    predict = partial(stand_in.Pipeline(predict_function, languages=languages), implicit=True)
    return analyze_file("in.jsonl", output, lambda: predict, progress=False, **options)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_analyze_file_counts_unsupported_rows_separately(suffix):
    write_input()
    summary = run_analysis(f"out.{suffix}", ["en"], report=ReportFile("run.html"), topics="none")
    assert (summary.unsupported_languages, summary.num_without_opinion) == ({"de": 2, "zh": 1}, 1)
    assert [entry.aspect for entry in summary.top("positive")] == ["app"]
    report = load_report(f"out.{suffix}")
    assert report.coverage["rows"].tolist() == [1, 3, 0, 1, 2]
    assert report.unsupported_languages.to_numpy().tolist() == [["de", 2], ["zh", 1]]
    assert set(report.aspects["total"]) == {3}
    assert report.kinds.to_numpy().tolist() == [["app", "positive", "event", 1], ["battery", "negative", "event", 1]]
    assert set(report.quotes["kind"]) == {"event"}
    page = Path("run.html").read_text(encoding="utf-8")
    assert "To include Chinese, German, run" in page and report.to_html().replace(f"out.{suffix}", "in.jsonl") == page


@pytest.mark.parametrize(("languages", "expected"), [(["de", "en", "zh"], [1, 0, 0, 3, 3]), (None, [1, 0, 1, 2, 3])])
def test_report_checks_script_only_if_language_support_is_unknown(languages, expected):
    write_input()
    assert not run_analysis("out.csv", languages).unsupported_languages
    assert load_report("out.csv").coverage["rows"].tolist() == expected


@pytest.mark.parametrize("predict_function", [predict_events, stand_in.predict])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_analyze_file_preserves_colliding_input_columns(suffix, predict_function):
    columns = {"detected_language": "custom", "language_supported": "false", "kind": "laptop"}
    write_input(**columns)
    run_analysis(f"out.{suffix}", ["en"], predict_function)
    saved_output = SavedOutput(Path(f"out.{suffix}"), None)
    first_row = next(iter(saved_output))
    assert saved_output.names == ["text", *columns] and columns.items() <= first_row.columns.items()
    assert (first_row.language, first_row.is_supported) == ("en", True)
    assert first_row.tuples[0].get("kind") == ("event" if predict_function is predict_events else None)


def test_analyze_command_prints_unsupported_languages_and_advice(monkeypatch, capsys):
    stub = stand_in.Pipeline(languages=["en"])
    monkeypatch.setitem(sys.modules, "hf_absa.loading", SimpleNamespace(load_predictor=lambda task, **options: stub))
    write_input()
    assert main(["analyze", "in.jsonl", "--model", "fast"]) == 0
    assert capsys.readouterr().out.splitlines()[-4:-1] == [
        "7 rows: 1 blank, 1 with no opinion found.",
        "3 not analyzed, in languages that the model does not read: de 2, zh 1.",
        "To analyze them, omit --model, or pass --model multilingual.",
    ]


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_read_labels_preserves_kind_of_analyze_output(suffix):
    write_input()
    run_analysis(f"out.{suffix}", ["en"])
    examples = read_labels(f"out.{suffix}").splits["train"]
    assert [item["kind"] for example in examples for item in example["tuples"]] == ["event", "event"]


def test_read_labels_normalizes_kinds():
    rows = ["text,aspect,opinion,polarity,kind", "Add tabs,tabs,Add,neg, Request", "Nice tea,tea,Nice,pos,"]
    Path("labels.csv").write_text("\n".join(rows))
    examples = read_labels("labels.csv").splits["train"]
    assert [example["tuples"][0].get("kind") for example in examples] == ["request", None]
