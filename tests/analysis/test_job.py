"""The file job and its summary, with a stub model."""

import json
import tracemalloc

import pytest

from hf_absa.analysis import InputError, Summary, analyze_file, job, sentence_cache
from hf_absa.report import summary as summary_module

NO_LANGUAGE = {"detected_language": None, "language_supported": None}


def make_triplet(aspect, opinion, polarity="positive"):
    return {"aspect": aspect, "opinion": opinion, "polarity": polarity}


def predict_echo(texts):
    return [[make_triplet(text, "good")] for text in texts]


@pytest.fixture
def run_analysis(tmp_path):
    def run_analysis(content, name="in.csv", predict=predict_echo, **options):
        (tmp_path / name).write_text(content, encoding="utf-8")
        analyze_file(tmp_path / name, tmp_path / "out.jsonl", lambda: predict, progress=False, **options)
        return (tmp_path / "out.jsonl").read_text(encoding="utf-8").splitlines()

    return run_analysis


def test_analyze_file_preserves_order_and_predicts_distinct_texts(run_analysis, monkeypatch):
    monkeypatch.setattr(job, "CHUNK_ROWS", 4)
    calls = []
    lines = run_analysis(
        "id,review\n007,a\n2, \n3,b\n4,a\n5,=c\n", predict=lambda texts: calls.append(texts) or predict_echo(texts)
    )
    assert calls == [["a", "b"], ["=c"]]
    assert [json.loads(line) for line in lines] == [
        NO_LANGUAGE | row
        for row in [
            {"id": "007", "review": "a", "tuples": [make_triplet("a", "good")]},
            {"id": "2", "review": " ", "tuples": []},
            {"id": "3", "review": "b", "tuples": [make_triplet("b", "good")]},
            {"id": "4", "review": "a", "tuples": [make_triplet("a", "good")]},
            {"id": "5", "review": "=c", "tuples": [make_triplet("=c", "good")]},
        ]
    ]


def test_analyze_file_limits_chunks_by_characters_of_all_columns(run_analysis, monkeypatch):
    monkeypatch.setattr(job, "CHUNK_CHARACTERS", 10)
    calls = []
    run_analysis(
        f"review,note\na,1234\nb,1234\nc,{'x' * 50}\nd,\n",
        predict=lambda texts: calls.append(texts) or predict_echo(texts),
    )
    assert calls == [["a", "b"], ["c"], ["d"]]


def test_analyze_file_preserves_raw_json_values(run_analysis):
    input_json = '{"n": 0.12345678901234567890123, "big": 1e400, "tags": {"a": [1.0]}, "text": ""'
    added_json = '"detected_language": null, "language_supported": null, "tuples": []}'
    assert run_analysis(input_json + "}\n{ }\n", "in.jsonl") == [f"{input_json}, {added_json}", "{" + added_json]


def test_analyze_file_escapes_surrogates_and_line_separators(run_analysis):
    text = "a\ud83d\0\u2028\x85é"
    (line,) = run_analysis(json.dumps({"text": text}), "in.jsonl")
    assert json.loads(line) == {"text": text, **NO_LANGUAGE, "tuples": [make_triplet(text, "good")]}


def test_analyze_file_validates_all_rows_before_loading(tmp_path):
    (tmp_path / "in.csv").write_text("id,review\n" + "1,fine\n" * 5000 + "2,a,b\n")
    with pytest.raises(InputError, match="line 5002"):
        analyze_file(tmp_path / "in.csv", tmp_path / "out.jsonl", lambda: pytest.fail("loaded"))
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_analyze_file_preserves_existing_output_on_failure(run_analysis, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "CHUNK_ROWS", 1)
    (tmp_path / "out.jsonl").write_text("old")
    with pytest.raises(ValueError, match="shorter"):
        run_analysis(
            "review\na\nb\n", predict=lambda texts: predict_echo(texts) if texts == ["a"] else [], overwrite=True
        )
    assert (tmp_path / "out.jsonl").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.jsonl", "out.jsonl.partial"]


def test_analyze_file_preserves_output_created_during_run(run_analysis, tmp_path):
    with pytest.raises(FileExistsError):
        run_analysis(
            "review\na\n", predict=lambda texts: (tmp_path / "out.jsonl").write_text("other") and predict_echo(texts)
        )
    assert (tmp_path / "out.jsonl").read_text() == "other"


def test_analyze_file_rejects_output_linked_to_input(run_analysis, tmp_path):
    (tmp_path / "out.jsonl").symlink_to(tmp_path / "in.jsonl")
    with pytest.raises(ValueError, match="would replace the input"):
        run_analysis('{"text": "a"}', "in.jsonl", overwrite=True)


def test_analyze_file_uses_constant_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "CHUNK_ROWS", 50)
    monkeypatch.setattr(summary_module, "MAX_ASPECTS", 50)
    monkeypatch.setattr(sentence_cache, "MAX_CACHE_BYTES", 20_000)
    monkeypatch.setattr(summary_module, "normalize_term", str.lower)  # Its cache limit exceeds this row count.
    # Detection is stateless, slow under tracemalloc, and loads a model that would dominate the first peak.
    monkeypatch.setattr("hf_absa.analysis.row_prediction.detect_language", lambda text: None)
    peaks = []
    for row_count in (500, 5000):
        path = tmp_path / f"{row_count}.csv"
        path.write_text("id,review\n" + "".join(f"{index},{index} {'word ' * 40}\n" for index in range(row_count)))
        tracemalloc.start()
        analyze_file(path, path.with_suffix(".jsonl"), lambda: predict_echo, progress=False)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 300_000


def test_summary_counts_each_aspect_once_per_review():
    summary = Summary()
    summary.add(
        [make_triplet("Screen", "dim", "negative"), make_triplet("price", "fair"), make_triplet("box", "ok", "neutral")]
    )
    summary.add([make_triplet("screen", "big"), make_triplet("SCREEN", "Big"), make_triplet("screen", "sharp")])
    summary.add(
        [
            make_triplet("screen", "Sharp"),
            make_triplet(None, "awful", "negative"),
            make_triplet("screen", None, "negative"),
        ]
    )
    summary.add([])
    summary.add([], is_blank=True)
    assert summary.top("positive") == [("screen", 2, ["sharp", "big"]), ("price", 1, ["fair"])]
    assert summary.top("negative") == [("screen", 2, ["dim"]), (None, 1, ["awful"])]
    assert (summary.num_rows, summary.num_blank, summary.num_without_opinion) == (5, 1, 1)


def test_summary_evicts_rare_aspects_and_counts_frequent_ones_exactly(monkeypatch):
    monkeypatch.setattr(summary_module, "MAX_ASPECTS", 10)
    summary = Summary()
    for index in range(1000):
        summary.add(
            [
                make_triplet(f"rare {index}", "good"),
                make_triplet("screen", "sharp"),
                make_triplet("screen", f"odd {index}"),
            ]
        )
    assert summary.top("positive", 1, 1) == [("screen", 1000, ["sharp"])]
    assert len(summary.top("positive", 1000)) <= 10
    assert len(summary.top("positive", 1, 1000)[0].opinions) <= summary_module.MAX_OPINIONS
