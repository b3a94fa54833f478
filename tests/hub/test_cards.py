"""Each push API creates a private, complete repository with a valid card, and preserves a custom README."""

import json
import shutil

import pytest
from huggingface_hub import ModelCard
from loopback_hub import loopback_hub, run_as_user
from samples import EXAMPLES, write_examples

from hf_absa.hub.cards import write_card

CUSTOM_README = b"---\nlicense: mit\n---\n# Ours\n\n## default\n\nWritten by the team.\n"
REPOSITORIES = ("org/custom", "spaces/org/custom", "datasets/org/custom")
INVALID_CARD = """---
model-index:
- name: m
  results:
  - {task: {type: aste}, dataset: {name: own, type: "own labels, held out"}, metrics: [{type: f1, value: 1}]}
---
"""


@pytest.fixture(scope="module")
def hub(trained_folder, tmp_path_factory):
    """Yield the Hub after all pushes, which share one subprocess because its startup takes seconds."""
    directory = tmp_path_factory.mktemp("pushes")
    model = shutil.copytree(trained_folder("span_pair"), directory / "model")
    config = json.loads((model / "config.json").read_text())
    scores = {"own labels, held out": {"f1": 0.5}, "data/2025/gold.jsonl": {"f1": 0.6}, "aste-v2/14res": {"f1": 0.7}}
    config["training_run"] = {"name": "adapted", "train": {}, "test": scores}
    (model / "config.json").write_text(json.dumps(config))
    labels = write_examples(directory / "labels.jsonl", EXAMPLES)
    code = f"""
import json, hf_absa
from huggingface_hub import HfApi
from transformers import AutoModel, pipeline

pipe = pipeline("aste", model={str(model)!r})
pipe.model.push_to_hub("org/from-pipeline", tags=["bicycles"])
model = AutoModel.from_pretrained({str(model)!r})
model.push_to_hub("org/from-model")
model.save_pretrained({str(directory / "saved")!r}, push_to_hub=True, repo_id="org/from-save")
pipe.push_to_hub("org/twice")
pipe.model.config.threshold, pipe.model.config.training_run["minutes"] = 0.25, 77
for name in ("org/twice", "org/unmarked", "org/custom"):
    pipe.push_to_hub(name)
for source in ("tuple_f1", {str(labels)!r}, {str(labels)!r}):
    hf_absa.push(source, "org/custom")
try:
    HfApi().upload_file(path_or_fileobj={INVALID_CARD.encode()!r}, path_in_repo="README.md", repo_id="org/twice")
except ValueError as error:
    print(json.dumps(str(error)))"""
    with loopback_hub() as server:
        server.repos |= {name: {"README.md": CUSTOM_README} for name in REPOSITORIES}
        write_card(model, "org/unmarked")
        card_without_checksum = (model / "README.md").read_bytes().partition(b"<!--")[0]
        server.repos["org/unmarked"] = {"README.md": card_without_checksum, "config.json": json.dumps(config).encode()}
        server.validation_error = run_as_user(code, server, directory / "home")
        yield server


@pytest.mark.parametrize("name", ["org/from-pipeline", "org/from-model", "org/from-save"])
def test_model_push_is_private_and_includes_tokenizer_and_card(hub, name):
    assert hub.created[name]["visibility"] == "private"
    assert {"model.safetensors", "tokenizer.json", "tokenizer_config.json"} <= hub.repos[name].keys()
    assert f'model="{name}"' in hub.repos[name]["README.md"].decode()


def test_card_has_valid_dataset_types_and_requested_tags(hub):
    data = ModelCard(hub.repos["org/from-pipeline"]["README.md"].decode()).data
    assert {result.dataset_name: result.dataset_type for result in data.eval_results} == {
        "own labels, held out": "own-labels-held-out",
        "data/2025/gold.jsonl": "data-2025-gold.jsonl",
        "aste-v2/14res": "aste-v2/14res",
    }
    assert "bicycles" in data.tags


def test_loopback_hub_rejects_invalid_dataset_type(hub):
    assert "fails to match the required pattern" in hub.validation_error


@pytest.mark.parametrize("name", ["org/twice", "org/unmarked"])
def test_push_updates_generated_card(hub, name):
    assert b"77 minutes" in hub.repos[name]["README.md"]
    assert "README.hf_absa.md" not in hub.repos[name]


@pytest.mark.parametrize("name", REPOSITORIES[:2])
def test_push_keeps_custom_readme(hub, name):
    assert hub.repos[name]["README.md"] == CUSTOM_README
    assert b"# org/custom" in hub.repos[name]["README.hf_absa.md"]


def test_dataset_push_adds_one_section_to_custom_readme(hub):
    content = hub.repos["datasets/org/custom"]["README.md"].decode()
    assert "license: mit" in content and "# Ours\n\n## default\n\nWritten by the team.\n" in content
    assert content.count("datasets.load_dataset") == 1
