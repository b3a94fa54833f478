"""Rewrite the tables and the plot in `docs/` from the runs recorded in `results/`."""

import json
import re
import sys
from pathlib import Path
from statistics import fmean, median

sys.path.append(str(Path(__file__).parents[1] / "recipes"))

import speed_plot

from experiments import summary
from experiments.tables import load_tables

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PLOT = ROOT / "docs" / "accuracy_and_speed.svg"
# A table is between `<!-- table: NAME -->` and `<!-- end -->`. NAME is one in `recipes/tables`, or a key of
# `OTHER_TABLES` with its arguments.
TABLE = re.compile(r"(<!-- table: (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
TABLES = load_tables(ROOT / "recipes")


def read_records(pattern: str) -> dict[Path, dict]:
    return {file: json.loads(file.read_text(encoding="utf-8")) for file in sorted((ROOT / "results").glob(pattern))}


def format_metric(value: float, metric: str = "") -> str:
    return summary.show(summary.scale_score(value, metric), metric)


def build_unseen_rows() -> list[list[str]]:
    titles = {"overlap_precision": "Precision", "overlap_recall": "Recall", "overlap_f1": "F1"}
    titles |= {"false_alarm_rate": "False positives", "implicit_f1": "F1 with no aspect"}
    runs = {
        file.parent.name: run.get("unseen") for file, run in read_records("span_pair/dmaste/book/*/seed-1.json").items()
    }
    rows = (
        [f"`{name}`", *(format_metric(entry["scores"][key]) for key in titles)] for name, entry in runs.items() if entry
    )
    return [["Book and grocery together", *titles.values()], *rows]


def build_speed_rows(name: str) -> list[list[str]]:
    [rates] = (record["rates"] for record in read_records(f"speed/{name}.json").values())
    rows = [["System", "Sentences per second, median", "Range", "Times the baseline"]]
    for system, values in rates.items():
        middle, ratio = median(values), median(values) / median(rates["baseline"])
        rows.append([system, f"{middle:,.1f}", f"{min(values):,.1f} to {max(values):,.1f}", f"{ratio:.1f}"])
    return rows


def build_interface_rows() -> list[list[str]]:
    steps = {"import": "Import", "first_call": "First call", "short": "One sentence"}
    steps |= {"words_1000": "1,000 words", "words_5000": "5,000 words", "rows": "Pipeline", "command": "Command"}
    rows = [["Model", "Task", "Backend", "Rows", *steps.values(), "Peak MiB"]]
    for entry in sorted(read_records("speed/interfaces/*.json").values(), key=lambda record: record["name"].lower()):
        seconds = (f"{entry['seconds'][step]:.{3 if step == 'short' else 1}f}" for step in steps)
        rows.append(
            [
                entry["name"],
                f"`{entry['task']}`",
                entry["backend"],
                f"{entry['rows']:,}",
                *seconds,
                f"{entry['peak_mib']:,}",
            ]
        )
    return rows


def build_dev_report_rows(folder: str, *metrics: str) -> list[list[str]]:
    """What one run measured on validation data."""
    rows = [["Validation", *(f"`{metric}`" for metric in metrics)]]
    for record in read_records(f"{folder}/seed-1.json").values():
        for name, scores in record["dev_report"]["scores"].items():
            rows.append(
                [name, *(format_metric(scores[metric], metric) if metric in scores else "-" for metric in metrics)]
            )
    return rows


def build_prompt_search_rows() -> list[list[str]]:
    rows = [["Polarity prompt", "Gap reward", "Accuracy", "Random prompts that beat it"]]
    records = read_records("lm_sodp/prompt_search/*.json")

    def build_row(name: str, scores: dict, last: str) -> list[str]:
        return [name, f"{scores['reward']:.2f}", format_metric(scores["accuracy"]), last]

    for file, record in records.items():
        learned, others = record["learned_prompt"], record["random_prompts"]["rewards"]
        rows.append(
            build_row(
                f"`{file.stem}`", learned, f"{sum(entry > learned['reward'] for entry in others)} of {len(others)}"
            )
        )
    return rows + [
        build_row("mean of the random ones", record["random_prompts"], "-") for record in [*records.values()][:1]
    ]


def build_learning_curve_rows() -> list[list[str]]:
    records = {
        (entry["system"], entry["domain"], entry["reviews"]): entry
        for entry in read_records("learning_curve/*.json").values()
    }
    columns = [(domain, size) for domain in ("book", "grocery") for size in (0, 50, 150)]
    lines = [
        ("hf-absa", "test", "aspect and polarity"),
        ("setfit", "test", "aspect and polarity"),
        ("hf-absa", "triplets", "triplets"),
    ]
    rows = [["F1, by labelled reviews", *(f"{domain} {size}" for domain, size in columns)]]
    for system, key, title in lines:
        matches = (records.get((system, *column)) for column in columns)
        missing = ("no model" if system == "setfit" and not size else "not run" for _, size in columns)
        rows.append(
            [
                f"{system}: {title}",
                *(
                    format_metric(entry[key]["f1"]) if entry else gap
                    for entry, gap in zip(matches, missing, strict=True)
                ),
            ]
        )
    return rows


def build_feedback_rows() -> list[list[str]]:
    titles = {"tuple_f1": "Tuple F1", "complaint_f1": "Complaint F1", "opinion_recall": "Opinion recall"}
    titles |= {"event_recall": "Event recall", "request_recall": "Request recall", "kind_accuracy": "Kind accuracy"}
    rows = [["Test set", "Model", *titles.values()]]
    for file, run in read_records("span_pair/feedback/*/*/seed-1.json").items():
        rows.append(
            [f"`{file.parts[-3]}`", f"`{file.parts[-2]}`", *(format_metric(run["test"][key]) for key in titles)]
        )
    return rows


def build_app_review_rows() -> list[list[str]]:
    rows = [["Percentage with a complaint", "Problem reports", "Feature requests", "Five stars, and neither"]]
    for file, run in read_records("app_reviews/*.json").items():
        rows.append(
            [
                f"`{file.stem}`",
                *(f"{format_metric(entry['share'])} of {entry['reviews']}" for entry in run["groups"].values()),
            ]
        )
    return rows


def build_headline_rows() -> list[list[str]]:
    """Return the README's table of the bundled models."""
    [rates] = (record["rates"] for record in read_records("speed/pipeline.json").values())
    rows = [["Bundled model", "Complaint F1", "Mean F1 on ASTE-V2", "Sentences per second", "Times the baseline"]]
    for name, language in (("base", "english"), ("fast", "english"), ("multilingual", "multilingual")):
        [feedback] = read_records(f"span_pair/feedback/{language}/{name}/seed-1.json").values()
        mean_f1 = fmean(run["test"]["f1"] for run in read_records(f"span_pair/aste-v2/*/{name}/seed-1.json").values())
        speeds = ["-", "-"]
        if measured_rates := rates.get(f"{name}, onnx"):
            speeds = [f"{median(measured_rates):,.0f}", f"{median(measured_rates) / median(rates['baseline']):.0f}"]
        scores = (f"{100 * score:.1f}" for score in (feedback["test"]["complaint_f1"], mean_f1))
        rows.append([f"`{name}`", *scores, *speeds])
    return rows


def build_serving_rows() -> list[list[str]]:
    rows = [["System", "Sentences per second, median", "Range", "Percentage of bulk", "CPU ms per sentence"]]
    for record in read_records("speed/serve.json").values():
        bulk_rate = median(record["throughput"]["bulk pipeline"]["rates"])
        for system, entry in record["throughput"].items():
            rate, span = median(entry["rates"]), f"{min(entry['rates']):,.0f} to {max(entry['rates']):,.0f}"
            rows.append(
                [system, f"{rate:,.0f}", span, f"{100 * rate / bulk_rate:.0f}", f"{median(entry['cpu_ms']):.1f}"]
            )
    return rows


def build_serving_load_rows() -> list[list[str]]:
    rows = [["Measurement", "Result"]]
    for record in read_records("speed/serve.json").values():
        lone, overload = record["lone_request"], record["overload"]
        memory, title = overload["memory_mib"], f"{overload['seconds']:.0f} seconds of overload"
        statuses = (f"{status}: {count:,}" for status, count in overload["status_counts"].items())
        rows += [
            ["One client: direct call, and request", f"{lone['call_ms']:.1f} and {lone['request_ms']:.1f} ms"],
            [
                "Their difference: median, and 95th percentile",
                f"{lone['overhead_ms']:.1f} and {lone['overhead_p95_ms']:.1f} ms",
            ],
            [f"{title}: responses by status", "; ".join(statuses)],
            ["Resident MiB at each quarter of it", ", ".join(f"{value:,}" for value in memory[:: len(memory) // 4])],
        ]
    return rows


def build_topic_rows() -> list[list[str]]:
    [record] = read_records("topics/accuracy.json").values()
    rows = [["Data", "Described topics, F1", "Discovered topics, AMI", "Number discovered"]]
    for name, scores in record["scores"].items():
        cells = (format_metric(scores[key]) if key in scores else "-" for key in ("described_f1", "discovered_ami"))
        rows.append([name.title(), *cells, str(scores["discovered_topics"])])
    return rows


OTHER_TABLES = {
    "topics": build_topic_rows,
    "serving": build_serving_rows,
    "serving_load": build_serving_load_rows,
    "headline": build_headline_rows,
    "feedback": build_feedback_rows,
    "app_reviews": build_app_review_rows,
    "unseen": build_unseen_rows,
    "speed": build_speed_rows,
    "interfaces": build_interface_rows,
    "dev_report": build_dev_report_rows,
    "prompt_search": build_prompt_search_rows,
    "learning_curve": build_learning_curve_rows,
}


def render_page(page: str) -> str:
    def render_table(match: re.Match[str]) -> str:
        name, *arguments = match[2].split()
        if name in TABLES:
            return match[1] + summary.summarize(summary.select_recorded_rows(TABLES[name])) + match[3]
        return match[1] + summary.markdown(OTHER_TABLES[name](*arguments)) + match[3]

    return TABLE.sub(render_table, page)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(render_page(page.read_text(encoding="utf-8")), encoding="utf-8")
    speed_plot.draw_plot(speed_plot.collect_points(ROOT / "results"), PLOT)
