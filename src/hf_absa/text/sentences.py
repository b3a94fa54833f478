"""Sentence splitting: sentencex, plus the boundaries that are common in reviews and that it does not detect."""

from collections.abc import Iterator
from itertools import pairwise

import regex
import sentencex

from hf_absa.schema import Span
from hf_absa.text.markup import mask_markup

# The end of each match is a sentence boundary.
_EXTRA_BOUNDARY = regex.compile(
    r"""
    \n(?:[ \t]*+\r?\n)++                        # a line break and a blank line
    | [\r\n](?![ \t]*+[\p{Ll}\n])             # a line break, unless a wrapped sentence continues
    | \n(?<=(?:\A|\n)[^\n]{1,40}\n)             # a list item: too short to be wrapped, and with no connective
      (?<!(?:,|\b(?i:(?&connective)|an?|the|not|very|too|so))[ \t\r]{0,8}\n)
      (?![ \t]*+(?<connective>and|or|but|is|was|are|were|of|to|with)\b)
    | [.!?](?<=\p{Ll}{2}[.!?]{1,4})(?=\p{Lu}[\p{Ll} '’])    # "great.Service"
    | \.(?<=\b(?i:ok)\.)(?=\s+\p{Lu})         # sentencex parses "OK." as an abbreviation
    """,
    regex.VERBOSE,
)
_SURROGATE = regex.compile("[\ud800-\udfff]")
# sentencex takes quadratic time on text without spaces, and on many quotes or list items, so it gets bounded windows.
_WINDOW_LENGTH = 4096
_LOOKAHEAD_LENGTH = 1024


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates, which Rust libraries reject, with U+FFFD. Offsets are preserved."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def split_sentences(text: str) -> list[Span]:
    """Return the character spans of the sentences of `text`, excluding the whitespace and HTML tags between them.

    >>> split_sentences("Nice view.  Bad bed.")
    [Span(start=0, end=10), Span(start=12, end=20)]
    """
    text = mask_markup(text)
    boundaries = {0, len(text), *_find_sentence_ends(replace_surrogates(text))}
    boundaries.update(match.end() for match in _EXTRA_BOUNDARY.finditer(text))
    sentences = []
    for start, end in pairwise(sorted(boundaries)):
        substring = text[start:end]
        if stripped := substring.strip():
            start += len(substring) - len(substring.lstrip())
            sentences.append(Span(start, start + len(stripped)))
    return sentences


def _find_sentence_ends(text: str) -> Iterator[int]:
    """Yield sentencex's end offsets. Each window starts at the previous window's last sentence end, if any."""
    start = 0
    while start < len(text):
        window = text[start : start + _WINDOW_LENGTH]
        limit = len(window) if start + len(window) == len(text) else _WINDOW_LENGTH - _LOOKAHEAD_LENGTH
        boundaries = sentencex.get_sentence_boundaries("en", window)
        ends = [boundary["end_index"] for boundary in boundaries if 0 < boundary["end_index"] <= limit]
        yield from (start + end for end in ends)
        start += max(ends, default=limit)
