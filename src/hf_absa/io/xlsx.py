"""Read and write xlsx workbooks. Numbers and dates keep their types."""

import datetime
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile

import xlsxwriter
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse
from xlsxwriter.exceptions import FileCreateError

from hf_absa.errors import AbsaError, InputError, InvalidValueError
from hf_absa.io.cells import format_cell
from hf_absa.io.columns import MissingColumnError, find_columns, format_choices
from hf_absa.io.header_detection import (
    SAMPLE_LINE_COUNT,
    HeaderReader,
    find_header_candidates,
    infer_column_names,
)
from hf_absa.io.header_rows import Header, Record
from hf_absa.io.merged_cells import MergedCellFiller, read_merged_ranges
from hf_absa.io.output import FORMAT_VERSION, VERSION_KEY, OutputTable, is_spreadsheet_number
from hf_absa.io.rows import InputFile, Row
from hf_absa.text.sentences import replace_surrogates

SHEET_NAME = "tuples"
# Excel's limits.
MAX_SHEET_ROWS = 1_048_576
_MIN_YEAR = 1901
_DATE_FORMATS = {datetime.date: "yyyy-mm-dd", datetime.datetime: "yyyy-mm-dd hh:mm:ss"}
# Dates are the only cell values that are not JSON types.
_DATE_TYPES: dict[str, type[datetime.date]] = {"date": datetime.date, "datetime": datetime.datetime}
_CACHE_ENCODER = json.JSONEncoder(default=lambda value: {"type": type(value).__name__, "iso": value.isoformat()})
_CACHE_DECODER = json.JSONDecoder(object_hook=lambda item: _DATE_TYPES[item["type"]].fromisoformat(item["iso"]))


class WorkbookReader(HeaderReader):
    """The sheet named `sheet` or, by default, the only visible sheet that has the text column."""

    unit = "row"

    def __init__(self, file: InputFile, text_column: str | None, sheet: str | None, has_single_header: bool) -> None:
        super().__init__(file, has_single_header)
        # Parsing XML is slow, so the rows are parsed once and cached as JSON Lines in a private temporary file.
        self._cache_file = InputFile.create_temporary(file.name)
        with open_workbook(file) as workbook, self._cache_file.open_for_writing() as cache:
            sheet_name, header = self._find_header(workbook, text_column, sheet)
            if len(workbook.worksheets) > 1 and sheet is None:
                self.log_messages.append(f"Reading the sheet {sheet_name!r}. Pass `sheet` to select another.")
            self._apply_header(header, text_column)
            with workbook[sheet_name]._get_source() as stream:
                self._merged_ranges = read_merged_ranges(stream)
            for row_number, values in _iter_nonempty_rows(file, workbook[sheet_name]):
                if row_number > header.last_record.line:
                    cache.write(f"{_CACHE_ENCODER.encode([row_number, values])}\n".encode())

    def __iter__(self) -> Iterator[Row]:
        headers, filler, width = self._create_header_filter(), MergedCellFiller(self._merged_ranges), len(self.names)
        with self._cache_file.path.open(encoding="ascii") as cache:
            for row_number, values in map(_CACHE_DECODER.decode, cache):
                cells = list(map(format_cell, values))
                if headers.is_header(row_number, cells):
                    continue
                if "".join(cells[width:]).strip():
                    reason = "a cell is to the right of the last named column. Name its column."
                    raise self.make_error(reason, row_number)
                values = values[:width] + [None] * (width - len(values))
                if self._merged_ranges:
                    review_indices = [index for index, name in enumerate(headers.names) if name in self.review_columns]
                    filler.fill_row(row_number, values, review_indices)
                columns = headers.build_columns(values)
                text = columns[self.text_column] = format_cell(columns[self.text_column])
                yield Row(row_number, columns, text, sum(map(len, cells)))

    def _find_header(self, workbook: Any, text_column: str | None, sheet: str | None) -> tuple[str, Header]:
        sheet_names = [item.title for item in workbook.worksheets if sheet is not None or item.sheet_state == "visible"]
        selected_names = sheet_names if sheet is None else find_columns(sheet_names, sheet)
        if not selected_names:
            raise self.make_error(f"no sheet {sheet!r}. Pass `sheet` with one of: {format_choices(sheet_names)}.")
        samples = {name: _sample_records(self.source, workbook[name]) for name in selected_names}
        if not any(samples.values()):
            raise self.make_error("the file is empty.")
        headers = {
            name: header
            for name, records in samples.items()
            if (header := _select_header(records, text_column, self._has_single_header))
        }
        if not headers:
            raise MissingColumnError(self.source, infer_column_names(samples.values()), text_column)
        if len(headers) > 1:
            raise self.make_error(f"several sheets match. Pass `sheet` with one of: {format_choices(list(headers))}.")
        return headers.popitem()


def _sample_records(file: InputFile, sheet: Any) -> list[Record]:
    """Return the first non-empty rows, padded to one width as in a CSV file."""
    rows = list(islice(_iter_nonempty_rows(file, sheet), SAMPLE_LINE_COUNT))
    width = max((len(values) for _, values in rows), default=0)
    records = []
    for row_number, values in rows:
        cells = list(map(format_cell, values))
        records.append(Record(row_number, cells + [""] * (width - len(cells)), [" ".join(cells)]))
    return records


def _select_header(records: list[Record], text_column: str | None, has_single_header: bool) -> Header | None:
    """Return the widest header candidate. A single cell above wider rows, such as "Reviews", is a title."""
    min_count = 2 if any(record.nonempty_count > 1 for record in records) else 1
    candidates = find_header_candidates(records, text_column, has_single_header)
    headers = [header for header in candidates if header.name_count >= min_count]
    return max(headers, key=lambda header: header.name_count, default=None)


class _EscapedStringReader(ExcelReader):
    """Leaves shared strings escaped, like inline strings, so that `_get_cell_value` unescapes each string once.

    openpyxl deletes every `x005F_` from shared strings, after which the text `_x0041_` decodes as `A`.
    """

    def read_strings(self) -> None:
        if (part := self.package.find(SHARED_STRINGS)) is None:
            return
        with self.archive.open(part.PartName.removeprefix("/")) as stream:
            for _, node in iterparse(stream):
                if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                    # Phonetic annotations (`rPh`) also contain `t` elements, which are not part of the text.
                    runs = [node, *node.findall(f"{{{SHEET_MAIN_NS}}}r")]
                    self.shared_strings.append("".join(run.findtext(f"{{{SHEET_MAIN_NS}}}t", "") for run in runs))
                    node.clear()


@contextmanager
def open_workbook(file: InputFile, *, data_only: bool = False) -> Iterator[Any]:
    """Open a workbook for streaming. With `data_only`, a formula cell contains its saved result."""
    try:
        # openpyxl rejects a path with an unknown suffix, and warns about styles and extensions, which are not data.
        with file.path.open("rb") as stream, warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
            # After this warning, openpyxl would replace the cell's value with "#VALUE!".
            warnings.filterwarnings("error", message="Cell .* is marked as a date", module="openpyxl")
            reader = _EscapedStringReader(stream, read_only=True, data_only=data_only)
            reader.read()
            with closing(reader.wb) as workbook:
                yield workbook
    except AbsaError:
        raise
    except (BadZipFile, ExpatError, KeyError, ParseError, ValueError) as error:
        raise InputError(file, f"not an xlsx workbook, or a corrupt or encrypted one ({error}).") from error
    except UserWarning as error:
        cell = str(error).partition(" is marked")[0]
        raise InputError(file, f"{cell} has a date format, and a value outside the years 1 to 9999.") from error


def _enumerate_rows(sheet: Any) -> Iterator[tuple[int, tuple[Any, ...]]]:
    # Some programs declare too small a range, and the rows outside it would be lost.
    sheet.reset_dimensions()
    return enumerate(sheet.iter_rows(), 1)


def _iter_nonempty_rows(file: InputFile, sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    """Yield the number and the values of each non-empty row, with formulas resolved."""
    with ExitStack() as stack:
        result_rows = None
        for row_number, cells in _enumerate_rows(sheet):
            if any(cell.data_type == "f" for cell in cells):
                if result_rows is None:
                    result_rows = _enumerate_rows(stack.enter_context(open_workbook(file, data_only=True))[sheet.title])
                results = next(row for result_number, row in result_rows if result_number == row_number)
                cells = tuple(map(_resolve_formula, results, cells))
            values = list(map(_get_cell_value, cells))
            if any(format_cell(value).strip() for value in values):
                yield row_number, values


def _resolve_formula(result: Any, formula: Any) -> Any:
    """Return `formula` if its result is missing or an error, as for a review that starts with "="; else `result`."""
    has_failed = result.data_type == "e" or (result.value is None and result.data_type != "str")
    return formula if has_failed and isinstance(formula.value, str) else result


def _get_cell_value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return unescape(value)
    if type(value) is int and cell.has_style and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()
    return str(value) if isinstance(value, datetime.time | datetime.timedelta) else value


def write_xlsx(path: Path, table: OutputTable) -> None:
    workbook = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True})
    # A fixed creation date makes the output reproducible.
    workbook.set_properties({"created": datetime.datetime(2000, 1, 1)})
    workbook.set_custom_property(VERSION_KEY, FORMAT_VERSION)
    date_formats = {key: workbook.add_format({"num_format": pattern}) for key, pattern in _DATE_FORMATS.items()}
    rows = table.iter_spreadsheet_rows()
    header = next(rows)

    def add_sheet() -> Any:
        sheet_count = len(workbook.worksheets())
        sheet = workbook.add_worksheet(f"{SHEET_NAME} {sheet_count + 1}" if sheet_count else SHEET_NAME)
        sheet.freeze_panes(1, 0)
        for column_index, name in enumerate(header):
            sheet.set_column(column_index, column_index, 60 if name == table.reader.text_column else 14)
        _write_row(sheet, 0, header, date_formats)
        return sheet

    sheet, row_index = add_sheet(), 0
    for values in rows:
        row_index += 1
        if row_index == MAX_SHEET_ROWS:
            sheet, row_index = add_sheet(), 1
        _write_row(sheet, row_index, values, date_formats)
    try:
        workbook.close()
    except FileCreateError as error:
        raise error.args[0] from None


def _write_row(sheet: Any, row_index: int, values: list[Any], date_formats: dict[Any, Any]) -> None:
    """Write each value with its typed method, because `sheet.write` converts strings to formulas and links."""
    for column_index, value in enumerate(values):
        if is_spreadsheet_number(value):
            sheet.write_number(row_index, column_index, value)
        elif type(value) is bool:
            sheet.write_boolean(row_index, column_index, value)
        elif type(value) in date_formats and value.year >= _MIN_YEAR and not getattr(value, "tzinfo", None):
            sheet.write_datetime(row_index, column_index, value, date_formats[type(value)])
        elif text := replace_surrogates(format_cell(value)):
            if text.startswith("<r>") and text.endswith("</r>"):
                # XlsxWriter writes such a string as unescaped markup, but escapes the fragments of a rich string.
                status = sheet.write_rich_string(row_index, column_index, text[0], text[1], text[2:])
            else:
                status = sheet.write_string(row_index, column_index, text)
            if status:
                raise InvalidValueError(f"Row {row_index + 1} exceeds Excel's limits. Write .jsonl or .parquet.")
