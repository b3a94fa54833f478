"""Read CSV and TSV without losing or merging rows, and write CSV."""

import csv
from collections.abc import Iterator
from pathlib import Path

from hf_absa.errors import InputError
from hf_absa.io.cells import escape_formula, format_cell
from hf_absa.io.header_detection import QUOTING_ADVICE, HeaderReader, find_header, read_records
from hf_absa.io.header_rows import Record, RepeatedHeaderFilter
from hf_absa.io.output import OutputTable, is_spreadsheet_number
from hf_absa.io.rows import InputFile, Row
from hf_absa.text.sentences import replace_surrogates

# The `csv` module requires a separator even for a single column, where commas are part of the text.
_UNIT_SEPARATOR = "\x1f"


class DelimitedReader(HeaderReader):
    """A CSV or TSV file. Every value is a string."""

    def __init__(self, file: InputFile, text_column: str | None, has_single_header: bool) -> None:
        super().__init__(file, has_single_header)
        self._apply_header(find_header(file, text_column, has_single_header), text_column)
        self._is_single_column = len(self._header.record.cells) == 1
        self._separator = _UNIT_SEPARATOR if self._is_single_column else self._header.separator
        self._has_logged_multiline_row = False
        self._quoting = csv.QUOTE_MINIMAL
        if self._separator == "\t" or (self._is_single_column and file.format == "tsv"):
            self._detect_tsv_quoting()

    def __iter__(self) -> Iterator[Row]:
        records = read_records(
            self.source,
            start=self._header.last_record.line - 1 + len(self._header.last_record.raw_lines),
            delimiter=self._separator,
            quoting=self._quoting,
            skipinitialspace=self._header.has_space_after_separator,
            strict=True,
        )
        headers = self._create_header_filter()
        iter_data_records = self._iter_single_column if self._is_single_column else self._iter_table
        for record in iter_data_records(records, headers):
            columns = headers.build_columns(record.cells)
            yield Row(record.line, columns, columns[self.text_column], sum(map(len, record.cells)))

    def _detect_tsv_quoting(self) -> None:
        """Parse the entire file with and without quoting: spreadsheets quote TSV cells, and databases do not."""
        header_messages = self.log_messages.copy()
        if quoted_error := self._find_first_error():
            self._quoting = csv.QUOTE_NONE
            if self._find_first_error():
                raise quoted_error
            message = "Quotes do not enclose entire cells, so each line is one row and quotes are literal characters."
            self.log_messages = [*header_messages, message]

    def _find_first_error(self) -> InputError | None:
        try:
            for _ in self:
                pass
        except InputError as error:
            return error
        return None

    def _iter_single_column(self, records: Iterator[Record], headers: RepeatedHeaderFilter) -> Iterator[Record]:
        """Yield a blank cell for each non-trailing empty line, since spreadsheets save blank cells that way."""
        empty_count = 0
        for record in records:
            if not record.cells:
                empty_count += 1
                continue
            if headers.is_header(record.line, record.cells):
                empty_count = 0
                continue
            yield from (Record(line, [""], []) for line in range(record.line - empty_count, record.line))
            empty_count = 0
            if len(record.raw_lines) > 1:
                self._log_multiline_row(record)
            yield record._replace(cells=[_UNIT_SEPARATOR.join(record.cells)])

    def _iter_table(self, records: Iterator[Record], headers: RepeatedHeaderFilter) -> Iterator[Record]:
        """Yield the non-empty records, after validating their cell counts."""
        named_count, header_width = len(self.names), len(self._header.record.cells)
        first_width = 0
        for record in records:
            if not any(map(str.strip, record.cells)) or headers.is_header(record.line, record.cells):
                continue
            width = len(record.cells)
            first_width = first_width or width
            # Blank cells beyond the header are padding only if every row has them. Otherwise cells have shifted.
            is_ragged = max(width, first_width) > header_width and width != first_width
            if width < named_count or is_ragged or "".join(record.cells[named_count:]).strip():
                expected_width = first_width if is_ragged else named_count
                action = "Add the missing cells" if width < expected_width else "Name the extra column"
                advice = f"{action}, or quote each cell that contains {self._separator!r} or a line break."
                raise self.make_error(f"{width} cell(s) where {expected_width} are expected. {advice}", record.line)
            if len(record.raw_lines) > 1 and self._may_contain_merged_rows(record):
                # Commas are common in reviews, so they cause false positives. Tabs do not.
                if self._separator == "\t":
                    raise self.make_error(f"a quote joins several rows. {QUOTING_ADVICE}", record.line)
                self._log_multiline_row(record)
            yield record

    def _may_contain_merged_rows(self, record: Record) -> bool:
        """Detect rows between an unmatched opening quote and a later inch mark, which parse as one valid cell."""
        lines = [line.split(self._separator) for line in record.raw_lines if line.strip()]
        if self._separator == "\t":
            return all(len(cells) == len(record.cells) for cells in lines)
        # The rows of a table have similar first and last cells. The lines of a review with commas rarely do.
        indices = [index for index in (0, -1) if self.names[index] != self.text_column]
        return all(
            len(cells) >= len(record.cells)
            and all(_classify_cell(cells[index]) == _classify_cell(record.cells[index]) for index in indices)
            for cells in lines
        )

    def _log_multiline_row(self, record: Record) -> None:
        if not self._has_logged_multiline_row:
            self._has_logged_multiline_row = True
            lines = f"Lines {record.line} to {record.line + len(record.raw_lines) - 1}"
            self.log_messages.append(f"{lines} are read as one quoted row. If they are separate rows, fix the quotes.")


def _classify_cell(cell: str) -> tuple[bool, bool]:
    """Return whether `cell` starts with a space, as prose does after a comma, and whether it contains a digit."""
    return cell.startswith(" "), any(map(str.isdigit, cell))


def write_csv(path: Path, table: OutputTable) -> None:
    # Excel needs the byte-order mark to detect UTF-8. Quoting protects ";" in locales where that is the separator.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        rows = table.iter_spreadsheet_rows()
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_convert_to_csv, values) for values in rows)


def _convert_to_csv(value: object) -> object:
    return value if is_spreadsheet_number(value) else escape_formula(replace_surrogates(format_cell(value)))
