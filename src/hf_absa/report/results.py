"""The tables of a report, and the queries on them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from hf_absa.errors import InvalidValueError
from hf_absa.io.columns import format_choices
from hf_absa.report import periods
from hf_absa.report.columns import Columns
from hf_absa.report.labels import ANY_ASPECT, IGNORED, RANKED_POLARITIES, REQUEST, UNRANKED_GROUPS
from hf_absa.report.rates import TOPIC
from hf_absa.report.ratings import RatingScale
from hf_absa.report.store import FILTER_NAMES, ReviewStore
from hf_absa.schema import POLARITIES
from hf_absa.text.screening import has_profanity

#: The number of ranked groups per polarity in `trends`, `changes` and `comparison`.
NUM_TOP_GROUPS = 12
_REVIEW_COLUMNS = ["row", "id", "date", "value", "rating", "language", "status", "text"]
_MENTION_COLUMNS = ["aspect", "opinion", "kind", "score"]


@dataclass(repr=False, eq=False)
class ReportTables:
    """The praise, complaints and requests in a table of reviews, as DataFrames.

    In each, `reviews` is the number of reviews with a tuple of that `group` and `polarity`, out of `total`. `share` is
    their ratio, and `low` to `high` its 95% confidence interval. `total` excludes blank and unsupported rows.

    Attributes:
        grouping: What a `group` is: the tuples' `topic`, their `category`, or a group of `aspect` terms.
        groups_file: The name of the groups file, if it changed any group.
        unmatched: The topic names, or the aspects in the groups file, that match no tuple.
        notes: Messages about `unmatched`, unreadable cells and unused options.
        num_repeats: The number of reviews of at least 40 characters that duplicate an earlier one.
        coverage: The number of `rows` that are blank, in another language or script, without an opinion, and with one.
        languages: For each `language`, the non-blank `rows`, and those `analyzed`, `with_opinion` and `with_complaint`.
        unsupported_languages: The number of `rows` in each `language` that the model does not support.
        overall: The reviews with any tuple of each polarity.
        aspects: Each group and polarity, the most frequent first.
        requests: Each group with tuples of the kind `request`, the most frequent first. Its `polarity` is `request`.
        kinds: The reviews of each group and polarity by tuple `kind`. Empty if the model predicts no kinds.
        quotes: Up to three sentences per listed group, as text and as `html`, with their `row` and `kind`.
        timeline: The unit and the periods of `period_trends`, or `None` without dates.
        period_trends: The listed groups in each `period`.
        period_changes: As `changes`, for the listed groups and `since` a period.
        comparison: The top groups for each `value` of the column `by`. `beyond_chance` marks a significant difference.
        rating_effects: The `effect` of each listed group on the rating, with the other groups held constant.
        ratings: The reviews with a complaint at each `rating`, or from `rating` to `max_rating` if there are many.
        agreement: Each `measure` of the agreement between complaints and ratings below the scale's midpoint.
    """

    title: str
    source: str
    columns: Columns
    scripts: Sequence[str]
    store: ReviewStore
    grouping: Literal["topic", "category", "aspect"]
    groups_file: str | None
    unmatched: list[str]
    notes: list[str]
    num_repeats: int
    coverage: pd.DataFrame
    languages: pd.DataFrame
    unsupported_languages: pd.DataFrame
    overall: pd.DataFrame
    aspects: pd.DataFrame
    requests: pd.DataFrame
    kinds: pd.DataFrame
    timeline: periods.Timeline | None
    rating_scale: RatingScale | None
    quotes: pd.DataFrame = field(default_factory=pd.DataFrame)
    period_trends: pd.DataFrame = field(default_factory=pd.DataFrame)
    period_changes: pd.DataFrame = field(default_factory=pd.DataFrame)
    comparison: pd.DataFrame = field(default_factory=pd.DataFrame)
    rating_effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    ratings: pd.DataFrame = field(default_factory=pd.DataFrame)
    agreement: pd.DataFrame = field(default_factory=pd.DataFrame)

    def top(self, polarity: str, count: int = NUM_TOP_GROUPS) -> pd.DataFrame:
        """Return the `count` most frequent ranked groups of `aspects` with `polarity`, or of `requests`."""
        table = self._select_polarity(polarity)
        return table[~table["group"].isin(UNRANKED_GROUPS)].head(count)

    def get_unranked(self, polarity: str) -> pd.DataFrame:
        """Return the rows that `top` excludes: general verdicts, and tuples with no topic or no named aspect."""
        table = self._select_polarity(polarity)
        return pd.concat([table[table["group"] == group] for group in UNRANKED_GROUPS])

    def get_reviews(self, group: str | None = None, polarity: str | None = None, **filters: Any) -> pd.DataFrame:
        """Return all reviews behind a number, one per row, in the order of the input.

        Args:
            group: A value of the tables' `group`. With only `polarity`, any group. With neither, all analysed reviews.
            polarity: `negative` (the default with `group`), `positive`, `neutral` or `request`.
            filters: `period`, `since` and `before` (keys of `period_trends`), `month`, `value`, `min_rating`,
                `max_rating`, `opinion`, `language` and `status`. The last two also select rows that were not analysed.

        Returns:
            The 1-based `row`, `id`, `date`, `value`, `rating`, `language`, `status` and `text`. With `group` or
            `polarity`, also the `aspect`, `opinion`, `kind` and `score` of the highest-scoring matching tuple.

        Raises:
            InvalidValueError: `group`, `polarity` or the name of a filter is unknown.
        """
        names = [ANY_ASPECT, *self.aspects["group"].unique(), *self.unmatched]
        for parameter, values, choices in (
            ("`group`", [group], names),
            ("`polarity`", [polarity], [*POLARITIES, REQUEST]),
            ("A filter", filters, FILTER_NAMES),
        ):
            if unknown := [value for value in values if value is not None and value not in choices]:
                raise InvalidValueError(f"{parameter} must be one of {format_choices(choices)}, not {unknown[0]!r}.")
        if group or polarity:
            group, polarity = group or ANY_ASPECT, polarity or "negative"
        # SQLite would bind a NumPy scalar as bytes, which match nothing.
        filters = {name: np.asarray(value).item() for name, value in filters.items() if value is not None}
        columns = _REVIEW_COLUMNS + (_MENTION_COLUMNS if group else [])
        rows = ([row[name] for name in columns] for row in self.store.select_reviews(group, polarity, filters))
        return pd.DataFrame(rows, columns=columns).sort_values("row", ignore_index=True)

    def get_opinions(self, group: str, polarity: str, count: int) -> list[tuple[str, int]]:
        """Return the `count` most frequent opinion terms of a topic, without profanity, with their review counts."""
        cursor = self.store.connection.execute(
            """SELECT opinion, COUNT(DISTINCT row) FROM mentions WHERE "group" = ? AND ? IN (polarity, kind)
            AND opinion != '' GROUP BY 1 ORDER BY 2 DESC, MAX(score) DESC, 1 LIMIT ?""",
            (group, polarity, 10 * count),
        )
        return [row for row in cursor if not has_profanity(row[0])][:count]

    @cached_property
    def opinions(self) -> pd.DataFrame:
        """The `reviews` with each `opinion` term of each group and polarity, the most frequent first."""
        return self.store.query(
            """SELECT "group", polarity, opinion, COUNT(DISTINCT row) AS reviews FROM mentions
            WHERE opinion != '' AND "group" != ? GROUP BY 1, 2, 3 ORDER BY 4 DESC, MAX(score) DESC, 1, 2, 3""",
            [IGNORED],
        )

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The `reviews` of each `aspect` and its `group`: by group size, with the aspects that occur once last."""
        return self.store.query(
            """SELECT * FROM (
                SELECT aspect, "group", COUNT(DISTINCT row) AS reviews FROM mentions WHERE aspect != '' GROUP BY 1, 2
            ) ORDER BY reviews = 1, SUM(reviews) OVER (PARTITION BY "group") DESC, "group", reviews DESC, aspect"""
        )

    @cached_property
    def top_topics(self) -> pd.DataFrame:
        """The `group` and `polarity` of the rows of `trends` and `comparison`."""
        tables = (select(polarity) for select in (self.top, self.get_unranked) for polarity in RANKED_POLARITIES)
        return pd.concat([self.overall[self.overall["polarity"].isin(RANKED_POLARITIES)], *tables])[TOPIC]

    @cached_property
    def trends(self) -> pd.DataFrame:
        """The top groups in each `month`."""
        return periods.compute_trends(self.store, self.top_topics, "month") if self.timeline else pd.DataFrame()

    @cached_property
    def changes(self) -> pd.DataFrame:
        """The significant changes of the top groups `since` a month, overall or within a `value`.

        `is_mix` marks a change that is mostly due to a shift in the number of reviews per value.
        """
        return pd.DataFrame() if self.trends.empty else periods.compute_changes(self.store, self.trends, "month")

    def _select_polarity(self, polarity: str) -> pd.DataFrame:
        return self.requests if polarity == REQUEST else self.aspects[self.aspects["polarity"] == polarity]
