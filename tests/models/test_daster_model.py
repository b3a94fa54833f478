"""DASTER's layers, losses, inference and settings, compared with reference implementations."""

import math
from itertools import product

import pytest
import torch
from methods import fit, tiny_model
from samples import EXAMPLES, TEXTS, example, triplets
from transformers import AutoModel, AutoTokenizer, pipeline

from hf_absa.base.processing import AnnotationScheme
from hf_absa.models.daster import DasterConfig, DasterModel, DasterProcessor, query_scorer
from hf_absa.models.daster.decoding import resolve_conflicts
from hf_absa.models.daster.layers import MASKED_LOGIT, GlobalPointer
from hf_absa.models.daster.losses import combine_gold_terms, compute_pointer_loss, compute_symmetric_kl
from hf_absa.models.daster.query_scorer import QueryScorer
from hf_absa.models.daster.steps import Triplet, build_directions, decode_triplets, encode_triplets
from hf_absa.schema import Span

FUSIONS = ["layers", "joint", "pooled"]
SCREEN, SHARP, THE = Span(1, 2), Span(3, 4), Span(0, 1)
# One correct and one incorrect triplet.
PRIOR = {Triplet(0, SCREEN, SHARP, 0), Triplet(2, THE, Span(4, 5), 2)}
NEW_TEXTS = ["The waiter was lovely but the soup was weak.", "Sharp screen, average battery life.", "Kind room", "Six"]


def decode_triplet_set(tensor):
    return set(decode_triplets(tensor))


def build_labelled_batch(processor, examples=EXAMPLES):
    return processor.collate(processor.build_training_features(examples, AnnotationScheme()))


def build_unlabelled_batch(processor, texts):
    return processor.collate(processor.featurize([processor.segment(text)[0].words for text in texts]))


def compute_reference_answers(model, batch, memory, step, query):
    """Return the probability of every answer to one query, without cached states."""
    inputs = {name: value for name, value in batch.items() if name not in ("labels", "prior")}
    scorer = QueryScorer(model, model.unpad_batch(**inputs))
    scores = scorer.score_queries(scorer.encode_memory(memory), step, [query])[0]
    if step.target == "polarity":
        return dict(enumerate(scores.softmax(-1).tolist()))
    num_words = int(scorer.word_mask[query.sentence_index].sum())
    return {Span(i, j + 1): scores[i, j].sigmoid().item() for i in range(num_words) for j in range(i, num_words)}


def run_reference_inference(model, batch, memory):
    """Run the paper's algorithm on one sentence, with every round and without pruning."""
    cache = {}
    for _ in range(model.config.num_rounds):
        results = []
        for direction in build_directions(model.config):
            partials = {Triplet(0): 1.0}
            for step in direction:
                queries, partials = partials, {}
                for query, query_probability in queries.items():
                    answers = compute_reference_answers(model, batch, memory, step, query)
                    ranked = sorted(answers.values(), reverse=True)
                    # A step gives one polarity, or at most as many spans as the sentence has words.
                    num_words = batch["boundaries"].shape[1] - 1
                    min_probability = ranked[0] if step.target == "polarity" else max(0.5, ranked[num_words - 1])
                    partials |= {
                        step.extend_query(query, answer): query_probability * p
                        for answer, p in answers.items()
                        if p >= min_probability
                    }
            results.append(partials)
        predictions = {
            triplet: (results[0][triplet] + results[1][triplet]) / 2
            for triplet in results[0].keys() & results[1].keys()
        }
        for triplet, score in predictions.items():
            if score >= model.config.confidence_threshold:
                cache[triplet] = max(score, cache.get(triplet, 0))
        memory = set(cache)
    return resolve_conflicts(predictions | cache, allow_overlaps=True)


@pytest.fixture(scope="module")
def load_trained_model(tiny_encoder, trained_folder, tmp_path_factory):
    """Return a loader for a model that is trained on the samples. Each call returns a new instance."""
    directories = {"layers": trained_folder("daster")}

    def load_model(fusion="layers", **settings):
        if fusion not in directories:
            model, processor = tiny_model("daster", tiny_encoder, prompt_fusion=fusion, num_rounds=1)
            directories[fusion] = tmp_path_factory.mktemp(fusion)
            fit(model, processor, EXAMPLES).save_pretrained(directories[fusion])
        model = AutoModel.from_pretrained(directories[fusion], **settings)
        return model, DasterProcessor(model.config, AutoTokenizer.from_pretrained(tiny_encoder))

    return load_model


@pytest.fixture
def encoded_rows(monkeypatch):
    """Record the token ids of each row that is encoded."""
    recorded_rows, original_encode = [], DasterModel.encode

    def record_and_encode(model, input_ids, attention_mask):
        recorded_rows.extend(
            tuple(ids[mask.bool()].tolist()) for ids, mask in zip(input_ids, attention_mask, strict=True)
        )
        return original_encode(model, input_ids, attention_mask)

    monkeypatch.setattr(DasterModel, "encode", record_and_encode)
    return recorded_rows


def test_global_pointer_matches_complex_rotation():
    torch.manual_seed(0)
    pointer, words = GlobalPointer(DasterConfig(fusion_size=8, pointer_size=4)), torch.randn(1, 5, 8)
    scores = pointer(words, torch.tensor([[True] * 4 + [False]]))[0]
    query, key = (torch.complex(*part.chunk(2, -1)) for part in pointer.linear(words[0]).chunk(2, -1))
    for i, j in product(range(5), repeat=2):
        rotation = torch.exp(1j * (i - j) * torch.tensor([1, 0.01]))
        expected = (query[i] * key[j].conj() * rotation).real.sum().item() / 2 if i <= j < 4 else MASKED_LOGIT
        assert scores[i, j].item() == pytest.approx(expected, abs=1e-5)


def test_pointer_loss_and_kl_match_worked_examples():
    scores = torch.tensor([[2.0, -1.0, 0.5, MASKED_LOGIT]] * 2)
    is_gold = torch.tensor([[True, False, True, False], [False] * 4])
    expected = [math.log(1 + math.exp(-1)) + math.log(1 + math.exp(-2) + math.exp(-0.5))]
    expected.append(math.log(1 + math.exp(2) + math.exp(-1) + math.exp(0.5)))
    assert compute_pointer_loss(scores, is_gold).tolist() == pytest.approx(expected)
    p, q = (torch.distributions.Bernoulli(torch.tensor(value)) for value in (0.9, 0.3))
    kl_sum = torch.distributions.kl_divergence(p, q) + torch.distributions.kl_divergence(q, p)
    torch.testing.assert_close(compute_symmetric_kl(p.probs, q.probs), kl_sum / 2)
    assert compute_symmetric_kl(torch.tensor(0.0), torch.tensor(1.0)).isfinite()


def test_combine_gold_terms_includes_unpaired_terms():
    a, b, x, y = (Span(i, i + 1) for i in range(4))
    gold = {Triplet(0, a, x, 0), Triplet(0, b, y, 1), Triplet(1, a, b, 2)}
    assert combine_gold_terms(gold) == gold | {Triplet(0, a, y, 0), Triplet(0, b, x, 1)}


@pytest.mark.parametrize(
    ("fusion", "prior_loss", "alpha", "lambda_"),
    [("layers", "verified", 1, 1), ("joint", "all", 0.5, 0), ("pooled", "all", 0, 2), ("pooled", "verified", 2, 30)],
)
def test_loss_matches_reference(tiny_encoder, fusion, prior_loss, alpha, lambda_):
    weights = {"prior_loss": prior_loss, "prior_loss_weight": alpha, "consistency_weight": lambda_}
    model, processor = tiny_model("daster", tiny_encoder, prompt_fusion=fusion, **weights)
    batch = build_labelled_batch(processor, [*EXAMPLES[:3], EXAMPLES[-1]])
    model.eval().config.use_llm_prior = True
    output, gold, directions = (
        model(**batch, prior=encode_triplets(PRIOR)),
        decode_triplet_set(batch["labels"]),
        build_directions(model.config),
    )

    def compute_probability(memory, direction, triplet):
        steps = (
            (compute_reference_answers(model, batch, memory, step, step.make_query(triplet)), step.target)
            for step in direction
        )
        return math.prod(answers[getattr(triplet, target)] for answers, target in steps)

    expected = 0
    for memory in map(decode_triplet_set, output.memories):
        for step in directions[0] + directions[1]:
            for query in {step.make_query(triplet) for triplet in gold} if step.given else map(Triplet, range(4)):
                gold_answers = {getattr(triplet, step.target) for triplet in gold if step.make_query(triplet) == query}
                answers = compute_reference_answers(model, batch, memory, step, query)
                if step.target == "polarity":
                    expected -= sum(math.log(answers[answer]) for answer in gold_answers)
                else:
                    expected += math.log(
                        1 + sum(p / (1 - p) for span, p in answers.items() if span not in gold_answers)
                    )
                    expected += math.log(1 + sum((1 - answers[span]) / answers[span] for span in gold_answers))
        for triplet in combine_gold_terms(gold):
            p, q = (torch.tensor(compute_probability(memory, direction, triplet)) for direction in directions)
            expected += lambda_ * compute_symmetric_kl(p, q).item() / (4 if triplet.sentence_index == 1 else 1)
    for triplet in PRIOR if prior_loss == "all" else PRIOR & gold:
        expected -= alpha * math.log(
            sum(compute_probability(PRIOR, direction, triplet) for direction in directions) / 2
        )
    assert len(output.memories) == 2
    assert output.loss.item() == pytest.approx(expected / 4, rel=1e-5)


@pytest.mark.parametrize("fusion", FUSIONS)
def test_inference_matches_reference(load_trained_model, fusion, encoded_rows, monkeypatch):
    model, processor = load_trained_model(fusion, num_rounds=3)
    texts = TEXTS + NEW_TEXTS
    batch, single_batches = (
        build_unlabelled_batch(processor, texts),
        [build_unlabelled_batch(processor, [text]) for text in texts],
    )
    model.config.use_llm_prior = True
    monkeypatch.setattr(query_scorer, "_MAX_CALL_SIZE", 40)  # Split the queries into several calls.
    encoded_rows.clear()
    with torch.inference_mode():
        output = model(**batch, prior=encode_triplets(PRIOR))
        assert len(encoded_rows) == len(set(encoded_rows))
        expected = {}
        for index, single_batch in enumerate(single_batches):
            prior = {triplet._replace(sentence_index=0) for triplet in PRIOR if triplet.sentence_index == index}
            predictions = run_reference_inference(model, single_batch, prior)
            expected |= {triplet._replace(sentence_index=index): score for triplet, score in predictions.items()}
    # The incorrect prior triplet can change sentence 2's result, because the model was trained without a prior.
    assert {
        triplet
        for triplet in decode_triplet_set(build_labelled_batch(load_trained_model(fusion)[1])["labels"])
        if triplet.sentence_index != 2
    } <= expected.keys()
    actual = dict(zip(decode_triplets(output.triplets), output.scores.tolist(), strict=True))
    assert actual == pytest.approx(expected, abs=1e-4)


def test_inference_reads_updated_prompt_weights(load_trained_model):
    model, processor = load_trained_model()
    batch = build_unlabelled_batch(processor, TEXTS)
    with torch.inference_mode():
        initial_scores = model(**batch).scores
    model.prompt_embeddings.weight.data[4:6] += torch.randn(2, 32)  # The virtual tokens of the first step.
    with torch.inference_mode():
        assert not torch.equal(model(**batch).scores, initial_scores)


@pytest.mark.parametrize("fusion", FUSIONS)
def test_training_memory_is_independent_of_labels(load_trained_model, fusion):
    model, processor = load_trained_model(fusion, num_rounds=3, dropout=0.3)
    batch = build_labelled_batch(processor) | {"prior": encode_triplets(PRIOR)}
    model.train().config.use_llm_prior = True
    outputs = []
    for labels in (batch["labels"], encode_triplets({Triplet(5, SCREEN, SHARP, 1)}), encode_triplets(())):
        torch.manual_seed(0)
        outputs.append(model(**batch | {"labels": labels}))
    memories = [list(map(decode_triplet_set, output.memories)) for output in outputs]
    assert memories[0] == memories[1] == memories[2]
    assert memories[0][0] == PRIOR and all(memories[0])
    assert len({output.loss.item() for output in outputs}) == 3
    assert all(module.training for module in model.modules())


def test_memory_dropout_applies_only_in_training(load_trained_model):
    model, processor = load_trained_model(memory_dropout=0.0)
    batch = build_labelled_batch(processor)
    predicted = decode_triplet_set(model(**build_unlabelled_batch(processor, TEXTS)).memories[1])
    assert predicted and decode_triplet_set(model.train()(**batch).memories[1]) == predicted
    model.config.memory_dropout = 1.0
    assert decode_triplet_set(model.train()(**batch).memories[1]) == set()
    assert decode_triplet_set(model.eval()(**batch).memories[1]) == predicted


def test_forward_ignores_prior_unless_enabled(load_trained_model):
    model, processor = load_trained_model(num_rounds=1)
    batch = build_unlabelled_batch(processor, TEXTS)
    baseline = model(**batch).scores
    assert torch.equal(model(**batch, prior=encode_triplets(PRIOR)).scores, baseline)
    model.config.use_llm_prior = True
    assert not torch.equal(model(**batch, prior=encode_triplets(PRIOR)).scores, baseline)


@pytest.mark.parametrize("fusion", FUSIONS)
def test_all_weights_receive_gradients_under_autocast(tiny_encoder, fusion):
    model, processor = tiny_model("daster", tiny_encoder, prompt_fusion=fusion, fusion_size=16, marker_reach=2)
    with torch.autocast("cpu", torch.bfloat16):
        loss = model.train()(**build_labelled_batch(processor)).loss
    loss.backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None] == []


@pytest.mark.parametrize("fusion", FUSIONS)
def test_score_queries_distinguishes_repeated_terms(load_trained_model, fusion):
    model, processor = load_trained_model(fusion)
    batch, step = build_unlabelled_batch(processor, ["good soup and weak soup"]), build_directions(model.config)[0][2]
    first, second = (
        compute_reference_answers(model, batch, (), step, Triplet(0, Span(i, i + 1), None, 0)) for i in (1, 4)
    )
    assert first != pytest.approx(second, rel=1e-3, abs=0)


def test_build_prompt_matches_paper_templates(tiny_encoder):
    model, processor = tiny_model("daster", tiny_encoder, num_virtual_tokens=2)
    scorer, vocab_size = (
        QueryScorer(model, model.unpad_batch(**build_unlabelled_batch(processor, TEXTS))),
        len(processor.tokenizer),
    )
    steps = [step for direction in build_directions(model.config) for step in direction]
    prompts = [scorer.build_prompt(step, step.make_query(Triplet(0, SCREEN, SHARP, 0))) for step in steps]
    expected = ["aspect", "screen [MASK]", "screen positive", "opinion", "sharp", "sharp screen [MASK]"]
    assert [[token for token in row if token < vocab_size] for row in prompts] == processor.tokenizer(expected)[
        "input_ids"
    ]
    assert len({token for row in prompts for token in row[1:3] + row[-3:-1] if token >= vocab_size}) == 6 * 4


@pytest.mark.parametrize(
    "setting",
    [
        {"num_virtual_tokens": 0},
        {"fusion_size": 16},
        {"num_fusion_layers": 2},
        {"num_fusion_heads": 4},
        {"marker_reach": 3},
        {"pointer_size": 4},
        {"directions": ["o2as"]},
        {"num_rounds": 1},
        {"dropout": 0.5},
    ],
    ids=str,
)
def test_setting_changes_loss(tiny_encoder, setting):
    losses = []
    for settings in ({}, setting):
        model, processor = tiny_model("daster", tiny_encoder, **settings)
        for weight in model.parameters():  # Initial weights give uniform attention for any number of heads.
            weight.data += 0.3 * torch.randn_like(weight)
        losses.append(model.train()(**build_labelled_batch(processor)).loss.item())
    assert losses[0] != losses[1] and math.isfinite(losses[1])


def test_implicit_tuples_are_excluded_from_training_and_inference(tiny_encoder):
    model, processor = tiny_model("daster", tiny_encoder, implicit_terms=["aspect"])
    assert len(build_labelled_batch(processor, [example("Lovely.", (None, "Lovely", "positive"))])["labels"]) == 0
    with pytest.raises(ValueError, match="implicit"):
        pipeline("aste", model=model, tokenizer=processor.tokenizer)("Lovely.", implicit=True)


@pytest.mark.parametrize("fusion", ["joint", "pooled"])
def test_onnx_backend_supports_joint_and_pooled_fusion(load_trained_model, fusion):
    model, processor = load_trained_model(fusion)
    results = pipeline("aste", model=model, tokenizer=processor.tokenizer, backend="onnx")(TEXTS)
    assert list(map(triplets, results)) == [triplets(row["tuples"]) for row in EXAMPLES]


@pytest.mark.parametrize(
    "setting",
    [
        {"directions": []},
        {"prior_views": ["semantic", "syntax"]},
        {"prior_style": "yaml"},
        {"prior_loss": "none"},
        {"prompt_fusion": "concatenate"},
        {"llm": {"base_url": "x"}},
        {"num_rounds": 0},
        {"confidence_threshold": 1.5},
        {"consistency_weight": -1},
        {"pointer_size": 7},
        {"num_fusion_heads": 7},
        {"window_size": 200, "prompt_fusion": "joint"},
    ],
    ids=str,
)
def test_config_rejects_invalid_values(setting):
    with pytest.raises(ValueError, match=f"`{next(iter(setting))}` must be"):
        DasterConfig(**setting)
