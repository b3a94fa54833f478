"""Tuple kinds, rescoring, feedback scores and the preparation of the feedback sets."""

import importlib
import io
import json
import tarfile
from pathlib import Path

import pytest
import torch
from methods import fit, tiny_model, training_batch
from samples import example, triplets, write_examples
from transformers import AutoTokenizer, pipeline

from hf_absa import load_benchmark
from hf_absa.base.processing import AnnotationScheme
from hf_absa.evaluation.scoring import EvaluationDataset, select_threshold
from hf_absa.loading import load_pipeline
from hf_absa.metrics.feedback import score_feedback
from hf_absa.models.span_pair import SpanPairModel, SpanPairOutput
from hf_absa.schema import Span
from hf_absa.text.tokenization import SubwordEncoder
from hf_absa.training.recipe import train
from hf_absa.training.settings import Settings

RECIPES = Path(__file__).parents[2] / "recipes"
FIELDS = {"predict_kind": True, "merge_overlaps": True, "sentence_score_weight": 0.7}


def make_row(text, *tuples):
    row = example(text, *(item[:3] for item in tuples))
    return row | {"tuples": [item | {"kind": it[3]} for item, it in zip(row["tuples"], tuples, strict=True)]}


ROWS = [
    make_row("The screen is sharp.", ("screen", "sharp", "positive", "opinion")),
    make_row("It never came.", (None, "never came", "negative", "event")),
    make_row("Please add a case.", ("case", "Please add", "negative", "request")),
    make_row("We left at six."),
]


def decode_pairs(encoder, pairs, negative, sentence_probability=0.01, **fields):
    """Decode one sentence whose `pairs` have these `negative` probabilities."""
    fields = FIELDS | {"predict_kind": False, "implicit_terms": ["aspect"]} | fields
    _, processor = tiny_model("span_pair", encoder, **fields)
    negative = torch.tensor(negative)
    output = SpanPairOutput(
        logits=torch.stack([1 - negative, 0 * negative, negative, 0 * negative], dim=1).log(),
        pairs=torch.tensor([[0, *pair] for pair in pairs]),
        sentence_logits=torch.tensor([[0.99, sentence_probability, 0.01]]).logit(),
    )
    return [(*item[:3], round(item.score, 2)) for item in processor.decode(output, [{}], 0.5)[0]]


def test_merge_overlaps_adds_variant_probabilities(tiny_encoder):
    pairs = [[1, 1, 3, 4], [1, 2, 4, 4], [0, 0, 3, 5], [7, 7, 3, 4], [1, 1, 6, 6]]
    found = decode_pairs(tiny_encoder, pairs, [0.4, 0.3, 0.1, 0.35, 0.35])
    assert found == [((0, 1), (2, 4), "negative", 0.6)]


def test_merge_overlaps_ignores_untrained_implicit_term(tiny_encoder):
    found = decode_pairs(tiny_encoder, [[0, 0, 3, 3], [1, 1, 3, 3]], [0.9, 0.6], implicit_terms=[])
    assert found == [((0, 1), (2, 3), "negative", 0.6)]


@pytest.mark.parametrize(("probability", "expected"), [(0.9, [((0, 1), (2, 3), "negative", 0.63)]), (0.5, [])])
def test_sentence_score_raises_only_best_tuple(tiny_encoder, probability, expected):
    assert decode_pairs(tiny_encoder, [[1, 1, 3, 3], [5, 5, 6, 6]], [0.2, 0.1], probability) == expected


def test_kind_head_learns_kinds(tiny_encoder):
    model, processor = tiny_model("span_pair", tiny_encoder, implicit_terms=["aspect"], **FIELDS)
    pipe = pipeline(
        "aste", model=fit(model, processor, ROWS, AnnotationScheme(("aspect",))), tokenizer=processor.tokenizer
    )
    for row in ROWS:
        found = pipe(row["text"], implicit=True)
        assert [{key: value for key, value in item.items() if key != "score"} for item in found] == row["tuples"]


def test_loss_skips_unlabelled_kinds_and_implicit_aspects(tiny_encoder):
    model, processor = tiny_model("span_pair", tiny_encoder, **FIELDS)
    rows = [example("The screen is sharp.", ("screen", "sharp", "positive")), example("It never came.")]
    model.train()(**training_batch(model, processor, rows)).loss.backward()
    assert model.pair_classifier.classifier.weight.grad.any()
    assert not model.kind_head.weight.grad.any() and not model.sentence_classifier.classifier.weight.grad.any()


def test_score_feedback_matches_worked_example():
    predictions = [
        make_row("The screen is sharp.", ("screen", "is sharp", "positive", "event"))["tuples"],
        make_row("It never came.", ("It", "never came", "negative", "event"))["tuples"],
        [],
        [],
    ]
    scores = score_feedback(predictions, [row["tuples"] for row in ROWS])
    expected = {"tuple_precision": 1 / 2, "tuple_recall": 1 / 3, "tuple_f1": 0.4, "kind_accuracy": 0}
    expected |= {"complaint_precision": 1, "complaint_recall": 1 / 2, "complaint_f1": 2 / 3}
    assert scores == pytest.approx(expected | {"opinion_recall": 1, "event_recall": 1, "request_recall": 0})


@pytest.mark.parametrize(("weight", "expected"), [(9, 0.2), (0.1, 0.6)])
def test_select_threshold_weights_feedback_datasets(weight, expected):
    def add_score(row, score):
        return [item | {"score": score} for item in row["tuples"]]

    sets = [
        EvaluationDataset("feedback", ROWS[1:2], feedback=True, weight=weight),
        EvaluationDataset("other", [ROWS[0], ROWS[3]]),
    ]
    predictions = [[add_score(ROWS[1], 0.3)], [add_score(ROWS[0], 0.9), add_score(ROWS[2], 0.3)]]
    assert select_threshold(sets, predictions, [0.2, 0.6], 1)[0] == expected


def test_recipe_scores_feedback_and_omits_tokenizer(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_examples(Path("runs/data/toy/train.jsonl"), ROWS)
    for split, text in (("validation", "My soup never came."), ("test", "Our waiter never came back to us.")):
        write_examples(
            Path(f"runs/data/toy/{split}.jsonl"), [make_row(text, (None, "never came", "negative", "event"))]
        )
    sets = [{"name": "runs/data/toy", "feedback": True}]
    model = FIELDS | {"pair_size": 32, "uses_encoder_tokenizer": True}
    options = {"epochs": 1, "min_f1": 0, "lora_rank": 4, "precision": "fp32", "calibrate": True}
    settings = Settings(
        name="quick", encoder=str(tiny_encoder), model=model, train=sets, validation=sets, test=sets, **options
    )
    directory = train(SpanPairModel, settings)
    assert "event_recall" in json.loads(Path("results/span_pair/toy/quick/seed-1.json").read_text())["test"]
    assert "| Data | Tuple F1 | Complaint precision |" in (directory / "README.md").read_text()
    assert not list(directory.glob("tokenizer*"))
    pipe = pipeline("aste", model=str(directory), backend="torch", threshold=0)
    assert pipe.tokenizer.get_vocab() == AutoTokenizer.from_pretrained(tiny_encoder).get_vocab()
    pipe.save_pretrained("whole")
    expected = triplets(pipe(ROWS[0]["text"]))
    for name in (str(directory), "whole"):
        assert triplets(load_pipeline("aste", name, "torch")(ROWS[0]["text"], threshold=0)) == expected


def test_natural_tokens_encode_emoji_as_name(tiny_encoder):
    encoder = SubwordEncoder(AutoTokenizer.from_pretrained(tiny_encoder), natural_tokens=True)
    assert encoder.encode_word("👎🏽") == encoder.tokenizer.encode("thumbs down sign", add_special_tokens=False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("这个酒店的服务很差。", ["这个", "酒店", "的", "服务", "很", "差", "。"]),
        ("スタッフは最高 5 stars", ["スタッフ", "は", "最高", "5", "stars"]),
        ("L’eau d'ici, o'clock", ["L’", "eau", "d'", "ici", ",", "o'clock"]),
    ],
)
def test_natural_tokens_follow_sentencepiece_vocabulary(text, expected):
    tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
    encoder = SubwordEncoder(tokenizer, natural_tokens=True)
    assert [text[start:end] for start, end in encoder.split_words(text, Span(0, len(text)))] == expected
    assert tokenizer.convert_ids_to_tokens(encoder.encode(["服务", "，"]).input_ids[1:-1]) == ["服务", ","]


def test_preparation_restores_text_from_hashes_and_removes_test_sentences(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(RECIPES)
    script = importlib.import_module("prepare_feedback")
    neutral = [make_row(f"We saw {word}.") for word in ("a cat", "two dogs", "the harbour", "nobody")]
    for name in script.DATASET_NAMES:
        for split, rows in (("train", ROWS + neutral), ("validation", ROWS[3:]), ("test", ROWS[:1])):
            write_examples(Path("data/feedback", name, f"{split}.jsonl"), rows)
    texts = ["My order vanished.", ROWS[0]["text"]]
    Path("data/corpus").mkdir()
    with tarfile.open("data/corpus/corpus.tar.xz", "w:xz") as archive:
        content = "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()
        member = tarfile.TarInfo("text/english-0.jsonl")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    labels = [{"sha256": script.hash_sentence(it), "tuples": [[[3, 8], [9, 17], "negative", "event"]]} for it in texts]
    write_examples(Path("labels/more.jsonl"), labels)
    monkeypatch.setattr(script, "LABELS_DIRECTORY", Path("labels"))

    script.prepare_datasets(Path("data"))
    (row,) = load_benchmark("runs/data/feedback/more.jsonl")["train"]
    assert triplets(row["tuples"]) == [("order", "vanished", "negative")]
    assert ROWS[0]["text"] not in load_benchmark("runs/data/feedback/english")["train"]["text"]
    run_ons = load_benchmark("runs/data/feedback/run-on.jsonl")["train"]
    assert {item["opinion"] for row in run_ons for item in row["tuples"]} == {"never came", "please add"}
