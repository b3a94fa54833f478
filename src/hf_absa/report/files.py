"""Load a report from a saved output, and write a report with its groups file."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from hf_absa.errors import InvalidValueError
from hf_absa.files import validate_output_path, write_atomically
from hf_absa.io.cells import format_cell
from hf_absa.io.output import Results
from hf_absa.io.reviews import ReviewFile
from hf_absa.io.saved_output import SavedOutput, SavedRow
from hf_absa.report.columns import CellParser, resolve_columns
from hf_absa.report.data_frames import DataFrameReader
from hf_absa.report.groups import read_groups, write_groups
from hf_absa.report.ingestion import compile_script_pattern, is_valid_tuple
from hf_absa.report.page import Report
from hf_absa.report.tables import DEFAULT_SCRIPTS, build_report
from hf_absa.topics import Review
from hf_absa.topics.selection import TopicSelection, TopicsOption, select_topics


def load_report(
    path: str | Path | pd.DataFrame,
    *,
    text_column: str | None = None,
    topics: TopicsOption | TopicSelection | None = None,
    **options: Any,
) -> Report:
    """Return the `Report` on the output of `analyze`. No model is run unless `topics` are assigned.

    Args:
        path: A `.jsonl`, `.parquet`, `.csv` or `.xlsx` file, or a DataFrame with the columns of one. A column of
            reviews and a column `tuples` with a pipeline's results are sufficient.
        text_column: The column of reviews. The default is the one that matches the tuples' offsets.
        by: A column whose values are compared.
        date_column: A column of dates, for the trends.
        date_order: `dmy`, `mdy` or `ymd`, if the dates are ambiguous.
        rating_column: A column of ratings, for the effect of each topic on the rating.
        topics: A topics file, a list of `Topic`s or names, `auto` to discover them, or `none` to report by aspect.
            By default, the tuples keep their topics. `path` is not modified.
        groups: A table with the columns `aspect` and `group`, which overrides the automatic groups. Without
            `topics`, it also takes precedence over the tuples' topics and categories.
        scripts: The Unicode scripts that the model supports, by default Latin. Used if `language_supported` is null.
        title: The page's heading.

    Raises:
        InvalidValueError: An option, a column, a date, a tuple or the groups file is invalid.
    """
    saved = SavedOutput(DataFrameReader(path) if isinstance(path, pd.DataFrame) else Path(path), text_column)

    def get_review(row: SavedRow) -> Review:
        texts = {name: format_cell(row.columns.get(name)) for name in saved.text_columns}
        # A tuple that does not match its text gets no topic, and `build_report` raises an error for it.
        return Review(texts, [item for item in row.tuples if is_valid_tuple(texts, item)], row.language)

    rows: Iterable[SavedRow] = saved
    if selection := topics if isinstance(topics, TopicSelection) else select_topics(topics):
        rows = selection.create_assigner(map(get_review, saved)).assign_rows(saved, get_review)
        options["topic_names"] = selection.get_requested_names()
    elif topics is not None:
        rows = map(_remove_topics, saved)
    return build_report(saved.source, saved.names, saved.text_columns, rows, **options)


def _remove_topics(row: SavedRow) -> SavedRow:
    return row._replace(tuples=[{key: value for key, value in item.items() if key != "topic"} for item in row.tuples])


class ReportFile:
    """The output `path` of a report, with the `options` of `load_report`.

    A report by aspect without `groups` reads `STEM.groups.csv` in the page's directory, or creates that file.
    """

    def __init__(self, path: str | Path, **options: Any) -> None:
        self.path = Path(path)
        if self.path.suffix.lower() not in (".html", ".htm"):
            raise InvalidValueError(f"{self.path}: the name of a report must end in .html.")
        self._groups_path = self.path.with_suffix(".groups.csv")
        default_groups = self._groups_path if self._groups_path.exists() else None
        self.options: dict[str, Any] = options | {"groups": options.get("groups"), "default_groups": default_groups}
        #: The groups file that a report by aspect reads.
        self.groups_source: str | Path | None = options.get("groups") or default_groups

    def validate_paths(self, *, overwrite: bool, sources: Sequence[str | Path]) -> None:
        """Validate the paths and the options, so that errors are raised before inference."""
        validate_output_path(self.path, overwrite=overwrite, sources=sources)
        if any(Path(source).resolve() == self._groups_path.resolve() for source in sources):
            raise InvalidValueError(f"{self._groups_path}: this is the report's groups file. Choose another name.")
        compile_script_pattern(self.options.get("scripts", DEFAULT_SCRIPTS))
        if self.groups_source:
            read_groups(Path(self.groups_source))

    def validate_columns(self, reviews: ReviewFile) -> None:
        """Validate the columns, the dates and the ratings of `reviews`."""
        source = reviews.reader.source
        columns = resolve_columns(source, list(reviews.column_types), reviews.text_columns, self.options)
        if columns.date or columns.rating:
            parser = CellParser(source, columns, self.options.get("date_order"))
            for row_number, row in enumerate(reviews, 1):
                parser.parse_row(row_number, row.columns)
            parser.finish()

    def build(self, reviews: ReviewFile, results: Results, topic_names: Sequence[str] | None = None) -> Report:
        """Build the report from the results of a completed run."""
        rows = (
            SavedRow(i, row.columns | reviews.get_texts(row), *result) for i, (row, result) in enumerate(results, 1)
        )
        names = list(reviews.column_types)
        source = reviews.reader.source
        return build_report(source, names, reviews.text_columns, rows, topic_names=topic_names, **self.options)

    def write(
        self,
        report: Report,
        *,
        overwrite: bool = False,
        on_note: Callable[[str], object] = lambda note: None,
        before_rename: Callable[[Path], object] = lambda path: None,
    ) -> None:
        """Write the page atomically, and the groups file if none exists. `before_rename` gets the temporary path."""
        with write_atomically(self.path.resolve()) as temporary_path:
            temporary_path.write_text(report.to_html(), encoding="utf-8", errors="replace", newline="\n")
            validate_output_path(self.path, overwrite=overwrite, sources=[])
            before_rename(temporary_path)
        for note in report.notes:
            on_note(note)
        if report.grouping != "aspect":
            return
        if self.groups_source:
            on_note(f"Aspects are grouped as in {self.groups_source}.")
        elif not self._groups_path.exists():
            write_groups(self._groups_path, report.groups)
            on_note(f"To regroup aspects, edit {self._groups_path}, and run `hf-absa report` for the same page.")
