"""doccano's JSON Lines export of a sequence-labelling or slot-filling project, with or without relations."""

from collections.abc import Mapping
from typing import Any

from hf_absa.data.formats.regions import TEXT_LABEL_WARNING, Region, add_tuples
from hf_absa.data.raw_records import RawRecord

#: The keys that contain the spans. The first is for projects with relations or intents.
SPAN_KEYS = ("entities", "label", "labels")
_UNLABELLED_WARNING = (
    "excluded {rows} with no label. doccano exports unreviewed rows in the same form. If every row was reviewed, "
    "pass `keep_unlabelled=True` to use them as texts with no tuple."
)


def parse_row(location: str, row: Mapping[str, Any], text_column: str, keep_unlabelled: bool) -> RawRecord:
    record = RawRecord(location, row.get(text_column), id=row.get("id"))
    regions: dict[Any, Region] = {}
    try:
        for span in next((row[key] for key in SPAN_KEYS if row.get(key) and isinstance(row[key], list)), ()):
            if isinstance(span, Mapping):
                regions[span["id"]] = Region(span["start_offset"], span["end_offset"], [span["label"]])
            else:
                start, end, label = span if isinstance(span, list) else []
                regions.setdefault((start, end), Region(start, end)).labels.append(label)
        relations = [(edge["from_id"], edge["to_id"], [edge["type"]]) for edge in row.get("relations") or ()]
    except (KeyError, TypeError, ValueError):
        record.add_error(
            "the labels are not spans with offsets, as in doccano's export of a sequence-labelling project."
        )
        return record
    if not (regions or keep_unlabelled):
        record.is_labelled = False
        record.counted_warnings.append(_UNLABELLED_WARNING)
    if row.get("cats"):
        record.counted_warnings.append(TEXT_LABEL_WARNING)
    add_tuples(record, regions, relations)
    return record
