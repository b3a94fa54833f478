"""SpanPair's prediction, from features to tuples."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hf_absa.inference.methods.span_pair.decoding import Output, decode_given_aspects, decode_tuples, encode_span
from hf_absa.inference.processing import AspectPrediction, Feature, QueryProcessor, SegmentProcessor
from hf_absa.schema import TASKS, Span, WordTuple
from hf_absa.text.aspect_queries import Query
from hf_absa.text.segments import Segment
from hf_absa.text.sentences import split_sentences


def collate_words(features: Sequence[Feature]) -> dict[str, np.ndarray]:
    """Return `first_tokens`, `last_tokens` and `word_mask`, each `[batch, words]`. Word 0 is the first token."""
    boundaries = np.zeros((len(features), 1 + max(len(feature["boundaries"]) for feature in features)), np.int64)
    for row, feature in zip(boundaries, features, strict=True):
        row[1 : 1 + len(feature["boundaries"])] = feature["boundaries"]
    word_counts = np.array([len(feature["boundaries"]) for feature in features])
    return {
        "first_tokens": boundaries[:, :-1].copy(),
        "last_tokens": np.maximum(boundaries[:, 1:] - 1, 0),
        "word_mask": np.arange(word_counts.max()) < word_counts[:, None],
    }


class SpanPairTextProcessor(SegmentProcessor, QueryProcessor):
    def get_categories(self, task: str) -> dict[int, str]:
        """Return the task's categories, keyed by their index in the heads."""
        if "category" not in TASKS[task].elements:
            return {}
        names = set((self.config.task_categories or {}).get(task, self.config.categories))
        return {index: name for index, name in enumerate(self.config.categories) if name in names}

    def run_model(
        self, model: Any, features: Sequence[Feature], given_aspects: np.ndarray | None = None
    ) -> Mapping[str, Any]:
        """Return the fields of `SpanPairOutput` for one batch, from an `OnnxModel`."""
        sequences, inputs = [feature["input_ids"] for feature in features], collate_words(features)
        offsets = np.cumsum([0, *map(len, sequences[:-1])])[:, None]
        packed = {name: inputs[name] + offsets for name in ("first_tokens", "last_tokens")}
        if given_aspects is None:
            return model.run_head("extraction", sequences, inputs | packed)
        return model.run_head("classification", sequences, packed | {"given_aspects": given_aspects})

    def predict(self, model: Any, features: Sequence[Feature], threshold: float) -> list[list[WordTuple]]:
        return self.decode(self.run_model(model, features), features, threshold)

    def decode(self, output: Any, features: Sequence[Feature], threshold: float) -> list[list[WordTuple]]:
        categories = self.get_categories(self.task)
        return decode_tuples(_convert_output(output), len(features), self.task, categories, threshold, self.config)

    def judge(self, model: Any, queries: Sequence[Query], batch_size: int | None = None) -> list[AspectPrediction]:
        """Return one prediction per query. Queries with the same words share one encoder pass."""
        locations = list(map(self._locate_query, queries))
        spans = defaultdict(list)
        for words, span in locations:
            spans[words].append(span)

        def classify_batch(batch: list[Feature]) -> list[dict[Span | None, AspectPrediction]]:
            rows = [(index, *encode_span(span)) for index, item in enumerate(batch) for span in spans[item["words"]]]
            output = _convert_output(self.run_model(model, batch, np.array(rows, np.int64)))
            results = iter(decode_given_aspects(output, self.task))
            return [{span: next(results) for span in spans[item["words"]]} for item in batch]

        results = model.map_batches(classify_batch, [self.featurize(list(spans))], batch_size)
        predictions = {feature["words"]: by_span for feature, by_span in results}
        return [predictions[words][span] for words, span in locations]

    def _locate_query(self, query: Query) -> tuple[tuple[str, ...], Span | None]:
        """Return the input words and the aspect's span in them. An aspect that is not in the text is appended."""
        text, span = query.text, query.span
        if query.aspect and not span:
            span = Span(len(text) + 1, len(text) + 1 + len(query.aspect))
            text = f"{text} {query.aspect}"
        context = Span(0, len(text))
        if self.config.judge_by_sentence and query.span:
            sentences = [sentence for sentence in split_sentences(text) if sentence.overlaps(query.span)]
            context = Span(sentences[0].start, sentences[-1].end) if sentences else context
        offsets = self.subword_encoder.split_words(text, context)
        words = tuple(text[start:end] for start, end in offsets)
        if not (span and offsets):
            return words, None
        clipped = Span(max(span.start, offsets[0][0]), min(span.end, offsets[-1][1]))
        return words, Segment(words, offsets, Span(0, len(words))).get_word_span(clipped)


def _convert_output(output: Mapping[str, Any]) -> Output:
    arrays = {name: np.asarray(value) for name, value in output.items()}
    return {name: array.astype(np.float64) if array.dtype.kind == "f" else array for name, array in arrays.items()}
