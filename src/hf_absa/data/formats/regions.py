"""Tuples from the labelled spans and relations that annotation tools export."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hf_absa.data.raw_records import RawRecord, parse_polarity
from hf_absa.schema import Span, make_tuple
from hf_absa.text.words import split_words

TEXT_LABEL_WARNING = "ignored the labels that apply to the entire text and not to a span, in {rows}."
_REPAIR_WARNING = "converted the offsets from UTF-16 code units to characters in {rows}."
_TERM_NAMES = {"aspect": "aspect", "target": "aspect", "opinion": "opinion"}
#: The ids of two regions, and the relation's labels.
Relation = tuple[Any, Any, list[str]]


@dataclass
class Region:
    """A labelled span. `text` is its content, if the tool exports that."""

    start: Any
    end: Any
    labels: list[str] = field(default_factory=list)
    text: str | None = None


class RegionLabels(NamedTuple):
    term: str | None = None
    polarity: str | None = None
    categories: tuple[str, ...] = ()


def add_tuples(record: RawRecord, regions: dict[Any, Region], relations: Iterable[Relation]) -> None:
    """Add a tuple for each relation, in either direction, and for each region in no relation, once per category."""
    if not isinstance(record.text, str):
        return
    spans = {key: _resolve_span(record, region) for key, region in regions.items()}
    labels = {key: parse_labels(region.labels) for key, region in regions.items()}
    for key in (key for key in regions if not (labels[key].term or labels[key].polarity)):
        record.add_error(f"unknown label {regions[key].labels}. Label a span as aspect, opinion or a polarity.")
    if record.has_error:
        return

    def add_pair(aspect: Any, opinion: Any, polarity: str | None = None) -> None:
        aspect_labels, opinion_labels = (labels.get(key, RegionLabels()) for key in (aspect, opinion))
        polarity = polarity or opinion_labels.polarity or aspect_labels.polarity
        item = make_tuple(record.text, spans.get(aspect), spans.get(opinion), polarity=polarity)
        categories = opinion_labels.categories or aspect_labels.categories or (None,)
        record.tuples += (item | {"category": category} for category in categories)

    unpaired = dict(regions)
    for first, second, relation_labels in relations:
        if not {first, second} <= regions.keys():
            record.add_error("a relation refers to a span that does not exist.")
            continue
        unpaired.pop(first, None)
        unpaired.pop(second, None)
        if labels[first].term == labels[second].term:
            record.add_error("a relation must join an aspect and an opinion.")
            continue
        is_reversed = labels[first].term == "opinion" or labels[second].term == "aspect"
        aspect, opinion = (second, first) if is_reversed else (first, second)
        # A relation's other labels, such as "describes", are not categories.
        add_pair(aspect, opinion, parse_labels(relation_labels).polarity)
    for key in unpaired:
        add_pair(*((None, key) if labels[key].term == "opinion" else (key, None)))


def parse_labels(labels: Iterable[str]) -> RegionLabels:
    """Return the term and polarity in labels such as `Aspect` or `Opinion-NEG`. Any other label is a category."""
    term = polarity = None
    categories = []
    for label in dict.fromkeys(map(str, labels)):
        words = [word for word in re.findall(r"[^\W_]+", label.casefold()) if word != "term"]
        if not all(word in _TERM_NAMES or parse_polarity(word) for word in words):
            categories.append(label)
            continue
        for word in words:
            term, polarity = _TERM_NAMES.get(word, term), parse_polarity(word) or polarity
    return RegionLabels(term, polarity, tuple(categories))


def _resolve_span(record: RawRecord, region: Region) -> Span | None:
    """Return the span in code points. Browser-based tools may count UTF-16 code units, of which an emoji has two."""
    text, offsets = record.text, (region.start, region.end)
    spans = []
    if all(type(offset) is int for offset in offsets) and 0 <= region.start < region.end:
        encoded = text.encode("utf-16-le", "surrogatepass")
        if region.end <= len(text):
            spans.append(Span(*offsets))
        if 2 * region.end <= len(encoded):
            spans.append(Span(*(len(encoded[: 2 * offset].decode("utf-16-le", "surrogatepass")) for offset in offsets)))
    # The exported text, or else the word boundaries, determine the unit.
    candidates = {span: text[span.start : span.end] for span in spans}
    if region.text is not None:
        expected = _split_exported_text(region.text)
        matches = [span for span, phrase in candidates.items() if _split_exported_text(phrase) == expected]
        # Two spans can differ only in surrounding whitespace, which validation removes.
        spans = list({text[: span.end].rstrip(): span for span in reversed(matches)}.values())
    elif len(candidates) > 1:
        starts, ends = zip(*split_words(text, Span(0, len(text))), strict=True)
        spans = [span for span in spans if span.start in starts and span.end in ends] or spans
    if len(set(spans)) == 1:
        if spans[0] != offsets:
            record.counted_warnings.append(_REPAIR_WARNING)
        return spans[0]
    if spans:
        record.add_error(f"the offsets {offsets} may mean {' or '.join(repr(candidates[span]) for span in spans)}.")
    else:
        record.add_error(f"invalid offsets {offsets}" + (f" for {region.text!r}." if region.text else "."))
    return None


def _split_exported_text(text: str) -> list[str]:
    """Label Studio collapses whitespace in a span's text, and exports a line break as a backslash and an n."""
    return text.replace("\\n", " ").split()
