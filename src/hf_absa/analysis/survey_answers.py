"""Interpret the short answers of forms and surveys: placeholders, lists, and the polarity that a question implies."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise

import regex

from hf_absa.schema import TERMS, SentimentTuple, Span, get_term_span, make_tuple
from hf_absa.text.sentences import split_sentences

#: A longer list item is a statement, whose polarity the model predicts.
_MAX_PHRASE_WORDS = 4
#: A longer item without a tuple is quoted as the opinion, rather than counted as an aspect.
_MAX_ASPECT_WORDS = 6
_MAX_PLACEHOLDER_LENGTH = 80
# Booking.com fills an unanswered column with "No Negative" or "No Positive".
_EMPTY_ANSWER = regex.compile(r"\W*+(?:n[/.]?a|nil|none|nothing|null|no\ (?:negative|positive))\W*+", regex.I)
# These have a polarity in a review, but only decline a question such as "What did you dislike?".
_DECLINED_ANSWER = regex.compile(
    r"""
    (?:(?:absolutely|really|honestly|there\ (?:is|was|are|were))\ )?
    (?:n[/.\ ]?a|nil|none|nope|not\ (?:applicable|much|really|sure|a\ thing)|nothing|null|x+
      | no(?:\ (?:real|major))?
        (?:\ (?:negative|positive|complaint|comment|con|pro|issue|problem|downside|suggestion|idea)s?)?
      | (?:i\ )?(?:can(?:.?t|\ ?not)\ think\ of\ any(?:thing)?|don.?t\ know)
      | nichts|keine?|rien|aucune?|ras|nada|ningun[oa]|nenhuma?|niente|nulla|nessun[oa]|niets|niks|geen|nic|brak
      | нет|ничего|无|没有|(?:特に)?なし|없음)
    (?:\ (?:really|much|major|bad|negative|yet|so\ far|at\ all|at\ (?:the|this)\ (?:moment|time)|in\ particular
      | (?:that\ )?(?:i\ can\ think\ of|comes\ to\ mind)|to\ (?:add|say|report|mention|(?:dis)?like|complain\ about)
      | à\ signaler))*
    """,
    regex.I | regex.VERBOSE,
)
_STATEMENT_MARKER = regex.compile(r"\b(?:is|was|are|were|be|but|i|we)\b", regex.I)
_SEPARATOR = regex.compile(r",(?!\d)|;|\s[-•*]\s")
_PUNCTUATION = regex.compile(r"[.,;:!?\n]")
# Some exports remove punctuation, so that only a capital letter starts the next item: "Comfy bed Friendly staff".
_RUN_ON_BOUNDARY = regex.compile(
    r"(?<!\S)(?!(?:an?|the|and|or|of|to|in|on|at|by|for|from|with|near|no)\s)\p{Ll}++\s++(?=\p{Lu}\p{Ll})"
)
_ITEM_CONTENT = regex.compile(r"(?:\d{1,2}[.)]\s)?[\W_]*+(?:(?:and|or)\s++)?(\w(?:.*\w)?)", regex.DOTALL)
_ONLY_PUNCTUATION = regex.compile(r"\p{P}+")


def is_empty_answer(text: str) -> bool:
    """Return whether `text` is a placeholder for an unanswered question.

    >>> [is_empty_answer(text) for text in (" No Negative", "N/A.", "Nothing worked")]
    [True, True, False]
    """
    return len(text) <= _MAX_PLACEHOLDER_LENGTH and bool(_EMPTY_ANSWER.fullmatch(text))


def remove_crossing_tuples(text: str, tuples: list[SentimentTuple]) -> list[SentimentTuple]:
    """In a list without punctuation, remove each tuple that joins two items whose terms have tuples of their own."""
    if len(tuples) < 3 or not (boundaries := _find_run_on_boundaries(text)):
        return tuples
    spans = list(map(_get_spans, tuples))
    is_local = [len({bisect_right(boundaries, span.start) for span in pair}) < 2 for pair in spans]
    local_spans = {span for pair, flag in zip(spans, is_local, strict=True) if flag for span in pair}
    return [item for item, pair, flag in zip(tuples, spans, is_local, strict=True) if flag or set(pair) - local_spans]


def apply_question_polarity(text: str, tuples: list[SentimentTuple], polarity: str) -> list[SentimentTuple]:
    """Return the tuples of an answer to a question that asks for praise or for complaints.

    Args:
        text: The answer.
        tuples: The model's tuples for `text`.
        polarity: `positive` or `negative`. It replaces the predicted polarity, except in a statement such as
            "The staff were great". A phrase without a tuple, such as "Price of parking", becomes the aspect of one.
    """
    items = list(_split_items(text))
    if not items:
        return [item | {"polarity": polarity} for item in tuples]
    tuples_by_item: list[list[SentimentTuple]] = [[] for _ in items]
    covered_indices = set()
    starts = [span.start for span in items]
    for item in tuples:
        if not _ONLY_PUNCTUATION.fullmatch(item.get("opinion") or ""):
            indices = [max(bisect_right(starts, span.start) - 1, 0) for span in _get_spans(item)] or [0]
            tuples_by_item[indices[-1]].append(item)
            covered_indices.update(indices)
    declined = [_is_declined(text[span.start : span.end]) for span in items]
    # In "Nothing, great stay", the words after the placeholder do not answer the question.
    if declined[0]:
        return [item for group, flag in zip(tuples_by_item, declined, strict=True) if not flag for item in group]
    results: list[SentimentTuple] = []
    has_commas = "," in text
    has_bare_phrase = any(not declined[index] and index not in covered_indices for index in range(len(items)))
    for index, (span, group) in enumerate(zip(items, tuples_by_item, strict=True)):
        phrase = text[span.start : span.end]
        word_count, has_marker = len(phrase.split()), _STATEMENT_MARKER.search(phrase)
        if declined[index]:
            continue
        # In a list of nouns, the model can mistake one for an opinion: "Benefits, culture, flexibility".
        has_aspect = any(item["aspect"] for item in group)
        is_listed_noun = has_bare_phrase and word_count == 1 and has_commas and group and not has_aspect
        if is_listed_noun or (index not in covered_indices and word_count <= _MAX_ASPECT_WORDS and not has_marker):
            results.append(make_tuple(text, span, None, polarity=polarity, score=1.0))
        else:
            is_statement = has_marker or word_count > _MAX_PHRASE_WORDS
            for item in group:
                is_retained = is_statement and item["polarity"] != "neutral"
                results.append(item if is_retained else item | {"polarity": polarity})
    return results or [make_tuple(text, None, items[0], polarity=polarity, score=1.0)]


def _get_spans(item: SentimentTuple) -> list[Span]:
    return [span for term in TERMS if (span := get_term_span(item, term))]


def _is_declined(phrase: str) -> bool:
    return len(phrase) <= _MAX_PLACEHOLDER_LENGTH and bool(_DECLINED_ANSWER.fullmatch(" ".join(phrase.split())))


def _find_run_on_boundaries(text: str) -> list[int]:
    return [] if _PUNCTUATION.search(text) else [match.end() for match in _RUN_ON_BOUNDARY.finditer(text)]


def _split_items(text: str) -> Iterator[Span]:
    """Yield each sentence or list item, without bullets and surrounding punctuation."""
    for start, end in split_sentences(text):
        sentence = text[start:end]
        parts = _SEPARATOR.split(sentence)
        is_list = all(len(part.split()) <= _MAX_PHRASE_WORDS for part in parts) or _is_declined(parts[0])
        boundaries = [match.start() for match in _SEPARATOR.finditer(sentence)] if is_list else []
        for first, last in pairwise([0, *(boundaries or _find_run_on_boundaries(sentence)), len(sentence)]):
            match = _ITEM_CONTENT.match(sentence, first, last)
            if match and not match[1].isdigit():
                yield Span(start + match.start(1), start + match.end(1))
