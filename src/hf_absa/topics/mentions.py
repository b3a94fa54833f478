"""The text that represents a tuple when it is compared with topics."""

from collections.abc import Mapping
from typing import NamedTuple

from hf_absa.io.output import COLUMN_KEY
from hf_absa.schema import TERMS, SentimentTuple, Span, get_term_span
from hf_absa.text.markup import mask_markup
from hf_absa.text.sentences import replace_surrogates, split_sentences

#: The maximum number of characters of context on each side of a tuple's terms.
CONTEXT_LENGTH = 70
#: Two terms with at most this many characters between them are quoted as one phrase, as in "app keeps crashing".
_MAX_GAP_LENGTH = 8


class Review(NamedTuple):
    """The tuples of one row, its text in each text column, and its ISO 639-1 language code if that is known."""

    texts: Mapping[str, str]
    tuples: list[SentimentTuple]
    language: str | None = None


class Mention(NamedTuple):
    """A tuple's terms in text order, the part of its sentence that surrounds them, its polarity and its language."""

    phrase: str
    context: str
    polarity: str | None = None
    language: str | None = None

    @property
    def is_praise(self) -> bool:
        return self.polarity == "positive"

    @property
    def is_english(self) -> bool:
        """Whether the English encoder applies. Text too short for language detection counts as English."""
        return self.language in (None, "en")


def extract_mentions(review: Review) -> list[Mention]:
    """Return the mention of each tuple of `review`.

    >>> item = {"aspect": "app", "aspect_start": 11, "aspect_end": 14, "polarity": "negative"}
    >>> item |= {"opinion": "slow", "opinion_start": 18, "opinion_end": 22}
    >>> extract_mentions(Review({"text": "Sadly. The app is slow."}, [item]))[0][:2]
    ('app is slow', 'the app is slow.')
    """
    columns = [item.get(COLUMN_KEY) or next(iter(review.texts)) for item in review.tuples]
    texts = {column: replace_surrogates(mask_markup(review.texts[column])) for column in set(columns)}
    return [
        Mention(*_extract_texts(texts[column], item), item.get("polarity"), review.language)
        for column, item in zip(columns, review.tuples, strict=True)
    ]


def _extract_texts(text: str, item: SentimentTuple) -> tuple[str, str]:
    spans = sorted(span for term in TERMS if (span := get_term_span(item, term)))
    if not spans:
        terms = [item[key] for key in (*TERMS, "category") if item.get(key)]
        return _normalize(replace_surrogates(" ".join(terms))), _normalize(text[: 2 * CONTEXT_LENGTH])
    extent = Span(spans[0].start, max(span.end for span in spans))
    parts = [extent] if spans[0].distance(spans[-1]) <= _MAX_GAP_LENGTH else spans
    # Only a window is split into sentences, so the time per tuple does not depend on the length of `text`.
    offset = max(0, extent.start - CONTEXT_LENGTH)
    window, extent = text[offset : extent.end + CONTEXT_LENGTH], Span(extent.start - offset, extent.end - offset)
    sentences = [span for span in split_sentences(window) if span.overlaps(extent)] or [extent]
    phrase = " ".join(text[start:end] for start, end in parts)
    return _normalize(phrase), _normalize(window[sentences[0].start : sentences[-1].end])


def _normalize(text: str) -> str:
    return " ".join(text.lower().replace("’", "'").split())
