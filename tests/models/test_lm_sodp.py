"""LM-SODP's templates, constrained decoding, voting and order selection."""

import random
import runpy
from itertools import product
from pathlib import Path

import pytest
import torch
from methods import fit, tiny_model
from methods.lm_sodp import save_tiny_t5
from safetensors.torch import load_file, save_file
from samples import EXAMPLES, TEXTS, example, quad_example
from transformers import AutoModel, pipeline

from hf_absa.base.processing import AnnotationScheme, LabelledDataset
from hf_absa.models.lm_sodp import LmSodpConfig, LmSodpModel, processing
from hf_absa.models.lm_sodp.configuration import list_orders
from hf_absa.models.lm_sodp.decoding import GeneratedTuple, ViewParser, build_tries
from hf_absa.models.lm_sodp.ranking import score_orders, select_orders
from hf_absa.models.lm_sodp.voting import count_required_votes, count_views_to_decide, select_by_vote
from hf_absa.schema import TERMS, Span

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "lm_sodp_speed.py"))
ACOS = {"tasks": ["acos", "tasd"], "categories": ["FOOD#GENERAL", "room"], "implicit_terms": TERMS}
QUADS = [
    quad_example("The soup was good.", ("soup", "good", "FOOD#GENERAL", "positive")),
    quad_example("Not good.", (None, "Not good", "FOOD#GENERAL", "negative")),
    quad_example("We left the room.", ("room", None, "room", "negative"), (None, None, "FOOD#GENERAL", "neutral")),
    quad_example("A lovely 寿司 case.", ("寿司 case", "lovely", "FOOD#GENERAL", "positive")),
]


@pytest.fixture
def build_model(tiny_encoder):
    """A factory of an untrained model and its processor."""
    return lambda **settings: tiny_model("lm_sodp", tiny_encoder, **settings)


def build_sentences(processor, rows):
    return processor.build_sentence_features(LabelledDataset("toy", processor.task, rows))


def render_view(processor, row, order):
    """Return the decoded input and target."""
    template, [feature] = processor.build_template(), build_sentences(processor, [row])
    ids = template.encode_input(feature, order), template.encode_target(feature, order)
    assert all(part[-1] == processor.tokenizer.eos_token_id for part in ids)
    return [processor.tokenizer.decode(part[:-1], clean_up_tokenization_spaces=False) for part in ids]


def build_parser(processor, feature, order):
    template = processor.build_template()
    return ViewParser(build_tries(template, [feature])[0], order, template.eos_token_id)


@pytest.mark.parametrize(
    ("settings", "source", "target"),
    [
        ({}, "an average room . [O] y z [A] x [S] w", "[O] average [A] room [S] neutral"),
        ({"prompts": "none"}, "an average room . [O] [A] [S]", None),
        ({"prompts": "none", "lowercase": False}, "An average room . [O] [A] [S]", None),
        ({"prompts": "none", "markers": list("AOCS")}, "an average room . O A S", "O average A room S neutral"),
        ({"polarity_words": ["good", "weak", "ok"]}, None, "[O] average [A] room [S] ok"),
    ],
)
def test_template_encodes_input_and_target(build_model, settings, source, target):
    actual = render_view(build_model(**settings)[1], EXAMPLES[4], "OAS")
    assert actual == [source or actual[0], target or actual[1]]


def test_manual_prompts_describe_each_element(build_model):
    source, _ = render_view(build_model(prompts="manual", **ACOS)[1], QUADS[0], "CSOA")
    assert "[C] Choose the category from: food general, room. [S] Give the polarity" in source
    assert "or null if there are none. [A] List the terms" in source
    prompts = {"category": "Choose from: {categories}."}
    source, _ = render_view(build_model(prompts="manual", manual_prompts=prompts, **ACOS)[1], QUADS[0], "CSOA")
    assert "[C] Choose from: food general, room. [S]" in source


def test_target_is_in_text_order_with_implicit_tuples_last(build_model):
    row = quad_example(
        "The room was weak but the soup good.",
        *[(None, None, "room", "neutral"), ("room", "good", "room", "positive"), ("soup", None, "room", "negative")],
    )
    processor = build_model(**ACOS, separator=":", implicit_words=["no", "-"], markers=list("AOCS"))[1]
    assert render_view(processor, row, "AO")[1] == "A soup O - : A room O good : A no O -"
    assert render_view(build_model(**ACOS)[1], QUADS[2], "AO")[1] == "[A] room [O] null [SSEP] [A] it [O] null"
    assert render_view(processor, EXAMPLES[5], "AOCS")[1] == ""


def test_multi_task_prefixes_dataset_and_restricts_labels(build_model):
    labels = {"task": "acos", "implicit_terms": []}
    datasets = {"acos/six": labels | {"categories": ["FOOD#GENERAL"]}, "acos/left": labels | {"categories": ["room"]}}
    processor = build_model(**ACOS, multi_task=True, datasets=datasets)[1]
    assert render_view(processor.with_task("acos", "acos/six"), QUADS[0], "AOCS")[0].startswith("acos: six: the soup")
    assert list(processor.with_task("acos", "acos/left").build_template().labels["category"]) == ["room"]
    with pytest.raises(ValueError, match="Set `dataset` to one of acos/six, acos/left"):
        processor.build_template()
    with pytest.raises(ValueError, match="not trained for acos on other"):
        processor.with_task("acos", "other").build_template()
    processor.config.multi_task = False
    assert len(processor.build_template().labels["category"]) == 2


def test_parser_round_trips_every_target(build_model):
    processor = build_model(**ACOS)[1]
    brackets = quad_example("The [ soup [A] was [ good [", ("[ soup [A]", "[ good [", "room", "neutral"))
    for feature, order in product(build_sentences(processor, [*QUADS, brackets, EXAMPLES[5]]), list_orders("acos")):
        parser = build_parser(processor, feature, order)
        for token in processor.build_template().encode_target(feature, order):
            assert token in parser.get_allowed_tokens()
            parser.consume_token(token)
        assert parser.is_finished
        assert processor.decode([[parser.tuples]], [feature], 0, 1) == [feature["labels"]]


def test_parser_allows_only_whole_words_and_known_labels(build_model):
    processor, generator = build_model(**ACOS | {"implicit_terms": ["aspect"]})[1], random.Random(0)
    [feature] = processor.featurize([("soup", "xyz", "[", "room")])
    generated = set()
    for _ in range(600):
        parser = build_parser(processor, feature, generator.choice(list_orders("acos")))
        while not parser.is_finished:
            parser.consume_token(generator.choice(parser.get_allowed_tokens()))
        generated.update(parser.tuples)
    spans = {(Span(start, end),) for start in range(4) for end in range(start + 1, 5)}
    assert [set(column) for column in zip(*generated, strict=True)] == [
        spans | {()},
        spans,
        set(ACOS["categories"]),
        {"positive", "negative", "neutral"},
    ]


def test_parser_ends_view_after_duplicate_tuple(build_model):
    processor = build_model()[1]
    template, [feature] = processor.build_template(), build_sentences(processor, [EXAMPLES[0]])
    parser, tuple_ids = build_parser(processor, feature, "AOS"), template.encode_target(feature, "AOS")[:-1]
    for token in [*tuple_ids, *template.separator, *tuple_ids]:
        parser.consume_token(token)
    assert (parser.consume_forced_tokens(), len(parser.tuples)) == ([template.eos_token_id], 1)


def test_decode_selects_nearest_occurrence_of_term(build_model):
    item = GeneratedTuple(aspect=(Span(0, 1), Span(6, 7)), opinion=(Span(8, 9),), polarity="positive")
    assert build_model()[1].decode([[[item]]], [], 0, 1)[0][0].aspect == Span(6, 7)


def test_voting_matches_worked_examples():
    views = ["aab", "ac", "bd", "a", "bb"]
    assert select_by_vote(views, count_required_votes(0.5, 5), fallback=True) == {"a": 0.6, "b": 0.6}
    assert (select_by_vote(views, 4, fallback=True), select_by_vote(views, 4, fallback=False)) == (
        {"a": 0.6, "b": 0.6},
        {},
    )
    assert [count_required_votes(*case) for case in ((0.5, 15), (0.5, 4), (0.28, 25), (0.01, 5))] == [8, 2, 7, 1]
    assert [count_views_to_decide(*case) for case in (([], 15, 8), (["a"] * 8, 15, 8), (["a"] * 3, 5, 3))] == [8, 0, 0]


@pytest.mark.parametrize(("num_views", "required_votes"), [(1, 1), (2, 1), (4, 2), (5, 1), (5, 3), (5, 5)])
def test_early_exit_does_not_change_selected_tuples(num_views, required_votes):
    for views in product(["", "a", "b", "ab"], repeat=num_views):
        decoded_count = 0
        while next_count := count_views_to_decide(views[:decoded_count], num_views, required_votes):
            decoded_count += next_count
        assert decoded_count <= num_views
        assert (
            select_by_vote(views[:decoded_count], required_votes, True).keys()
            == select_by_vote(views, required_votes, True).keys()
        )


@pytest.fixture(scope="module")
def aste_pipeline(trained_folder):
    return pipeline("aste", model=str(trained_folder("lm_sodp")))


# These texts are not in the training data, so the views disagree.
WORDS = " ".join(TEXTS).replace(".", "").split()
SHUFFLED_TEXTS = [" ".join(random.Random(seed).sample(WORDS, 3 + seed % 7)) for seed in range(24)]


def test_decoding_matches_reference_implementation(aste_pipeline):
    expected = BENCHMARK["predict_with_generate"](aste_pipeline, TEXTS + SHUFFLED_TEXTS, batch_size=8)
    assert {item["score"] for row in expected for item in row} == {0.3333, 0.6667, 1}
    assert aste_pipeline(TEXTS + SHUFFLED_TEXTS, early_exit=False) == expected
    assert BENCHMARK["remove_scores"](aste_pipeline(TEXTS + SHUFFLED_TEXTS)) == BENCHMARK["remove_scores"](expected)
    assert aste_pipeline(TEXTS + SHUFFLED_TEXTS, threshold=0.9) == [
        [item for item in row if item["score"] == 1] for row in expected
    ]


@pytest.mark.parametrize(("options", "count"), [({}, 2), ({"early_exit": False}, 3), ({"num_views": 1}, 1)])
def test_pipeline_decodes_expected_number_of_views(aste_pipeline, options, count, monkeypatch):
    views, generate_views = [], processing.generate_views
    monkeypatch.setattr(processing, "generate_views", lambda *args: views.extend(args[1]) or generate_views(*args))
    assert (len(aste_pipeline(TEXTS[0], **options)), len(views)) == (1, count)
    with pytest.raises(ValueError, match="`num_views` must be from 1 to 3"):
        aste_pipeline(TEXTS[0], num_views=4)


def test_vote_settings_filter_tuples(aste_pipeline, monkeypatch):
    def collect_scores():
        return {item["score"] for row in aste_pipeline(SHUFFLED_TEXTS, early_exit=False) for item in row}

    monkeypatch.setattr(aste_pipeline.model.config, "vote_fallback", False)
    assert collect_scores() == {0.6667, 1}
    monkeypatch.setattr(aste_pipeline.model.config, "min_vote_share", 1)
    assert collect_scores() == {1}


def test_truncated_view_keeps_complete_tuples_and_warns(aste_pipeline, monkeypatch, caplog):
    monkeypatch.setattr(aste_pipeline.model.config, "max_target_length", 16)
    assert [item["aspect"] for item in aste_pipeline(TEXTS[1])] == ["battery life"]
    assert "reached `max_target_length=16`" in caplog.text


def test_pipeline_extracts_quads_with_implicit_terms_and_unknown_characters(build_model):
    model, processor = build_model(**ACOS, num_views=2)
    assert processor.tokenizer.unk_token_id in processor.subword_encoder.encode_word("寿")
    acos = pipeline("acos", model=fit(model, processor, QUADS), tokenizer=processor.tokenizer)
    texts = [row["text"] for row in QUADS]
    for results, row in zip(acos(texts), QUADS, strict=True):
        assert sorted(results, key=lambda item: item["category"], reverse=True) == [
            item | {"score": 1} for item in row["tuples"]
        ]
    assert list(map(len, acos(texts, implicit=False))) == [1, 0, 0, 1]


@pytest.mark.parametrize("score", ["log_probability", "probability", "entropy"])
def test_score_orders_matches_reference_implementation(build_model, score):
    model, processor = build_model(order_selection="rank", order_score=score, num_views=None)
    t5, template = model.eval().encoder, processor.build_template()
    rows = [(template, feature) for feature in build_sentences(processor, EXAMPLES[:5])]
    expected = {}
    for order in list_orders("aste"):
        values = []
        for _, feature in rows:
            labels = torch.tensor([template.encode_target(feature, order, has_markers=score != "entropy")])
            output = t5(torch.tensor([feature["input_ids"]]), labels=labels)
            entropy = torch.distributions.Categorical(logits=output.logits).entropy().sum()
            values.append(-entropy if score == "entropy" else -output.loss * labels.numel())
        values = torch.stack(values).double()
        expected[order] = (values.exp().mean().log() if score == "probability" else values.mean()).item()
    assert score_orders(t5, list(expected), rows, score) == pytest.approx(expected, abs=1e-3)
    assert select_orders(t5, model.config, "aste", rows, 0) == sorted(expected, key=expected.get, reverse=True)[:5]


def test_select_orders_follows_config(build_model, monkeypatch):
    def run_selection(task="acos", seed=0, **settings):
        return select_orders(None, build_model(**ACOS | settings)[0].config, task, list(range(9)), seed)

    assert run_selection(num_views=1) == ["AOCS"]
    assert (len(run_selection(num_views=None)), len(run_selection("tasd", num_views=None))) == (15, 5)
    assert (
        run_selection(order_selection="random")
        == run_selection(order_selection="random")
        != run_selection(order_selection="random", seed=1)
    )
    sizes = []
    monkeypatch.setattr(
        "hf_absa.models.lm_sodp.ranking.score_orders",
        lambda t5, orders, sample, score: sizes.append(len(sample)) or dict.fromkeys(orders, 0),
    )
    run_selection(order_selection="rank"), run_selection(order_selection="rank", ranking_size=4)
    assert sizes == [9, 4]


def test_training_features_contain_each_view(build_model):
    processor = build_model(orders={"aste": ["SOA", "OSA", "AOS"]}, num_views=2)[1]
    features = processor.build_training_features(EXAMPLES[4:5], AnnotationScheme())
    assert [processor.tokenizer.decode(feature["target_ids"])[:3] for feature in features] == ["[S]", "[O]"]


@pytest.mark.parametrize(
    ("settings", "row", "message"),
    [
        ({"learned_prompts": None}, EXAMPLES[0], "`learned_prompts` has no aspect prompt"),
        ({"order_selection": "rank"}, EXAMPLES[0], "No orders have been selected"),
        ({}, example("Good.", (None, "Good", "positive")), "`implicit_terms` do not allow"),
        (ACOS | {"categories": ["room"]}, QUADS[0], "`categories` do not allow"),
        (ACOS | {"categories": ["寿", "司"]}, QUADS[0], "'寿' and '司' have the same T5 tokens"),
    ],
)
def test_training_features_reject_unencodable_input(build_model, settings, row, message):
    with pytest.raises(ValueError, match=message):
        build_model(**settings)[1].build_training_features([row], AnnotationScheme())


@pytest.mark.parametrize(
    "settings",
    [
        *({"prompts": "soft"}, {"algorithm": "ppo"}, {"num_views": 7}, {"orders": {"aste": ["AOC"]}}),
        *({"polarity_words": ["good", "good", "ok"]}, {"min_vote_share": 0}, {"reward_weights": [1, 1]}),
        *({"categories": [], "tasks": ["asqp"]}, {"learned_prompts": {"target": "x"}}, {"search_prompts": 1}),
    ],
)
def test_config_rejects_invalid_field(settings):
    with pytest.raises(ValueError, match=f"`{next(iter(settings))}` must be"):
        LmSodpConfig(**settings)


def test_from_encoder_keeps_untied_head(tmp_path):
    """Flan-T5's head is not tied to its embeddings."""
    directory = save_tiny_t5(tmp_path / "t5")
    weights = load_file(directory / "model.safetensors")
    head = torch.randn_like(weights["shared.weight"])
    save_file(weights | {"lm_head.weight": head}, directory / "model.safetensors")
    LmSodpModel.from_encoder(directory).save_pretrained(tmp_path / "saved")
    t5 = AutoModel.from_pretrained(tmp_path / "saved").encoder
    assert t5.lm_head.weight.equal(head) and t5.shared.weight.equal(weights["shared.weight"])


def test_from_encoder_rejects_encoder_only_model(tiny_encoder):
    with pytest.raises(ValueError, match="T5"):
        LmSodpModel.from_encoder(tiny_encoder)
