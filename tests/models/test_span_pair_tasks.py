"""One SpanPair model for every task."""

import pytest
import torch
from methods import tiny_model
from samples import as_task, inputs_for, quad_example
from transformers import AutoModel, pipeline

from hf_absa.base.adapters import add_lora, save_adapter
from hf_absa.base.processing import AnnotationScheme
from hf_absa.schema import TASKS, TERMS, filter_explicit_tuples

QUADS = [
    quad_example("The screen is sharp.", ("screen", "sharp", "display", "positive")),
    quad_example(
        "Weak soup but a kind waiter.", ("soup", "Weak", "food", "negative"), ("waiter", "kind", "service", "positive")
    ),
    quad_example("An average room.", ("room", "average", "food", "neutral"), ("room", "average", "service", "neutral")),
    quad_example("Not good.", (None, "Not good", "food", "negative")),
    quad_example("We left at six."),
]
CONFIG = {"tasks": list(TASKS), "categories": ["display", "food", "service"], "implicit_terms": ["aspect"]}


def build_batch(processor, tasks):
    annotation_scheme = AnnotationScheme(implicit_terms=("aspect",))
    feature_lists = (
        processor.with_task(task).build_training_features(as_task(QUADS, task), annotation_scheme) for task in tasks
    )
    return processor.collate([feature for features in feature_lists for feature in features])


@pytest.fixture(scope="module")
def model_directory(tiny_encoder, tmp_path_factory):
    model, processor = tiny_model("span_pair", tiny_encoder, dropout=0.0, **CONFIG)
    batch = build_batch(processor, ["acos", "dimasqp", "tasd", "asc", "dimasr"])
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=5e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, total_iters=300)
    for _ in range(300):
        optimizer.zero_grad()
        model(**batch).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
    model_directory = tmp_path_factory.mktemp("model")
    pipeline("aste", model=model, tokenizer=processor.tokenizer).save_pretrained(model_directory)
    return model_directory


@pytest.mark.parametrize("backend", ["torch", "onnx"])
@pytest.mark.parametrize("task", TASKS)
def test_checkpoint_supports_every_task(model_directory, task, backend):
    results = pipeline(task, model=str(model_directory), backend=backend)(inputs_for(task, QUADS))
    for actual, row in zip(results, as_task(QUADS, task), strict=True):
        expected = row["tuples"]
        if not TASKS[task].has_given_aspects:
            distinct = [item for index, item in enumerate(expected) if item not in expected[:index]]
            expected = distinct if TASKS[task].is_implicit_by_default else filter_explicit_tuples(distinct)
        actual = [{key: value for key, value in item.items() if key != "score"} for item in actual]
        assert actual == [pytest.approx(item, abs=0.7) for item in expected]


@pytest.mark.parametrize(
    ("task", "heads"),
    [
        ("aoe", {"span_scorer", "pair_classifier"}),
        # A triplet labels its aspect's polarity too.
        ("aste", {"span_scorer", "pair_classifier", "aspect_classifier"}),
        ("acos", {"span_scorer", "pair_classifier", "aspect_classifier", "category_head"}),
        ("dimaste", {"span_scorer", "pair_classifier", "aspect_classifier", "dimension_head"}),
        ("tasd", {"span_scorer", "aspect_classifier"}),
        ("asc", {"aspect_classifier"}),
    ],
)
def test_unlabelled_element_adds_no_loss(tiny_encoder, task, heads):
    model, processor = tiny_model("span_pair", tiny_encoder, **CONFIG)
    model.train()(**build_batch(processor, [task])).loss.backward()
    gradients = {name: weight.grad for name, weight in model.named_parameters()}
    trained_names = {
        name for name, gradient in gradients.items() if gradient is not None and gradient.abs().max() > 1e-6
    }
    assert {name.partition(".")[0] for name in trained_names} == heads | {"encoder"}
    assert model.span_scorer.projection.weight.grad.any() == ("span_scorer" in heads)
    opinion_rows = model.span_scorer.projection.weight.grad.chunk(len(TERMS))[1]
    assert opinion_rows.any() == ("opinion" in TASKS[task].elements)


def test_task_predicts_only_its_categories(model_directory):
    pipe = pipeline("acos", model=str(model_directory), threshold=0)
    pipe.model.config.task_categories = {"acos": ["service"]}
    assert {item["category"] for item in pipe("The screen is sharp.")} == {"service"}


def test_asc_handles_absent_implicit_and_padded_aspects(model_directory):
    asc = pipeline("asc", model=str(model_directory))
    rows = [{"text": text, "aspects": ["price", {"aspect": None}]} for text in ("", "We left at six. " * 200)]
    assert [[item["aspect"] for item in row] for row in asc(rows)] == [["price", None]] * 2
    assert asc({"text": " The screen is sharp. ", "aspects": [(0, 11)]})[0]["aspect"] == " The screen"


def test_adapter_preserves_every_head(tiny_encoder, tmp_path):
    model, processor = tiny_model("span_pair", tiny_encoder, **CONFIG)
    adapted, batch = add_lora(model, rank=2).eval(), build_batch(processor, TASKS)
    save_adapter(adapted, tmp_path)
    torch.testing.assert_close(
        AutoModel.from_pretrained(tmp_path)(**batch).loss, adapted(**batch).loss, rtol=1e-3, atol=0
    )


def test_judge_by_sentence_ignores_other_sentences(model_directory):
    asc = pipeline("asc", model=str(model_directory), backend="torch")
    rows = [{"text": f"The screen is sharp.{rest}", "aspects": ["screen"]} for rest in ("", " Weak soup. Not good.")]
    asc.model.config.judge_by_sentence = True
    encoder_inputs = []
    asc.model.encoder.register_forward_pre_hook(
        lambda _, __, inputs: encoder_inputs.append(inputs["input_ids"]), with_kwargs=True
    )
    first, second = asc(rows)
    assert first == second and [ids.shape for ids in encoder_inputs] == [(1, 7)]
