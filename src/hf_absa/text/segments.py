"""Segments, the units of model input: sentences, or overlapping windows of a long sentence."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from hf_absa.schema import Span
from hf_absa.text.sentences import split_sentences
from hf_absa.text.words import is_clitic, split_words


class Segment(NamedTuple):
    """Words in their surface form, their character offsets, and the word range whose predictions the segment owns."""

    words: tuple[str, ...]
    offsets: Sequence[tuple[int, int]]
    owned: Span

    def get_character_span(self, span: Span) -> Span:
        """Convert a word span to a character span, which includes a clitic's host: "n't good" becomes "isn't good"."""
        first = span.start
        if first and self.offsets[first - 1][1] == self.offsets[first][0] and is_clitic(self.words[first]):
            first -= 1
        return Span(self.offsets[first][0], self.offsets[span.end - 1][1])

    def get_word_span(self, span: Span) -> Span | None:
        """Convert a character span to a word span. Return `None` if it overlaps no word or exceeds the segment."""
        words = find_overlapping_words(self.offsets, span)
        is_contained = self.offsets[0][0] <= span.start and span.end <= self.offsets[-1][1]
        return words if is_contained and words.start < words.end else None

    def is_owner(self, *spans: Span | None) -> bool:
        """Return whether the midpoint of `spans` is in `owned`, which is true in only one of two adjacent windows."""
        if self.owned == (0, len(self.words)):
            return True
        explicit_spans = [span for span in spans if span] or [self.owned]
        midpoint = (min(span.start for span in explicit_spans) + max(span.end for span in explicit_spans) - 1) // 2
        return self.owned.start <= midpoint < self.owned.end


def find_overlapping_words(offsets: Sequence[tuple[int, int]], span: Span) -> Span:
    """Return the index range of the sorted word `offsets` that overlap the character `span`."""
    start = bisect_right(offsets, span.start, key=lambda word: word[1])
    return Span(start, bisect_left(offsets, span.end, key=lambda word: word[0]))


def split_segments(
    text: str,
    count_tokens: Callable[[str], int],
    limit: int,
    word_splitter: Callable[[str, Span], list[tuple[int, int]]] = split_words,
) -> list[Segment]:
    """Split `text` into segments of at most `limit` tokens, counted per word. Exactly one segment owns each word."""
    segments = []
    for sentence in split_sentences(text):
        offsets = word_splitter(text, sentence)
        words = tuple([text[start:end] for start, end in offsets])
        for (start, end), owned in split_windows(list(map(count_tokens, words)), limit):
            segments.append(Segment(words[start:end], offsets[start:end], Span(owned.start - start, owned.end - start)))
    return segments


def split_windows(token_counts: list[int], limit: int) -> Iterator[tuple[Span, Span]]:
    """Yield each window's word range and owned range. Windows overlap by half, and each owns half of the overlap."""
    prefix_sums = [0, *accumulate(token_counts)]
    start = owned_start = 0
    while start < len(token_counts):
        end = max(start + 1, bisect_right(prefix_sums, prefix_sums[start] + limit) - 1)
        next_start = end if end == len(token_counts) else (start + end + 1) // 2
        owned_end = max(owned_start, (next_start + end) // 2)
        yield Span(start, end), Span(owned_start, owned_end)
        start, owned_start = next_start, owned_end
