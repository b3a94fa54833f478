"""JSON arrays, nested records, and JSON Lines named `.json`."""

import json
import tracemalloc
from pathlib import Path

import pytest

from hf_absa.analysis import InputError, ReviewFile
from hf_absa.io import json_stream, rows

RECORDS = [{"id": 1, "text": 'A "b" ] \ud83d é'}, {"id": -2.5e-30, "text": None}, {"id": 10**30, "text": "Two\nlines"}]


@pytest.fixture(autouse=True)
def _change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load_reviews(content, text_column=None, name="in.json", encoding="utf-8"):
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content), encoding=encoding)
    return ReviewFile(name, text_column)


@pytest.mark.parametrize("block_length", [1, 7, 65536])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS),
        json.dumps([*RECORDS, None], indent=2).replace("\n", "\r\n"),
        "\n".join(map(json.dumps, RECORDS)),
        "".join(json.dumps(record, indent=1) for record in RECORDS),
        json.dumps(RECORDS[:1]) + "\n[ ]\n" + json.dumps(RECORDS[1:]),
        json.dumps({"total": 1234.5e100, "links": [{"url": "a"}], "data": {"items": RECORDS}, "next": {}}, indent=1),
    ],
    ids=["array", "indented", "lines", "indented sequence", "concatenated arrays", "envelope"],
)
def test_json_reader_yields_same_records_for_each_layout(monkeypatch, content, block_length):
    monkeypatch.setattr(rows, "_BLOCK_LENGTH", block_length)
    reviews = load_reviews(content)
    assert [row.columns for row in reviews] == [json.loads(row.raw_json) for row in reviews] == RECORDS
    assert not any(character in row.raw_json for row in reviews for character in "\r\n")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_json_reader_decodes_file_and_preserves_number_text(encoding):
    record = '{"text": "Café", "price": 1.10, "stars": NaN}'
    assert [row.raw_json for row in load_reviews(f"[{record}]", encoding=encoding)] == [record]


def test_json_reader_reads_single_object_as_one_review():
    assert [row.text for row in load_reviews({"text": "Fine", "photos": [{"url": "a"}]})] == ["Fine"]


@pytest.mark.parametrize("name", ["in.json", "in.jsonl"])
def test_json_reader_flattens_lines_only_for_nested_text_column(name):
    content = '{"text": "a", "user": {"bio": "b"}}\n{"text": "c", "user": null}\n'
    assert load_reviews(content, name=name).reader.names == ["text", "user"]
    reviews = load_reviews(content, ["text", "user.bio"], name)
    assert list(map(reviews.get_texts, reviews)) == [{"text": "a", "user.bio": "b"}, {"text": "c", "user.bio": ""}]


def test_json_reader_expands_array_on_text_path():
    products = [{"sku": "A", "reviews": [{"text": "a", "stars": 1}, {"text": "b"}]}, {"sku": "B", "reviews": []}]
    assert [row.columns for row in load_reviews(products)] == [
        {"sku": "A", "reviews.text": "a", "reviews.stars": 1},
        {"sku": "A", "reviews.text": "b"},
        {"sku": "B"},
    ]


def test_json_reader_selects_array_by_full_path():
    content = {"new": [{"text": "a", "title": "t"}], "old": [{"text": "b"}]}
    with pytest.raises(InputError, match=r"several arrays .* 'new\.text', 'old\.text'"):
        load_reviews(content)
    reviews = load_reviews(content, ["new.text", "new.title"])
    assert list(map(reviews.get_texts, reviews)) == [{"text": "a", "title": "t"}]
    assert reviews.log_messages == ["Reading the array 'new'. Values outside it are not written."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[]", "the file is empty"),
        ('[\n{"text": "a"},\n{"text" "b"}\n]', "line 3: not valid JSON"),
        ('[\n{"text": "a"}\n{"text": "b"}\n]', "line 3: not valid JSON .Expecting ','"),
        ('[\n{"text": "a"}', "line 2: not valid JSON .the file is truncated"),
        ('[\n{"text": "a', "line 2: not valid JSON .Unterminated string"),
        ('[{"text": "a"},\n"b"]', "line 2: not a JSON object"),
        ('[{"text": "a", "text": "b"}]', "the key 'text' appears twice"),
        ('[{"content": {"label": "a"}}]', r"`text_column` with one of: 'content\.label'"),
        ('{"feed": [{"words": "a"}]}', r"`text_column` with one of: 'feed\.words'"),
        (f'[{{"text": "a", "id": {"9" * 5000}}}]', "line 1: Exceeds the limit"),
        (f'[{{"text": "a", "id": {"[" * 200}{"]" * 200}}}]', "nested more than 200 levels"),
        ('{"a":' * 5000, "nested more than 200 levels"),
        (f'[{{"text": "{"a" * 300_000}"}}]', "a value has more than 100,000 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_json_reader_rejects_malformed_file(monkeypatch, content, message):
    monkeypatch.setattr(json_stream, "MAX_RECORD_LENGTH", 100_000)
    with pytest.raises(InputError, match=message):
        load_reviews(content)


@pytest.mark.parametrize("layout", ["{}", '{{"reviews": {}}}'])
def test_json_reader_streams_single_line_array(layout):
    Path("in.json").write_text(layout.format(json.dumps([{"text": "word " * 1000}] * 1000)))
    tracemalloc.start()
    row_count = ReviewFile("in.json").num_rows
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert row_count == 1000
    assert peak_bytes < Path("in.json").stat().st_size / 4
