"""Identify the header rows after the first: those of a survey export, and repetitions in concatenated files."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from hf_absa.io.columns import COMMON_TEXT_KEYS, find_columns, normalize_key
from hf_absa.io.rows import Reader

_QUALTRICS_ID_PATTERN = re.compile(r"""\{\s*["']ImportId["']\s*:""", re.IGNORECASE)
#: The normalised labels that SurveyMonkey puts below a question that has no answer options.
_ANSWER_TYPES = {"openendedresponse", "response"}


class Record(NamedTuple):
    """The first line number, the cells and the source lines of one row."""

    line: int
    cells: list[str]
    raw_lines: list[str]

    @property
    def nonempty_count(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def names(self) -> list[str]:
        return [cell.strip() for cell in self.cells]


class Header(NamedTuple):
    """The header rows of a table, the non-empty rows above them, and the CSV dialect."""

    record: Record
    titles: list[Record]
    #: One name per column. It is empty for an unnamed column.
    names: list[str]
    #: The header rows after `record`. The cells of the first one are aliases of `names`.
    subheaders: Sequence[Record] = ()
    separator: str = ""
    has_space_after_separator: bool = False

    @property
    def name_count(self) -> int:
        return sum(map(bool, self.names))

    @property
    def last_record(self) -> Record:
        return self.subheaders[-1] if self.subheaders else self.record

    def resolve_name(self, requested: str | None) -> str | None:
        """Return the name of the column whose alias alone matches `requested`, or else `requested`."""
        if not self.subheaders or find_columns(self.names, requested):
            return requested
        aliases = self.subheaders[0].names
        matches = find_columns(aliases, requested)
        return self.names[aliases.index(matches[0])] if len(matches) == 1 else requested


def build_header(records: list[Record], index: int, has_single_header: bool = False) -> Header:
    """Return the header that starts at `records[index]`, with the further header rows of a survey export."""
    first, titles, following = records[index], records[:index], records[index + 1 :]
    if has_single_header or not following or len(following[0].cells) > len(first.cells):
        return Header(first, titles, first.names)
    for count, record in enumerate(following[:2], 1):
        if any(map(_QUALTRICS_ID_PATTERN.match, record.names)):
            return Header(first, titles, first.names, following[:count])
    if _is_option_row(first, following[0], following[1:]):
        return Header(first, titles, _join_names(first.names, following[0].names), following[:1])
    return Header(
        first, titles, first.names, following[:1] if _is_label_row(first, following[0], following[1:]) else ()
    )


def repeats_earlier_header(header: Header) -> bool:
    """Return whether a supposed title of `header` shares two names with it, and so is the header of earlier rows."""
    keys = set(_get_keys(header.record.cells)) - {""}
    return any(len(keys.intersection(_get_keys(title.cells))) > 1 for title in header.titles)


def _is_option_row(first: Record, second: Record, data: list[Record]) -> bool:
    """Detect SurveyMonkey's second row. It is empty below the respondent's id, and names the unnamed columns."""
    if second.names[0] or not first.names[0] or first.nonempty_count < 2:
        return False
    if "openendedresponse" in map(normalize_key, second.names):
        return True
    names_columns = any(option and not name for name, option in zip(first.names, second.names, strict=False))
    return names_columns and bool(data) and all(record.cells[0].strip() for record in data)


def _is_label_row(first: Record, second: Record, data: list[Record]) -> bool:
    """Detect a row of question texts. It repeats the name of a column of ids or dates, such as "Start Date"."""
    for index, (name, label) in enumerate(zip(first.names, second.names, strict=False)):
        if name and normalize_key(name) == normalize_key(label):
            cells = [cell for record in data for cell in record.names[index : index + 1] if cell]
            if cells and all(any(map(str.isdigit, cell)) for cell in cells[:2]):
                return True
    return False


def _join_names(questions: list[str], options: list[str]) -> list[str]:
    """Name each column of a question with several columns after the question and the answer option.

    >>> _join_names(["Id", "Used?", "", "Why?"], ["", "App", "Web", "Open-Ended Response"])
    ['Id', 'Used? - App', 'Used? - Web', 'Why?']
    """
    names, question = [], ""
    options = options + [""] * (len(questions) - len(options))
    for name, next_name, option, next_option in zip(
        questions, [*questions[1:], ""], options, [*options[1:], ""], strict=True
    ):
        question = name or question
        has_several_columns = not name or (next_option and not next_name)
        is_option = option and has_several_columns and not (name and normalize_key(option) in _ANSWER_TYPES)
        names.append(f"{question} - {option}" if is_option else name)
    return names


class RepeatedHeaderFilter:
    """Identifies the repeated header and title rows in one iteration over `reader`, and tracks the column order.

    Attributes:
        names: The column names in the order of the latest header.
    """

    def __init__(self, reader: Reader, header: Header, has_single_header: bool) -> None:
        self.names = reader.names
        self._reader, self._header, self._is_disabled = reader, header, has_single_header
        self._keys = _get_keys(header.record.cells)
        self._known_keys = {*self._keys, *COMMON_TEXT_KEYS} - {""}
        self._max_name_length = 10 + max(map(len, [*header.record.cells, *COMMON_TEXT_KEYS]))
        self._text_index = reader.names.index(reader.text_column)
        self._titles = {title.cells[0]: _get_keys(title.cells) for title in header.titles if len(self.names) > 1}
        self._pending_subheaders: list[Record] = []
        self._has_logged = False

    def is_header(self, line: int, cells: list[str]) -> bool:
        """Return whether a non-empty row is to be skipped. Raise an `InputError` for a header with other columns."""
        if self._is_disabled:
            return False
        if self._pending_subheaders:
            if {*_get_keys(cells), ""} != {*_get_keys(self._pending_subheaders.pop(0).cells), ""}:
                raise self._make_error(line)
            return True
        if cells[0] in self._titles and _get_keys(cells) == self._titles[cells[0]]:
            return True
        text = cells[self._text_index] if self._text_index < len(cells) else ""
        if len(text) > self._max_name_length or (text and _get_key(text) not in self._known_keys):
            return False
        # In a single column, "Feedback" can be a review, so only the exact name is a header.
        if len(self._keys) == 1 and text.strip(' \ufeff"') != self._header.names[0]:
            return False
        keys = _get_keys(cells)
        if keys == self._keys:
            self.names = self._reader.names
        elif sorted(keys) == sorted(self._keys) and len(set(keys)) == len(keys) == len(self.names):
            self.names = [self._reader.names[self._keys.index(key)] for key in keys]
        elif text and self._resembles_header(keys):
            raise self._make_error(line)
        else:
            return False
        self._text_index = self.names.index(self._reader.text_column)
        self._pending_subheaders = list(self._header.subheaders)
        message = f"The header is repeated, first in {self._reader.unit} {line}. Each repetition is skipped."
        if not self._has_logged and message not in self._reader.log_messages:
            self._reader.log_messages.append(message)
        self._has_logged = True
        return True

    def build_columns(self, values: Sequence[Any]) -> dict[str, Any]:
        """Map the names to `values`, in the order of the first header."""
        columns = dict(zip(self.names, values, strict=False))
        return columns if self.names is self._reader.names else {name: columns[name] for name in self._reader.names}

    def _resembles_header(self, keys: list[str]) -> bool:
        known_count = len(self._known_keys.intersection(keys))
        return known_count > max(1, len(keys) / 2) and any(key and key in self._keys for key in keys)

    def _make_error(self, line: int) -> Exception:
        reason = "a second header differs from the first. Split the file here, and pass both files."
        return self._reader.make_error(reason, line)


def _get_key(cell: str) -> str:
    # Concatenation leaves each file's byte-order mark before its first cell, and before that cell's quote.
    return normalize_key(cell.strip('\ufeff"'))


def _get_keys(cells: list[str]) -> list[str]:
    keys = list(map(_get_key, cells))
    while keys and not keys[-1]:
        keys.pop()
    return keys
