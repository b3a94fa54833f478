"""The last step of a run: reload the saved model, calibrate and test it, and write the records and the model card."""

import logging
from collections import defaultdict
from pathlib import Path
from typing import Any

from transformers import AutoConfig, pipeline

from hf_absa.devices import Device
from hf_absa.evaluation.diagnostics import compute_reliability, evaluate_out_of_domain
from hf_absa.evaluation.scoring import EvaluationDataset, Predictions, select_threshold
from hf_absa.hub.cards import write_card
from hf_absa.inference.calibration import Calibration
from hf_absa.metrics.tuples import score_tuples
from hf_absa.pipelines.pipeline import AbsaPipeline
from hf_absa.schema import TASKS
from hf_absa.training.corpus import Corpus
from hf_absa.training.records import get_public_name, write_record
from hf_absa.training.settings import Settings

logger = logging.getLogger(__name__)

_FINE_THRESHOLDS = tuple(step / 50 for step in range(8, 46))


def evaluate_and_record(
    directory: Path, corpus: Corpus, settings: Settings, run: dict[str, Any], device: Device
) -> None:
    """Evaluate the model in `directory`, and add its scores and the metadata `run` to the records and its config."""
    pipe = pipeline(corpus.primary_task, model=str(directory), backend="torch", device=device)
    config_updates = _calibrate_scores(pipe, corpus.validation, settings) if settings.calibrate else {}
    run = run | {"threshold": pipe.model.config.threshold}
    validation, _ = _evaluate_split(pipe, corpus.validation, "validation", settings)
    test, predictions = _evaluate_split(pipe, corpus.test, "test", settings)
    diagnostics: dict[str, Any] = {}
    if out_of_domain := [dataset for dataset in corpus.test if dataset.name in settings.unseen]:
        diagnostics["unseen"] = evaluate_out_of_domain(pipe, out_of_domain)
    if settings.calibrate and corpus.test:
        diagnostics["reliability"] = compute_reliability(corpus.test, predictions, settings.unseen)

    for name in test or (validation if settings.record_dev else ()):
        record = run | {"validation": validation.get(name), "test": test.get(name)}
        record |= {"unseen": diagnostics["unseen"]} if name in settings.unseen else {}
        record_directory = settings.get_record_directory(pipe.model.config.model_type, name)
        write_record(record_directory, settings.seed, record, predictions.get(name))

    train = {
        name: {"rows": len(rows), "removed": corpus.removed_counts[name, "train"]}
        for name, rows in corpus.train.items()
    }
    run |= {"name": settings.name, "notes": settings.notes}
    for split, datasets in (("train", train), ("validation", validation), ("test", test)):
        run[split] = {get_public_name(name): value for name, value in datasets.items()}
    config = AutoConfig.from_pretrained(directory)
    config.update(config_updates | {"training_run": run | diagnostics})
    config.save_pretrained(directory)
    write_card(directory)
    logger.info("Saved the model in %s.", directory)


def _evaluate_split(
    pipe: AbsaPipeline, datasets: list[EvaluationDataset], split: str, settings: Settings
) -> tuple[dict[str, Any], dict[str, Predictions]]:
    """Return the scores, with any `counts` of the processor, and the predictions, both by dataset name."""
    scores, predictions, counts = {}, {}, pipe.text_processor.counts
    for dataset in datasets:
        counts.clear()
        rows = predictions[dataset.name] = dataset.predict(pipe.model, pipe.text_processor)
        scores[dataset.name] = dataset.score(rows) | ({"counts": dict(counts)} if counts else {})
        for elements in settings.subtasks:
            subtask_scores = score_tuples(rows, dataset.references, elements, TASKS[dataset.task].match_mode)
            scores[dataset.name]["_".join([*elements, "f1"])] = subtask_scores["f1"]
        logger.info("%s %s: %s", split, dataset.name, scores[dataset.name])
    return scores, predictions


def _calibrate_scores(pipe: AbsaPipeline, datasets: list[EvaluationDataset], settings: Settings) -> dict[str, Any]:
    """Set the config's `calibration` and `threshold`, and return them. `dimasr` has no scores to calibrate."""
    datasets = [dataset for dataset in datasets if dataset.task != "dimasr"]
    predictions = [dataset.predict(pipe.model, pipe.text_processor, _FINE_THRESHOLDS[0] / 2) for dataset in datasets]
    labels: dict[str, list[tuple[float, bool]]] = defaultdict(list)
    for dataset, rows in zip(datasets, predictions, strict=True):
        labels[dataset.task] += dataset.label_correctness(rows)
    calibrations = {task: Calibration.fit(*zip(*pairs, strict=True)) for task, pairs in labels.items() if pairs}
    fields: dict[str, Any] = {"calibration": {task: list(values) for task, values in calibrations.items()}}
    if not settings.tune_threshold and pipe.task in calibrations and not TASKS[pipe.task].has_given_aspects:
        # Calibration is monotonic, so the calibrated threshold selects the same tuples.
        fields["threshold"] = round(calibrations[pipe.task](pipe.model.config.threshold), 4)
    elif settings.tune_threshold and datasets:
        predictions = [
            [[item | {"score": calibrations[dataset.task](item["score"])} for item in row] for row in rows]
            for dataset, rows in zip(datasets, predictions, strict=True)
        ]
        max_rate = settings.resolve_stages()[-1].max_false_alarm_rate
        fields["threshold"] = select_threshold(datasets, predictions, _FINE_THRESHOLDS, max_rate)[0]
    pipe.model.config.update(fields)
    return fields
