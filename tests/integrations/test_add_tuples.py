"""`add_tuples` on pandas, `datasets` and Spark."""

import json
import shutil
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import stand_in
import torch
from datasets import ClassLabel, Dataset, load_from_disk
from samples import TEXTS, triplets
from transformers import pipeline

from hf_absa import add_tuples
from hf_absa.analysis.job import analyze_file
from hf_absa.analysis.report import load_report
from hf_absa.integrations import spark

REVIEWS = [
    None,
    "We left at six.",
    "The screen is sharp and the app is bad.",
    "It is broken",
    "Das Zimmer war leider sehr laut.",
]
MODEL = stand_in.Pipeline(languages=["en"])


@pytest.fixture
def frame():
    return pd.DataFrame({"score": pd.Categorical(list("abcab")), "Review": REVIEWS}, index=[7, 7, 3, 2, 1])


def test_add_tuples_equals_parquet_output_of_analyze(frame, tmp_path):
    frame.to_parquet(tmp_path / "in.parquet", index=False)
    predict = spark.load_model(MODEL, "aste", None)
    analyze_file(tmp_path / "in.parquet", tmp_path / "out.parquet", lambda: predict, progress=False)
    expected = pq.read_table(tmp_path / "out.parquet").to_pylist()
    expected = [row | {"tuples": [item | {"kind": None} for item in row["tuples"]]} for row in expected]
    original = frame.copy()
    result = add_tuples(frame, model=MODEL)
    result.to_parquet(tmp_path / "result.parquet", index=False)
    assert pq.read_table(tmp_path / "result.parquet").to_pylist() == expected
    assert (
        add_tuples(
            Dataset.from_list(frame.astype(object).where(frame.notna(), None).to_dict("records")), model=MODEL
        ).to_list()
        == expected
    )
    assert result["tuples"].map(len).tolist() == [0, 0, 2, 1, 0] and result["detected_language"].iloc[-1] == "de"
    pd.testing.assert_frame_equal(frame, original)
    pd.testing.assert_frame_equal(result[frame.columns], original)


def test_add_tuples_explodes_rows(frame, monkeypatch):
    result = add_tuples(frame, model=MODEL, explode=True)
    assert (result.index.tolist(), result["row"].tolist()) == ([7, 7, 3, 3, 2, 1], [1, 2, 3, 3, 4, 5])
    assert result["aspect_start"].tolist() == [pd.NA, pd.NA, 4, 28, pd.NA, pd.NA]
    assert result["tuple_score"].count() == 3 and result["score"].tolist() == list("abccab")
    monkeypatch.setattr("hf_absa.integrations.tables.CHUNK_ROWS", 2)
    dataset = add_tuples(Dataset.from_dict({"score": list("abcab"), "Review": REVIEWS}), model=MODEL, explode=True)
    assert dataset.to_list() == pa.Table.from_pandas(result, preserve_index=False).to_pylist()


@pytest.mark.parametrize("explode", [False, True])
def test_add_tuples_has_fixed_schema(explode):
    inputs = ([], [None], REVIEWS)
    frames = [pd.DataFrame({"text": pd.Series(texts, dtype="str")}) for texts in inputs]
    dtypes = [add_tuples(frame, model=MODEL, explode=explode).dtypes.to_dict() for frame in frames]
    features = [add_tuples(Dataset.from_pandas(frame), model=MODEL, explode=explode).features for frame in frames]
    assert dtypes == dtypes[:1] * 3 and features == features[:1] * 3


@pytest.mark.parametrize("explode", [False, True])
def test_load_report_reads_result_of_add_tuples(frame, explode, tmp_path):
    frame.to_csv(tmp_path / "in.csv", index=False)
    analyze_file(tmp_path / "in.csv", tmp_path / "out.jsonl", lambda: spark.load_model(MODEL, "aste", None))
    report = load_report(add_tuples(frame, model=MODEL, explode=explode))
    pd.testing.assert_frame_equal(report.aspects, load_report(tmp_path / "out.jsonl").aspects)
    assert len(report.aspects) >= 2


def test_add_tuples_reads_several_columns_and_missing_values():
    frame = pd.DataFrame({"pros": ["Pay is good", pd.NA, 10], "cons": [float("nan"), "Price of parking", "N/A"]})
    rows = add_tuples(frame, "pros", complaint_column="cons", model=MODEL)["tuples"]
    assert [[(item["column"], item["polarity"]) for item in row] for row in rows] == [
        [("pros", "positive")],
        [("cons", "negative")],
        [],
    ]


@pytest.mark.parametrize("convert", [lambda frame: frame, Dataset.from_pandas], ids=["pandas", "datasets"])
@pytest.mark.parametrize("progress", [False, True])
def test_add_tuples_shows_progress(convert, progress, capsys, monkeypatch):
    monkeypatch.setattr(sys.modules["datasets.utils.tqdm"], "_hf_datasets_progress_bars_disabled", False)
    add_tuples(convert(pd.DataFrame({"text": REVIEWS})), model=MODEL, progress=progress)
    assert ("Analyzing" in capsys.readouterr().err) == progress


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"a": ["x"]}, {}, "Pass `text_column` with one of: 'a'"),
        ({"text": [4, 5]}, {}, "contains int values"),
        ({"text": ["x", ["y"]]}, {}, "contains list values"),
        ({"text": ["x" * 1_000_001]}, {}, "the limit is 1,000,000"),
        ({"text": ["x"], "tuples": [1]}, {}, "would replace the column 'tuples'"),
        ({"text": ["x"]}, {"task": "asc"}, "given aspects"),
        ({"text": ["x"]}, {"num_proc": 2}, "only to a datasets.Dataset"),
    ],
)
def test_add_tuples_rejects_invalid_input_before_loading(columns, options, message):
    with pytest.raises(ValueError, match=message):
        add_tuples(pd.DataFrame(columns), model="missing", **options)


def test_add_tuples_caches_multiprocess_map_whose_first_batch_is_empty(trained_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("hf_absa.integrations.tables.CHUNK_ROWS", 2)
    texts = [None, "", *TEXTS]
    source = Dataset.from_dict({"text": texts, "label": [0] * len(texts)}).cast_column("label", ClassLabel(names=["a"]))
    source.save_to_disk(tmp_path)
    directory = str(trained_folder("span_pair"))
    options = {"model": directory, "backend": "onnx", "num_proc": 2}
    first = add_tuples(load_from_disk(tmp_path), **options)
    expected = pipeline("aste", model=directory, backend="onnx")([text or "" for text in texts])
    assert list(map(triplets, first["tuples"])) == list(map(triplets, expected)) and any(expected)
    assert first.features["label"] == source.features["label"] and len(first.cache_files) == 2
    files = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    assert add_tuples(load_from_disk(tmp_path), **options).cache_files == first.cache_files
    assert {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()} == files
    strict = pipeline("aste", model=directory, threshold=0.99)
    assert add_tuples(load_from_disk(tmp_path), model=strict)._fingerprint != first._fingerprint


def test_dataset_map_runs_pipeline_on_one_thread_per_process_and_caches(trained_folder, tmp_path):
    aste = pipeline("aste", model=str(trained_folder("span_pair")))
    Dataset.from_dict({"text": [None, "", *TEXTS]}).save_to_disk(tmp_path)

    def count_tuples(texts):
        return {"count": list(map(len, aste(texts))), "threads": [torch.get_num_threads()] * len(texts)}

    options = {"input_columns": "text", "batched": True, "batch_size": 2, "num_proc": 2}
    torch.set_num_threads(2)
    try:
        first, second = (load_from_disk(tmp_path).map(count_tuples, **options) for _ in range(2))
    finally:
        torch.set_num_threads(1)
    assert list(first["count"]) == [0, 0, *map(len, aste(TEXTS))] and set(first["threads"]) == {1}
    assert first.cache_files == second.cache_files != []


@pytest.fixture
def session(tmp_path, monkeypatch):
    if not shutil.which("java"):
        pytest.skip("Spark needs Java.")
    from pyspark.sql import SparkSession

    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.warehouse.dir": str(tmp_path),
        "spark.sql.execution.arrow.maxRecordsPerBatch": "1",
    }
    with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
        gateway = session.sparkContext._gateway
        yield session
    gateway.shutdown()
    gateway.proc.stdin.close()  # The JVM exits at the end of its input.
    gateway.proc.wait(60)


def test_spark_add_tuples_equals_pandas_and_loads_model_once(session, trained_folder):
    texts = [None, *TEXTS]
    options = {"model": str(trained_folder("span_pair")), "backend": "onnx"}
    source = session.range(len(texts), numPartitions=3)
    source = source.selectExpr("id", f"array({', '.join(map(json.dumps, texts))})[cast(id as int)] as review")
    result = spark.add_tuples(source, **options)
    expected = add_tuples(Dataset.from_dict({"id": range(len(texts)), "review": texts}), **options).to_list()
    assert [row.asDict(recursive=True) for row in result.collect()] == expected
    assert any(row["tuples"] for row in expected)

    def get_cache_counts(batches):
        from hf_absa.integrations.spark import _load_worker_model

        list(batches)
        counts = _load_worker_model.cache_info()
        yield pa.record_batch({"hits": [counts.hits], "misses": [counts.misses]})

    assert session.range(1).mapInArrow(get_cache_counts, "hits long, misses long").collect() == [(2, 1)]
