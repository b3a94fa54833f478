"""Label Studio's JSON and JSON-MIN exports."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from hf_absa.data.formats.regions import TEXT_LABEL_WARNING, Region, Relation, add_tuples, parse_labels
from hf_absa.data.raw_records import RawRecord, parse_polarity, select_label_text_column

_LABEL_KEYS = {"labels", "choices", "taxonomy"}
#: Joins the levels of a taxonomy, as in SemEval's `FOOD#QUALITY`.
_LEVEL_SEPARATOR = "#"
_EXPORT_ADVICE = "Export the project as JSON."


def parse_task(location: str, task: Mapping[str, Any], text_column: str | None) -> RawRecord:
    """Parse one task of the JSON export."""
    record = RawRecord(location, None, id=task.get("id"))
    try:
        names = list(task["data"])
        record.text = task["data"][
            names[0] if len(names) == 1 else select_label_text_column(location, names, text_column)
        ]
        annotations = [item for item in task.get("annotations") or () if not item.get("was_cancelled")]
        annotations = [item for item in annotations if item.get("ground_truth")] or annotations
        results = annotations[-1]["result"] if annotations else []
        values = [(result.get("id", index), result.get("value", {})) for index, result in enumerate(results)]
        regions = _build_regions((key, value) for key, value in values if "start" in value)
        edges = (result for result in results if result["type"] == "relation")
        relations = [(edge["from_id"], edge["to_id"], edge.get("labels") or []) for edge in edges]
    except (KeyError, TypeError, AttributeError, IndexError):
        record.add_error("not a task of Label Studio's JSON export.")
        return record
    _record_annotation_count(record, len(annotations))
    if any("start" not in value and _LABEL_KEYS & value.keys() for _, value in values):
        record.counted_warnings.append(TEXT_LABEL_WARNING)
    add_tuples(record, regions, relations)
    return record


def get_minimal_spans(row: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Return the labelled spans of a JSON-MIN row, which has one list for each control of the interface."""
    items = (item for value in row.values() if isinstance(value, list) for item in value)
    return [item for item in items if isinstance(item, Mapping) and "start" in item and _LABEL_KEYS & item.keys()]


def parse_minimal_rows(rows: list[tuple[str, Any]], text_column: str) -> list[RawRecord]:
    """Parse the JSON-MIN export, which has one row per annotation, the most recent first."""
    rows_by_task = defaultdict(list)
    for location, row in rows:
        rows_by_task[repr((row.get("id", location), row.get(text_column)))].append((location, row))
    return [_parse_minimal_row(*group[0], text_column, len(group)) for group in rows_by_task.values()]


def _parse_minimal_row(location: str, row: Mapping[str, Any], text_column: str, annotation_count: int) -> RawRecord:
    record = RawRecord(location, row.get(text_column), id=row.get("id"))
    try:
        regions = _build_regions(((span["start"], span["end"]), span) for span in get_minimal_spans(row))
    except (KeyError, TypeError, IndexError):
        record.add_error("not a row of Label Studio's JSON-MIN export.")
        return record
    _record_annotation_count(record, annotation_count if regions or row.get("annotation_id") else 0)
    relations = _infer_relations(record, regions)
    if not record.has_error:
        add_tuples(record, regions, relations)
    if not all(item.get("polarity") for item in record.tuples):
        record.tuples = []
        record.add_error(f"a span has no polarity. JSON-MIN omits relations and a choice's span. {_EXPORT_ADVICE}")
    return record


def _infer_relations(record: RawRecord, regions: dict[Any, Region]) -> list[Relation]:
    """Return the relations that JSON-MIN omits, if only one set of them is valid, or else add an error."""
    labels = {key: parse_labels(region.labels) for key, region in regions.items()}
    opinions = [key for key in regions if labels[key].term == "opinion"]
    aspects = [key for key in regions if key not in opinions]
    # An aspect with no polarity is valid only in a relation.
    if aspects and opinions and (len(opinions) > 1 or any(labels[key].polarity for key in aspects)):
        record.add_error(f"JSON-MIN omits relations, so the opinions' aspects are unknown. {_EXPORT_ADVICE}")
    return [(aspect, opinion, []) for aspect in aspects for opinion in opinions]


def _record_annotation_count(record: RawRecord, annotation_count: int) -> None:
    if not annotation_count:
        record.is_labelled = False
        record.counted_warnings.append("excluded {rows} with no submitted annotation.")
    elif annotation_count > 1:
        record.add_warning(f"the task has {annotation_count} annotations, and the last is used.")


def _build_regions(values: Iterable[tuple[Any, Mapping[str, Any]]]) -> dict[Any, Region]:
    """Merge the values that share a key, such as a span's label, choices and taxonomy, into one region."""
    regions: dict[Any, Region] = {}
    for key, value in values:
        region = regions.setdefault(key, Region(value["start"], value["end"]))
        if isinstance(value.get("text"), str):  # A per-region text area stores a list under the same key.
            region.text = value["text"]
        region.labels += [*value.get("labels", ()), *value.get("choices", ())]
        for path in value.get("taxonomy", ()):
            region.labels.append(path[-1] if parse_polarity(path[-1]) else _LEVEL_SEPARATOR.join(path))
    return regions
