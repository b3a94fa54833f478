"""The loader behind `read_labels` and `load_benchmark`: it resolves a source and selects its format's reader."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from datasets import ClassLabel, load_dataset
from datasets.exceptions import DatasetsError

from hf_absa.data.catalog import FAMILIES, Family, find_family, list_benchmarks
from hf_absa.data.download import fetch_file
from hf_absa.data.examples import read_json_lines, validate_example
from hf_absa.data.formats import aste_lines, pyabsa, semeval, tabular
from hf_absa.data.raw_records import RawRecord
from hf_absa.data.splits import SPLITS, parse_split, split_by_text_hash
from hf_absa.data.validation import Labels, validate_records
from hf_absa.errors import InputError, InvalidValueError
from hf_absa.io.compression import COMPRESSION_SUFFIXES
from hf_absa.io.rows import InputFile
from hf_absa.io.tables import is_hub_id
from hf_absa.schema import Example

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".ndjson", ".json", ".txt")


class MissingSourceError(FileNotFoundError, InvalidValueError):
    """The source of labels does not exist."""


def read_labels(
    source: str | os.PathLike[str],
    *,
    text_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    skip_errors: bool = False,
    keep_unlabelled: bool = False,
) -> Labels:
    """Read, validate and normalise labels.

    Args:
        source: A spreadsheet with one tuple per row, JSON Lines, a Label Studio or doccano export, SemEval XML, a file
            of `####` lines, a PyABSA `.apc` or `.atepc` file, a directory of such files named `train`, `validation`
            and `test`, a Hub dataset as `org/name[:subset]`, or a benchmark.
        text_column: The column of texts. By default, it is detected by name.
        encoding: The encoding of a text file. By default, it is detected.
        sheet: The sheet to read, if a workbook has several.
        skip_errors: Exclude each text that has an error instead of raising.
        keep_unlabelled: Use the rows of a doccano export that have no label as texts with no tuple. By default, they
            are excluded, because the export does not distinguish them from unreviewed rows.

    Returns:
        The examples of each split, the inferred task and the validation issues.

    Raises:
        InvalidValueError: If the source is missing or malformed. A `LabelError` lists every issue with its row.
    """
    options: dict[str, Any] = {"text_column": text_column, "encoding": encoding, "sheet": sheet}
    return load_source(source, skip_errors=skip_errors, keep_unlabelled=keep_unlabelled, **options)


def load_source(
    source: str | os.PathLike[str],
    *,
    keep_canonical: bool = False,
    skip_errors: bool = False,
    keep_unlabelled: bool = False,
    **options: Any,
) -> Labels:
    """Load a benchmark, a Hub dataset, a directory or a file.

    Args:
        keep_canonical: Do not normalise a file or Hub split whose rows are all canonical, and exclude it from task
            inference. Normalisation would drop soft labels, and reject tuples that have no polarity.
        options: `text_column`, `encoding` and `sheet`.
    """
    name, path = os.fspath(source), Path(source)
    # A recipe's results are recorded under the benchmark's name, so a local directory must not shadow it.
    overrides_directory = keep_canonical and path.is_dir() and name in list_benchmarks()
    if (overrides_directory or not path.exists()) and (family := find_family(name)):
        return Labels(_read_benchmark(name, family), family.task)

    canonical_splits: dict[str, list[Example]] = {}
    records: list[RawRecord] = []
    for split, part in _load_hub_splits(name) if is_hub_id(name) else _find_files(path, keep_canonical):
        if keep_canonical and (examples := _read_canonical(part)) is not None:
            canonical_splits.setdefault(split or "train", []).extend(examples)
            continue
        if isinstance(part, Path):
            part_records = _read_file(part, keep_unlabelled, **options)
        else:
            rows = [(f"{name}, {split} row {number}", row) for number, row in enumerate(part, 1)]
            part_records = tabular.parse_rows(name, rows, options.get("text_column"), keep_unlabelled)
        records += (replace(record, split=split or record.split) for record in part_records)
    if not (records or canonical_splits):
        raise InputError(name, "contains no labels.")
    labels = validate_records(records, skip_errors)
    for split, examples in canonical_splits.items():
        labels.splits.setdefault(split, []).extend(examples)
    return labels


def _read_benchmark(name: str, family: Family) -> dict[str, list[Example]]:
    splits: dict[str, list[Example]] = {}
    for split, file in family.files[name.partition("/")[2]].items():
        rows = family.reader(fetch_file(family.repository, family.commit, file))
        splits[split] = [
            {"id": source_id[0] if source_id else f"{name}/{split}/{index}", "text": text, "tuples": tuples}
            for index, (text, tuples, *source_id) in enumerate(rows)
        ]
    if "validation" not in splits:
        splits |= split_by_text_hash(splits["train"], family.validation_fraction, tuple_count=family.validation_tuples)
    return {split: splits[split] for split in SPLITS if split in splits}


def _load_hub_splits(name: str) -> list[tuple[str, Any]]:
    """Return each split's name and rows, with `ClassLabel` indices replaced by names and -1 by `None`."""
    repository, _, subset = name.partition(":")
    try:
        datasets = load_dataset(repository, subset or None)
    except (DatasetsError, ValueError) as error:
        error_class = MissingSourceError if isinstance(error, FileNotFoundError) else InvalidValueError
        raise error_class(f"{name}: no such file, and it does not load as a Hub dataset: {error}") from error
    splits = []
    for split, rows in datasets.items():
        features = rows.features.items()
        classes = {key: dict(enumerate(feature.names)) for key, feature in features if isinstance(feature, ClassLabel)}
        splits.append((split, [row | {key: names.get(row[key]) for key, names in classes.items()} for row in rows]))
    return splits


def _find_files(path: Path, prefer_json_lines: bool) -> list[tuple[str, Any]]:
    """Return the split and path of each file. The split of a single file is empty, since its rows specify theirs."""
    if path.is_file():
        return [("", path)]
    if not path.is_dir():
        advice = f"Benchmarks are named family/subset, and the families are {', '.join(FAMILIES)}."
        raise MissingSourceError(f"{path}: no such file, directory, Hub dataset or benchmark. {advice}")
    paths = sorted(filter(Path.is_file, path.iterdir()))
    files = [(split, file) for file in paths if (split := parse_split(file.stem))] or pyabsa.find_split_files(paths)
    if not files:
        raise MissingSourceError(f"{path}: contains no file named train, validation or test.")
    # A file beside `<split>.jsonl` is typically the source that it was converted from.
    preferred = {split: file for split, file in files if prefer_json_lines and file.name == f"{split}.jsonl"}
    return [(split, file) for split, file in files if preferred.get(split, file) == file]


def _read_canonical(part: Path | list[dict[str, Any]]) -> list[Example] | None:
    """Return the examples of a file or a Hub split, or `None` if any row is not canonical."""
    with suppress(ValueError):
        if isinstance(part, Path):
            return read_json_lines(part)
        return [validate_example(row, str(index), f"row {index}") for index, row in enumerate(part)]
    return None


def _read_file(
    path: Path,
    keep_unlabelled: bool,
    text_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> list[RawRecord]:
    suffix, file = path.suffix.lower(), InputFile(path, str(path), encoding=encoding)
    if suffix == ".xml":
        return semeval.read_records(path)
    if suffix == ".json":
        return tabular.read_json(file, text_column, keep_unlabelled)
    if suffix == ".txt" and aste_lines.has_labelled_lines(file):
        return aste_lines.read_records(file)
    if suffix == ".atepc":
        return pyabsa.read_atepc(file)
    if suffix in pyabsa.SUFFIXES or (suffix == ".txt" and pyabsa.has_placeholder(file)):
        return pyabsa.read_apc(file)
    if suffix not in (*_TABLE_SUFFIXES, *COMPRESSION_SUFFIXES):
        suffixes = ", ".join((*_TABLE_SUFFIXES, ".xml", ".apc", ".atepc"))
        raise InputError(path, f"unknown file type. The name of a label file ends in one of: {suffixes}.")
    return tabular.read_table(path, text_column, keep_unlabelled, encoding=encoding, sheet=sheet)
