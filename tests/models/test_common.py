"""Tests that every registered method must pass. Each method needs a module in `tests/methods`."""

import json
import pickle
import shutil

import pytest
import torch
from methods import main_task, tiny_model, training_batch
from safetensors.torch import load_file, save_file
from samples import EXAMPLES, as_task, example, inputs_for, save_tiny_encoder
from transformers import AutoConfig, AutoModel, pipeline

from hf_absa.base.adapters import add_lora, save_adapter
from hf_absa.loading import load_pipeline
from hf_absa.pipelines.pipeline import AbsaPipeline

LONG_TEXT = "The waiter was lovely but the soup was weak and the room was not good at six."
MIXED_EXAMPLES = [*EXAMPLES, example(""), example("Sharp"), example(LONG_TEXT, ("soup", "weak", "negative"))]


@pytest.fixture(scope="module", params=sorted(AbsaPipeline.classes))
def method(request):
    return request.param


@pytest.fixture(scope="module")
def task(method):
    return main_task(method)


@pytest.fixture(scope="module")
def model_directory(method, trained_folder):
    return trained_folder(method)


@pytest.fixture(scope="module")
def torch_pipeline(method, task, model_directory):
    return pipeline(task, model=str(model_directory), backend="torch")


@pytest.fixture
def model_copy(model_directory, tmp_path):
    return shutil.copytree(model_directory, tmp_path / "model_copy")


def approximate_results(results, tolerance=2e-4):
    return [[pytest.approx(item, abs=tolerance) for item in row] for row in results]


def assert_matches_labels(results, task):
    gold = [row["tuples"] for row in as_task(EXAMPLES, task)]
    actual = [[{key: value for key, value in item.items() if key != "score"} for item in row] for row in results]
    assert actual == approximate_results(gold, tolerance=0.5)
    assert [list(item) for row in actual for item in row] == [list(item) for row in gold for item in row]
    assert task == "dimasr" or all(0 < item["score"] <= 1 for row in results for item in row)


def build_sample_batch(model, processor):
    return training_batch(model, processor, as_task(EXAMPLES, processor.task))


def test_model_overfits_sample_sentences(torch_pipeline, task):
    assert_matches_labels(torch_pipeline(inputs_for(task)), task)


def test_auto_classes_and_pipeline_select_method(method, model_directory, torch_pipeline):
    assert AutoConfig.from_pretrained(model_directory).model_type == method
    assert type(AutoModel.from_pretrained(model_directory)).config_class.model_type == method
    assert type(torch_pipeline) is AbsaPipeline.classes[method]


def test_save_and_load_preserve_weights_and_loss(method, tiny_encoder, tmp_path):
    model, processor = tiny_model(method, tiny_encoder)
    model.eval().save_pretrained(tmp_path)
    loaded = AutoModel.from_pretrained(tmp_path)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    batch = build_sample_batch(model, processor)
    assert loaded(**batch).loss == model(**batch).loss
    assert str(tiny_encoder) not in (tmp_path / "config.json").read_text()


def test_merged_adapter_matches_trained_model(method, tiny_encoder, tmp_path):
    model, processor = tiny_model(method, tiny_encoder)
    adapted = add_lora(model, rank=4).eval()
    for weight in adapted.parameters():
        if weight.requires_grad:
            weight.data = (weight + 0.05 * torch.randn_like(weight)).half().float()
    save_adapter(adapted, tmp_path)
    batch = build_sample_batch(adapted, processor)
    torch.testing.assert_close(AutoModel.from_pretrained(tmp_path)(**batch).loss, adapted(**batch).loss)


@pytest.mark.parametrize("model_type", ["bert", "roberta", "distilbert", "deberta-v2", "modernbert"])
def test_gradients_are_finite_for_each_encoder_type(method, model_type, tmp_path):
    model, processor = tiny_model(method, save_tiny_encoder(tmp_path, model_type))
    model.train()(**build_sample_batch(model, processor)).loss.backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters() if weight.grad is not None)
    assert model.encoder.get_input_embeddings().weight.grad.abs().sum() > 0


def test_pipeline_is_batch_invariant(torch_pipeline, task):
    inputs = inputs_for(task, MIXED_EXAMPLES)
    assert torch_pipeline(inputs) == approximate_results(list(map(torch_pipeline, inputs)))


def test_pipeline_pickles(torch_pipeline, task):
    assert pickle.loads(pickle.dumps(torch_pipeline))(inputs_for(task)) == torch_pipeline(inputs_for(task))


def test_onnx_backend_matches_torch_and_is_batch_invariant(model_directory, task, torch_pipeline):
    if not torch_pipeline.model.supports_onnx:
        with pytest.raises(ValueError, match="cannot run on ONNX Runtime"):
            pipeline(task, model=str(model_directory), backend="onnx")
        assert load_pipeline(task, str(model_directory), device="cpu").backend == "torch"
        return
    pipe, inputs = pipeline(task, model=str(model_directory), backend="onnx"), inputs_for(task, MIXED_EXAMPLES)
    # Only the training examples are compared: on other texts, int8 rounding may move a score across the threshold.
    results = pipe(inputs_for(task))
    assert results == approximate_results(torch_pipeline(inputs_for(task)), tolerance=0.05)
    assert_matches_labels(results, task)
    assert pipe(inputs) == list(map(pipe, inputs))


def test_offsets_index_original_text(torch_pipeline, task):
    text = "  We left at six.\r\n\tThe   screen is\u00a0sharp. " + "We left at six. " * 200 + "An average room."
    row = example(text, ("screen", "sharp", "positive"), ("room", "average", "neutral"))
    [results] = torch_pipeline(inputs_for(task, [row]))
    assert [(text[item["aspect_start"] : item["aspect_end"]], item.get("opinion_start")) for item in results] == [
        (item["aspect"], item.get("opinion_start")) for item in as_task([row], task)[0]["tuples"]
    ]


def test_pipeline_rejects_untrained_task(model_directory, task):
    with pytest.raises(ValueError, match=rf"not trained for dimasqp\. Its tasks are: {task}"):
        pipeline("dimasqp", model=str(model_directory))


def test_from_pretrained_rejects_missing_weights(model_copy, task):
    weights = load_file(model_copy / "model.safetensors")
    head = next((name for name in weights if not name.startswith("encoder.")), min(weights))
    save_file({name: value for name, value in weights.items() if name != head}, model_copy / "model.safetensors")
    with pytest.raises(OSError, match=f"is missing 1 of its weights, such as {head}"):
        AutoModel.from_pretrained(model_copy)
    with pytest.raises(ValueError, match="is missing 1 of its weights"):
        pipeline(task, model=str(model_copy))


def test_from_pretrained_rejects_corrupt_weights(model_copy):
    file = model_copy / "model.safetensors"
    content = file.read_bytes()
    for corrupted in (content[: len(content) // 2], content[:-8] + b"\xff" * 8):
        file.write_bytes(corrupted)
        with pytest.raises(OSError, match="corrupt"):
            AutoModel.from_pretrained(model_copy)


def test_from_pretrained_rejects_newer_format(model_copy):
    config = json.loads((model_copy / "config.json").read_text())
    assert config["format_version"] == 1
    (model_copy / "config.json").write_text(json.dumps(config | {"format_version": 2}))
    with pytest.raises(ValueError, match=r"`format_version` must be at most 1.*upgrade"):
        AutoModel.from_pretrained(model_copy)
