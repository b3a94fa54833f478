"""SpanPair's heads, losses and decoding."""

import math

import pytest
import torch
from methods import fit, tiny_model
from safetensors.torch import load_file, save_file
from samples import EXAMPLES, example, triplets
from transformers import AutoModel, pipeline

from hf_absa.base.adapters import ADAPTER_WEIGHTS, add_lora, save_adapter
from hf_absa.base.processing import AnnotationScheme
from hf_absa.models.span_pair import SpanPairOutput
from hf_absa.models.span_pair.heads import MASKED_LOGIT
from hf_absa.models.span_pair.losses import build_label_matrix, compute_polarity_loss, select_opinion_boundaries
from hf_absa.schema import Span, WordTuple


@pytest.fixture
def model_and_processor(tiny_encoder):
    return tiny_model("span_pair", tiny_encoder, implicit_terms=["aspect"])


def test_model_has_no_limit_on_term_count_or_width(model_and_processor):
    names = "screen battery case soup waiter room life six term quick lovely weak".split()  # noqa: SIM905
    opinion = "not " + " ".join(["good"] * 19)
    rows = [
        example(f"sharp {', '.join(names)}", *[(name, "sharp", "positive") for name in names]),
        example(f"The soup was {opinion}.", ("soup", opinion, "negative")),
    ]
    model, processor = model_and_processor
    pipe = pipeline("aste", model=fit(model, processor, rows), tokenizer=processor.tokenizer)
    assert [triplets(pipe(row["text"])) for row in rows] == [triplets(row["tuples"]) for row in rows]


def test_pipeline_returns_implicit_tuples_only_if_requested(model_and_processor):
    rows = [example("Lovely but a weak case.", (None, "Lovely", "positive"), ("case", "weak", "negative"))]
    model, processor = model_and_processor
    pipe = pipeline(
        "aste", model=fit(model, processor, rows, AnnotationScheme(("aspect",))), tokenizer=processor.tokenizer
    )
    assert triplets(pipe(rows[0]["text"])) == [("case", "weak", "negative")]
    predictions = pipe(rows[0]["text"], implicit=True)
    assert [{key: item[key] for key in rows[0]["tuples"][0]} for item in predictions] == rows[0]["tuples"]


def test_span_logits_match_reference_implementation(model_and_processor):
    scorer = model_and_processor[0].span_scorer
    words = torch.randn(1, 6, 32)
    logits = scorer(words, torch.tensor([[True] * 5 + [False]]))[0]
    for term, parts in enumerate(scorer.projection(words[0]).chunk(2, dim=-1)):
        query, key, (start, end, inside) = parts[:, :8], parts[:, 8:16], parts[:, 16:].T
        for i, j in torch.cartesian_prod(torch.arange(6), torch.arange(6)).tolist():
            expected = torch.tensor(MASKED_LOGIT)
            if 0 < i <= j < 5 or i == j == 0:
                boundary_score = query[i] @ key[j] / math.sqrt(8) + start[i] + end[j]
                expected = boundary_score + inside[i : j + 1].sum() + scorer.width.weight[j - i, term] - 5
            torch.testing.assert_close(logits[term, i, j], expected)


def test_decode_drops_partial_overlaps_and_keeps_shared_terms(model_and_processor):
    pairs = [[0, 1, 2, 4, 4], [0, 2, 2, 4, 4], [0, 1, 2, 6, 6], [0, 0, 0, 5, 6], [0, 8, 8, 6, 6]]
    positive = torch.tensor([0.9, 0.8, 0.7, 0.95, 0.4])
    logits = torch.stack([1 - positive, positive, 0 * positive, 0 * positive], dim=1).log()
    (predictions,) = model_and_processor[1].decode(SpanPairOutput(logits=logits, pairs=torch.tensor(pairs)), [{}], 0.5)
    assert [item[:2] for item in predictions] == [(None, (4, 6)), ((0, 2), (3, 4)), ((0, 2), (5, 6))]


@pytest.mark.parametrize(
    ("is_relaxed", "bonus", "expected"), [(True, 2, [4, 4]), (True, 4, [3, 4]), (False, 2, [3, 4])]
)
def test_select_opinion_boundaries_picks_best_subspan(is_relaxed, bonus, expected):
    logits = torch.zeros(1, 2, 6, 6)
    logits[0, 1, 4, 4], logits[0, 1, 4, 5] = 3, 9
    labels = select_opinion_boundaries(torch.tensor([[0, 1, 2, 3, 4, 1]]), logits, torch.tensor([is_relaxed]), bonus)
    assert labels.tolist() == [[0, 1, 2, *expected, 1]]


@pytest.mark.parametrize(("polarity", "probability"), [(1, 0.25), (-1, 0.5)])
def test_polarity_loss_supports_soft_and_unknown_labels(polarity, probability):
    pairs = torch.tensor([[0, 1, 1, 2, 2], [0, 0, 0, 2, 2]])
    logits = torch.tensor([[0.5, 0.125, 0.25, 0.125]] * 2).log()
    labels = torch.tensor([[0, 1, 1, 2, 2, polarity]])
    loss = compute_polarity_loss(logits, build_label_matrix(pairs, labels, torch.tensor([0.75])), labels[:, 5])
    assert loss.tolist() == pytest.approx([-0.25 * math.log(0.5) - 0.75 * math.log(probability), -math.log(0.5)])


@pytest.mark.parametrize("terms", [(), ("aspect",)])
def test_implicit_candidate_adds_loss_only_if_dataset_labels_it(model_and_processor, terms):
    model, processor = model_and_processor
    batch = processor.collate(
        processor.build_training_features([example("Good soup", ("soup", "Good", "positive"))], AnnotationScheme(terms))
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            model, "_select_candidates", lambda logits, mask: (logits > -1000) & torch.eye(3, dtype=torch.bool)
        )
        output = model(**batch)
    [gradient] = torch.autograd.grad(output.loss, output.logits)
    is_implicit = (output.pairs[:, 1] == 0) & (output.pairs[:, 3] > 0)
    assert is_implicit.any() and gradient[is_implicit].any() == bool(terms)


def test_aspect_in_other_sentence_is_implicit_if_dataset_labels_it(model_and_processor):
    rows = [example("We had soup. It was good.", ("soup", "good", "positive"))]
    for terms, labels in ((("aspect",), [WordTuple(None, Span(2, 3), "positive")]), ((), [])):
        features = model_and_processor[1].build_training_features(rows, AnnotationScheme(terms))
        assert [feature["labels"] for feature in features] == [[], labels]


def test_batch_without_tuples_has_positive_loss(model_and_processor):
    model, processor = model_and_processor
    batch = processor.collate(processor.build_training_features(EXAMPLES[-1:], AnnotationScheme()))
    assert 0 < model.train()(**batch).loss < 10


def test_from_pretrained_rejects_adapter_without_heads(model_and_processor, tmp_path):
    save_adapter(add_lora(model_and_processor[0], rank=2), tmp_path)
    file = tmp_path / ADAPTER_WEIGHTS
    save_file({name: value for name, value in load_file(file).items() if "span_scorer" not in name}, file)
    with pytest.raises(OSError, match="3 weights differ"):
        AutoModel.from_pretrained(tmp_path)
    file.unlink()
    with pytest.raises(OSError, match="adapter_model"):
        AutoModel.from_pretrained(tmp_path)


@pytest.mark.parametrize("settings", [{"pair_sise": 8}, {"threshold": 2}, {"window_size": 600}, {"tasks": ["ner"]}])
def test_from_encoder_error_names_invalid_field(tiny_encoder, settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        tiny_model("span_pair", tiny_encoder, **settings)
