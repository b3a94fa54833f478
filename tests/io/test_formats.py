"""Parquet, xlsx, plain text, standard input and the Hub as input, and Parquet, CSV and xlsx as output."""

import csv
import datetime
import decimal
import io
import json
import re
import sys
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import stand_in
import xlsxwriter
from loopback_hub import HubHandler, run_as_user, serve

import hf_absa
from hf_absa.analysis import InputError, ReviewFile, analyze_file, read_rows
from hf_absa.io import xlsx
from hf_absa.io.saved_output import SavedOutput
from hf_absa.io.tables import is_hub_id

DATE = datetime.date(2025, 1, 6)

ADDED_COLUMNS = ["detected_language", "language_supported", "tuples"]


@pytest.fixture(autouse=True)
def _change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_columns(source, **options):
    return [row.columns for row in ReviewFile(source, **options)]


def run_analysis(source, output, **options):
    analyze_file(source, output, lambda: stand_in.predict, progress=False, **options)
    return Path(output)


def build_workbook(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return workbook


def copy_workbook_with_replacement(old, new):
    with zipfile.ZipFile("valid.xlsx") as source, zipfile.ZipFile("in.xlsx", "w") as destination:
        for name in source.namelist():
            destination.writestr(name, source.read(name).replace(old, new))


def write_json_lines(rows):
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "in.jsonl"


def test_xlsx_reader_skips_titles_and_preserves_types():
    rows = [
        ["Reviews"],
        [],
        ["id", " Review ", "date", "stars"],
        [7, "Two\nlines", DATE, 4.5],
        [],
        ["008", None],
        [9, 10],
    ]
    workbook = build_workbook(Notes=[["Made in May"]], Data=rows)
    workbook["Data"]["A4"].number_format = "000"
    workbook.save("in.xlsx")
    reviews = ReviewFile("in.xlsx")
    assert [(row.line, *row.columns.values()) for row in reviews] == [
        (4, "007", "Two\nlines", DATE, 4.5),
        (6, "008", "", None, None),
        (7, 9, "10", None, None),
    ]
    assert "sheet 'Data'" in reviews.log_messages[0]
    assert "Using row 3 as the header" in reviews.log_messages[1]


def test_xlsx_reader_returns_formula_result_or_source():
    with xlsxwriter.Workbook("in.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["id", "review"])
        sheet.write_row(1, 0, [1, "plain\r"])
        for row, (formula, result) in enumerate([('="a"&"b"', "ab"), ("=great", "#NAME?"), ("=) nice", "")], 2):
            sheet.write(row, 0, row)
            sheet.write_formula(row, 1, formula, None, result)
    assert [row["review"] for row in read_columns("in.xlsx")] == ["plain\r", "ab", "=great", "=) nice"]


def test_xlsx_reader_joins_runs_of_rich_string():
    with xlsxwriter.Workbook("in.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write(0, 0, "review")
        sheet.write_rich_string(1, 0, "tea is ", workbook.add_format({"bold": True}), "very", " good")
    assert read_columns("in.xlsx") == [{"review": "tea is very good"}]


def test_xlsx_reader_ignores_declared_range():
    build_workbook(Data=[["review"], ["a"], ["b"]]).save("valid.xlsx")
    copy_workbook_with_replacement(b'ref="A1:A3"', b'ref="A1:A1"')
    assert read_columns("in.xlsx") == [{"review": "a"}, {"review": "b"}]


def test_xlsx_reader_reports_invalid_number_as_input_error():
    build_workbook(Data=[["review", "stars"], ["a", 5]]).save("valid.xlsx")
    copy_workbook_with_replacement(b"<v>5</v>", b"<v>five</v>")
    with pytest.raises(InputError, match="corrupt"):
        ReviewFile("in.xlsx")


def test_xlsx_reader_rejects_ambiguous_workbooks():
    build_workbook(May=[["review"], ["a"]], June=[["id", "review"], [1, "b"], [2, "c", "stray"]]).save("in.xlsx")
    assert read_columns("in.xlsx", sheet="may") == [{"review": "a"}]
    for options, message in [
        ({}, "`sheet` with one of: 'May', 'June'"),
        ({"sheet": "July"}, "no sheet 'July'"),
        ({"sheet": "June"}, "row 3: a cell is to the right of the last named column"),
        ({"text_column": "body"}, "no column 'body'.*'id', 'review'"),
    ]:
        with pytest.raises(InputError, match=message):
            ReviewFile("in.xlsx", **options)


@pytest.mark.parametrize("name", ["in.xlsx", "in.parquet"])
def test_binary_readers_reject_text_file(name):
    Path(name).write_text("review\nfine\n")
    with pytest.raises(InputError, match=f"{name}: not an? (xlsx|Parquet)"):
        ReviewFile(name)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            '\ufeff"Great", they said\r\n\r\nSlow, but fine\r\n',
            [{"text": '"Great", they said'}, {"text": "Slow, but fine"}],
        ),
        ("id\tReview\n007\tFine\n", [{"id": "007", "Review": "Fine"}]),
        ("Export\nid;text\n007;Fine\n008;Bad\n", [{"id": "007", "text": "Fine"}, {"id": "008", "text": "Bad"}]),
        ('{"id": 7, "text": "Fine"}\n', [{"id": 7, "text": "Fine"}]),
    ],
)
@pytest.mark.parametrize("source", ["in.txt", "-"])
def test_format_detection_uses_content_of_txt_and_stdin(monkeypatch, source, content, expected):
    Path("in.txt").write_bytes(content.encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    assert read_columns(source) == expected


@pytest.mark.parametrize("content", ["id,words\n1,fine\n2,bad\n", "Fine\nFeedback\nBad\n"])
def test_format_detection_rejects_ambiguous_text(content):
    Path("in.txt").write_text(content)
    with pytest.raises(InputError, match=r'`text_column`.*`format="text"`'):
        ReviewFile("in.txt")
    assert [row["text"] for row in read_columns("in.txt", format="text")] == content.splitlines()


def test_stdin_error_names_source(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"review\ncaf\x81\n")))
    with pytest.raises(InputError, match=r"^standard input, line 2: .*`encoding`"):
        ReviewFile("-")


def test_open_table_reports_mistyped_path_as_missing_file():
    Path("data").mkdir()
    for name in ("data/reviews", "absent/reviews.csv"):
        with pytest.raises(InputError, match=r"no such file\.$"):
            ReviewFile(name)


def test_is_hub_id_requires_valid_repo_id_with_namespace():
    assert all(map(is_hub_id, ["shop/reviews", "shop/reviews-v1.2:en"]))
    assert not any(map(is_hub_id, ["reviews", "a/b/c", "shop/my reviews", "shop/a..b", "shop/reviews:a/b"]))


class DatasetHandler(HubHandler):
    def do_GET(self):
        self.path = self.path.replace("/api/datasets", "/api/models").removeprefix("/datasets")
        self.path = re.sub(r"(/tree/[^/?]+)/?(\?.*)?$", r"\1", self.path)
        super().do_GET()

    do_HEAD = do_GET

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        files = self.server.repos["shop/reviews"].items()
        self.reply(
            [{"type": "file", "path": name, "size": len(data), "oid": name} for name, data in files if name in body]
        )


def test_hub_reader_selects_split_and_reports_errors(tmp_path):
    code = """
import json
from hf_absa.analysis import InputError, ReviewFile
import datasets

datasets.config.USE_PARQUET_EXPORT = False  # Prevents a request to a host other than the loopback Hub.

def read_columns(name, **options):
    try:
        return [row.columns for row in ReviewFile(name, **options)]
    except InputError as error:
        return str(error)

errors = map(read_columns, ["shop/reviews", "shop/absent", "shop/reviews:absent"])
print(json.dumps([read_columns("shop/reviews", split="test"), *errors]))
"""
    files = {}
    for split in ("train", "test"):
        pq.write_table(pa.table({"id": ["007"], "review": [f"From {split}"]}), buffer := io.BytesIO())
        files[f"{split}.parquet"] = buffer.getvalue()
    with serve(DatasetHandler) as hub:
        hub.repos = {"shop/reviews": files}
        rows, split_error, *load_errors = run_as_user(code, hub, tmp_path, HF_UPDATE_DOWNLOAD_COUNTS="0")
    assert rows == [{"id": "007", "review": "From test"}]
    assert "`split` with one of: 'train', 'test'" in split_error
    assert all("no such file, and it does not load as a Hub dataset" in error for error in load_errors)


def test_read_rows_yields_strings_and_requires_column():
    build_workbook(Labels=[["My labels"], ["Text", "ASPECT", "stars"], ["Nice view", "view", 5]]).save("in.xlsx")
    Path("in.csv").write_text("My labels\nText;ASPECT;stars\nNice view;view;5\n")
    for name in ("in.xlsx", "in.csv"):
        assert list(read_rows(name, "aspect")) == [(3, {"Text": "Nice view", "aspect": "view", "stars": "5"})]
        with pytest.raises(InputError, match="needs a column 'opinion', but has 'Text', 'ASPECT', 'stars'"):
            list(read_rows(name, "opinion"))


def test_parquet_writer_preserves_input_types():
    table = pa.table(
        {
            "id": ["007", None],
            "at": pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns", "UTC")),
            "price": [decimal.Decimal("1.10"), None],
            "shop": pa.array(["a", "a"]).dictionary_encode(),
            "extra": [{"tags": [float("inf")], "raw": b"\xff"}, None],
            "review": ["Fit is good", None],
        }
    )
    pq.write_table(table, "in.parquet")
    output_table = pq.read_table(run_analysis("in.parquet", "out.parquet"))
    assert output_table.drop_columns(ADDED_COLUMNS).equals(table)
    assert output_table["tuples"].to_pylist() == stand_in.predict(["Fit is good", ""])
    assert output_table.schema.metadata == {b"hf_absa.format_version": b"1"}
    first = json.loads(run_analysis("in.parquet", "out.jsonl").read_text().splitlines()[0])
    assert (first["at"], first["price"]) == ("2023-11-14T22:13:20.123456789+00:00", "1.10")
    assert first["extra"] == {"tags": ["inf"], "raw": "/w=="}


def test_parquet_writer_infers_common_column_types():
    rows = [
        {"text": "a", "n": 1, "x": 1, "big": 1},
        {"text": "b\ud83d", "x": "007", "n": 0.5, "big": 2**60 + 1, "late": [1]},
    ]
    output_table = pq.read_table(run_analysis(write_json_lines(rows), "out.parquet")).drop_columns(ADDED_COLUMNS)
    assert output_table.to_pylist() == [
        {"text": "a", "n": 1.0, "x": "1", "big": "1", "late": None},
        {"text": "b\ufffd", "n": 0.5, "x": "007", "big": str(2**60 + 1), "late": "[1]"},
    ]


UNSAFE_CELLS = [
    "=1+1 is bad",
    "+A1",
    "-A1",
    "@SUM(1)",
    "\t=1",
    " =1",
    "'=1",
    "{=1}",
    "<r><t>x</t></r>",
    "http://a.example",
    "a\0\r",
]


def test_csv_writer_writes_row_per_tuple_and_escapes_formulas():
    rows = [
        {"id": "007", "score": "-5", "=text": "Fit is good. App is bad"},
        *({"=text": text} for text in UNSAFE_CELLS),
    ]
    path = run_analysis(write_json_lines(rows), "out.csv", text_column="=text")
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, first, second, *other_rows = csv.reader(file)
    assert header[:7] == ["id", "score", "'=text", "row", "detected_language", "language_supported", "aspect"]
    assert header[-2:] == ["polarity", "tuple_score"]
    assert first[:4] == ["007", "-5", rows[0]["=text"], "1"]
    assert first[6:] == ["Fit", "0", "3", "good", "7", "11", "positive", "0.5"]
    assert second[:4] + second[6:7] == ["007", "-5", rows[0]["=text"], "1", "App"]
    assert [cells[2] for cells in other_rows] == [f"'{text}" for text in UNSAFE_CELLS[:7]] + UNSAFE_CELLS[7:]
    assert [row.columns["=text"] for row in SavedOutput(path, None)][2:] == UNSAFE_CELLS


def test_xlsx_writer_preserves_strings_and_numbers():
    path = run_analysis(write_json_lines({"id": "007", "stars": 5, "text": text} for text in UNSAFE_CELLS), "out.xlsx")
    sheet = openpyxl.load_workbook(path).active
    assert {(row[0].value, row[1].value, row[2].data_type, row[2].hyperlink) for row in sheet.iter_rows(2)} == {
        ("007", 5, "s", None)
    }
    assert [row.columns["text"] for row in SavedOutput(path, None)] == UNSAFE_CELLS


def test_xlsx_writer_adds_sheet_at_row_limit(monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_SHEET_ROWS", 3)
    path = run_analysis(write_json_lines({"text": f"{index} is good"} for index in range(5)), "out.xlsx")
    assert [sheet.max_row for sheet in openpyxl.load_workbook(path)] == [3, 3, 2]
    assert [row.number for row in SavedOutput(path, None)] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("output", ["out.csv", "out.xlsx"])
def test_spreadsheet_cell_limit_is_validated_before_loading(output):
    source = write_json_lines([{"text": "a" * 32_767}, {"text": "a" + "😍" * 16_384}])
    with pytest.raises(InputError, match=r"line 2: 'text' exceeds .* Write \.jsonl or \.parquet"):
        analyze_file(source, output, lambda: pytest.fail("loaded"))


def test_saved_output_rejects_newer_format_version():
    table = pq.read_table(run_analysis(write_json_lines([{"text": "a"}]), "out.parquet"))
    pq.write_table(table.replace_schema_metadata({"hf_absa.format_version": "2"}), "out.parquet")
    with pytest.raises(InputError, match="format version 2"):
        SavedOutput(Path("out.parquet"), None)


def test_parquet_writer_preserves_pandas_types_and_index():
    frame = pd.DataFrame({"review": ["tea is good", "ok"], "order": pd.array([2**60 + 1, None], dtype="Int64")})
    frame.index = pd.Index(["a", "b"], name="key")
    frame.to_parquet("in.parquet")
    output = run_analysis("in.parquet", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(output).drop(columns=ADDED_COLUMNS), frame)
    assert pq.read_schema(output).metadata[b"hf_absa.format_version"] == b"1"


@pytest.mark.parametrize("uses_inline_strings", [False, True])
def test_xlsx_reader_unescapes_strings_once(uses_inline_strings):
    texts = ["code _x0041_ is bad", "line\x0bbreak", "x005F_ and _x005F_"]
    with xlsxwriter.Workbook("in.xlsx", {"constant_memory": uses_inline_strings}) as workbook:
        workbook.add_worksheet().write_column(0, 0, ["review", *texts])
    assert [row["review"] for row in read_columns("in.xlsx")] == texts


@pytest.mark.parametrize("value", [pa.scalar(3_000_000, pa.date32()), pa.scalar(10**15, pa.timestamp("ms"))])
def test_parquet_date_overflow_reports_row_and_column(value):
    pq.write_table(pa.table({"review": ["a", "b"], "day": pa.array([None, value], value.type)}), "in.parquet")
    with pytest.raises(InputError, match=r"row 2: 'day' has a date .* 9999"):
        read_columns("in.parquet")


def test_xlsx_date_overflow_reports_cell():
    workbook = build_workbook(data=[["review", "day"], ["tea is good", 3_000_000]])
    workbook["data"]["B2"].number_format = "yyyy-mm-dd"
    workbook.save("in.xlsx")
    with pytest.raises(InputError, match=r"Cell B2 .* 9999"):
        read_columns("in.xlsx")


@pytest.mark.parametrize("depth", [200, 5000, 500_000])
@pytest.mark.parametrize(
    ("name", "read_file"),
    [("in.jsonl", read_columns), ("in.json", hf_absa.read_labels), ("in.jsonl", hf_absa.load_benchmark)],
)
def test_json_readers_reject_deep_nesting(name, read_file, depth):
    Path(name).write_text(f'{{"text": "tea is good", "extra": {"[" * depth}{"]" * depth}}}')
    with pytest.raises(ValueError, match=rf"{name}.*nested more than 200 levels"):
        read_file(name)


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "csv", "xlsx"])
def test_writers_accept_json_at_nesting_limit(suffix):
    nested = "[" * 199 + "]" * 199
    Path("in.jsonl").write_text(f'{{"text": "tea is good", "extra": {nested}}}')
    [row] = SavedOutput(run_analysis("in.jsonl", f"out.{suffix}"), "text")
    assert row.columns["extra"] in (nested, json.loads(nested))
