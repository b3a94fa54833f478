"""Iterate over the arrays of a JSON file, one element at a time.

The `json` module parses each element, so a record gives the same values as in JSON Lines. The C backend of ijson 3.6
is no substitute: it replaces lone surrogates, rejects NaN, and crashes the process on an integer of 5,000 digits.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from hf_absa.errors import InputError, InvalidValueError
from hf_absa.io.rows import InputFile
from hf_absa.schema import MAX_TEXT_LENGTH
from hf_absa.text.json_parsing import DEPTH_MESSAGE, MAX_JSON_DEPTH, validate_json_depth

#: Prevents an unclosed string from loading the entire file into memory.
MAX_RECORD_LENGTH = 64 * MAX_TEXT_LENGTH
#: A value or an error within this distance of the buffer's end may be caused by a truncated token.
_MAX_TOKEN_LENGTH = 16
_TOKEN_START = re.compile(r"[^ \t\r\n]")
_LINE_BREAK = re.compile(r"[\r\n][ \t\r\n]*")


class JsonValue(NamedTuple):
    """A parsed value with the number of its first line, and its source text on one line."""

    line: int
    raw_json: str
    value: Any


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InvalidValueError(f"the key {key!r} appears twice in one object. Rename or remove one.")
    return result


DECODER = json.JSONDecoder(object_pairs_hook=_reject_duplicate_keys)


class JsonStream:
    """A cursor in a JSON file. Malformed JSON raises an `InputError` with its line number."""

    def __init__(self, file: InputFile) -> None:
        self._file = file
        self._blocks = file.read_blocks()
        self._buffer = ""
        self._index = 0
        # The line number at `_line_index`, from which line breaks are counted incrementally.
        self._line, self._line_index = 1, 0

    def peek_character(self) -> str:
        """Skip whitespace, and return the next character, or an empty string at the end of the file."""
        while not (match := _TOKEN_START.search(self._buffer, self._index)):
            self._index = len(self._buffer)
            if not self._extend_buffer():
                return ""
        self._index = match.start()
        return match[0]

    def iter_top_level_records(self) -> Iterator[JsonValue]:
        """Yield each top-level value or, for an array, its elements."""
        while character := self.peek_character():
            yield from self._iter_elements() if character == "[" else [self._read_value()]

    def iter_nested_records(self, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], JsonValue]]:
        """Yield the keys that lead to each outermost array of the next value, with each element of that array."""
        character = self.peek_character()
        if len(path) > MAX_JSON_DEPTH:
            raise self._make_error(DEPTH_MESSAGE)
        if character == "[":
            yield from ((path, element) for element in self._iter_elements())
        elif character == "{":
            for _ in self._iter_members("}"):
                if self.peek_character() != '"':
                    raise self._make_error("not valid JSON (Expecting a key in double quotes).")
                key = self._read_value().value
                self._consume_delimiter(":")
                yield from self.iter_nested_records((*path, key))
        else:
            self._read_value()

    def _iter_elements(self) -> Iterator[JsonValue]:
        return (self._read_value() for _ in self._iter_members("]"))

    def _iter_members(self, closing_bracket: str) -> Iterator[None]:
        """Consume the brackets and commas of a container, and yield at the start of each member."""
        self._index += 1
        if self.peek_character() == closing_bracket:
            self._index += 1
            return
        yield
        while self._consume_delimiter("," + closing_bracket) == ",":
            yield

    def _consume_delimiter(self, delimiters: str) -> str:
        if not (character := self.peek_character()):
            raise self._make_error("not valid JSON (the file is truncated).")
        if character not in delimiters:
            raise self._make_error(f"not valid JSON (Expecting {' or '.join(map(repr, delimiters))}).")
        self._index += 1
        return character

    def _read_value(self) -> JsonValue:
        self.peek_character()
        while True:
            try:
                value, end = DECODER.raw_decode(self._buffer, self._index)
                raw_json = self._buffer[self._index : end]
                validate_json_depth(raw_json, value)
            except json.JSONDecodeError as error:
                may_be_truncated = self._is_near_end(error.pos) or error.msg.startswith("Unterminated string")
                if may_be_truncated and self._extend_buffer():
                    continue
                self._index = error.pos
                excerpt = self._buffer[error.pos : error.pos + _MAX_TOKEN_LENGTH]
                reason = f"not valid JSON ({error.msg.removesuffix(' at')} at {excerpt!r})."
                raise self._make_error(reason) from error
            except (RecursionError, ValueError) as error:
                raise self._make_error(DEPTH_MESSAGE if isinstance(error, RecursionError) else str(error)) from error
            if not (self._is_near_end(end) and self._extend_buffer()):
                line, self._index = self._count_lines(), end
                has_line_break = "\n" in raw_json or "\r" in raw_json
                return JsonValue(line, _LINE_BREAK.sub(" ", raw_json) if has_line_break else raw_json, value)

    def _is_near_end(self, index: int) -> bool:
        return len(self._buffer) - index < _MAX_TOKEN_LENGTH

    def _extend_buffer(self) -> bool:
        """Discard the consumed text and at least double the rest, so a long value is parsed in linear time."""
        if not (block := next(self._blocks, "")):
            return False
        self._count_lines()
        blocks = [self._buffer[self._index :], block]
        if len(blocks[0]) > MAX_RECORD_LENGTH:
            raise self._make_error(f"a value has more than {MAX_RECORD_LENGTH:,} characters. Split it into records.")
        blocks += (next(self._blocks, "") for _ in range(len(blocks[0]) // len(block)))
        self._buffer, self._index, self._line_index = "".join(blocks), 0, 0
        return True

    def _count_lines(self) -> int:
        self._line += self._buffer.count("\n", self._line_index, self._index)
        self._line_index = self._index
        return self._line

    def _make_error(self, reason: str) -> InputError:
        return InputError(self._file, reason, self._count_lines())
