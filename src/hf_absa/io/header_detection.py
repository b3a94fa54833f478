"""Detect the header row of a table, and the separator of a CSV or TSV file.

The header is identified by the name of the text column. Counting separators, as `csv.Sniffer` does, fails on the
commas in prose.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from hf_absa.errors import InputError
from hf_absa.io.columns import MissingColumnError, find_columns, format_choices, select_text_column
from hf_absa.io.header_rows import Header, Record, RepeatedHeaderFilter, build_header, repeats_earlier_header
from hf_absa.io.rows import InputFile, Reader
from hf_absa.schema import MAX_TEXT_LENGTH

SAMPLE_LINE_COUNT = 50
QUOTING_ADVICE = 'Enclose the cell in quotes, and double each quote inside it ("").'
_SEPARATORS = ",\t;|"
_EXCEL_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
#: Prevents an unclosed quote from loading the entire file into memory.
_MAX_CELL_LENGTH = 16 * MAX_TEXT_LENGTH
#: Maps a substring of a `csv.Error` message to its replacement.
_CSV_ERROR_REASONS = {
    "field limit": f"a cell has more than {_MAX_CELL_LENGTH:,} characters. Shorten it, or close its quote.",
    "end of data": f"a quote opens in this row and never closes. {QUOTING_ADVICE}",
    "expected after": f"a quote opens in this row and does not close at the end of a cell. {QUOTING_ADVICE}",
}


class RecordError(InputError):
    """The `csv` module rejected a row."""


class HeaderReader(Reader[InputFile]):
    """A reader whose column names come from a detected header row."""

    def __init__(self, file: InputFile, has_single_header: bool) -> None:
        super().__init__(file)
        self._has_single_header = has_single_header

    def resolve_name(self, requested: str) -> str:
        return self._header.resolve_name(requested) or requested

    def _create_header_filter(self) -> RepeatedHeaderFilter:
        return RepeatedHeaderFilter(self, self._header, self._has_single_header)

    def _apply_header(self, header: Header, text_column: str | None) -> None:
        """Set `text_column` and unique `names`. Trailing unnamed columns are padding, and are dropped."""
        self._header, names = header, header.names
        self.text_column = select_text_column(self.source, names, header.resolve_name(text_column))
        last_index = max(index for index, name in enumerate(names) if name or name == self.text_column)
        self.names = []
        for position, name in enumerate(names[: last_index + 1], 1):
            if name in self.names or (not name and name != self.text_column):
                reason = f"repeats the name {name!r}" if name else "has no name"
                name = f"{name or 'column'}_{position}"
                while name in names:
                    name += "_"
                self.log_messages.append(f"Column {position} {reason}; it is written as {name!r}.")
            self.names.append(name)
        if header.titles:
            first_title = header.titles[0].raw_lines[0].strip()[:60]
            self.log_messages.append(
                f"Using {self.unit} {header.record.line} as the header. "
                f"Skipped {len(header.titles)} title row(s), starting with {first_title!r}."
            )
        if header.subheaders:
            rows = f"{self.unit}s {header.record.line} to {header.last_record.line}"
            self.log_messages.append(f"Using {rows} as the header of a survey export. They are not reviews.")


def read_records(file: InputFile, start: int, stop: int | None = None, **dialect: Any) -> Iterator[Record]:
    """Parse the lines with indices from `start` to `stop`, passing `dialect` to `csv.reader`."""
    # The limit is global to the process, so it is never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_LENGTH))
    raw_lines: list[str] = []

    def capture_lines() -> Iterator[str]:
        for line in islice(file.read_lines(), start, stop):
            raw_lines.append(line)
            yield line

    line_number = start + 1
    try:
        for cells in csv.reader(capture_lines(), **dialect):
            yield Record(line_number, cells, raw_lines.copy())
            line_number += len(raw_lines)
            raw_lines.clear()
    except csv.Error as error:
        reason = next((reason for key, reason in _CSV_ERROR_REASONS.items() if key in str(error)), str(error))
        raise RecordError(file, reason, line_number) from error


def find_header(file: InputFile, text_column: str | None, has_single_header: bool = False) -> Header:
    """Find the widest sampled header that names the text column, across all candidate separators."""
    samples = _sample_records(file)
    candidates = [
        header._replace(separator=separator)
        for separator, records in samples.items()
        for header in find_header_candidates(records, text_column, has_single_header)
    ]
    if not candidates:
        raise MissingColumnError(file, infer_column_names(samples.values()), text_column)
    header = max(candidates, key=lambda item: (item.name_count, -item.record.line, len(item.record.cells)))
    if text_column is None and len(header.record.cells) == 1:
        _reject_possible_title(file, header.record, samples.values())
    first_records = samples[header.separator][len(header.titles) :][:2]
    return header._replace(has_space_after_separator=_has_space_after_separator(first_records, header.separator))


def find_header_candidates(records: list[Record], text_column: str | None, has_single_header: bool) -> Iterator[Header]:
    """Yield each header that names the text column and has only title rows above it."""
    max_title_count = 0
    for index, record in enumerate(records):
        # Otherwise a data row with the cell "review" would match, and the rows above it would be lost.
        if max_title_count < max(record.nonempty_count, 2):
            header = build_header(records, index, has_single_header)
            if find_columns(header.names, header.resolve_name(text_column)) and not repeats_earlier_header(header):
                yield header
            if header.subheaders:
                return
        max_title_count = max(max_title_count, record.nonempty_count)


def has_header(file: InputFile) -> bool:
    """Return whether `file` is a table rather than plain text. Raise an `InputError` if that is ambiguous."""
    advice = 'For a table, pass `text_column`. For one review per line, pass `format="text"`.'
    try:
        header = find_header(file, None)
    except RecordError:
        return False
    except MissingColumnError as error:
        if any(_is_tabular(records, separator) for separator, records in _sample_records(file).items()):
            reason = f"this may be a table with the columns {format_choices(error.names)}. {advice}"
            raise InputError(file, reason) from None
        return False
    if header.titles and not _is_tabular(_sample_records(file)[header.separator], header.separator):
        raise InputError(file, f"this line could be a header or a review. {advice}", header.record.line)
    return True


def infer_column_names(samples: Iterable[list[Record]]) -> list[str]:
    """Return the names in the first row that has the most frequent cell count, for error messages."""
    candidates = []
    for records in filter(None, samples):
        width = Counter(len(record.cells) for record in records).most_common(1)[0][0]
        rows = [record for record in records if len(record.cells) == width]
        first_row = next((record for record in rows if record.nonempty_count > 1), rows[0])
        candidates.append(build_header(records, records.index(first_row)))
    return [name for name in max(candidates, key=lambda header: header.name_count).names if name]


def _sample_records(file: InputFile) -> dict[str, list[Record]]:
    """Map each candidate separator to the non-empty records that it produces from the first lines."""
    first_line = next(file.read_lines(), "")
    if "\0" in first_line:
        raise InputError(file, "contains NUL bytes. If it is a text file, pass its `encoding`.", 1)
    declaration = _EXCEL_SEPARATOR_LINE.fullmatch(first_line)
    separators, start = (declaration[1], 1) if declaration else (_SEPARATORS, 0)
    samples = {}
    for separator in separators:
        records = read_records(file, start, SAMPLE_LINE_COUNT, delimiter=separator, skipinitialspace=True)
        samples[separator] = [record for record in records if record.nonempty_count]
    if not any(samples.values()):
        raise InputError(file, "the file is empty.")
    return samples


def _is_tabular(records: list[Record], separator: str) -> bool:
    """Return whether most rows have the same cell count. In a small sample, a space after `separator` means prose."""
    rows = [record for record in records if len(record.cells) > 1]
    mode_count = max(Counter(len(record.cells) for record in rows).values(), default=0)
    return mode_count > max(1, len(records) / 2) and (mode_count > 9 or f"{separator} " not in rows[0].raw_lines[0])


def _has_space_after_separator(records: list[Record], separator: str) -> bool:
    return all(record.raw_lines[0].partition(separator)[2].startswith(" ") for record in records)


def _reject_possible_title(file: InputFile, header: Record, samples: Iterable[list[Record]]) -> None:
    """Raise if the rows below a single-cell header, such as "Reviews", all have the same greater cell count."""
    for records in samples:
        # The last record of the sample may be truncated.
        widths = {len(record.cells) for record in records[:-1] if record.line > header.line}
        if len(widths) == 1 and widths != {1}:
            reason = f"{header.names[0]!r} could be a title or the only column. Pass `text_column`."
            raise InputError(file, reason, header.line)
