"""LM-SODP's recipe on tiny models: the prompt search, several tasks, subsamples and transfer."""

import json
import sys
from itertools import product
from pathlib import Path

import pytest
import yaml
from methods.lm_sodp import backbone, save_search_models
from samples import quad_example, write_examples
from transformers import AutoConfig, pipeline

from hf_absa.models.lm_sodp import LmSodpModel, LmSodpProcessor
from hf_absa.schema import project_to_task
from hf_absa.training.corpus import Corpus
from hf_absa.training.recipe import train
from hf_absa.training.settings import parse_settings

CONFIGS = Path(__file__).parents[2] / "recipes" / "configs" / "lm_sodp"
ASPECTS = {"soup": "FOOD#GENERAL", "room": "room", "waiter": "waiter", "screen": "case", None: "room"}
OPINIONS = {"sharp": "positive", "lovely": "positive", "weak": "negative", "average": "neutral"}
ROWS = [
    quad_example(f"{aspect or ''} {verb} {opinion}", (aspect, opinion, ASPECTS[aspect], OPINIONS[opinion]))
    for verb, aspect, opinion in product(["is", "was but"], ASPECTS, OPINIONS)
]
TEST, VALIDATION = [ROWS[0], ROWS[18]], [ROWS[7], ROWS[29]]
SEARCH = {"search_steps": 2, "search_prompts": 2, "search_inputs": 2, "prompt_length": 1, "policy_size": 8}


@pytest.fixture
def build_settings(tiny_encoder, tmp_path, monkeypatch):
    """A factory of settings. It writes one dataset per task, whose training split includes the other splits."""
    monkeypatch.chdir(tmp_path)
    for task, (split, rows) in product(
        ["asqp", "tasd", "aste"], {"train": ROWS, "validation": VALIDATION, "test": TEST}.items()
    ):
        rows = [row | {"tuples": [project_to_task(item, task) for item in row["tuples"]]} for row in rows]
        write_examples(Path(f"my-{task}", f"{split}.jsonl"), rows)

    def build(model=(), **values):
        fields = {"num_views": 1, "markers": list("AOCS"), "max_target_length": 20, "prompts": "none"} | dict(model)
        common = {"encoder": str(backbone(tiny_encoder)), "model": fields, "precision": "fp32", "checkpoint": "last"}
        common |= {"epochs": 1, "eval_epochs": 100, "learning_rate": 1e-2, "min_f1": 0, "task": "asqp"}
        Path("quick.yaml").write_text(yaml.safe_dump(common | values))
        return parse_settings(Path("quick.yaml"), [])

    return build


def test_recipe_searches_ranks_trains_and_resumes(build_settings, tiny_encoder, monkeypatch):
    pytest.importorskip("trl")
    model = (
        save_search_models(tiny_encoder) | SEARCH | {"prompts": "learned", "learned_prompts": {"category": "custom"}}
    )
    run = build_settings(model | {"num_views": 2}, benchmark="my-asqp")
    directory = train(LmSodpModel, run)
    config = AutoConfig.from_pretrained(directory)
    curves = json.loads((directory.parent / "prompt_search.json").read_text())
    assert list(curves) == ["aspect and opinion", "polarity"]
    prompts = [*curves["aspect and opinion"][0]["prompts"], "custom", *curves["polarity"][0]["prompts"]]
    assert config.learned_prompts == dict(zip(["aspect", "opinion", "category", "polarity"], prompts, strict=True))
    assert (len(config.orders["asqp"]), config.tasks, config.implicit_terms) == (2, ["asqp"], ["aspect"])
    assert str(tiny_encoder) not in (directory / "config.json").read_text()

    monkeypatch.setattr(LmSodpProcessor, "learn_config", lambda *args: pytest.fail("`learn_config` ran again."))
    assert AutoConfig.from_pretrained(train(LmSodpModel, run)).learned_prompts == config.learned_prompts
    with pytest.raises(ValueError, match="other settings or data"):
        train(LmSodpModel, run.model_copy(update={"seed": 2, "output_dir": directory.parent}))


def test_prompt_search_names_missing_extra(build_settings, monkeypatch):
    monkeypatch.setitem(sys.modules, "trl", None)
    with pytest.raises(ImportError, match=r"hf-absa\[lm-sodp\]"):
        train(LmSodpModel, build_settings({"prompts": "learned"}, benchmark="my-asqp"))


def test_multi_task_model_learns_three_tasks(build_settings):
    datasets = [{"name": f"my-{task}", "task": task} for task in ("tasd", "asqp", "aste")]
    model = {"multi_task": True, "order_selection": "heuristic"}
    directory = train(
        LmSodpModel,
        build_settings(model, train=datasets, validation=datasets, test=datasets, epochs=30, eval_epochs=20),
    )
    for task in ("tasd", "asqp", "aste"):
        assert json.loads(Path(f"results/lm_sodp/my-{task}/quick/seed-1.json").read_text())["test"]["f1"] == 1
        results = pipeline(task, model=str(directory))([row["text"] for row in TEST], implicit=True)
        assert results == [[project_to_task(item | {"score": 1}, task) for item in row["tuples"]] for row in TEST]
    state = json.loads(
        max(directory.parent.glob("stage-1/*/trainer_state.json"), key=lambda file: file.stat().st_mtime).read_text()
    )
    assert [log["epoch"] for log in state["log_history"] if "eval_f1" in log] == [30]


def test_transfer_uses_decontaminated_source_and_fraction_of_target(build_settings, monkeypatch):
    recorded, learn_config = [], LmSodpProcessor.learn_config
    monkeypatch.setattr(LmSodpProcessor, "learn_config", lambda *args: recorded.extend(args[2]) or learn_config(*args))
    stages = [{"train": [{"name": "my-aste", "task": "aste"}]}, {"batch_size": 2}]
    directory = train(LmSodpModel, build_settings(benchmark="my-asqp", stages=stages, train_fraction=0.1))
    assert [(data.task, len(data.examples)) for data in recorded] == [("aste", 36), ("asqp", 4)]
    assert not {row["text"] for row in TEST + VALIDATION} & {row["text"] for data in recorded for row in data.examples}
    config = AutoConfig.from_pretrained(directory)
    assert config.training_run["train"] == {"my-aste": {"rows": 36, "removed": 4}, "my-asqp": {"rows": 4, "removed": 4}}
    assert (config.tasks, len(config.categories)) == (["asqp", "aste"], 4)
    assert (directory.parent / "stage-2" / "checkpoint-2").is_dir()


def test_resplit_partitions_all_datasets_identically(build_settings):
    datasets = [{"name": f"my-{task}", "task": task} for task in ("tasd", "asqp")]
    corpus = Corpus(build_settings(train=datasets, validation=datasets, test=datasets, resplit=0.25))
    train_texts = [[row["text"] for row in rows] for rows in corpus.train.values()]
    assert train_texts[0] == train_texts[1] and corpus.validation[0].texts == corpus.validation[1].texts
    assert 4 < len(corpus.validation[0].texts) < 16
    texts = train_texts[0] + corpus.validation[0].texts
    assert len(texts) == len(set(texts)) and set(texts) == {row["text"] for row in ROWS if row not in TEST}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"benchmark": "my-aste"}, "has no category, which the task asqp needs"),
        ({"benchmark": "my-asqp", "test": [{"name": "my-tasd", "task": "tasd"}]}, "but no training dataset does"),
    ],
)
def test_recipe_rejects_data_that_does_not_match_task(build_settings, values, message):
    with pytest.raises(ValueError, match=message):
        train(LmSodpModel, build_settings(**values))


@pytest.mark.parametrize("file", sorted(CONFIGS.glob("*.yaml")), ids=lambda file: file.stem)
def test_recipe_configs_are_valid(file, shared_data):
    settings = parse_settings(file, [])
    config = LmSodpModel.config_class(**Corpus(settings).config_fields() | settings.model)
    assert set(settings.model) <= set(config.__dataclass_fields__)
    assert len(config.tasks) == {"multi-task": 4, "transfer": 2}.get(file.stem, 1)


def test_recipe_saves_manual_prompts_of_paper(build_settings):
    fields = {"prompts": "manual", "order_selection": "heuristic", "manual_prompts": {"polarity": "Rate it."}}
    config = AutoConfig.from_pretrained(train(LmSodpModel, build_settings(fields, benchmark="my-asqp", stages=[])))
    assert config.manual_prompts["aspect"].endswith("List only the extracted words/phrases themselves.")
    assert config.manual_prompts["polarity"] == "Rate it."
