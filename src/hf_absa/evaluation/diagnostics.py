"""Diagnostics for a model card: out-of-domain scores, and the reliability of tuple scores."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

from hf_absa.evaluation.scoring import EvaluationDataset, Predictions, project_predictions
from hf_absa.metrics.errors import classify_errors
from hf_absa.metrics.tuples import score_tuples
from hf_absa.pipelines.pipeline import AbsaPipeline

_BIN_EDGES = (0, 0.55, 0.65, 0.75, 0.85, 0.95, 1.01)


def evaluate_out_of_domain(pipe: AbsaPipeline, datasets: Sequence[EvaluationDataset]) -> dict[str, Any]:
    """Return the triplet scores and the error count of each class, on the pooled examples of `datasets`."""
    pooled = EvaluationDataset("unseen", [example for dataset in datasets for example in dataset.examples])
    has_implicit_aspects = "aspect" in pipe.model.config.implicit_terms
    predictions = pipe(pooled.texts, implicit=has_implicit_aspects)
    triplets = project_predictions(predictions, "aste")
    subsets = {"overlap": [triplets, pooled.references]}
    if has_implicit_aspects:
        subsets["implicit"] = [
            [[item for item in row if item["opinion"] and not item["aspect"]] for row in rows]
            for rows in (predictions, [example["tuples"] for example in pooled.examples])
        ]
    scores = pooled.score(triplets)
    for prefix, (predicted, references) in subsets.items():
        overlap_scores = score_tuples(predicted, references, overlap=True)
        scores |= {f"{prefix}_{name}": value for name, value in overlap_scores.items()}
    errors = {name: len(items) for name, items in classify_errors(triplets, pooled.references).items()}
    return {"sets": [dataset.name for dataset in datasets], "scores": scores, "errors": errors}


def compute_reliability(
    datasets: Sequence[EvaluationDataset], predictions: Mapping[str, Predictions], out_of_domain: Collection[str]
) -> list[dict[str, Any]]:
    """Return the tuple count, the mean score and the precision for each task and score bin."""
    groups: dict[str, list[tuple[float, bool]]] = defaultdict(list)
    for dataset in datasets:
        if dataset.task != "dimasr":
            is_out_of_domain = dataset.name in out_of_domain
            relaxed = dataset._replace(loose_borders=dataset.loose_borders or is_out_of_domain)
            group = dataset.task + ", unseen domains" * is_out_of_domain
            groups[group] += relaxed.label_correctness(predictions[dataset.name])
    rows = []
    for group, labels in groups.items():
        for low, high in pairwise(_BIN_EDGES):
            if bin_labels := [label for label in labels if low <= label[0] < high]:
                score, precision = (round(fmean(column), 4) for column in zip(*bin_labels, strict=True))
                rows.append({"group": group, "tuples": len(bin_labels), "score": score, "right": precision})
    return rows
