"""Predict the tuples of all text columns of a row."""

from collections.abc import Mapping
from itertools import batched
from typing import Protocol

from hf_absa.analysis.row_prediction import RowPredictor
from hf_absa.analysis.sentence_cache import Predictor
from hf_absa.analysis.survey_answers import apply_question_polarity, is_empty_answer, remove_crossing_tuples
from hf_absa.io.output import COLUMN_KEY
from hf_absa.io.rows import Row, RowResult
from hf_absa.schema import SentimentTuple


class TextColumns(Protocol):
    """The text columns of a table, as `ReviewFile` describes them."""

    text_columns: list[str]
    column_polarities: dict[str, str | None]

    def get_texts(self, row: Row) -> dict[str, str]: ...


class ColumnPredictor:
    """Maps rows of `reviews` to their results. With several text columns, each tuple names its column."""

    def __init__(self, predict: Predictor, reviews: TextColumns) -> None:
        self._predict_cells = RowPredictor(predict)
        self._reviews = reviews

    def __call__(self, rows: list[Row]) -> list[RowResult]:
        row_texts = list(map(self._get_answers, rows))
        column_count = len(self._reviews.text_columns)
        results = self._predict_cells([text for texts in row_texts for text in texts.values()], column_count)
        return list(map(self._merge_results, row_texts, batched(results, column_count)))

    def _get_answers(self, row: Row) -> dict[str, str]:
        return {name: "" if is_empty_answer(text) else text for name, text in self._reviews.get_texts(row).items()}

    def _merge_results(self, texts: Mapping[str, str], results: tuple[RowResult, ...]) -> RowResult:
        tuples: list[SentimentTuple] = []
        for name, result in zip(texts, results, strict=True):
            cell_tuples = remove_crossing_tuples(texts[name], result.tuples)
            polarity = self._reviews.column_polarities[name]
            if polarity and result.is_supported is not False:
                cell_tuples = apply_question_polarity(texts[name], cell_tuples, polarity)
            tuples += [item | {COLUMN_KEY: name} for item in cell_tuples] if len(texts) > 1 else cell_tuples
        return results[0]._replace(tuples=tuples)
