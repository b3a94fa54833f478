"""The prediction loop: segment the texts, batch them by length, and restore the input order."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import batched
from statistics import fmean
from typing import Any

from hf_absa.inference.processing import AspectPrediction, Feature, get_implicit_terms
from hf_absa.schema import DIMENSIONS, TASKS, TERMS, SentimentTuple, WordTuple, make_tuple, project_to_task
from hf_absa.text.aspect_queries import Aspect, AspectRequest, Query
from hf_absa.text.segments import Segment


def run_prediction(model: Any, processor: Any, inputs: Sequence[Any], **options: Any) -> list[list[SentimentTuple]]:
    """Return one list of tuples per input, which is a text, or an `AspectRequest` for a task with given aspects.

    `model` is an `AbsaModel` or an `OnnxModel`, and `processor` has its method's `predict` or `judge`.
    """
    predict: Any = _classify_aspects if TASKS[processor.task].has_given_aspects else _extract_tuples
    return predict(model, processor, inputs, **options)


def _extract_tuples(
    model: Any,
    processor: Any,
    texts: Sequence[str],
    implicit: bool | None = None,
    threshold: float | None = None,
    batch_size: int | None = None,
    **options: Any,
) -> list[list[SentimentTuple]]:
    """Return one list of tuples per text, in reading order. `options` are passed to the processor's `predict`."""
    task = processor.task
    implicit = TASKS[task].is_implicit_by_default if implicit is None else implicit
    calibration = processor.calibration
    raw_threshold = calibration.inverse(model.config.threshold if threshold is None else threshold)
    # Scores for an implicit term that the training data never labelled are noise.
    implicit_terms = get_implicit_terms(model.config, task) if implicit else ()
    may_omit_aspect, may_omit_opinion = (term not in TASKS[task].elements or term in implicit_terms for term in TERMS)
    segments: list[list[Segment]] = []
    tuples_by_words: dict[tuple[str, ...], list[WordTuple]] = {}

    def featurize_blocks() -> Iterator[list[Feature]]:
        for block in batched(texts, model.texts_per_block or len(texts) or 1):
            rows = list(map(processor.segment, block))
            segments.extend(rows)
            sentences = [item.words for row in rows for item in row if item.words not in tuples_by_words]
            tuples_by_words.update((words, []) for words in sentences)
            yield processor.featurize(list(dict.fromkeys(sentences)))

    def predict_batch(batch: list[Feature]) -> list[list[WordTuple]]:
        return processor.predict(model, batch, raw_threshold, **options)

    for feature, tuples in model.map_batches(predict_batch, featurize_blocks(), batch_size):
        selected = [
            item._replace(score=calibration(item.score))
            for item in tuples
            if item.score >= raw_threshold
            and (item.aspect or may_omit_aspect)
            and (item.opinion or may_omit_opinion)
            and (item.aspect or item.opinion or item.category)
        ]
        tuples_by_words[feature["words"]] = sorted(selected, key=_get_sort_key)
    return [
        [
            _convert_to_characters(text, segment, item, task)
            for segment in row
            for item in tuples_by_words[segment.words]
            if segment.is_owner(item.aspect, item.opinion)
        ]
        for text, row in zip(texts, segments, strict=True)
    ]


def _get_sort_key(item: WordTuple) -> tuple[Any, ...]:
    return item.aspect or item.opinion or (), item.opinion or (), item.category or ""


def _convert_to_characters(text: str, segment: Segment, item: WordTuple, task: str) -> SentimentTuple:
    aspect, opinion = (span and segment.get_character_span(span) for span in (item.aspect, item.opinion))
    numbers = {"valence": item.valence, "arousal": item.arousal, "score": item.score}
    labels: dict[str, Any] = {"category": item.category, "polarity": item.polarity}
    labels |= {"kind": item.kind} if item.kind else {}
    labels |= {key: round(value, 4) for key, value in numbers.items() if value is not None}
    return project_to_task(make_tuple(text, aspect, opinion, **labels), task)


def _classify_aspects(
    model: Any, processor: Any, requests: Sequence[AspectRequest], **options: Any
) -> list[list[SentimentTuple]]:
    """Return one list per request, in the order of its aspects. `options` are passed to the processor's `judge`."""
    queries = list(map(processor.build_queries, requests))
    distinct = list(dict.fromkeys(query for row in queries for windows in row for query in windows))
    results, calibration = (
        processor.judge(model, distinct, **options) if distinct else [],
        processor.calibration,
    )
    calibrated = (item | {"score": calibration(item["score"])} if "score" in item else item for item in results)
    predictions = dict(zip(distinct, calibrated, strict=True))

    def build_tuple(aspect: Aspect, windows: list[Query]) -> SentimentTuple:
        start, end = aspect.span or (None, None)
        item: SentimentTuple = {"aspect": aspect.name, "aspect_start": start, "aspect_end": end}
        item |= pool_predictions([predictions[query] for query in windows])
        return item | {key: round(item[key], 4) for key in (*DIMENSIONS, "score") if key in item}

    return [list(map(build_tuple, request.aspects, row)) for request, row in zip(requests, queries, strict=True)]


def pool_predictions(predictions: list[AspectPrediction]) -> AspectPrediction:
    """Combine the windows of a long text: the mean valence and arousal, or the polarity with the top total score."""
    if "polarity" not in predictions[0]:
        means = {key: fmean(item[key] for item in predictions) for key in DIMENSIONS}
        return {key: value for item in predictions for key, value in item.items()} | means
    totals: Counter[str] = Counter()
    for item in predictions:
        totals[item["polarity"]] += item["score"]
    best = max(predictions, key=lambda item: (totals[item["polarity"]], item["score"]))
    return best | {"score": totals[best["polarity"]] / len(predictions)}
