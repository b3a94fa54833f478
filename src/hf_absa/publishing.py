"""Upload of a model, a dataset or a metric to the Hub."""

import os
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo

from hf_absa.bundle import BUNDLED_MODELS
from hf_absa.data.catalog import FAMILIES, find_family
from hf_absa.data.loading import load_source, read_labels
from hf_absa.data.validation import Labels
from hf_absa.errors import InvalidValueError
from hf_absa.hub.datasets import publish_dataset
from hf_absa.hub.metrics import publish_metric
from hf_absa.loading import load_pipeline
from hf_absa.metrics import list_metrics
from hf_absa.schema import TASKS


def detect_source_type(source: str | os.PathLike[str]) -> str:
    """Return `model`, `metric`, `benchmark` or `labels`. A local path takes precedence over a built-in name."""
    name, path = os.fspath(source), Path(source)
    if (path / "config.json").is_file() or (name in BUNDLED_MODELS and not path.exists()):
        return "model"
    if path.exists():
        return "labels"
    if name in list_metrics():
        return "metric"
    if name in FAMILIES or find_family(name):
        return "benchmark"
    metrics = ", ".join(list_metrics())
    raise FileNotFoundError(f"{name!r} is not a file, directory, bundled model, benchmark or metric ({metrics}).")


def push(
    source: str | os.PathLike[str] | Labels,
    repo_id: str,
    *,
    private: bool = True,
    subset: str | None = None,
    credit: str | None = None,
    **options: Any,
) -> CommitInfo:
    """Upload `source` with a generated card.

    Args:
        source: A model directory, a bundled model, labels, a benchmark, a benchmark family or a metric.
        repo_id: The repository, as `org/name`.
        private: Whether a new repository is private.
        subset: For labels, the configuration name for `load_dataset`. The default is `default`.
        credit: For labels, the card's attribution of the annotations and the texts.
        options: `token`, and the arguments of `HfApi.upload_folder`.

    Returns:
        The single commit that contains the upload.

    Raises:
        FileNotFoundError: If `source` does not exist.
        ValueError: If an argument does not apply to `source`, or the licence terms forbid redistribution.
    """
    source_type = "labels" if isinstance(source, Labels) else detect_source_type(source)
    name, options = str(source), options | {"private": private}
    if source_type == "labels":
        labels = source if isinstance(source, Labels) else read_labels(source)
        return publish_dataset({subset or "default": labels.splits}, repo_id, labels.task, credit, **options)
    if subset or credit:
        raise InvalidValueError(f"`subset` and `credit` apply only to labels, but {name} is a {source_type}.")
    if source_type == "model":
        return load_pipeline(list(TASKS), name, backend="torch", device="cpu").push_to_hub(repo_id, **options)
    if source_type == "metric":
        return publish_metric(name, repo_id, **options)

    prefix, _, requested_subset = name.partition("/")
    family = FAMILIES[prefix]
    if not family.is_redistributable:
        raise InvalidValueError(f"{name} cannot be pushed. Its terms: {family.terms}.")
    subset_names = [requested_subset] if requested_subset else family.files
    subsets = {key: load_source(f"{prefix}/{key}", keep_canonical=True).splits for key in subset_names}
    origin = f"https://github.com/{family.repository} at commit {family.commit}"
    credit = f"Labelled by {family.credit}. From {origin}. Terms: {family.terms}."
    return publish_dataset(subsets, repo_id, family.task, credit, **options)
