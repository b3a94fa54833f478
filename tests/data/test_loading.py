"""`load_benchmark` on files, directories and Hub datasets."""

from pathlib import Path

import pytest
from datasets import ClassLabel, Dataset
from samples import EXAMPLES, write_examples

from hf_absa import load_benchmark, read_labels
from hf_absa.data import loading
from hf_absa.errors import AbsaError

LABELS_CSV = Path(__file__).parents[2] / "examples" / "labels.csv"
TEXT, [TRIPLET] = EXAMPLES[0]["text"], EXAMPLES[0]["tuples"]


def test_load_benchmark_matches_read_labels_on_spreadsheet():
    assert load_benchmark(LABELS_CSV)["train"].to_list() == read_labels(LABELS_CSV).splits["train"]


@pytest.mark.parametrize(
    "row",
    [
        {"text": TEXT, "tuples": [TRIPLET | {"score": 0.25, "kind": "event", "implicit_sentiment": True}]},
        {
            "text": TEXT,
            "tuples": [{"aspect": "screen", "polarity": "positive"}, {"aspect": "x", "polarity": "neutral"}],
        },
        {"text": TEXT, "tuples": [{key: value for key, value in TRIPLET.items() if key != "polarity"}]},
        {"text": " ", "tuples": []},
    ],
    ids=["optional keys", "no offsets", "no polarity", "blank text"],
)
def test_load_benchmark_returns_canonical_rows_unchanged(tmp_path, row):
    data = load_benchmark(write_examples(tmp_path / "labels", [row, row | {"id": 7, "split": "test", "review": "x"}]))
    assert data["train"].to_list() == [row | {"id": "1"}, row | {"id": "7"}]


def test_load_benchmark_normalizes_other_json_lines(tmp_path):
    row = EXAMPLES[0] | {"split": "dev", "tuples": [{"aspect": "Screen", "opinion": "sharp", "polarity": "POS"}]}
    assert load_benchmark(write_examples(tmp_path / "a.jsonl", [row]))["validation"].to_list() == EXAMPLES[:1]


def test_load_benchmark_reads_directory_of_mixed_formats(tmp_path):
    write_examples(tmp_path / "train.jsonl", EXAMPLES)
    for name in ("train.csv", "dev.csv"):
        (tmp_path / name).write_text("text,aspect,opinion,polarity\nGood tea,tea,Good,POS\n")
    data = load_benchmark(tmp_path)
    assert list(data) == ["train", "validation"]
    assert (data["train"].to_list(), list(data["validation"]["text"])) == (EXAMPLES, ["Good tea"])


def test_load_benchmark_reads_hub_dataset(monkeypatch):
    table = Dataset.from_list([{"text": "Good tea", "span": "tea", "label": 1}])
    splits = {
        "extra": Dataset.from_list(EXAMPLES),
        "test": table.cast_column("label", ClassLabel(names=["NEG", "POS"])),
    }
    monkeypatch.setattr(loading, "load_dataset", lambda *names: {("org/reviews", "14res"): splits}[names])
    data = load_benchmark("org/reviews:14res")
    assert data["extra"].to_list() == EXAMPLES
    assert data["test"][0]["tuples"] == [{"aspect": "tea", "aspect_start": 5, "aspect_end": 8, "polarity": "positive"}]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"aspect_start": 2}, "line 2: .*'screen' is not at 2 to 10"),
        ({"polarity": "good"}, "line 2: unknown polarity"),
        ({"score": "high"}, "does not match its column type"),
    ],
)
def test_load_benchmark_rejects_invalid_label(tmp_path, change, message):
    invalid_row = EXAMPLES[0] | {"tuples": [TRIPLET | change]}
    with pytest.raises(AbsaError, match=message):
        load_benchmark(write_examples(tmp_path / "a.jsonl", [EXAMPLES[1], invalid_row]))


@pytest.mark.parametrize(
    ("name", "error_class", "message"),
    [("aste-v2/17res", ValueError, "14res, 14lap"), ("labels.jsonl", FileNotFoundError, "families are")],
)
def test_load_benchmark_lists_choices_for_unknown_name(name, error_class, message):
    with pytest.raises(error_class, match=message):
        load_benchmark(name)
