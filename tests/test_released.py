"""The files of earlier releases load and give the same results. `released/make.py` wrote the files."""

import json
from pathlib import Path

import pytest
from methods.fssi import HAS_SPACY
from transformers import pipeline

from hf_absa.base.configuration import FORMAT_VERSION
from hf_absa.report.files import load_report

RELEASE_DIRECTORIES = sorted(Path(__file__).with_name("released").glob("format-*"))
CHECKPOINTS = [
    file.parent for directory in RELEASE_DIRECTORIES for file in sorted(directory.glob("*/modeling_hf_absa.py"))
]


def test_current_format_has_checkpoint_of_every_method():
    methods = {path.name for path in (Path(__file__).parents[1] / "src/hf_absa/models").glob("[a-z]*")}
    assert methods <= {path.name for path in CHECKPOINTS if path.parent.name == f"format-{FORMAT_VERSION}"}


@pytest.mark.parametrize("directory", CHECKPOINTS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_released_checkpoint_predicts_recorded_tuples(directory, monkeypatch):
    if directory.name == "fssi" and not HAS_SPACY:
        pytest.skip("FSSI needs `make parser`.")
    monkeypatch.chdir(directory.parent)
    expected = json.loads(Path("expected.json").read_text())[directory.name]
    predictions = pipeline(expected["task"], model=directory.name, backend="torch")(expected["inputs"])
    assert any(predictions) and predictions == [
        [pytest.approx(item, abs=2e-3) for item in row] for row in expected["tuples"]
    ]


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "csv", "xlsx"])
@pytest.mark.parametrize("directory", RELEASE_DIRECTORIES, ids=lambda path: path.name)
def test_load_report_reads_released_output(directory, suffix):
    complaints = load_report(directory / f"output.{suffix}").top("negative")
    assert sorted(zip(complaints["group"], complaints["total"], strict=True)) == [("battery life", 6), ("soup", 6)]
