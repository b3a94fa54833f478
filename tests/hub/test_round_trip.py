"""Pushing each method's model to a Hub and loading it again."""

import pytest
from huggingface_hub import ModelCard
from loopback_hub import loopback_hub, run_as_user
from methods import main_task
from samples import inputs_for
from transformers import pipeline

from hf_absa.pipelines.pipeline import AbsaPipeline

METHODS = sorted(AbsaPipeline.classes)
TASKS = {f"org/{method}-14res": main_task(method) for method in METHODS}
INPUTS = {name: inputs_for(task) for name, task in TASKS.items()}
PREAMBLE = f"import json\nfrom transformers import pipeline\nTASKS, INPUTS = {TASKS}, {INPUTS}\n"


@pytest.fixture(scope="module")
def checkpoints(trained_folder):
    return {f"org/{method}-14res": str(trained_folder(method)) for method in METHODS}


@pytest.fixture(scope="module")
def predictions(checkpoints):
    return [pipeline(TASKS[name], model=path)(INPUTS[name]) for name, path in checkpoints.items()]


@pytest.fixture(scope="module")
def hub(checkpoints, tmp_path_factory):
    code = f"""{PREAMBLE}import hf_absa
for name, path in {checkpoints}.items():
    print(json.dumps(pipeline(TASKS[name], model=path).push_to_hub(name).oid))"""
    with loopback_hub() as server:
        run_as_user(code, server, tmp_path_factory.mktemp("home"))
        yield server


@pytest.mark.parametrize("method", METHODS)
def test_push_to_hub_uploads_weights_tokenizer_and_card(hub, method, tmp_path_factory):
    name = f"org/{method}-14res"
    files = hub.repos[name]
    assert {"README.md", "config.json", "model.safetensors", "tokenizer.json", "modeling_hf_absa.py"} <= set(files)
    assert hub.created[name]["visibility"] == "private"
    card = ModelCard(files["README.md"].decode())
    assert method in card.data.tags
    assert f'pipeline("{TASKS[name]}", model="{name}")' in card.text
    assert not any(str(tmp_path_factory.getbasetemp()).encode() in data for data in files.values())


def test_pipeline_loads_by_name_after_package_import(hub, checkpoints, predictions, tmp_path):
    code = f"""import hf_absa\n{PREAMBLE}
print(json.dumps([pipeline(TASKS[name], model=name)(INPUTS[name]) for name in {list(checkpoints)}]))"""
    assert run_as_user(code, hub, tmp_path) == predictions


def test_remote_code_pipeline_saves_offline_checkpoint(hub, checkpoints, predictions, tmp_path):
    saved_paths = {name: str(tmp_path / name) for name in checkpoints}
    code = f"""{PREAMBLE}
pipes = {{name: pipeline(TASKS[name], model=name, trust_remote_code=True) for name in {saved_paths}}}
for name, path in {saved_paths}.items():
    pipes[name].save_pretrained(path)
print(json.dumps([pipe(INPUTS[name]) for name, pipe in pipes.items()]))"""
    assert run_as_user(code, hub, tmp_path / "home") == predictions
    assert {file.name for file in (tmp_path / "org").rglob("*.py")} == {"modeling_hf_absa.py"}

    code = f"""import hf_absa\n{PREAMBLE}
print(json.dumps([pipeline(TASKS[name], model=path)(INPUTS[name]) for name, path in {saved_paths}.items()]))"""
    assert run_as_user(code, hub, tmp_path / "empty", HF_HUB_OFFLINE="1") == predictions
