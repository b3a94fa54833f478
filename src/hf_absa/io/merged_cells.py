"""Read the merged ranges of a worksheet, which openpyxl does not provide in streaming mode."""

from collections import deque
from collections.abc import Collection, Iterable
from typing import IO, Any, NamedTuple
from xml.parsers import expat

from openpyxl.utils import range_boundaries
from openpyxl.xml.constants import SHEET_MAIN_NS

_ELEMENT_NAME = "mergeCell"
_BLOCK_SIZE = 1 << 20


class MergedRange(NamedTuple):
    """A range of several rows, numbered from 1. Its value is in the first row, at the 0-based `column_index`."""

    first_row: int
    last_row: int
    column_index: int


def read_merged_ranges(stream: IO[bytes]) -> list[MergedRange]:
    """Return the ranges in a worksheet's XML that span several rows, sorted by their first row."""
    ranges = []

    def add_range(name: str, attributes: dict[str, str]) -> None:
        if name == f"{SHEET_MAIN_NS} {_ELEMENT_NAME}":
            first_column, first_row, _, last_row = range_boundaries(attributes["ref"])
            if first_column and first_row and last_row > first_row:
                ranges.append(MergedRange(first_row, last_row, first_column - 1))

    # A substring search is much faster than parsing, and most sheets have no merged cells.
    if _contains_bytes(stream, _ELEMENT_NAME.encode()):
        stream.seek(0)
        parser = expat.ParserCreate(namespace_separator=" ")
        parser.StartElementHandler = add_range
        parser.ParseFile(stream)
    return sorted(ranges)


def _contains_bytes(stream: IO[bytes], pattern: bytes) -> bool:
    overlap = b""
    while block := stream.read(_BLOCK_SIZE):
        if pattern in overlap + block:
            return True
        overlap = block[-len(pattern) :]
    return False


class MergedCellFiller:
    """Repeats the value of each merged range in its later rows. Rows must be passed in ascending order."""

    def __init__(self, ranges: Iterable[MergedRange]) -> None:
        self._pending_ranges = deque(ranges)
        # Maps a column index to the last row and the value of its current range.
        self._active_ranges: dict[int, tuple[int, Any]] = {}

    def fill_row(self, row_number: int, values: list[Any], excluded_indices: Collection[int]) -> None:
        """Fill the empty cells of `values` in place, except those at `excluded_indices`."""
        while self._pending_ranges and self._pending_ranges[0].first_row <= row_number:
            first_row, last_row, index = self._pending_ranges.popleft()
            if first_row == row_number and index < len(values) and index not in excluded_indices:
                self._active_ranges[index] = (last_row, values[index])
        for index, (last_row, value) in self._active_ranges.items():
            if row_number <= last_row and values[index] is None:
                values[index] = value
