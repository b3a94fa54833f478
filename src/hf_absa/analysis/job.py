"""Run a model over a table of reviews, in constant memory and resumably."""

from collections.abc import Callable
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from hf_absa.analysis.checkpoint import AnalysisCheckpoint
from hf_absa.analysis.column_prediction import ColumnPredictor
from hf_absa.analysis.fingerprint import compute_fingerprint
from hf_absa.analysis.sentence_cache import Predictor
from hf_absa.analysis.topic_assignment import assign_topics
from hf_absa.batching import batch_by_size
from hf_absa.files import explain_write_errors, validate_output_path
from hf_absa.io.columns import format_choices
from hf_absa.io.multiple_files import Sources, expand_sources
from hf_absa.io.output import SPREADSHEET_SUFFIXES, TUPLE_KEYS, OutputTable, Results
from hf_absa.io.reviews import ColumnNames, ReviewFile
from hf_absa.io.tables import get_writer
from hf_absa.report.summary import Summary
from hf_absa.topics.selection import AUTO, TopicsOption, select_topics

if TYPE_CHECKING:
    from hf_absa.llm import LanguageModel
    from hf_absa.report.files import ReportFile

# The pipeline sorts each call's sentences by length, so larger chunks need less padding.
CHUNK_ROWS = 2000
CHUNK_CHARACTERS = 500_000


def analyze_file(
    path: Sources,
    output: str | Path,
    load_predictor: Callable[[], Predictor],
    *,
    text_column: ColumnNames = None,
    overwrite: bool = False,
    report: "ReportFile | None" = None,
    topics: "TopicsOption | None" = None,
    topic_llm: "str | LanguageModel | None" = None,
    on_note: Callable[[str], object] = lambda message: None,
    progress: bool = True,
    **options: Any,
) -> Summary:
    """Write each row of `path` to `output` with its language and its tuples. The same call resumes an interrupted run.

    Args:
        path: A table of reviews, as for `open_table`. Several tables, or a glob pattern, add a column `source_file`.
        output: The file to write: `.jsonl`, `.parquet`, `.csv` or `.xlsx`.
        load_predictor: Returns the predictor, as in `lambda: pipeline("aste")`. Loading is slow, so it is called
            only after the output path and every row are validated.
        text_column: The column of reviews, or several columns. By default, detected from the column names.
        overwrite: Whether to replace an existing output, or an unfinished run with a different input or model.
        report: An HTML report to write as well.
        topics: A topics file, a list of `Topic`s or names, `auto` to discover them, or `none`. The default is `auto`
            with a `report`, unless that has a groups file or the model predicts categories.
        topic_llm: A language model that names the discovered topics.
        on_note: Receives a message about each assumption, skipped row and resumed run.
        progress: Whether to show progress bars on standard error.
        options: `complaint_column` and `praise_column`, text columns whose question sets the polarity; and `format`,
            `encoding`, `sheet` and `split`, passed to `open_table`.

    Returns:
        The counts of rows, aspects and opinions.

    Raises:
        InvalidValueError: If the input or the output path is invalid, or an unfinished run has another fingerprint.
        FileExistsError: If an output exists and `overwrite` is false, or another process is writing it.
    """
    output, sources = Path(output), expand_sources(path)
    write_table = get_writer(output)
    settings_files = [report.options["groups"] if report else None, topics if isinstance(topics, str | Path) else None]
    validate_output_path(output, overwrite=True, sources=[*sources, *settings_files])
    is_default_auto = topics is None and report is not None and not report.groups_source
    selection = select_topics(AUTO if is_default_auto else topics, topic_llm)
    # Renaming onto a symbolic link would replace the link and leave its target stale.
    target = output.resolve()
    with AnalysisCheckpoint(target) as checkpoint:

        def can_overwrite(file: Path) -> bool:
            return overwrite or checkpoint.has_published(file)

        validate_output_path(output, overwrite=can_overwrite(target), sources=sources)
        if report:
            report.validate_paths(overwrite=can_overwrite(report.path), sources=[*sources, output])
        reviews = ReviewFile(path, text_column, **options)
        if output.suffix.lower() in SPREADSHEET_SUFFIXES:
            reviews.validate_spreadsheet_limits()
        if report:
            report.validate_columns(reviews)
        for message in reviews.log_messages:
            on_note(message)

        predict = load_predictor()
        checkpoint.resume_run(reviews, compute_fingerprint(predict), overwrite, on_note)
        try:
            _predict_remaining_rows(checkpoint, reviews, predict, progress)
            predicted_keys = (key for result in checkpoint.iter_results() for item in result.tuples for key in item)
            tuple_keys = list(dict.fromkeys(chain(TUPLE_KEYS, predicted_keys)))
            read_results = checkpoint.iter_results

            def iter_results(description: str) -> Results:
                results = zip(reviews, read_results(), strict=True)
                row_count, is_hidden = reviews.num_rows, not progress
                return tqdm(results, description, row_count, leave=False, unit=" rows", delay=2, disable=is_hidden)

            if is_default_auto and topic_llm is None and "category" in tuple_keys:
                selection = None
            topic_names = selection.get_requested_names() if selection else None
            if selection:
                read_results = assign_topics(selection, reviews, iter_results, checkpoint.temporary_directory / "rows")
                selection.save_discovered((report.path if report else output).with_suffix(""), on_note)
                tuple_keys.append("topic")
            summary = Summary()
            summary.text_columns = reviews.text_columns
            results = _update_summary(summary, reviews, iter_results("Writing"))
            temporary_path = checkpoint.temporary_directory / "output"
            with explain_write_errors(output):
                write_table(temporary_path, OutputTable(reviews.reader, reviews.column_types, tuple_keys, results))
            checkpoint.record_published(temporary_path)
            # Another process may have created the file during the run.
            validate_output_path(output, overwrite=can_overwrite(target), sources=sources)
            temporary_path.replace(target)
            if report:
                content = report.build(reviews, iter_results("Reporting"), topic_names)
                summary.report = content
                overwrite = can_overwrite(report.path)
                with explain_write_errors(report.path):
                    report.write(
                        content, overwrite=overwrite, on_note=on_note, before_rename=checkpoint.record_published
                    )
            elif unmatched := summary.find_unmatched(topic_names or ()):
                on_note(f"Topics that match no review: {format_choices(unmatched)}.")
        except BaseException:
            if checkpoint.row_count:
                on_note(f"{checkpoint.row_count:,} rows are saved in {checkpoint.path}. Repeat the command to resume.")
            raise
    return summary


def _predict_remaining_rows(
    checkpoint: AnalysisCheckpoint, reviews: ReviewFile, predict: Predictor, progress: bool
) -> None:
    predict_rows = ColumnPredictor(predict, reviews)
    process_count = getattr(predict, "num_processes", 1)
    start, total = checkpoint.row_count, reviews.num_rows
    max_rows, max_characters = CHUNK_ROWS * process_count, CHUNK_CHARACTERS * process_count
    # Rows finish in chunks, so only the overall mean rate (`smoothing=0`) gives a stable remaining time.
    with tqdm(desc="Analyzing", total=total, initial=start, unit=" rows", smoothing=0, disable=not progress) as bar:
        for chunk in batch_by_size(islice(reviews, start, None), lambda row: row.size, max_rows, max_characters):
            checkpoint.append_results(chunk, predict_rows(chunk))
            bar.update(len(chunk))


def _update_summary(summary: Summary, reviews: ReviewFile, results: Results) -> Results:
    """Yield `results`, adding each to `summary`."""
    for row, result in results:
        unsupported_language = result.language if result.is_supported is False else None
        is_blank = not "".join(reviews.get_texts(row).values()).strip()
        summary.add(result.tuples, is_blank=is_blank, unsupported_language=unsupported_language)
        yield row, result
