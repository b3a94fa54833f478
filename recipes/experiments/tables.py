"""The schema of `recipes/tables/*.yaml`, and the recipe run that fills each cell of a table."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import Field, model_validator

from hf_absa.training.settings import Settings, StrictModel, parse_settings


class Row(StrictModel):
    name: str
    """The recipe's name in the results. A row that has only published scores may have any name."""
    config: str | None = None
    """The YAML file of its settings, with `{subset}` replaced by the benchmark's. If unset, the row is not run."""
    settings: dict[str, Any] = {}
    """Overrides of the settings in that file."""
    by_benchmark: dict[str, dict[str, Any]] = {}
    """Overrides for individual benchmarks."""
    only: list[str] | None = None
    """The benchmarks to run the row on. The default is all."""
    published: list[float | None] = []
    """The published score for each column, in the paper's unit."""


class Sweep(StrictModel):
    """One row for each value of a setting, and a plot of them."""

    field: str
    """A setting, or a field of the config as in `model.num_rounds`."""
    values: list[int | float]
    row: Row
    """The template for the rows. Its name is the prefix of their names."""
    published: list[list[float | None]] = []
    """The published scores for each of `values`."""

    def build_rows(self) -> list[Row]:
        setting, _, config_field = self.field.partition(".")
        return [
            self.row.model_copy(
                update={
                    "name": f"{self.row.name}-{value}",
                    "settings": _merge_settings(
                        self.row.settings, {setting: {config_field: value} if config_field else value}
                    ),
                    "published": self.published[index] if self.published else [],
                }
            )
            for index, value in enumerate(self.values)
        ]


class Table(StrictModel):
    name: str
    title: str
    method: str
    recipes_directory: Path
    """The directory that contains the recipe scripts and `configs`."""
    benchmarks: list[str] = Field(min_length=1)
    metrics: list[str] = ["f1"]
    """The table has one column for each pair of a metric and a benchmark."""
    settings: dict[str, Any] = {}
    """Overrides for all rows and benchmarks."""
    by_benchmark: dict[str, dict[str, Any]] = {}
    """Overrides for individual benchmarks, applied to all rows."""
    rows: list[Row] = []
    """The baseline of the paired test is the first of the rows with the most recorded cells."""
    sweep: Sweep | None = None

    @model_validator(mode="after")
    def _expand_sweep(self) -> Self:
        self.rows = [*(self.sweep.build_rows() if self.sweep else ()), *self.rows]
        for row in self.rows:
            if len(row.published) not in (0, len(self.columns)):
                raise ValueError(f"{row.name} needs a published score, or null, for all {len(self.columns)} columns")
        return self

    @property
    def columns(self) -> list[tuple[str, str]]:
        return [(benchmark, metric) for metric in self.metrics for benchmark in self.benchmarks]

    def make_cell(self, row: Row, benchmark: str) -> "Cell | None":
        """Return the cell, or `None` if `row` defines no run on `benchmark`."""
        if not row.config or benchmark not in (row.only or self.benchmarks):
            return None
        config_name = row.config.format(subset=benchmark.rpartition("/")[2])
        overrides = _merge_settings(
            self.settings, self.by_benchmark.get(benchmark, {}), row.settings, row.by_benchmark.get(benchmark, {})
        )
        cell = Cell(self.method, self.recipes_directory, row.name, benchmark, config_name, overrides)
        return cell if benchmark in (source.name for source in cell.settings.test) else None

    def cells(self) -> list["Cell"]:
        return [cell for row in self.rows for benchmark in self.benchmarks if (cell := self.make_cell(row, benchmark))]


@dataclass(frozen=True)
class Cell:
    """One recipe's scores on one benchmark. A recipe with several test datasets fills several cells with one run."""

    method: str
    recipes_directory: Path
    name: str
    benchmark: str
    config_name: str
    overrides: dict[str, Any]

    @cached_property
    def flags(self) -> list[str]:
        default = parse_settings(self._config_file, [])
        values = {"name": self.name} if self.name != default.name else {}
        if default.benchmark and self.benchmark not in (source.name for source in default.test):
            values["benchmark"] = self.benchmark
        flags = ["--config", self.config_name]
        for key, value in (values | self.overrides).items():
            text = yaml.safe_dump(value, default_flow_style=True, width=10**6).removesuffix("...\n").strip()
            flags += [f"--{key.replace('_', '-')}", value if isinstance(value, str) else text]
        return flags

    @cached_property
    def settings(self) -> Settings:
        return parse_settings(self._config_file, self.flags)

    @property
    def _config_file(self) -> Path:
        return self.recipes_directory / "configs" / self.method / f"{self.config_name}.yaml"

    def get_seeds(self, count: int) -> list[int]:
        """Return the first `count` multiples of the recipe's seed: 1, 2, 3, or 5, 10, 15 if the paper uses those."""
        return [self.settings.seed * step for step in range(1, count + 1)]

    def records(self) -> dict[int, dict[str, Any]]:
        """Load the records that have test scores, by seed."""
        files = self.settings.get_record_directory(self.method, self.benchmark).glob("seed-*.json")
        records = {int(file.stem.removeprefix("seed-")): json.loads(file.read_text("utf-8")) for file in files}
        return {seed: record for seed, record in sorted(records.items()) if record["test"]}


def load_tables(recipes_directory: Path) -> dict[str, Table]:
    """Load the tables in `recipes/tables/<method>.yaml`, by name."""
    return {
        name: Table(name=name, method=file.stem, recipes_directory=recipes_directory, **fields)
        for file in sorted((recipes_directory / "tables").glob("*.yaml"))
        for name, fields in yaml.safe_load(file.read_text(encoding="utf-8-sig")).items()
    }


def _merge_settings(*layers: dict[str, Any]) -> dict[str, Any]:
    merged = {key: value for layer in layers for key, value in layer.items()}
    model = {key: value for layer in layers for key, value in layer.get("model", {}).items()}
    return merged | ({"model": model} if model else {})
