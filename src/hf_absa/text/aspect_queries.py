"""Given aspects: their offsets, and the window of a long text that a model receives with each."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from itertools import accumulate
from numbers import Integral
from typing import Any, NamedTuple

from hf_absa.errors import InvalidValueError
from hf_absa.schema import MAX_ASPECT_LENGTH, Span, get_term_span
from hf_absa.text.segments import find_overlapping_words, split_windows
from hf_absa.text.term_search import find_phrase
from hf_absa.text.words import normalize_whitespace, split_words


class Aspect(NamedTuple):
    """`span` is `None` if the aspect does not occur in the text. `name` is also `None` if it is implicit."""

    name: str | None
    span: Span | None


class AspectRequest(NamedTuple):
    text: str
    aspects: list[Aspect]


class Query(NamedTuple):
    """One aspect with its window of the text. `span` is relative to that window."""

    text: str
    aspect: str | None
    span: Span | None

    def mark_aspect(self, always: bool = False) -> tuple[str, str | None]:
        """Return the text and the aspect with single spaces. Bracket the aspect if it is repeated, or if `always`."""
        text, aspect = self.text, self.aspect
        if aspect and self.span and (always or len(find_phrase(text, aspect)) > 1):
            aspect = f"[{aspect}]"
            text = text[: self.span.start] + aspect + text[self.span.end :]
        return normalize_whitespace(text), aspect and normalize_whitespace(aspect)


def locate_aspects(text: str, items: Iterable[Any], advance_on_repeat: bool = True) -> list[Aspect]:
    """Resolve each of `items`, which is a string, a `(start, end)` pair or a sentiment tuple, to a span of `text`.

    A string selects its first occurrence. With `advance_on_repeat`, its n-th entry selects the n-th occurrence.

    >>> [aspect.span for aspect in locate_aspects("Hot tea, cold tea", ["tea", "tea", "price"])]
    [Span(start=4, end=7), Span(start=14, end=17), None]
    """
    find_occurrences = cache(partial(find_phrase, text, exact_case_first=True))
    entry_counts: Counter[str] = Counter()
    aspects = []
    for name, span in (_parse_aspect(text, item) for item in items):
        if name is not None and not span and (occurrences := find_occurrences(name)):
            span = occurrences[min(entry_counts[name], len(occurrences) - 1)]
            entry_counts[name] += advance_on_repeat
        aspects.append(Aspect(text[span.start : span.end] if span else name, span))
    return aspects


def _parse_aspect(text: str, item: Any) -> Aspect:
    name, offsets, span = None, None, None
    if isinstance(item, str):
        name = item
    elif isinstance(item, Mapping) and ("aspect" in item or "aspect_start" in item):
        name, offsets = item.get("aspect"), get_term_span({"aspect_end": None, **item}, "aspect")
    elif isinstance(item, Iterable) and not isinstance(item, Mapping) and len(pair := tuple(item)) == 2:
        offsets = Span(*pair)
    else:
        raise TypeError(f"{item!r} is not an aspect. Pass a string, or offsets as (start, end).")
    if name is not None and not isinstance(name, str):
        raise TypeError(f"The aspect {name!r} is not a string.")
    if offsets is not None:
        if not all(isinstance(offset, Integral) for offset in offsets) or not 0 <= offsets[0] < offsets[1] <= len(text):
            raise InvalidValueError(f"{tuple(offsets)} are not the offsets of a span within {len(text)} characters.")
        span = Span(*map(int, offsets))
        if name not in (None, text[span.start : span.end]):
            raise InvalidValueError(f"The aspect {name!r} is not at the offsets {tuple(span)} of the text.")
        name = text[span.start : span.end]
    if name is not None and not name.strip():
        raise InvalidValueError("An aspect is blank.")
    if name is not None and len(name) > MAX_ASPECT_LENGTH:
        raise InvalidValueError(f"An aspect has {len(name):,} characters, and the limit is {MAX_ASPECT_LENGTH}.")
    return Aspect(name, span)


class AspectWindows:
    """Selects windows of one text. `count_tokens` returns the token count of a word, and `size` is their sum."""

    def __init__(self, text: str, count_tokens: Callable[[str], int]) -> None:
        self.text = text
        self.offsets = split_words(text, Span(0, len(text)))
        self.token_counts = [count_tokens(text[start:end]) for start, end in self.offsets]
        self.prefix_sums = [0, *accumulate(self.token_counts)]
        self.token_count = self.prefix_sums[-1]

    def build_queries(self, aspect: Aspect, limit: int) -> list[Query]:
        """Return the window of at most `limit` tokens around `aspect`, or every window if the aspect has no span."""
        if self.token_count <= limit:
            return [Query(self.text, *aspect)]
        if aspect.span:
            start, end = self._center_window(aspect.span, limit)
            return [Query(self.text[start:end], aspect.name, Span(aspect.span.start - start, aspect.span.end - start))]
        texts = [
            self.text[self.offsets[start][0] : self.offsets[end - 1][1]]
            for (start, end), _ in split_windows(self.token_counts, limit)
            if self.token_counts[start] <= limit  # A longer word, such as an API key, is not natural language.
        ]
        return [Query(text, aspect.name, None) for text in texts or [""]]

    def _center_window(self, span: Span, limit: int) -> Span:
        tokens_before, tokens_through = (self.prefix_sums[word] for word in find_overlapping_words(self.offsets, span))
        remaining_tokens = limit - (tokens_through - tokens_before)
        if remaining_tokens < 0:
            return span
        left_context = max(remaining_tokens // 2, remaining_tokens - (self.token_count - tokens_through))
        start = bisect_left(self.prefix_sums, tokens_before - left_context)
        end = bisect_right(self.prefix_sums, self.prefix_sums[start] + limit) - 1
        if start == end:
            return span
        return Span(min(span.start, self.offsets[start][0]), max(span.end, self.offsets[end - 1][1]))
