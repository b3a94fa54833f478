"""Model-written English review sentences from many domains, for limiting and measuring drift outside the labels.

The first `_MAX_REPLAY_COUNT` sentences may be trained on. The others are only used to measure drift.
"""

import random
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hf_absa.evaluation.prediction import predict_tuples
from hf_absa.schema import TASKS, Example, filter_explicit_tuples

_MAX_REPLAY_COUNT = 1000
# The labelled sentences determine the implicit terms that the model retains, so the sample must be representative.
_MIN_REPLAY_COUNT = 200


@dataclass(frozen=True)
class TupleCounts:
    tuple_count: int
    implicit_count: int
    nonempty_sentence_count: int


@dataclass(frozen=True)
class Drift:
    """The predictions of the initial and the adapted model on sentences that neither was trained on."""

    sentence_count: int
    before: TupleCounts
    after: TupleCounts

    def format_lines(self) -> Iterator[str]:
        yield f"On {self.sentence_count} general English sentences from other domains:"
        for name, counts in (("before", self.before), ("after", self.after)):
            total = f"{counts.tuple_count:>5} tuples in {counts.nonempty_sentence_count} sentences"
            yield f"  {name:<10}  {total}, {counts.implicit_count} with an implicit term"


def select_extraction_task(tasks: Sequence[str]) -> str | None:
    """Return the first of `tasks` that extracts aspects."""
    return next((task for task in tasks if not TASKS[task].has_given_aspects), None)


def build_replay_examples(model: str, task: str, excluded: Container[str], count: int, seed: int) -> list[Example]:
    """Sample `count` sentences that are not `excluded`, and label them with the predictions of `model` for `task`."""
    texts = [text for text in _read_sentences()[:_MAX_REPLAY_COUNT] if text not in excluded]
    if (count := max(count, _MIN_REPLAY_COUNT)) < len(texts):
        texts = random.Random(seed).sample(texts, count)
    # A calibrated score is lower than the model's raw probability, and as a soft label would reduce it.
    return [
        {"id": str(index), "text": text, "tuples": [item | {"score": 1.0} for item in tuples]}
        for index, (text, tuples) in enumerate(zip(texts, predict_tuples(model, task, texts), strict=True))
    ]


def measure_drift(before: tuple[str, str], after: tuple[str, str]) -> Drift:
    """Compare two models, each given as its name and task, with the settings that `hf-absa analyze` uses."""
    texts, counts = _read_sentences()[_MAX_REPLAY_COUNT:], []
    for model, task in (before, after):
        rows = predict_tuples(model, task, texts)
        tuples = [item for row in rows for item in row]
        counts.append(TupleCounts(len(tuples), len(tuples) - len(filter_explicit_tuples(tuples)), sum(map(bool, rows))))
    return Drift(len(texts), *counts)


def _read_sentences() -> list[str]:
    return Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()
