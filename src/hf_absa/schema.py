"""The tuple, example and task definitions that all other modules share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, TypedDict

from hf_absa.errors import InvalidValueError

POLARITIES = ("positive", "negative", "neutral")
#: How the sentiment is expressed: by an evaluative word, by a fact such as a failure, or by a request.
KINDS = ("opinion", "event", "request")
#: The topic of the tuples that judge the whole product, such as "terrible app". Reports do not rank it.
GENERAL_TOPIC = "General verdict"
TERMS = ("aspect", "opinion")
DIMENSIONS = ("valence", "arousal")
#: The range of valence and arousal, and the maximum Euclidean distance between two (valence, arousal) points.
SCALE = (1.0, 9.0)
MAX_DISTANCE = 128**0.5

#: The maximum number of characters per text. Time and memory are linear up to this limit.
MAX_TEXT_LENGTH = 1_000_000
#: The maximum number of characters per given aspect, and of given aspects per text.
MAX_ASPECT_LENGTH = 200
MAX_ASPECTS = 1000


@dataclass(frozen=True)
class TaskSpec:
    """The definition of a task.

    Attributes:
        elements: The elements of its tuples. Any other element has no key in them.
        primary_metric: The name of the score that papers report.
        has_given_aspects: The aspects are part of the input, and the output has one tuple per aspect.
        is_implicit_by_default: Tuples with an implicit term are returned and scored by default.
        explicit_terms: The terms that are never implicit. With implicit opinions, `asqp` would be `acos`.
    """

    elements: tuple[str, ...]
    primary_metric: str = "f1"
    has_given_aspects: bool = False
    is_implicit_by_default: bool = False
    explicit_terms: tuple[str, ...] = ()

    @property
    def match_mode(self) -> str:
        """How terms are compared. Most benchmarks with implicit terms have no offsets."""
        return "string" if self.is_implicit_by_default else "span"

    @cached_property
    def tuple_keys(self) -> frozenset[str]:
        keys = (element + suffix for element in self.elements for suffix in ("", "_start", "_end"))
        return frozenset(["score", *keys, *(["kind"] if "opinion" in self.elements else [])])


TASKS = {
    "aste": TaskSpec((*TERMS, "polarity")),
    "aoe": TaskSpec(TERMS),
    "aesc": TaskSpec(("aspect", "polarity")),
    "tasd": TaskSpec(("aspect", "category", "polarity"), is_implicit_by_default=True),
    "asqp": TaskSpec((*TERMS, "category", "polarity"), is_implicit_by_default=True, explicit_terms=("opinion",)),
    "acos": TaskSpec((*TERMS, "category", "polarity"), is_implicit_by_default=True),
    "dimaste": TaskSpec((*TERMS, *DIMENSIONS), "continuous_f1"),
    "dimasqp": TaskSpec((*TERMS, "category", *DIMENSIONS), "continuous_f1"),
    "asc": TaskSpec(("aspect", "polarity"), "accuracy", has_given_aspects=True),
    "dimasr": TaskSpec(("aspect", *DIMENSIONS), "rmse_va", has_given_aspects=True),
}

#: One flat tuple. Keys: `aspect` and `opinion` (each with `_start` and `_end`), `category`, `polarity`,
#: `kind`, `valence`, `arousal` and `score`. An implicit term and its offsets are `None`.
SentimentTuple = dict[str, Any]


class Span(NamedTuple):
    """A range of characters or words, end exclusive."""

    start: int
    end: int

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end

    def contains(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end

    def distance(self, other: "Span") -> int:
        """Return the size of the gap between the spans, which is negative if they overlap."""
        return max(self.start, other.start) - min(self.end, other.end)


class WordTuple(NamedTuple):
    """A tuple whose spans index the words of one segment. Implicit terms and unused elements are `None`."""

    aspect: Span | None
    opinion: Span | None
    polarity: str | None
    score: float = 1.0
    category: str | None = None
    valence: float | None = None
    arousal: float | None = None
    kind: str | None = None


class Example(TypedDict):
    """One row of a dataset."""

    id: str
    text: str
    tuples: list[SentimentTuple]


def validate_task(task: str) -> str:
    if task not in TASKS:
        raise InvalidValueError(f"There is no task {task!r}. The tasks are {', '.join(TASKS)}.")
    return task


def make_tuple(text: str, aspect: Span | None, opinion: Span | None, **elements: Any) -> SentimentTuple:
    """Build a tuple from character spans of `text`; `None` is an implicit term.

    >>> make_tuple("Nice view", Span(5, 9), None, polarity="positive")["aspect"]
    'view'
    """
    result: SentimentTuple = {}
    for term, span in zip(TERMS, (aspect, opinion), strict=True):
        result[term] = text[span.start : span.end] if span else None
        result[f"{term}_start"], result[f"{term}_end"] = span or (None, None)
    return result | elements


def project_to_task(item: SentimentTuple, task: str) -> SentimentTuple:
    """Return `item` with only the task's elements, the score and the kind."""
    keys = TASKS[task].tuple_keys
    return {key: value for key, value in item.items() if key in keys}


def find_closest_pair(aspects: Sequence[Span], opinions: Sequence[Span]) -> tuple[Span | None, Span | None]:
    """Return the closest two occurrences, preferring disjoint ones. A term with no occurrence is `None`."""
    if not (aspects and opinions):
        return next(iter(aspects), None), next(iter(opinions), None)
    return min(product(aspects, opinions), key=lambda pair: (pair[0].overlaps(pair[1]), pair[0].distance(pair[1])))


def get_term_span(item: Mapping[str, Any], term: str) -> Span | None:
    """Return the character span of a tuple's `aspect` or `opinion`, or `None` if it has no offsets."""
    start = item.get(f"{term}_start")
    return None if start is None else Span(start, item[f"{term}_end"])


def filter_explicit_tuples(tuples: Iterable[SentimentTuple]) -> list[SentimentTuple]:
    return [item for item in tuples if all(item.get(term, "") is not None for term in TERMS)]
