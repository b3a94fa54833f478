"""Detect each row's language, and route its sentences to the model for that language."""

from functools import partial
from itertools import batched
from typing import Any

from hf_absa.analysis.sentence_cache import Predictor, SentenceCache
from hf_absa.batching import map_by_key
from hf_absa.io.rows import RowResult
from hf_absa.schema import SentimentTuple
from hf_absa.text.languages import detect_language


class RowPredictor:
    """Maps the texts of rows to their results. A row in a language that its model does not list gets no tuples.

    The language is detected once per row, which is more reliable than once per sentence.
    """

    def __init__(self, predict: Predictor) -> None:
        pipeline = _unwrap_pipeline(predict)
        self._predict = predict
        self._router = getattr(pipeline, "router", None)
        self._languages = pipeline.model.config.languages if hasattr(pipeline, "model") else None
        self._caches: dict[str | None, SentenceCache] = {}

    def __call__(self, texts: list[str], cells_per_row: int = 1) -> list[RowResult]:
        """Return one result per text. Each `cells_per_row` consecutive texts are one row, and share its language."""
        row_texts = map("\n".join, batched(texts, cells_per_row))
        languages = [language for language in map(detect_language, row_texts) for _ in range(cells_per_row)]
        routes = [self._router.select_model(language) if self._router else None for language in languages]
        support_flags = list(map(self._is_supported, languages, routes))
        # An empty text has no sentences, so no model is loaded or called for it.
        inputs = ["" if flag is False else text for text, flag in zip(texts, support_flags, strict=True)]
        return list(map(RowResult, map_by_key(self._predict_route, routes, inputs), languages, support_flags))

    def _is_supported(self, language: str | None, route: str | None) -> bool | None:
        languages = self._router.get_languages(route) if self._router else self._languages
        return None if language is None or languages is None else language in languages

    def _predict_route(self, route: str | None, texts: list[str]) -> list[list[SentimentTuple]]:
        if route not in self._caches:
            parameters = {"route": route} if route else {}
            self._caches[route] = SentenceCache(partial(self._predict, **parameters))
        return self._caches[route](texts)


def _unwrap_pipeline(predict: Any) -> Any:
    if isinstance(predict, partial):
        return _unwrap_pipeline(predict.func)
    return _unwrap_pipeline(predict.local_predictor) if hasattr(predict, "num_processes") else predict
