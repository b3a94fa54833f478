"""Read the output of `analyze`, in any of its formats."""

import re
from collections.abc import Callable, Iterator
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from hf_absa.errors import InputError
from hf_absa.io import output
from hf_absa.io.cells import format_cell, unescape_formula
from hf_absa.io.columns import MissingColumnError, find_columns, select_text_column
from hf_absa.io.json_records import SAMPLE_RECORD_COUNT, JsonReader, flatten_object
from hf_absa.io.rows import InputFile, Reader, Row
from hf_absa.io.tables import open_table
from hf_absa.schema import TERMS, SentimentTuple, get_term_span

_SAMPLE_ROW_COUNT = 100
_OPTIONAL_KEYS = ("kind", output.COLUMN_KEY, "category", "topic")
_SOURCE_ADVICE = "Pass a file that `hf-absa analyze` wrote."


class SavedRow(NamedTuple):
    """An input row with its 1-based number, and the fields of its `RowResult`."""

    number: int
    columns: dict[str, Any]
    tuples: list[SentimentTuple]
    language: str | None = None
    is_supported: bool | None = None


class SavedOutput:
    """The rows of an output file, or of a `Reader` with the same columns, streamed on each iteration.

    Attributes:
        source: The path or the reader's source, for error messages.
        names: The input's columns, without those that `analyze` added.
        text_columns: The columns that the tuples' offsets refer to, in the file's order.
        text_column: The first of `text_columns`.
    """

    def __init__(self, path: Path | Reader, text_column: str | None) -> None:
        self._unescape: Callable[[Any], Any] = lambda value: value
        if isinstance(path, Reader):
            self._readers, self._is_spreadsheet = [path], path.text_column != output.TUPLES_COLUMN
        else:
            self._open_file(path)
        reader = self._readers[0]
        self.source = source = path.source if isinstance(path, Reader) else path
        if reader.schema is not None:
            _validate_version(source, (reader.schema.metadata or {}).get(output.VERSION_KEY.encode(), 0))
        self._tuple_columns = _find_tuple_columns(reader) if self._is_spreadsheet else {}
        language_columns = [name for key in output.LANGUAGE_COLUMNS if (name := _find_added_column(reader.names, key))]
        # `analyze` adds both columns or, in earlier releases, neither. A single one belongs to the input.
        self._language_columns = language_columns if len(language_columns) == 2 else []
        added_columns = {*(self._tuple_columns.values() or [reader.text_column]), *self._language_columns}
        self.names = [self._unescape(name) for name in reader.names if name not in added_columns]
        self._is_json = isinstance(reader, JsonReader)
        if self._is_json:
            sample = islice(reader, SAMPLE_RECORD_COUNT)
            paths = (name for row in sample for name in flatten_object(row.columns) if name not in row.columns)
            self.names = list(dict.fromkeys([*self.names, *paths]))
        self.text_columns = self._find_named_columns() or [
            select_text_column(source, self.names, text_column or self._infer_text_column())
        ]
        self.text_column = self.text_columns[0]

    def __iter__(self) -> Iterator[SavedRow]:
        """Yield each input row: from a spreadsheet, once per tuple."""
        for reader in self._readers:
            for row_number, row in enumerate(reader, 1):
                if self._is_spreadsheet:
                    yield self._parse_spreadsheet_row(reader, row)
                elif isinstance(row.value, list) and all(isinstance(item, dict) for item in row.value):
                    # JSON input is copied verbatim, so a text column with a dotted path is still nested.
                    columns = row.columns | flatten_object(row.columns) if self._is_json else row.columns
                    yield SavedRow(row_number, columns, row.value, *self._parse_language(row.columns))
                else:
                    raise reader.make_error(f"{output.TUPLES_COLUMN!r} is not a list of tuples.", row.line)

    def _open_file(self, path: Path) -> None:
        self._is_spreadsheet = path.suffix.lower() in output.SPREADSHEET_SUFFIXES
        if path.suffix.lower() == ".csv":
            self._unescape = unescape_formula
        try:
            self._readers = _open_sheets(path) if self._is_spreadsheet else [open_table(path, output.TUPLES_COLUMN)]
        except MissingColumnError:
            raise InputError(path, f"contains no tuples. {_SOURCE_ADVICE}") from None

    def _parse_spreadsheet_row(self, reader: Reader, row: Row) -> SavedRow:
        columns = {self._unescape(name): self._unescape(value) for name, value in row.columns.items()}
        item: SentimentTuple = {key: format_cell(columns[name]) or None for key, name in self._tuple_columns.items()}
        try:
            for key in (key for key in item if key.endswith(("_start", "_end", "score")) and item[key] is not None):
                item[key] = float(item[key].replace(",", ".")) if key == "score" else int(item[key])
            row_number = int(item.pop(output.ROW_COLUMN) or "")
        except ValueError:
            raise reader.make_error("the row number, the offsets and the score must be numbers.", row.line) from None
        input_columns = {name: columns[name] for name in self.names}
        return SavedRow(row_number, input_columns, [item] if item["polarity"] else [], *self._parse_language(columns))

    def _parse_language(self, columns: dict[str, Any]) -> tuple[str | None, bool | None]:
        if not self._language_columns:
            return None, None
        language, is_supported = (format_cell(columns.get(name)) for name in self._language_columns)
        return language or None, {"true": True, "1": True, "false": False, "0": False}.get(is_supported.lower())

    def _find_named_columns(self) -> list[str]:
        """Return the columns that the tuples name. Either all tuples of a run name their column, or none does."""
        named_columns = set(takewhile(bool, (item.get(output.COLUMN_KEY) for row in self for item in row.tuples)))
        for name in named_columns.difference(self.names):
            # JSON keys are sampled, so a sparse column can be missing from `names`.
            if not any(name in row.columns for row in self):
                reason = f"the tuples refer to the column {name!r}, which is missing."
                raise InputError(self.source, f"{reason} {_SOURCE_ADVICE}")
            self.names.append(name)
        return [name for name in self.names if name in named_columns]

    def _infer_text_column(self) -> str | None:
        """Return the column that contains the terms of the sampled tuples at their offsets."""
        candidates = self.names
        for row in islice((row for row in self if row.tuples), _SAMPLE_ROW_COUNT):
            matches = [name for name in candidates if has_valid_offsets(format_cell(row.columns.get(name)), row.tuples)]
            candidates = matches or candidates
        return candidates[0] if len(candidates) == 1 else next(iter(find_columns(candidates, None)), None)


def has_valid_offsets(text: str, tuples: list[SentimentTuple]) -> bool:
    """Return whether `text` contains each explicit term at its offsets."""
    terms = [(item[term], get_term_span(item, term)) for item in tuples for term in TERMS if item.get(term) is not None]
    return all(span and text[span.start : span.end] == term_text for term_text, span in terms)


def _validate_version(path: object, version: str | bytes | int) -> None:
    if int(version) > output.FORMAT_VERSION:
        reason = f"has format version {int(version)}, and this release reads up to {output.FORMAT_VERSION}."
        raise InputError(path, f"{reason} Upgrade hf_absa.")


def _open_sheets(path: Path) -> list[Reader]:
    sheets: list[str | None] = [None]
    if path.suffix.lower() == ".xlsx" and path.is_file():
        from hf_absa.io.xlsx import SHEET_NAME, open_workbook

        with open_workbook(InputFile(path, str(path))) as workbook:
            properties = {item.name: item.value for item in workbook.custom_doc_props}
            _validate_version(path, properties.get(output.VERSION_KEY, 0))
            sheets = [name for name in workbook.sheetnames if re.fullmatch(rf"{SHEET_NAME}( \d+)?", name)] or sheets
    return [open_table(path, "aspect_start", sheet=sheet, has_single_header=True) for sheet in sheets]


def _find_tuple_columns(reader: Reader) -> dict[str, str]:
    """Map `ROW_COLUMN` and each tuple key to its column in a spreadsheet."""
    columns = {}
    for key in (output.ROW_COLUMN, *output.TUPLE_KEYS):
        if not (name := _find_added_column(reader.names, key)):
            raise reader.make_error(f"the column {key!r} is missing. {_SOURCE_ADVICE}")
        columns[key] = name
    # Only some runs add these keys. A column of such a name before the row number belongs to the input.
    added_names = reader.names[reader.names.index(columns[output.ROW_COLUMN]) :]
    return columns | {key: name for key in _OPTIONAL_KEYS if (name := _find_added_column(added_names, key))}


def _find_added_column(names: list[str], key: str) -> str | None:
    """Return the last column named `key` with any number of prefixes, such as `tuple_score` rather than `score`."""
    return next((name for name in reversed(names) if re.fullmatch(f"(?:{output.COLLISION_PREFIX})*{key}", name)), None)
