"""A model card, generated from a checkpoint's config, which holds the record of the run that trained it."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from hf_absa.data.catalog import FAMILIES, benchmark_names, task_of
from hf_absa.schema import GIVEN_ASPECT_TASKS

_TEMPLATE = Path(__file__).with_name("card_template.md")
_COLUMNS = {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "continuous_f1": "Continuous F1",
    "overlap_f1": "Overlap F1",
    "false_alarm_rate": "False alarms",
    "accuracy": "Accuracy",
    "macro_f1": "Macro-F1",
    "neutral_recall": "Neutral recall",
    "rmse_va": "RMSE_VA",
    "pearson_valence": "Pearson, valence",
    "pearson_arousal": "Pearson, arousal",
}


def write_card(folder: Path, model_id: str | None = None) -> ModelCard:
    """Write `README.md` for the checkpoint in `folder`. `model_id` is the name that its examples load."""
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    run = config["training_run"] or {}
    name = model_id or f"{config['model_type']} {run.get('name', '')}".strip()
    data = ModelCardData(
        library_name="transformers",
        tags=["hf-absa", "aspect-based-sentiment-analysis", config["model_type"], *config["tasks"]],
        base_model=config["encoder_name"] if config["encoder_revision"] else None,
        model_name=name,
        eval_results=_eval_results(run, config["tasks"]) or None,
    )
    card = ModelCard.from_template(
        data,
        template_path=str(_TEMPLATE),
        title=name,
        source=model_id or "path/to/this/folder",
        config=config,
        run=run,
        columns={
            key: title for key, title in _COLUMNS.items() if any(key in it for it in run.get("test", {}).values())
        },
        given_aspect_tasks=GIVEN_ASPECT_TASKS,
        families={name: FAMILIES[name.partition("/")[0]] for name in benchmark_names()},
    )
    card.save(folder / "README.md")
    return card


def _eval_results(run: dict[str, Any], tasks: list[str]) -> list[EvalResult]:
    return [
        EvalResult(
            task_of(name) if task_of(name) in tasks else tasks[0],
            name,
            name,
            metric,
            round(value, 4),
            dataset_split="test",
        )
        for name, scores in run.get("test", {}).items()
        for metric, value in scores.items()
        if metric != "counts"
    ]
