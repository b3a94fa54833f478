"""The `hf-absa` command, with a stub model."""

import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import stand_in

from hf_absa.cli.main import main
from hf_absa.errors import InvalidValueError
from hf_absa.schema import Span, make_tuple

REVIEWS = "id,review\n007,Screen is sharp. app is bad\n2,screen is big\n3,\n4,It came on Monday\n"


class StubLoader:
    """A stub of `hf_absa.loading`, whose pipeline parses "X is Y" as a triplet."""

    def __init__(self):
        self.error = None
        self.recorded_options = {}
        self.implicit_terms = ["aspect"]
        self.languages = None

    def load_predictor(self, task, **options):
        self.recorded_options |= {"task": task[0], **options}
        return stand_in.Pipeline(self.predict, self.implicit_terms, languages=self.languages)

    def predict(self, texts, implicit):
        if self.error:
            raise self.error
        self.recorded_options["implicit"] = implicit
        return [[self.make_triplet(match) for match in re.finditer(r"(\S+) is (\w+)", text)] for text in texts]

    def make_triplet(self, match):
        polarity = "negative" if match[2] == "bad" else "positive"
        return make_tuple(match.string, Span(*match.span(1)), Span(*match.span(2)), polarity=polarity)


@pytest.fixture(autouse=True)
def loader(monkeypatch, tmp_path):
    stub = StubLoader()
    monkeypatch.setitem(sys.modules, "hf_absa.loading", SimpleNamespace(load_predictor=stub.load_predictor))
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(REVIEWS)
    return stub


def test_analyze_writes_output_and_summary_with_defaults(capsys, loader):
    assert main(["analyze", "in.csv"]) == 0
    rows = [json.loads(line) for line in Path("in.tuples.jsonl").read_text().splitlines()]
    assert [(row["id"], len(row["tuples"])) for row in rows] == [("007", 2), ("2", 1), ("3", 0), ("4", 0)]
    assert rows[1]["tuples"] == [make_tuple("screen is big", Span(0, 6), Span(10, 13), polarity="positive")]
    assert loader.recorded_options == {"task": "aste", "model": None, "backend": None, "device": None, "implicit": True}
    out, err = capsys.readouterr()
    assert out.splitlines() == [
        "",
        "Top praise                 Reviews  Usual words",
        "  screen                         2  sharp, big",
        "",
        "Top complaints             Reviews  Usual words",
        "  app                            1  bad",
        "",
        "4 rows: 1 blank, 1 with no opinion found.",
        "Wrote in.tuples.jsonl",
    ]
    assert "column 'review'" in err
    assert "4/4" in err


@pytest.mark.parametrize("terms", [[], ["aspect"]])
def test_analyze_enables_implicit_terms_if_model_supports_them(loader, terms):
    loader.implicit_terms = terms
    assert main(["analyze", "in.csv", "--report", "out.html"]) == 0
    assert loader.recorded_options["implicit"] is bool(terms)


def test_report_applies_edited_groups_without_loading_model(capsys, loader):
    assert (
        main(["analyze", "in.csv", "--output", "out.xlsx", "--report", "out.html", "--by", "id", "--topics", "none"])
        == 0
    )
    original_page = Path("out.html").read_bytes()
    groups = Path("out.groups.csv")
    groups.write_bytes(groups.read_bytes().replace(b'"app","app"', b'"app","Software"'))
    loader.recorded_options.clear()

    assert main(["report", "out.xlsx"]) == 1
    assert "out.html already exists" in capsys.readouterr().err
    assert Path("out.html").read_bytes() == original_page
    assert main(["report", "out.xlsx", "--overwrite", "--title", "Spring"]) == 0
    assert b"Software" not in original_page
    assert re.search("<h1>Spring</h1>.*Software", Path("out.html").read_text(encoding="utf-8"), re.DOTALL)
    assert loader.recorded_options == {}
    assert main(["report", "in.csv"]) == 1
    assert "no tuples" in capsys.readouterr().err


def test_analyze_passes_options_to_reader_and_model(loader):
    Path("in.csv").write_bytes("words\ncafé is good\n".encode("cp1252"))
    Path("out.jsonl").write_text("old")
    options = "--text-column words --output out.jsonl --overwrite --encoding cp1252"
    assert main(f"analyze in.csv {options} --model fast --backend torch --device cpu --no-implicit".split()) == 0
    assert loader.recorded_options == {
        "task": "aste",
        "model": "fast",
        "backend": "torch",
        "device": "cpu",
        "implicit": False,
    }
    assert json.loads(Path("out.jsonl").read_bytes())["tuples"][0]["aspect"] == "café"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "absent.csv: no such file"),
        (".", "not a regular file"),
        ("book.xls", ".csv, .tsv"),
        ("in.csv --text-column body", "no column 'body'"),
        ("in.csv --output out.txt", "must end in .jsonl, .parquet, .csv or .xlsx"),
        ("in.csv --output in.csv --overwrite", "would replace the input"),
        ("in.csv --report out.pdf", "must end in .html"),
        ("in.csv --report absent/out.html", "the directory absent does not exist"),
        ("in.csv --date-column id", "--date-column applies only to a report"),
        ("in.csv --sheet May", "--sheet"),
        ("in.csv --output absent/out.jsonl", "the directory absent does not exist"),
        ("in.csv --output old.jsonl", "Pass --overwrite"),
        ("old.jsonl --output old.jsonl --overwrite", "would replace the input"),
    ],
)
def test_analyze_prints_one_line_error_before_loading_model(capsys, loader, arguments, message):
    Path("old.jsonl").write_text('{"text": "a"}')
    Path("book.xls").touch()
    assert main(["analyze", *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("hf-absa: error: ")
    assert message in line
    assert loader.recorded_options == {}
    assert sorted(path.name for path in Path().iterdir()) == ["book.xls", "in.csv", "old.jsonl"]


@pytest.mark.parametrize(
    ("error", "status", "line"),
    [(KeyboardInterrupt(), 130, "hf-absa: interrupted."), (OSError("No\nroom"), 1, "hf-absa: error: No room")],
)
def test_analyze_writes_no_file_after_interrupt_or_error(capsys, loader, error, status, line):
    loader.error = error
    assert main(["analyze", "in.csv"]) == status
    assert capsys.readouterr().err.splitlines()[-1] == line
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


def test_summary_sanitizes_text_for_ascii_terminal(monkeypatch):
    Path("in.csv").write_text("review\n\x1b[31m\u202ecafé\x07\x9b is good\n", encoding="utf-8")
    terminal = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(terminal, encoding="ascii"))
    assert main(["analyze", "in.csv"]) == 0
    assert terminal.getvalue().splitlines()[2].split() == [b"[31mcaf?", b"1", b"good"]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Set `text_column` or `overwrite=True`.", "Set --text-column or --overwrite."),
        ("""`format="text"`, `date_order='dmy'`""", "--format text, --date-order dmy"),
        ("`implicit=True` or `implicit=False`", "--implicit or --no-implicit"),
        ("`start`, `file`, `overwrite=False`, `a b`", "`start`, `file`, `overwrite=False`, `a b`"),
    ],
)
def test_errors_translate_only_options_of_running_command(capsys, loader, message, expected):
    loader.error = InvalidValueError(message)
    assert main(["analyze", "in.csv"]) == 1
    assert capsys.readouterr().err.splitlines()[-1] == f"hf-absa: error: {expected}"


def test_train_passes_options_and_translates_notes(capsys, monkeypatch):
    def train(labels, output, on_note, **options):
        assert options == {"start": "base", "task": "aesc", "keep_worse": False, "overwrite": False, "seed": 1}
        on_note("Choose another `start`.")
        raise InvalidValueError("Pass `keep_worse=True`.")

    monkeypatch.setattr("hf_absa.cli.label_commands._load_labels", lambda source, context: None)
    monkeypatch.setitem(sys.modules, "transformers.utils", Mock())
    monkeypatch.setitem(sys.modules, "hf_absa.training.fine_tuning", SimpleNamespace(train=train))
    assert main(["train", "in.csv", "--from", "base", "--task", "aesc", "--output", "model"]) == 1
    assert capsys.readouterr().err.splitlines() == ["Choose another --from.", "hf-absa: error: Pass --keep-worse."]


@pytest.mark.parametrize("error", [ValueError, EOFError])
def test_main_propagates_unexpected_exceptions(loader, error):
    loader.error = error()
    with pytest.raises(error):
        main(["analyze", "in.csv"])


def test_report_accepts_several_scripts_and_report_alias():
    assert main(["analyze", "in.csv"]) == 0
    assert main(["report", "in.tuples.jsonl", "--scripts", "Latin", "Greek", "Han", "--report", "page.html"]) == 0
    assert "not Latin or Greek or Han)" in Path("page.html").read_text(encoding="utf-8")


def test_analyze_reads_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"app is bad\n")))
    assert main(["analyze", "-", "--format", "text"]) == 0
    assert json.loads(Path("stdin.tuples.jsonl").read_bytes())["tuples"][0]["aspect"] == "app"


@pytest.mark.skipif(sys.platform != "linux", reason="Other file systems require Unicode file names.")
def test_analyze_accepts_file_name_that_is_not_utf8():
    name = os.fsdecode(b"caf\xe9")
    Path("in.csv").rename(f"{name}.csv")
    assert main(["analyze", f"{name}.csv", "--output", f"{name}.jsonl"]) == 0


GERMAN, TAMIL = "Der Kundendienst antwortet nie.", "பேட்டரி மிகவும் மோசமாக உள்ளது"
ROUTING_ADVICE = "omit --model, or pass --model multilingual."
TRANSLATION_ADVICE = "translate them, or pass a --model that reads these languages."


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([GERMAN], [f"them, {ROUTING_ADVICE}"]),
        ([TAMIL], [f"them, {TRANSLATION_ADVICE}"]),
        ([GERMAN, TAMIL], [f"the rows in de, {ROUTING_ADVICE}", f"the rows in ta, {TRANSLATION_ADVICE}"]),
    ],
)
def test_analyze_recommends_multilingual_model_only_for_its_languages(capsys, loader, texts, expected):
    loader.languages = ["en"]
    Path("in.txt").write_text("\n".join(texts), encoding="utf-8")
    assert main(["analyze", "in.txt", "--model", "fast", "--report", "page.html"]) == 0
    assert re.findall("To analyze (.*)", capsys.readouterr().out) == expected
    page_advice = re.findall("To include (.*), run", Path("page.html").read_text(encoding="utf-8"))
    assert page_advice == (["German"] if GERMAN in texts else [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Missing command"),
        ("analyse", "Did you mean 'analyze'"),
        ("analyze", "Missing argument 'FILE'"),
        ("analyze in.csv --format xml", "--format"),
        ("report in.csv \x1b[31mextra", "extra"),
        ("analyze in.csv --output a.csv --output=b.csv", "--output can be given only once"),
        ("analyze --implicit in.csv --no-implicit", "--implicit / --no-implicit can be given only once"),
        ("report in.csv --output a.html --report b.html", "--output / --report can be given only once"),
        ("train in.csv --output a --text-column a --text-column b", "--text-column can be given only once"),
        ("train in.csv", "Missing option '--output'"),
    ],
)
def test_usage_errors_return_status_2(capsys, arguments, message):
    assert main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and line.isprintable()


@pytest.mark.parametrize("command", ["", "analyze", "report", "train", "evaluate", "push"])
def test_short_help_flag_prints_usage(capsys, command):
    assert main([*command.split(), "-h"]) == 0
    assert capsys.readouterr().out.startswith(f"Usage: hf-absa {command}")


@pytest.mark.parametrize(
    ("arguments", "status", "message", "forbidden_modules"),
    [
        ("--help", 0, "--text-column NAME", {"numpy", "pydantic", "rich"}),
        ("in.csv --text-column body", 1, "no column", set()),
    ],
)
def test_help_and_errors_import_no_large_library(arguments, status, message, forbidden_modules):
    command = [sys.executable, "-X", "importtime", "-m", "hf_absa.cli.main", "analyze", *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == status
    assert message in result.stdout + result.stderr
    assert "hf_absa.cli.terminal" in imported
    assert not imported & {"scipy", "torch", "transformers", *forbidden_modules}
    assert "Traceback" not in result.stderr


def test_main_returns_status_141_on_broken_pipe(monkeypatch):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with open(write_descriptor, "w") as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        assert main(["analyze", "in.csv"]) == 141
