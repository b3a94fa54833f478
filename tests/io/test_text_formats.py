"""Each variant of CSV, TSV and JSON Lines yields the canonical rows, or an error with a line number."""

from pathlib import Path

import pytest

from hf_absa.analysis import InputError, ReviewFile
from hf_absa.schema import MAX_TEXT_LENGTH

CANONICAL_CSV = 'id,review\n007,"Sharp, bright café"\n008,\n009,"Two\nlines, 7"" wide"\n'
EXPECTED_ROWS = [
    {"id": "007", "review": "Sharp, bright café"},
    {"id": "008", "review": ""},
    {"id": "009", "review": 'Two\nlines, 7" wide'},
]


@pytest.fixture
def load_reviews(tmp_path):
    def load_reviews(content: str | bytes, name: str = "in.csv", **options) -> ReviewFile:
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return ReviewFile(path, **options)

    return load_reviews


def replace_separator(separator: str) -> str:
    return CANONICAL_CSV.replace(", ", "@").replace(",", separator).replace("@", ", ")


def get_texts(reviews: ReviewFile) -> list[str]:
    return [row.text for row in reviews]


CSV_VARIANTS = {
    "canonical": CANONICAL_CSV,
    "semicolons": replace_separator(";"),
    "tabs": replace_separator("\t"),
    "pipes": replace_separator("|"),
    "space after separator": replace_separator(", "),
    "space before a quoted name": replace_separator(", ").replace("review", '"review"'),
    "sep line": "sep=~\n" + replace_separator("~"),
    "byte-order mark": "\ufeff" + CANONICAL_CSV,
    "crlf": CANONICAL_CSV.replace("\n", "\r\n").replace("Two\r\n", "Two\n"),
    "cr": CANONICAL_CSV.replace("\n", "\r").replace("Two\r", "Two\n"),
    "no last newline": CANONICAL_CSV.rstrip(),
    "padded header": CANONICAL_CSV.replace("id,review", " id , review "),
    "title": "Shop export\n\n" + CANONICAL_CSV,
    "title like a column": "Reviews,\n,\n" + CANONICAL_CSV,
    "empty rows": "\n" + CANONICAL_CSV.replace("008", "\n,\n  \n008") + "\n\n",
    "padding columns": CANONICAL_CSV.replace("\n", ",,\n").replace("Two,,", "Two"),
    "padding under the header only": CANONICAL_CSV.replace('"\n', '",\n').replace("008,", "008,,"),
}


@pytest.mark.parametrize("text_column", [None, "review", " REVIEW"])
@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variants_yield_canonical_rows(load_reviews, variant, text_column):
    reviews = load_reviews(CSV_VARIANTS[variant], "IN.CSV", text_column=text_column)
    assert [row.columns for row in reviews] == EXPECTED_ROWS
    assert reviews.num_rows == 3


def test_csv_title_is_logged_and_counted_in_line_numbers(load_reviews):
    reviews = load_reviews(CSV_VARIANTS["title"], text_column="review")
    assert reviews.log_messages == ["Using line 3 as the header. Skipped 1 title row(s), starting with 'Shop export'."]
    assert [row.line for row in reviews] == [4, 5, 6]


@pytest.mark.parametrize(
    ("file_encoding", "encoding"), [("cp1252", "cp1252"), ("utf-16", "utf-16"), ("utf-8-sig", "utf-8")]
)
def test_encoding_parameter_decodes_file(load_reviews, file_encoding, encoding):
    assert [
        row.columns for row in load_reviews(CANONICAL_CSV.encode(file_encoding), encoding=encoding)
    ] == EXPECTED_ROWS


def test_encoding_error_reports_line_beyond_first_block(load_reviews):
    with pytest.raises(InputError, match=r"line 10003: byte 0xe9 is not valid UTF-8.*`encoding`"):
        load_reviews("id,review\n0,café\n".encode() + b"1,fine\n" * 10_000 + b"2,caf\xe9 food\n")


def test_encoding_parameter_rejects_unknown_codec(load_reviews):
    with pytest.raises(InputError, match="unknown text encoding 'klingon'"):
        load_reviews(CANONICAL_CSV, encoding="klingon")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        (CANONICAL_CSV.encode("utf-16-le").replace(b"\xe9", b"e"), "NUL bytes.*`encoding`"),
        ('id,review\n1,ok\n2,"never closed\n3,fine\n', "line 3: a quote opens in this row and never closes"),
        ('id,review\n1,"never closed\n2,"fine, too"\n', "line 2: a quote opens .* does not close at the end"),
        ("id,review\n1,ok\n2,good, but slow\n", r"line 3: 3 cell\(s\) where 2 are expected"),
        ("id,review,note\n1,ok,\n2,good, but slow,\n", r"line 3: 4 cell\(s\) where 3 are expected"),
        ("id,review,stars\n1,broken\nin two,5\n", r"line 2: 2 cell\(s\) where 3 are expected"),
        ("review,review\na,b\n", "several columns .* Rename one"),
        ("text,comment\na,b\n", "'text', 'comment'. Pass the exact name as `text_column`"),
        ("id;words\n1;fine, I think\n2;bad\n", "`text_column` with one of: 'id', 'words'"),
        ("id,kind,words\n1,review,fine\n2,review,bad\n", "`text_column` with one of: 'id', 'kind', 'words'"),
        ("Reviews\nid,words\n1,fine\n2,bad\n", "'Reviews' could be a title or the only column"),
        ("Great phone\nBad phone\n", "one of: 'Great phone'"),
        ("review,words\n5,fine\n", "'review' contains no words"),
        ("review,tuples\nfine,[]\n", "replace the column 'tuples'"),
    ],
)
def test_csv_reader_rejects_ambiguous_tables(load_reviews, content, message):
    with pytest.raises(InputError, match=message):
        load_reviews(content)


def test_missing_column_error_lists_choices(load_reviews):
    with pytest.raises(InputError, match=r"no column 'body'.*'id', 'review'"):
        load_reviews(CSV_VARIANTS["title"], text_column="body")


def test_text_column_prefers_specific_and_exact_names(load_reviews):
    assert get_texts(load_reviews("Review Text,Review\nTasty,5\n")) == ["Tasty"]
    assert get_texts(load_reviews("Text,text\nupper,lower\n", text_column="text")) == ["lower"]


def test_csv_reader_renames_unnamed_and_duplicate_columns(load_reviews):
    reviews = load_reviews(",tag,tag,review\n0,a,b,fine\n", text_column="review")
    assert [row.columns for row in reviews] == [{"column_1": "0", "tag": "a", "tag_3": "b", "review": "fine"}]
    assert len(reviews.log_messages) == 2


def test_csv_reader_logs_possibly_merged_rows(load_reviews):
    reviews = load_reviews('id,review\n1,"Great\n2,fine\n3,it is 55"\n', text_column="review")
    assert reviews.log_messages == [
        "Lines 2 to 4 are read as one quoted row. If they are separate rows, fix the quotes."
    ]
    assert load_reviews(CANONICAL_CSV, text_column="review").log_messages == []


@pytest.mark.parametrize(
    "cells",
    [['"Great" they said', "fine"], ['"Never closed', "fine"], ['"Great', "fine", 'it is 55"'], ['a 7" screen']],
)
@pytest.mark.parametrize("layout", ["{0}\t{1}\n", "{1}\t{0}\n"])
def test_tsv_reader_treats_unbalanced_quotes_as_literals(load_reviews, cells, layout):
    content = layout.format("id", "review") + "".join(layout.format(*item) for item in enumerate(cells))
    assert get_texts(load_reviews(content, "in.tsv")) == cells


def test_single_column_csv_preserves_commas_and_blank_lines(load_reviews):
    reviews = load_reviews('review\nGood, cheap; fast\n\n"Quoted, too"\n""\nLast\n\n\n')
    assert get_texts(reviews) == ["Good, cheap; fast", "", "Quoted, too", "", "Last"]
    assert [row.line for row in reviews] == [2, 3, 4, 5, 6]
    assert get_texts(load_reviews("review\na, b\nc, d\ne, f\n", text_column="review")) == ["a, b", "c, d", "e, f"]


def test_single_column_tsv_treats_unbalanced_quotes_as_literals(load_reviews):
    reviews = load_reviews('review\n"Great\nit is 55"\n"Wow" they said\n', "in.tsv", text_column="review")
    assert get_texts(reviews) == ['"Great', 'it is 55"', '"Wow" they said']
    assert len(reviews.log_messages) == 1


def test_text_length_error_reports_row(load_reviews):
    max_length_text = "a" * MAX_TEXT_LENGTH
    assert get_texts(load_reviews(f"id,review\n1,{max_length_text}\n")) == [max_length_text]
    with pytest.raises(InputError, match="line 3: the review in row 2 has 1,000,001 characters"):
        load_reviews(f"id,review\n1,ok\n2,{max_length_text}a\n")


def test_json_lines_reader_treats_null_and_missing_text_as_blank(load_reviews):
    content = '\ufeff{"id": 1}\r\n\n{"text": null}\n{"text": "a\u2028b\\u0000"}\n{}'
    assert get_texts(load_reviews(content, "in.JSONL")) == ["", "", "a\u2028b\0", ""]


def test_json_lines_reader_finds_late_and_differently_cased_text_key(load_reviews):
    content = '{"id": 1}\n' * 1500 + '{"text": "a"}\n' * 1000 + '{"Text": "b"}\n'
    assert get_texts(load_reviews(content, "in.jsonl", text_column="text")) == [""] * 1500 + ["a"] * 1000 + ["b"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('["a"]', "not a JSON object"),
        ('{"text": "a"', "not valid JSON"),
        ('{"text": 5}', "'text' must be a string or null, not 5"),
        ('{"text": false}', "'text' must be a string or null, not false"),
        ('{"text": "a", "text": "b"}', "the key 'text' appears twice"),
        ('{"text": "a", "tuples": []}', "the results would replace the column 'tuples'"),
    ],
)
def test_json_lines_error_reports_line(load_reviews, line, message):
    with pytest.raises(InputError, match=f"line 2: {message}"):
        load_reviews(f'{{"text": "ok"}}\n{line}\n', "in.jsonl")


def test_review_file_reads_example_csv():
    reviews = ReviewFile(Path(__file__).parents[2] / "examples" / "reviews.csv", "review")
    assert (reviews.num_rows, reviews.log_messages) == (40, [])
    assert [row.columns["id"] for row in reviews if row.is_blank] == ["011"]


@pytest.mark.parametrize(
    ("pattern", "column", "row_count", "first_words"),
    [
        ("AJANYA-K-A/*/amazon_alexa.tsv", "verified_reviews", 3150, "Love my Echo!"),
        ("Yes-and/*/threads_reviews.csv", "review_description", 40435, "Very good app"),
        ("nitesh201994/*/Restaurant reviews.csv", "Review Text", 14678, "The man who is foodie"),
    ],
)
def test_review_file_reads_real_exports(shared_data, pattern, column, row_count, first_words):
    reviews = ReviewFile(next(shared_data.glob(pattern)))
    assert (reviews.text_column, reviews.num_rows, len(reviews.log_messages)) == (column, row_count, 1)
    assert get_texts(reviews)[0].startswith(first_words)
