"""Render a text as HTML with its aspects and opinions marked."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

from markupsafe import Markup

from hf_absa.errors import InvalidValueError
from hf_absa.schema import TERMS, SentimentTuple, get_term_span
from hf_absa.text.markup import strip_markup
from hf_absa.text.sentences import replace_surrogates

_COLORS = {"positive": "#cfe9e3", "negative": "#fbdccf"}
_DEFAULT_COLOR = "#e3e5ea"
_STYLES = {"aspect": "font-weight:600", "opinion": "font-style:italic"}
# Styles are inline and the text colour is set, because a notebook has no style sheet and may be dark.
_MARK = Markup('<mark class="{}" title="{}" style="background:{};color:#16202a;border-radius:3px;{}">{}</mark>')
_UNSTYLED_MARK = Markup('<mark class="{0}">{4}</mark>')


class Highlighted(str):
    """A string that a notebook renders as HTML."""

    def _repr_html_(self) -> str:
        return str(self)


def highlight(text: str | Sequence[str], tuples: Sequence[Any]) -> Highlighted:
    """Return a pipeline's result as HTML for a notebook: aspects in bold, opinions in italics, polarity as colour.

    Args:
        text: A text, or a list of texts.
        tuples: The pipeline's result for `text`.

    Raises:
        InvalidValueError: A term does not match the text at its offsets.
    """
    pairs = [(text, tuples)] if isinstance(text, str) else zip(text, tuples, strict=True)
    paragraph = Markup('<p dir="auto" style="white-space:pre-wrap">{}</p>')
    return Highlighted(Markup().join(paragraph.format(mark_terms(*pair)) for pair in pairs))


def mark_terms(text: str, tuples: Sequence[SentimentTuple], *, is_styled: bool = True) -> Markup:
    """Escape `text`, and wrap the terms of `tuples` in `<mark>`. Overlapping terms are split at each boundary."""
    # At each offset, the change in the number of open spans for each (term, polarity).
    boundaries: dict[int, Counter[tuple[str, str]]] = defaultdict(Counter, {0: Counter(), len(text): Counter()})
    for item, term in product(tuples, TERMS):
        if span := get_term_span(item, term):
            if text[span.start : span.end] != item[term]:
                raise InvalidValueError(f"The {term} {item[term]!r} in `tuples` is not at its offsets in `text`.")
            label = term, item.get("polarity") or "no polarity"
            boundaries[span.start][label] += 1
            boundaries[span.end][label] -= 1
    segments = []
    open_labels: Counter[tuple[str, str]] = Counter()
    for start, end in pairwise(sorted(boundaries)):
        open_labels += boundaries[start]
        segment = strip_markup(replace_surrogates(text[start:end]))
        if open_labels:
            term = min(term for term, _ in open_labels)
            polarities = ", ".join(sorted({polarity for _, polarity in open_labels}))
            color = _COLORS.get(polarities, _DEFAULT_COLOR)
            template = _MARK if is_styled else _UNSTYLED_MARK
            segment = template.format(term, f"{term}: {polarities}", color, _STYLES[term], segment)
        segments.append(segment)
    return Markup().join(segments)
