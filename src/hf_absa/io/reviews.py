"""Open and validate a table of reviews."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from hf_absa.errors import InvalidValueError
from hf_absa.io.cells import convert_to_json, format_cell
from hf_absa.io.columns import find_columns, select_text_column
from hf_absa.io.multiple_files import MultipleFileReader, Sources, expand_sources, is_single_source
from hf_absa.io.output import TUPLES_COLUMN
from hf_absa.io.plain_text import PlainTextReader
from hf_absa.io.rows import Row
from hf_absa.io.tables import open_table
from hf_absa.schema import MAX_TEXT_LENGTH

#: A float64 represents every integer up to this value exactly.
_MAX_EXACT_INTEGER = 2**53
# Excel's limits, less 20 columns for the results. Cell length is in UTF-16 code units.
_MAX_SPREADSHEET_COLUMNS = 16_384 - 20
_MAX_SPREADSHEET_CELL_LENGTH = 32_767

ColumnNames = str | Sequence[str] | None


class ReviewFile:
    """The rows of a table of reviews, streamed on each iteration. The arguments are those of `analyze_file`.

    The constructor validates every row, so that an invalid row raises `InputError` before prediction starts.

    Attributes:
        text_columns: The names of the text columns, in the file's order.
        text_column: The first of `text_columns`.
        column_polarities: Maps each text column to the polarity that its question implies, or to `None`.
        column_types: The types of each column's values. An integer that a float would round counts as `object`.
        num_rows: The row count, including blank reviews.
        digest: A hash of the text columns and all rows. An iteration that reads other rows raises `InputError`.
        log_messages: Assumptions and skipped content to report to the user.
    """

    def __init__(
        self,
        path: Sources,
        text_column: ColumnNames = None,
        encoding: str | None = None,
        *,
        complaint_column: ColumnNames = None,
        praise_column: ColumnNames = None,
        **options: Any,
    ) -> None:
        requests = [
            (name, polarity)
            for names, polarity in ((text_column, None), (complaint_column, "negative"), (praise_column, "positive"))
            for name in ([names] if isinstance(names, str) else names or ())
        ]
        # The reader locates the header by one column. A dotted name also makes it flatten nested JSON.
        key_column = max((name for name, _ in requests), key=lambda name: "." in name, default=None)
        readers = [open_table(source, key_column, encoding=encoding, **options) for source in expand_sources(path)]
        self.reader = readers[0] if is_single_source(path) else MultipleFileReader(readers)
        self.column_types: dict[str, set[type]] = {name: set() for name in self.reader.names}
        self.column_polarities = self._resolve_text_columns(requests, key_column)
        self.text_columns = self.reader.review_columns = list(self.column_polarities)
        self.text_column = self.text_columns[0]
        self.num_rows = 0
        digest = self._create_digest()
        has_text = has_letters = False
        for row in self.reader:
            self.num_rows += 1
            self._validate_row(row)
            digest.update(_serialize_row(row))
            for name, value in row.columns.items():
                is_large_integer = type(value) is int and abs(value) > _MAX_EXACT_INTEGER
                self.column_types.setdefault(name, set()).add(object if is_large_integer else type(value))
            has_text = has_text or not row.is_blank
            has_letters = has_letters or any(map(str.isalpha, row.text))
        self.digest = digest.hexdigest()

        self.log_messages = list(self.reader.log_messages)
        if has_text and not has_letters:
            reason = f"{self.reader.text_column!r} contains no words. Pass the column of reviews as `text_column`."
            if not requests:
                raise self.reader.make_error(reason)
            self.log_messages.append(reason)
        if all(isinstance(reader, PlainTextReader) for reader in readers):
            self.log_messages.append("Reading each line as one review.")
        elif not requests:
            self.log_messages.append(f"Reading column {self.text_column!r}. Pass `text_column` to select another.")

    def __iter__(self) -> Iterator[Row]:
        digest = self._create_digest()
        for row_number, row in enumerate(self.reader, 1):
            digest.update(_serialize_row(row))
            if row_number > self.num_rows:
                break
            yield row
        if digest.hexdigest() != self.digest:
            raise self.reader.make_error("the file changed during the run.")

    def get_texts(self, row: Row) -> dict[str, str]:
        """Map each of `text_columns` to its text in `row`."""
        return {name: format_cell(self._get_value(row, name)) for name in self.text_columns}

    def validate_spreadsheet_limits(self) -> None:
        """Raise an `InputError` if a spreadsheet would truncate the table."""
        advice = "Write .jsonl or .parquet instead."
        if len(self.column_types) > _MAX_SPREADSHEET_COLUMNS:
            raise self.reader.make_error(f"too many columns for a spreadsheet. {advice}")
        for row in self:
            for name, value in row.columns.items():
                if len(format_cell(value).encode("utf-16-le", "surrogatepass")) > 2 * _MAX_SPREADSHEET_CELL_LENGTH:
                    reason = f"{name!r} exceeds the spreadsheet limit of {_MAX_SPREADSHEET_CELL_LENGTH:,} characters."
                    raise self.reader.make_error(f"{reason} {advice}", row.line)

    def _resolve_text_columns(
        self, requests: list[tuple[str, str | None]], key_column: str | None
    ) -> dict[str, str | None]:
        """Match each requested name to a column, and return the polarities in the file's column order."""
        reader, names = self.reader, self.reader.names
        if not all(find_columns(names, reader.resolve_name(name)) for name, _ in requests if name != key_column):
            # A JSON key can first appear after the rows that the reader sampled.
            names = list(dict.fromkeys(chain(names, (name for row in reader for name in row.columns))))
        polarities: dict[str, str | None] = {reader.text_column: None}
        for requested, polarity in requests:
            name = reader.text_column
            if requested != key_column:
                name = select_text_column(reader.source, names, reader.resolve_name(requested))
            if polarity and polarities.get(name) not in (None, polarity):
                raise InvalidValueError(f"{name!r} cannot be both a `complaint_column` and a `praise_column`.")
            polarities[name] = polarity or polarities.get(name)
        return {name: polarities[name] for name in names if name in polarities}

    def _get_value(self, row: Row, name: str) -> Any:
        return row.value if name == self.reader.text_column else row.columns.get(name)

    def _create_digest(self) -> "hashlib._Hash":
        return hashlib.sha256(ascii(self.column_polarities).encode())

    def _validate_row(self, row: Row) -> None:
        if TUPLES_COLUMN in row.columns:
            reason = f"the results would replace the column {TUPLES_COLUMN!r}. Rename or remove that column."
            raise self.reader.make_error(reason, row.line)
        for name in self.text_columns:
            value = self._get_value(row, name)
            if isinstance(value, str) and len(value) > MAX_TEXT_LENGTH:
                advice = f"Shorten or split it; the limit is {MAX_TEXT_LENGTH:,}."
                reason = f"the review in row {self.num_rows} has {len(value):,} characters. {advice}"
                raise self.reader.make_error(reason, row.line)
            # A spreadsheet stores an answer such as 10 as a number.
            if not isinstance(value, str | None) and (
                name == self.reader.text_column or isinstance(value, dict | list)
            ):
                reason = f"{name!r} must be a string or null, not {json.dumps(convert_to_json(value))[:40]}."
                raise self.reader.make_error(reason, row.line)


def _serialize_row(row: Row) -> bytes:
    return ascii(row.raw_json or row.columns).encode()
