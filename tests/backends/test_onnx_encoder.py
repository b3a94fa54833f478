"""The ONNX Runtime backend, compared with the PyTorch encoder that it replaces, and its cache."""

import gc
import time
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModel

from hf_absa.backends.onnx import export as onnx_export
from hf_absa.backends.onnx import graph_cache, scheduling
from hf_absa.backends.onnx.encoder import SequenceEncoder, load_encoder
from hf_absa.backends.onnx.quantization import quantize_weight
from hf_absa.backends.onnx.session import OnnxExportError
from hf_absa.cache import get_cache_directory
from hf_absa.files import write_atomically
from hf_absa.pipelines.onnx_encoder import OnnxEncoder

VOCAB_SIZE = 100
ARCHITECTURES = {
    "bert": {},
    "roberta": {},
    "distilbert": {"hidden_dim": 64},
    "deberta-v2": {
        "relative_attention": True,
        "position_buckets": 16,
        "pos_att_type": ["p2c", "c2p"],
        "share_att_key": True,
        "norm_rel_ebd": "layer_norm",
        "position_biased_input": False,
    },
    "mpnet": {},
    "modernbert": {"local_attention": 16, "bos_token_id": 0, "eos_token_id": 2, "cls_token_id": 0, "sep_token_id": 2},
}


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ABSA_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def recorded_exports(monkeypatch):
    """The settings of every export made during the test."""
    calls, export_encoder = [], onnx_export.export_encoder

    def record_export(encoder, **settings):
        calls.append(settings)
        return export_encoder(encoder, **settings)

    monkeypatch.setattr(onnx_export, "export_encoder", record_export)
    return calls


def build_encoder(model_type="bert", **overrides):
    torch.manual_seed(0)
    settings = {
        "vocab_size": VOCAB_SIZE,
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "max_position_embeddings": 66,
        "pad_token_id": 1,
    }
    encoder = AutoModel.from_config(
        AutoConfig.for_model(model_type, **settings | ARCHITECTURES[model_type] | overrides)
    )
    # With the default initialisation the layers barely change the embeddings, which would hide export errors.
    for layer in encoder.modules():
        if isinstance(layer, torch.nn.Linear):
            torch.nn.init.normal_(layer.weight, std=0.15)
    return encoder.eval()


def build_padded_batch(lengths=(9, 1, 40, 9, 2, 9, 64, 1, 17, 17)):
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
    ids = torch.randint(3, VOCAB_SIZE, mask.shape, generator=torch.Generator().manual_seed(1))
    return {"input_ids": ids.masked_fill(mask == 0, 1), "attention_mask": mask}


@torch.no_grad()
def compute_states(encoder, batch=None):
    return encoder(**(batch or build_padded_batch())).last_hidden_state


def compute_relative_error(onnx_encoder, encoder):
    expected = compute_states(encoder) * build_padded_batch()["attention_mask"][..., None]
    return (compute_states(onnx_encoder) - expected).norm() / expected.norm()


@pytest.mark.parametrize(("quantize", "tolerance"), [(False, 1e-5), (True, 0.03)], ids=["float32", "int8"])
@pytest.mark.parametrize("model_type", ARCHITECTURES)
def test_encoder_matches_torch_and_is_batch_invariant(model_type, quantize, tolerance):
    encoder = build_encoder(model_type, num_hidden_layers=2)
    onnx_encoder = OnnxEncoder(encoder, quantize=quantize)
    assert compute_relative_error(onnx_encoder, encoder) < tolerance

    batch = build_padded_batch()
    for ids, length, states in zip(
        batch["input_ids"], batch["attention_mask"].sum(1), compute_states(onnx_encoder), strict=True
    ):
        assert torch.equal(states[:length], compute_states(onnx_encoder, {"input_ids": ids[None, :length]})[0])
        assert not states[length:].any()


def test_encoder_is_independent_of_thread_count(monkeypatch):
    encoder, batch = OnnxEncoder(build_encoder()), build_padded_batch([11] * 70 + [5] * 3)
    expected = compute_states(encoder, batch)
    monkeypatch.setattr(scheduling, "get_thread_count", lambda: 3)
    assert torch.equal(compute_states(encoder, batch), expected)


def test_encoder_runs_rows_separately_if_kernels_depend_on_batch(monkeypatch):
    run = SequenceEncoder._run_session
    monkeypatch.setattr(SequenceEncoder, "_run_session", lambda self, ids: run(self, ids) + len(ids))
    encoder = load_encoder("key", build_encoder)
    assert np.array_equal(encoder([[5, 6], [7, 8]])[0], encoder([[5, 6]])[0])


def test_load_encoder_builds_only_on_cache_miss():
    sequences = [[5, 6, 7], [], [8], [9, 10, 11, 12]]
    encoder = load_encoder("key", build_encoder)
    cached = load_encoder("key", pytest.fail)(sequences)
    assert encoder.is_batch_invariant and [states.shape for states in cached] == [(3, 32), (0, 32), (1, 32), (4, 32)]
    assert np.array_equal(np.concatenate(cached), np.concatenate(encoder(sequences)))


def test_quantization_tolerates_outlier_channels():
    encoder = build_encoder()
    layer = encoder.encoder.layer[0]
    with torch.no_grad():
        layer.intermediate.dense.bias[0] = 500
        layer.output.dense.weight[:, 0] /= 500
    assert compute_relative_error(OnnxEncoder(encoder), encoder) < 0.03


def test_quantize_weight_prevents_16_bit_saturation():
    weight = np.random.default_rng(0).normal(size=(64, 500)).astype(np.float32)
    weight[:, 0] = 1
    levels, scales = quantize_weight(weight)
    assert 255 * np.abs(levels.astype(int).reshape(32, 2, -1).sum(1)).max() < 2**15
    assert np.abs(levels * scales - weight).max() <= scales.max() / 2 and np.abs(levels).max() == 127


def test_encoder_handles_empty_rows_and_rejects_invalid_input():
    onnx_encoder = OnnxEncoder(build_encoder())
    batch = build_padded_batch([0, 4, 2])
    assert not compute_states(onnx_encoder, batch)[0].any()
    assert compute_states(onnx_encoder, {name: values[:0] for name, values in batch.items()}).shape == (0, 4, 32)
    with pytest.raises(ValueError, match="padding on the right"):
        onnx_encoder(batch["input_ids"], batch["attention_mask"].flip(1))
    with pytest.raises(ValueError, match="shape"):
        onnx_encoder(batch["input_ids"][0])
    with pytest.raises(RuntimeError, match='backend="torch"'):
        torch.nn.Sequential(onnx_encoder).state_dict()


def test_export_has_no_side_effects(capfd):
    encoder = build_encoder().to(torch.bfloat16).train()
    before = {name: weight.clone() for name, weight in encoder.state_dict().items()}
    attention, random_state = encoder.config._attn_implementation, torch.get_rng_state()
    with warnings.catch_warnings(record=True) as caught, torch.inference_mode():
        warnings.simplefilter("always")
        onnx_encoder = OnnxEncoder(encoder)
    assert not caught
    assert capfd.readouterr() == ("", "")
    assert compute_states(onnx_encoder).dtype == torch.float32

    assert onnx_encoder.config is encoder.config
    assert encoder.config._attn_implementation == attention
    assert torch.equal(torch.get_rng_state(), random_state)
    assert all(module.training for module in encoder.modules())
    assert all(weight.requires_grad for weight in encoder.parameters())
    torch.testing.assert_close(dict(encoder.state_dict()), before, rtol=0, atol=0)

    weight = weakref.ref(next(encoder.parameters()))
    del encoder
    gc.collect()
    assert weight() is None


@pytest.mark.parametrize(
    ("change", "reason"),
    [(lambda states: states * int(states.shape[1]), "differs from PyTorch"), (torch.special.i0, "i0")],
    ids=["length traced as a constant", "unsupported operator"],
)
def test_export_error_suggests_torch_backend(change, reason):
    encoder = build_encoder(hidden_act="relu")
    encoder.encoder.layer[0].output.register_forward_hook(lambda module, inputs, states: change(states))
    with pytest.raises(OnnxExportError, match=f'backend="torch".*{reason}'):
        OnnxEncoder(encoder)
    assert not list(get_cache_directory("onnx").glob("*.onnx"))


def test_cache_key_depends_on_weights_and_config(recorded_exports):
    OnnxEncoder(build_encoder())
    OnnxEncoder(build_encoder(name_or_path="elsewhere"))
    assert len(recorded_exports) == 1

    tuned = build_encoder()
    tuned.embeddings.word_embeddings.weight.data[50, 3] += 1e-3
    OnnxEncoder(tuned)
    OnnxEncoder(build_encoder(hidden_act="relu"))
    OnnxEncoder(build_encoder(), quantize=False)
    assert len(recorded_exports) == 4


def test_cache_rebuilds_corrupt_graph():
    encoder = build_encoder()
    expected = compute_states(OnnxEncoder(encoder))
    (path,) = get_cache_directory("onnx").glob("*.onnx")
    graph = path.read_bytes()
    middle = len(graph) // 2
    for corrupted in (graph[:middle], graph[:middle] + bytes([graph[middle] ^ 1]) + graph[middle + 1 :]):
        path.write_bytes(corrupted)
        assert torch.equal(compute_states(OnnxEncoder(encoder)), expected)
        assert path.read_bytes() != corrupted


def test_cache_exports_once_for_concurrent_loads():
    calls = []

    def export_slowly():
        calls.append(None)
        time.sleep(0.2)
        return b"graph"

    with ThreadPoolExecutor(3) as pool:
        paths = list(pool.map(graph_cache.get_or_build_file, ["graph.onnx"] * 3, [export_slowly] * 3))
    assert len(calls) == 1
    assert {path.read_bytes() for path in paths} == {b"graph"}


def test_cache_write_error_names_environment_variable(tmp_path, monkeypatch):
    def raise_permission_error(*args):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(graph_cache, "FileLock", raise_permission_error)
    with pytest.raises(OSError, match=r"Permission denied.*HF_ABSA_CACHE"):
        OnnxEncoder(build_encoder())

    (tmp_path / "file").touch()
    monkeypatch.setenv("HF_ABSA_CACHE", str(tmp_path / "file"))
    with pytest.raises(OSError, match="HF_ABSA_CACHE"):
        OnnxEncoder(build_encoder())


def test_write_atomically_keeps_old_file_on_failure():
    path = get_cache_directory("data") / "file.txt"
    with write_atomically(path) as temporary:
        temporary.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary:
        temporary.write_text("partial")
        raise KeyboardInterrupt
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
