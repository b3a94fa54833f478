"""The method-independent inputs, outputs and errors of the pipeline."""

import pickle
import shutil
from itertools import count, islice

import numpy as np
import pandas as pd
import pytest
import torch
from datasets import Dataset
from datasets.fingerprint import Hasher
from samples import TEXTS, triplets
from transformers import pipeline
from transformers.pipelines.pt_utils import KeyDataset

from hf_absa.base import modeling
from hf_absa.inference import inputs
from hf_absa.inference.projection import project_tuples
from hf_absa.loading import load_pipeline
from hf_absa.schema import MAX_TEXT_LENGTH, Span, make_tuple, project_to_task

MIXED_TEXTS = ["", *TEXTS, " \n", TEXTS[0]]
DATASET = Dataset.from_dict({"text": MIXED_TEXTS})


@pytest.fixture(scope="module")
def model_directory(trained_folder):
    return str(trained_folder("span_pair"))


@pytest.fixture(scope="module")
def pipe(model_directory):
    return pipeline("aste", model=model_directory)


@pytest.mark.parametrize(
    "texts",
    [
        MIXED_TEXTS,
        tuple(MIXED_TEXTS),
        np.array(MIXED_TEXTS),
        DATASET["text"],
        DATASET.to_pandas()["text"],
        KeyDataset(DATASET, "text"),
    ],
    ids=lambda texts: type(texts).__name__,
)
def test_pipeline_returns_one_result_per_text_in_order(pipe, texts, monkeypatch):
    monkeypatch.setattr(inputs, "_CHUNK_TEXTS", 4)
    assert list(map(triplets, pipe(texts))) == [triplets(pipe(text)) for text in MIXED_TEXTS]


def test_pipeline_returns_empty_results_for_empty_input(pipe):
    assert [pipe(""), pipe([]), list(pipe(iter([]))), pipe(["", "\u200b"])] == [[], [], [], [[], []]]


def test_pipeline_treats_missing_values_as_blank_texts(pipe):
    texts = [None, float("nan"), np.float32("nan"), pd.NA, TEXTS[0]]
    expected = [[], [], [], [], pipe(TEXTS[0])]
    assert pipe(texts) == pipe(pd.Series(texts)) == pipe(pd.Series(texts, dtype="string")) == expected


@pytest.mark.parametrize("task", ["aesc", "aoe"])
def test_pipeline_projects_aste_to_subtask(pipe, task):
    subtask = pipeline(task, model=pipe.model, tokenizer=pipe.tokenizer, backend=pipe.backend)
    assert subtask(TEXTS[:2]) == [[project_to_task(item, task) for item in row] for row in pipe(TEXTS[:2])]


def test_project_tuples_keeps_highest_score_and_drops_empty_tuples():
    text, tea = "Hot nice tea", Span(9, 12)
    rows = [(tea, Span(0, 3), 0.6), (tea, Span(4, 8), 0.9), (None, Span(4, 8), 0.7)]
    tuples = [make_tuple(text, aspect, opinion, polarity="positive", score=score) for aspect, opinion, score in rows]
    assert [(item["aspect"], item["score"]) for item in project_tuples(tuples, "aesc")] == [("tea", 0.9)]
    assert len(project_tuples(tuples, "aoe")) == 3


@pytest.mark.parametrize("backend", ["torch", "onnx"])
def test_pipeline_pickle_is_deterministic_and_keeps_parameters(model_directory, backend):
    original, other = (pipeline("aste", model=model_directory, backend=backend, threshold=0.3) for _ in range(2))
    expected = original(TEXTS)
    assert Hasher.hash(original) == Hasher.hash(other)
    restored = pickle.loads(pickle.dumps(original))
    assert (restored(TEXTS), restored.backend, restored.default_parameters) == (expected, backend, {"threshold": 0.3})
    next(other.model.parameters()).data += 1
    assert Hasher.hash(original) != Hasher.hash(other)


def test_pipeline_reads_infinite_generator_lazily(pipe):
    results = pipe(TEXTS[i % 2] for i in count())
    assert [len(row) for row in islice(results, 4)] == [1, 2, 1, 2]


def test_stream_yields_results_before_invalid_item(pipe):
    results = pipe(iter([TEXTS[0], 3]))
    assert triplets(next(results)) == [("screen", "sharp", "positive")]
    with pytest.raises(TypeError, match="Input 1 is int"):
        next(results)


def test_repeated_sentences_get_separate_offsets(pipe):
    first, second = pipe([TEXTS[0], " " + TEXTS[0]])
    assert (first[0]["aspect_start"], second[0]["aspect_start"]) == (4, 5)


@pytest.mark.parametrize(
    ("invalid_input", "message"),
    [
        (None, "got NoneType"),
        (3, "got int"),
        (b"text", "decode"),
        ({"text": "a"}, "text column"),
        (DATASET, "text column"),
        (DATASET.to_pandas(), "text column"),
        ({"a"}, "no order"),
        (["a", 0.5], "Input 1 is float"),
        ([["a"]], "Input 0 is list"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_pipeline_rejects_unsupported_types(pipe, invalid_input, message):
    with pytest.raises(TypeError, match=message):
        pipe(invalid_input)


def test_pipeline_rejects_text_over_length_limit(pipe):
    with pytest.raises(ValueError, match="Input 1 has 1,000,001 characters"):
        pipe(["a", "a" * (MAX_TEXT_LENGTH + 1)])


def test_call_parameters_override_default_parameters(model_directory, monkeypatch):
    strict = pipeline("aste", model=model_directory, threshold=1, batch_size=2, local_files_only=True)
    assert strict.default_parameters == {"threshold": 1, "batch_size": 2}
    assert all(item["score"] == 1 for row in strict(TEXTS) for item in row)
    sizes, predict = [], strict.text_processor.predict
    monkeypatch.setattr(strict.text_processor, "predict", lambda *args: sizes.append(len(args[1])) or predict(*args))
    assert sum(map(len, strict(TEXTS, threshold=0.5))) == 7
    assert sizes == [2, 2, 2]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"treshold": 0.5}, "Unknown parameter treshold"),
        ({"threshold": 50}, "from 0 to 1"),
        ({"implicit": True}, "trained on implicit terms"),
        ({"backend": "tensorrt"}, "torch, onnx"),
    ],
)
def test_pipeline_rejects_invalid_parameters(model_directory, parameters, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pipeline("aste", model=model_directory, **parameters)


def test_half_precision_preserves_tuples(model_directory, monkeypatch):
    pipe = pipeline("aste", model=model_directory, backend="torch")
    expected = list(map(triplets, pipe(TEXTS)))
    dtypes = []
    layer = pipe.model.encoder.encoder.layer[0].intermediate
    monkeypatch.setattr(modeling, "_HALF_PRECISION_DEVICES", ("cpu",))
    with layer.register_forward_hook(lambda module, args, output: dtypes.append(output.dtype)):
        assert list(map(triplets, pipe(TEXTS))) == expected
    assert dtypes == [torch.float16]


def test_onnx_pipeline_saves_full_model(model_directory, pipe, tmp_path):
    load_pipeline("aste", model_directory, device="cpu").save_pretrained(tmp_path)
    assert pipeline("aste", model=str(tmp_path))(TEXTS) == pipe(TEXTS)


def test_pipeline_defaults_to_onnx_for_float32_checkpoint(model_directory, pipe):
    assert pipe.backend == load_pipeline("aste", model_directory, device="cpu").backend == "onnx"
    assert pipeline("aste", model=model_directory, dtype=torch.bfloat16).backend == "torch"


def test_default_backend_falls_back_to_torch_if_cache_is_not_writable(model_directory, monkeypatch, tmp_path, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HF_ABSA_CACHE", str(tmp_path / "file"))
    assert pipeline("aste", model=model_directory).backend == "torch"
    assert "HF_ABSA_CACHE" in caplog.text


@pytest.mark.parametrize(("backend", "expected"), [(None, "torch"), ("onnx", "onnx")])
def test_pipeline_uses_weights_that_changed_after_export(model_directory, backend, expected):
    pipe = pipeline("aste", model=model_directory, backend=backend)
    assert pipe(TEXTS[0]) and pipe.backend == "onnx"
    pipe.model.pair_classifier.classifier.bias.data[0] += 100
    assert pipe(TEXTS[0]) == [] and pipe.backend == expected


def test_pipeline_rejects_encoder_without_heads(tiny_encoder):
    with pytest.raises(ValueError, match="not an hf_absa model"):
        pipeline("aste", model=str(tiny_encoder))
    with pytest.raises(ValueError, match="not an hf_absa model"):
        load_pipeline("aste", str(tiny_encoder))


def test_pipeline_rejects_missing_tokenizer(model_directory, tmp_path):
    shutil.copytree(model_directory, tmp_path / "model", ignore=shutil.ignore_patterns("tokenizer.json", "vocab.txt"))
    with pytest.raises(OSError, match="tokenizer"):
        pipeline("aste", model=str(tmp_path / "model"))


@pytest.mark.parametrize("load", [pipeline, load_pipeline])
def test_corrupt_tokenizer_error_names_cause(model_directory, tmp_path, load):
    shutil.copytree(model_directory, tmp_path / "model")
    (tmp_path / "model" / "tokenizer.json").write_text("{")
    with pytest.raises(OSError, match=r"The tokenizer of .*model cannot be loaded \(.*line 1"):
        load("aste", model=str(tmp_path / "model"))


def test_pipeline_does_not_replace_invalid_tokenizer_argument(model_directory, tmp_path):
    with pytest.raises(ValueError, match="failed to load"):
        pipeline("aste", model=model_directory, tokenizer=str(tmp_path))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"model": "fats"}, "bundled model"), ({"model": "./gone"}, "no directory"), ({"device": "gpu"}, "device")],
)
def test_load_pipeline_rejects_invalid_model_or_device(model_directory, options, message):
    with pytest.raises(ValueError, match=message):
        load_pipeline("aste", **{"model": model_directory} | options)
