"""The character spans at which a term occurs in a text."""

import re
from collections.abc import Iterable
from itertools import combinations_with_replacement

import regex
from rapidfuzz import fuzz

from hf_absa.errors import InvalidValueError
from hf_absa.schema import Span
from hf_absa.text.markup import LETTER

_TWO_LETTERS = regex.compile(rf"{LETTER}{{2}}", regex.VERSION1)
#: In percent. A few benchmark labels differ from their sentence by a word or a character.
_MIN_SIMILARITY = 80


def find_phrase(text: str, phrase: str, exact_case_first: bool = False) -> list[Span]:
    """Return the whole-word occurrences of `phrase`, ignoring case and the length of whitespace runs.

    >>> find_phrase("Art, to start: art", "art", exact_case_first=True)
    [Span(start=15, end=18), Span(start=0, end=3)]
    """
    spans = _find_matches(text, phrase.split(), r"\s+")
    spans = [span for span in spans if not any(edge and _TWO_LETTERS.match(text, edge - 1) for edge in span)]
    return sorted(spans, key=lambda span: text[span.start : span.end] != phrase) if exact_case_first else spans


def find_term(text: str, term: str) -> list[Span]:
    """Return the occurrences of a dataset's `term`, ignoring case and all whitespace, or raise `InvalidValueError`.

    Whole-word matches take precedence over substring matches, and those over the most similar token sequence.

    >>> find_term("VT 's menu", "vt's")
    [Span(start=0, end=5)]
    """
    characters = "".join(term.split())
    for template in (r"(?<!\w){}(?!\w)", "{}"):
        if characters and (matches := _find_matches(text, characters, r"\s*", template)):
            return matches

    def compute_similarity(span: Span) -> float:
        return fuzz.ratio(text[span.start : span.end].lower(), term.lower())

    token_pairs = combinations_with_replacement(re.finditer(r"\w+|\S", text), 2)
    best = max((Span(first.start(), last.end()) for first, last in token_pairs), key=compute_similarity, default=None)
    if best is None or compute_similarity(best) < _MIN_SIMILARITY:
        raise InvalidValueError(f"The term {term!r} is not in {text!r}.")
    return [best]


def _find_matches(text: str, literals: Iterable[str], separator: str, template: str = "{}") -> list[Span]:
    pattern = template.format(separator.join(map(re.escape, literals)))
    return [Span(*match.span()) for match in re.finditer(pattern, text, re.IGNORECASE)]
