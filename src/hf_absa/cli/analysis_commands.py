"""The commands that read reviews: `analyze` and `report`."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

from typer import Argument, Context, Option, Typer

from hf_absa.cli.options import Device, Encoding, Sheet, TextColumn, get_options
from hf_absa.cli.summary import format_report_summary, format_summary
from hf_absa.cli.terminal import print_line, print_note
from hf_absa.errors import InvalidValueError

if TYPE_CHECKING:
    from hf_absa.analysis.sentence_cache import Predictor

#: The tasks that extract aspects and assign each a polarity.
Task = Literal["aste", "aesc", "tasd", "asqp", "acos"]
Format = Literal["csv", "tsv", "json", "jsonl", "parquet", "xlsx", "text"]

_COLUMN_OPTIONS = ("text_column", "complaint_column", "praise_column")
_REPORT_OPTIONS = ("by", "date_column", "date_order", "rating_column", "groups", "scripts", "title")
By = Annotated[str | None, Option(metavar="COLUMN", help="Report: compare this column's values, such as products.")]
DateColumn = Annotated[str | None, Option(metavar="COLUMN", help="Report: the dates for trends.")]
DateOrder = Annotated[Literal["dmy", "mdy", "ymd"] | None, Option(help="Report: the field order of ambiguous dates.")]
RatingColumn = Annotated[str | None, Option(metavar="COLUMN", help="Report: the star ratings.")]
Topics = Annotated[
    str | None,
    Option(metavar="FILE|auto|none", help="The topics: listed in FILE, or discovered (default of analyze --report)."),
]
TopicLlm = Annotated[str | None, Option(metavar="LLM", help="A language model that names the discovered topics.")]
Groups = Annotated[Path | None, Option(metavar="FILE", help="Report: aspect groups (default: PAGE_STEM.groups.csv).")]
Scripts = Annotated[list[str] | None, Option(metavar="NAME ...", help="Report: the model's scripts (default: Latin).")]
Title = Annotated[str | None, Option(metavar="TEXT", help="Report: the page's heading.")]

app = Typer()


@app.command("analyze")
def run_analyze(
    context: Context,
    files: Annotated[
        list[str], Argument(metavar="FILE", help="Files, a glob, - for standard input, or a Hub dataset (org/name).")
    ],
    text_column: Annotated[
        list[str] | None, Option(metavar="NAME", help="A column of texts; can be repeated (default: detected).")
    ] = None,
    complaint_column: Annotated[
        list[str] | None, Option(metavar="NAME", help="A column that asks for complaints; can be repeated.")
    ] = None,
    praise_column: Annotated[
        list[str] | None, Option(metavar="NAME", help="A column that asks for praise; can be repeated.")
    ] = None,
    format: Annotated[Format | None, Option(help="text is one review per line (default: by FILE's suffix).")] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    split: Annotated[str | None, Option(metavar="NAME", help="The split of a Hub dataset that has several.")] = None,
    output: Annotated[
        Path | None, Option(metavar="OUT", help="A .jsonl, .parquet, .csv or .xlsx file (default: STEM.tuples.jsonl).")
    ] = None,
    report: Annotated[Path | None, Option(metavar="PAGE", help="Also write a report to this .html file.")] = None,
    label_studio: Annotated[Path | None, Option(help="Also write rows to label next to this .json file.")] = None,
    uncertain: Annotated[int, Option(metavar="N", help="The number of rows for --label-studio.")] = 100,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace outputs, or a different unfinished run.")] = False,
    model: Annotated[
        str | None, Option(help="base, fast, multilingual, a Hub id or a directory (default: by each row's language).")
    ] = None,
    task: Annotated[Task | None, Option(help="The elements to extract (default: the model's first task).")] = None,
    backend: Annotated[Literal["onnx", "torch"] | None, Option(help="Default: the fastest for the device.")] = None,
    device: Device = None,
    implicit: Annotated[
        bool | None, Option(help="Keep tuples with an implicit aspect or opinion (default: if the model has them).")
    ] = None,
    topics: Topics = None,
    topic_llm: TopicLlm = None,
    by: By = None,
    date_column: DateColumn = None,
    date_order: DateOrder = None,
    rating_column: RatingColumn = None,
    groups: Groups = None,
    scripts: Scripts = None,
    title: Title = None,
) -> None:
    """Extract the sentiment tuples of each review in a file.

    Write each row of FILE with its tuples, and print the top praise and complaints. Run the same command again to
    resume an interrupted run.
    """
    from hf_absa.analysis.job import analyze_file
    from hf_absa.files import validate_output_path
    from hf_absa.io.multiple_files import expand_sources

    load_predictor: Callable[[], Predictor]
    load_predictor = partial(_load_predictor, task, implicit, model=model, backend=backend, device=device)
    if "LOCAL_RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1:
        from hf_absa.analysis import distributed

        is_main_process = context.with_resource(distributed.join_process_group())
        if not is_main_process:
            return distributed.serve_predictions(load_predictor)
        load_predictor = partial(distributed.DistributedPredictor, load_predictor)

    report_file, report_options = None, get_options(context, *_REPORT_OPTIONS)
    if report:
        from hf_absa.report.files import ReportFile

        report_file = ReportFile(report, **report_options)
    elif report_options:
        raise InvalidValueError(f"`{next(iter(report_options))}` applies only to a report. Add --report report.html.")
    output = output or Path(f"{_get_output_stem(files)}.tuples.jsonl")
    if label_studio:
        if label_studio.suffix.lower() != ".json" or uncertain < 1:
            raise InvalidValueError("--label-studio takes a .json file, and --uncertain a number above 0.")
        validate_output_path(label_studio, overwrite=overwrite, sources=expand_sources(files))
    options = get_options(context, *_COLUMN_OPTIONS, "format", "encoding", "sheet", "split", "overwrite")
    options |= get_options(context, "topics", "topic_llm")
    summary = analyze_file(files, output, load_predictor, report=report_file, on_note=print_note, **options)
    for line in format_summary(summary, model):
        print_line(line)
    print_line(f"Wrote {output}" + (f" and {report}" if report else ""))
    if label_studio:
        from hf_absa.data.formats.label_studio_tasks import read_candidates, write_uncertain_tasks

        row_count = write_uncertain_tasks(label_studio, read_candidates(output, summary.text_columns), uncertain)
        print_line(f"Wrote the {row_count:,} rows to label next to {label_studio}")


@app.command("report")
def run_report(
    context: Context,
    file: Annotated[Path, Argument(metavar="FILE", help="A .jsonl, .parquet, .csv or .xlsx output of analyze.")],
    output: Annotated[Path | None, Option("--output", "--report", metavar="PAGE", help="Default: STEM.html.")] = None,
    text_column: TextColumn = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace PAGE if it exists.")] = False,
    topics: Topics = None,
    topic_llm: TopicLlm = None,
    by: By = None,
    date_column: DateColumn = None,
    date_order: DateOrder = None,
    rating_column: RatingColumn = None,
    groups: Groups = None,
    scripts: Scripts = None,
    title: Title = None,
) -> None:
    """Write an HTML report from the output of analyze, without extracting its tuples again."""
    from hf_absa.report.files import ReportFile, load_report
    from hf_absa.topics.selection import select_topics

    report_file = ReportFile(output or f"{file.stem}.html", **get_options(context, *_REPORT_OPTIONS))
    report_file.validate_paths(overwrite=overwrite, sources=[file])
    selection = select_topics(topics, topic_llm)
    report = load_report(file, text_column=text_column, topics=selection or topics, **report_file.options)
    if selection:
        selection.save_discovered(report_file.path.with_suffix(""), print_note)
    report_file.write(report, overwrite=overwrite, on_note=print_note)
    for line in format_report_summary(report):
        print_line(line)
    print_line(f"Wrote {report_file.path}")


def _get_output_stem(files: list[str]) -> str:
    from hf_absa.io.compression import remove_compression_suffix
    from hf_absa.io.multiple_files import is_single_source
    from hf_absa.io.tables import STANDARD_INPUT

    if not is_single_source(files):
        return "combined"
    return "stdin" if files[0] == STANDARD_INPUT else remove_compression_suffix(Path(files[0])).stem.replace(":", "-")


def _load_predictor(task: str | None, implicit: bool | None, **options: str | None) -> "Predictor":
    from hf_absa.loading import load_predictor

    pipeline = load_predictor(task or get_args(Task), **options)
    return partial(pipeline, implicit=bool(pipeline.model.config.implicit_terms) if implicit is None else implicit)
