"""Select example sentences for each topic, and render excerpts of reviews."""

import math
import re
from collections import Counter
from typing import Any

import pandas as pd
from markupsafe import Markup
from rapidfuzz import fuzz, utils

from hf_absa.report.highlighting import mark_terms
from hf_absa.report.rates import TOPIC
from hf_absa.report.store import ReviewStore
from hf_absa.schema import TERMS, Span, get_term_span, make_tuple
from hf_absa.text.screening import has_profanity, has_signature
from hf_absa.text.sentences import split_sentences

Record = dict[str, Any]

NUM_QUOTES = 3
_SAMPLE_SIZE = 200
#: In characters. A shorter sentence adds little to its opinion term, and a longer one does not fit on the slide.
_PREFERRED_LENGTHS = range(40, 160)
#: Below this length, a quote's priority falls in proportion.
_INFORMATIVE_LENGTH = 70
_CONTEXT_LENGTH = 160
_MAX_EXCERPT_LENGTH = 400
_MAX_SIMILARITY = 80
_COLUMNS = [*TOPIC, "kind", "row", "id", "value", "month", "date", "rating", "quote", "html"]


def select_quotes(store: ReviewStore, topics: pd.DataFrame) -> pd.DataFrame:
    """Select dissimilar sentences for each of `topics` from a sample of its reviews, the most typical first."""
    samples = {
        topic: [_extract_quote(row) for row in store.select_reviews(*topic, {}, _SAMPLE_SIZE) if _get_spans(row)]
        for topic in zip(topics["group"], topics["polarity"], strict=True)
    }
    word_counts = {topic: Counter(word for row in rows for word in row["words"]) for topic, rows in samples.items()}
    topic_counts = Counter(word for counts in word_counts.values() for word in counts)
    first_quotes: set[str] = set()
    quotes = []
    for (group, polarity), candidates in samples.items():
        # A word's weight is its frequency in the topic's other sampled terms, times its inverse topic frequency.
        weights = {
            word: math.log(count) * math.log(1 + len(samples) / topic_counts[word])
            for word, count in word_counts[group, polarity].items()
        }
        for row in candidates:
            typicality = sum(weights[word] for word in row["words"]) / math.sqrt(len(row["words"]) or 1)
            row["priority"] = (1 + typicality) * (row["score"] or 1) * min(len(row["quote"]), _INFORMATIVE_LENGTH)
        candidates.sort(key=lambda row: (-row["priority"], row["row"]))
        selected = _select_dissimilar(candidates, first_quotes)
        first_quotes.update(row["quote"] for row in selected[:1])
        quotes += [row | {"group": group, "polarity": polarity, "html": str(_render_quote(row))} for row in selected]
    return pd.DataFrame(quotes, columns=_COLUMNS)


def render_excerpt(review: Record) -> Markup:
    """Return a result of `ReviewStore.select_reviews` as HTML: its text, or a part around its mention if it is long."""
    if not _get_spans(review):
        text = review["text"] or ""
        return mark_terms(text[:_MAX_EXCERPT_LENGTH], []) + " …" * (len(text) > _MAX_EXCERPT_LENGTH)
    length = len(review["cell"])
    return _render_quote(
        _truncate(review, Span(0, length), length if length <= _MAX_EXCERPT_LENGTH else _CONTEXT_LENGTH)
    )


def _select_dissimilar(candidates: list[Record], first_quotes: set[str]) -> list[Record]:
    selected: list[Record] = []
    # Profanity and signatures are quoted only if nothing else remains, and then only once.
    remaining = [row for row in candidates if not row["is_unsuitable"]] or candidates[:1]
    while remaining and len(selected) < NUM_QUOTES:
        opinions = [row["opinion"] for row in selected]
        best = min(
            remaining,
            key=lambda row: (
                len(row["quote"]) not in _PREFERRED_LENGTHS,
                row["quote"] in first_quotes or row["quote"].isupper(),
                row["opinion"] in opinions,
            ),
        )
        selected.append(best)
        remaining = [
            row
            for row in remaining
            if fuzz.ratio(row["quote"], best["quote"], processor=utils.default_process) < _MAX_SIMILARITY
        ]
    return selected


def _get_spans(mention: Record) -> dict[str, Span]:
    """Return the spans of the explicit terms. Without one, no offset locates the mention's sentence."""
    return {term: span for term in TERMS if mention[term] and (span := get_term_span(mention, term))}


def _get_extent(mention: Record) -> Span:
    spans = _get_spans(mention).values()
    return Span(min(span.start for span in spans), max(span.end for span in spans))


def _extract_quote(mention: Record) -> Record:
    """Return the mention with its sentence as `quote`, and without the review's text."""
    extent = _get_extent(mention)
    offset = max(0, extent.start - 2 * _CONTEXT_LENGTH)
    window = mention["cell"][offset : extent.end + 2 * _CONTEXT_LENGTH]
    sentences = (Span(offset + start, offset + end) for start, end in split_sentences(window))
    enclosing = [extent, *(sentence for sentence in sentences if sentence.overlaps(extent))]
    sentence = Span(min(span.start for span in enclosing), max(span.end for span in enclosing))
    quote = _truncate(mention, sentence, _CONTEXT_LENGTH)
    words = dict.fromkeys(re.findall(r"\w+", f"{mention['aspect']} {mention['opinion']}"))
    is_unsuitable = has_profanity(quote["quote"]) or has_signature(quote["quote"])
    return mention | quote | {"words": words, "is_unsuitable": is_unsuitable, "cell": None, "text": None}


def _truncate(mention: Record, passage: Span, context_length: int) -> Record:
    """Return `passage` of the mention's cell, truncated at spaces, and the tuple with offsets into that quote."""
    text, extent, (start, end) = mention["cell"], _get_extent(mention), passage
    prefix = suffix = ""
    if start < (min_start := extent.start - context_length):
        prefix, start = "… ", max(min_start, text.find(" ", min_start, extent.start) + 1)
    if end > (max_end := extent.end + context_length):
        suffix, end = " …", max(extent.end, text.rfind(" ", extent.end, max_end))
    spans = {term: Span(span.start - start, span.end - start) for term, span in _get_spans(mention).items()}
    item = make_tuple(text[start:end], spans.get("aspect"), spans.get("opinion"), polarity=mention["polarity"])
    return {"quote": text[start:end], "tuple": item, "prefix": prefix, "suffix": suffix}


def _render_quote(quote: Record) -> Markup:
    return quote["prefix"] + mark_terms(quote["quote"], [quote["tuple"]], is_styled=False) + quote["suffix"]
