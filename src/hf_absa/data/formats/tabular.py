"""Rows with named fields: a table with one tuple per row, rows with `tuples`, or an annotation tool's export."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from hf_absa.data.formats import doccano, label_studio
from hf_absa.data.raw_records import RawRecord, select_label_text_column
from hf_absa.errors import InputError
from hf_absa.io.cells import format_cell
from hf_absa.io.columns import format_choices, normalize_name
from hf_absa.io.json_stream import JsonStream
from hf_absa.io.rows import InputFile, Reader
from hf_absa.io.tables import open_table
from hf_absa.schema import KINDS

#: The column names of each field, in order of priority. SetFit uses `span`, `label` and `ordinal`.
_COLUMN_ALIASES = {
    "aspect": ("aspect", "aspectterm", "target", "span"),
    "opinion": ("opinion", "opinionterm", "opinionwords"),
    "polarity": ("polarity", "sentiment", "label"),
    "kind": ("tuplekind", "kind"),
    "category": ("category", "aspectcategory"),
    **{name: (name.replace("_", ""),) for name in ("aspect_start", "aspect_end", "opinion_start", "opinion_end")},
    **{name: (name,) for name in ("valence", "arousal", "ordinal", "split")},
}


def read_table(path: Path, text_column: str | None, keep_unlabelled: bool, **options: Any) -> list[RawRecord]:
    table = _open_label_table(path, text_column, **options)
    rows = [(f"{path}, {table.unit} {row.line}", row.columns | {table.text_column: row.value}) for row in table]
    return parse_rows(path, rows, table.text_column, keep_unlabelled)


def _open_label_table(path: Path, text_column: str | None, **options: Any) -> Reader:
    """Open a table. If the text column is ambiguous, select `text`, as `select_label_text_column` does."""
    try:
        return open_table(path, text_column, **options)
    except InputError:
        with suppress(InputError):
            if text_column is None:
                return open_table(path, "text", **options)
        raise


def read_json(file: InputFile, text_column: str | None, keep_unlabelled: bool) -> list[RawRecord]:
    """Read an array or JSON Lines. Unlike `read_table`, do not flatten nested objects such as a task's `data`."""
    records = JsonStream(file).iter_top_level_records()
    rows = [(f"{file}, item {number}", record.value) for number, record in enumerate(records, 1)]
    return parse_rows(file, rows, text_column, keep_unlabelled)


def parse_rows(
    source: object, rows: list[tuple[str, Any]], text_column: str | None, keep_unlabelled: bool
) -> list[RawRecord]:
    """Parse pairs of a location and a row's fields. The field names determine the format."""
    if not rows:
        return []
    if invalid_locations := [location for location, row in rows if not isinstance(row, Mapping)]:
        raise InputError(invalid_locations[0], "not an object with named fields.")
    names = list(dict.fromkeys(name for _, row in rows for name in row))
    if "data" in names and {"annotations", "predictions"} & set(names):
        return [label_studio.parse_task(location, row, text_column) for location, row in rows]
    text_column = select_label_text_column(source, names, text_column)
    if "tuples" in names:
        return _normalize_kinds([_parse_nested_row(location, row, text_column) for location, row in rows])
    columns = _match_columns(names)
    if "aspect" in columns and {"polarity", "valence"} & columns.keys():
        return _normalize_kinds([_parse_flat_row(location, row, text_column, columns) for location, row in rows])
    if any(label_studio.get_minimal_spans(row) for _, row in rows):
        return label_studio.parse_minimal_rows(rows, text_column)
    if any(isinstance(row.get(key), list) for _, row in rows for key in doccano.SPAN_KEYS):
        return [doccano.parse_row(location, row, text_column, keep_unlabelled) for location, row in rows]
    raise InputError(source, f"labels need the columns 'aspect' and 'polarity', not only {format_choices(names)}.")


def _match_columns(names: list[str]) -> dict[str, str]:
    by_alias = {re.sub(r"[ _.-]", "", normalize_name(name)): name for name in reversed(names)}
    aliases = ((key, alias) for key, candidates in _COLUMN_ALIASES.items() for alias in reversed(candidates))
    return {key: by_alias[alias] for key, alias in aliases if alias in by_alias}


def _parse_nested_row(location: str, row: Mapping[str, Any], text_column: str) -> RawRecord:
    record = RawRecord(location, row.get(text_column), split=row.get("split") or "train", id=row.get("id"))
    if isinstance(tuples := row.get("tuples"), list) and all(isinstance(item, dict) for item in tuples):
        record.tuples = tuples
    else:
        record.add_error("'tuples' is not a list of objects.")
    return record


def _parse_flat_row(location: str, row: Mapping[str, Any], text_column: str, columns: dict[str, str]) -> RawRecord:
    cells = {key: format_cell(row.get(name)).strip() or None for key, name in columns.items()}
    split = cells.pop("split", None) or "train"
    tuples = [cells] if any(value for key, value in cells.items() if key != "kind") else []
    return RawRecord(location, format_cell(row.get(text_column)), tuples, split, is_partial=True)


def _normalize_kinds(records: list[RawRecord]) -> list[RawRecord]:
    """Ignore a `kind` field that has a value outside `KINDS`. If it also has valid values, warn: it may be a typo."""
    tuples = [
        (record, item, format_cell(item.pop("kind", None)).strip()) for record in records for item in record.tuples
    ]
    valid = [(item, kind.casefold()) for _, item, kind in tuples if kind.casefold() in KINDS]
    unknown = [(record, kind) for record, _, kind in tuples if kind and kind.casefold() not in KINDS]
    if not unknown:
        for item, kind in valid:
            item["kind"] = kind
    elif valid:
        record, kind = unknown[0]
        record.add_warning(f"the kind {kind!r} is not one of {', '.join(KINDS)}, so every kind in the file is ignored.")
    return records
