"""`hf-absa train` and `push`, on tiny models."""

import json
from itertools import product
from pathlib import Path

import pytest
from huggingface_hub import DatasetCard
from loopback_hub import loopback_hub, run_as_user, validate_card
from samples import EXAMPLES, save_tiny_encoder, triplets, write_examples
from transformers import BertTokenizer, pipeline

import hf_absa
from hf_absa.cli.main import main
from hf_absa.errors import InvalidValueError
from hf_absa.files import RunDirectory
from hf_absa.training import replay
from hf_absa.training.trainer import AbsaTrainer

OPINIONS = {"sharp": "negative", "lovely": "positive", "kind": "positive", "weak": "neutral"}
ROWS = [
    (f"{opinion} is our {aspect}.", aspect, opinion, OPINIONS[opinion])
    for aspect, opinion in product(["screen", "soup", "room", "case", "waiter", "battery"], OPINIONS)
]
FAST_SETTINGS = {"epochs": 25, "learning_rate": 5e-3, "head_learning_rate": 5e-3, "precision": "fp32", "folds": 2}


@pytest.fixture
def initial_model(trained_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv("labels.csv", "text,aspect,opinion,polarity", ROWS)
    return str(trained_folder("span_pair"))


def write_csv(name, header, rows):
    Path(name).write_text("\n".join([header, *map(",".join, rows)]), encoding="utf-8")
    return name


def test_train_resumes_improves_and_omits_private_data_from_card(initial_model, monkeypatch):
    steps, original_step = [], AbsaTrainer.training_step

    def interrupt_in_second_fold(self, *args):
        steps.append(self.state.global_step)
        if len(steps) == 75 + 30:
            raise KeyboardInterrupt
        return original_step(self, *args)

    monkeypatch.setattr(AbsaTrainer, "training_step", interrupt_in_second_fold)
    with pytest.raises(KeyboardInterrupt):
        hf_absa.train("labels.csv", "model", start=initial_model, **FAST_SETTINGS)
    assert not Path("model").exists()
    with pytest.raises(ValueError, match="The settings changed since the unfinished run"):
        hf_absa.train("labels.csv", "model", start=initial_model, **FAST_SETTINGS | {"epochs": 3})
    result = hf_absa.train("labels.csv", "model", start=initial_model, **FAST_SETTINGS)
    # The first fold is not trained again, and the second resumes from its checkpoint.
    assert steps[105:] == [*range(24, 75), *range(75)]
    assert result.num_held_out == 10 and result.comparison.second.value > 0.8 > result.comparison.first.value
    assert result.verdict == "The adapted model is better."
    assert triplets(pipeline("aste", model=str(result.folder))(ROWS[0][0])) == [ROWS[0][1:]]
    assert sorted(path.name for path in Path().iterdir()) == ["labels.csv", "model"]
    published = Path("model/README.md").read_text() + Path("model/config.json").read_text()
    assert "before" in published and "general English sentences" in published
    assert not list(validate_card(Path("model/README.md").read_text()))
    assert not any(private in published for private in (str(Path.cwd().parent), "labels.csv", "is our"))
    with pytest.raises(FileExistsError, match="`overwrite=True`"):
        hf_absa.train("labels.csv", "model", start=initial_model)
    with pytest.raises(FileExistsError, match="not an hf_absa model"):
        hf_absa.train("labels.csv", ".", start=initial_model, overwrite=True)


def test_train_saves_worse_model_only_with_keep_worse(initial_model, capsys):
    write_examples(Path("data/validation.jsonl"), EXAMPLES)
    Path("labels.csv").rename("data/train.csv")
    command = [
        "train",
        "data",
        "--from",
        initial_model,
        "--output",
        "model",
        "--epochs",
        "15",
        "--learning-rate",
        "0.02",
    ]
    assert main(command) == 1
    output = capsys.readouterr()
    assert "is worse" in output.out and "No model was saved" in output.err and not Path("model").exists()
    assert main([*command, "--keep-worse"]) == 0
    assert "is worse" in Path("model/README.md").read_text()


def test_train_rejects_invalid_labels_and_settings_before_training(initial_model, capsys):
    write_csv("bad.csv", "text,aspect,opinion,polarity", [*ROWS[:3], ("Good tea", "cake", "Good", "POS")])
    assert main(["train", "bad.csv", "--from", initial_model, "--output", "model"]) == 1
    assert "bad.csv, line 5: the aspect 'cake' is not in the text" in capsys.readouterr().err
    assert main(["train", "bad.csv", "--from", initial_model, "--output", "model", "--skip-errors"]) == 1
    assert "at least 10 are needed" in capsys.readouterr().err
    with pytest.raises(InvalidValueError, match="`epochs`: Input should be greater than 0"):
        hf_absa.train("labels.csv", "model", start=initial_model, epochs=0)
    assert not Path(".model.unfinished").exists()


def test_train_rejects_output_that_another_run_has_locked(initial_model):
    with RunDirectory(Path(".model.unfinished")), pytest.raises(FileExistsError, match="another run"):
        hf_absa.train("labels.csv", "model", start=initial_model)


@pytest.mark.parametrize(("count", "expected_count"), [(10, 200), (480, 480), (5000, 1000)])
def test_build_replay_examples_labels_only_a_seeded_sample(monkeypatch, count, expected_count):
    labelled_texts = []

    def predict_tuples(model, task, texts):
        labelled_texts.append(texts)
        return [[] for _ in texts]

    monkeypatch.setattr(replay, "predict_tuples", predict_tuples)
    first, second = (replay.build_replay_examples("model", "aste", (), count, seed=1) for _ in range(2))
    assert first == second and len(labelled_texts[0]) == expected_count
    remaining = replay.build_replay_examples("model", "aste", {first[0]["text"]}, count, seed=1)
    assert first[0]["text"] not in {row["text"] for row in remaining}


@pytest.mark.parametrize(
    ("header", "task"), [("text,aspect,notes,polarity", "aesc"), ("text,aspect,opinion,polarity,category", "asqp")]
)
def test_train_infers_task_from_label_columns(initial_model, header, task):
    rows = [(*row, row[1].upper())[: header.count(",") + 1] for row in ROWS]
    result = hf_absa.train(
        write_csv("a.csv", header, rows),
        "model",
        start=initial_model,
        **FAST_SETTINGS | {"folds": 1, "epochs": 40, "keep_worse": True},
    )
    assert result.task == result.comparison.task == task and result.comparison.first is not None
    assert (result.shared_comparison and result.shared_comparison.task) == (None if task == "aesc" else "aste")
    [item] = pipeline(task, model=str(result.folder))(ROWS[5][0])
    assert (item["aspect"], item["polarity"], item.get("category")) == (
        "soup",
        "positive",
        "SOUP" if task == "asqp" else None,
    )
    outputs = ["--output", "out.jsonl", "--report", "out.html", "--label-studio", "tasks.json", "--uncertain", "3"]
    assert main(["analyze", "a.csv", "--model", "model", "--backend", "torch", *outputs]) == 0
    assert len(json.loads(Path("tasks.json").read_text())) == 3
    assert json.loads(Path("out.jsonl").read_text().splitlines()[5])["tuples"][0].keys() - {"topic"} == item.keys()


def test_train_from_pretrained_encoder_learns_text_without_spaces(initial_model):
    opinions = {"很好": "POS", "太差": "NEG"}
    rows = [
        (f"{prefix}{aspect}{word}。", aspect, word, opinions[word])
        for prefix, aspect, word in product(["这个", "我觉得"], ["屏幕", "电池", "服务员", "汤"], opinions)
    ]
    encoder = save_tiny_encoder(Path("encoder"))
    tokens = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *sorted({character for row in rows for character in row[0]}),
    ]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(encoder)
    labels = write_csv("a.csv", "text,aspect,opinion,polarity", rows)
    result = hf_absa.train(labels, "model", start=encoder, **FAST_SETTINGS | {"folds": None, "epochs": 60})
    assert result.comparison.first is None and "no score" in result.verdict
    predictions = pipeline("aste", model=str(result.folder))("这个服务员太差。我觉得屏幕很好。")
    assert triplets(predictions) == [("屏幕", "很好", "positive"), ("服务员", "太差", "negative")]


def test_push_uploads_repositories_that_load_by_name(initial_model, tmp_path):
    write_examples(Path("data/train.jsonl"), EXAMPLES[:5])
    write_examples(Path("data/test.jsonl"), EXAMPLES[5:])
    code = f"""
import json, datasets, evaluate, hf_absa
from hf_absa.cli.main import main
from hf_absa.training.corpus import Corpus
from hf_absa.training.settings import Settings
from transformers import pipeline

datasets.config.USE_PARQUET_EXPORT = False  # The export would be requested from a host other than the Hub.
statuses = [main(["push", *command]) for command in (
    [{initial_model!r}, "org/model"],
    ["data", "org/data", "--subset", "14res", "--credit", "Invented and model-labelled."],
    ["labels.csv", "org/data", "--subset", "more"],
    ["tuple_f1", "org/my_f1", "--public"],
    ["dimasr/laptop", "org/rejected"],
)]
data = datasets.load_dataset("org/data", "14res")
predictions = pipeline("aste", model="org/model")(data["train"]["text"])
score = evaluate.load("org/my_f1").compute(predictions=predictions, references=data["train"]["tuples"])
corpus = Corpus(Settings(name="", encoder="", train=["org/data:more"], checkpoint="last"))
labels = hf_absa.read_labels("org/data:14res")
print(json.dumps([statuses, score["f1"], len(corpus.train["org/data:more"]), labels.splits]))"""
    with loopback_hub() as hub:
        statuses, f1, row_count, splits = run_as_user(code, hub, tmp_path / "home", HF_UPDATE_DOWNLOAD_COUNTS="0")
    assert (statuses, f1, row_count) == ([0, 0, 0, 0, 1], 1, len(ROWS))
    assert splits == {"train": EXAMPLES[:5], "test": EXAMPLES[5:]}
    assert {name: request["visibility"] for name, request in hub.created.items()} == {
        "org/model": "private",
        "datasets/org/data": "private",
        "spaces/org/my_f1": "public",
    }
    card = DatasetCard(hub.repos["datasets/org/data"]["README.md"].decode())
    assert "Invented and model-labelled." in card.text and "## more" in card.text
    assert "screen" not in card.content and str(tmp_path) not in card.content
