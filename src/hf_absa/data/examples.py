"""The canonical format of labelled rows: exact offsets, normalised labels and no unknown tuple keys."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from datasets import Dataset, Features, List, Value

from hf_absa.errors import InputError, InvalidValueError
from hf_absa.schema import DIMENSIONS, KINDS, POLARITIES, SCALE, TASKS, TERMS, Example, validate_task
from hf_absa.text.json_parsing import parse_json

_TERM_TYPES = {"": "string", "_start": "int64", "_end": "int64"}
#: The type of every key that a tuple may have.
TUPLE_FIELDS = {
    **{term + suffix: Value(dtype) for term in TERMS for suffix, dtype in _TERM_TYPES.items()},
    **{name: Value("string") for name in ("category", "polarity", "kind")},
    **{name: Value("float64") for name in ("valence", "arousal", "score")},
    "implicit_sentiment": Value("bool"),
}


def validate_example(row: Any, default_id: str, location: str) -> Example:
    """Return `row` as an example, or raise an `InputError` that names `location` if it is not canonical."""
    if not (isinstance(row, Mapping) and isinstance(row.get("text"), str) and isinstance(row.get("tuples"), list)):
        raise InputError(location, "a labelled row needs a string 'text' and a list 'tuples'.")
    for item in row["tuples"]:
        if not (_has_canonical_labels(item) and all(_has_exact_offsets(row["text"], item, term) for term in TERMS)):
            raise InputError(location, f"the tuple {item!r} has an invalid key, label or offset.")
    return {"id": str(row.get("id", default_id)), "text": row["text"], "tuples": row["tuples"]}


def _has_canonical_labels(item: Any) -> bool:
    if not (isinstance(item, Mapping) and "aspect" in item and item.keys() <= TUPLE_FIELDS.keys()):
        return False
    values = [item[name] for name in DIMENSIONS if item.get(name) is not None]
    is_on_scale = all(type(value) in (int, float) and SCALE[0] <= value <= SCALE[1] for value in values)
    return is_on_scale and item.get("polarity", POLARITIES[0]) in POLARITIES and item.get("kind") in (None, *KINDS)


def _has_exact_offsets(text: str, item: Mapping[str, Any], term: str) -> bool:
    phrase, start, end = (item.get(term + suffix) for suffix in _TERM_TYPES)
    if start is None and end is None:
        # A given aspect, such as a stance target, need not occur in the text.
        return phrase is None or (isinstance(phrase, str) and not {"opinion", "category"} & item.keys())
    return type(start) is int and type(end) is int and 0 <= start < end <= len(text) and text[start:end] == phrase


def read_json_lines(path: Path) -> list[Example]:
    """Return the rows of a canonical JSON Lines file. The default id is the line number."""
    with path.open(encoding="utf-8-sig") as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        return [validate_example(parse_json(line), str(number), f"{path}, line {number}") for number, line in lines]


def build_dataset(examples: list[Example]) -> Dataset:
    """Return a typed dataset whose tuples have only the keys that occur in `examples`."""
    used_keys = {key for example in examples for item in example["tuples"] for key in item} or {"aspect"}
    fields = {key: dtype for key, dtype in TUPLE_FIELDS.items() if key in used_keys}
    columns = {
        "id": [example["id"] for example in examples],
        "text": [example["text"] for example in examples],
        "tuples": [[{key: item.get(key) for key in fields} for item in example["tuples"]] for example in examples],
    }
    try:
        return Dataset.from_dict(columns, Features(id=Value("string"), text=Value("string"), tuples=List(fields)))
    except (TypeError, ValueError) as error:
        raise InvalidValueError(f"The labels contain a value that does not match its column type: {error}") from error


def select_usable_examples(examples: list[Example], name: str, task: str) -> list[Example]:
    """Raise if a tuple is missing an element of `task`. If `task` has given aspects, drop the rows with no tuple."""
    spec = TASKS[validate_task(task)]
    for item in (item for example in examples for item in example["tuples"]):
        missing = [label for label in spec.elements if label not in TERMS and item.get(label) in (None, "")]
        missing += [term for term in TERMS if term in spec.elements and term not in item]
        if missing:
            raise InvalidValueError(f"A tuple of {name} has no {missing[0]}, which the task {task} needs.")
        if not spec.has_given_aspects and (aspect := item["aspect"]) and item.get("aspect_start") is None:
            raise InvalidValueError(f"The aspect {aspect!r} of {name} has no offsets, which the task {task} needs.")
    return [example for example in examples if example["tuples"] or not spec.has_given_aspects]


def find_implicit_terms(examples: list[Example], task: str) -> tuple[str, ...]:
    """Return the terms of `task` that are implicit in any tuple of `examples`."""
    tuples = [item for example in examples for item in example["tuples"]]
    terms = [term for term in TERMS if term in TASKS[task].elements]
    return tuple(term for term in terms if any(item.get(term, "") is None for item in tuples))
