"""Conversion of raw records to examples, with every validation issue listed by row."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hf_absa.data.decontamination import make_sentence_key
from hf_absa.data.raw_records import RawRecord, ValidationIssue
from hf_absa.data.splits import parse_split
from hf_absa.data.tuple_validation import normalize_tuple
from hf_absa.errors import LabelError
from hf_absa.io.cells import format_cell
from hf_absa.schema import DIMENSIONS, MAX_TEXT_LENGTH, TASKS, TERMS, Example, get_term_span, project_to_task
from hf_absa.text.sentences import split_sentences


@dataclass(frozen=True)
class Labels:
    """The examples of each split, the task inferred from their elements, and the validation issues."""

    splits: dict[str, list[Example]]
    task: str
    problems: Sequence[ValidationIssue] = ()


def validate_records(records: list[RawRecord], skip_errors: bool) -> Labels:
    """Convert `records` to examples. `skip_errors` excludes entire texts: partial labels would lower recall."""
    for record in records:
        _normalize_record(record)
    task = _infer_task(records)
    _unify_categories(records)
    groups = defaultdict(list)
    for index, record in enumerate(records):
        if record.is_labelled:
            groups[record.split, record.text.strip() if record.is_partial else index].append(record)
    _warn_about_split_overlap([group[0] for group in groups.values()])

    issues = list(dict.fromkeys(issue for record in records for issue in record.issues))
    issues += _summarize_counted_warnings(records)
    if not skip_errors and any(issue.is_error for issue in issues):
        raise LabelError(issues)
    splits = defaultdict(list)
    for number, group in enumerate(groups.values(), 1):
        if not any(record.has_error for record in group):
            splits[group[0].split].append(_merge_records(group, task, str(number)))
    return Labels(dict(splits), task, issues)


def _summarize_counted_warnings(records: list[RawRecord]) -> Iterator[ValidationIssue]:
    """Yield each counted warning once, at the location of its first record."""
    locations = defaultdict(list)
    for record in records:
        for template in dict.fromkeys(record.counted_warnings):
            locations[template].append(record.location)
    for template, (first, *others) in locations.items():
        message = template.format(rows=f"{1 + len(others):,} of {len(records):,} rows")
        yield ValidationIssue(f"{first} and later rows" if others else first, message, is_error=False)


def _normalize_record(record: RawRecord) -> None:
    raw_tuples, record.tuples = record.tuples, []
    if not (split := parse_split(record.split)):
        record.add_error(f"unknown split {record.split!r}. Use train, validation or test.")
    record.split = split or "train"
    if not isinstance(record.text, str) or not record.text.strip():
        record.is_labelled = False
        if raw_tuples:
            record.add_error("the row has labels but no text. Repeat the text on each of its rows.")
        elif not (record.issues or record.counted_warnings):
            record.add_warning("the row has no text, and is excluded.")
    elif len(record.text) > MAX_TEXT_LENGTH:
        record.add_error(f"the text has {len(record.text):,} characters, and the limit is {MAX_TEXT_LENGTH:,}.")
    else:
        record.tuples = [item for raw_tuple in raw_tuples if (item := normalize_tuple(record, raw_tuple))]
        sentences = split_sentences(record.text)
        for item in record.tuples:
            spans = [span for term in TERMS if (span := get_term_span(item, term))]
            if not any(all(map(sentence.contains, spans)) for sentence in sentences):
                terms = " and ".join(repr(item[term]) for term in TERMS if item[term])
                record.add_warning(f"the tuple of {terms} crosses sentences, so a model cannot learn it.")


def _infer_task(records: list[RawRecord]) -> str:
    """Return the task whose elements the tuples have. Add an error for each tuple that is missing one of them."""
    tuples = [(record, item) for record in records for item in record.tuples]
    labels = [name for name in ("category", "polarity", "valence") if any(item[name] for _, item in tuples)]
    for record, item in tuples:
        for name in (name for name in labels if not item[name]):
            record.add_error(f"a tuple has no {name}, though others have one.")
    has_opinion = [item["opinion"] is not None for _, item in tuples]
    if "valence" in labels and "polarity" not in labels:
        return "dimasr" if not any(has_opinion) else "dimasqp" if "category" in labels else "dimaste"
    if "category" in labels:
        return "asqp" if all(has_opinion) else "acos" if any(has_opinion) else "tasd"
    return "aste" if any(has_opinion) or not tuples else "aesc"


def _unify_categories(records: list[RawRecord]) -> None:
    """Replace categories that differ only in case or spacing with the first of them."""
    surface_forms: dict[str, str] = {}
    for item in (item for record in records for item in record.tuples if item["category"]):
        item["category"] = surface_forms.setdefault(" ".join(item["category"].casefold().split()), item["category"])


def _warn_about_split_overlap(records: list[RawRecord]) -> None:
    held_out = [record for split in ("validation", "test") for record in records if record.split == split]
    records_by_key = {make_sentence_key(record.text): record for record in held_out}
    for record in records:
        other = records_by_key.get(make_sentence_key(record.text), record)
        if other.split != record.split:
            record.add_warning(f"the text is in two splits. It is used only in {other.split} ({other.location}).")


def _merge_records(records: list[RawRecord], task: str, default_id: str) -> Example:
    """Merge the rows of one text. Spreadsheet rows may differ in leading whitespace, so their offsets are shifted."""
    # Valence and arousal are retained, so that the same rows can be trained or evaluated as another task.
    extra_keys = [name for name in DIMENSIONS if name not in TASKS[task].elements]
    tuples = []
    for record in records:
        padding = len(record.text) - len(record.text.lstrip()) if record.is_partial else 0
        for item in record.tuples:
            offsets = {key: item[key] - padding for key in item if key.endswith(("_start", "_end")) and item[key]}
            tuples.append(project_to_task(item | offsets, task) | {key: item[key] for key in extra_keys if item[key]})
    text = records[0].text.strip() if records[0].is_partial else records[0].text
    return {"id": format_cell(records[0].id) or default_id, "text": text, "tuples": tuples}
