"""Device placement and precision. The `meta` device replaces a GPU, and CPU autocast replaces CUDA's."""

import pytest
import torch
from methods import tiny_model
from samples import TEXTS
from transformers import AutoModel, pipeline

from hf_absa.base import modeling
from hf_absa.base.adapters import add_lora, save_adapter
from hf_absa.devices import resolve_device
from hf_absa.llm.local import LocalLanguageModel
from hf_absa.loading import load_pipeline
from hf_absa.models.mt_cpl import zero_shot

CPU, META = torch.device("cpu"), torch.device("meta")


@pytest.fixture
def process_group(tmp_path):
    torch.distributed.init_process_group("gloo", init_method=(tmp_path / "group").as_uri(), rank=0, world_size=1)
    yield
    torch.distributed.destroy_process_group()


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)


@pytest.fixture(scope="module")
def llm_directory(tiny_encoder, tmp_path_factory):
    """A tiny T5 whose feed-forward activations exceed the range of float16, as those of Flan-T5 do."""
    directory = tmp_path_factory.mktemp("llm")
    model, processor = tiny_model("mt_cpl", tiny_encoder)
    for name, weight in model.encoder.named_parameters():
        if name.endswith("wo.weight"):
            weight.data *= 1e6
    model.encoder.save_pretrained(directory)
    processor.tokenizer.save_pretrained(directory)
    return str(directory)


@pytest.fixture
def adapter_directory(tiny_encoder, tmp_path):
    model, processor = tiny_model("span_pair", tiny_encoder, threshold=0.0)
    adapted = add_lora(model, rank=2)
    for name, weight in adapted.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight)
    save_adapter(adapted, tmp_path)
    processor.tokenizer.save_pretrained(tmp_path)
    return str(tmp_path)


@pytest.mark.parametrize(
    ("device", "expected"), [(None, "cuda:1"), ("cuda", "cuda:1"), ("cuda:0", "cuda:0"), (-1, "cpu")]
)
def test_resolve_device_selects_gpu_of_local_rank(two_gpus, monkeypatch, device, expected):
    monkeypatch.setenv("LOCAL_RANK", "3")
    assert resolve_device(device) == torch.device(expected)


def test_pipeline_uses_device_inside_process_group(trained_folder, process_group):
    directory = str(trained_folder("span_pair"))
    for pipe in (pipeline("aste", model=directory, device="meta"), load_pipeline("aste", directory, device="meta")):
        assert pipe.device == pipe.model.device == META


def test_adapter_checkpoint_uses_device_map(adapter_directory, tmp_path):
    device_map = {"encoder": "disk", "span_scorer": "cpu", "pair_classifier": "cpu", "dropout": "cpu"}
    model = AutoModel.from_pretrained(adapter_directory, device_map=device_map, offload_folder=tmp_path / "offload")
    assert model.hf_device_map == device_map


@pytest.mark.parametrize("device_map", ["cpu", "auto"])
def test_adapter_checkpoint_keeps_merged_weights_with_device_map(adapter_directory, device_map):
    expected = AutoModel.from_pretrained(adapter_directory).state_dict()
    pipe = pipeline("aste", model=adapter_directory, device_map=device_map)
    torch.testing.assert_close(pipe.model.state_dict(), expected, check_device=False)


def test_local_language_model_follows_pipeline_device(tiny_encoder, llm_directory, two_gpus):
    model, processor = tiny_model("daster", tiny_encoder, use_llm_prior=True)
    daster = pipeline("aste", model=model, tokenizer=processor.tokenizer, device="cpu", llm=llm_directory)
    assert daster.text_processor.prior.llm.device == CPU
    assert zero_shot(llm=llm_directory, device="cpu").text_processor.llm.device == CPU
    assert zero_shot(llm=llm_directory).text_processor.llm.device.type == "cuda"


def test_predict_uses_float16_for_the_model_but_not_for_featurize(trained_folder, monkeypatch):
    monkeypatch.setattr(modeling, "_HALF_PRECISION_DEVICES", ("cpu",))
    pipe = pipeline("aste", model=str(trained_folder("span_pair")), device="cpu", backend="torch")
    featurize, is_autocast = pipe.text_processor.featurize, {}

    def record_featurize(sentences):
        is_autocast["featurize"] = torch.is_autocast_enabled("cpu")
        return featurize(sentences)

    pipe.text_processor.featurize = record_featurize
    pipe.model.register_forward_pre_hook(lambda *_: is_autocast.update(model=torch.is_autocast_enabled("cpu")))
    pipe(TEXTS)
    assert is_autocast == {"featurize": False, "model": True}


def test_local_language_model_ignores_autocast_of_caller(llm_directory):
    llm, responses = LocalLanguageModel(llm_directory, device="cpu", cache=False), [["negative"]] * len(TEXTS)
    expected = llm.generate(TEXTS, max_new_tokens=4), llm.log_probabilities(TEXTS, responses)
    with torch.autocast("cpu", torch.float16):
        assert (llm.generate(TEXTS, max_new_tokens=4), llm.log_probabilities(TEXTS, responses)) == expected
