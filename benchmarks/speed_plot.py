"""The plot of accuracy against speed. `result_tables.py` draws it."""

import json
from pathlib import Path
from statistics import fmean

from experiments.plots import create_figure, save_figure
from experiments.summary import scale_score

TASKS = {"f1": "aste", "accuracy": "asc", "rmse_va": "dimasr"}
SPAN_PAIR = {"SpanPair base": "span_pair/{}/base", "SpanPair fast": "span_pair/{}/fast"}
# No one benchmark has a run of every method. Each panel: its benchmark, metric, unit, and each system's runs.
PANELS = [
    (
        "aste-v2/14res",
        "f1",
        "sentences",
        SPAN_PAIR | {"DASTER": "daster/{}/cpu", "FSSI, on gts": "fssi/gts/14res/tuned-short"},
    ),
    ("aste-v2/15res", "f1", "sentences", SPAN_PAIR | {"LM-SODP": "lm_sodp/{}/cpu-more"}),
    ("semeval14/laptop", "accuracy", "aspects", SPAN_PAIR | {"MT-CPL": "mt_cpl/{}/cpu"}),
    (
        "dimasr/laptop",
        "rmse_va",
        "aspects",
        {"SpanPair": "span_pair/{}/own-data-short", "QuadAI": "quadai/{}/cpu-more"},
    ),
]


def _read_record(file: Path) -> dict:
    return json.loads(file.read_text(encoding="utf-8"))


def _get_best_rate(results: Path, system: str, metric: str) -> float:
    """On the system's fastest backend."""
    name, task = system.partition(",")[0].removeprefix("SpanPair "), TASKS[metric]
    records = map(_read_record, results.glob(f"speed/interfaces/{name}-{task}-*.json"))
    return max(record["items"] / record["seconds"]["rows"] for record in records)


def collect_points(results: Path) -> list[dict[str, list[float]]]:
    """For each panel, each system's rate and score."""
    panels = []
    for benchmark, metric, _, systems in PANELS:
        panels.append({})
        for system, directory in systems.items():
            score = fmean(
                _read_record(file)["test"][metric]
                for file in results.glob(f"{directory.format(benchmark)}/seed-*.json")
            )
            panels[-1][system] = [
                round(_get_best_rate(results, system, metric), 2),
                round(scale_score(score, metric), 4),
            ]
    return panels


def draw_plot(panels: list[dict[str, list[float]]], path: Path) -> None:
    figure = create_figure(9, 6)
    for axes, (benchmark, metric, unit, _), systems in zip(figure.subplots(2, 2).flat, PANELS, panels, strict=True):
        for system, point in systems.items():
            axes.scatter(*point, color="#0b63b6" if system.startswith("SpanPair") else "#6b6b6b", zorder=2)
            offset = (0, -14 if system.startswith("FSSI") else 7)
            axes.annotate(system, point, xytext=offset, textcoords="offset points", ha="center", fontsize=9)
        axes.set(title=benchmark, xscale="log", xlim=(0.3, 3000), xlabel=f"{unit} a second", ylabel=f"test {metric}")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.margins(y=0.3)
        axes.grid(color="#e4e4e4")
        axes.spines[["top", "right"]].set_visible(False)
        if metric == "rmse_va":
            axes.invert_yaxis()
            axes.set_ylabel("test rmse_va, lower is better")
    save_figure(figure, path, json.dumps(panels))
