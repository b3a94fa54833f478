"""Read the records of JSON and JSON Lines files, and address nested values by dotted paths."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from hf_absa.io.columns import MissingColumnError, find_columns, format_choices, select_text_column
from hf_absa.io.json_lines import read_json_lines
from hf_absa.io.json_stream import JsonStream, JsonValue
from hf_absa.io.output import TUPLES_COLUMN
from hf_absa.io.rows import InputFile, Reader, Row

SAMPLE_RECORD_COUNT = 1000
_MAX_SINGLE_REVIEW_BYTES = 10_000_000


class JsonReader(Reader[InputFile]):
    """The objects of an array, or a sequence of top-level objects. A null or missing text is a blank review.

    Nested objects become columns with dotted names, unless the file is a sequence with a top-level text column.
    """

    def __init__(self, file: InputFile, text_column: str | None) -> None:
        super().__init__(file)
        first_character = "" if file.format == "jsonl" else JsonStream(file).peek_character()
        #: The keys that lead to the array of records. Empty if the records are at the top level.
        self._array_path = self._find_array(text_column) if first_character == "{" else ()
        requested = text_column and self.resolve_name(text_column)
        keys, paths, sample_count = self._sample_names(requested)
        self._is_flattened = first_character == "[" or bool(self._array_path) or not find_columns(keys, requested)
        self.text_column = select_text_column(file, paths if self._is_flattened else keys, requested)
        self.names = list({name: None for row in self._iter_rows(sample_count) for name in row.columns})

    def __iter__(self) -> Iterator[Row]:
        return self._iter_rows()

    def resolve_name(self, requested: str) -> str:
        """Remove the path of the array from a path that starts at the top level."""
        return _remove_array_path(requested, self._array_path)

    def _iter_rows(self, max_record_count: int | None = None) -> Iterator[Row]:
        for record in islice(self._iter_records(), max_record_count):
            yield from self._build_rows(record)

    def _iter_records(self) -> Iterator[JsonValue]:
        if self.source.format == "jsonl":
            yield from read_json_lines(self.source)
            return
        stream = JsonStream(self.source)
        nested_records = (record for path, record in stream.iter_nested_records() if path == self._array_path)
        for record in nested_records if self._array_path else stream.iter_top_level_records():
            if isinstance(record.value, dict):
                yield record
            elif record.value is not None:
                raise self.make_error('not a JSON object. A record must have the form {"text": "..."}.', record.line)

    def _build_rows(self, record: JsonValue) -> list[Row]:
        line, raw_json, columns = record
        if self._is_flattened:
            columns = flatten_object(columns)
            if self.text_column not in columns and _find_parent_array(columns, self.text_column):
                rows = list(_expand_arrays(columns, self.text_column))
                return [Row(line, row, self._get_text(row), len(raw_json) // len(rows)) for row in rows]
        return [Row(line, columns, self._get_text(columns), len(raw_json), raw_json)]

    def _get_text(self, columns: dict[str, Any]) -> Any:
        if self.text_column in columns:
            return columns[self.text_column]
        # A row whose key differs only in case must not be treated as blank.
        return next((columns[key] for key in find_columns(list(columns), self.text_column)), None)

    def _sample_names(self, requested: str | None) -> tuple[list[str], list[str], int]:
        """Return the top-level keys that can be the text column, the dotted paths, and the sample's record count."""
        keys: dict[str, None] = {}
        paths: dict[str, None] = {}
        record_count = 0
        for record_count, (_, _, columns) in enumerate(self._iter_records(), 1):
            for key, value in columns.items():
                if not _is_nested(value) or (requested and isinstance(value, list)):
                    keys[key] = None
            paths.update(dict.fromkeys(_iter_paths(columns)))
            # Exports omit keys without a value, so sampling continues until the text column appears.
            if record_count % SAMPLE_RECORD_COUNT == 0 and find_columns([*keys, *paths], requested):
                break
        if not paths:
            raise self.make_error("the file is empty.")
        # A key that is null in some records and an object in others is not a column.
        parents = {path.rpartition(".")[0] for path in paths}
        return list(keys), [path for path in paths if path not in parents], record_count

    def _find_array(self, requested: str | None) -> tuple[str, ...]:
        """Return the path of the array that has the text column, if the file is one object that has such an array."""
        stream = JsonStream(self.source)
        names_by_array: defaultdict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
        for path, (_, _, value) in stream.iter_nested_records():
            if isinstance(value, dict):
                names_by_array[path].update(dict.fromkeys(_iter_paths(value)))
        if stream.peek_character() or not names_by_array:
            return ()
        matches = {
            path: ".".join((*path, columns[0]))
            for path, names in names_by_array.items()
            if (columns := find_columns(list(names), requested and _remove_array_path(requested, path)))
        }
        if len(matches) > 1:
            choices = format_choices(list(matches.values()))
            raise self.make_error(f"several arrays have the text column. Pass `text_column` with one of: {choices}.")
        if not matches:
            if find_columns(self._read_top_level_text_keys(), requested):
                return ()
            arrays = sorted(names_by_array.items(), key=lambda item: -len(item[1]))
            choices_list = [".".join((*path, name)) for path, names in arrays for name in names]
            raise MissingColumnError(self.source, choices_list, requested)
        (path,) = matches
        self.log_messages.append(f"Reading the array {'.'.join(path)!r}. Values outside it are not written.")
        return path

    def _read_top_level_text_keys(self) -> list[str]:
        """Return the keys with string values, if the file is small enough to be a single review."""
        if self.source.path.stat().st_size > _MAX_SINGLE_REVIEW_BYTES:
            return []
        record = next(JsonStream(self.source).iter_top_level_records())
        return [key for key, value in flatten_object(record.value).items() if isinstance(value, str)]


def flatten_object(value: dict[str, Any]) -> dict[str, Any]:
    """Replace each nested object with its members. A path that repeats a key gets the suffix `_`.

    >>> flatten_object({"id": 1, "content": {"label": "Fine", "tags": ["a"]}})
    {'id': 1, 'content.label': 'Fine', 'content.tags': ['a']}
    """
    if dict not in map(type, value.values()):
        return value
    columns: dict[str, Any] = {}
    for key, item in value.items():
        if isinstance(item, dict) and item and key != TUPLES_COLUMN:
            for name, member in flatten_object(item).items():
                path = f"{key}.{name}"
                while path in value or path in columns:
                    path += "_"
                columns[path] = member
        else:
            columns[key] = item
    return columns


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and dict in map(type, value))


def _iter_paths(value: dict[str, Any]) -> Iterator[str]:
    """Yield the dotted path of each leaf. An array of objects adds no path segment."""
    for key, item in value.items():
        if item and _is_nested(item):
            for member in item if isinstance(item, list) else [item]:
                if isinstance(member, dict):
                    yield from (f"{key}.{path}" for path in _iter_paths(member))
        else:
            yield key


def _remove_array_path(requested: str, array_path: tuple[str, ...]) -> str:
    return requested.removeprefix("".join(f"{key}." for key in array_path))


def _find_parent_array(columns: dict[str, Any], path: str) -> str | None:
    return next((key for key, value in columns.items() if isinstance(value, list) and path.startswith(f"{key}.")), None)


def _expand_arrays(columns: dict[str, Any], text_path: str) -> Iterator[dict[str, Any]]:
    """Yield one row per element of each array on `text_path`. Each row repeats the other columns."""
    if (key := _find_parent_array(columns, text_path)) is None:
        yield columns
        return
    for element in columns[key] or [None]:
        row = columns | {key: element} if element else {name: item for name, item in columns.items() if name != key}
        yield from _expand_arrays(flatten_object(row), text_path)
