"""Plots of recorded runs, as SVG files."""

from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from experiments.summary import load_row_scores
from experiments.tables import Table
from hf_absa.errors import import_extra


def create_figure(width: float, height: float) -> Any:
    return import_extra("matplotlib.figure", "tables").Figure(figsize=(width, height), layout="constrained")


def save_figure(figure: Any, path: Path, description: str) -> None:
    """Save `figure` as an SVG file whose bytes are reproducible."""
    with import_extra("matplotlib", "tables").rc_context({"svg.fonttype": "none", "svg.hashsalt": "hf_absa"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None, "Description": description})


def plot_sweep(table: Table, path: Path) -> bool:
    """Plot each benchmark's mean and standard deviation, and return whether the sweep has any recorded run."""
    values = table.sweep.values if table.sweep else []
    scores = [load_row_scores(table, row) for row in table.rows[: len(values)]]
    if not (table.sweep and any(map(any, scores))):
        return False
    figure = create_figure(6, 4)
    axes = figure.subplots()
    for index, benchmark in enumerate(table.benchmarks):
        points = [
            (value, [*seed_scores.values()])
            for value, row in zip(values, scores, strict=True)
            if (seed_scores := row[index])
        ]
        deviations = [stdev(seed_scores) if len(seed_scores) > 1 else 0 for _, seed_scores in points]
        means = [fmean(seed_scores) for _, seed_scores in points]
        axes.errorbar([value for value, _ in points], means, deviations, marker="o", capsize=3, label=benchmark)
    axes.set(title=table.title, xlabel=table.sweep.field, ylabel=f"test {table.metrics[0]}", xticks=values)
    axes.legend()
    save_figure(figure, path, table.title)
    return True
