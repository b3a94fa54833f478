"""A model predicts only the kinds of implicit tuple that it was trained on and that its task defines."""

from pathlib import Path

import pytest
from methods import tiny_model
from samples import EXAMPLES, example, quad_example, write_examples
from transformers import AutoConfig, pipeline

import hf_absa
from hf_absa.data.validation import Labels
from hf_absa.models.span_pair import SpanPairModel
from hf_absa.schema import Span, WordTuple
from hf_absa.training.recipe import train
from hf_absa.training.settings import Settings

EXPLICIT, NO_ASPECT, NO_OPINION, NO_TERM = ("soup", "cold"), (None, "cold"), ("soup", None), (None, None)
NARRATIVE = [
    "I then called the airline.",
    "We flew on a Wednesday in April.",
    "The invoice lists two items.",
    "My brother drove us to the station.",
    "I signed up through the website last spring.",
]


@pytest.mark.parametrize(
    ("task", "settings", "expected"),
    [
        ("aste", {}, {EXPLICIT, NO_ASPECT, NO_OPINION}),
        ("aesc", {}, {NO_OPINION}),
        ("asqp", {}, {EXPLICIT, NO_ASPECT}),
        ("asqp", {"task_implicit_terms": {"asqp": []}}, {EXPLICIT}),
        ("acos", {}, {EXPLICIT, NO_ASPECT, NO_OPINION, NO_TERM}),
    ],
)
def test_pipeline_filters_implicit_tuples_by_task(tiny_encoder, task, settings, expected):
    fields = {"tasks": [task], "categories": ["Food"], "implicit_terms": ["aspect", "opinion"]}
    model, processor = tiny_model("span_pair", tiny_encoder, **fields | settings)
    pipe = pipeline(task, model=model, tokenizer=processor.tokenizer)
    candidates = [
        WordTuple(aspect, opinion, "negative", category="Food" if task in ("asqp", "acos") else None)
        for aspect in (Span(1, 2), None)
        for opinion in ([None] if task == "aesc" else [Span(0, 1), None])
    ]
    pipe.text_processor.predict = lambda *_: [candidates]
    assert {(item["aspect"], item.get("opinion")) for item in pipe("cold soup", implicit=True)} == expected


def test_recipe_disables_implicit_terms_that_its_data_lacks(tiny_encoder, tmp_path):
    def run_recipe(name, start, **rows_by_task):
        sources = [
            {"name": str(write_examples(tmp_path / f"{name}-{task}.jsonl", rows)), "task": task}
            for task, rows in rows_by_task.items()
        ]
        options = {"train": sources, "checkpoint": "last", "stages": [], "output_dir": tmp_path / name}
        directory = train(SpanPairModel, Settings(name=name, encoder=str(start), **options))
        config = AutoConfig.from_pretrained(directory)
        return directory, {task: config.get_implicit_terms(task) for task in config.tasks if task != "asc"}

    quads = [quad_example("cold soup", ("soup", "cold", "Food", "negative"))]
    parent, terms = run_recipe(
        "parent", tiny_encoder, aste=[example("It broke.", (None, "broke", "negative"))], asqp=quads
    )
    assert terms == {"aste": ["aspect"], "asqp": []}
    assert run_recipe("given", parent, asc=EXAMPLES)[1] == terms
    assert run_recipe("explicit", parent, aste=EXAMPLES)[1] == {"aste": [], "asqp": []}


def test_train_on_explicit_categories_does_not_add_tuples_on_other_text(tmp_path):
    labels = Path(__file__).parents[1] / "airline_labels.csv"
    result = hf_absa.train(labels, tmp_path / "model", folds=1, epochs=10, keep_worse=True)
    assert result.comparison.task == "asqp" and result.comparison.first is not None
    assert result.drift.after.implicit_count == 0
    assert 0 < result.drift.after.tuple_count < 1.5 * result.drift.before.tuple_count
    assert pipeline("asqp", model=str(result.folder))(NARRATIVE) == [[]] * len(NARRATIVE)
    aste = pipeline("aste", model=str(result.folder), implicit=True)
    assert not [item for row in aste(NARRATIVE) for item in row if None in (item["aspect"], item["opinion"])]
    assert [(item["aspect"], item["polarity"]) for item in aste("I hate it.")] == [(None, "negative")]


@pytest.mark.parametrize("has_implicit_aspect", [False, True])
def test_train_replays_general_text_and_adds_the_languages_of_the_labels(tiny_encoder, tmp_path, has_implicit_aspect):
    model, processor = tiny_model("span_pair", tiny_encoder, implicit_terms=["aspect", "opinion"], languages=["en"])
    pipeline("aste", model=model, tokenizer=processor.tokenizer).save_pretrained(tmp_path / "start")
    rows = [*EXAMPLES[1:], *[example("It broke.", (None, "broke", "negative"))] * has_implicit_aspect]
    rows.append(example("Die Suppe war leider sehr kalt.", ("Suppe", "kalt", "negative")))
    labels = Labels({"train": rows, "validation": EXAMPLES[:1]}, "aste")
    result = hf_absa.train(labels, tmp_path / "model", start=tmp_path / "start", epochs=1, keep_worse=True)
    config = AutoConfig.from_pretrained(result.folder)
    assert len(config.training_run["train"]) == 2 and config.threshold <= 0.5
    assert config.languages == ["de", "en"]
