"""The row types, reader base class and input file that all formats share."""

import os
import shutil
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from hf_absa.errors import InputError
from hf_absa.files import explain_write_errors
from hf_absa.io.cells import format_cell
from hf_absa.io.encodings import ENCODING_NAMES, detect_encoding, validate_byte_order_mark
from hf_absa.schema import SentimentTuple

_BLOCK_LENGTH = 1 << 16
_ENCODING_ADVICE = "Save the file as UTF-8, or pass its `encoding` (such as cp1251 or shift_jis)."


@dataclass(frozen=True, slots=True)
class Row:
    """One input row."""

    #: The 1-based number of the row's first line, or of its row in the sheet.
    line: int
    columns: dict[str, Any]
    #: The value in the reader's `text_column`.
    value: Any
    #: The character count of all columns, which can far exceed that of the text.
    size: int
    #: The source line of a JSON Lines row. Serialising the parsed value would round long numbers.
    raw_json: str | None = None

    @property
    def text(self) -> str:
        return format_cell(self.value)

    @property
    def is_blank(self) -> bool:
        return not self.text.strip()


class RowResult(NamedTuple):
    """The values that `analyze` adds to a row."""

    tuples: list[SentimentTuple]
    #: An ISO 639-1 code, or `None` if no language was detected.
    language: str | None = None
    #: Whether the model lists `language`. `None` if no language was detected, or the model lists no languages.
    is_supported: bool | None = None


class Reader[Source](ABC):
    """The rows of one table, streamed from `source` on each iteration."""

    #: The unit of `Row.line`, for error messages.
    unit = "line"
    #: The Arrow schema, if the source declares one.
    schema: Any = None
    text_column: str
    #: The column names. A later row of JSON Lines may have additional keys.
    names: list[str]
    #: The columns whose merged cells are not repeated in each row, so that a review is counted once.
    review_columns: Sequence[str] = ()

    def __init__(self, source: Source) -> None:
        self.source = source
        #: Assumptions and skipped content to report to the user. Complete after one iteration.
        self.log_messages: list[str] = []

    @abstractmethod
    def __iter__(self) -> Iterator[Row]: ...

    def resolve_name(self, requested: str) -> str:
        """Return the column name that `requested` is an alias of, or else `requested`."""
        return requested

    def make_error(self, reason: str, line: int | None = None) -> InputError:
        return InputError(self.source, reason, line, self.unit)


@dataclass(frozen=True)
class InputFile:
    """A file with its display name, and with its format and encoding if they are not to be detected."""

    path: Path
    name: str
    format: str | None = None
    encoding: str | None = None
    #: The temporary file that `path` belongs to, which must not be deleted before this object.
    owner: object = None

    @classmethod
    def create_temporary(cls, name: str, format: str | None = None, encoding: str | None = None) -> Self:
        """Create an empty file that is deleted when the returned object is garbage-collected."""
        descriptor, path = tempfile.mkstemp(prefix="hf-absa-")
        os.close(descriptor)
        file = cls(Path(path), name, format, encoding)
        weakref.finalize(file, file.path.unlink, missing_ok=True)
        return file

    def __str__(self) -> str:
        return self.name

    def write_stream(self, stream: IO[bytes]) -> None:
        """Copy `stream` to this temporary file."""
        with self.open_for_writing() as file:
            shutil.copyfileobj(stream, file)

    @contextmanager
    def open_for_writing(self) -> Iterator[IO[bytes]]:
        """Open this temporary file. The error of a full disk names its directory."""
        advice = f"Reading {self.name} needs a temporary file. Free some disk space, or set TMPDIR."
        with explain_write_errors(self.path.parent, advice), self.path.open("wb") as file:
            yield file

    @cached_property
    def detected_encoding(self) -> str:
        return detect_encoding(self.path)

    def read_lines(self) -> Iterator[str]:
        """Yield each line with its original line ending."""
        line_count = 0
        try:
            with self._open_text() as file:
                for line_count, line in enumerate(file, 1):
                    # Codecs such as utf-8 and utf-16-le leave the byte-order mark in the text.
                    yield line.removeprefix("\ufeff") if line_count == 1 else line
        except UnicodeError as error:
            raise self._make_decoding_error(error, line_count) from error

    def read_blocks(self) -> Iterator[str]:
        """Yield the text in blocks of bounded length, for a file that can be one long line."""
        try:
            with self._open_text() as file:
                yield file.read(_BLOCK_LENGTH).removeprefix("\ufeff")
                yield from iter(partial(file.read, _BLOCK_LENGTH), "")
        except UnicodeError:
            deque(self.read_lines(), maxlen=0)  # Raises the same error with its line number.
            raise

    def _open_text(self) -> IO[str]:
        try:
            validate_byte_order_mark(self.path, self.name, encoding := self.encoding or self.detected_encoding)
            return self.path.open(encoding=encoding, newline="")
        except LookupError as error:
            raise InputError(self, f"unknown text encoding {self.encoding!r}. {_ENCODING_ADVICE}") from error

    def _make_decoding_error(self, error: UnicodeError, line_count: int) -> InputError:
        encoding_name = self.encoding or ENCODING_NAMES[self.detected_encoding]
        if not isinstance(error, UnicodeDecodeError):
            return InputError(self, f"not valid {encoding_name} ({error}). {_ENCODING_ADVICE}")
        # Bytes are decoded in blocks, so the invalid byte can be many lines after the last yielded line.
        valid_bytes = error.object[: error.start]
        line_number = line_count + 1 + (valid_bytes.count(b"\n") or valid_bytes.count(b"\r"))
        reason = f"byte 0x{error.object[error.start]:02x} is not valid {encoding_name}. {_ENCODING_ADVICE}"
        return InputError(self, reason, line_number)
