"""Language detection, and routing in the default pipeline. Tiny models replace the bundled ones."""

import json
import os
import pickle
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import pytest
from forked import run_forked
from methods import fit, tiny_model
from samples import example
from transformers import pipeline
from transformers.pipelines import PIPELINE_REGISTRY

from hf_absa import bundle
from hf_absa.analysis.fingerprint import compute_fingerprint
from hf_absa.cli.main import main
from hf_absa.loading import load_pipeline, load_predictor
from hf_absa.text.languages import MAX_DETECTION_LENGTH, detect_language

ENGLISH = "The screen is sharp and the battery lasts."
GERMAN = "Die Lieferung war leider viel zu langsam."
FINNISH = "Toimitus oli valitettavasti aivan liian hidas."
TEXTS = [GERMAN, ENGLISH, "gud app", "Le colis est arrivé très abîmé.", ""]
MODEL_NAMES = ["multilingual", "base", "base", "multilingual", "base"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ENGLISH, "en"),
        (GERMAN, "de"),
        (GERMAN.upper(), "de"),
        (FINNISH, "fi"),
        ("Muy mal servicio.", "es"),
        ("Très bonne appli 👍", "fr"),
        ("Super appli", "fr"),
        ("Génial !", "fr"),
        ("Ne fonctionne plus", "fr"),
        ("屏幕太暗了。", "zh"),
        ("iPhone很好用", "zh"),
        ("Очень плохо", "ru"),
        ("<p>Sehr gut</p> https://example.com/the/best/of/all/the/things", "de"),
        ("We ordered the 小笼包 and they were lovely.", "en"),
    ],
)
def test_detect_language_identifies_clear_text(text, expected):
    assert detect_language(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("", " \n", "ok", "nice", "gud app", "vry gud", "wrst app evr", "so I did", "no comment", "Samsung Galaxy"),
        *("👎👎", "10/10", "¯\\_(ツ)_/¯", "ಠ_ಠ", "𝐠𝐨𝐨𝐝 𝐚𝐩𝐩", "@la_tienda_del_pueblo thanks", "\ud83d\0"),
    ],
)
def test_detect_language_assigns_no_other_language_to_unclear_text(text):
    assert detect_language(text) in (None, "en")


def test_detect_language_reads_a_bounded_prefix():
    assert detect_language(f"{GERMAN} " * (MAX_DETECTION_LENGTH // len(GERMAN)) + ENGLISH * 20_000) == "de"


@pytest.fixture(scope="module")
def saved_weights(tiny_encoder, tmp_path_factory):
    directory = tmp_path_factory.mktemp("weights")
    # The models learn opposite polarities, so a result identifies its model.
    for name, languages, polarity in (("base", ["en"], "positive"), ("multilingual", ["de", "en", "fr"], "negative")):
        model, processor = tiny_model("span_pair", tiny_encoder, tasks=["aste", "asc"], languages=languages)
        terms = {ENGLISH: ("screen", "sharp"), GERMAN: ("Lieferung", "langsam"), "Top Ware.": ("Ware", "Top")}
        fit(model, processor, [example(text, (*pair, polarity)) for text, pair in terms.items()])
        pipeline("aste", model=model, tokenizer=processor.tokenizer).save_pretrained(directory / name)
    return directory


@pytest.fixture
def weights_directory(saved_weights, tmp_path, monkeypatch):
    directory = Path(shutil.copytree(saved_weights, tmp_path / "weights"))
    monkeypatch.setattr(bundle, "WEIGHTS_DIRECTORY", directory)
    for task in ("aste", "asc"):
        default = PIPELINE_REGISTRY.supported_tasks[task]["default"]
        monkeypatch.setitem(default, "model", (bundle.get_default_model_path(), "main"))
    monkeypatch.chdir(tmp_path)
    return directory


@pytest.mark.parametrize("task", ["aste", "asc"])
def test_default_pipeline_routes_each_text_in_order(weights_directory, task):
    inputs = TEXTS if task == "aste" else [{"text": text, "aspects": [(0, 3)]} for text in TEXTS if text]
    named = {name: pipeline(task, model=str(bundle.bundled(name)), backend="onnx") for name in set(MODEL_NAMES)}
    expected = [named[name](item) for name, item in zip(MODEL_NAMES, inputs, strict=False)]
    default = pipeline(task, backend="onnx")
    assert default(inputs) == expected != named["base"](inputs)
    assert [default(item) for item in inputs] == pickle.loads(pickle.dumps(default))(inputs) == expected
    assert default.router.multilingual_pipeline.backend == "onnx"


def test_default_pipeline_passes_parameters_and_stays_lazy(weights_directory):
    default = pipeline("aste", threshold=1.0)
    assert default(GERMAN) == []
    assert next(default(cycle(TEXTS), threshold=0.5))[0]["polarity"] == "negative"


def test_named_model_never_routes(weights_directory):
    default = load_pipeline("aste", backend="torch")
    default.save_pretrained("saved")
    named = [
        load_pipeline("aste", "base", "torch"),
        pipeline("aste", model=str(bundle.bundled("base"))),
        pipeline("aste", model=default.model, tokenizer=default.tokenizer),
        pipeline("aste", model="saved"),
    ]
    assert [pipe(GERMAN)[0]["polarity"] for pipe in (default, *named)] == ["negative"] + ["positive"] * len(named)


def test_fingerprint_covers_the_routed_model(weights_directory):
    default = pipeline("aste")
    before = compute_fingerprint(default)
    default(GERMAN)
    assert compute_fingerprint(default) == before != compute_fingerprint(load_pipeline("aste", "base", "torch"))
    with (weights_directory / "multilingual" / "config.json").open("a") as file:
        file.write("\n")
    assert compute_fingerprint(default) != before


def analyze_texts(texts):
    Path("in.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return main(["analyze", "in.jsonl", "--output", "out.jsonl", "--device", "cpu"])


def read_output():
    return [json.loads(line) for line in Path("out.jsonl").read_text(encoding="utf-8").splitlines()]


def test_analyze_routes_whole_rows_and_caches_sentences_per_model(weights_directory, capsys):
    texts = [f"Top Ware. {GERMAN}", f"Top Ware. {ENGLISH}", FINNISH]
    assert analyze_texts(texts) == 0
    rows = read_output()
    languages = [(row["detected_language"], row["language_supported"]) for row in rows]
    assert languages == [("de", True), ("en", True), ("fi", False)]
    polarities = [[item["polarity"] for item in row["tuples"]] for row in rows]
    assert polarities == [["negative"] * 2, ["positive"] * 2, []]
    assert "does not read: fi 1.\nTo analyze them, translate them" in capsys.readouterr().out


def test_analyze_routes_in_every_process(weights_directory):
    script = (
        "import pathlib, sys; from hf_absa import bundle; from hf_absa.cli.main import main; "
        "bundle.WEIGHTS_DIRECTORY = pathlib.Path('weights').resolve(); sys.exit(main())"
    )
    assert analyze_texts([f"Top Ware. {GERMAN}", f"Top Ware. {ENGLISH}", FINNISH]) == 0
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = os.environ | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2"}
    environment |= {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [script, "analyze", "in.jsonl", "--output", "distributed.jsonl", "--device", "cpu"]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda rank: run_forked(*command, env=environment | {"RANK": rank, "LOCAL_RANK": rank}), "01"))
    assert Path("distributed.jsonl").read_bytes() == Path("out.jsonl").read_bytes()


def test_analyze_resumes_after_the_multilingual_model_fails_to_load(weights_directory, monkeypatch, capsys):
    monkeypatch.setattr("hf_absa.analysis.job.CHUNK_ROWS", 1)
    load_predictor("aste")
    (weights_directory / "multilingual" / "notes.txt").touch()  # No cached export matches the directory.
    texts = [ENGLISH, FINNISH, GERMAN]

    def raise_cache_miss(*arguments):
        raise OSError("The Hub is unreachable.")

    with monkeypatch.context() as patch:
        patch.setattr("hf_absa.base.encoders.load_tokenizer", raise_cache_miss)
        assert analyze_texts(texts) == 1
    assert "'multilingual', which failed to load. The Hub is unreachable." in capsys.readouterr().err
    assert analyze_texts(texts) == 0
    assert "Resuming after row 2 of 3" in capsys.readouterr().err
    assert [(row["detected_language"], bool(row["tuples"])) for row in read_output()] == [
        ("en", True),
        ("fi", False),
        ("de", True),
    ]
