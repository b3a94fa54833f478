"""Select the reader for a source, and the writer for an output path."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from hf_absa.errors import InputError, InvalidValueError
from hf_absa.files import is_repo_id
from hf_absa.io.cells import format_cell
from hf_absa.io.columns import MissingColumnError, format_choices
from hf_absa.io.compression import COMPRESSION_SUFFIXES, decompress_file
from hf_absa.io.delimited import DelimitedReader, write_csv
from hf_absa.io.encodings import ENCODING_NAMES
from hf_absa.io.header_detection import has_header
from hf_absa.io.json_lines import write_json_lines
from hf_absa.io.json_records import JsonReader
from hf_absa.io.output import OutputTable
from hf_absa.io.plain_text import PlainTextReader
from hf_absa.io.rows import InputFile, Reader

STANDARD_INPUT = "-"
#: Excel saves tab-separated tables as .txt, so the format of such a file is detected from its content.
_FORMATS_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".txt": None,
}
_JSON_START = re.compile(r'\s*(?:\{\s*"|\[\s*(?:[{"]|\[\s*[{"]|\]\s*\Z))')


def open_table(
    source: str | Path,
    column: str | None = None,
    *,
    format: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    split: str | None = None,
    has_single_header: bool = False,
) -> Reader:
    """Return a reader for a table, or raise an `InputError` if it is missing, malformed or ambiguous.

    Args:
        source: A plain or compressed file, a pipe, `-` for standard input, or a Hub dataset as `org/name[:subset]`.
        column: A required column, which identifies the header row. By default, the detected text column.
        format: `csv`, `tsv`, `json`, `jsonl`, `parquet`, `xlsx` or `text`. By default, inferred from the suffix.
        encoding: The encoding of a text file. By default, detected among UTF-8, UTF-16 and Windows-1252.
        sheet: The sheet of a workbook. By default, the visible sheet that has `column`.
        split: The split of a Hub dataset that has several.
        has_single_header: Whether every row after the header is data, even one that resembles a further header.
    """
    if is_hub_id(source):
        from hf_absa.io.parquet import open_hub_dataset

        return open_hub_dataset(str(source), column, split)
    file = _resolve_local_file(source, format, encoding)
    format = file.format or _detect_format(file, column)
    if split is not None:
        raise InputError(file, "`split` is for a Hub dataset.")
    if sheet is not None and format != "xlsx":
        raise InputError(file, "`sheet` is for an xlsx file.")
    match format:
        case "csv" | "tsv":
            reader: Reader = DelimitedReader(file, column, has_single_header)
        case "json" | "jsonl":
            reader = JsonReader(file, column)
        case "text":
            reader = PlainTextReader(file, column)
        case "parquet":
            from hf_absa.io.parquet import open_parquet

            return open_parquet(file, column)
        case "xlsx":
            from hf_absa.io.xlsx import WorkbookReader

            return WorkbookReader(file, column, sheet, has_single_header)
        case _:
            raise InputError(file, f"unknown format {format!r}.")
    if not encoding and file.detected_encoding != "utf_8":
        name = ENCODING_NAMES[file.detected_encoding]
        reader.log_messages.insert(0, f"Reading the file as {name}. If letters are garbled, pass its `encoding`.")
    return reader


def get_writer(path: Path) -> Callable[[Path, OutputTable], None]:
    match path.suffix.lower():
        case ".csv":
            return write_csv
        case ".jsonl":
            return write_json_lines
        case ".parquet":
            from hf_absa.io.parquet import write_parquet

            return write_parquet
        case ".xlsx":
            from hf_absa.io.xlsx import write_xlsx

            return write_xlsx
    raise InvalidValueError(f"{path}: the output file name must end in .jsonl, .parquet, .csv or .xlsx.")


def read_rows(source: str | Path, column: str, **options: Any) -> Iterator[tuple[int, dict[str, str]]]:
    """Read a table as strings.

    Args:
        source: A table, as for `open_table`, which also receives `options`.
        column: A required column. Its key is `column` as passed; the other keys are the names in the file.

    Yields:
        Each row's line number, or its row number in the sheet, and its cells.

    Raises:
        InputError: If the table is missing or malformed, or has no such column.
    """
    try:
        reader = open_table(source, column, **options)
    except MissingColumnError as error:
        raise InputError(source, f"needs a column {column!r}, but has {format_choices(error.names)}.") from None
    for row in reader:
        cells = {name: format_cell(value) for name, value in row.columns.items() if name != reader.text_column}
        yield row.line, {column: row.text, **cells}


def is_hub_id(source: str | Path) -> bool:
    """Return whether `source` is a valid `org/name[:subset]` with no table suffix and no local `org` directory."""
    # These checks keep a mistyped path from being sent to the Hub.
    repo_id, path = str(source).partition(":")[0], Path(source)
    has_file_suffix = path.suffix.lower() in (*_FORMATS_BY_SUFFIX, *COMPRESSION_SUFFIXES)
    if str(source).count("/") != 1 or has_file_suffix or Path(repo_id).parent.exists():
        return False
    return is_repo_id(repo_id)


def _resolve_local_file(source: str | Path, format: str | None, encoding: str | None) -> InputFile:
    path, is_stdin = Path(source), str(source) == STANDARD_INPUT
    suffix = path.suffix.lower()
    if is_stdin or path.is_fifo():
        # A stream can be read only once, but validation and prediction each need a pass over the rows.
        format = format or _FORMATS_BY_SUFFIX.get(suffix)
        file = InputFile.create_temporary("standard input" if is_stdin else str(path), format, encoding)
        with nullcontext(sys.stdin.buffer) if is_stdin else path.open("rb") as stream:
            file.write_stream(stream)
        return file
    if not path.is_file():
        raise InputError(path, "not a regular file." if path.exists() else "no such file.")
    if suffix in COMPRESSION_SUFFIXES:
        copy = InputFile.create_temporary(str(path))
        suffix = decompress_file(path, copy, _FORMATS_BY_SUFFIX).lower()
        return InputFile(copy.path, str(path), format or _FORMATS_BY_SUFFIX.get(suffix), encoding, owner=copy)
    if format is None and suffix not in _FORMATS_BY_SUFFIX:
        suffixes = ", ".join(_FORMATS_BY_SUFFIX)
        raise InputError(path, f"unknown file type. Save it as one of: {suffixes}; or pass `format`.")
    return InputFile(path, str(path), format or _FORMATS_BY_SUFFIX[suffix], encoding)


def _detect_format(file: InputFile, column: str | None) -> str:
    if _JSON_START.match(next(file.read_blocks())):
        return "json"
    return "csv" if column is not None or has_header(file) else "text"
