"""Loading encoders and checkpoints by name, and the errors when that fails."""

import json
import os
import shutil
from pathlib import Path

import pytest
import sentencepiece
import torch
from loopback_hub import loopback_hub, run_as_user
from safetensors.torch import load_file
from transformers import DebertaV2Config, DebertaV2ForMaskedLM, pipeline

import hf_absa
from hf_absa.models.span_pair import SpanPairModel

LABELS = Path(__file__).parents[1] / "examples" / "labels.csv"


class DirectoryMaker:
    """Creates a directory if it is unpickled without restrictions."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def save_tiny_deberta(directory):
    """Write the files of DeBERTa-v3: a SentencePiece model and `pytorch_model.bin`."""
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = DebertaV2Config(vocab_size=210, relative_attention=True, position_biased_input=False, **sizes)
    config.save_pretrained(directory)
    weights = DebertaV2ForMaskedLM(config).state_dict()
    torch.save(weights, directory / "pytorch_model.bin")
    special_tokens = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    sentencepiece.SentencePieceTrainer.train(
        input=LABELS,
        model_prefix=directory / "spm",
        vocab_size=200,
        pad_id=0,
        unk_id=3,
        minloglevel=2,
        **special_tokens,
    )
    (directory / "tokenizer_config.json").write_text(json.dumps({"vocab_type": "spm"}))
    return weights


def convert_to_bin(source, directory, **extra_objects):
    shutil.copytree(source, directory, ignore=shutil.ignore_patterns("*.safetensors"))
    torch.save(load_file(source / "model.safetensors") | extra_objects, directory / "pytorch_model.bin")
    return directory


def test_train_starts_from_encoder_with_only_bin_weights(tmp_path):
    weights = save_tiny_deberta(tmp_path / "encoder")
    result = hf_absa.train(LABELS, tmp_path / "model", start=tmp_path / "encoder", epochs=1, keep_worse=True)
    pipe = pipeline("aste", model=str(result.folder))
    # Embeddings are frozen in training.
    assert torch.equal(
        pipe.model.encoder.get_input_embeddings().weight, weights["deberta.embeddings.word_embeddings.weight"]
    )
    assert pipe.tokenizer.unk_token_id not in pipe.tokenizer("The chain skips")["input_ids"]
    assert not list(result.folder.glob("*.bin"))


def test_from_encoder_rejects_bin_file_with_code(tiny_encoder, tmp_path):
    directory = convert_to_bin(tiny_encoder, tmp_path / "encoder", extra=DirectoryMaker(tmp_path / "executed"))
    with pytest.raises(OSError, match="cannot be read safely"):
        SpanPairModel.from_encoder(directory)
    assert not (tmp_path / "executed").exists()


def test_from_pretrained_rejects_checkpoint_with_only_bin_weights(trained_folder, tmp_path):
    with pytest.raises(OSError, match=r"no file named model\.safetensors"):
        SpanPairModel.from_pretrained(convert_to_bin(trained_folder("span_pair"), tmp_path / "model"))


def test_from_encoder_loads_bin_weights_from_the_hub(tiny_encoder, tmp_path):
    directory = convert_to_bin(tiny_encoder, tmp_path / "encoder")
    code = """from hf_absa.models.span_pair import SpanPairModel
print(SpanPairModel.from_encoder("org/encoder").encoder.get_input_embeddings().weight.sum().item())"""
    with loopback_hub() as hub:
        hub.repos["org/encoder"] = {file.name: file.read_bytes() for file in directory.glob("*.*")}
        # Otherwise transformers asks a conversion service on another host for safetensors.
        total = run_as_user(code, hub, tmp_path / "home", DISABLE_SAFETENSORS_CONVERSION="1")
    assert total == pytest.approx(
        load_file(tiny_encoder / "model.safetensors")["embeddings.word_embeddings.weight"].sum()
    )


@pytest.fixture(scope="module")
def offline_errors(tmp_path_factory):
    """The error message of each call, offline with an empty cache."""
    code = """
import json
from transformers import pipeline
import hf_absa
from hf_absa.loading import load_pipeline

errors = {}
for function in (pipeline, load_pipeline):
    for model in (None, "fast", "./missing", "org/name"):
        try:
            function("aste", model=model)
        except (OSError, ValueError) as error:
            errors[f"{function.__name__} {model}"] = str(error)
print(json.dumps(errors))"""
    with loopback_hub() as hub:
        return run_as_user(code, hub, tmp_path_factory.mktemp("home"), HF_HUB_OFFLINE="1")


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("pipeline fast", 'Pass model=str(hf_absa.bundled("fast"))'),
        ("pipeline ./missing", "/missing does not exist"),
        ("pipeline None", "The encoder FacebookAI/roberta-base is not"),
        ("load_pipeline None", "cannot be downloaded because HF_HUB_OFFLINE is set"),
        ("load_pipeline fast", "The encoder sentence-transformers/all-MiniLM-L6-v2 is not"),
        ("load_pipeline ./missing", "There is no directory"),
        ("load_pipeline org/name", "The model org/name is not a local directory, is not in the Hugging Face cache"),
    ],
)
def test_load_error_names_the_cause(offline_errors, call, expected):
    assert expected in offline_errors[call]
