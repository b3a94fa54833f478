"""The common suite on DASTER with its prior and its part-of-speech tags, which are both enabled by default."""

import pytest
from methods import fit, tiny_model, training_batch
from methods.daster import enable_prior_and_tags
from models.test_common import *  # noqa: F403
from samples import EXAMPLES
from transformers import pipeline


@pytest.fixture(scope="module")
def method(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        enable_prior_and_tags(monkeypatch, tmp_path_factory.mktemp("nltk_data"))
        yield "daster"


@pytest.fixture(scope="module")
def trained_folder(method, tiny_encoder, tmp_path_factory):
    """Override the session fixture, whose cached checkpoint has no prior and no tags."""
    model, processor = tiny_model(method, tiny_encoder)
    directory = tmp_path_factory.mktemp(method)
    pipeline("aste", model=fit(model, processor, EXAMPLES), tokenizer=processor.tokenizer).save_pretrained(directory)
    return lambda _: directory


def test_training_batch_contains_prior_and_tags(method, tiny_encoder):
    batch = training_batch(*tiny_model(method, tiny_encoder), EXAMPLES)
    assert batch["prior"][:, 0].tolist() == [0, 1, 2, 3, 4]
    assert all(triplet in batch["labels"].tolist() for triplet in batch["prior"].tolist())
    assert batch["pos_ids"].any(1).all()
