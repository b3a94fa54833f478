"""Removal of evaluation sentences from the data that is used for training and model selection."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import regex
from rapidfuzz import fuzz, process

from hf_absa.schema import TERMS, Example, Span, get_term_span
from hf_absa.text.sentences import split_sentences

logger = logging.getLogger(__name__)

_NOT_ALPHANUMERIC = regex.compile(r"[^\p{L}\p{N}]+")
# Some datasets correct typing errors in sentences that they share with others. A near duplicate has at least this
# similarity, in percent, and the same prefix or suffix of `_AFFIX_LENGTH` characters.
_MIN_SIMILARITY = 90
_AFFIX_LENGTH = 8


def make_sentence_key(text: str) -> str:
    """Return `text` without case, spacing and punctuation."""
    return _NOT_ALPHANUMERIC.sub("", text.casefold())


class HeldOutSentences:
    """The set of some validation or test texts, their sentences, and near duplicates of both."""

    def __init__(self, texts: Iterable[str]) -> None:
        passages = (text[start:end] for text in texts for start, end in [(0, len(text)), *split_sentences(text)])
        self._keys_by_affix: dict[str, list[str]] = defaultdict(list)
        for key in set(map(make_sentence_key, passages)) - {""}:
            for affix in _get_affixes(key):
                self._keys_by_affix[affix].append(key)

    def __contains__(self, text: Any) -> bool:
        key = make_sentence_key(text)
        candidates = [other for affix in _get_affixes(key) for other in self._keys_by_affix.get(affix, ())]
        return process.extractOne(key, candidates, scorer=fuzz.ratio, score_cutoff=_MIN_SIMILARITY) is not None

    def remove_from(self, examples: Iterable[Example], name: str) -> tuple[list[Example], int]:
        """Return `examples` without held-out sentences, and the number removed, which is also logged under `name`."""
        filtered_examples: list[Example] = []
        removed_count = 0
        for example in examples:
            text = example["text"]
            sentences = split_sentences(text)
            leaked = sentences if text in self else [span for span in sentences if text[span.start : span.end] in self]
            removed_count += len(leaked)
            if not leaked:
                filtered_examples.append(example)
            elif len(leaked) < len(sentences):
                filtered_examples.append(_mask_spans(example, leaked))
        logger.info("%s: removed %d sentences that also occur in an evaluation dataset.", name, removed_count)
        return filtered_examples, removed_count


def _get_affixes(key: str) -> set[str]:
    return {key[:_AFFIX_LENGTH], key[-_AFFIX_LENGTH:]}


def _mask_spans(example: Example, spans: list[Span]) -> Example:
    """Replace `spans` with line breaks, which preserves all offsets, and drop the tuples that overlap them."""
    characters = list(example["text"])
    for start, end in spans:
        characters[start:end] = "\n" * (end - start)
    tuples = [
        item
        for item in example["tuples"]
        if not any((span := get_term_span(item, term)) and any(map(span.overlaps, spans)) for term in TERMS)
    ]
    return {"id": example["id"], "text": "".join(characters), "tuples": tuples}
