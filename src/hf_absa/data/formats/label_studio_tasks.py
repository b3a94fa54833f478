"""Label Studio's import format: the texts that most need labels, with their tuples as pre-annotations."""

import heapq
import json
import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from hf_absa.files import write_atomically
from hf_absa.io.cells import format_cell
from hf_absa.io.output import COLUMN_KEY
from hf_absa.io.saved_output import SavedOutput
from hf_absa.schema import TERMS, SentimentTuple, get_term_span

_REGION_FIELDS = {"from_name": "label", "to_name": "text", "type": "labels"}
#: A shorter text with no tuple, such as "ok" or "N/A", is rarely a false negative.
_MIN_INFORMATIVE_LENGTH = 20


class Candidate(NamedTuple):
    """One text of an output file. `column` is set only if the run had several text columns."""

    row_number: int
    text: str
    tuples: list[SentimentTuple]
    column: str | None = None

    @property
    def score(self) -> float:
        return min((item["score"] for item in self.tuples), default=0.0)


def read_candidates(output: Path, text_columns: list[str]) -> Iterator[Candidate]:
    """Yield each non-blank text in an output file of `analyze`, unless the model does not list its language."""
    for row_number, group in groupby(SavedOutput(output, text_columns[0]), key=lambda row: row.number):
        rows = list(group)
        for name in text_columns if rows[0].is_supported is not False else ():
            if (text := format_cell(rows[0].columns.get(name))).strip():
                tuples = [item for row in rows for item in row.tuples if item.get(COLUMN_KEY) in (None, name)]
                yield Candidate(row_number, text, tuples, name if len(text_columns) > 1 else None)


def write_uncertain_tasks(path: Path, candidates: Iterable[Candidate], count: int) -> int:
    """Write tasks for up to `count` distinct texts, and return the task count.

    Half are the texts with the lowest minimum tuple score, and half are a deterministic sample of the texts with no
    tuple. If one group has too few texts, the other makes up the difference.
    """
    uncertain, empty = _TopCandidates(count), _TopCandidates(count)
    for candidate in candidates:
        if candidate.tuples:
            uncertain.add((-candidate.score, -candidate.row_number), candidate)
        else:
            checksum = zlib.crc32(candidate.text.encode("utf-8", "surrogatepass"))
            empty.add((min(len(candidate.text.strip()), _MIN_INFORMATIVE_LENGTH), checksum), candidate)
    selected = empty.get_best(max(count // 2, count - len(uncertain.heap)))
    tasks = list(map(_build_task, uncertain.get_best(count - len(selected)) + selected))
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(tasks, indent=1) + "\n", encoding="ascii")
    return len(tasks)


class _TopCandidates:
    """The `capacity` candidates with the highest priority and distinct texts."""

    def __init__(self, capacity: int) -> None:
        self.heap: list[tuple[tuple[float, float], str]] = []
        self._capacity = capacity
        self._by_text: dict[str, Candidate] = {}

    def add(self, priority: tuple[float, float], candidate: Candidate) -> None:
        if candidate.text not in self._by_text:
            self._by_text[candidate.text] = candidate
            heapq.heappush(self.heap, (priority, candidate.text))
            if len(self.heap) > self._capacity:
                del self._by_text[heapq.heappop(self.heap)[1]]

    def get_best(self, count: int) -> list[Candidate]:
        return [self._by_text[text] for _, text in heapq.nlargest(count, self.heap)]


def _build_task(candidate: Candidate) -> dict[str, Any]:
    data = {"text": candidate.text, "row": candidate.row_number}
    results = _build_results(candidate.text, candidate.tuples)
    return {
        "data": data | ({COLUMN_KEY: candidate.column} if candidate.column else {}),
        "predictions": [{"model_version": "hf_absa", "score": candidate.score, "result": results}],
    }


def _build_results(text: str, tuples: list[SentimentTuple]) -> list[dict[str, Any]]:
    """Put the polarity in the opinion's label, or in the aspect's label if there is no opinion."""
    regions, relations = {}, []
    for item in tuples:
        spans = [(term, span) for term in TERMS if (span := get_term_span(item, term))]
        ids = []
        for term, (start, end) in spans:
            label = f"{term.title()} {item['polarity']}" if term == spans[-1][0] else term.title()
            ids.append(f"{label.replace(' ', '-')}-{start}-{end}")
            value = {"start": start, "end": end, "text": text[start:end], "labels": [label]}
            regions[ids[-1]] = {"id": ids[-1], **_REGION_FIELDS, "value": value}
        if len(ids) == len(TERMS):
            relations.append({"from_id": ids[0], "to_id": ids[1], "type": "relation", "direction": "right"})
    return [*regions.values(), *relations]
