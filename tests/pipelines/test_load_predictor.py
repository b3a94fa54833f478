"""`load_predictor`, and the model that runs entirely on ONNX Runtime."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from unittest.mock import ANY

import numpy as np
import pytest
import torch
from methods import tiny_model
from samples import TEXTS

from hf_absa import loading
from hf_absa.analysis.fingerprint import compute_fingerprint
from hf_absa.backends.onnx import scheduling
from hf_absa.backends.onnx.model import OnnxModel
from hf_absa.inference import model_cache
from hf_absa.loading import load_pipeline, load_predictor
from hf_absa.pipelines import backend_selection, onnx_encoder
from hf_absa.schema import TASKS
from hf_absa.topics.encoder import ENGLISH, load_topic_encoder


@pytest.fixture
def model_directory(trained_folder, tmp_path):
    return shutil.copytree(trained_folder("span_pair"), tmp_path / "model")


def test_cached_model_runs_commands_without_torch_or_float_weights(model_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(model_cache, "_MAX_HASHED_BYTES", 0)
    expected = load_predictor("aste", str(model_directory), device="cpu")(TEXTS[0])
    # The file keeps its size, modification time and sampled bytes, but can no longer be loaded.
    weights = model_directory / "model.safetensors"
    status, content = weights.stat(), bytearray(weights.read_bytes())
    assert status.st_size // 64 > 1100
    content[1030:1090] = bytes(60)
    weights.write_bytes(content)
    os.utime(weights, ns=(status.st_atime_ns, status.st_mtime_ns))
    (tmp_path / "in.jsonl").write_text(json.dumps({"text": TEXTS[0]}))
    code = """import sys
import hf_absa.serving.app
from hf_absa.cli.main import main
from hf_absa.inference import model_cache
model_cache._MAX_HASHED_BYTES = 0
assert main("analyze in.jsonl --model model --device cpu --output out.jsonl --report report.html".split()) == 0
assert not {"torch", "transformers", "onnx"} & set(sys.modules)"""
    load_topic_encoder(ENGLISH)
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    actual = json.loads((tmp_path / "out.jsonl").read_text())["tuples"]
    assert actual == [item | {"topic": ANY} for item in expected] != []


def test_load_predictor_matches_pipeline_and_pickles(model_directory, monkeypatch):
    source = str(model_directory)
    expected, first = load_pipeline("aste", source, "onnx")(TEXTS), load_predictor("aste", source, "onnx")
    monkeypatch.setattr(loading, "load_pipeline", pytest.fail)
    cached = pickle.loads(pickle.dumps(first))
    assert first(TEXTS) == cached(TEXTS) == expected
    assert compute_fingerprint(first) == compute_fingerprint(cached)
    assert pickle.dumps(first) == pickle.dumps(load_predictor("aste", source, "onnx"))


def test_load_predictor_detects_changed_checkpoint(model_directory):
    before = load_predictor("aste", str(model_directory), "onnx")
    pickled, pipe = pickle.dumps(before), load_pipeline("aste", str(model_directory), "torch")
    pipe.model.pair_classifier.classifier.bias.data[0] += 100
    pipe.save_pretrained(model_directory)
    after = load_predictor("aste", str(model_directory), "onnx")
    assert before(TEXTS[0]) != after(TEXTS[0]) == []
    assert compute_fingerprint(before) != compute_fingerprint(after)
    with pytest.raises(ValueError, match="differ from those that were pickled"):
        pickle.loads(pickled)


def test_load_predictor_rebuilds_corrupt_head(model_directory):
    predictor = load_predictor("aste", str(model_directory), "onnx")
    predictor.model.head_paths["extraction"].write_bytes(b"corrupt")
    assert load_predictor("aste", str(model_directory), "onnx")(TEXTS) == predictor(TEXTS)


def test_results_do_not_depend_on_blocks_or_threads(model_directory, monkeypatch):
    predictor = load_predictor("aste", str(model_directory), "onnx")
    texts = [f"{first} {second[:-1]} and {first}" for first in TEXTS for second in TEXTS]
    expected = [predictor(text, threshold=0) for text in texts]
    monkeypatch.setattr(OnnxModel, "texts_per_block", 5)
    monkeypatch.setattr(scheduling, "get_thread_count", lambda: 3)
    assert predictor(texts, threshold=0) == expected


def test_exported_heads_match_torch_and_are_batch_invariant(tiny_encoder, monkeypatch):
    fields = {
        "categories": ["a", "b"],
        "predict_kind": True,
        "sentence_score_weight": 0.5,
        "candidate_threshold": 0.007,
    }
    model, processor = tiny_model("span_pair", tiny_encoder, tasks=list(TASKS), **fields)
    monkeypatch.setattr(
        backend_selection, "convert_encoder", lambda encoder: onnx_encoder.convert_encoder(encoder, False)
    )
    _, exported = backend_selection.select_backend(model.eval(), "onnx")
    features = processor.featurize([segment.words for text in TEXTS for segment in processor.segment(text)])
    for given_aspects in (np.array([[0, 1, 2], [2, 0, 0]]), None):
        actual = processor.run_model(exported, features, given_aspects)
        expected = processor.run_model(model, features, given_aspects)
        torch.testing.assert_close(
            {name: torch.from_numpy(value) for name, value in actual.items()}, expected, atol=1e-4, rtol=0
        )
    for index, feature in enumerate(features):
        assert np.array_equal(
            processor.run_model(exported, [feature])["logits"], actual["logits"][actual["pairs"][:, 0] == index]
        )
