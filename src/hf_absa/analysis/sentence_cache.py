"""Predict each distinct sentence once, in bounded memory."""

import json
from collections.abc import Callable

from cachetools import LRUCache

from hf_absa.schema import TERMS, SentimentTuple
from hf_absa.text.sentences import split_sentences

#: Maps texts to one list of tuples each, in order. A pipeline is a predictor.
Predictor = Callable[[list[str]], list[list[SentimentTuple]]]

#: The size of about 100,000 sentences with their tuples.
MAX_CACHE_BYTES = 64_000_000
_ENTRY_OVERHEAD_BYTES = 360
_OFFSET_KEYS = {f"{term}_{boundary}" for term in TERMS for boundary in ("start", "end")}


class SentenceCache:
    """A predictor that calls `predict` only on cache misses. This is exact, as models process sentences separately."""

    def __init__(self, predict: Predictor) -> None:
        self._predict = predict
        # An entry is the sentence and its tuples as JSON, which takes a third of the memory of dictionaries.
        self._cache: LRUCache[str, tuple[str, str]] = LRUCache(MAX_CACHE_BYTES, _estimate_size)

    def __call__(self, texts: list[str]) -> list[list[SentimentTuple]]:
        rows = [_split_with_offsets(text) for text in texts]
        sentences = dict.fromkeys(sentence for row in rows for _, sentence in row)
        # The hits are copied, because an insertion can evict them.
        entries = {sentence: self._cache[sentence] for sentence in sentences if sentence in self._cache}
        if misses := [sentence for sentence in sentences if sentence not in entries]:
            for sentence, tuples in zip(misses, self._predict(misses), strict=True):
                self._cache[sentence] = entries[sentence] = (sentence, json.dumps(tuples))
        return [
            [_shift_offsets(item, start) for start, sentence in row for item in json.loads(entries[sentence][1])]
            for row in rows
        ]


def _split_with_offsets(text: str) -> list[tuple[int, str]]:
    """Return each sentence with its offset, or the entire text if a sentence would split differently in isolation."""
    sentences = [(start, text[start:end]) for start, end in split_sentences(text)]
    is_stable = all(sentence == text or split_sentences(sentence) == [(0, len(sentence))] for _, sentence in sentences)
    return sentences if is_stable else [(0, text)]


def _estimate_size(entry: tuple[str, str]) -> int:
    # `LRUCache` raises on an entry that exceeds its capacity.
    return min(_ENTRY_OVERHEAD_BYTES + sum(map(len, entry)), MAX_CACHE_BYTES)


def _shift_offsets(item: SentimentTuple, offset: int) -> SentimentTuple:
    return item | {key: item[key] + offset for key in _OFFSET_KEYS if item.get(key) is not None}
