"""Replacing a model, an output or a card leaves the user's other files alone."""

import json
import os
import shutil
import stat
from pathlib import Path

import pytest
from methods import tiny_model
from samples import EXAMPLES, write_examples
from transformers import AutoModel

import hf_absa
from hf_absa.base.adapters import add_lora, save_adapter
from hf_absa.cli.main import main
from hf_absa.models.span_pair import SpanPairModel
from hf_absa.training.recipe import train
from hf_absa.training.settings import Settings

LABELS = Path(__file__).parents[2] / "examples" / "labels.csv"
USER_FILES = {".git/HEAD": "ref: refs/heads/main\n", "notes.txt": "Mine.", "adapter/notes.txt": "Also mine."}


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_files(directory, files):
    for name, content in files.items():
        Path(directory, name).parent.mkdir(parents=True, exist_ok=True)
        Path(directory, name).write_text(content, encoding="utf-8")


def read_files(directory, names):
    return {name: Path(directory, name).read_text(encoding="utf-8") for name in names}


def run_train_command(labels, start):
    options = f"--from {start} --output m --overwrite --keep-worse --folds 1 --epochs 1"
    return main(["train", str(labels), *options.split()])


def run_recipe(encoder, **settings):
    data = str(write_examples(Path("data.jsonl"), EXAMPLES))
    values = {"name": "quick", "encoder": str(encoder), "train": [data], "checkpoint": "last", "epochs": 1}
    return train(SpanPairModel, Settings(**values | settings, output_dir=Path("run"), progress=False))


def test_train_overwrite_replaces_only_the_files_of_the_model(trained_folder):
    shutil.copytree(hf_absa.bundled("fast"), "m")
    files = USER_FILES | {"labels.csv": LABELS.read_text(encoding="utf-8")}
    write_files("m", files)
    assert run_train_command("m/labels.csv", trained_folder("span_pair")) == 0
    assert read_files("m", files) == files
    assert os.listdir("m/adapter") == ["notes.txt"]
    assert AutoModel.from_pretrained("m").config.training_run["name"] == "adapted"
    assert "# span_pair adapted" in Path("m/README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("edit", [("## Use", "## Ask Sales first"), ("library_name:", "license: mit\nlibrary_name:")])
@pytest.mark.parametrize("has_checksum", [False, True])
def test_train_overwrite_keeps_an_edited_card(trained_folder, edit, has_checksum):
    if has_checksum:
        assert run_train_command(LABELS, trained_folder("span_pair")) == 0
    else:
        shutil.copytree(hf_absa.bundled("fast"), "m")
    files = {"README.md": Path("m/README.md").read_text(encoding="utf-8").replace(*edit)}
    write_files("m", files)
    assert run_train_command(LABELS, trained_folder("span_pair")) == 0
    assert read_files("m", files) == files
    assert "# span_pair adapted" in Path("m/README.hf_absa.md").read_text(encoding="utf-8")


def test_train_resumes_after_interruption_while_replacing_the_model(trained_folder, monkeypatch):
    start, move = trained_folder("span_pair"), shutil.move
    shutil.copytree(start, "m")
    write_files("m", USER_FILES)

    def interrupt_at_tokenizer(source, destination):
        if destination == Path("m/tokenizer.json").resolve():
            raise KeyboardInterrupt
        move(source, destination)

    with monkeypatch.context() as patch:
        patch.setattr("shutil.move", interrupt_at_tokenizer)
        assert run_train_command(LABELS, start) == 130
    assert not Path("m/config.json").exists()
    assert run_train_command(LABELS, start) == 0
    assert read_files("m", USER_FILES) == USER_FILES
    assert AutoModel.from_pretrained("m").config.training_run["name"] == "adapted"


def test_recipe_rerun_keeps_other_files_in_the_model_directory(tiny_encoder):
    directory = run_recipe(tiny_encoder)
    files = USER_FILES | {"README.md": "# My notes\n"}
    write_files(directory, files)
    shutil.rmtree("run/stage-1")
    run_recipe(tiny_encoder, lora_rank=2)
    assert read_files(directory, files) == files
    assert json.loads((directory / "config.json").read_text())["is_adapter"]
    assert not (directory / "model.safetensors").exists()


def test_recipe_rejects_a_model_directory_of_another_library_before_training(tiny_encoder):
    shutil.copytree(tiny_encoder, "run/model")
    with pytest.raises(FileExistsError, match="not an hf_absa model"):
        run_recipe(tiny_encoder)
    assert os.listdir("run") == ["model"]
    assert Path("run/model/model.safetensors").read_bytes() == (tiny_encoder / "model.safetensors").read_bytes()


def test_analyze_overwrite_rejects_output_that_is_the_groups_file(trained_folder, capsys):
    files = {"in.csv": "review\nThe screen is sharp.\n", "groups.csv": "aspect,group\nscreen,Display\n"}
    write_files(".", files)
    options = "--output groups.csv --groups groups.csv --report out.html --overwrite --backend torch"
    assert main(["analyze", "in.csv", "--model", str(trained_folder("span_pair")), *options.split()]) == 1
    assert "would replace the input" in capsys.readouterr().err
    assert read_files(".", files) == files


def test_saved_weights_have_the_mode_of_other_new_files(tiny_encoder):
    model, _ = tiny_model("span_pair", tiny_encoder)
    previous_umask = os.umask(0o027)
    try:
        model.save_pretrained("full")
        save_adapter(add_lora(model, rank=2), Path("lora"))
    finally:
        os.umask(previous_umask)
    assert [stat.S_IMODE(file.stat().st_mode) for file in Path().rglob("*.safetensors")] == [0o640] * 2
