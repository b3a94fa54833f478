"""Validation of pipeline inputs, and chunking of long streams."""

import os
from collections.abc import Iterable, Iterator, Mapping, Set
from math import isnan
from numbers import Real
from typing import Any

from hf_absa.batching import split_batches
from hf_absa.errors import InvalidValueError
from hf_absa.schema import MAX_ASPECTS, MAX_TEXT_LENGTH
from hf_absa.text.aspect_queries import AspectRequest, locate_aspects

# A chunk is sorted by length before it is batched. These limits bound its memory use.
_CHUNK_TEXTS = 4096
_CHUNK_CHARACTERS = 1_000_000
_REQUEST_FORMAT = "{'text': ..., 'aspects': [...]}"


def validate_collection(inputs: Any) -> None:
    """Raise `TypeError` unless `inputs` is an ordered collection whose iteration yields the texts."""
    type_name = type(inputs).__name__
    if hasattr(inputs, "column_names") or hasattr(inputs, "columns") or isinstance(inputs, Mapping):
        raise TypeError(f"Expected texts, but got a {type_name}. Pass its text column, as in data['text'].")
    if isinstance(inputs, bytes | bytearray | os.PathLike):
        raise TypeError(f"Expected a string, but got {type_name}. Read or decode it first.")
    if isinstance(inputs, Set):
        raise TypeError(f"A {type_name} has no order to match the results to. Pass a list.")
    # A PyTorch `Dataset` is iterated through `__getitem__`, which a NumPy scalar also has.
    if not isinstance(inputs, Iterable) and (isinstance(inputs, Real) or not hasattr(inputs, "__getitem__")):
        raise TypeError(f"Expected a string, or a list, generator or column of strings, but got {type_name}.")


def validate_texts(texts: Iterable[Any]) -> Iterator[str]:
    return (_validate_text(text, index) for index, text in enumerate(texts))


def _validate_text(text: Any, index: int) -> str:
    if not isinstance(text, str):
        if _is_missing(text):
            return ""
        raise TypeError(f"Input {index} is {type(text).__name__}, not a string.")
    if len(text) > MAX_TEXT_LENGTH:
        raise InvalidValueError(f"Input {index} has {len(text):,} characters, and the limit is {MAX_TEXT_LENGTH:,}.")
    return text


def _is_missing(value: Any) -> bool:
    """Return whether `value` is `None`, NaN, `pandas.NA` or `pandas.NaT`, without importing pandas."""
    return value is None or type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, Real) and isnan(value))


def validate_requests(rows: Iterable[Any], default_aspects: Any = None) -> Iterator[AspectRequest]:
    """Yield a request per row, which is a mapping with `text` and `aspects`, or a text with `default_aspects`."""
    for index, row in enumerate(rows):
        row = row if isinstance(row, Mapping) else {"text": row}
        if "text" not in row:
            raise TypeError(f"Input {index} has no `text`. Pass {_REQUEST_FORMAT}.")
        text, aspects = _validate_text(row["text"], index), row.get("aspects", default_aspects)
        if isinstance(aspects, str | Mapping | Set) or not isinstance(aspects, Iterable | None):
            raise TypeError(f"The aspects of input {index} are {type(aspects).__name__}, not a list.")
        aspects = [] if aspects is None else list(aspects)
        if not aspects:
            raise InvalidValueError(f"Input {index} names no aspect. Pass {_REQUEST_FORMAT}, or use the task 'aste'.")
        if len(aspects) > MAX_ASPECTS:
            raise InvalidValueError(f"Input {index} has {len(aspects):,} aspects, and the limit is {MAX_ASPECTS:,}.")
        try:
            located = locate_aspects(text, aspects)
        except (TypeError, ValueError) as error:
            raise type(error)(f"Input {index}: {error}") from None
        yield AspectRequest(text, located)


def split_chunks(inputs: Iterable[str | AspectRequest]) -> Iterator[list[Any]]:
    """Yield the inputs in chunks. If iterating `inputs` raises, the preceding inputs are yielded first."""
    errors: list[Exception] = []

    def read_until_error() -> Iterator[str | AspectRequest]:
        try:
            yield from inputs
        except Exception as error:
            errors.append(error)

    yield from split_batches(
        read_until_error(),
        lambda item: len(item if isinstance(item, str) else item.text),
        lambda chunk, character_count, _: len(chunk) == _CHUNK_TEXTS or character_count >= _CHUNK_CHARACTERS,
    )
    if errors:
        raise errors[0]
