"""QuadAI's heads, language model member, example filtering and ensembles."""

import json
import re
import runpy
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from methods import tiny_model, training_batch
from samples import EXAMPLES, as_task, example, write_examples
from scripted import Scripted
from transformers import pipeline

from hf_absa.base.processing import AnnotationScheme
from hf_absa.models.quadai import QuadAiConfig, QuadAiModel, ensemble
from hf_absa.models.quadai.example_filtering import filter_pool, parse_flags
from hf_absa.models.quadai.in_context import InContextPredictor, PoolExample, parse_point
from hf_absa.schema import Span
from hf_absa.text.aspect_queries import Query
from hf_absa.training.recipe import train
from hf_absa.training.settings import parse_settings

pytest.importorskip("sklearn")

RECIPES = Path(__file__).parents[2] / "recipes"
POOL = [
    ["The battery dies within an hour.", "battery", 2.0, 7.0],
    ["Lovely pasta and a fine dessert.", "pasta", 8.0, 6.0],
    ["It holds its charge all day.", "charge", 7.0, 5.0],
    ["the battery is weak", "battery", 3.0, 6.0],
]
QUERY = Query("The battery is weak.", "battery", None)
VALID_RESPONSE = '{"valence": 3, "arousal": 6.5}'


def test_model_loss_and_head_mix_match_worked_example(tiny_encoder):
    model, processor = tiny_model(
        "quadai", tiny_encoder, num_bins=4, classification_loss_weight=0.3, label_means=[6, 7]
    )
    for weight in (*model.regressor.parameters(), model.classifier.weight):
        weight.data.zero_()
    probabilities = torch.tensor([[0.1, 0.2, 0.3, 0.4], [0.4, 0.3, 0.2, 0.1]])
    model.classifier.bias.data = probabilities.log().flatten()
    batch = training_batch(model, processor, as_task(EXAMPLES[:1], "dimasr"))
    output = model(**batch | {"labels": torch.tensor([[9.0, 3.0]])})
    assert output.loss.item() == pytest.approx((9 + 16) / 2 - 0.3 * np.log([0.4, 0.3]).mean())
    for weight, expected in ((1, [6, 7]), (0, [6, 4]), (0.5, [6, 5.5])):
        model.config.regression_weight = weight
        assert list(processor.judge(model, [QUERY])[0].values()) == pytest.approx(expected)
    model.config.update({"label_means": [12, -3], "regression_weight": 1})
    assert processor.judge(model, [QUERY]) == [{"valence": 9, "arousal": 1}]


@pytest.mark.parametrize(("keep_implicit", "expected_labels"), [(False, [[5, 6.5]]), (True, [[5, 6.5], [5, 3]])])
def test_training_features_average_repeated_aspects_and_filter_implicit_ones(
    tiny_encoder, keep_implicit, expected_labels
):
    row = example(
        "Kind but weak waiter", ("waiter", "Kind", "positive"), ("waiter", "weak", "negative"), (None, None, "neutral")
    )
    _, processor = tiny_model("quadai", tiny_encoder, keep_implicit=keep_implicit, implicit_aspect="room")
    features = processor.build_training_features(as_task([row], "dimasr"), AnnotationScheme())
    assert [feature["labels"] for feature in features] == expected_labels
    assert processor.tokenizer.decode(features[-1]["input_ids"]).endswith(
        f"[SEP] {'room' if keep_implicit else 'waiter'} [SEP]"
    )


@pytest.mark.parametrize("normalize", [True, False])
def test_normalize_text_gives_equal_ids_for_raw_and_tokenized_text(tiny_encoder, normalize):
    _, processor = tiny_model("quadai", tiny_encoder, normalize_text=normalize)
    raw_ids, tokenized_ids = (
        processor.featurize(Query(text, "soup", None))["input_ids"] for text in ("Isn’t [SEP].", "is n't [sep] .")
    )
    assert (raw_ids == tokenized_ids) == normalize and raw_ids.count(processor.tokenizer.sep_token_id) == 2


def test_mark_aspect_brackets_unique_aspect(tiny_encoder):
    _, processor = tiny_model("quadai", tiny_encoder, mark_aspect=True)
    ids = processor.featurize(Query("weak soup", "soup", Span(5, 9)))["input_ids"]
    assert processor.tokenizer.convert_ids_to_tokens(ids)[1:5] == ["weak", "[", "soup", "]"]


def predict_query(llm, **settings):
    """Return the point for `QUERY`, whether a response was valid, and the response statistics."""
    counts = Counter()
    predictor = InContextPredictor(QuadAiConfig(**{"example_pool": POOL} | settings), llm, counts)
    points, failed_indices = predictor.predict_points([QUERY])
    return points[0].tolist(), not failed_indices, counts


def get_example_aspects(prompt):
    return re.findall(r'Aspect: "(\w+)"', prompt)[:-1]


def test_prompt_orders_examples_by_similarity_and_excludes_query_text():
    llm = Scripted(lambda *_: VALID_RESPONSE)
    assert predict_query(llm)[:2] == ([3, 6.5], True)
    assert get_example_aspects(llm.prompts[0]) == ["pasta", "charge", "battery"] and POOL[3][0] not in llm.prompts[0]
    short_context_llm = Scripted(lambda *_: VALID_RESPONSE, context=len(llm.prompts[0]))
    predict_query(short_context_llm)
    assert get_example_aspects(short_context_llm.prompts[0]) == ["charge", "battery"]


@pytest.mark.parametrize(
    ("settings", "example_count"), [({"example_selection": "random", "num_examples": 2}, 2), ({"example_pool": []}, 0)]
)
def test_prompt_has_configured_example_count(settings, example_count):
    llm = Scripted(lambda *_: VALID_RESPONSE)
    predict_query(llm, llm_max_new_tokens=9, **settings)
    assert len(get_example_aspects(llm.prompts[0])) == example_count and llm.calls[0][1].max_new_tokens == 9


def test_predict_points_retries_once_then_uses_example_mean():
    responses = iter(["hm", VALID_RESPONSE])
    assert predict_query(Scripted(lambda *_: next(responses)), example_selection="random")[:2] == ([3, 6.5], True)
    values, is_valid, counts = predict_query(Scripted(lambda *_: "hm"), example_selection="random")
    assert values == pytest.approx([17 / 3, 6]) and not is_valid
    assert counts == {"replies": 2, "unusable_replies": 2, "llm_aspects": 1, "llm_fallbacks": 1}


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ('Sure: ```json\n{"Valence": 12, "Arousal": 0.5}```', [9, 1]),
        ('{"valence": NaN, "arousal": 2}', None),
        ('{"valence": true, "arousal": 2}', None),
        ('{"valence": 3', None),
    ],
)
def test_parse_point_clips_numbers_and_rejects_invalid_json(response, expected):
    assert parse_point(response) == expected


def test_filter_pool_removes_only_examples_flagged_by_all_judges():
    pool = [PoolExample(f"text {index}", "a", 2.0 + 6 * (index // 6), 5.0) for index in range(12)]

    def create_judge(*flagged_indices):
        def generate_response(prompt, seed):
            entries = re.findall(r'Example (\d+):\nText: "text (\d+)"', prompt)
            return json.dumps(
                {"spurious_indices": [int(number) for number, index in entries if int(index) in flagged_indices]}
            )

        return Scripted(generate_response)

    judges, counts = [create_judge(1, 2, 7), create_judge(1, 2, 3), create_judge(2, 7)], Counter()
    assert filter_pool(QuadAiConfig(review_size=3), pool, judges, counts) == pool[:2] + pool[3:]
    assert [len(judge.prompts) for judge in judges] == [4, 2, 1] and counts["removed_items"] == 1
    assert filter_pool(QuadAiConfig(), pool, [Scripted(lambda *_: "all of them")], counts) == pool
    assert counts["unusable_reviews"] == 2
    assert filter_pool(QuadAiConfig(min_cluster_size=13), pool, [create_judge(1)], counts) == pool


def test_filter_pool_shows_each_cluster_whole_by_default():
    pool = [PoolExample(f"text {index}", "a", 2.0 + 6 * (index // 60), 5.0) for index in range(120)]
    judge = Scripted(lambda *_: '{"spurious_indices": [59]}')
    assert filter_pool(QuadAiConfig(), pool, [judge], Counter()) == pool[:59] + pool[60:119]


@pytest.mark.parametrize(("indices", "expected"), [([], []), ([0, 2], [0, 2]), ([3], None), (["1"], None)])
def test_parse_flags_accepts_only_integers_in_range(indices, expected):
    assert parse_flags(json.dumps({"spurious_indices": indices}), 3) == expected


def test_fit_combiner_recovers_weights_and_uses_vader_features():
    generator = np.random.default_rng(0)
    members = generator.uniform(2, 8, (2, 60, 2))
    texts = [["I love it", "I hate it", "A box"][index % 3] + f" {index // 2}" for index in range(60)]
    gold, features = 0.3 * members[0] + 0.7 * members[1], ensemble.build_features(members, texts, False)
    assert ensemble.fit_combiner("average", features, gold).tolist() == [[0.5, 0.5, 0]] * 2
    assert ensemble.fit_combiner("weighted", features, gold).tolist() == [[0.3, 0.7, 0]] * 2
    gold += np.array([{"l": 1, "h": -1, "b": 0}[text[2]] for text in texts])[:, None]
    errors = []
    for use_vader in (False, True):
        features = ensemble.build_features(members, texts, use_vader)
        errors.append(np.abs(ensemble.predict_out_of_fold("ridge", features, gold, texts, 5) - gold).mean())
    assert errors[0] > 0.5 and errors[1] < 0.05


def test_predict_out_of_fold_groups_queries_by_text():
    gold = np.array([[1.0, 1.0]] * 2 + [[9.0, 9.0]] * 2)
    features = ensemble.build_features(np.array([np.ones((4, 2)), np.full((4, 2), 9.0)]), "aabb", False)
    assert ensemble.predict_out_of_fold("weighted", features, gold, list("aabb"), 2).tolist() == (10 - gold).tolist()


@pytest.fixture
def recipe_flags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opinions = {"sharp": "positive", "weak": "negative", "average": "neutral"}
    pairs = product(["screen", "soup", "room", "case", "waiter", "battery"], opinions)
    rows = as_task([example(f"Our {name} is {word}.", (name, word, opinions[word])) for name, word in pairs], "dimasr")
    for split, split_rows in (("train", rows[:9]), ("validation", rows[9:15]), ("test", rows[15:])):
        write_examples(Path("toy", f"{split}.jsonl"), split_rows)
    return ["--benchmark", "toy", "--task", "dimasr", "--precision", "fp32", "--epochs", "1"]


@pytest.mark.parametrize("combiner", ["weighted", "ridge"])
def test_recipe_fits_and_saves_ensemble_in_one_directory(recipe_flags, trained_folder, monkeypatch, combiner):
    points = {"sharp": (8, 7), "weak": (2, 6), "average": (5, 3)}

    def generate_response(prompt, seed):
        valence, arousal = points[re.findall(r"is (sharp|weak|average)", prompt)[-1]]
        return json.dumps({"valence": valence, "arousal": arousal, "spurious_indices": []})

    llm = Scripted(generate_response, "org/m")
    monkeypatch.setattr("hf_absa.llm.loading.LocalLanguageModel", lambda *args, **options: llm)
    fields = {"members": ["encoder", "llm"], "llm": "org/m", "judges": ["org/m"], "clean_pool": True, "pool_size": 8}
    fields |= {"example_selection": "random", "combiner": combiner, "use_vader": combiner == "ridge"}
    flags = ["--stages", "[]", "--encoder", str(trained_folder("quadai")), "--model", json.dumps(fields)]
    model_directory = train(
        QuadAiModel, parse_settings(RECIPES / "configs" / "quadai" / "paper.yaml", recipe_flags + flags)
    )

    record = json.loads(Path("results/quadai/toy/paper/seed-1.json").read_text())
    assert record["test"]["rmse_va"] < 0.3 < record["dev_report"]["scores"]["hybrid"]["rmse_va"]
    assert record["dev_report"]["scores"]["llm"]["rmse_va"] == 0
    pipe = pipeline("dimasr", model=str(model_directory))
    assert len(pipe.model.config.example_pool) == 8
    if combiner == "weighted":
        pipe.runner.forward = None  # A member with weight 0 must not be called.
    assert pipe({"text": "It is weak.", "aspects": ["It"]})[0]["valence"] == pytest.approx(2, abs=0.3)
    failing_pipe = pipeline("dimasr", model=str(model_directory), llm=Scripted(lambda *_: "hm"))
    assert failing_pipe({"text": "It is weak.", "aspects": ["It"]})[0]["llm_failed"]

    pipe.model.config.pool_sources = ["dimasr/laptop"]
    for publisher in (pipe, pipe.model):
        with pytest.raises(ValueError, match="terms forbid"):
            publisher.push_to_hub("org/name")


def test_grid_search_ranks_by_validation_score(recipe_flags, tiny_encoder, capsys):
    run_search = runpy.run_path(str(RECIPES / "search_quadai.py"))["main"]
    run_search(
        [*recipe_flags, "--encoder", str(tiny_encoder), "--threads", "1", "--bins", "3", "7", "--loss-weights", "1"]
    )
    rows = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()[-2:]]
    assert {row[1] for row in rows} == {"3", "7"} and float(rows[0][0]) <= float(rows[1][0])
    assert {row[3] for row in rows} <= {"0.3", "0.4", "0.5"} and not Path("results").exists()


@pytest.mark.parametrize("settings", [{"members": []}, {"combiner": "x"}, {"use_vader": True}, {"num_bins": 1}])
def test_config_error_names_invalid_field(settings):
    with pytest.raises(ValueError, match=f"`{next(iter(settings))}` must be"):
        QuadAiConfig(**settings)
