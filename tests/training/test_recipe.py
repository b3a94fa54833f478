"""The recipe, end to end, on a tiny encoder."""

import contextlib
import gzip
import json
import os
import shutil
import socket
import subprocess
import sys
from functools import cache
from itertools import product
from pathlib import Path

import pytest
import torch
import yaml
from huggingface_hub import ModelCard
from loopback_hub import loopback_hub, run_as_user
from safetensors.torch import load_file
from samples import example, save_tiny_encoder, triplets, write_examples
from transformers import AutoModel, pipeline

from hf_absa import load_benchmark
from hf_absa.errors import TrainingFailed
from hf_absa.files import RunDirectory
from hf_absa.llm import load_language_model
from hf_absa.models.span_pair import SpanPairModel
from hf_absa.training.distillation import DistillSettings, distill, label_texts
from hf_absa.training.recipe import train
from hf_absa.training.settings import Settings, parse_settings
from hf_absa.training.stages import build_training_arguments
from hf_absa.training.trainer import AbsaTrainer

RECIPES = Path(__file__).parents[2] / "recipes"
OPINIONS = {"sharp": "positive", "lovely": "positive", "kind": "positive", "weak": "negative", "average": "neutral"}
ROWS = [
    example(f"{article} {aspect} is {opinion}.", (aspect, opinion, OPINIONS[opinion]))
    for article, aspect, opinion in product(["The", "Our"], ["screen", "soup", "room", "case", "waiter"], OPINIONS)
]


def write_recipe(encoder):
    """Write the data and `quick.yaml`. The training split leaks all other rows, and validation leaks one test row."""
    for split, rows in (("train", ROWS), ("validation", [*ROWS[1::7], ROWS[0]]), ("test", ROWS[::11][:2])):
        write_examples(Path("toy", f"{split}.jsonl"), rows)
    values = {"benchmark": "toy", "encoder": str(encoder), "model": {"pair_size": 32}, "precision": "fp32"}
    values |= {"epochs": 4, "stages": [{"train": [{"name": "toy", "weight": 4}]}], "batch_size": 8}
    Path("quick.yaml").write_text(yaml.safe_dump(values | {"learning_rate": "5e-3", "head_learning_rate": "1e-2"}))
    return Path("quick.yaml").resolve()


@pytest.fixture
def config(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_recipe(tiny_encoder)


@pytest.fixture(scope="module")
def copy_finished_run(tiny_encoder, tmp_path_factory):
    """Return a function that copies a cached run with `flags` to the working directory, and returns its model."""

    @cache
    def train_once(flags):
        with contextlib.chdir(tmp_path_factory.mktemp("run")):
            return Path.cwd(), run_recipe(write_recipe(tiny_encoder), flags)

    def copy_run(flags=""):
        working_directory, model_directory = train_once(flags)
        shutil.copytree(working_directory, ".", dirs_exist_ok=True)
        return model_directory

    return copy_run


def run_recipe(config, flags=""):
    return train(SpanPairModel, parse_settings(config, flags.split()))


def read_record():
    return json.loads(Path("results/span_pair/toy/quick/seed-1.json").read_text())


@pytest.mark.parametrize(("flags", "weights"), [("", "model.safetensors"), ("--lora-rank 8", "adapter")])
def test_train_learns_saves_and_records(config, copy_finished_run, flags, weights):
    folder = copy_finished_run(flags)
    assert (folder / weights).exists()
    assert triplets(pipeline("aste", model=str(folder))("The soup is weak.")) == [("soup", "weak", "negative")]
    assert {"command", "commit", "hardware", "minutes", "validation", "test"} <= set(read_record())
    assert read_record()["test"]["f1"] == 1
    with gzip.open("results/span_pair/toy/quick/seed-1.predictions.jsonl.gz") as lines:
        rows = [json.loads(line) for line in lines]
    assert [[(item["aspect_start"], "aspect" in item) for item in row] for row in rows] == [[(4, False)]] * 2
    card = ModelCard.load(folder / "README.md")
    assert "| `toy` | 41 | 9 |" in card.text
    assert {(result.metric_type, result.metric_value) for result in card.data.eval_results} >= {("f1", 1)}
    assert str(config.parent.parent) not in card.content


def test_an_interrupted_run_resumes_to_the_same_weights(config, monkeypatch):
    flags = "--epochs 2 --stages [{},{}] --min-f1 0 --output-dir "
    uninterrupted = run_recipe(config, flags + "uninterrupted")
    steps, plain = [], AbsaTrainer.training_step

    def counted(self, *args):
        steps.append(self.state.global_step)
        if len(steps) == 21:
            raise KeyboardInterrupt
        return plain(self, *args)

    monkeypatch.setattr(AbsaTrainer, "training_step", counted)
    with pytest.raises(KeyboardInterrupt):
        run_recipe(config, flags + "cut")
    Path("cut/stage-2/checkpoint-99").mkdir()  # An incomplete checkpoint, as left by a kill during a save.
    resumed = run_recipe(config, flags + "cut")
    assert steps[21:] == list(range(6, 12))
    for stage in ("stage-2/checkpoint-12", "model"):
        first, second = (load_file(folder.parent / stage / "model.safetensors") for folder in (uninterrupted, resumed))
        torch.testing.assert_close(first, second, rtol=0, atol=0)
    with pytest.raises(ValueError, match="other settings or data"):
        run_recipe(config, flags + "cut --learning-rate 1e-3")


def test_train_rejects_run_directory_that_another_run_has_locked(config):
    with RunDirectory(Path("run")), pytest.raises(FileExistsError, match="another run"):
        run_recipe(config, "--output-dir run")


def test_two_processes_train_one_model(config):
    script = f"""
import runpy, sys, torch
from safetensors.torch import save_file
from hf_absa.training.trainer import AbsaTrainer

original_evaluate = AbsaTrainer.evaluate
def evaluate(self, *args, **kwargs):
    save_file(self.model.state_dict(), f"rank-{{self.args.process_index}}.safetensors")
    return original_evaluate(self, *args, **kwargs)
AbsaTrainer.evaluate = evaluate
runpy.run_path({str(RECIPES / "train_span_pair.py")!r}, run_name="__main__")
"""
    Path("save_rank_weights.py").write_text(script)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = ["--main_process_ip", "127.0.0.1", "--main_process_port", str(free.getsockname()[1])]
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2", *address]
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": loopback}
    subprocess.run([*launch, "save_rank_weights.py", "--config", config, "--threads", "1"], env=environment, check=True)
    torch.testing.assert_close(load_file("rank-0.safetensors"), load_file("rank-1.safetensors"), rtol=0, atol=0)
    assert (read_record()["processes"], read_record()["test"]["f1"]) == (2, 1)
    # 164 sentences in batches of 8, for 4 epochs: each process trains on a shard of the data.
    assert Path("runs/span_pair/toy/quick/seed-1/stage-1/checkpoint-84").is_dir()


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--learning-rate 1e30 --warmup 0", "diverged"), ("--head-learning-rate 1e-12 --epochs 1", "collapsed")],
)
def test_a_failed_run_is_loud_and_leaves_no_model(config, flags, message):
    with pytest.raises(TrainingFailed, match=message):
        run_recipe(config, flags)
    assert not list(Path().rglob("model")) and not Path("results").exists()


def test_a_fall_in_dev_f1_stops_the_run_recipe(config, monkeypatch):
    scores = iter([(0.5, 0.6), (0.5, 0.01)])
    monkeypatch.setattr("hf_absa.training.trainer.select_threshold", lambda *args: next(scores))
    with pytest.raises(TrainingFailed, match=r"fell from 0\.600 to 0\.010"):
        run_recipe(config)


def test_flags_override_the_file(config):
    settings = parse_settings(config, ["--batch_size", "4", "--model", "{dropout: 0}", "--benchmark", "other"])
    assert (settings.batch_size, settings.model) == (4, {"pair_size": 32, "dropout": 0})
    assert [source.name for source in settings.test] == ["other"]


@pytest.mark.parametrize(("flags", "message"), [("--epochs 0", "`epochs`: "), ("--stages [{epoch: 1}]", "`stages")])
def test_bad_settings_are_named(config, capsys, flags, message):
    with pytest.raises(SystemExit):
        parse_settings(config, flags.split(" ", 1))
    assert f"error: {message}" in capsys.readouterr().err


@pytest.mark.parametrize("file", sorted(RECIPES.glob("configs/*/*.yaml")), ids=lambda file: file.stem)
def test_shipped_settings_are_valid_and_leave_the_unseen_domains_alone(file):
    settings = parse_settings(file, [], DistillSettings if file.parent.name == "distill" else Settings)
    used = [source.name for stage in settings.resolve_stages() for source in stage.train + settings.validation]
    assert used and not {"dmaste/book", "dmaste/grocery", "memd/books"} & set(used)


def test_a_teacher_labels_each_distinct_sentence(trained_folder, tmp_path):
    teacher = pipeline("aste", model=str(trained_folder("span_pair")))
    assert (
        label_texts([teacher], ["An average room. We left at six.", "We left at six.", ""], tmp_path / "a.jsonl") == 2
    )
    first, second = load_benchmark(tmp_path / "a.jsonl")["train"]
    assert (triplets(first["tuples"]), second["tuples"]) == ([("room", "average", "neutral")], [])
    assert 0.5 < first["tuples"][0]["score"] <= 1


def test_distill_trains_student_without_evaluation_sentences(config, copy_finished_run):
    teacher = str(copy_finished_run())
    Path("raw.txt").write_text("\n".join(f"{row['text']} We left at six." for row in ROWS))
    flags = ["--teachers", f"[{teacher}, {teacher}]", "--texts", "[raw.txt]", "--name", "student", "--stages", "[]"]
    settings = parse_settings(config, [*flags, "--distill-stage", "{epochs: 16, train: [toy]}"], DistillSettings)
    folder = distill(SpanPairModel, settings)
    [file] = folder.parent.glob("model-labelled-*.jsonl")
    labelled = {row["text"]: row["tuples"] for row in load_benchmark(file)["train"]}
    assert len(labelled) == 42 and not {row["text"] for row in [*ROWS[1::7], *ROWS[::11][:2]]} & set(labelled)
    assert ("screen", "kind", "positive") in triplets(labelled["The screen is kind."])
    assert triplets(pipeline("aste", model=str(folder))("The soup is weak.")) == [("soup", "weak", "negative")]
    assert "the text of raw.txt, model-labelled by" in (folder / "README.md").read_text()


def test_a_checkpoint_is_compressed_into_an_adapter(config):
    whole = run_recipe(config, "--lora-rank 4")
    small = run_recipe(config, f"--encoder {whole} --compress true --lora-rank 6 --stages [] --name small")
    assert (small / "adapter").is_dir()
    first, second = (AutoModel.from_pretrained(folder).state_dict() for folder in (whole, small))
    torch.testing.assert_close(first, second, rtol=0, atol=2e-3)
    with pytest.raises(ValueError, match="is a pretrained encoder"):
        run_recipe(config, "--compress true --lora-rank 6 --name pretrained")


def test_frozen_layers_stay_as_they_were(config):
    encoder = save_tiny_encoder(Path("deep"), num_hidden_layers=2)
    folder = run_recipe(config, f"--encoder {encoder} --freeze-layers 1 --epochs 1 --min-f1 0")
    before, after = AutoModel.from_pretrained(encoder).state_dict(), AutoModel.from_pretrained(folder).encoder
    moved = {name[:15] for name, weight in after.state_dict().items() if not weight.equal(before[name])}
    assert moved == {"encoder.layer.1"}
    with pytest.raises(ValueError, match="at most the encoder's 2 layers"):
        run_recipe(config, f"--encoder {encoder} --freeze-layers 3 --name none")


def test_unseen_sets_of_another_task_are_refused_before_training(config):
    with pytest.raises(ValueError, match="`unseen` requires the task aste"):
        run_recipe(config, "--task aesc --unseen [toy]")
    assert not list(Path().glob("runs/**/stage-1"))


def test_train_calibrates_finished_run_and_adds_diagnostics_to_card(config, copy_finished_run):
    raw = pipeline("aste", model=str(copy_finished_run()))("The soup is weak.")[0]["score"]
    folder = run_recipe(config, "--calibrate true --unseen [toy]")
    pipe = pipeline("aste", model=str(folder))
    score = pipe("The soup is weak.")[0]["score"]
    assert score != raw and score == pytest.approx(pipe.text_processor.calibration(raw), abs=2e-3)
    assert [len(pipe("The soup is weak.", threshold=score + step)) for step in (-1e-3, 1e-3)] == [1, 0]
    assert read_record()["unseen"]["scores"]["overlap_f1"] == 1
    card = (folder / "README.md").read_text()
    assert "| With an aspect and an opinion | 100.0 | 100.0 | 100.0 |" in card and "| aste, unseen domains |" in card
    assert (
        AutoModel.from_pretrained(run_recipe(config, f"--encoder {folder} --name next --stages []")).config.calibration
        is None
    )


def test_train_records_subtask_scores_of_finished_run(config, copy_finished_run, monkeypatch):
    copy_finished_run()
    monkeypatch.setattr(AbsaTrainer, "training_step", lambda *_: pytest.fail("The finished run was trained again."))
    rows = [example("The screen is sharp.", ("screen", "is sharp", "positive")), ROWS[11]]
    write_examples(Path("toy", "test.jsonl"), rows)
    run_recipe(config, "--subtasks [[aspect,polarity],[aspect,opinion]]")
    assert [read_record()["test"][name] for name in ("f1", "aspect_polarity_f1", "aspect_opinion_f1")] == [0.5, 1, 0.5]
    with pytest.raises(ValueError, match="`subtasks` has category, which aste does not extract"):
        run_recipe(config, "--subtasks [[category]]")


def test_train_saves_optimizer_state_only_in_intermediate_checkpoints(config):
    stage = run_recipe(config, "--epochs 2 --stages [{}] --checkpoint last --min-f1 0").parent / "stage-1"
    assert [file.parent.name for file in stage.glob("*/optimizer.pt")] == ["checkpoint-6"]
    logs = json.loads((stage / "checkpoint-12" / "trainer_state.json").read_text())["log_history"]
    assert [log["epoch"] for log in logs if "eval_f1" in log] == [2]


@pytest.mark.parametrize("has_instructions", [False, True])
def test_bfloat16_requires_cpu_instructions(config, monkeypatch, has_instructions):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"avx512_bf16": has_instructions})
    settings = parse_settings(config, ["--precision", "bf16"])
    assert build_training_arguments(settings, Path("run"), 0).bf16 == has_instructions
    llm = load_language_model("org/model", None, dtype="bfloat16")
    assert llm.dtype == ("bfloat16" if has_instructions else "float32")


def test_recipe_pushes_model_that_pipeline_loads_by_name(config, copy_finished_run, tmp_path):
    copy_finished_run()
    code = f"""import json, runpy, sys
sys.argv[1:] = ["--config", {str(config)!r}, "--push-to-hub", "org/span-pair-toy"]
runpy.run_path({str(RECIPES / "train_span_pair.py")!r}, run_name="__main__")
from transformers import pipeline
print(json.dumps(pipeline("aste", model="org/span-pair-toy")("The soup is weak.")))"""
    with loopback_hub() as hub:
        assert triplets(run_as_user(code, hub, tmp_path / "home")) == [("soup", "weak", "negative")]
    assert hub.created["org/span-pair-toy"]["visibility"] == "private"
    card = ModelCard(hub.repos["org/span-pair-toy"]["README.md"].decode())
    assert 'pipeline("aste", model="org/span-pair-toy")' in card.text
    assert ("f1", 1) in {(result.metric_type, result.metric_value) for result in card.data.eval_results}


def test_train_checks_hub_permission_before_training(config, monkeypatch):
    def reject_request(*args, **kwargs):
        raise PermissionError("403 Forbidden")

    monkeypatch.setattr("hf_absa.training.recipe.create_repo", reject_request)
    with pytest.raises(PermissionError):
        run_recipe(config, "--push-to-hub org/model")
    assert not list(Path().glob("runs/**/stage-1"))
    with pytest.raises(SystemExit):
        parse_settings(config, ["--push-to-hub", "org/too/deep"])
