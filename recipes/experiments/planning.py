"""The missing runs of a table, and estimates of their duration."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from statistics import median
from typing import NamedTuple

from experiments.tables import Cell
from hf_absa.data.benchmarks import load_benchmark
from hf_absa.training.settings import Settings


class Run(NamedTuple):
    cell: Cell
    seed: int

    @property
    def arguments(self) -> tuple[str, ...]:
        """The recipe script and its flags."""
        script = os.path.relpath(self.cell.recipes_directory / f"train_{self.cell.method}.py")
        return script, *self.cell.flags, *(("--seed", str(self.seed)) if self.seed != self.cell.settings.seed else ())

    @property
    def directory(self) -> Path:
        return self.cell.settings.model_copy(update={"seed": self.seed}).get_run_directory(self.cell.method)


def find_missing_runs(cells: Iterable[Cell], seed_count: int) -> list[Run]:
    """Return the unrecorded runs, with every cell's first seed before any second seed, so that a table fills evenly."""
    ranked_runs = [(rank, Run(cell, seed)) for cell in cells for rank, seed in enumerate(cell.get_seeds(seed_count))]
    runs = [run for _, run in sorted(ranked_runs, key=lambda pair: pair[0]) if run.seed not in run.cell.records()]
    return list({run.arguments: run for run in runs}.values())


def estimate_minutes(run: Run, all_cells: Sequence[Cell], on_gpu: bool) -> float | None:
    """Extrapolate from the time per training row of the method's most similar recorded runs on this device type."""
    minutes_per_row = defaultdict(list)
    for cell in all_cells:
        records = cell.records().values() if cell.method == run.cell.method else ()
        minutes = [record["minutes"] for record in records if record["hardware"].startswith("CPU") != on_gpu]
        if minutes and cell.flags == run.cell.flags:
            return median(minutes)
        if minutes and (row_count := _count_processed_rows(cell.settings)):
            similarity = cell.config_name == run.cell.config_name, cell.settings.encoder == run.cell.settings.encoder
            minutes_per_row[similarity].append(median(minutes) / row_count)
    row_count = _count_processed_rows(run.cell.settings)
    return median(minutes_per_row[max(minutes_per_row)]) * row_count if minutes_per_row and row_count else None


def _count_processed_rows(settings: Settings) -> float:
    """Return the rows read in all epochs, or 0 if the run trains nothing or reads a file that does not exist yet."""
    stages = settings.resolve_stages() if settings.stages else []
    row_count = 0.0
    for stage in stages:
        sizes = [source.weight * _count_training_rows(source.name) for source in stage.train]
        if not all(sizes):
            return 0
        row_count += stage.epochs * (settings.train_fraction if stage is stages[-1] else 1) * sum(sizes)
    return row_count


@cache
def _count_training_rows(name: str) -> int:
    return 0 if name.endswith(".jsonl") and not Path(name).is_file() else len(load_benchmark(name)["train"])
