"""The effect of each topic on the rating, and the agreement between complaints and low ratings."""

from collections.abc import Iterator
from itertools import batched, groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from hf_absa.report.labels import ANY_ASPECT
from hf_absa.report.rates import ALPHA, TOPIC, add_rates
from hf_absa.report.store import IS_ANALYZED, ReviewStore

#: A topic with fewer rated reviews has no estimated effect.
MIN_RATED_REVIEWS = 5
_SCALE_MAXIMA = (1, 5, 7, 10, 100)
_MAX_OUTLIER_FRACTION = 0.01
_MAX_LEVELS = 11
_BATCH_SIZE = 5000
_ANY_COMPLAINT = pd.DataFrame([(ANY_ASPECT, "negative")], columns=TOPIC)


class RatingScale(NamedTuple):
    """The inferred range of the ratings, the highest rating below its midpoint, and the mean rating."""

    minimum: int
    maximum: int
    max_low_rating: float | None
    mean: float


def infer_scale(store: ReviewStore) -> tuple[RatingScale | None, int]:
    """Infer the scale, and remove the ratings above it, such as the code 99. Return the scale and their count."""
    counts = store.query(f"SELECT rating, COUNT(*) AS count FROM reviews WHERE {IS_ANALYZED} GROUP BY 1").dropna()
    if counts.empty:
        return None, 0
    outlier_counts = {maximum: int(counts["count"][counts["rating"] > maximum].sum()) for maximum in _SCALE_MAXIMA}
    # A rating up to 10 is plausible, so it extends the scale. Only the step to 100 needs more than outliers.
    is_percentage = outlier_counts[10] > _MAX_OUTLIER_FRACTION * counts["count"].sum()
    outlier_count = 0 if is_percentage else outlier_counts[10]
    maximum = next(maximum for maximum, count in outlier_counts.items() if count == outlier_count)
    store.connection.execute("UPDATE reviews SET rating = NULL WHERE rating > ?", [maximum])
    counts = counts[counts["rating"] <= maximum]
    minimum = 0 if counts["rating"].min() < 1 or maximum in (1, 100) else 1
    max_low_rating = max(counts["rating"][counts["rating"] < (minimum + maximum) / 2], default=None)
    mean = float(np.average(counts["rating"], weights=counts["count"]))
    return RatingScale(minimum, maximum, max_low_rating, mean), outlier_count


def compute_agreement(store: ReviewStore, scale: RatingScale) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `Report.ratings` and `Report.agreement`."""
    counts = store.count_topics_by(_ANY_COMPLAINT, "rating")
    step = 10 if scale.maximum == 100 else 1
    levels = counts["rating"] if len(counts) <= _MAX_LEVELS else counts["rating"] // step * step
    by_level = counts.groupby(levels.rename("level")).agg(
        rating=("rating", "min"), max_rating=("rating", "max"), reviews=("reviews", "sum"), total=("total", "sum")
    )
    is_low = counts["rating"] < (scale.minimum + scale.maximum) / 2
    low, other = (counts.loc[mask, ["reviews", "total"]].sum() for mask in (is_low, ~is_low))
    rows = [
        ("complaints among low ratings", low["reviews"], low["total"]),
        ("complaints among other ratings", other["reviews"], other["total"]),
        ("low ratings among complaints", low["reviews"], counts["reviews"].sum()),
    ]
    agreement = pd.DataFrame([row for row in rows if row[-1]], columns=["measure", "reviews", "total"])
    return add_rates(by_level.reset_index(drop=True)), add_rates(agreement)


def compute_rating_effects(store: ReviewStore, topics: pd.DataFrame) -> pd.DataFrame:
    """Regress the rating on an indicator of each of `topics`, by least squares with HC3 standard errors.

    Return the topics' rated `reviews`, `mean_rating`, and the coefficient as `effect` from `low` to `high`. The last
    three are NaN if the topic has too few reviews, or cannot be separated from the other topics.
    """
    from scipy.stats import t

    sql = 'SELECT COUNT(rating), AVG(rating) FROM review_topics WHERE "group" = ? AND polarity = ?'
    keys = list(zip(topics["group"], topics["polarity"], strict=True))
    rows = [(*key, *store.connection.execute(sql, key).fetchone()) for key in keys]
    table = pd.DataFrame(rows, columns=[*TOPIC, "reviews", "mean_rating"]).astype({"mean_rating": float})
    counts = table.loc[table["reviews"] >= MIN_RATED_REVIEWS, "reviews"]
    keys = [keys[index] for index in counts.index]

    size = len(keys) + 1
    gram, moments, meat = np.zeros((size, size)), np.zeros(size), np.zeros((size, size))
    for design, ratings in _iter_batches(store, keys):
        gram += design.T @ design
        moments += design.T @ ratings
    inverse = np.linalg.pinv(gram, rcond=1e-10, hermitian=True)
    coefficients = inverse @ moments
    for design, ratings in _iter_batches(store, keys):
        leverages = np.einsum("ij,ij->i", design @ inverse, design)
        scaled = design * ((ratings - design @ coefficients) / np.maximum(1 - leverages, 1e-6))[:, None]
        meat += scaled.T @ scaled
    errors = np.sqrt(np.maximum(np.diag(inverse @ meat @ inverse), 0))
    is_estimable = np.isclose(np.diag(inverse @ gram), 1)
    effects = pd.Series(np.where(is_estimable, coefficients, np.nan)[:-1], counts.index)
    margins = t.ppf(1 - ALPHA / 2, counts.to_numpy(int) - 1) * errors[:-1]
    return table.assign(effect=effects, low=effects - margins, high=effects + margins)


def _iter_batches(store: ReviewStore, keys: list[tuple[str, str]]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the design matrix, whose last column is the intercept, and the ratings, in batches of reviews."""
    indices = {key: index for index, key in enumerate(keys)}
    cursor = store.connection.execute(
        f"""SELECT row, rating, NULL, NULL FROM reviews WHERE {IS_ANALYZED} AND rating NOT NULL UNION ALL
        SELECT row, rating, "group", polarity FROM review_topics WHERE rating NOT NULL AND "group" != ? ORDER BY 1""",
        [ANY_ASPECT],
    )
    # The intercept takes every key that is not in `keys`, including that of the review's own row.
    reviews = (
        (rating, [indices.get(row[2:], -1) for row in rows])
        for (_, rating), rows in groupby(cursor, lambda row: row[:2])
    )
    for batch in batched(reviews, _BATCH_SIZE):
        design = np.zeros((len(batch), len(keys) + 1))
        row_indices = [index for index, (_, columns) in enumerate(batch) for _ in columns]
        design[row_indices, [column for _, columns in batch for column in columns]] = 1
        yield design, np.array([rating for rating, _ in batch])
