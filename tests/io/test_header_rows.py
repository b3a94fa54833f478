"""Survey exports, repeated headers and merged cells."""

import csv
import datetime
from pathlib import Path

import openpyxl
import pytest

from hf_absa.analysis import InputError, ReviewFile
from hf_absa.io.output import TUPLE_KEYS
from hf_absa.io.saved_output import SavedOutput

OPTION_HEADER = [["Id", "Used?", "", "Comments"], ["", "App", "Web", "Open-Ended Response"]]
OPTION_DATA = [["1", "App", "", "Fine"], ["2", "", "Web", "Slow"]]
LABEL_HEADER = [["StartDate", "Q1"], ["Start Date", "Why?"]]
LABEL_DATA = [["2026-01-14", "Fine"], ["2026-01-15", "Slow"]]


@pytest.fixture(autouse=True)
def _change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_table(name, rows, merged_ranges=()):
    if name.endswith(".csv"):
        with open(name, "w", newline="") as file:
            csv.writer(file).writerows(rows)
        return name
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append([cell or None for cell in row])
    for reference in merged_ranges:
        workbook.active.merge_cells(reference)
    workbook.save(name)
    return name


@pytest.fixture(params=["in.csv", "in.xlsx"])
def load_reviews(request):
    return lambda rows, text_column=None: ReviewFile(write_table(request.param, rows), text_column)


def get_cells(reviews):
    return [[value or "" for value in row.columns.values()] for row in reviews]


@pytest.mark.parametrize("answer_type", ["Open-Ended Response", "Offene Antwort", ""])
def test_header_joins_question_and_answer_options(load_reviews, answer_type):
    reviews = load_reviews([["Survey"], OPTION_HEADER[0], ["", "App", "Web", answer_type], *OPTION_DATA])
    assert reviews.reader.names == ["Id", "Used? - App", "Used? - Web", "Comments"]
    assert get_cells(reviews) == OPTION_DATA
    assert any("2 to 3 as the header of a survey export" in message for message in reviews.log_messages)


def test_header_skips_import_ids_next_to_added_column(load_reviews):
    rows = [["Q1", "remarks"], ["Why?", "checked"], ['{"ImportId":"QID1"}', "checked"], ["Fine", "checked"]]
    assert get_cells(load_reviews(rows, "Q1")) == [["Fine", "checked"]]


def test_header_resolves_answer_options_as_column_names(load_reviews):
    rows = [["Id", "Feedback", ""], ["", "Pros", "Cons"], ["1", "Pay", "Hours"]]
    assert load_reviews(rows, ["cons", "pros"]).text_columns == ["Feedback - Pros", "Feedback - Cons"]
    with pytest.raises(InputError, match="'Id', 'Feedback - Pros', 'Feedback - Cons'"):
        load_reviews(rows, "body")


@pytest.mark.parametrize(
    ("header", "data", "column"), [(OPTION_HEADER, OPTION_DATA, None), (LABEL_HEADER, LABEL_DATA, "Q1")]
)
def test_reader_skips_all_header_rows_of_concatenated_surveys(load_reviews, header, data, column):
    assert get_cells(load_reviews([["Survey"], *header, *data] * 2, column)) == data * 2


@pytest.mark.parametrize(
    "rows",
    [
        [["id", "review"], ["", "Fine"], ["2", "Slow"]],
        [["verified", "type", "review"], ["Verified", "review", "Fine"], ["no", "review", "Slow"]],
        [["id", "review"], ["1", "Review"], ["2", ""]],
        [["tag", "review"], ["content", "Content"], ["comment", "comments"]],
        [["feedback"], ["Feedback"], ["Text"]],
    ],
)
def test_reader_retains_data_rows_that_resemble_header(load_reviews, rows):
    assert get_cells(load_reviews(rows)) == rows[1:]


def test_reader_follows_each_repeated_header(load_reviews):
    rows = [["id", "review"], ["1", "a"], [" Review", "ID"], ["b", "2"], ['\ufeff"id"', "review"], ["3", "c"]]
    assert get_cells(load_reviews(rows)) == [["1", "a"], ["2", "b"], ["3", "c"]]
    assert get_cells(load_reviews([["review"], ["a"], ["review"], ["b"]])) == [["a"], ["b"]]


@pytest.mark.parametrize("second_header", [["id", "comment"], ["id", "review", "stars"]])
def test_reader_rejects_second_header_with_other_columns(load_reviews, second_header):
    with pytest.raises(InputError, match=r"(line|row) 3: a second header differs"):
        load_reviews([["id", "review"], ["1", "a"], second_header, ["2", "b"]], "review")


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_saved_output_retains_header_rows_that_earlier_release_analyzed(name):
    header, *rows = [*LABEL_HEADER, *LABEL_DATA]
    padding = [""] * len(TUPLE_KEYS)
    write_table(name, [[*header, "row", *TUPLE_KEYS], *([*row, index, *padding] for index, row in enumerate(rows, 1))])
    assert [row.columns["Q1"] for row in SavedOutput(Path(name), "Q1")] == ["Why?", "Fine", "Slow"]


def test_xlsx_reader_repeats_merged_cells_except_reviews():
    time = datetime.datetime(2026, 1, 14, 9, 30)
    rows = [
        ["shop", "at", "title", "review"],
        ["A", time, "t", "a"],
        [],
        ["", "", "", "b"],
        ["C", "", "u"],
        ["", "", "", "d"],
    ]
    name = write_table("in.xlsx", rows, ["A2:A4", "B2:B5", "C2:C4", "D4:D5"])
    assert get_cells(ReviewFile(name, ["review", "title"])) == [
        ["A", time, "t", "a"],
        ["A", time, "", "b"],
        ["C", time, "u", ""],
        ["", "", "", "d"],
    ]
