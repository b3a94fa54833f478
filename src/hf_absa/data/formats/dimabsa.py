"""The data files and the submission format of the DimABSA shared task (SemEval-2026 Task 3)."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hf_absa.errors import InvalidValueError
from hf_absa.files import write_atomically
from hf_absa.schema import (
    DIMENSIONS,
    SCALE,
    TASKS,
    TERMS,
    SentimentTuple,
    Span,
    find_closest_pair,
    make_tuple,
    project_to_task,
)
from hf_absa.text.term_search import find_term

#: For each task, the key of a row's labels.
_LABEL_KEYS = {"dimasr": "Aspect_VA", "dimaste": "Triplet", "dimasqp": "Quadruplet"}


def read_benchmark(path: Path, task: str) -> Iterator[tuple[str, list[SentimentTuple], str]]:
    """Yield each row's text, tuples and ID. The training files contain quads, which serve all three tasks."""
    for row in map(json.loads, filter(str.strip, path.read_text(encoding="utf-8").split("\n"))):
        text, tuples = row["Text"], []
        for label in row.get(_LABEL_KEYS[task], row.get("Quadruplet")):
            phrases = [label[term.title()] if term in TASKS[task].elements else "NULL" for term in TERMS]
            spans = find_closest_pair(*(_find_occurrences(text, phrase) for phrase in phrases))
            values = dict(zip(DIMENSIONS, map(float, label["VA"].split("#")), strict=True))
            tuples.append(project_to_task(make_tuple(text, *spans, category=label.get("Category")) | values, task))
        yield text, tuples, row["ID"]


def _find_occurrences(text: str, phrase: str) -> list[Span]:
    """Prefer exact matches, even inside a longer word, because the official scorer compares strings."""
    if phrase == "NULL":
        return []
    matches = find_term(text, phrase)
    exact_matches = [span for span in matches if text[span.start : span.end] == phrase]
    return exact_matches or [Span(*match.span()) for match in re.finditer(re.escape(phrase), text)] or matches


def write_submission(
    path: str | os.PathLike[str], ids: Iterable[str], predictions: Iterable[Sequence[SentimentTuple]], task: str
) -> None:
    """Write one JSON line per ID. Valence and arousal are clipped to the range 1 to 9 and rounded to two decimals.

    Args:
        path: The output file, such as `"pred_eng_laptop.jsonl"`.
        ids: The `id` column of the test split.
        predictions: One list of tuples per ID.
        task: `"dimasr"`, `"dimaste"` or `"dimasqp"`.

    Raises:
        ValueError: If `task` is unknown, the lengths differ, or a tuple is missing an element of `task`.
    """
    if task not in _LABEL_KEYS:
        raise InvalidValueError(f"`task` must be one of {', '.join(_LABEL_KEYS)}, not {task!r}.")
    ids, predictions = list(ids), list(predictions)
    if len(ids) != len(predictions):
        raise InvalidValueError(f"There are {len(predictions)} rows of predictions for {len(ids)} IDs.")
    with write_atomically(Path(path)) as temporary_path, temporary_path.open("w", encoding="utf-8") as file:
        for row_id, tuples in zip(ids, predictions, strict=True):
            row = {"ID": row_id, _LABEL_KEYS[task]: [_format_label(item, task) for item in tuples]}
            file.write(json.dumps(row, ensure_ascii=False) + "\n")


def _format_label(item: SentimentTuple, task: str) -> dict[str, str]:
    if missing := [name for name in TASKS[task].elements if name not in item]:
        raise InvalidValueError(f"A tuple has no {missing[0]}, which a {task} submission needs.")
    strings = {name.title(): item[name] or "NULL" for name in TASKS[task].elements if name not in DIMENSIONS}
    return strings | {"VA": "#".join(f"{min(max(item[name], SCALE[0]), SCALE[1]):.2f}" for name in DIMENSIONS)}
