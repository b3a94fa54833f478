"""Read several tables as one, with each row's file in an added column."""

import glob
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from hf_absa.errors import InputError, InvalidValueError
from hf_absa.io.columns import find_columns, format_choices, normalize_name
from hf_absa.io.output import COLLISION_PREFIX
from hf_absa.io.rows import Reader, Row
from hf_absa.text.sentences import replace_surrogates

SOURCE_COLUMN = "source_file"

#: A table, a glob pattern, or several of these.
Sources = str | Path | Sequence[str | Path]


def is_single_source(sources: Sources) -> bool:
    """Return whether `sources` is one table. A glob pattern is not, so its columns do not depend on its match count."""
    items = _list_sources(sources)
    return len(items) == 1 and not _is_pattern(items[0])


def expand_sources(sources: Sources) -> list[str]:
    """Return each table of `sources` once, in the given order. The matches of a glob pattern are sorted.

    Raises:
        InvalidValueError: If `sources` is empty, or a pattern matches no file.
    """
    tables: dict[Path, str] = {}
    for source in _list_sources(sources):
        matches = _match_files(source) if _is_pattern(source) else [source]
        if not matches:
            raise InputError(source, "no such file, and no file matches it as a pattern.")
        for name in matches:
            tables.setdefault(Path(name).resolve(), name)
    if not tables:
        raise InvalidValueError("`path` must name at least one file.")
    return list(tables.values())


def _list_sources(sources: Sources) -> list[str]:
    return list(map(str, sources if isinstance(sources, Sequence) and not isinstance(sources, str) else [sources]))


def _is_pattern(source: str) -> bool:
    return any(character in source for character in "*?[") and not Path(source).exists()


def _match_files(pattern: str) -> list[str]:
    paths = map(Path, sorted(glob.glob(pattern, recursive=True)))
    # A resumed run must not read its own checkpoint, or the lock file of a workbook that is open in Excel.
    return [
        str(path) for path in paths if path.is_file() and path.parent.suffix != ".partial" and path.name[:2] != "~$"
    ]


class MultipleFileReader(Reader[str]):
    """The rows of `readers`, in order. Columns are matched by name, and the text columns become one column."""

    def __init__(self, readers: Sequence[Reader]) -> None:
        first, other_count = readers[0], len(readers) - 1
        super().__init__(f"{first.source} and {other_count:,} more" if other_count else str(first.source))
        self._readers = readers
        self._current_reader: Reader | None = None
        self.text_column = first.text_column
        self.names = []
        self._renamings = [self._add_columns(reader) for reader in readers]
        self._source_column = SOURCE_COLUMN
        while find_columns(self.names, self._source_column):
            self._source_column = COLLISION_PREFIX + self._source_column
        self._column_messages = list(self._describe_columns())
        self.names.insert(0, self._source_column)
        if first.schema is not None and all(reader.schema == first.schema for reader in readers):
            import pyarrow as pa

            self.schema = first.schema.insert(0, pa.field(self._source_column, pa.string()))

    def __iter__(self) -> Iterator[Row]:
        for reader, renaming in zip(self._readers, self._renamings, strict=True):
            self._current_reader, reader.review_columns = reader, self.review_columns
            source = {self._source_column: replace_surrogates(str(reader.source))}
            source_json = json.dumps(source, ensure_ascii=False)[:-1]
            for row in reader:
                if self._source_column in row.columns:
                    raise self.make_error(f"the key {self._source_column!r} is reserved. Rename it.", row.line)
                columns = source | {renaming.get(name, name): value for name, value in row.columns.items()}
                raw_json = None if renaming or not row.columns else row.raw_json
                raw_json = raw_json and f"{source_json}, {raw_json[1:]}"
                yield Row(row.line, columns, row.value, row.size, raw_json)
        self._current_reader = None
        file_messages = [f"{reader.source}: {message}" for reader in self._readers for message in reader.log_messages]
        self.log_messages = [*self._column_messages, *file_messages]

    def resolve_name(self, requested: str) -> str:
        return self._readers[0].resolve_name(requested)

    def make_error(self, reason: str, line: int | None = None) -> InputError:
        """During an iteration, return an error that names the current file."""
        reader = self._current_reader
        return reader.make_error(reason, line) if reader and line else super().make_error(reason, line)

    def _add_columns(self, reader: Reader) -> dict[str, str]:
        """Add the new columns of `reader` to `names`, and map each differently spelled one to its earlier name."""
        earlier_names = {normalize_name(name): name for name in self.names if name not in reader.names}
        renaming = {}
        if reader.text_column != self.text_column:
            if self.text_column in reader.names or reader.text_column in self.names:
                reason = f"the text column is {reader.text_column!r}, but {self.text_column!r} in the first file."
                raise reader.make_error(f"{reason} Pass `text_column`, or rename one of them.")
            renaming[reader.text_column] = earlier_names.pop(normalize_name(self.text_column))
        for name in reader.names:
            if name not in renaming and name not in self.names:
                if earlier_name := earlier_names.pop(normalize_name(name), None):
                    renaming[name] = earlier_name
                else:
                    self.names.append(name)
        return renaming

    def _describe_columns(self) -> Iterator[str]:
        yield f"Reading {len(self._readers):,} file(s). The column {self._source_column!r} names each row's file."
        for reader, renaming in zip(self._readers, self._renamings, strict=True):
            if normalize_name(reader.text_column) != normalize_name(self.text_column):
                yield f"{reader.source}: The text column {reader.text_column!r} is written as {self.text_column!r}."
            names = {renaming.get(name, name) for name in reader.names}
            if missing_names := [name for name in self.names if name not in names]:
                yield f"{reader.source}: No column {format_choices(missing_names)}, so those cells are empty."
