"""Conversion of a raw tuple to one with exact offsets and normalised labels."""

import math
from contextlib import suppress
from typing import Any

from hf_absa.data.decontamination import make_sentence_key
from hf_absa.data.raw_records import RawRecord, parse_polarity
from hf_absa.schema import DIMENSIONS, SCALE, TERMS, SentimentTuple, Span, find_closest_pair, make_tuple
from hf_absa.text.term_search import find_phrase, find_term

_IMPLICIT_MARKERS = ("", "null", "-", "n/a")
#: These mark an implicit term only if the text does not contain them.
_AMBIGUOUS_IMPLICIT_MARKERS = ("none", "implicit")
#: Fuzzy search is quadratic in the length of the text.
_MAX_FUZZY_SEARCH_LENGTH = 2000


def normalize_tuple(record: RawRecord, item: dict[str, Any]) -> SentimentTuple | None:
    """Return `item` with `None` for each missing element, or return `None` after adding an issue to `record`."""
    issue_count = len(record.issues)
    occurrences = [_find_occurrences(record, item, term) for term in TERMS]
    labels = _parse_labels(record, item)
    if len(record.issues) > issue_count:
        return None
    spans = find_closest_pair(*occurrences)
    for term, candidates, span in zip(TERMS, occurrences, spans, strict=True):
        if span and len(candidates) > 1:
            record.add_warning(
                f"the {term} {item[term]!r} occurs {len(candidates)} times, and the one at character {span.start} is "
                f"used. To select another, specify {term}_start."
            )
    return make_tuple(record.text, *spans) | labels


def _find_occurrences(record: RawRecord, item: dict[str, Any], term: str) -> list[Span]:
    phrase = "" if item.get(term) is None else str(item[term])
    offsets = item.get(f"{term}_start"), item.get(f"{term}_end")
    if offsets != (None, None):
        return _validate_offsets(record, term, phrase, *offsets)
    if (marker := phrase.strip().casefold()) in _IMPLICIT_MARKERS:
        return []
    if not (spans := find_phrase(record.text, phrase)):
        return [] if marker in _AMBIGUOUS_IMPLICIT_MARKERS else _find_near_duplicates(record, term, phrase)
    ordinal = _parse_number(item.get("ordinal"))
    return [spans[int(ordinal)]] if term == "aspect" and ordinal in range(len(spans)) else spans


def _find_near_duplicates(record: RawRecord, term: str, phrase: str) -> list[Span]:
    """Accept a match that differs only in punctuation or spacing. Any other fuzzy match is suggested in the error."""
    match, hint = "", ""
    if len(record.text) <= _MAX_FUZZY_SEARCH_LENGTH:
        with suppress(ValueError, IndexError):
            match = record.text[slice(*find_term(record.text, phrase)[0])]
    if match:
        is_equivalent = make_sentence_key(match) == make_sentence_key(phrase)
        if is_equivalent and (spans := find_phrase(record.text, match)):
            return spans
        hint = " It occurs only as part of a word." if is_equivalent else f" Did you mean {match!r}?"
    record.add_error(f"the {term} {phrase!r} is not in the text.{hint}")
    return []


def _validate_offsets(record: RawRecord, term: str, phrase: str, raw_start: Any, raw_end: Any) -> list[Span]:
    start = _parse_number(raw_start)
    end = start + len(phrase) if raw_end is None else _parse_number(raw_end)
    if start.is_integer() and end.is_integer() and 0 <= start < end <= len(record.text):
        actual = record.text[int(start) : int(end)]
        if actual.strip() and phrase.strip().casefold() in ("", actual.strip().casefold()):
            return [Span(int(start) + len(actual) - len(actual.lstrip()), int(start) + len(actual.rstrip()))]
    record.add_error(f"invalid offsets: the {term} {phrase!r} is not at {raw_start} to {raw_end}.")
    return []


def _parse_labels(record: RawRecord, item: dict[str, Any]) -> dict[str, Any]:
    polarity = parse_polarity(label := item.get("polarity"))
    labels: dict[str, Any] = {"category": str(item.get("category") or "").strip() or None, "polarity": polarity}
    if str(label).strip().casefold() == "conflict":
        record.add_warning(f"{item.get('aspect')!r} is labelled conflict, and that tuple is excluded.")
    elif label is None and item.get("valence") is None:
        record.add_error("a tuple has no polarity.")
    elif label is not None and not polarity:
        record.add_error(f"unknown polarity {label!r}. Use positive, negative or neutral, or POS, NEG or NEU.")

    if item.get("kind"):
        labels["kind"] = item["kind"]

    has_dimensions = any(item.get(name) is not None for name in DIMENSIONS)
    for name in DIMENSIONS:
        labels[name] = _parse_number(item.get(name)) if has_dimensions else None
        if has_dimensions and not SCALE[0] <= labels[name] <= SCALE[1]:
            record.add_error(f"the {name} {item.get(name)!r} is not a number from 1 to 9.")
    return labels


def _parse_number(value: Any) -> float:
    try:
        return float(str(value).replace(",", "."))
    except ValueError:
        return math.nan
