"""The language model base class, its response cache, and model selection."""

import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from signal import SIGKILL

import pytest

from hf_absa.llm.base import LanguageModel
from hf_absa.llm.loading import load_language_model
from hf_absa.llm.local import LocalLanguageModel
from hf_absa.llm.remote import RemoteLanguageModel


class UpperCaseModel(LanguageModel):
    def __init__(self, name="upper-case", **options):
        super().__init__(name, **options)
        self.received = []

    def _generate(self, prompts, decoding):
        for prompt in reversed(prompts):
            if prompt == "kill":
                os.kill(os.getpid(), SIGKILL)
            self.received.append(prompt)
            yield prompt, prompt.upper()


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ABSA_CACHE", str(tmp_path))
    return tmp_path


def test_generate_deduplicates_prompts_and_keeps_order():
    first, second = UpperCaseModel(), UpperCaseModel()
    assert first.generate(["a", "", "é", "a"]) == ["A", "", "É", "A"]
    assert second.generate(["é", "b", ""]) == ["É", "B", ""]
    assert (sorted(first.received), second.received) == (["", "a", "é"], ["b"])


def test_cache_key_includes_model_and_settings():
    model, other = UpperCaseModel(), UpperCaseModel("other")
    for settings in ({}, {"temperature": 0}, {"temperature": 1}, {"seed": 1}, {"max_new_tokens": 3}):
        model.generate(["a"], **settings)
    other.generate(["a"])
    assert (len(model.received), len(other.received)) == (4, 1)


def test_cache_can_be_disabled(cache_directory):
    model = UpperCaseModel(cache=False)
    assert model.generate(["a", "a"]) + model.generate(["a"]) == ["A"] * 3
    assert model.received == ["a", "a"]
    assert not list(cache_directory.iterdir())


def test_cache_ignores_corrupt_entry(cache_directory):
    model = UpperCaseModel()
    model.generate(["a"])
    next(cache_directory.rglob("*.json")).write_bytes(b'"\xff')
    assert model.generate(["a"]) == ["A"]
    assert model.received == ["a", "a"]


def test_cache_format_is_stable(cache_directory):
    def compute_hash(value):
        return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()

    UpperCaseModel().generate(["é"])
    decoding = {"max_new_tokens": 256, "temperature": 0.0, "seed": 0, "soft_limit": False}
    directory = cache_directory / "llm" / compute_hash([2, ["UpperCaseModel", "upper-case"], decoding])[:32]
    assert {file.name: file.read_text() for file in directory.iterdir()} == {f"{compute_hash('é')}.json": '"\\u00c9"'}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_cache_survives_killed_concurrent_processes():
    prompts, children = [f"p{index}" for index in range(100)], []
    for _ in range(3):
        if not (child := os.fork()):
            try:
                UpperCaseModel().generate(["kill", *prompts])
            finally:
                os._exit(1)
        children.append(child)
    assert [os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children] == [-SIGKILL] * 3
    model = UpperCaseModel()
    assert model.generate(prompts) == [prompt.upper() for prompt in prompts]
    assert model.received == []


def test_generate_is_thread_safe():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(UpperCaseModel().generate, [list("abcdef")] * 4)) == [list("ABCDEF")] * 4


@pytest.mark.parametrize(
    ("prompts", "settings", "message"),
    [
        ("a", {}, "not one string"),
        (["a", None], {}, "Prompt 1 is a NoneType"),
        (["a"], {"max_new_tokens": 0}, "at least 1"),
        (["a"], {"temperature": float("nan")}, "temperature"),
    ],
)
def test_generate_rejects_invalid_input(prompts, settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        UpperCaseModel().generate(prompts, **settings)


@pytest.mark.parametrize(
    ("spec", "model_class"),
    [("org/m", LocalLanguageModel), ("openai:m:8b", RemoteLanguageModel), ("hf:auto:org/m", RemoteLanguageModel)],
)
def test_load_language_model_prefers_spec_to_stored_name(spec, model_class, caplog):
    model = load_language_model(spec, stored="openai:other")
    assert (type(model), model.name) == (model_class, spec)
    assert "'openai:other'" in caplog.text
    assert load_language_model(model, stored=spec) is model


def test_load_language_model_defaults_to_environment_variable(monkeypatch):
    monkeypatch.setenv("HF_ABSA_LLM", "openai:m")
    assert load_language_model(None, "openai:other").name == "openai:m"
    model = load_language_model("org/m", dtype="float16")
    assert (model.name, model.dtype) == ("org/m", "float16")


def test_load_language_model_accepts_only_hub_id_as_stored_name(tmp_path, monkeypatch):
    assert type(load_language_model(None, "org/m")) is LocalLanguageModel
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path)
    directory_name = load_language_model(str(tmp_path / "here")).name
    assert directory_name == "folder:here"
    for stored in (
        None,
        "openai:m",
        "hf:auto:org/m",
        "http://127.0.0.1/v1",
        str(tmp_path),
        "../x",
        "here",
        directory_name,
    ):
        with pytest.raises(ValueError, match="`llm`"):
            load_language_model(None, stored)
